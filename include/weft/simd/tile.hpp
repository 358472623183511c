// The matrix tile: the innermost loops of a matrix product in vector registers.
//
// A tile keeps tile_rows x tile_vectors vectors of sums. Each step along the depth loads one row of
// a panel of B, broadcasts one element from each row of A, and multiplies every pair.
//
//       A, row by row                B, in panels              C
//     +---------------------+     +----+----+----+     +----+----+----+
//     | tile_rows x depth   |  x  |    |    |    |  =  |tile|    |    |
//     +---------------------+     |    |    |    |     +----+----+----+
//     |                     |     +----+----+----+     |    |    |    |
//                                  depth x tile_columns
//
// What a step does is the tile's Math: see Reals below. Whole vectors are read from a panel, so it
// must be readable up to its full width. Nothing outside A and C is touched, and an element's sum
// does not depend on where in a block it lies.
#pragma once

#include <weft/simd/block.hpp>

namespace weft::detail::WEFT_TARGET {

// The sums, a row of B and an element of A fill the 16 or 32 vector registers.
inline constexpr int tile_rows = 6;
inline constexpr int tile_vectors = WEFT_VECTOR_BITS == 512 ? 4 : 2;

template <class Sum>
inline constexpr int tile_columns = tile_vectors * lanes_of<Sum>;

/// With fewer rows than this a tile waits on its own sums, and is no faster.
inline constexpr int short_tile_rows = 4;

/// The Math of floating-point products. Narrow weights are widened as they are loaded.
template <class Weight>
struct Reals {
  using Sum = std::conditional_t<std::is_same_v<Weight, double>, double, float>;
  using A = Sum;
  using B = Weight;
  using Vector = VecOf<Sum>;

  /// How many elements of the depth one step takes. In a panel they lie together for each column.
  static constexpr int group = 1;
  /// The narrowest tile that is compiled. A panel need not be readable past a multiple of it.
  static constexpr int least_vectors = std::is_same_v<Weight, Sum> ? 1 : tile_vectors;

  WEFT_INLINE static Vector load_a(const A* from) { return splat_as<Sum>(*from); }
  WEFT_INLINE static Vector load_b(const B* from) { return load_as<Sum>(from); }

  WEFT_INLINE static Vector step(Vector a, Vector b, Vector sum) {
#if WEFT_VECTOR_BITS == 256
    // With every register in use, GCC 12 would pick forms that move the sums, and then spill them.
    if constexpr (std::is_same_v<Sum, float>) {
      asm("vfmadd231ps %2, %1, %0" : "+x"(sum.data) : "x"(a.data), "x"(b.data));
    } else {
      asm("vfmadd231pd %2, %1, %0" : "+x"(sum.data) : "x"(a.data), "x"(b.data));
    }
    return sum;
#else
    return xsimd::fma(a, b, sum);
#endif
  }
};

#ifndef X_UNROLL
#define X_UNROLL 4
#endif
#ifndef X_FEW
#define X_FEW (tile_vectors)
#endif
#ifndef X_PFC
#define X_PFC 1
#endif
#ifndef X_PFA
#define X_PFA 1
#endif
#ifndef X_PFB
#define X_PFB 1
#endif
#ifndef X_LINES
#define X_LINES 4
#endif

/// The loop along the depth is unrolled this far. Its own instructions count most on a core that
/// runs two threads, and too little beside SSE2's to be worth the compile time.
inline constexpr int steps_per_turn = X_UNROLL;

/// Keeps the compiler from giving each offset from this pointer a register of its own.
template <class T>
WEFT_INLINE const T* as_computed(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// Memory that a strip's tiles ask for while they work.
struct Prefetch {
  const std::byte* from;
  Index each_turn;
  Index each_tile;
};

/// Adds up one tile.
template <class Math, int Rows, int Vectors>
WEFT_INLINE void accumulate(const typename Math::A* const (&a)[Rows], const typename Math::B* b,
                            Index b_stride, Index depth, Prefetch ahead,
                            VecOf<typename Math::Sum> (&sums)[Rows * Vectors]) {
  constexpr int b_vector = lanes_of<typename Math::Sum> * Math::group;
  const auto step = [&](Index k, int later) WEFT_INLINE_LAMBDA {
    VecOf<typename Math::Sum> b_row[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      b_row[v] = Math::load_b(b + v * b_vector);
    }
    b = as_computed(b + b_stride);
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const auto a_element = Math::load_a(a[i] + k + later * Math::group);
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[i * Vectors + v] = Math::step(a_element, b_row[v], sums[i * Vectors + v]);
      }
    }
  };
  Index k = 0;
  if constexpr (Vectors == tile_vectors && WEFT_VECTOR_BITS > 128) {
    // Enough for two short strips, or four tall ones, to fetch as much of B as they read.
    constexpr int turn_bytes = steps_per_turn * Vectors * b_vector * sizeof(*b);
    constexpr int lines = divide_up(turn_bytes, (Rows == tile_rows ? X_LINES : 2) * 64);
    constexpr int turn = steps_per_turn * Math::group;
    for (; k < (depth & -turn); k += turn) {
      WEFT_UNROLL
      for (int later = 0; later < steps_per_turn; ++later) {
        step(k, later);
      }
      WEFT_UNROLL
      for (int line = 0; (X_PFA || X_PFB) && line < lines; ++line) {
        prefetch<2>(ahead.from, line * 64);
      }
      ahead.from = as_computed(ahead.from + ahead.each_turn);
    }
  }
  for (; k < depth; k += Math::group) {
    step(k, 0);
  }
}

