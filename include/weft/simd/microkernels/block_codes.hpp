// The micro-kernels for weights that are quantised in blocks.
//
// A panel has NR columns. Its depth is cut into chunks of 32 codes, which are eight steps of four.
// As in byte_arithmetic.hpp, a step's vector has a lane for each column, with four codes as bytes.
// In memory, codes of fewer bits share their bytes, in planes that shifts and masks take apart:
//
//     bits   planes of a chunk, each one vector for each vector of columns
//     8      s0 s1 s2 s3 s4 s5 s6 s7
//     4      s1:s0 s3:s2 s5:s4 s7:s6                   high nibble : low nibble
//     5      the same, and one plane with bit 4 of all eight steps
//     6      the same, and two planes with bits 4 and 5 of four steps each
//
// A group is the 16 or 32 codes that share a scale. With int8 activations, its products are added
// up exactly in integers, and then scaled into the sums of floats:
//
//     sum += w.scale * (a.scale * sum_of(code * level))  +  w.offset * (a.scale * sum_of(level))
//
// One row and many rows take the same steps in the same order, and so give the same bits.
#pragma once

#include <weft/simd/bytes.hpp>
#include <weft/simd/microkernels/byte_arithmetic.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr int chunk_depth = 32;
inline constexpr int chunk_steps = chunk_depth / 4;

/// The codes of one step, for vector `v` of a panel. `chunk` is its planes.
template <int Bits>
WEFT_INLINE Words codes_of_step(const Words* chunk, unsigned step, int v) {
  const auto plane = [&](unsigned i) WEFT_INLINE_LAMBDA { return chunk[i * nr_vectors + v]; };
  if constexpr (Bits == 8) {
    return plane(step);
  } else {
    const Words low = plane(step / 2) >> step % 2 * 4 & 0x0F * in_each_byte;
    if constexpr (Bits == 4) {
      return low;
    } else {
      constexpr int high_bits = Bits - 4;
      const Words high = plane(4 + step * high_bits / 8);
      const unsigned place = step * high_bits % 8;
      const Words moved = place < 4 ? high << (4 - place) : high >> (place - 4);
      return low | (moved & ((1U << Bits) - 16) * in_each_byte);
    }
  }
}

/// One group's scales for a panel's columns. What `shift` is depends on who reads it.
struct GroupScales {
  Vec scale[nr_vectors];
  Vec shift[nr_vectors];
};

/// One group of one row of int8 activations.
///
/// A float from 2^23 to 2^24 has its integer part in its low bits. So an integer sum that starts
/// from the bits of 1.5 * 2^23 is that float plus the sum, and one multiply-add both converts and
/// scales it. For that to be exact, the scale's two lowest bits are zeros.
struct LevelTerms {
  static constexpr float origin = has_fma ? 0x1.8p23F : 0;

  std::uint32_t start;  ///< The bits of `origin`, less the code of 0 times the sum of the levels.
  float scale;
  float scaled_origin;  ///< -origin * scale
  float scaled_sum;     ///< The sum of the levels, times the scale.
};

// How unsigned codes are multiplied by signed levels. Each of these has:
//
//     rows               MR
//     signs_bytes        whether codes of eight bits are to be signed, and so 128 lower
//     broadcast(from)    four levels, as add() takes them
//     add(codes, levels, sums), start(word), finish(sums, word)

/// For the forms of byte_arithmetic.hpp, whose sums are words.
template <class Form, int Rows = 6>
struct CodesBy {
  static constexpr int rows = Rows;
  static constexpr bool signs_bytes = std::is_signed_v<typename Form::A>;

  WEFT_INLINE static Words broadcast(const std::int8_t* from) { return Form::load_a(from); }
  WEFT_INLINE static Words start(std::uint32_t word) { return Words{} + word; }
  WEFT_INLINE static Words finish(Words sums, std::uint32_t /*word*/) { return sums; }

  /// A form takes its unsigned operand first or, if it has none, the one that it broadcasts.
  WEFT_INLINE static Words add(Words codes, Words levels, Words sums) {
    return signs_bytes ? Form::multiply_accumulate(levels, codes, sums)
                       : Form::multiply_accumulate(codes, levels, sums);
  }
};

#if WEFT_VECTOR_BITS >= 256
/// For four bits: a whole group's products fit in 16 bits, which saves widening them in each step.
struct NibbleCodes : CodesBy<SmallBytes> {
  WEFT_INLINE static Words start(std::uint32_t /*word*/) { return Words{}; }
  WEFT_INLINE static Words finish(Words sums, std::uint32_t word) {
    return add_pair_products(sums, Words{} + 0x0001'0001, Words{} + word);
  }
  WEFT_INLINE static Words add(Words codes, Words levels, Words sums) {
    Words products;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(sums), "=v"(products)
        : "v"(codes), "v"(levels));
    return sums;
  }
};
#endif

