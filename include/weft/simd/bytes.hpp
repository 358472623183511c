// Vectors of bytes: partial loads and stores, rounding reals to bytes, and interleaving rows.
#pragma once

#include <cstdint>
#include <utility>

#include <weft/core/dtype.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

using Bytes = NativeVector<std::uint8_t>::Type;
inline constexpr int byte_lanes = sizeof(Bytes);

/// A byte times this is a 32-bit word of four such bytes.
inline constexpr std::uint32_t in_each_byte = 0x0101'0101;

/// What turns bytes of this type into unsigned ones in the same order, and back.
WEFT_INLINE std::uint8_t flip_of(DType type) {
  return type == DType::i8 ? 0x80 : 0;
}

/// The first `count` bytes, from 1 to all, with zeros after them. Reads no other byte.
WEFT_INLINE Bytes load_bytes(const std::uint8_t* from, int count) {
#if WEFT_VECTOR_BITS == 512
  return same_bits<Bytes>(_mm512_maskz_loadu_epi8(~0ULL >> (byte_lanes - count), from));
#else
  if (count == byte_lanes) {
    return read<Bytes>(from);
  }
  std::uint8_t some[byte_lanes] = {};
  __builtin_memcpy(some, from, count);
  return read<Bytes>(some);
#endif
}

/// Stores the first `count` bytes, from 1 to all. Writes no other byte.
WEFT_INLINE void store_bytes(std::uint8_t* to, Bytes value, int count) {
#if WEFT_VECTOR_BITS == 512
  _mm512_mask_storeu_epi8(to, ~0ULL >> (byte_lanes - count), same_bits<__m512i>(value));
#else
  if (count == byte_lanes) {
    return write(to, value);
  }
  const Bytes in_memory = value;
  __builtin_memcpy(to, &in_memory, count);
#endif
}

/// load_bytes() for any stride.
WEFT_INLINE Bytes gather_bytes(const std::uint8_t* from, Index stride, int count) {
  if (stride == 1) {
    return load_bytes(from, count);
  }
  std::uint8_t some[byte_lanes] = {};
  for (int i = 0; i < count; ++i) {
    some[i] = from[i * stride];
  }
  return read<Bytes>(some);
}

/// store_bytes() for any stride.
WEFT_INLINE void scatter_bytes(std::uint8_t* to, Index stride, Bytes value, int count) {
  if (stride == 1) {
    return store_bytes(to, value, count);
  }
  std::uint8_t all[byte_lanes];
  write(all, value);
  for (int i = 0; i < count; ++i) {
    to[i * stride] = all[i];
  }
}

/// Stores the first `count` bytes of a quarter of a vector, from 1 to `lanes`.
template <int Quarter>
WEFT_INLINE void store_quarter(std::uint8_t* to, Bytes value, int count) {
#if WEFT_VECTOR_BITS == 512
  const __m128i quarter = _mm512_maskz_extracti32x4_epi32(0xF, same_bits<__m512i>(value), Quarter);
  count == lanes ? write(to, quarter)
                 : _mm_mask_storeu_epi8(to, static_cast<__mmask16>((1U << count) - 1), quarter);
#else
  using Integer = std::conditional_t<lanes == 8, std::uint64_t, std::uint32_t>;
  const Integer quarter = same_bits<NativeVector<Integer>::Type>(value)[Quarter];
  if (count == lanes) {
    return write(to, quarter);
  }
  for (int i = 0; i < count; ++i) {
    to[i] = static_cast<std::uint8_t>(quarter >> 8 * i);
  }
#endif
}

/// Stores the first `count` bytes of each quarter in a row of its own, for up to four rows.
WEFT_INLINE void store_quarters(std::uint8_t* to, Index stride, Bytes value, Index rows,
                                int count) {
  const auto store_rows = [&](Index how_many, int length) WEFT_INLINE_LAMBDA {
    store_quarter<0>(to, value, length);
    if (how_many > 1) {
      store_quarter<1>(to + stride, value, length);
    }
    if (how_many > 2) {
      store_quarter<2>(to + 2 * stride, value, length);
    }
    if (how_many > 3) {
      store_quarter<3>(to + 3 * stride, value, length);
    }
  };
  rows >= 4 && count == lanes ? store_rows(4, lanes) : store_rows(rows, count);
}

/// For across_lanes() of integers, which takes their bits as floats.
inline constexpr auto add_as_integers = [](Vec a, Vec b) WEFT_INLINE_LAMBDA {
  return same_bits<Vec>(same_bits<Words>(a) + same_bits<Words>(b));
};

WEFT_INLINE Vec nan_as_zero(Vec x) {
  return same_bits<Vec>(same_bits<Words>(x) & ~nan_lanes(x));
}

WEFT_INLINE Vec to_floats(Words integers) {
  return same_bits<Vec>(__builtin_convertvector(same_bits<SignedWords>(integers), NativeFloats));
}

