// The paired micro-kernel, which trades some multiplications for additions.
//
// It rests on Winograd, "A New Algorithm for Inner Product", 1968:
//
//     a0 b0 + a1 b1  =  (a0 + b1)(a1 + b0)  -  a0 a1  -  b0 b1
//
// The last two terms, the corrections, are summed once for each row of A and each column of B. So a
// pair of products costs two additions and one multiply-add. AMD's Zen cores have two adders beside
// their two multipliers, which the GEMM micro-kernel leaves idle. Here some products are paired and
// the others plain, as `pair_signs` lays down, which keeps all four busy.
//
// Rounding errors now grow with the norms of the row and the column, and no longer with the
// products alone. backends/cpu/gemm/pairing.hpp picks the rows and columns for which that is the
// same thing, and scales the rows to the size of B's elements.
//
// B is in the GEMM micro-kernel's panels, each followed by its PanelNotes. A is in PairedRows. As
// in gemm.hpp, an element's bits do not depend on where in a tile or a block its row lies.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// The accumulators, two rows of B and two elements of A fill AVX2's registers: 10 + 4 + 2.
inline constexpr int paired_mr = 5;

/// One iteration takes a vector of each row of A.
inline constexpr int paired_steps = lanes == 16 ? 16 : 8;

/// For each vector of a row of C, how each two steps of an iteration are taken: 0 is plain, and +1
/// a pair. -1 is the pair (b1 - a0)(a1 - b0), whose corrections have the other sign. Each line sums
/// to 0, so that positive operands do not drive the accumulators far from the result.
#if WEFT_VECTOR_BITS == 512
/// Five eighths are paired, so 11 multiply-adds do the work of 16.
inline constexpr int pair_signs[nr_vectors][paired_steps / 2] = {{+1, 0, 0, -1, +1, 0, 0, -1},
                                                                 {0, +1, -1, +1, 0, -1, +1, -1},
                                                                 {+1, -1, 0, +1, -1, +1, 0, -1},
                                                                 {0, +1, -1, 0, 0, +1, -1, 0}};
#else
/// Half are paired, so 3 multiply-adds do the work of 4. Only one vector is paired at a time, so
/// its factors can overwrite a0 and a1, which leaves the registers for a fifth row.
inline constexpr int pair_signs[nr_vectors][paired_steps / 2] = {{+1, 0, -1, 0}, {0, +1, 0, -1}};
#endif

/// The accumulators are added to the sums so far, and start afresh, at least this often. Short sums
/// round less, which more than makes up for the pairs.
inline constexpr Index most_steps_in_one_sum = 128;

/// How much of a block's depth is taken in iterations with pairs. The rest is plain.
WEFT_INLINE Index paired_depth(Index depth) {
  return depth & -paired_steps;
}

/// What packing found out about a panel of B.
struct alignas(64) PanelNotes {
  float corrections[nr<float>];
  /// The least and the greatest of the columns' mean squares. NaN if a column cannot be paired.
  float least_power;
  float most_power;
};

WEFT_INLINE const PanelNotes& notes_of(const std::byte* panel, Index panel_bytes) {
  return *reinterpret_cast<const PanelNotes*>(panel + panel_bytes - sizeof(PanelNotes));
}

/// The header of a packed micro-panel of A. Its elements follow, a vector of each row in turn.
struct alignas(64) PairedMicroPanel {
  bool is_paired;                   ///< If not, its rows are not scaled, and every step is plain.
  int rows[paired_mr];              ///< Which of the block's rows it has. The last may repeat.
  float inverse_scales[paired_mr];  ///< What undoes each row's scaling.
  float corrections[paired_mr][nr_vectors];  ///< Negated.

  /// Where the first row's k-th element is.
  WEFT_INLINE static Index offset(Index k) { return (k & -lanes) * paired_mr + (k & (lanes - 1)); }

  WEFT_INLINE static Index bytes(Index depth) {
    const Index element_bytes = round_up(depth, lanes) * paired_mr * Index{sizeof(float)};
    return Index{sizeof(PairedMicroPanel)} + round_up(element_bytes, alignof(PairedMicroPanel));
  }
};

/// The header of some packed rows of A. Their micro-panels follow.
struct alignas(64) PairedRows {
  const float* original;  ///< The rows as they were, for the panels of B that cannot be paired.
  Index original_stride;
  Index micro_panels;  ///< It is 0 if no row can be paired.
  /// The range of the mean squares of the columns that these rows can be paired with.
  float least_power;
  float most_power;
};

// The two ways to take two steps are in assembly. The order of the instructions decides which pipes
// they go to, and with it a tenth of the speed. And with every register in use, GCC 12 would spill
// accumulators.

