// The elements of a tensor of any type as doubles: for references, and to print and compare.
#pragma once

#include <cstdint>
#include <vector>

#include <weft/core/loop.hpp>
#include <weft/core/view.hpp>

namespace weft::detail {

WEFT_NOINLINE inline double value_at(DType dtype, const void* data, Index offset) {
  switch (dtype) {
    case DType::f32:
      return static_cast<const float*>(data)[offset];
    case DType::f64:
      return static_cast<const double*>(data)[offset];
    case DType::f16:
      return static_cast<const Float16*>(data)[offset];
    case DType::bf16:
      return static_cast<const BFloat16*>(data)[offset];
    case DType::i8:
    case DType::i4:
      return static_cast<const std::int8_t*>(data)[offset];
    case DType::i32:
      return static_cast<const std::int32_t*>(data)[offset];
    case DType::i64:
      return static_cast<double>(static_cast<const std::int64_t*>(data)[offset]);
    case DType::i16:
      return static_cast<const std::int16_t*>(data)[offset];
    case DType::u16:
      return static_cast<const std::uint16_t*>(data)[offset];
    case DType::u32:
      return static_cast<const std::uint32_t*>(data)[offset];
    case DType::u64:
      return static_cast<double>(static_cast<const std::uint64_t*>(data)[offset]);
    default:
      return static_cast<const std::uint8_t*>(data)[offset];
  }
}

/// Rounds to the nearest value of a floating-point type. For an integer type, it must fit.
WEFT_NOINLINE inline void set_value_at(DType dtype, void* data, Index offset, double value) {
  switch (dtype) {
    case DType::f64:
      static_cast<double*>(data)[offset] = value;
      break;
    case DType::f16:
      static_cast<Float16*>(data)[offset] = value;
      break;
    case DType::bf16:
      static_cast<BFloat16*>(data)[offset] = value;
      break;
    case DType::f32:
      static_cast<float*>(data)[offset] = static_cast<float>(value);
      break;
    case DType::i32:
    case DType::u32:
      static_cast<std::int32_t*>(data)[offset] =
          static_cast<std::int32_t>(static_cast<Index>(value));
      break;
    case DType::i64:
      static_cast<std::int64_t*>(data)[offset] = static_cast<std::int64_t>(value);
      break;
    case DType::u64:
      static_cast<std::uint64_t*>(data)[offset] = static_cast<std::uint64_t>(value);
      break;
    case DType::i16:
    case DType::u16:
      static_cast<std::int16_t*>(data)[offset] = static_cast<std::int16_t>(static_cast<int>(value));
      break;
    default:
      static_cast<std::uint8_t*>(data)[offset] = static_cast<std::uint8_t>(static_cast<int>(value));
  }
}

/// For the integer types and bool. A double cannot hold every i64. A u64 keeps its bits, so the
/// upper half of its range comes out negative.
WEFT_ON_DEMAND
WEFT_NOINLINE Index integer_at(DType dtype, const void* data, Index offset) {
  if (dtype == DType::i64 || dtype == DType::u64) {
    return static_cast<const std::int64_t*>(data)[offset];
  }
  const auto value = static_cast<Index>(value_at(dtype, data, offset));
  return dtype == DType::boolean && value != 0 ? 1 : value;
}

/// What is left of an integer in a type that keeps only its low bits.
constexpr Index wrapped(Index value, DType dtype) {
  const auto unused_bits = 64 - 8 * size_of(dtype);
  const auto high_bits = static_cast<std::uint64_t>(value) << unused_bits;
  return is_unsigned(dtype) ? static_cast<Index>(high_bits >> unused_bits)
                            : static_cast<Index>(high_bits) >> unused_bits;
}

/// An integer type keeps the low bits, and a floating-point type the nearest value.
WEFT_ON_DEMAND
WEFT_NOINLINE void set_integer_at(DType dtype, void* data, Index offset, Index value) {
  if (dtype == DType::i64 || dtype == DType::u64) {
    static_cast<std::int64_t*>(data)[offset] = value;
  } else if (dtype == DType::f32) {
    static_cast<float*>(data)[offset] = static_cast<float>(value);
  } else {
    set_value_at(dtype, data, offset,
                 static_cast<double>(is_floating(dtype) ? value : wrapped(value, dtype)));
  }
}

/// All elements, in row-major order.
WEFT_ON_DEMAND
inline std::vector<double> values_of(const InputView& view) {
  const Loop<1> loop = elements_of(view.desc());
  std::vector<double> values(detail::addressable(view.count()));
  Index position = 0;
  for (double& value : values) {
    value = value_at(view.desc().dtype(), view.data(), loop.at(position++)[0]);
  }
  return values;
}

}  // namespace weft::detail