#if WEFT_VECTOR_BITS == 256
/// For eight bits: moving each code's sign to its level leaves magnitudes that cannot saturate.
struct SignedCodes : CodesBy<SmallBytes, 4> {
  static constexpr bool signs_bytes = true;

  WEFT_INLINE static Words add(Words codes, Words levels, Words sums) {
    const auto signs = same_bits<__m256i>(codes);
    return SmallBytes::multiply_accumulate(
        same_bits<Words>(_mm256_abs_epi8(signs)),
        same_bits<Words>(_mm256_sign_epi8(same_bits<__m256i>(levels), signs)), sums);
  }
};
#endif

/// The fastest for a processor without a dot-product instruction.
#if WEFT_VECTOR_BITS == 512
using WideCodes = CodesBy<WidenedBytes, 4>;
#elif WEFT_VECTOR_BITS == 256
using WideCodes = SignedCodes;
#endif
#if WEFT_VECTOR_BITS >= 256
template <int Bits>
using PlainCodes =
    std::conditional_t<Bits == 4, NibbleCodes,
                       std::conditional_t<Bits == 8, WideCodes, CodesBy<SmallBytes>>>;
#else
template <int Bits>
using PlainCodes = CodesBy<WidenedBytes, 4>;
#endif

#if WEFT_VECTOR_BITS == 512 || defined(__aarch64__)
template <int Bits>
using DotProductCodes = CodesBy<DotProductBytes>;
#endif

/// codes_of_step(), as an Arithmetic takes them.
template <class Arithmetic, int Bits>
WEFT_INLINE Words operand_of_step(const Words* chunk, int step, int v) {
  constexpr std::uint32_t flip = Bits == 8 && Arithmetic::signs_bytes ? 0x80 * in_each_byte : 0;
  return codes_of_step<Bits>(chunk, step, v) ^ flip;
}

/// Some chunks of one panel, and some rows of activations over the same stretch of the depth.
struct Stretch {
  const Words* codes;  ///< Planes, or for a tile of many rows a vector for each step.
  const GroupScales* scales;
  Index chunks;
  bool has_half_groups;  ///< Whether a group is half of a chunk.
  bool has_shifts;
  bool emulates_fma;          ///< Where there is none, for Precision::reproducible.
  const std::int8_t* levels;  ///< For each chunk, each row's.
  const LevelTerms* terms;    ///< For each group, each row's.
};

/// One vector of add_group(), with the bits that it has on a processor with FMA.
WEFT_NOINLINE inline Vec add_group_fused(Words whole, const LevelTerms& a, const GroupScales& w,
                                         int v, bool has_offsets, Vec sum) noexcept {
  constexpr float origin = 0x1.8p23F;
  const Vec scaled = fused_multiply_add(to_floats(whole) + splat(origin), splat(a.scale),
                                        splat(-origin * a.scale));
  sum = fused_multiply_add(scaled, w.scale[v], sum);
  return has_offsets ? fused_multiply_add(splat(a.scaled_sum), w.shift[v], sum) : sum;
}

/// Scales one row's integer sums of a group into its floats.
template <class Arithmetic>
WEFT_INLINE void add_group(const Words* integers, const LevelTerms& a, const GroupScales& w,
                           bool has_offsets, bool emulates_fma, Vec* sums) {
  const Vec scale = splat(a.scale);
  const Vec scaled_origin = splat(a.scaled_origin);
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    const Words whole = Arithmetic::finish(integers[v], a.start);
    if (!has_fma && emulates_fma) [[unlikely]] {
      sums[v] = add_group_fused(whole, a, w, v, has_offsets, sums[v]);
      continue;
    }
    const Vec scaled = has_fma ? multiply_add(same_bits<Vec>(whole), scale, scaled_origin)
                               : to_floats(whole) * scale;
    const Vec sum = multiply_add(scaled, w.scale[v], sums[v]);
    sums[v] = has_offsets ? multiply_add(splat(a.scaled_sum), w.shift[v], sum) : sum;
  }
}

/// How far ahead of its reads a GEMV prefetches: long enough for memory to answer.
inline constexpr Index gemv_prefetch_bytes = 2048;

