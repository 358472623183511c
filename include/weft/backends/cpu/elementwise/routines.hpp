// Each Function as a Routine, which is a loop over contiguous elements of one type. For FP32 it
// calls the maths of maths/ on vectors. For the other types it loops over the function's scalar
// definition, in a form that the compiler can vectorise.
#pragma once

#include <utility>

#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/elementwise/in_fp32.hpp>
#include <weft/ops/elementwise/routine.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

template <int N>
WEFT_INLINE Vecs<N> load_vectors(const Elements& from, Index first) {
  const auto* data = static_cast<const float*>(from.data);
  if (from.is_single) {
    return splat(*data);
  }
  return Vecs<N>::from([&](int i) { return load(data + first + i * lanes); });
}

template <int N>
WEFT_INLINE void store_vectors(void* to, Index first, const Vecs<N>& values) {
  WEFT_UNROLL
  for (int i = 0; i < N; ++i) {
    store(static_cast<float*>(to) + first + i * lanes, values[i]);
  }
}

/// Calls `compute` with a Vecs of each input: `Vectors` vectors at a time, and then one at a time,
/// of which the last may be partial.
template <int Vectors, class Compute, int... Input>
WEFT_INLINE void map_floats(const Elements* given, void* out, Index count, const Compute& compute,
                            std::integer_sequence<int, Input...> /*inputs*/) {
  // The compiler knows that no store changes a local copy, so it need not read these again.
  const Elements in[] = {given[Input]...};
  Index i = 0;
  for (; i + Vectors * lanes <= count; i += Vectors * lanes) {
    store_vectors<Vectors>(out, i, compute(load_vectors<Vectors>(in[Input], i)...));
  }
  for (; i < count; i += lanes) {
    const int used = static_cast<int>(smaller(lanes, count - i));
    const auto part = [&](const Elements& from) -> Vecs<1> {
      const auto* data = static_cast<const float*>(from.data);
      return from.is_single ? splat(*data) : gather(data + i, 1, used);
    };
    scatter(static_cast<float*>(out) + i, 1, compute(part(in[Input])...)[0], used);
  }
}

template <Function f>
WEFT_FLATTEN const char* float_routine(const Elements* in, void* out, Index count) noexcept {
  constexpr int vectors = f == Function::pow ? 2 : 4;  // Its doubles take two registers each.
  if constexpr (f == Function::gelu) {  // The usual limit needs no test of each element.
    if (in[1].is_single && *static_cast<const float*>(in[1].data) == 0) {
      const auto plain = [](const auto& x) { return gelu(x); };
      map_floats<vectors>(in, out, count, plain, std::integer_sequence<int, 0>{});
      return nullptr;
    }
  }
  const auto compute = []<class V>(const V& a, const auto&... rest) {
    const V others[] = {rest..., a, a};  // `a` stands in for the operands that f does not have.
    return function_in_fp32<f>(a, others[0], others[1]);
  };
  map_floats<vectors>(in, out, count, compute,
                      std::make_integer_sequence<int, info_of(f).arity()>{});
  return nullptr;
}

/// `out[i] = compute(a[i], b[i], c[i])`. With fewer than three inputs, some are passed twice.
///
/// If it `vectorises`, the inner loop has a fixed length, which compilers vectorise even at -O2. A
/// single element is first repeated to that length, so that the loop has no branch.
template <class From, class To, int Inputs, bool vectorises, class Compute>
WEFT_INLINE void map_elements(const Elements* given, void* out, Index count,
                              const Compute& compute) {
  constexpr int width = sizeof(Vec) / (sizeof(From) < sizeof(To) ? sizeof(From) : sizeof(To));
  const Elements in[] = {given[0], given[Inputs / 2], given[Inputs - 1]};
  const auto data = [&](int input) { return static_cast<const From*>(in[input].data); };
  Index i = 0;
  if constexpr (vectorises) {
    From singles[Inputs][width];
    WEFT_UNROLL
    for (int input = 0; input < Inputs; ++input) {
      const From value = in[input].is_single ? *data(input) : From{};
      for (From& lane : singles[input]) {
        lane = value;
      }
    }
    for (; i + width <= count; i += width) {
      const auto next = [&](int input) {
        return input >= Inputs || in[input].is_single ? singles[input % Inputs] : data(input) + i;
      };
      const From* const x[] = {next(0), next(1), next(2)};
      if constexpr (!std::is_same_v<From, To>) {
        read_ahead(x[0]);
      }
      To* y = static_cast<To*>(out) + i;
      WEFT_INDEPENDENT
      for (int lane = 0; lane < width; ++lane) {
        y[lane] = compute(x[0][lane], x[1][lane], x[2][lane]);
      }
    }
  }
  for (; i < count; ++i) {
    const auto element = [&](int input) { return data(input)[in[input].is_single ? 0 : i]; };
    static_cast<To*>(out)[i] = compute(element(0), element(1), element(2));
  }
}

/// The type that T is read as. A bool in a tensor may be any byte, which C++'s bool may not.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// The Routine that follows the definition.
template <Function f, class Given>
WEFT_FLATTEN const char* plain_routine(const Elements* in, void* out, Index count) noexcept {
  using T = Stored<Given>;
  constexpr bool can_fail = std::is_integral_v<T> && can_fault(f);
  constexpr bool vectorises = !can_fault(f) && info_of(f).domain != Domain::reals;
  const char* fault = nullptr;
  map_elements<T, T, info_of(f).arity(), vectorises>(in, out, count, [&](T a, T b, T c) -> T {
    if constexpr (can_fail) {
      if (const char* found = fault_of(f, dtype_of<T>, a, b)) {
        fault = found;
        return 0;
      }
    }
    return define<f, T>(static_cast<Given>(a), static_cast<Given>(b), static_cast<Given>(c));
  });
  return fault;
}

/// For float or double. Null for a function of bits.
template <Function f, class Real>
constexpr Routine real_routine() {
  if constexpr (info_of(f).domain == Domain::integers) {
    return nullptr;
  } else if constexpr (std::is_same_v<Real, float> && !is_remainder(f)) {
    return float_routine<f>;
  } else {
    return plain_routine<f, Real>;
  }
}

/// The Routine for each type that f is computed in. The half types are converted to FP32 first.
template <Function f>
constexpr Routines routines_for() {
  constexpr Domain domain = info_of(f).domain;
  Routines all;
  const auto set = [&](DType dtype, Routine routine) { all.of[static_cast<int>(dtype)] = routine; };
  set(DType::f32, real_routine<f, float>());
  set(DType::f64, real_routine<f, double>());
  if constexpr (is_in(domain, DType::i32)) {
    set(DType::i8, plain_routine<f, std::int8_t>);
    set(DType::u8, plain_routine<f, std::uint8_t>);
    set(DType::i32, plain_routine<f, std::int32_t>);
    set(DType::i64, plain_routine<f, std::int64_t>);
  }
  if constexpr (is_in(domain, DType::boolean)) {
    set(DType::boolean, plain_routine<f, bool>);
  }
  return all;
}

template <Function f>
inline constexpr Routines routines = routines_for<f>();

}  // namespace weft::detail::WEFT_TARGET
