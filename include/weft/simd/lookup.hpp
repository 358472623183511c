// Vectors whose lanes are chosen by indices that are known only in a run.
#pragma once

#include <cstdint>
#include <utility>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// Lane i is `from[indices[i]]`. Separate loads are as fast as x86's gather, or faster.
WEFT_INLINE Vec look_up(const float* from, const std::int32_t* indices) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    return same_bits<Vec>(NativeFloats{from[indices[Lane]]...});
  }(std::make_integer_sequence<int, lanes>{});
}

/// The same for indices within the first one or two vectors, all of which may be read. Where
/// vectors are wide, that is a shuffle.
template <int Vectors>
WEFT_INLINE Vec look_up_near(const float* from, const std::int32_t* indices) {
#if WEFT_VECTOR_BITS == 512
  const auto order = read<__m512i>(indices);
  return Vectors == 1 ? _mm512_maskz_permutexvar_ps(0xFFFF, order, load(from))
                      : _mm512_permutex2var_ps(load(from), order, load(from + lanes));
#elif WEFT_VECTOR_BITS == 256
  const auto order = read<__m256i>(indices);
  const __m256 low = _mm256_permutevar8x32_ps(load(from), order);
  if constexpr (Vectors == 1) {
    return low;
  } else {
    const __m256 is_high = _mm256_castsi256_ps(_mm256_slli_epi32(order, 28));
    return _mm256_blendv_ps(low, _mm256_permutevar8x32_ps(load(from + lanes), order), is_high);
  }
#else
  return look_up(from, indices);
#endif
}

}  // namespace weft::detail::WEFT_TARGET
