// Copies a tensor of any rank between any strides. Permuting, slicing, concatenating and padding
// all come down to this.
//
// The plan sorts the axes by their stride in the destination, and merges those that are contiguous
// on both sides. It then picks two axes for copy_block() to copy as a matrix:
//
//   columns   the axis that is innermost in the destination
//   rows      the next one or, if the columns are strided in the source, the source's innermost
//
// So reads and writes both use whole cache lines. The matrices are cut into tiles for the threads.
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/core/loop.hpp>
#include <weft/runtime/executor.hpp>

namespace weft::detail::WEFT_TARGET {

/// Call add_axis() for each axis, then plan(), and then run() any number of times. In an Axis,
/// stride 0 is the source's and stride 1 the destination's.
class StridedCopy {
 public:
  /// For elements of `size` bytes.
  WEFT_INLINE explicit StridedCopy(Index size) : element_bytes_{size} {}

  /// The axes may come in any order: each is inserted by its stride in the destination.
  WEFT_NOINLINE void add_axis(Index count, Index from_stride, Index to_stride) {
    int position = rank_++;
    for (; position > 0 && magnitude(axes_[position - 1].strides[1]) < magnitude(to_stride);
         --position) {
      axes_[position] = axes_[position - 1];
    }
    axes_[position] = {count, {from_stride, to_stride}};
  }

  /// Chooses the rows and the columns, and cuts them into enough tiles for `threads`.
  WEFT_NOINLINE void plan(int threads) {
    Loop<2> merged;
    for (int axis = 0; axis < rank_; ++axis) {
      merged.add(axes_[axis].size, axes_[axis].strides);
    }
    const Index count = merged.count();
    columns_ = merged.take_inner();
    int other_axes = 0;
    int row_axis = 0;
    // An axis that repeats one element of the source gains nothing from being the rows.
    const auto source_distance = [](const Axis& axis) {
      return axis.strides[0] == 0 ? largest_size : magnitude(axis.strides[0]);
    };
    const bool reads_are_strided = magnitude(columns_.strides[0]) > 1;
    for (; merged.rank() > 0; ++other_axes) {
      axes_[other_axes] = merged.take_inner();
      if (reads_are_strided &&
          source_distance(axes_[other_axes]) < source_distance(axes_[row_axis])) {
        row_axis = other_axes;
      }
    }
    // Each matrix costs a call. A tiny one is better taken as a few passes along the next axis.
    if (!reads_are_strided && other_axes > 1 && axes_[0].size <= most_passes &&
        columns_.size * element_bytes_ < cache_line_bytes && axes_[1].size > axes_[0].size) {
      row_axis = 1;
    }
    rows_ = other_axes == 0 ? Axis{} : axes_[row_axis];
    while (other_axes-- > 0) {
      if (other_axes != row_axis) {
        outer_.add(axes_[other_axes].size, axes_[other_axes].strides);
      }
    }
    if (count == 0) {
      return;
    }

    parts_ = parts_for(threads, count, static_cast<double>(count * element_bytes_) / 8);
    if (reads_are_strided && source_distance(rows_) < source_distance(columns_)) {
      is_far_ = count * element_bytes_ >= far_bytes;
      cut_for_transposing();
    } else {
      // Four tiles for each thread even out the load. A row is divided only if the rows are too
      // few.
      const Index tiles_per_matrix = divide_up(parts_ == 1 ? 1 : 4 * parts_, outer_.count());
      height_ = divide_up(rows_.size, tiles_per_matrix);
      width_ = divide_up(columns_.size, divide_up(tiles_per_matrix, rows_.size));
    }
    tiles_ = outer_.count() * divide_up(rows_.size, height_) * divide_up(columns_.size, width_);
  }

  WEFT_NOINLINE void run(Executor* executor, const void* from, void* to) const noexcept {
    parallel_for(executor, parts_, tiles_, [&](Index begin, Index end, int /*part*/) {
      for (Index tile = begin; tile < end; ++tile) {
        copy_tile(tile, static_cast<const std::byte*>(from), static_cast<std::byte*>(to));
      }
    });
  }

 private:
  using Axis = Loop<2>::Axis;

  /// Over the same cache lines of the destination. More would cost what the calls do.
  static constexpr Index most_passes = 4;

  /// Makes tiles of up to 512 x 512 elements, which touch few enough pages to stay in the TLB. A
  /// tile that is narrow one way is made longer the other.
  WEFT_INLINE void cut_for_transposing() {
    constexpr Index side = 512;
    const auto evenly = [](Index size, Index most) {
      return round_up(divide_up(size, divide_up(size, most)), cache_line_bytes);
    };
    height_ = evenly(rows_.size, side * divide_up(cache_line_bytes, columns_.size));
    width_ = evenly(columns_.size, side * divide_up(cache_line_bytes, rows_.size));
  }

  WEFT_INLINE void copy_tile(Index tile, const std::byte* from, std::byte* to) const {
    Index row = 0;
    Index column = 0;
    Offsets<2> start;
    if (tile > 0) {
      const Index across = divide_up(columns_.size, width_);
      const Index down = divide_up(rows_.size, height_);
      start = outer_.at(tile / (across * down));
      row = tile / across % down * height_;
      column = tile % across * width_;
    }
    const auto offset = [&](int i) {
      return (start[i] + row * rows_.strides[i] + column * columns_.strides[i]) * element_bytes_;
    };
    copy_block(element_bytes_, from + offset(0),
               {smaller(height_, rows_.size - row), smaller(width_, columns_.size - column),
                rows_.strides[0], columns_.strides[0]},
               to + offset(1), rows_.strides[1], columns_.strides[1], is_far_);
  }

  Index element_bytes_;
  Axis axes_[max_rank];
  int rank_ = 0;
  int parts_ = 1;
  bool is_far_ = false;
  Loop<2> outer_;  ///< All the axes but the rows and the columns.
  Axis rows_;
  Axis columns_;
  Index height_ = 1;  ///< Of a tile, as is the width.
  Index width_ = 1;
  Index tiles_ = 0;
};

}  // namespace weft::detail::WEFT_TARGET
