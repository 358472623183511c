// Walks several strided operands in step, with as few nested loops as their strides allow.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/descriptor.hpp>

namespace weft::detail {

/// One offset or stride for each of N operands.
template <int N>
struct Offsets {
  Index of[N] = {};

  WEFT_INLINE Index operator[](int operand) const { return of[operand]; }
};

template <int N>
class Loop {
 public:
  struct Axis {
    Index size = 1;
    Offsets<N> strides;
  };

  /// Adds an axis inside those so far. It joins the last one where every operand runs straight on.
  WEFT_INLINE void add(Index size, const Offsets<N>& strides) {
    if (size == 1) {
      return;
    }
    bool joins = rank_ > 0;
    for (int i = 0; joins && i < N; ++i) {
      joins = axes_[rank_ - 1].strides[i] == strides[i] * size;
    }
    if (joins) {
      size *= axes_[--rank_].size;
    }
    axes_[rank_++] = {size, strides};
  }

  [[nodiscard]] WEFT_INLINE int rank() const { return rank_; }

  [[nodiscard]] WEFT_INLINE Index count() const {
    Index count = 1;
    for (int axis = 0; axis < rank_; ++axis) {
      count *= axes_[axis].size;
    }
    return count;
  }

  [[nodiscard]] WEFT_INLINE Axis inner() const { return rank_ == 0 ? Axis{} : axes_[rank_ - 1]; }

  /// Removes the innermost axis, for a kernel to walk by itself.
  WEFT_INLINE Axis take_inner() { return rank_ == 0 ? Axis{} : axes_[--rank_]; }

  /// The loop of one operand alone.
  [[nodiscard]] WEFT_INLINE Loop<1> of(int operand) const {
    Loop<1> loop;
    for (int axis = 0; axis < rank_; ++axis) {
      loop.add(axes_[axis].size, {axes_[axis].strides[operand]});
    }
    return loop;
  }

  /// Where each operand is at step `position` of count().
  [[nodiscard]] WEFT_INLINE Offsets<N> at(Index position) const {
    Offsets<N> offsets;
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      const Index index = axis == 0 ? position : position % axes_[axis].size;
      position = axis == 0 ? 0 : position / axes_[axis].size;
      for (int i = 0; i < N; ++i) {
        offsets.of[i] += index * axes_[axis].strides[i];
      }
    }
    return offsets;
  }

  /// Covers steps [begin, end) by calls of `visit(offsets, length)`, each along the inner() axis.
  template <class Visit>
  WEFT_INLINE void for_each_run(Index begin, Index end, const Visit& visit) const {
    const Axis run = inner();
    const Axis next = rank_ < 2 ? Axis{} : axes_[rank_ - 2];
    Index skipped = begin == 0 || run.size == 0 ? 0 : begin % run.size;
    Index left = 0;  // Runs to go along the next axis, which need no division to find.
    Offsets<N> offsets;
    for (; begin < end; --left, skipped = 0) {
      if (left == 0) {
        offsets = at(begin);
        left = begin == 0 ? next.size : next.size - begin / run.size % next.size;
      }
      const Index length = smaller(run.size - skipped, end - begin);
      visit(offsets, length);
      begin += length;
      for (int i = 0; i < N; ++i) {
        offsets.of[i] += next.strides[i] - skipped * run.strides[i];
      }
    }
  }

 private:
  Axis axes_[max_rank];
  int rank_ = 0;
};

/// Calls `visit(axis)` for each axis, from the one whose elements lie farthest apart.
template <class Visit>
WEFT_INLINE void for_each_axis_by_stride(const TensorDesc& desc, const Visit& visit) {
  int order[max_rank] = {};
  for (int axis = 0; axis < desc.rank(); ++axis) {
    int place = axis;
    for (; place > 0 && magnitude(desc.stride(order[place - 1])) < magnitude(desc.stride(axis));
         --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }
  for (int place = 0; place < desc.rank(); ++place) {
    visit(order[place]);
  }
}

/// Every element of one of the host's tensors, in row-major order.
inline Loop<1> elements_of(const TensorDesc& desc) {
  check_on_host(desc);
  Loop<1> loop;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    loop.add(desc.size(axis), {desc.stride(axis)});
  }
  return loop;
}

}  // namespace weft::detail
