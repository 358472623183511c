// The one order in which the select family sorts numbers: -0 equals 0, and every NaN is the same
// number, above infinity. That is NumPy's order, and PyTorch's.
#pragma once

#include <bit>
#include <cmath>
#include <compare>
#include <cstdint>

#include <weft/core/values.hpp>

namespace weft::detail::reference {

/// An unsigned number that compares as the element does.
inline std::uint64_t sort_key(DType type, const void* data, Index offset) {
  constexpr std::uint64_t middle = std::uint64_t{1} << 63;
  if (!is_floating(type)) {
    return integer_at(type, data, offset) + (is_unsigned(type) ? 0 : middle);
  }
  const double value = value_at(type, data, offset);
  if (std::isnan(value)) {
    return UINT64_MAX;
  }
  const auto size = std::bit_cast<std::uint64_t>(std::abs(value));
  return value < 0 ? middle - size : middle + size;
}

/// Sorting these puts the lower index first among equal keys.
struct KeyedIndex {
  std::uint64_t key;
  Index index;

  friend auto operator<=>(const KeyedIndex&, const KeyedIndex&) = default;
};

}  // namespace weft::detail::reference

namespace weft::detail {

/// For costs: the comparisons that sorting takes for each element.
inline double sorting_steps(Index count) {
  return static_cast<double>(std::bit_width(static_cast<std::uint64_t>(count)));
}

}  // namespace weft::detail
