// Reads the elements of a tensor of any type as doubles, to print, compare or convert them.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include <weft/core/loop.hpp>
#include <weft/core/view.hpp>

namespace weft::detail {

inline double decode_f16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double value = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) {
    value = std::ldexp(fraction, -24);
  } else if (exponent == 31) {
    value = fraction == 0 ? INFINITY : NAN;
  }
  return (bits >> 15) != 0 ? -value : value;
}

inline double value_at(DType dtype, const void* data, Index offset) {
  switch (dtype) {
    case DType::f32:
      return static_cast<const float*>(data)[offset];
    case DType::f64:
      return static_cast<const double*>(data)[offset];
    case DType::f16:
      return decode_f16(static_cast<const std::uint16_t*>(data)[offset]);
    case DType::bf16:
      return std::bit_cast<float>(std::uint32_t{static_cast<const std::uint16_t*>(data)[offset]}
                                  << 16);
    case DType::i8:
      return static_cast<const std::int8_t*>(data)[offset];
    case DType::i32:
      return static_cast<const std::int32_t*>(data)[offset];
    case DType::i64:
      return static_cast<double>(static_cast<const std::int64_t*>(data)[offset]);
    default:
      return static_cast<const std::uint8_t*>(data)[offset];
  }
}

/// All elements, in row-major order.
WEFT_ON_DEMAND
inline std::vector<double> values_of(const InputView& view) {
  const Loop<1> loop = elements_of(view.desc());
  std::vector<double> values(static_cast<std::size_t>(view.count()));
  Index position = 0;
  for (double& value : values) {
    value = value_at(view.desc().dtype(), view.data(), loop.at(position++)[0]);
  }
  return values;
}

}  // namespace weft::detail
