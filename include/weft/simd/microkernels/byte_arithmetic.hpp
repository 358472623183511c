// The GEMM micro-kernel's Arithmetic for bytes: u8 elements of A times i8 elements of B, added in
// 32 bits. There is one form for each kind of instruction, and every form is exact.
//
//     DotProductBytes   one instruction for a step, with VNNI or Arm's dot product
//     SmallBytes        three, on x86, if the weights are small enough
//     WidenedBytes      widens both operands to 16 bits in each step
//     OddBytes          takes an A that is widened already, and half of B in each of two passes
//
// All read the same panels, with KR = 4: a 32-bit lane holds four consecutive elements of one
// column. With bKJ for the element at depth K in column J:
//
//     header | b00 b10 b20 b30  b01 b11 b21 b31  ... | b40 b50 b60 b70  b41 b51 b61 b71  ... | ...
//              lane 0           lane 1                 lane 0           lane 1
//              step 0                                  step 1
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

template <Index Columns>
struct alignas(64) BytePanelHeader {
  std::int32_t column_sums[Columns];  ///< For the correction by A's zero point.
  /// Whether every pair of elements at depths 2i and 2i + 1 adds up to between -128 and 128. Then
  /// the accumulator of their products with any two unsigned bytes fits in 16 bits.
  bool is_small;
};

/// What the forms share. Reals, in gemm.hpp, explains the members.
struct ByteArithmetic {
  using Sum = std::int32_t;
  using A = std::uint8_t;
  using B = std::int8_t;
  static constexpr int kr = 4;
  static constexpr int b_per_vector = sizeof(Words);
  static constexpr int least_vectors = nr_vectors;
  static constexpr Index panel_columns = nr<Sum>;

  WEFT_INLINE static Words load_a(const void* from) {
    return splat_as<Sum>(read<std::uint32_t>(from));
  }
  /// `from` is counted from the start of the panel, as if it had no header.
  WEFT_INLINE static Words load_b(const B* from) {
    return read<Words>(from + sizeof(BytePanelHeader<panel_columns>));
  }
};

using SignedShorts [[gnu::vector_size(sizeof(Vec))]] = std::int16_t;

/// The second and fourth byte of each word, as signed 16-bit numbers.
WEFT_INLINE Words odd_bytes(Words bytes) {
  return same_bits<Words>(same_bits<SignedShorts>(bytes) >> 8);
}

// The multiplications are in assembly because GCC 12 copies and spills the accumulators around the
// intrinsics. It also lets VNNI and Arm's dot product be chosen at run time, without a compiler
// flag.

/// Takes each lane of a and of b as two signed 16-bit numbers, multiplies them in order, and adds
/// both products to the accumulator's lane.
WEFT_INLINE Words add_pair_products(Words a, Words b, Words accumulator) {
#if WEFT_VECTOR_BITS >= 256
  Words products;
  asm("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0"
      : "+v"(accumulator), "=v"(products)
      : "v"(a), "v"(b));
  return accumulator;
#elif defined(__SSE2__)
  return accumulator +
         same_bits<Words>(_mm_madd_epi16(same_bits<__m128i>(a), same_bits<__m128i>(b)));
#elif defined(__aarch64__)
  const auto x = same_bits<int16x8_t>(a);
  const auto y = same_bits<int16x8_t>(b);
  return accumulator + same_bits<Words>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)),
                                                   vmull_high_s16(x, y)));
#else
  return accumulator +
         same_bits<Words>(wasm_i32x4_dot_i16x8(same_bits<v128_t>(a), same_bits<v128_t>(b)));
#endif
}

#if WEFT_VECTOR_BITS == 512
struct DotProductBytes : ByteArithmetic {
  static constexpr Isa needs = Isa::vnni;
  static constexpr int least_vectors = 1;

  WEFT_INLINE static Words multiply_accumulate(Words a, Words b, Words accumulator) {
    asm("vpdpbusd %2, %1, %0" : "+v"(accumulator) : "v"(a), "v"(b));
    return accumulator;
  }

