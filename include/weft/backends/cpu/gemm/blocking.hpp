// The block sizes of a GEMM, and its division among threads. loop_nest.hpp shows the loops that
// they drive.
#pragma once

#include <weft/core/dtype.hpp>
#include <weft/core/matrix.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/microkernels/block.hpp>

namespace weft::detail::WEFT_TARGET {

/// Footers and profiles serve the paired micro-kernel, and a shallower block gets none. Its sums
/// have too few terms for their errors to average out, and small weights should stay small.
inline constexpr Index least_noted_depth = 48;

/// How a macro-kernel wants a packed operand: in panels of `width` rows of A, or columns of B.
struct PanelShape {
  Index width;
  Index element_bytes;
  Index depth_unit = 1;    ///< The depth is padded to a multiple of this.
  Index header_bytes = 0;  ///< Room before the elements, for what packing notes about them.
  Index footer_bytes = 0;  ///< The same after them, where it is not in a plain reader's way.

  /// The size of one panel without its header and footer.
  [[nodiscard]] WEFT_INLINE Index bytes_of_elements(Index depth) const {
    return round_up(depth, depth_unit) * width * element_bytes;
  }

  /// The size of the panels that hold `lines` rows of A or columns of B. By default, of one panel.
  [[nodiscard]] WEFT_INLINE Index bytes(Index depth, Index lines = 1) const {
    const Index panels = divide_up(lines, width);
    const Index notes = header_bytes + (depth < least_noted_depth ? 0 : footer_bytes);
    return panels * (bytes_of_elements(depth) + notes);
  }
};

/// A block of a matrix, to be packed.
struct UnpackedBlock {
  const void* data;
  DType dtype;
  Matrix matrix;
  const float* b_profile = nullptr;  ///< For a block of A: see Tiling::profile_b.
};

/// A profile has this many floats about its whole block, and then one for each step of the depth.
inline constexpr Index profile_header_floats = 16;

/// A macro-kernel and the block sizes that suit it: all that the loop nest needs to know of it.
/// NC is missing, because BlockedGemm derives it from the size of the cache.
struct Tiling {
  Index mr;
  PanelShape a;     ///< Its width is how many rows of A are packed at a time.
  PanelShape b;     ///< Its width is NR.
  Index sum_bytes;  ///< The size of an element of the accumulators.
  Index kc;         ///< The depth of a block that kc_for() aims at.
  Index mc;         ///< The most rows of a macro-tile.
  /// The most columns of a macro-tile. A is packed anew for each, and this many repay that.
  Index macro_tile_columns = 1024;
  /// How many panels of B a micro-panel of A should meet while it is in L1.
  Index wanted_panels = 1;
  double products_per_cycle;  ///< An estimate of the macro-kernel's speed, in multiply-adds.
  MacroKernel macro_kernel;
  /// If packing A depends on B, this sums up all of B's columns over one block of the depth.
  void (*profile_b)(const UnpackedBlock& block, float* profile) noexcept = nullptr;

  [[nodiscard]] WEFT_INLINE Index profile_bytes(Index depth) const {
    const Index floats = profile_header_floats + round_up(depth, profile_header_floats);
    return profile_b == nullptr || depth < least_noted_depth ? 0 : floats * Index{sizeof(float)};
  }

  /// KC for a product of this depth: the depth of each block but the last.
  ///
  /// The blocks are nearly equal, and their number is the one that brings them closest to `kc`, so
  /// a block may be up to half as deep again. KC depends on nothing but the depth. So one packed B
  /// serves every A, and sums are grouped alike whatever the caches and the number of threads.
  [[nodiscard]] WEFT_NOINLINE Index kc_for(Index depth) const {
    const Index blocks = larger(1, (depth + kc / 2 - 1) / kc);
    // With a multiple of 16 floats, every block of a row starts alike within a cache line.
    const Index unit = blocks == 1 ? 1 : larger(b.depth_unit, 16);
    return round_up(larger(1, divide_up(depth, blocks)), unit);
  }
};

/// Cuts a range into `parts` parts of whole units, and gives one of them. None is larger than the
/// first, and the last ones may be empty.
WEFT_NOINLINE inline Range share(Range all, Index unit, Index parts, Index part) {
  const Index each = parts == 1 ? all.size : round_up(divide_up(all.size, parts), unit);
  const Index begin = smaller(all.size, part * each);
  return {all.begin + begin, smaller(each, all.size - begin)};
}

inline constexpr Index most_block_of_b_bytes = 1 << 20;

/// With this many rows of A, a block of B is in use for so long that the next need not fit beside
/// it.
inline constexpr Index rows_worth_a_larger_block = 128;

/// A batch of products of one size, with its block sizes and its division among threads.
///
/// The threads form a grid of item_parts x row_parts x column_parts. They never divide the depth,
/// so the results have the same bits for any number of them.
struct BlockedGemm {
  const Tiling* tiling;
  Index items;    ///< How many products the batch has.
  Index rows;     ///< M
  Index columns;  ///< N
  Index depth;    ///< K
  Index kc;
  Index nc;     ///< The most columns of a block of B.
  bool is_far;  ///< Whether the operands are too large to stay in L2.
  int item_parts = 1;
  int row_parts = 1;
  int column_parts = 1;
  /// Workspace is reserved for this many. Unlike parts(), it never grows as the problem shrinks.
  int most_parts = 1;

