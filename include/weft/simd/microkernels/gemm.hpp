// The GEMM micro-kernel, and the macro-kernel that runs it over a block of C.
//
// The terms are those of BLIS (Van Zee and van de Geijn, "BLIS: A Framework for Rapidly
// Instantiating BLAS Functionality", 2015). The "depth" is the inner size of a product, K.
// backends/cpu/gemm/loop_nest.hpp has the loops around the macro-kernel.
//
// The micro-kernel keeps an MR x NR tile of C in vector registers, the accumulators. Each step
// along the depth is a rank-1 update: it loads one row of a panel of B, broadcasts one element from
// each row of a micro-panel of A, and multiplies every pair. With MR = 3 and NR = 4, and with the
// numbers giving each element's place in memory:
//
//                                        panel of B, depth x NR
//                                       +-------------+
//                                       |  0  1  2  3 |  <- step 0
//                                       |  4  5  6  7 |  <- step 1
//                                       |  8  9 10 11 |
//        micro-panel of A, MR x depth   |     ...     |
//                                       +-------------+
//                  +---------------+    +-------------+
//     a.rows[0] -> |  0  1  2 ...  |    |             |
//     a.rows[1] -> |  0  1  2 ...  |    |  tile of C  |
//     a.rows[2] -> |  0  1  2 ...  |    |             |
//                  +---------------+    +-------------+
//                     ^  ^
//                step 0  step 1
//
// The micro-kernel's contract:
//
//   A       Each row is contiguous and has a pointer of its own. Unlike in BLIS, the rows are not
//           interleaved, so a row-major A needs no packing. It is read up to the depth,
//           rounded up to a multiple of Arithmetic::kr.
//   B       Each row of a panel is contiguous, and the rows are Block::b_depth_stride apart: NR if
//           B is packed, or B's own row stride if it is read in place. Whole vectors are read, so
//           the last panel must be readable up to a multiple of Arithmetic::least_vectors of
//           them.
//   C       Any strides. It is written once, through the epilogue of block.hpp, and nothing outside
//           the block is touched.
//   edges   There is no scalar code. A tile that lacks rows computes its last row again, and one
//           that lacks columns computes spare lanes and does not store them.
//   bits    An element's products are added in the order of the depth, in one accumulator. So its
//           value does not depend on where in a tile or a block it lies.
//   memory  Nothing need be aligned.
//
// The element types and the instructions of a step come from a template argument, the Arithmetic.
// Reals below is the one for floating point, and byte_arithmetic.hpp has those for integers.
#pragma once

#include <weft/simd/microkernels/block.hpp>

namespace weft::detail::WEFT_TARGET {

/// MR, the rows of a tile, and NR counted in vectors. The accumulators, a row of B and an element
/// of A fill the vector registers: 12 + 2 + 1 of 16, or 24 + 4 + 1 of 32. WebAssembly's engines
/// keep some registers for themselves.
inline constexpr int mr = isa == Isa::simd128 ? 4 : 6;
inline constexpr int nr_vectors = vector_registers / 8;

/// NR, the columns of a tile whose accumulators have elements of type Sum.
template <class Sum>
inline constexpr int nr = nr_vectors * lanes_of<Sum>;

/// The name by which released programs know NR.
template <class Sum>
inline constexpr int tile_columns = nr<Sum>;

/// Panels that start only NR elements apart are the columns of a B that is read in place.
template <class B, class Sum = B>
WEFT_INLINE bool is_in_place(const Block& block) {
  return block.b_panel_bytes == nr<Sum> * Index{sizeof(B)};
}

/// The rows of the shorter micro-kernel, for a block's bottom edge. A still shorter one would be no
/// faster: each multiply-add would wait for the one before it on the same accumulator.
inline constexpr int short_mr = 4;

/// The Arithmetic of floating-point products. Narrow weights are widened as they are loaded.
/// Every Arithmetic has these members.
template <class Weight>
struct Reals {
  /// The element types of the accumulators, of A and of B.
  using Sum = std::conditional_t<std::is_same_v<Weight, double>, double, float>;
  using A = Sum;
  using B = Weight;
  using Vector = VecOf<Sum>;

  /// KR: how many elements of the depth one step takes. A panel has them side by side for each
  /// column.
  static constexpr int kr = 1;
  /// How many elements of B one load_b() covers.
  static constexpr int b_per_vector = lanes_of<Sum>;
  /// The width of the narrowest micro-kernel that is compiled, for a block's right edge.
  static constexpr int least_vectors = std::is_same_v<Weight, Sum> ? 1 : nr_vectors;