WEFT_INLINE void add_two_products(Vec a0, Vec a1, Vec b0, Vec b1, Vec& sum) {
  asm volatile(
      "vfmadd231ps %[b0], %[a0], %[sum]\n\t"
      "vfmadd231ps %[b1], %[a1], %[sum]"
      : [sum] "+&v"(sum.data)
      : [a0] "v"(a0.data), [a1] "v"(a1.data), [b0] "v"(b0.data), [b1] "v"(b1.data));
}

#define WEFT_ADD_PAIR(FIRST, SECOND) \
  ".if %c[sign] < 0\n\t"             \
  "vsubps %[a0], %[b1], " FIRST      \
  "\n\t"                             \
  "vsubps %[b0], %[a1], " SECOND     \
  "\n\t"                             \
  ".else\n\t"                        \
  "vaddps %[a0], %[b1], " FIRST      \
  "\n\t"                             \
  "vaddps %[b0], %[a1], " SECOND     \
  "\n\t"                             \
  ".endif\n\t"                       \
  "vfmadd231ps " FIRST ", " SECOND ", %[sum]"

/// In a row's last use of a0 and a1, the pair's two factors take over their registers.
template <int Sign>
WEFT_INLINE void add_pair(Vec a0, Vec a1, Vec b0, Vec b1, bool is_last_use, Vec& sum) {
  if (is_last_use) {
    asm volatile(WEFT_ADD_PAIR("%[a0]", "%[a1]")
                 : [sum] "+&v"(sum.data), [a0] "+&v"(a0.data), [a1] "+&v"(a1.data)
                 : [b0] "v"(b0.data), [b1] "v"(b1.data), [sign] "i"(Sign));
  } else {
    Vec first;
    Vec second;
    asm volatile(WEFT_ADD_PAIR("%[first]", "%[second]")
                 : [sum] "+&v"(sum.data), [first] "=&v"(first.data), [second] "=&v"(second.data)
                 : [a0] "v"(a0.data), [a1] "v"(a1.data), [b0] "v"(b0.data), [b1] "v"(b1.data),
                   [sign] "i"(Sign));
  }
}

#undef WEFT_ADD_PAIR

using PairedTile = Vec[paired_mr * nr_vectors];

/// The last of a row's vectors that is paired at this step.
consteval int last_paired_vector(int step) {
  int v = nr_vectors - 1;
  while (pair_signs[v][step / 2] == 0) {
    --v;
  }
  return v;
}

/// The steps of an iteration from `Step` on.
template <int Step = 0>
WEFT_INLINE void steps_in_pairs(const float* a, const float* b, PairedTile& accumulators) {
  Vec b0[nr_vectors];
  Vec b1[nr_vectors];
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    b0[v] = in_register(load(b + Step * nr<float> + v * lanes));
    b1[v] = in_register(load(b + (Step + 1) * nr<float> + v * lanes));
  }
  WEFT_UNROLL
  for (int i = 0; i < paired_mr; ++i) {
    Vec* const of_row = accumulators + i * nr_vectors;
    const Vec a0 = splat(a[i * lanes + Step]);
    const Vec a1 = splat(a[i * lanes + Step + 1]);
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      if (pair_signs[v][Step / 2] == 0) {
        add_two_products(a0, a1, b0[v], b1[v], of_row[v]);
      }
    }
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      const bool is_last_use = v == last_paired_vector(Step);
      if (pair_signs[v][Step / 2] > 0) {
        add_pair<+1>(a0, a1, b0[v], b1[v], is_last_use, of_row[v]);
      } else if (pair_signs[v][Step / 2] < 0) {
        add_pair<-1>(a0, a1, b0[v], b1[v], is_last_use, of_row[v]);
      }
    }
  }
  if constexpr (Step + 2 < paired_steps) {
    steps_in_pairs<Step + 2>(a, b, accumulators);
  }
}

/// One step without pairs. `a` and `b` are at that step's elements.
WEFT_INLINE void plain_step(const float* a, const float* b, PairedTile& accumulators) {
  Vec b_row[nr_vectors];
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    b_row[v] = in_register(load(b + v * lanes));
  }
  WEFT_UNROLL
  for (int i = 0; i < paired_mr; ++i) {
    const Vec a_element = splat(a[i * lanes]);
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      Vec& accumulator = accumulators[i * nr_vectors + v];
      accumulator = Reals<float>::multiply_accumulate(a_element, b_row[v], accumulator);
    }
  }
}