template <int Bits>
WEFT_INLINE void prefetch_chunk(const Words* chunk) {
  WEFT_UNROLL
  for (Index byte = 0; byte < Bits * nr_vectors * byte_lanes; byte += 64) {
    prefetch(reinterpret_cast<const std::byte*>(chunk), gemv_prefetch_bytes + byte);
  }
}

/// GEMV: adds one row's products to its NR sums, straight from the planes.
template <class Arithmetic, int Bits>
WEFT_NOINLINE void multiply_row_by_codes(const Stretch& given, Vec* of_row) noexcept {
  Stretch at = given;
  Vec sums[nr_vectors];
  Words integers[nr_vectors];
  const auto start_group = [&]() WEFT_INLINE_LAMBDA {
    WEFT_UNROLL
    for (Words& integer : integers) {
      integer = Arithmetic::start(at.terms->start);
    }
  };
  const auto end_group = [&]() WEFT_INLINE_LAMBDA {
    at.has_shifts
        ? add_group<Arithmetic>(integers, *at.terms++, *at.scales++, true, at.emulates_fma, sums)
        : add_group<Arithmetic>(integers, *at.terms++, *at.scales++, false, at.emulates_fma, sums);
  };
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    sums[v] = of_row[v];
  }
  for (; at.chunks > 0; --at.chunks, at.codes += Bits * nr_vectors, at.levels += chunk_depth) {
    prefetch_chunk<Bits>(at.codes);
    start_group();
    WEFT_UNROLL
    for (int step = 0; step < chunk_steps; ++step) {
      if (step == chunk_steps / 2 && at.has_half_groups) {
        end_group();
        start_group();
      }
      const Words levels = Arithmetic::broadcast(at.levels + 4 * step);
      WEFT_UNROLL
      for (int v = 0; v < nr_vectors; ++v) {
        integers[v] = Arithmetic::add(operand_of_step<Arithmetic, Bits>(at.codes, step, v), levels,
                                      integers[v]);
      }
    }
    end_group();
  }
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    of_row[v] = sums[v];
  }
}

/// Takes planes apart once, for many rows to use: a vector for each step and vector of columns.
template <class Arithmetic, int Bits>
WEFT_NOINLINE void unpack_steps(const Words* planes, Index chunks, Words* to) noexcept {
  for (Index i = 0; i < chunks * nr_vectors; ++i) {
    const Index chunk = i / nr_vectors;
    const int v = static_cast<int>(i % nr_vectors);
    WEFT_UNROLL
    for (int step = 0; step < chunk_steps; ++step) {
      to[(chunk * chunk_steps + step) * nr_vectors + v] =
          operand_of_step<Arithmetic, Bits>(planes + chunk * Bits * nr_vectors, step, v);
    }
  }
}

/// GEMM: adds the products of MR rows to their sums. The integers fill the registers, so the floats
/// stay in L1.
template <class Arithmetic, bool HasOffsets>
WEFT_NOINLINE void multiply_tile_by_codes(const Stretch& given, Vec* sums) noexcept {
  constexpr int rows = Arithmetic::rows;
  Stretch at = given;
  const int steps = at.has_half_groups ? chunk_steps / 2 : chunk_steps;
  for (Index done = 0; done < at.chunks * chunk_steps;
       done += steps, at.terms += rows, ++at.scales) {
    Words integers[rows * nr_vectors];
    WEFT_UNROLL
    for (int i = 0; i < rows * nr_vectors; ++i) {
      integers[i] = Arithmetic::start(at.terms[i / nr_vectors].start);
    }
    const std::int8_t* levels =
        at.levels + (done & -chunk_steps) * 4 * rows + (done & (chunk_steps - 1)) * 4;
    const std::int8_t* const end = levels + 4 * steps;
    do {
      Words codes[nr_vectors];
      WEFT_UNROLL
      for (Words& vector : codes) {
        vector = *at.codes++;
      }
      WEFT_UNROLL
      for (int row = 0; row < rows; ++row) {
        keep_order();
        const Words of_row = Arithmetic::broadcast(levels + row * chunk_depth);
        WEFT_UNROLL
        for (int v = 0; v < nr_vectors; ++v) {
          Words& integer = integers[row * nr_vectors + v];
          integer = Arithmetic::add(codes[v], of_row, integer);
        }
      }
      levels += 4;
    } while (levels != end);

    const GroupScales& scales = *at.scales;
    WEFT_UNROLL
    for (int row = 0; row < rows; ++row) {
      add_group<Arithmetic>(integers + row * nr_vectors, at.terms[row], scales, HasOffsets,
                            at.emulates_fma, sums + row * nr_vectors);
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
