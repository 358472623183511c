// What every pooling kernel keeps from planning to running.
#pragma once

#include <weft/ops/pool/pool.hpp>
#include <weft/simd/target.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE bool is_contiguous(Extent axis) {
  return axis.size == 1 || (axis.size > 1 && axis.stride == 1);
}

struct PoolPlan {
  PoolShape shape;
  Image y;
  Index items;  ///< The units of work that threads share. Each kernel says what one is.
  int parts;
  Index part_floats;  ///< The workspace for each part.

  /// The taps of an output that are inside x, as one axis of a grid. It also moves `first` along
  /// that axis, to the first of them.
  template <class T>
  WEFT_INLINE Extent grid_along(int axis, Index output, const T*& first) const {
    const Range taps = shape.taps(axis, output);
    const Window& window = shape.windows[axis];
    const Index stride = shape.x.along[axis].stride;
    first += taps.size == 0 ? 0 : window.source(output, taps.begin) * stride;
    return {taps.size, taps.size <= 1 ? 0 : window.dilation * stride};
  }

  /// How many outputs from this one on, up to `most`, can share its grid, and how far apart their
  /// windows are in x. Outputs that see no padding can. One that sees some stands alone.
  [[nodiscard]] WEFT_INLINE Extent outputs_sharing_grid(int axis, Index output, Index most) const {
    const Window& window = shape.windows[axis];
    const Index pixels_before = window.source(output, 0);
    const Index pixels_after = shape.x.along[axis].size - pixels_before - window.span();
    const bool sees_padding = pixels_before < 0 || pixels_after < 0;
    const Index count = sees_padding ? 1 : smaller(most, pixels_after / window.stride + 1);
    return {count, count == 1 ? 0 : window.stride * shape.x.along[axis].stride};
  }

  /// One axis's factor of what an average divides by.
  [[nodiscard]] WEFT_INLINE float divisor(int axis, Index output) const {
    return static_cast<float>(shape.divisor(axis, output));
  }
};

}  // namespace weft::detail::WEFT_TARGET