/// The tiles that cover these rows and columns.
template <class Math, int Rows, int Vectors>
WEFT_NOINLINE void multiply_strip(const Block& block, const Addresses& at, Range some_rows, Range columns,
                                  const Prefetch& first_ahead) noexcept {
  using Sum = typename Math::Sum;
  const TileRows<Rows> rows{block, some_rows};
  const typename Math::A* a[Rows];
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    a[i] = static_cast<const typename Math::A*>(at.a) + rows.of[i] * block.a_row_stride;
  }
  const std::byte* panel = at.b + columns.begin / tile_columns<Sum> * block.b_panel_bytes;
  Prefetch ahead = first_ahead;

  for (Index column = columns.begin; column < columns.end(); column += tile_columns<Sum>) {
    if (X_PFC && block.is_far) {
      const Sum* c = static_cast<Sum*>(at.c) + column;
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; i += int{64 / sizeof(Vec)}) {
        prefetch(c, rows.c_offset[i / Vectors] + i % Vectors * lanes_of<Sum>);
      }
    }
    VecOf<Sum> sums[Rows * Vectors];
    WEFT_UNROLL
    for (auto& sum : sums) {
      sum = splat_as<Sum>(0);
    }
    accumulate<Math, Rows, Vectors>(a, reinterpret_cast<const typename Math::B*>(panel),
                                    block.b_depth_stride, block.depth, ahead, sums);
    finish_tile<Sum>(block, at, rows, column, sums);
    panel += block.b_panel_bytes;
    ahead.from += ahead.each_tile;
  }
}

/// Whole panels, and then the narrowest tile that covers the rest.
template <class Math, int Rows, int Vectors = tile_vectors>
WEFT_INLINE void multiply_panels(const Block& block, const Addresses& at, Range rows, Index column,
                                 const Prefetch& ahead) {
  constexpr Index width = lanes_of<typename Math::Sum>;
  const Index last = (block.columns - 1) % (tile_vectors * width) + 1;
  const bool narrower = Vectors > Math::least_vectors && last <= (Vectors - 1) * width;
  const Index end = block.columns - (narrower ? last : 0);
  if (column < end) {
    // With one vector, a short tile waits on its sums for as long as a tall one works.
    multiply_strip<Math, Vectors == 1 ? tile_rows : Rows, Vectors>(block, at, rows, {column, end - column}, ahead);
  }
  if constexpr (Vectors > Math::least_vectors) {
    if (narrower) {
      multiply_panels<Math, Rows, Vectors - 1>(block, at, rows, end, ahead);
    }
  }
}

/// A MultiplyBlock for any number of rows. A few rows of A stay in L1 while the panels pass by.
/// Meanwhile the tiles fetch the next block of B if that comes soon, and otherwise the next rows.
template <class Math>
WEFT_NOINLINE void multiply_rows(const Block& block, const Addresses& at) noexcept {
  constexpr Index a_bytes = sizeof(typename Math::A);
  const Index row_bytes = block.a_row_stride * a_bytes;
  const Index turns = block.depth / (steps_per_turn * Math::group);
  const Index panels = divide_up(block.columns, tile_columns<typename Math::Sum>);
  Prefetch ahead{static_cast<const std::byte*>(at.a), 0, 0};
  Index each_strip = 0;
  if (block.is_far && turns > 0) {
    const Index b_each_tile = divide_up(block.ahead_bytes, divide_up(block.rows, tile_rows) * panels);
    if (X_PFB && (!X_PFA || b_each_tile > turns * steps_per_turn * X_FEW)) {
      ahead = {at.ahead, divide_up(b_each_tile, turns), b_each_tile};
      each_strip = b_each_tile * panels;
    } else {
      // Rows that run on are shared out evenly. Of others, each tile takes one.
      const bool run_on = block.a_row_stride == block.depth;
      const Index each_tile = run_on ? tile_rows * row_bytes / panels : row_bytes;
      ahead = {ahead.from + tile_rows * row_bytes, (run_on ? each_tile : block.depth * a_bytes) / turns, each_tile};
      each_strip = tile_rows * row_bytes;
    }
  }
  for (Index row = 0; row < block.rows; ahead.from += each_strip) {
    const Index left = block.rows - row;
    if (left > 2 * short_tile_rows || (left > short_tile_rows && left <= tile_rows)) {
      multiply_panels<Math, tile_rows>(block, at, {row, smaller(left, tile_rows)}, 0, ahead);
      row += tile_rows;
    } else {
      multiply_panels<Math, short_tile_rows>(block, at, {row, smaller(left, short_tile_rows)}, 0, ahead);
      row += short_tile_rows;
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