  WEFT_INLINE static Vector load_a(const A* from) { return splat_as<Sum>(*from); }
  WEFT_INLINE static Vector load_b(const B* from) { return load_as<Sum>(from); }

  WEFT_INLINE static Vector multiply_accumulate(Vector a, Vector b, Vector accumulator) {
#if WEFT_VECTOR_BITS >= 256
    // With every register in use, GCC 12 would pick forms of the instruction that move the
    // accumulators to other registers, and would then spill them.
    if constexpr (std::is_same_v<Sum, float>) {  // NOLINT(bugprone-branch-clone)
      asm("vfmadd231ps %2, %1, %0" : "+v"(accumulator.data) : "v"(a.data), "v"(b.data));
    } else {
      asm("vfmadd231pd %2, %1, %0" : "+v"(accumulator.data) : "v"(a.data), "v"(b.data));
    }
    return accumulator;
#else
    return multiply_add(a, b, accumulator);
#endif
  }
};

/// For an element of A that is used only once. AVX-512 broadcasts it from memory as part of the
/// multiply-add, which saves an instruction.
WEFT_INLINE Vec broadcast_multiply_accumulate(const float& a, Vec b, Vec accumulator) {
#if WEFT_VECTOR_BITS == 512
  asm("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(accumulator.data) : "v"(b.data), "m"(a));
  return accumulator;
#else
  return Reals<float>::multiply_accumulate(splat(a), b, accumulator);
#endif
}

/// A micro-panel of A: the rows that one row of tiles reads. An Arithmetic whose rows lie otherwise
/// specialises it, as implicit GEMM does to read an image's windows where they are.
template <class Arithmetic, int Rows>
struct MicroPanelOfA {
  const typename Arithmetic::A* rows[Rows];

  WEFT_INLINE MicroPanelOfA(const Block& block, const Addresses& at, const TileRows<Rows>& which) {
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      rows[i] = static_cast<const typename Arithmetic::A*>(at.a) +
                (which.first + which.of[i]) * block.a_row_stride;
    }
  }

  /// Where a row's k-th element is, from the start of the row.
  WEFT_INLINE static Index offset(Index k) { return k; }

  /// Moves down to the next micro-panel.
  WEFT_INLINE void next(const Block& block) {
    WEFT_UNROLL
    for (auto& row : rows) {
      row = advanced(row, Rows * block.a_row_stride);
    }
  }
};

/// The steps in one iteration of the unrolled loop along the depth. The loop's own instructions
/// matter most on a core that runs two threads. With 128-bit vectors they matter too little to
/// repay the compile time, and the loop is not unrolled.
inline constexpr int k_unroll = 4;

/// In a loop of fewer iterations, prefetches cost more than they save.
inline constexpr Index iterations_worth_prefetching = 16;

/// A stretch of memory that the tiles of a block bring into L2 while they work. Each tile has a
/// share of it, and prefetches a little of that in each iteration of the unrolled loop.
struct PrefetchCursor {
  const std::byte* from = nullptr;
  Index bytes_per_iteration = 0;
  Index bytes_per_tile = 0;
  Index bytes_per_tile_row = 0;

  /// The share of the tile at this place in the block's grid of tiles.
  [[nodiscard]] WEFT_INLINE PrefetchCursor for_tile(Index tile_row, Index tile_column) const {
    return {advanced(from, tile_row * bytes_per_tile_row + tile_column * bytes_per_tile),
            bytes_per_iteration};
  }

