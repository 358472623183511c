// The loops around the matrix tile, written once for matmul and convolution: blocking for the
// caches, and the division among threads. Where the blocks of A and B come from is up to the
// caller.
#pragma once

#include <weft/core/matrix.hpp>
#include <weft/ops/activation.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

// A block of B takes about half of the L2 cache of the processors that have this vector width.
inline constexpr Index block_depth = WEFT_VECTOR_BITS == 512 ? 512 : 256;
inline constexpr Index block_columns = WEFT_VECTOR_BITS == 512 ? 384 : 256;

struct Range {
  Index begin = 0;
  Index size = 0;

  [[nodiscard]] WEFT_INLINE Index end() const { return begin + size; }
};

/// The depth of each block but the last. It depends on the whole depth alone, so every sum is
/// grouped in the same way whatever the other sizes and the number of threads.
WEFT_INLINE Index depth_step(Index depth) {
  return depth <= block_depth ? depth : divide_up(depth, divide_up(depth, block_depth));
}

/// Some rows of A, over one block of the depth. There may be fewer rows than were asked for.
struct RowsOfA {
  const float* data;
  Index rows;
  Index row_stride;
  Index depth_stride;
};

/// One block of B, as panels of tile_columns columns.
struct PanelsOfB {
  const float* data;
  Index depth_stride;
  Index panel_stride;
};

/// A batch of products of one size, and its division among threads.
struct Product {
  Block whole;  ///< The full sizes, c, the bias and the epilogue. The sources give a's and b's
                ///< strides.
  Index items = 1;
  int item_parts = 1;
  int row_parts = 1;
  int column_parts = 1;
  /// Workspace is reserved for this many. Unlike parts(), it never grows as the problem shrinks.
  int most_parts = 1;

  WEFT_INLINE Product(Index item_count, const Matrix& c, Index depth, const Matrix& bias,
                      const Activation& activation)
      : whole{.rows = c.rows,
              .columns = c.columns,
              .depth = depth,
              .add_row_stride = bias.row_stride,
              .add_column_stride = bias.column_stride,
              .c_row_stride = c.row_stride,
              .c_column_stride = c.column_stride,
              .clamps = !activation.is_identity(),
              .low = activation.bounds().low,
              .high = activation.bounds().high},
        items{c.rows == 0 || c.columns == 0 ? 0 : item_count} {}

  [[nodiscard]] WEFT_INLINE int parts() const { return item_parts * row_parts * column_parts; }

  /// Chooses the grid whose largest part has the least to do.
  WEFT_NOINLINE void divide(int threads) {
    const double cycles = static_cast<double>(items) * work(whole.rows, whole.columns) *
                          static_cast<double>(whole.depth) / (2 * lanes);
    const int most = most_parts = parts_for(threads, threads, cycles);
    double least = INFINITY;
    for (int by_item = most; by_item >= 1 && most > 1; --by_item) {
      for (int by_row = most / by_item; by_row >= 1; --by_row) {
        const int by_column = most / by_item / by_row;
        const double largest = static_cast<double>(divide_up(items, by_item)) *
                               work(share(whole.rows, tile_rows, by_row, 0).size,
                                    share(whole.columns, tile_columns, by_column, 0).size);
        if (largest < least) {
          least = largest;
          item_parts = by_item;
          row_parts = by_row;
          column_parts = by_column;
        }
      }
    }
  }

  /// Part `part` of `parts` of [0, size), in whole units. The first is the largest.
  WEFT_NOINLINE static Range share(Index size, Index unit, Index parts, Index part) {
    const Index each = divide_up(divide_up(size, unit), parts) * unit;
    const Index begin = smaller(size, part * each);
    return {begin, smaller(each, size - begin)};
  }

 private:
  /// Multiply-adds for each unit of depth. Fetching an element of A or B counts as eight.
  WEFT_INLINE static double work(Index rows, Index columns) {
    return static_cast<double>(rows + 8) * static_cast<double>(columns + 8);
  }
};

/// Calls `visit(item, rows, columns, part)` for each piece of each product, in parallel.
template <class Visit>
WEFT_INLINE void for_each_piece(const Call& call, const Product& product, const Visit& visit) {
  const auto run_parts = [&](Index begin, Index end, int worker) {
    for (Index part = begin; part < end; ++part) {
      const Index grid_row = part / product.column_parts;
      const Range items =
          Product::share(product.items, 1, product.item_parts, grid_row / product.row_parts);
      const Range rows = Product::share(product.whole.rows, tile_rows, product.row_parts,
                                        grid_row % product.row_parts);
      const Range columns = Product::share(product.whole.columns, tile_columns,
                                           product.column_parts, part % product.column_parts);
      for (Index item = items.begin; item < items.end() && rows.size > 0; ++item) {
        visit(item, rows, columns, worker);
      }
    }
  };
  parallel_for(call.executor, product.parts(), product.parts(), run_parts);
}

/// Computes some rows and columns of one product. `a_source(rows, depth)` gives RowsOfA and
/// `b_source(depth, columns)` gives PanelsOfB, each from wherever it likes. The first block of the
/// depth adds the bias, the later ones add c, and the last one clamps.
template <class ASource, class BSource>
WEFT_INLINE void multiply_piece(const Block& whole, MultiplyBlock multiply, Range all_rows,
                                Range all_columns, const ASource& a_source, const BSource& b_source,
                                const float* bias, float* c) {
  const Index step = depth_step(whole.depth);
  for (Index column = all_columns.begin; column < all_columns.end(); column += block_columns) {
    Block block = whole;
    block.columns = smaller(block_columns, all_columns.end() - column);
    const float* add = bias;
    Index k = 0;
    do {  // Once even for no depth, to write the bias.
      block.depth = smaller(step, whole.depth - k);
      block.clamps = whole.clamps && k + block.depth == whole.depth;
      const PanelsOfB b = b_source(Range{k, block.depth}, Range{column, block.columns});
      block.b_depth_stride = b.depth_stride;
      block.b_panel_stride = b.panel_stride;

      for (Index row = all_rows.begin; row < all_rows.end(); row += block.rows) {
        const RowsOfA a = a_source(Range{row, all_rows.end() - row}, Range{k, block.depth});
        block.rows = a.rows;
        block.a_row_stride = a.row_stride;
        block.a_depth_stride = a.depth_stride;
        const Index add_offset = row * block.add_row_stride + column * block.add_column_stride;
        multiply(block, a.data, b.data, add == nullptr ? nullptr : add + add_offset,
                 c + row * block.c_row_stride + column * block.c_column_stride);
      }

      add = c;
      block.add_scale = 1;
      block.add_row_stride = block.c_row_stride;
      block.add_column_stride = block.c_column_stride;
      k += block.depth;
    } while (k < whole.depth);
  }
}

}  // namespace weft::detail::WEFT_TARGET
