// Element types.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include <weft/core/config.hpp>
#include <weft/core/half.hpp>

namespace weft {

/// `none` is the type of an absent operand.
enum class DType : std::uint8_t {
  none,
  f32,
  f64,
  f16,
  bf16,
  i8,
  u8,
  i32,
  i64,
  boolean,
  i16,
  u16,
  u32,
  u64,
  /// Only for a model's quantised weights. Each element has a byte to itself, as an i8 or a u8
  /// does.
  i4,
  u4
};

namespace detail {

struct DTypeInfo {
  DType dtype;
  const char* name;
};

inline constexpr DTypeInfo dtype_names[] = {
    {DType::none, "none"}, {DType::f32, "f32"},      {DType::f64, "f64"}, {DType::f16, "f16"},
    {DType::bf16, "bf16"}, {DType::i8, "i8"},        {DType::u8, "u8"},   {DType::i32, "i32"},
    {DType::i64, "i64"},   {DType::boolean, "bool"}, {DType::i16, "i16"}, {DType::u16, "u16"},
    {DType::u32, "u32"},   {DType::u64, "u64"},      {DType::i4, "i4"},   {DType::u4, "u4"},
};

template <class T>
consteval DType dtype_for() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::f64;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::f16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::bf16;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return DType::i8;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DType::u8;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DType::i32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DType::i64;
  } else if constexpr (std::is_same_v<T, std::int16_t>) {
    return DType::i16;
  } else if constexpr (std::is_same_v<T, std::uint16_t>) {
    return DType::u16;
  } else if constexpr (std::is_same_v<T, std::uint32_t>) {
    return DType::u32;
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return DType::u64;
  } else {
    static_assert(std::is_same_v<T, bool>, "not an element type of weft");
    return DType::boolean;
  }
}

}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::dtype_for<std::remove_const_t<T>>();

/// Bytes in one element.
WEFT_INLINE constexpr Index size_of(DType dtype) {
  switch (dtype) {
    case DType::f64:
    case DType::i64:
    case DType::u64:
      return 8;
    case DType::f32:
    case DType::i32:
    case DType::u32:
      return 4;
    case DType::f16:
    case DType::bf16:
    case DType::i16:
    case DType::u16:
      return 2;
    case DType::none:
      return 0;
    default:
      return 1;
  }
}

WEFT_INLINE constexpr bool is_floating(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f64 || dtype == DType::f16 || dtype == DType::bf16;
}

namespace detail {

WEFT_INLINE constexpr bool is_half(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16;
}

template <class T>
constexpr const char* dtype_name = dtype_names[static_cast<int>(dtype_of<T>)].name;

constexpr bool is_byte(DType dtype) {
  return dtype == DType::u8 || dtype == DType::i8;
}

WEFT_INLINE constexpr bool is_nibble(DType dtype) {
  return dtype == DType::i4 || dtype == DType::u4;
}

WEFT_INLINE constexpr bool is_unsigned(DType dtype) {
  return dtype == DType::u8 || dtype == DType::u16 || dtype == DType::u32 || dtype == DType::u64;
}

WEFT_INLINE constexpr bool is_half_type(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16;
}

/// Models seldom compute in these, so kernels that do arithmetic may leave them to the references.
WEFT_INLINE constexpr bool is_rare_integer(DType dtype) {
  return dtype == DType::i16 || (is_unsigned(dtype) && dtype != DType::u8);
}

}  // namespace detail

WEFT_COLD inline std::string to_string(DType dtype) {
  return detail::dtype_names[static_cast<int>(dtype)].name;
}

}  // namespace weft
