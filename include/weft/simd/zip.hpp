// Alternates the lanes of a few whole vectors, and takes them apart again.
#pragma once

#include <utility>

#include <weft/simd/transpose.hpp>

namespace weft::detail::WEFT_TARGET {

/// Vector `Which` of the two that zip() makes of a and b.
template <bool together, int Which>
WEFT_INLINE Vec zip_two(Vec a, Vec b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA -> Vec {
    return __builtin_shufflevector(
        a.data, b.data,
        (together ? Which * lanes / 2 + Lane / 2 + Lane % 2 * lanes : 2 * Lane + Which)...);
  }(std::make_integer_sequence<int, lanes>{});
}

/// With `together`, turns (a0 a1 ...) (b0 b1 ...) into a0 b0 a1 b1 ...; without, the reverse.
template <bool together>
WEFT_INLINE void zip(Vec& a, Vec& b) {
  const Vec first = zip_two<together, 0>(a, b);
  b = zip_two<together, 1>(a, b);
  a = first;
}

template <bool together>
WEFT_INLINE void zip(Vec (&v)[2]) {
  zip<together>(v[0], v[1]);
}

template <bool together>
WEFT_INLINE void zip(Vec (&v)[3]) {
  const Vec first = transpose_three<!together, 0>(v);
  const Vec second = transpose_three<!together, 1>(v);
  v[2] = transpose_three<!together, 2>(v);
  v[1] = second;
  v[0] = first;
}

/// Two rounds: a with c and b with d, and then their results.
template <bool together>
WEFT_INLINE void zip(Vec (&v)[4]) {
  const auto distant_pairs = [&]() WEFT_INLINE_LAMBDA {
    zip<together>(v[0], v[2]);
    zip<together>(v[1], v[3]);
  };
  if constexpr (together) {
    distant_pairs();
  }
  zip<together>(v[0], v[1]);
  zip<together>(v[2], v[3]);
  if constexpr (!together) {
    distant_pairs();
  }
}

}  // namespace weft::detail::WEFT_TARGET
