// Vecs<N> is N vectors that are treated as one, which unrolls whatever is written with it N times.
//
// Each step of a polynomial has to wait for the step before. With Vecs, each operation is issued
// for all N vectors before the next begins, so the processor has N independent chains to overlap.
// The functions of maths/ take it, and maths/lane.hpp has the same operations for one float.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <weft/maths/float_parts.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

/// What comparing two Vecs gives: true or false for each lane.
template <int N>
struct Masks {
  xsimd::batch_bool<float, Arch> of[N];

  template <class Make>
  WEFT_INLINE static Masks from(const Make& make) {
    return [&]<int... Which>(std::integer_sequence<int, Which...>) WEFT_INLINE_LAMBDA {
      return Masks{{make(Which)...}};
    }(std::make_integer_sequence<int, N>{});
  }

  WEFT_INLINE friend Masks operator&&(const Masks& a, const Masks& b) {
    return from([&](int i) { return a.of[i] & b.of[i]; });
  }
  WEFT_INLINE friend Masks operator||(const Masks& a, const Masks& b) {
    return from([&](int i) { return a.of[i] | b.of[i]; });
  }
  WEFT_INLINE friend Masks operator!(const Masks& a) {
    return from([&](int i) { return ~a.of[i]; });
  }

  /// Whether every lane is true.
  WEFT_INLINE friend bool all(const Masks& masks) {
    auto every = masks.of[0];
    WEFT_UNROLL
    for (int i = 1; i < N; ++i) {
      every = every & masks.of[i];
    }
    return xsimd::all(every);
  }
};

template <class Change>
WEFT_NOINLINE WEFT_FLATTEN void change_each(const float* x, float* y, int count) noexcept {
  for (int i = 0; i < count; ++i) {
    y[i] = Change{}(x[i], y[i]);
  }
}

template <int N, class InMaths = maths::FloatLanes>
struct Vecs {
  using Kind = InMaths;

  Vec of[N];

  /// From `make(0)`, `make(1)`, ...
  template <class Make>
  WEFT_INLINE static Vecs from(const Make& make) {
    return Vecs{make, std::make_integer_sequence<int, N>{}};
  }

  /// The same vector N times, or the same number in every lane.
  WEFT_INLINE Vecs(Vec every) : Vecs{from([&](int /*i*/) { return every; })} {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  WEFT_INLINE Vecs(Number every) : Vecs{splat(static_cast<float>(every))} {}

  WEFT_INLINE Vec operator[](int i) const { return of[i]; }

  WEFT_INLINE friend Vecs operator+(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] + b[i]; });
  }
  WEFT_INLINE friend Vecs operator-(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] - b[i]; });
  }
  WEFT_INLINE friend Vecs operator*(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return unfused(a[i] * b[i]); });
  }
  WEFT_INLINE friend Vecs operator/(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return divide(a[i], b[i]); });
  }
  WEFT_INLINE friend Vecs operator-(const Vecs& x) { return x ^ -0.0F; }
  WEFT_INLINE Vecs& operator+=(const Vecs& other) { return *this = *this + other; }
  WEFT_INLINE Vecs& operator-=(const Vecs& other) { return *this = *this - other; }
  WEFT_INLINE Vecs& operator*=(const Vecs& other) { return *this = *this * other; }
  WEFT_INLINE Vecs& operator/=(const Vecs& other) { return *this = *this / other; }

  // These two work on the bits.
  WEFT_INLINE friend Vecs operator&(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] & b[i]; });
  }
  WEFT_INLINE friend Vecs operator^(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] ^ b[i]; });
  }

  // As for scalars, every comparison with NaN is false, except !=.
  WEFT_INLINE friend Masks<N> operator==(const Vecs& a, const Vecs& b) {
    return Masks<N>::from([&](int i) { return a[i] == b[i]; });
  }
  WEFT_INLINE friend Masks<N> operator<(const Vecs& a, const Vecs& b) {
    return Masks<N>::from([&](int i) { return a[i] < b[i]; });
  }
  WEFT_INLINE friend Masks<N> operator<=(const Vecs& a, const Vecs& b) {
    return Masks<N>::from([&](int i) { return a[i] <= b[i]; });
  }
  WEFT_INLINE friend Masks<N> operator!=(const Vecs& a, const Vecs& b) { return !(a == b); }
  WEFT_INLINE friend Masks<N> operator>(const Vecs& a, const Vecs& b) { return b < a; }
  WEFT_INLINE friend Masks<N> operator>=(const Vecs& a, const Vecs& b) { return b <= a; }
  WEFT_INLINE friend Masks<N> is_nan(const Vecs& x) {
    return Masks<N>::from([&](int i) { return xsimd::isnan(x[i]); });
  }

  WEFT_INLINE friend Vecs multiply_add(const Vecs& a, const Vecs& b, const Vecs& c) {
    return from([&](int i) { return multiply_add(a[i], b[i], c[i]); });
  }
  WEFT_INLINE friend Vecs at_least(const Vecs& x, const Vecs& low) {
    return from([&](int i) { return at_least(x[i], low[i]); });
  }
  WEFT_INLINE friend Vecs at_most(const Vecs& x, const Vecs& high) {
    return from([&](int i) { return at_most(x[i], high[i]); });
  }
  WEFT_INLINE friend Vecs sqrt(const Vecs& x) {
    return from([&](int i) { return square_root(x[i]); });
  }
#if WEFT_VECTOR_BITS == 512
  WEFT_INLINE friend Vecs times_two_to(const Vecs& x, const Vecs& n) {
    return from([&](int i) -> Vec { return _mm512_maskz_scalef_ps(0xFFFF, x[i], n[i]); });
  }
#endif

  template <class Change>
  [[nodiscard]] WEFT_INLINE Vecs with_bits(const Change& change) const {
    return from([&](int i) { return same_bits<Vec>(change(same_bits<Words>(of[i]))); });
  }
  WEFT_INLINE friend Vecs high_bits_as_number(const Vecs& x) {
    return from([&](int i) {
      const SignedWords high_bits = same_bits<SignedWords>(x[i]) >> 23;
      return same_bits<Vec>(__builtin_convertvector(high_bits, NativeFloats));
    });
  }

  template <class Change>
  WEFT_INLINE friend Vecs lane_by_lane(const Vecs& x, const Vecs& y, const Change& /*change*/) {
    float first[N * lanes];
    float second[N * lanes];
    WEFT_UNROLL
    for (int i = 0; i < N; ++i) {
      store(first + i * lanes, x[i]);
      store(second + i * lanes, y[i]);
    }
    change_each<Change>(first, second, N * lanes);
    return from([&](int i) { return load(second + i * lanes); });
  }

 private:
  template <class Make, int... Which>
  WEFT_INLINE Vecs(const Make& make, std::integer_sequence<int, Which...> /*indices*/)
      : of{make(Which)...} {}
};

/// `mask ? a : b` in each lane.
template <int N>
WEFT_INLINE Vecs<N> where(const Masks<N>& mask, const maths::OrNumber<Vecs<N>>& a,
                          const maths::OrNumber<Vecs<N>>& b) {
  return Vecs<N>::from([&](int i) { return xsimd::select(mask.of[i], a[i], b[i]); });
}

}  // namespace weft::detail::WEFT_TARGET