/// The nearest integers, with ties to even. They must be below 2^31; any lower ones saturate.
WEFT_INLINE Words to_nearest_integers(Vec x) {
#if WEFT_VECTOR_BITS == 512
  return same_bits<Words>(_mm512_maskz_cvtps_epi32(0xFFFF, x));
#elif WEFT_VECTOR_BITS == 256
  return same_bits<Words>(_mm256_cvtps_epi32(x));
#elif defined(__SSE2__)
  return same_bits<Words>(_mm_cvtps_epi32(x));
#elif defined(__aarch64__)
  return same_bits<Words>(vcvtnq_s32_f32(x));
#else
  return same_bits<Words>(wasm_i32x4_trunc_sat_f32x4(wasm_f32x4_nearest(x)));
#endif
}

/// x86 packs and unpacks within each 16 bytes, which leaves a vector's words transposed: as a
/// matrix with a row for each 16 bytes. This transposes it from that form, or else to it.
template <bool FromGroups>
WEFT_INLINE Words transpose_words(Words words) {
  constexpr int columns = FromGroups ? lanes / 4 : 4;
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    return __builtin_shufflevector(words, words,
                                   (Lane % columns * (lanes / columns) + Lane / columns)...);
  }(std::make_integer_sequence<int, lanes>{});
}

/// Adds a zero point from 0 to 255 to four vectors of integers, and saturates them to that range.
/// Each gives a quarter of the result, in order.
WEFT_INLINE Bytes saturate_to_bytes(const Words (&integers)[4], std::int16_t zero_point) {
#if WEFT_VECTOR_BITS == 512
  const auto shorts = [&](int i) WEFT_INLINE_LAMBDA {
    const __m512i packed =
        _mm512_packs_epi32(same_bits<__m512i>(integers[i]), same_bits<__m512i>(integers[i + 1]));
    return _mm512_adds_epi16(packed, _mm512_set1_epi16(zero_point));
  };
  const auto bytes = _mm512_packus_epi16(shorts(0), shorts(2));
#elif WEFT_VECTOR_BITS == 256
  const auto shorts = [&](int i) WEFT_INLINE_LAMBDA {
    const __m256i packed =
        _mm256_packs_epi32(same_bits<__m256i>(integers[i]), same_bits<__m256i>(integers[i + 1]));
    return _mm256_adds_epi16(packed, _mm256_set1_epi16(zero_point));
  };
  const auto bytes = _mm256_packus_epi16(shorts(0), shorts(2));
#elif defined(__SSE2__)
  const auto shorts = [&](int i) WEFT_INLINE_LAMBDA {
    const __m128i packed =
        _mm_packs_epi32(same_bits<__m128i>(integers[i]), same_bits<__m128i>(integers[i + 1]));
    return _mm_adds_epi16(packed, _mm_set1_epi16(zero_point));
  };
  const auto bytes = _mm_packus_epi16(shorts(0), shorts(2));
#elif defined(__aarch64__)
  const auto shorts = [&](int i) WEFT_INLINE_LAMBDA {
    const int16x8_t packed = vqmovn_high_s32(vqmovn_s32(same_bits<int32x4_t>(integers[i])),
                                             same_bits<int32x4_t>(integers[i + 1]));
    return vqaddq_s16(packed, vdupq_n_s16(zero_point));
  };
  const auto bytes = vqmovun_high_s16(vqmovun_s16(shorts(0)), shorts(2));
#else
  const auto shorts = [&](int i) WEFT_INLINE_LAMBDA {
    const v128_t packed =
        wasm_i16x8_narrow_i32x4(same_bits<v128_t>(integers[i]), same_bits<v128_t>(integers[i + 1]));
    return wasm_i16x8_add_sat(packed, wasm_i16x8_splat(zero_point));
  };
  const auto bytes = wasm_u8x16_narrow_i16x8(shorts(0), shorts(2));
#endif
  return same_bits<Bytes>(transpose_words<true>(same_bits<Words>(bytes)));
}

/// From four rows of bytes, a word for each column that has its four bytes in order.
WEFT_INLINE void interleave_four(const Bytes (&rows)[4], Words (&columns)[4]) {
  using Shorts = NativeVector<std::uint16_t>::Type;
  const auto row = [&](int i) WEFT_INLINE_LAMBDA {
    return same_bits<Bytes>(transpose_words<false>(same_bits<Words>(rows[i])));
  };
  const auto upper_front = same_bits<Shorts>(interleave<0>(row(0), row(1)));
  const auto upper_back = same_bits<Shorts>(interleave<1>(row(0), row(1)));
  const auto lower_front = same_bits<Shorts>(interleave<0>(row(2), row(3)));
  const auto lower_back = same_bits<Shorts>(interleave<1>(row(2), row(3)));
  columns[0] = same_bits<Words>(interleave<0>(upper_front, lower_front));
  columns[1] = same_bits<Words>(interleave<1>(upper_front, lower_front));
  columns[2] = same_bits<Words>(interleave<0>(upper_back, lower_back));
  columns[3] = same_bits<Words>(interleave<1>(upper_back, lower_back));
}

}  // namespace weft::detail::WEFT_TARGET