  /// `cache_bytes` is the size of a core's L2.
  WEFT_NOINLINE BlockedGemm(const Tiling& given_tiling, Index item_count, const Matrix& c,
                            Index whole_depth, Index block_depth, Index cache_bytes,
                            int threads = 1)
      : tiling{&given_tiling},
        items{c.rows == 0 || c.columns == 0 ? 0 : item_count},
        rows{c.rows},
        columns{c.columns},
        depth{whole_depth},
        kc{block_depth} {
    // A block of B gets a quarter of L2, and at most 1 MiB. L2 also holds the next block of B,
    // A and C on their way through, and perhaps another thread's data. The more rows there are,
    // the less the next block matters, and the tiling may then have up to half.
    const PanelShape& b = given_tiling.b;
    const Index panel_bytes = b.bytes_of_elements(kc);
    const Index wanted_bytes =
        rows < rows_worth_a_larger_block ? 0 : given_tiling.wanted_panels * panel_bytes;
    const Index block_bytes = larger(cache_bytes / 4, smaller(cache_bytes / 2, wanted_bytes));
    const Index panels = smaller(block_bytes / panel_bytes, most_block_of_b_bytes / b.bytes(kc));
    nc = smaller(given_tiling.macro_tile_columns, larger(panels, 1) * b.width);

    const auto real = [](Index count) { return static_cast<double>(count); };
    const double elements =
        real(items) * (real(rows) * real(columns + depth) + real(depth) * real(columns));
    is_far = elements > real(cache_bytes / given_tiling.sum_bytes);
    if (threads > 1) {
      choose_thread_grid(threads);
    }
  }

  [[nodiscard]] WEFT_INLINE int parts() const { return item_parts * row_parts * column_parts; }

 private:
  /// Tries every grid, and keeps the one whose largest part has the least to do.
  WEFT_COLD void choose_thread_grid(int threads) {
    // Work is counted in multiply-adds, for each unit of the depth. Fetching an element of A or B
    // counts as those that could be done meanwhile, at 16 bytes in a cycle. That favours parts
    // that are nearly square.
    const double fetch =
        tiling->products_per_cycle * static_cast<double>(tiling->b.element_bytes) / 16;
    const auto work_of_largest_part = [&](Index by_item, Index by_row, Index by_column) {
      const auto m = static_cast<double>(share({0, rows}, tiling->mr, by_row, 0).size);
      const auto n = static_cast<double>(share({0, columns}, tiling->b.width, by_column, 0).size);
      return static_cast<double>(divide_up(items, by_item)) * (m * n + fetch * (m + n));
    };
    const double all_work = work_of_largest_part(1, 1, 1);
    const double cycles = all_work * static_cast<double>(depth) / tiling->products_per_cycle;
    most_parts = parts_for(threads, threads, cycles);

    double least = all_work;
    for (int by_item = most_parts; by_item >= 1; --by_item) {
      for (int by_row = most_parts / by_item; by_row >= 1; --by_row) {
        const int by_column = most_parts / by_item / by_row;
        if (const double work = work_of_largest_part(by_item, by_row, by_column); work < least) {
          least = work;
          item_parts = by_item;
          row_parts = by_row;
          column_parts = by_column;
        }
      }
    }
  }
};

}  // namespace weft::detail::WEFT_TARGET
