// The tiles' Math for unsigned bytes of A times signed bytes of B. Every form is exact.
//
// All read the same panels: a header, and then for each four of the depth one word for each column.
#pragma once

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

template <Index Columns>
struct alignas(64) BytePanelHeader {
  std::int32_t column_sums[Columns];
  /// Whether no two neighbours along the depth add up to more than 128 in size. Then their products
  /// with any two bytes add up to 16 bits.
  bool is_small;
};

struct Quads {
  using Sum = std::int32_t;
  using A = std::uint8_t;
  using B = std::int8_t;
  static constexpr int group = 4;
  static constexpr int b_vector = sizeof(Words);
  static constexpr int least_vectors = tile_vectors;
  static constexpr Index panel_columns = tile_columns<Sum>;

  WEFT_INLINE static Words load_a(const void* from) {
    return splat_as<Sum>(read<std::uint32_t>(from));
  }
  WEFT_INLINE static Words load_b(const B* from) {
    return read<Words>(from + sizeof(BytePanelHeader<panel_columns>));
  }
};

using SignedShorts [[gnu::vector_size(sizeof(Vec))]] = std::int16_t;

/// The second and fourth byte of each word, as signed 16-bit numbers.
WEFT_INLINE Words odd_bytes(Words bytes) {
  return same_bits<Words>(same_bits<SignedShorts>(bytes) >> 8);
}

// The steps are in assembly because GCC 12 copies and spills the sums around the intrinsics. That
// also leaves VNNI to be checked at run time, without a compiler flag.

/// Adds the two products of each word's signed halves.
WEFT_INLINE Words add_pair_products(Words a, Words b, Words sum) {
#if WEFT_VECTOR_BITS >= 256
  Words products;
  asm("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=v"(products) : "v"(a), "v"(b));
  return sum;
#else
  return sum + same_bits<Words>(_mm_madd_epi16(same_bits<__m128i>(a), same_bits<__m128i>(b)));
#endif
}

struct VnniQuads : Quads {
  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};

/// Widens both operands in every step, which suits one row.
struct WidenedQuads : Quads {
  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
    sum = add_pair_products(a & 0x00FF'00FF, odd_bytes(b << 8), sum);
    return add_pair_products(a >> 8 & 0x00FF'00FF, odd_bytes(b), sum);
  }
};

/// Half of a product: B's odd bytes, times those of A, which are widened beforehand. Reading B from
/// one byte earlier gives the other half.
struct OddPairs : Quads {
  using A = std::int16_t;
  static constexpr int group = 2;

  WEFT_INLINE static Words load_b(const B* from) { return odd_bytes(Quads::load_b(from)); }
  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
    return add_pair_products(a, b, sum);
  }
};

/// For small panels only: on others, vpmaddubsw would saturate. Weights of seven bits are common,
/// because other libraries are exact only on those.
struct SmallQuads : Quads {
  WEFT_INLINE static Words step(Words a, Words b, Words sum) {
    static constexpr Words ones = Words{} + 0x0001'0001;
    Words products;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(a), "v"(b), "m"(ones));
    return sum;
  }
};

}  // namespace weft::detail::WEFT_TARGET
