// NumPy's broadcasting rules: shapes line up at their last axes, and a size of 1 stretches.
#pragma once

#include <weft/core/descriptor.hpp>

namespace weft::detail {

/// Whether `from` stretches to exactly `to`.
WEFT_NOINLINE inline bool broadcasts_to(const Shape& from, const Shape& to) {
  const int extra = to.rank() - from.rank();
  if (extra < 0) {
    return false;
  }
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + extra]) {
      return false;
    }
  }
  return true;
}

/// Sets `result` to the shape that both stretch to, or returns false if there is none.
inline bool broadcast_together(const Shape& a, const Shape& b, Shape& result) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    Index& size = result[axis + result.rank() - shorter.rank()];
    size = size == 1 ? shorter[axis] : size;
  }
  return broadcasts_to(shorter, result);
}

/// The stride that `operand` has along `axis` of a larger tensor, when its own last axis lines up
/// with that tensor's `last_axis`. It is 0 where the operand is stretched or absent.
WEFT_INLINE Index stride_along(const TensorDesc& operand, int axis, int last_axis) {
  return axis > last_axis ? 0 : operand.stride(axis - last_axis - 1);
}

}  // namespace weft::detail
