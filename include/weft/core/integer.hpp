// Arithmetic on sizes and offsets.
#pragma once

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft::detail {

// Not std::min and std::max: these mix integer types, and survive <windows.h>.
WEFT_INLINE constexpr Index smaller(Index a, Index b) {
  return a < b ? a : b;
}
WEFT_INLINE constexpr Index larger(Index a, Index b) {
  return a < b ? b : a;
}
WEFT_INLINE constexpr Index magnitude(Index a) {
  return a < 0 ? -a : a;
}

/// For a >= 0 and b > 0.
WEFT_INLINE constexpr Index divide_up(Index a, Index b) {
  return a == 0 ? 0 : (a - 1) / b + 1;
}
WEFT_INLINE constexpr Index round_up(Index a, Index multiple) {
  return divide_up(a, multiple) * multiple;
}

/// No size, stride or span in bytes passes this, which leaves room to add a few without checking.
inline constexpr Index largest_size = Index{1} << 60;

/// Whether |a * b| <= largest_size.
WEFT_INLINE constexpr bool product_fits(Index a, Index b) {
  constexpr Index root = Index{1} << 30;
  if (a >= -root && a <= root && b >= -root && b <= root) {
    return true;
  }
  if (a < -largest_size || a > largest_size || b < -largest_size || b > largest_size) {
    return false;
  }
  return b == 0 || magnitude(a) <= largest_size / magnitude(b);
}

WEFT_NOINLINE inline Index checked_product(Index a, Index b) {
  if (!product_fits(a, b)) {
    fail({"size overflow: ", a, " times ", b, " is past 2^60"});
  }
  return a * b;
}

/// Refuses what a 32-bit program cannot address.
WEFT_INLINE std::size_t addressable(ByteCount bytes) {
  if constexpr (sizeof(std::size_t) < sizeof(ByteCount)) {
    if (bytes > PTRDIFF_MAX) {
      fail({"out of memory: could not allocate ", bytes, " bytes"});
    }
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace weft::detail
