// Gathers the comparisons of 64 elements into one word. A loop over its set bits then mispredicts
// once for all of them, where a test of each element or vector would for every hit.
#pragma once

#include <cstdint>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr Index elements_in_mask = 64;

/// Of the first `count` elements, or 64 if there are more. `compare(i, count)` gives the
/// true_lanes() of a vector, as for for_each_vector().
template <class Compare>
WEFT_INLINE std::uint64_t mask_of(Index count, const Compare& compare) {
  std::uint64_t mask = 0;
  if (count >= elements_in_mask) {
    WEFT_UNROLL
    for (Index i = 0; i < elements_in_mask; i += lanes) {
      mask |= std::uint64_t{compare(i, lanes)} << i;
    }
    return mask;
  }
  for_each_vector(count, [&](Index i, int in_vector) WEFT_INLINE_LAMBDA {
    mask |= std::uint64_t{compare(i, in_vector)} << i;
  });
  return mask & ((std::uint64_t{1} << count) - 1);
}

/// Calls `visit(i)` for each bit i that is set, from the lowest.
template <class Visit>
WEFT_INLINE void for_each_set_bit(std::uint64_t mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) {
    visit(Index{__builtin_ctzll(mask)});
  }
}

}  // namespace weft::detail::WEFT_TARGET
