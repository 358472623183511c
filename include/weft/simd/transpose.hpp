// Moves floats between lanes.
#pragma once

#include <utility>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// Transposes 4 x 4 floats.
WEFT_INLINE void transpose_four(const float* from, Index from_stride, float* to, Index to_stride) {
  __m128 rows[4];
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm_loadu_ps(from + i * from_stride);
  }
  _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    _mm_storeu_ps(to + i * to_stride, rows[i]);
  }
}

/// Each group of four lanes from its own place, `stride` after the one before.
WEFT_INLINE Vec load_groups(const float* from, [[maybe_unused]] Index stride) {
#if WEFT_VECTOR_BITS == 512
  __m512 all = _mm512_maskz_broadcast_f32x4(0xFFFF, _mm_loadu_ps(from));
  all = _mm512_mask_broadcast_f32x4(all, 0x00F0, _mm_loadu_ps(from + stride));
  all = _mm512_mask_broadcast_f32x4(all, 0x0F00, _mm_loadu_ps(from + 2 * stride));
  return _mm512_mask_broadcast_f32x4(all, 0xF000, _mm_loadu_ps(from + 3 * stride));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_set_m128(_mm_loadu_ps(from + stride), _mm_loadu_ps(from));
#else
  return load(from);
#endif
}

/// Transposes `lanes` x 4 floats. The loads do the part that would cross groups of lanes.
WEFT_INLINE void transpose_to_vectors(const float* from, Index from_stride, float* to,
                                      Index to_stride) {
  const Vec a = load_groups(from, 4 * from_stride);
  const Vec b = load_groups(from + from_stride, 4 * from_stride);
  const Vec c = load_groups(from + 2 * from_stride, 4 * from_stride);
  const Vec d = load_groups(from + 3 * from_stride, 4 * from_stride);
  const Vec front[] = {pick_lanes<0, 1, 0, 1>(a, b), pick_lanes<0, 1, 0, 1>(c, d)};
  const Vec back[] = {pick_lanes<2, 3, 2, 3>(a, b), pick_lanes<2, 3, 2, 3>(c, d)};
  store(to, pick_lanes<0, 2, 0, 2>(front[0], front[1]));
  store(to + to_stride, pick_lanes<1, 3, 1, 3>(front[0], front[1]));
  store(to + 2 * to_stride, pick_lanes<0, 2, 0, 2>(back[0], back[1]));
  store(to + 3 * to_stride, pick_lanes<1, 3, 1, 3>(back[0], back[1]));
}

/// A vector of every second float. It reads nothing after the last of them.
WEFT_INLINE Vec load_alternate(const float* from) {
  const Vec mixed = pick_lanes<0, 2, 1, 3>(load(from), load(from + lanes - 1));
#if WEFT_VECTOR_BITS == 512
  const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
  return _mm512_castpd_ps(_mm512_maskz_permutexvar_pd(0xFF, order, _mm512_castps_pd(mixed)));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(mixed), 0b11'01'10'00));
#else
  return mixed;
#endif
}

/// Lane i is element `source(i)` of the three vectors, read as one row.
template <auto source, int... Lane>
WEFT_INLINE Vec pick_from_three(const Vec (&v)[3], std::integer_sequence<int, Lane...> /*lanes*/) {
  const auto two = __builtin_shufflevector(v[0].data, v[1].data,
                                           (source(Lane) < 2 * lanes ? source(Lane) : -1)...);
  return __builtin_shufflevector(two, v[2].data,
                                 (source(Lane) < 2 * lanes ? Lane : source(Lane) - lanes)...);
}

/// Three vectors of planes become `lanes` pixels of three channels, or with `to_planes` the
/// reverse.
template <bool to_planes, int Which>
WEFT_INLINE Vec transpose_three(const Vec (&v)[3]) {
  constexpr auto source = [](int lane) {
    const int place = Which * lanes + lane;
    return to_planes ? 3 * lane + Which : place % 3 * lanes + place / 3;
  };
  return pick_from_three<source>(v, std::make_integer_sequence<int, lanes>{});
}

}  // namespace weft::detail::WEFT_TARGET