/// Adds the steps from 0 to `depth`, a whole number of iterations, to `sums`. Without pairs they
/// make one sum, as in the GEMM micro-kernel. It needs every vector register, and inlined it would
/// lose some to its caller.
template <bool InPairs>
WEFT_NOINLINE void paired_microkernel(const float* a, const float* b, Index depth,
                                      const std::byte* to_prefetch, Index bytes_per_iteration,
                                      float* sums) noexcept {
  // Four rows of tiles can prefetch a whole block of B between them, or eight with AVX-512.
  constexpr int lines_to_prefetch = lanes == 16 ? 8 : 2;
  constexpr int floats_of_a = paired_steps * paired_mr;
  PrefetchCursor ahead{to_prefetch, bytes_per_iteration};
  const Index half = round_up(depth / 2, paired_steps);
  const Index steps_in_one_sum = InPairs ? smaller(half, most_steps_in_one_sum) : depth;
  for (Index k = 0; k < depth;) {
    PairedTile accumulators;
    WEFT_UNROLL
    for (Vec& accumulator : accumulators) {
      accumulator = splat(0);
    }
    for (const Index end = smaller(k + steps_in_one_sum, depth); k < end; k += paired_steps) {
      if constexpr (InPairs) {
        steps_in_pairs(a, b, accumulators);
      } else {
        WEFT_UNROLL
        for (int step = 0; step < paired_steps; ++step) {
          plain_step(a + step, b + step * nr<float>, accumulators);
        }
      }
      // A large product's A comes from L3. AVX2's iterations have no slot to spare for this.
      if constexpr (lanes == 16) {
        WEFT_UNROLL
        for (int i = 0; i < paired_mr; ++i) {
          prefetch(a, 8 * floats_of_a + i * lanes);
        }
      }
      // Without this, GCC 12 spills an accumulator in each iteration for AVX2.
      WEFT_UNROLL
      for (Vec& accumulator : accumulators) {
        accumulator = in_register(accumulator);
      }
      a = as_computed(a + floats_of_a);
      b = as_computed(b + paired_steps * nr<float>);
      ahead.prefetch_and_advance<lines_to_prefetch>();
    }
    const float* so_far = as_computed(sums);
    WEFT_UNROLL
    for (int i = 0; i < paired_mr * nr_vectors; ++i) {
      store(sums + i * lanes,
            InPairs ? load(so_far + i * lanes) + accumulators[i] : accumulators[i]);
    }
  }
}

/// The product of a micro-panel and a panel, before the epilogue.
WEFT_INLINE void multiply_paired_tile(const PairedMicroPanel& a, const std::byte* panel,
                                      const Block& block, PrefetchCursor ahead, PairedTile& tile) {
  const auto* a_elements = reinterpret_cast<const float*>(&a + 1);
  const auto* b_elements = reinterpret_cast<const float*>(panel);
  alignas(64) float sums[paired_mr * nr<float>];
  const float* of_columns = notes_of(panel, block.b_panel_bytes).corrections;
  WEFT_UNROLL
  for (int i = 0; i < paired_mr * nr_vectors; ++i) {
    const int v = i % nr_vectors;
    store(sums + i * lanes, splat(a.corrections[i / nr_vectors][v]) - load(of_columns + v * lanes));
  }

  const Index in_iterations = paired_depth(block.depth);
  const auto microkernel = a.is_paired ? paired_microkernel<true> : paired_microkernel<false>;
  microkernel(a_elements, b_elements, in_iterations, ahead.from, ahead.bytes_per_iteration, sums);

  WEFT_UNROLL
  for (int i = 0; i < paired_mr * nr_vectors; ++i) {
    tile[i] = load(sums + i * lanes);
  }
  for (Index k = in_iterations; k < block.depth; ++k) {
    plain_step(a_elements + PairedMicroPanel::offset(k), b_elements + k * nr<float>, tile);
  }
  WEFT_UNROLL
  for (int i = 0; i < paired_mr * nr_vectors; ++i) {
    tile[i] *= splat(a.inverse_scales[i / nr_vectors]);
  }
}

/// The IR and JR loops, for whole panels that can all be paired, and a contiguous epilogue.
WEFT_NOINLINE inline void multiply_paired_tiles(const Block& block, const Addresses& at) noexcept {
  const auto& packed = *static_cast<const PairedRows*>(at.a);
  const Index tiles = packed.micro_panels * (block.columns / nr<float>);
  const Index bytes_per_tile = divide_up(block.ahead_bytes, tiles);
  const Index iterations = block.depth / paired_steps;
  PrefetchCursor ahead{at.ahead, divide_up(bytes_per_tile, iterations)};

  const auto* next_of_a = reinterpret_cast<const std::byte*>(&packed + 1);
  for (Index left = packed.micro_panels; left > 0; --left) {
    const auto& a = *reinterpret_cast<const PairedMicroPanel*>(next_of_a);
    next_of_a += PairedMicroPanel::bytes(block.depth);
    const auto rows = TileRows<paired_mr>::listed(block, a.rows);
    const std::byte* panel = at.b;
    for (Index column = 0; column < block.columns; column += nr<float>) {
      if (block.is_far) {
        prefetch_tile<float, nr_vectors>(block, at, rows, column);
      }
      PairedTile tile;
      multiply_paired_tile(a, panel, block, ahead, tile);
      finish_whole_tile<float>(block, at, rows, column, tile);
      panel += block.b_panel_bytes;
      ahead.from = advanced(ahead.from, bytes_per_tile);
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
