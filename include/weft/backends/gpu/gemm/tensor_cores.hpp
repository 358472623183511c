// The product of gemm/product.hpp on NVIDIA's tensor cores, by inline PTX. A work-group has a tile
// of 128 x 128 results, and each of its eight warps 64 x 32 of them: 4 x 4 fragments of 16 x 8,
// which is what one mma.sync instruction computes.
//
// The instruction takes eight 32-bit words of each line: sixteen halves, or eight TF32 values. Lane
// 4g + t of a warp holds
//
//   of A   words t and t + 4 of rows g and g + 8, as (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   of B   words t and t + 4 of column g
//   of C   columns 2t and 2t + 1 of rows g and g + 8
#pragma once

#include <weft/backends/gpu/gemm/product.hpp>

namespace weft::detail::gpu {

/// What the instruction multiplies. `bf16x3` splits each FP32 value into three bf16 parts that add
/// up to it, and sums the six largest of the nine products of parts.
enum class MmaFormat { f16, bf16, tf32, bf16x3 };

struct MmaTraits {
  DType operands;
  Index parts;
  Index depth;              ///< Of one instruction.
  const char* instruction;  ///< Its shape and types.
};

inline MmaTraits traits_of(MmaFormat format) {
  constexpr MmaTraits traits[] = {{DType::f16, 1, 16, "m16n8k16.row.col.f32.f16.f16"},
                                  {DType::bf16, 1, 16, "m16n8k16.row.col.f32.bf16.bf16"},
                                  {DType::f32, 1, 8, "m16n8k8.row.col.f32.tf32.tf32"},
                                  {DType::f32, 3, 16, "m16n8k16.row.col.f32.bf16.bf16"}};
  return traits[static_cast<int>(format)];
}

/// MMA(c, a, b) is c += a b. The tests put a model in its place, by defining both macros first.
inline constexpr std::string_view mma_code = R"(
#ifndef MMA
#define MMA_MEMORY
#define MMA(c, a, b) \
  __asm__ volatile( \
          "mma.sync.aligned.$.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) \
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#endif
)";

/// The instruction truncates when it adds, and that error would build up along the depth. So its
/// results start from 0 each time, and are added to the accumulators in ordinary arithmetic.
///
/// For FP32 operands, a group that meets a value that does not split, or whose products could leave
/// the normal range, computes its tile again in plain FP32.
inline constexpr std::string_view tensor_core_code = R"(
#define LINE_WORDS 12  // With this padding, the 32 words of a fragment lie in 32 banks.

// The parts of A and of B that a product multiplies, one in each hexadecimal digit. The products are
// numbered from the largest: 0 x 0, 0 x 1, 1 x 0, 1 x 1, 0 x 2 and 2 x 0.
#define PART_OF_A(product) (0x201100 >> 4 * (product) & 3)
#define PART_OF_B(product) (0x021010 >> 4 * (product) & 3)

// Converts an element to the instruction's format, in local memory.
INLINE void stage(__local uint (*parts)[128][LINE_WORDS], int2 at, float x, volatile __local int* is_unsafe) {
  if (IS_TF32 || PARTS > 1) {
    const float size = fabs(x);
    if (!(size < 0x1p56f) || (size < 0x1p-40f && size != 0)) {
      *is_unsafe = 1;
    }
  }
  if (IS_TF32) {
    // Rounds to TF32's 10 bits of mantissa.
    parts[0][at.x][at.y] = (as_uint(x) + 0x1000) & 0xFFFFE000;
  } else if (IS_F16) {
    vstore_half(x, at.y, (__local half*)parts[0][at.x]);
  } else {
    UNROLL for (int part = 0; part < PARTS; ++part) {
      const ushort bits = bf16_bits(x);
      ((__local ushort*)parts[part][at.x])[at.y] = bits;
      x -= as_float((uint)bits << 16);
    }
  }
}

KERNEL(multiply, 256) {
  __local uint a[PARTS][128][LINE_WORDS], b[PARTS][128][LINE_WORDS];
  volatile __local int is_unsafe;  // Or else PoCL gives each item its own.
  MMA_MEMORY
  FIND_TILE
  const int g = ITEM_IN_GROUP % 32 / 4, t = ITEM_IN_GROUP % 4;
  const int row = ITEM_IN_GROUP / 128 * 64 + g, column = ITEM_IN_GROUP / 32 % 4 * 32;
  float accumulators[4][4][4] = {{{0}}}, totals[64] = {0};
  float next_a[A_QUADS_PER_ITEM][4], next_b[B_QUADS_PER_ITEM][4];
  is_unsafe = 0;
  if (DEPTH > 0) {
    FETCH_BOTH(0);
  }
  BARRIER;
  for (Index first_k = 0; first_k < DEPTH; first_k += TILE_DEPTH) {
    FOR_QUADS(A) UNROLL for (int i = 0; i < 4; ++i) {
      stage(a, A_IN_TILE(GIVEN, quad, i), next_a[nth][i], &is_unsafe);
    }
    FOR_QUADS(B) UNROLL for (int i = 0; i < 4; ++i) {
      stage(b, B_IN_TILE(GIVEN, quad, i), next_b[nth][i], &is_unsafe);
    }
    BARRIER;
    if (first_k + TILE_DEPTH < DEPTH) {
      FETCH_BOTH(first_k + TILE_DEPTH);
    }
    UNROLL for (int i = 0; i < 4; ++i) {
      UNROLL for (int j = 0; j < 4; ++j) {
        float fragment[4] = {0};
        UNROLL for (int product = PARTS == 1 ? 0 : 5; product >= 0; --product) {  // Small ones first.
          const int of_a = PART_OF_A(product), of_b = PART_OF_B(product);
          __local const uint* upper = a[of_a][row + 16 * i] + t;
          __local const uint* lower = a[of_a][row + 16 * i + 8] + t;
          __local const uint* line = b[of_b][column + 8 * j + g] + t;
          const uint from_a[4] = {upper[0], lower[0], upper[4], lower[4]}, from_b[2] = {line[0], line[4]};
          MMA(fragment, from_a, from_b);
        }
        UNROLL for (int n = 0; n < 4; ++n) {
          accumulators[i][j][n] += fragment[n];
        }
      }
    }
    FLUSH_ACCUMULATORS(64, accumulators, totals)
    BARRIER;
  }
  if (is_unsafe) {
    for (int nth = 0; nth < 64; ++nth) {
      const Index m = first_row + 2 * nth + ITEM_IN_GROUP / 128, n = first_column + ITEM_IN_GROUP % 128;
      const Index line_a = min(m, A_LINES - 1), line_b = min(n, B_LINES - 1);
      Sum sum = {0};
      for (Index k = 0; k < DEPTH; ++k) {
        ADD_PRODUCT(sum, k, A_AT(GIVEN, batch, line_a, k), B_AT(GIVEN, batch, line_b, k));
      }
      STORE_RESULT(m, n, TOTAL_OF(sum));
    }
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    UNROLL for (int j = 0; j < 4; ++j) {
      UNROLL for (int n = 0; n < 4; ++n) {
        STORE_RESULT(first_row + row + 16 * i + n / 2 * 8, first_column + column + 8 * j + 2 * t + n % 2,
                     IS_LONG ? totals[16 * i + 4 * j + n] + accumulators[i][j][n] : accumulators[i][j][n]);
      }
    }
  }
}
)";

/// Each part of each factor has 128 lines of 12 words, and one more word is the flag.
inline Index local_bytes(MmaFormat format) {
  const Index words = traits_of(format).parts * 2 * 128 * 12 + 1;
  return 4 * words;
}

inline void add_tensor_core_product(ProgramBuilder& program, const ProductSize& size,
                                    MmaFormat format) {
  const MmaTraits traits = traits_of(format);
  const Tiles tiles{128, 128, traits.depth, 8, 8, 4};
  program.define("IS_F16", {format == MmaFormat::f16});
  program.define("IS_TF32", {format == MmaFormat::tf32});
  program.define("PARTS", {traits.parts});
  add_tile_sizes(program, size, tiles);
  program.add(mma_code, traits.instruction);
  program.add(tensor_core_code);
  program.launch("multiply", size.groups(tiles) * tiles.items(), tiles.items());
}

}  // namespace weft::detail::gpu
