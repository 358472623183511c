// Up to four floats in the first lanes of a Vec, for kernels that last only nanoseconds.
//
// Unlike load_first() and store_first(), the moves here use no mask on any processor. A load that
// follows a store of the same floats then gets them by store-to-load forwarding, and need not wait
// until the store has reached the cache.
#pragma once

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// `count` is from 1 to 4. The lanes after those are zero.
WEFT_INLINE Vec load_first_of_four(const float* from, int count) {
  const FourFloats four = load_up_to_four(from, count);
#if WEFT_VECTOR_BITS == 512
  return _mm512_zextps128_ps512(four);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_zextps128_ps256(four);
#else
  return same_bits<Vec>(four);
#endif
}

WEFT_INLINE void store_first_of_four(float* to, Vec value, int count) {
  store_up_to_four(to, __builtin_shufflevector(value.data, value.data, 0, 1, 2, 3), count);
}

/// across_lanes() within each group of four. It takes one shuffle more, but none waits for another.
template <class Combine>
WEFT_INLINE Vec across_four(Vec v, const Combine& combine) {
  return combine(combine(v, pick_lanes<2, 3, 0, 1>(v, v)),
                 combine(pick_lanes<1, 0, 3, 2>(v, v), pick_lanes<3, 2, 1, 0>(v, v)));
}

}  // namespace weft::detail::WEFT_TARGET
