// The shuffles that copies are made of: small transpositions in registers, and taking strided
// elements apart. It also has the non-temporal stores that large results are written with.
#pragma once

#include <utility>

#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

/// Transposes 4 x 4 floats.
WEFT_INLINE void transpose_four(const float* from, Index from_stride, float* to, Index to_stride) {
  const auto row = [&](int i) { return read<FourFloats>(from + i * from_stride); };
  const FourFloats even[] = {interleave<0>(row(0), row(2)), interleave<1>(row(0), row(2))};
  const FourFloats odd[] = {interleave<0>(row(1), row(3)), interleave<1>(row(1), row(3))};
  WEFT_UNROLL
  for (int half = 0; half < 2; ++half) {
    write(to + 2 * half * to_stride, interleave<0>(even[half], odd[half]));
    write(to + (2 * half + 1) * to_stride, interleave<1>(even[half], odd[half]));
  }
}

/// Loads each 16 bytes of a vector from an address of its own, `stride` after the one before.
template <class T>
WEFT_INLINE Vec load_groups(const T* from, [[maybe_unused]] Index stride) {
#if WEFT_VECTOR_BITS == 512
  __m512 all = _mm512_maskz_broadcast_f32x4(0xFFFF, read<__m128>(from));
  all = _mm512_mask_broadcast_f32x4(all, 0x00F0, read<__m128>(from + stride));
  all = _mm512_mask_broadcast_f32x4(all, 0x0F00, read<__m128>(from + 2 * stride));
  return _mm512_mask_broadcast_f32x4(all, 0xF000, read<__m128>(from + 3 * stride));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_set_m128(read<__m128>(from + stride), read<__m128>(from));
#else
  return same_bits<Vec>(read<FourFloats>(from));
#endif
}

/// Transposes `lanes_of<T>` rows of 16 bytes into rows of one vector. It takes log2(count) rounds
/// of interleaving within groups. load_groups() does the part that would cross between groups.
template <class T>
WEFT_INLINE void transpose_to_vectors(const T* from, Index from_stride, T* to, Index to_stride) {
  constexpr int count = 16 / sizeof(T);
  using V = typename NativeVector<T>::Type;
  V v[count];
  WEFT_UNROLL
  for (int i = 0; i < count; ++i) {
    v[i] = same_bits<V>(load_groups(from + i * from_stride, count * from_stride));
  }
  WEFT_UNROLL
  for (int round = 0; round < __builtin_ctz(count); ++round) {
    V next[count];
    WEFT_UNROLL
    for (int i = 0; i < count; i += 2) {
      next[i] = interleave<0>(v[i / 2], v[(i + count) / 2]);
      next[i + 1] = interleave<1>(v[i / 2], v[(i + count) / 2]);
    }
    WEFT_UNROLL
    for (int i = 0; i < count; ++i) {
      v[i] = next[i];
    }
  }
  WEFT_UNROLL
  for (int i = 0; i < count; ++i) {
    write(to + i * to_stride, v[i]);
  }
}

/// A store to an aligned address. On x86 it is non-temporal: it bypasses the caches. Call
/// finish_streaming() after the last one.
WEFT_INLINE void stream(void* to, Words value) {
#if WEFT_VECTOR_BITS == 512
  _mm512_stream_si512(static_cast<__m512i*>(to), same_bits<__m512i>(value));
#elif WEFT_VECTOR_BITS == 256
  _mm256_stream_si256(static_cast<__m256i*>(to), same_bits<__m256i>(value));
#elif defined(__SSE2__)
  _mm_stream_si128(static_cast<__m128i*>(to), same_bits<__m128i>(value));
#else
  write(to, value);
#endif
}

WEFT_INLINE void finish_streaming() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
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

/// Turns a vector from each of three planes into `lanes` pixels of three channels or, with
/// `to_planes`, the reverse. It gives vector `Which` of the three that result.
template <bool to_planes, int Which>
WEFT_INLINE Vec transpose_three(const Vec (&v)[3]) {
  constexpr auto source = [](int lane) {
    const int element = Which * lanes + lane;
    return to_planes ? 3 * lane + Which : element % 3 * lanes + element / 3;
  };
  return pick_from_three<source>(v, std::make_integer_sequence<int, lanes>{});
}

}  // namespace weft::detail::WEFT_TARGET
