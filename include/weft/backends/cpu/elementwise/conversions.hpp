// Routines that change the element type, as the cast operator defines it.
#pragma once

#include <weft/backends/cpu/elementwise/routines.hpp>
#include <weft/core/matrix.hpp>

namespace weft::detail::WEFT_TARGET {

template <class T>
inline constexpr bool is_half = is_half_type(dtype_of<T>);

/// One element.
template <class From, class To>
WEFT_INLINE Stored<To> converted(Stored<From> x) {
  if constexpr (std::is_same_v<To, bool> || std::is_same_v<From, bool>) {
    return static_cast<Stored<To>>(x != 0 ? 1 : 0);
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    return static_cast<To>(saturated(x, dtype_of<To>));
  } else if constexpr (is_half<To>) {
    return To{static_cast<double>(x)};
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): it is a number
  }
}

/// Truncates floats to i8, u8 or i32, saturating, with 0 for NaN. Converting a float that is out of
/// range is undefined, and the highest i32 is not a float. So lanes at or above the limit are
/// converted as 0, and then replaced.
template <class To>
WEFT_INLINE Words saturated_words(const Vecs<1>& x) {
  constexpr auto high = static_cast<float>(highest_of(dtype_of<To>));
  const Vecs<1> inside = where(x < high, at_least(x, lowest_of(dtype_of<To>)), 0);
  const auto whole = __builtin_convertvector(same_bits<NativeFloats>(inside[0]), SignedWords);
  return same_bits<Words>(same_bits<NativeFloats>(x[0]) >= high
                              ? SignedWords{} + std::int32_t{highest_of(dtype_of<To>)}
                              : whole);
}

template <class From, class To>
WEFT_FLATTEN const char* convert_routine(const Elements* in, void* out, Index count) noexcept {
  constexpr bool from_floats = is_half<From> || std::is_same_v<From, float>;
  constexpr bool to_words = std::is_integral_v<To> && sizeof(To) <= 4 && !std::is_same_v<To, bool>;
  Index i = 0;
  Elements rest = in[0];
  // The compiler does not vectorise half types or saturation, so whole vectors are done here.
  if constexpr (from_floats && (is_half<To> || std::is_same_v<To, float> || to_words)) {
    for (; !rest.is_single && i + lanes <= count; i += lanes) {
      read_ahead(static_cast<const From*>(in[0].data) + i);
      const Vec x = load_as<float>(static_cast<const From*>(in[0].data) + i);
      if constexpr (to_words) {
        store_as(static_cast<To*>(out) + i, saturated_words<To>(x));
      } else {
        store_as(static_cast<To*>(out) + i, x);
      }
    }
    rest.data = static_cast<const From*>(rest.data) + i;
  }
  constexpr bool vectorises =
      !is_half<From> && !is_half<To> &&
      (std::is_integral_v<From> || !std::is_integral_v<To> || std::is_same_v<To, bool>);
  map_elements<Stored<From>, Stored<To>, 1, vectorises>(
      &rest, static_cast<Stored<To>*>(out) + i, count - i,
      [](auto x, auto /*b*/, auto /*c*/) { return converted<From, To>(x); });
  return nullptr;
}

/// Converts a matrix with contiguous rows to one with no gaps between them. The sizes are those of
/// an element, in bytes.
WEFT_INLINE void convert_rows(Routine convert, const void* from, Index from_size,
                              const Matrix& matrix, std::byte* to, Index to_size) {
  const Index rows_per_call = matrix.row_stride == matrix.columns ? matrix.rows : 1;
  for (Index row = 0; row < matrix.rows; row += rows_per_call) {
    const Elements in{static_cast<const std::byte*>(from) + row * matrix.row_stride * from_size,
                      false};
    convert(&in, to + row * matrix.columns * to_size, rows_per_call * matrix.columns);
  }
}

/// The table of `make(T{})` for each element type but the rare integers, in the order of DType.
template <class Make>
constexpr Routines for_each_type(const Make& make) {
  return {{nullptr, make(float{}), make(double{}), make(Float16{}), make(BFloat16{}),
           make(std::int8_t{}), make(std::uint8_t{}), make(std::int32_t{}), make(std::int64_t{}),
           make(bool{})}};
}

template <class From>
inline constexpr Routines conversions_from =
    for_each_type([]<class To>(To /*unused*/) -> Routine { return convert_routine<From, To>; });

/// Writes a number as one element of any type.
WEFT_ON_DEMAND
WEFT_INLINE void store_number(double number, DType type, void* to) {
  if (is_floating(type)) {
    constexpr Routine from_double[] = {
        convert_routine<double, float>, convert_routine<double, double>,
        convert_routine<double, Float16>, convert_routine<double, BFloat16>};
    const Elements element{&number, true};
    from_double[static_cast<int>(type) - static_cast<int>(DType::f32)](&element, to, 1);
  } else {  // The low bytes come first.
    const Index integer = saturated(number, type);
    __builtin_memcpy(to, &integer, static_cast<std::size_t>(size_of(type)));
  }
}

/// From a half type to FP32 or, with `to_half`, the reverse. Null for other types.
inline Routine half_conversion(DType half, bool to_half) {
  if (half == DType::f16) {
    return to_half ? convert_routine<float, Float16> : convert_routine<Float16, float>;
  }
  if (half == DType::bf16) {
    return to_half ? convert_routine<float, BFloat16> : convert_routine<BFloat16, float>;
  }
  return nullptr;
}

/// From bool to a computing type or, with `to_bool`, the reverse. Null for types of one byte, which
/// need no conversion.
WEFT_ON_DEMAND
Routine bool_conversion(DType type, bool to_bool) {
  const auto pick = [&]<class T>(T /*unused*/) -> Routine {
    return to_bool ? convert_routine<T, bool> : convert_routine<bool, T>;
  };
  switch (type) {
    case DType::f32:
      return pick(float{});
    case DType::f64:
      return pick(double{});
    case DType::i32:
      return pick(std::int32_t{});
    case DType::i64:
      return pick(std::int64_t{});
    default:
      return nullptr;
  }
}

}  // namespace weft::detail::WEFT_TARGET