  template <int CacheLines>
  WEFT_INLINE void prefetch_and_advance() {
    WEFT_UNROLL
    for (int line = 0; line < CacheLines; ++line) {
      prefetch<2>(from, line * 64);
    }
    from = as_computed(advanced(from, bytes_per_iteration));
  }
};

/// The next micro-panel of A, and the next block of B. By default nothing is prefetched.
struct GemmPrefetch {
  PrefetchCursor a;
  PrefetchCursor b;
};

/// The micro-kernel: adds the product of a micro-panel of A and a panel of B to the accumulators,
/// which hold a tile row by row. `tile_row` and `tile_column` only select what it prefetches.
template <class Arithmetic, int Rows, int Vectors>
WEFT_INLINE void gemm_microkernel(const MicroPanelOfA<Arithmetic, Rows>& a,
                                  const typename Arithmetic::B* b, Index b_stride, Index depth,
                                  const GemmPrefetch& of_block, Index tile_row, Index tile_column,
                                  VecOf<typename Arithmetic::Sum> (&accumulators)[Rows * Vectors]) {
  constexpr int kr = Arithmetic::kr;
  constexpr int b_per_vector = Arithmetic::b_per_vector;

  // The update that is `step` steps after depth k. It moves b on to the panel's next row.
  const auto rank_1_update = [&](Index k, int step) WEFT_INLINE_LAMBDA {
    VecOf<typename Arithmetic::Sum> b_row[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      b_row[v] = Arithmetic::load_b(b + v * b_per_vector);
    }
    b = as_computed(b + b_stride);
    const Index offset = a.offset(k + step * kr);
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      if constexpr (Vectors == 1 && std::is_same_v<typename Arithmetic::A, float>) {
        accumulators[i] =
            broadcast_multiply_accumulate(a.rows[i][offset], b_row[0], accumulators[i]);
        continue;
      }
      keep_order();
      const auto a_element = Arithmetic::load_a(a.rows[i] + offset);
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        accumulators[i * Vectors + v] =
            Arithmetic::multiply_accumulate(a_element, b_row[v], accumulators[i * Vectors + v]);
      }
    }
  };

  Index k = 0;
  // Only the micro-kernels of full width, which do nearly all the work, are unrolled.
  if constexpr (Vectors == nr_vectors && WEFT_VECTOR_BITS > 128) {
    constexpr int k_per_iteration = k_unroll * kr;
    // Four rows of tall tiles can prefetch a whole block of B between them. A row of short ones may
    // be all that there is.
    constexpr int b_bytes_read = k_unroll * Vectors * b_per_vector * sizeof(*b);
    constexpr int tile_rows_sharing = Rows == mr ? 4 : 1;
    constexpr int b_cache_lines = divide_up(b_bytes_read, tile_rows_sharing * 64);
    const auto iteration = [&]() WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (int step = 0; step < k_unroll; ++step) {
        rank_1_update(k, step);
      }
    };
    // The mask rounds the depth down to whole iterations.
    if (of_block.a.bytes_per_iteration == 0) {
      for (; k < (depth & -k_per_iteration); k += k_per_iteration) {
        iteration();
      }
    } else {
      GemmPrefetch of_tile{of_block.a.for_tile(tile_row, tile_column),
                           of_block.b.for_tile(tile_row, tile_column)};
      for (; k < (depth & -k_per_iteration); k += k_per_iteration) {
        iteration();
        of_tile.a.prefetch_and_advance<1>();
        of_tile.b.prefetch_and_advance<b_cache_lines>();
      }
    }
  }
  for (; k < depth; k += kr) {
    rank_1_update(k, 0);
  }
}

/// The two loops around the micro-kernel, BLIS's IR and JR, for tiles of one size. A micro-panel of
/// A stays in L1 while the panels of B pass by. `all_rows` holds a multiple of Rows, or fewer than
/// Rows.
template <class Arithmetic, int Rows, int Vectors>
WEFT_NOINLINE void multiply_tiles(const Block& block, const Addresses& at, Range all_rows,
                                  Range columns, const GemmPrefetch& ahead) noexcept {
  using Sum = typename Arithmetic::Sum;
  TileRows<Rows> rows{block, all_rows};
  MicroPanelOfA<Arithmetic, Rows> a{block, at, rows};
  const std::byte* first_panel = at.b + columns.begin / nr<Sum> * block.b_panel_bytes;

  for (Index tile_row = divide_up(rows.first, mr); rows.first < all_rows.end();
       rows.first += Rows, ++tile_row) {
    const std::byte* panel = first_panel;
    for (Index column = columns.begin, tile_column = 0; column < columns.end();
         column += nr<Sum>, ++tile_column) {
      if (block.is_far) {
        prefetch_tile<Sum, Vectors>(block, at, rows, column);
      }
      VecOf<Sum> accumulators[Rows * Vectors];
      WEFT_UNROLL
      for (auto& accumulator : accumulators) {
        accumulator = splat_as<Sum>(0);
      }
      gemm_microkernel<Arithmetic, Rows, Vectors>(
          a, reinterpret_cast<const typename Arithmetic::B*>(panel), block.b_depth_stride,
          block.depth, ahead, tile_row, tile_column, accumulators);
      finish_tile<Sum>(block, at, rows, column, accumulators);
      panel = advanced(panel, block.b_panel_bytes);
    }
    a.next(block);
  }
}