  /// The same for an `a` that does not come from load_a(), and differs from lane to lane.
  WEFT_INLINE static Words multiply_lanes(Words a, Words b, Words accumulator) {
    return multiply_accumulate(a, b, accumulator);
  }
};
#elif defined(__aarch64__)
/// Arm's dot product needs both operands signed or both unsigned, so here A is signed.
struct DotProductBytes : ByteArithmetic {
  using A = std::int8_t;
  static constexpr Isa needs = Isa::dotprod;

  /// Loads only the first lane, which the instruction broadcasts.
  WEFT_INLINE static Words load_a(const void* from) {
    return same_bits<Words>(read_low<float>(from));
  }

  WEFT_INLINE static Words multiply_accumulate(Words a, Words b, Words accumulator) {
#if defined(__ARM_FEATURE_DOTPROD)
    return same_bits<Words>(vdotq_laneq_s32(same_bits<int32x4_t>(accumulator),
                                            same_bits<int8x16_t>(b), same_bits<int8x16_t>(a), 0));
#else
    return encoded<0x4F80'E000>(a, b, accumulator);  // sdot accumulator.4s, b.16b, a.4b[0]
#endif
  }

  WEFT_INLINE static Words multiply_lanes(Words a, Words b, Words accumulator) {
#if defined(__ARM_FEATURE_DOTPROD)
    return same_bits<Words>(vdotq_s32(same_bits<int32x4_t>(accumulator), same_bits<int8x16_t>(b),
                                      same_bits<int8x16_t>(a)));
#else
    return encoded<0x4E80'9400>(a, b, accumulator);  // sdot accumulator.4s, b.16b, a.16b
#endif
  }

  /// Without the flag, assemblers take these instructions only as their encodings.
  template <int Opcode>
  WEFT_INLINE static Words encoded(Words a, Words b, Words accumulator) {
    asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,"
        "30,31\n\t.set .Lweft_v\\n, \\n\n\t.endr\n\t"
        ".inst %c3 + (.Lweft_%1 << 16) + (.Lweft_%2 << 5) + .Lweft_%0"
        : "+w"(accumulator)
        : "w"(a), "w"(b), "i"(Opcode));
    return accumulator;
  }
};
#endif

/// Widens both operands in every step: first their even bytes, and then their odd ones. That suits
/// GEMV, where nothing that is widened could be used again.
struct WidenedBytes : ByteArithmetic {
  WEFT_INLINE static Words multiply_accumulate(Words a, Words b, Words accumulator) {
    accumulator = add_pair_products(a & 0x00FF'00FF, odd_bytes(b << 8), accumulator);
    return add_pair_products(a >> 8 & 0x00FF'00FF, odd_bytes(b), accumulator);
  }

  WEFT_INLINE static Words multiply_lanes(Words a, Words b, Words accumulator) {
    return multiply_accumulate(a, b, accumulator);
  }
};

/// Half of a product: the odd bytes of each lane of B, times elements of A that were widened
/// beforehand. A second pass, which reads B from one byte earlier, takes the even bytes.
struct OddBytes : ByteArithmetic {
  using A = std::int16_t;
  static constexpr int kr = 2;

  WEFT_INLINE static Words load_b(const B* from) { return odd_bytes(ByteArithmetic::load_b(from)); }
  WEFT_INLINE static Words multiply_accumulate(Words a, Words b, Words accumulator) {
    return add_pair_products(a, b, accumulator);
  }
};

#if WEFT_VECTOR_BITS >= 256
/// Only for panels whose header says `is_small`: on others, vpmaddubsw would saturate. Such panels
/// are common, because models are often quantised to seven bits for libraries that always use it.
struct SmallBytes : ByteArithmetic {
  WEFT_INLINE static Words multiply_accumulate(Words a, Words b, Words accumulator) {
    static constexpr Words ones = Words{} + 0x0001'0001;
    Words products;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(accumulator), "=&v"(products)
        : "v"(a), "v"(b), "m"(ones));
    return accumulator;
  }
};
#endif

}  // namespace weft::detail::WEFT_TARGET
