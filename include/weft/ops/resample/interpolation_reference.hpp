// What the references that interpolate have in common.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/core/values.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft::detail::reference {

/// An integer type gets its nearest value, with ties to even, and 0 for NaN.
inline void set_rounded(const Operand& y, const Dims& index, double value) {
  const DType type = y.desc.dtype();
  if (type == DType::boolean) {
    value = value != 0 ? 1 : 0;
  } else if (!is_floating(type)) {
    const int bits = 8 * static_cast<int>(size_of(type)) - (is_unsigned(type) ? 0 : 1);
    const double end = std::ldexp(1.0, bits);
    const double lowest = is_unsigned(type) ? 0 : -end;
    const double highest = std::floor(std::nextafter(end, 0));
    value = std::isnan(value) ? 0 : std::fmin(std::fmax(std::nearbyint(value), lowest), highest);
  }
  set_value_at(type, element_at(y, index), 0, value);
}

inline double element_of(const Operand& tensor, const Dims& index) {
  return value_at(tensor.desc.dtype(), element_at(tensor, index), 0);
}

}  // namespace weft::detail::reference
