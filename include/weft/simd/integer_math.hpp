// The matrix tile's Math for unsigned bytes times signed bytes. Both forms are exact, which
// x86's pmaddubsw is not: it saturates at 16 bits.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

template <class Element, int Group>
struct Integers {
  using Sum = std::int32_t;
  using A = Element;
  using B = std::int8_t;
  static constexpr int group = Group;
  static constexpr Index panel_columns = tile_columns<Sum>;
  static constexpr int least_vectors = tile_vectors;

  WEFT_INLINE static Words load_a(const A* from) {
    return splat_as<Sum>(read<std::uint32_t>(from));
  }
};

// The steps are in assembly because GCC 12 copies and spills the sums around the intrinsics. That
// also leaves VNNI to be checked at run time, without a compiler flag.

/// Two products for each lane, of bytes widened to 16 bits.
struct BytePairs : Integers<std::int16_t, 2> {
  WEFT_INLINE static Words load_b(const B* from) {
#if WEFT_VECTOR_BITS == 512
    return same_bits<Words>(_mm512_cvtepi8_epi16(read<__m256i>(from)));
#elif WEFT_VECTOR_BITS == 256
    return same_bits<Words>(_mm256_cvtepi8_epi16(read<__m128i>(from)));
#else
    const __m128i bytes = _mm_loadu_si64(from);
    return same_bits<Words>(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
#endif
  }

  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
#if WEFT_VECTOR_BITS >= 256
    Words products;
    asm("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=v"(products) : "v"(a), "v"(b));
    return sum;
#else
    return sum + same_bits<Words>(_mm_madd_epi16(same_bits<__m128i>(a), same_bits<__m128i>(b)));
#endif
  }
};

/// Four products for each lane, with VNNI. AMX reads the same panels.
struct ByteQuads : Integers<std::uint8_t, 4> {
  WEFT_INLINE static Words load_b(const B* from) { return read<Words>(from); }

  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};

}  // namespace weft::detail::WEFT_TARGET