/// Chooses the tiles' heights for some columns: MR as far as it goes, and then the cheapest cover
/// for the rest. With MR = 6, 13 or 14 rows take tiles of 6 + 4 + 4, 15 or 16 take 6 + 6 + 4, and
/// 17 take 6 + 6 + 6.
template <class Arithmetic, int Vectors>
WEFT_INLINE void cover_rows_with_tiles(const Block& block, const Addresses& at, Range columns,
                                       const GemmPrefetch& ahead) {
  // With one vector, a short tile would wait on its accumulators for as long as a tall one works.
  constexpr int short_rows = Vectors == 1 ? mr : short_mr;
  const Index leftover = block.rows % mr;
  const bool ends_in_two_short =
      short_rows != mr && leftover != 0 && leftover <= 2 && block.rows > mr;
  const Index tall_end = block.rows - leftover - (ends_in_two_short ? mr : 0);
  if (tall_end > 0) {
    multiply_tiles<Arithmetic, mr, Vectors>(block, at, {0, tall_end}, columns, ahead);
  }
  if (leftover > short_rows) {
    multiply_tiles<Arithmetic, mr, Vectors>(block, at, {tall_end, leftover}, columns, ahead);
    return;
  }
  for (Index row = tall_end; row < block.rows; row += short_rows) {
    multiply_tiles<Arithmetic, short_rows, Vectors>(
        block, at, {row, smaller(short_rows, block.rows - row)}, columns, ahead);
  }
}

/// Chooses the tiles' widths from `column` on: NR for whole panels, and for the last panel the
/// fewest vectors that cover it. Each level of the recursion tries one vector fewer.
template <class Arithmetic, int Vectors = nr_vectors>
WEFT_INLINE void cover_columns_with_tiles(const Block& block, const Addresses& at, Index column,
                                          const GemmPrefetch& ahead) {
  using Sum = typename Arithmetic::Sum;
  constexpr bool has_narrower = Vectors > Arithmetic::least_vectors;
  const Index last_panel_columns = ((block.columns - 1) & (nr<Sum> - 1)) + 1;  // From 1 to NR.
  const bool leaves_last_panel =
      has_narrower && last_panel_columns <= (Vectors - 1) * lanes_of<Sum>;
  const Index end = block.columns - (leaves_last_panel ? last_panel_columns : 0);
  if (column < end) {
    cover_rows_with_tiles<Arithmetic, Vectors>(block, at, {column, end - column}, ahead);
  }
  if constexpr (has_narrower) {
    if (leaves_last_panel) {
      cover_columns_with_tiles<Arithmetic, Vectors - 1>(block, at, end, ahead);
    }
  }
}

/// The GEMM MacroKernel, for any number of rows. It shares out the prefetching among the tiles, and
/// then covers the block with them.
template <class Arithmetic>
WEFT_NOINLINE void multiply_rows(const Block& block, const Addresses& at) noexcept {
  constexpr Index a_element_bytes = sizeof(typename Arithmetic::A);
  GemmPrefetch ahead;
  const Index iterations = block.is_far ? block.depth / (k_unroll * Arithmetic::kr) : 0;
  if (iterations >= iterations_worth_prefetching) {
    const Index panels = divide_up(block.columns, nr<typename Arithmetic::Sum>);

    // Each row of tiles prefetches the micro-panel of A below its own. If that is one stretch of
    // memory, the tiles take equal shares. If its rows have gaps between them, each takes one row.
    const Index row_bytes = block.a_row_stride * a_element_bytes;
    const Index micro_panel_bytes = mr * row_bytes;
    const bool has_no_gaps = block.a_row_stride == block.depth;
    const Index a_share = has_no_gaps ? micro_panel_bytes / panels : block.depth * a_element_bytes;
    ahead.a = {.from = advanced(static_cast<const std::byte*>(at.a), micro_panel_bytes),
               .bytes_per_iteration = a_share / iterations,
               .bytes_per_tile = has_no_gaps ? a_share : row_bytes,
               .bytes_per_tile_row = micro_panel_bytes};

    // All the tiles take equal shares of the next block of B.
    const Index tiles = divide_up(block.rows, mr) * panels;
    const Index b_share = divide_up(block.ahead_bytes, tiles);
    ahead.b = {.from = at.ahead,
               .bytes_per_iteration = divide_up(b_share, iterations),
               .bytes_per_tile = b_share,
               .bytes_per_tile_row = b_share * panels};
  }
  cover_columns_with_tiles<Arithmetic>(block, at, 0, ahead);
}

}  // namespace weft::detail::WEFT_TARGET
