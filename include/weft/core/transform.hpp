// The descriptors of a tensor's permuted, sliced, reshaped and broadcast views.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/descriptor.hpp>

namespace weft::detail {

inline TensorDesc permuted(const TensorDesc& desc, const Dims& axes, Layout layout) {
  Shape shape;
  Strides strides;
  unsigned seen = 0;
  for (const Index entry : axes) {
    const int axis = checked_axis("permute", entry, desc);
    seen |= 1U << axis;
    shape.push_back(desc.shape()[axis]);
    strides.push_back(desc.strides()[axis]);
  }
  if (axes.rank() != desc.rank() || seen + 1 != 1U << desc.rank()) {
    fail({"permute: ", axes, " does not name each axis of ", desc, " once"});
  }
  return {desc.dtype(), shape, strides, layout};
}

/// Takes begin, begin + step, ... up to but not including end.
inline TensorDesc sliced(const TensorDesc& desc, int axis, Index begin, Index end, Index step) {
  const Index size = desc.shape()[axis];
  const bool forwards = step > 0 && 0 <= begin && begin <= end && end <= size;
  const bool backwards = step < 0 && -1 <= end && end <= begin && begin < size;
  if (!forwards && !backwards) {
    fail({"slice: ", begin, " to ", end, " by ", step, " is outside axis ", axis, " of ", desc});
  }
  Shape shape = desc.shape();
  Strides strides = desc.strides();
  strides[axis] = checked_product(desc.stride(axis), step);
  shape[axis] = divide_up(magnitude(end - begin), magnitude(step));
  return {desc.dtype(), shape, strides, desc.layout()};
}

/// One size may be -1, and stands for whatever is left.
inline Shape completed_shape(const TensorDesc& desc, const Shape& wanted) {
  Shape shape = wanted;
  int open_axis = -1;
  for (int axis = 0; axis < shape.rank() && open_axis < 0; ++axis) {
    if (shape[axis] == -1) {
      open_axis = axis;
      shape[axis] = 1;
    }
  }
  const Index known = TensorDesc{desc.dtype(), shape}.count();
  if (open_axis < 0 ? known != desc.count() : known == 0 || desc.count() % known != 0) {
    fail({"reshape: ", wanted, " does not hold the ", desc.count(), " elements of ", desc});
  }
  if (open_axis >= 0) {
    shape[open_axis] = desc.count() / known;
  }
  return shape;
}

inline TensorDesc reshaped(const TensorDesc& desc, const Shape& wanted, Layout layout) {
  const Shape shape = completed_shape(desc, wanted);
  if (desc.contiguous()) {
    return {desc.dtype(), shape, layout};
  }
  // From the last axis on, each new axis takes its elements from a run of evenly spaced old ones.
  // A run may grow over the next old axis only if that axis carries on where the run ends.
  Strides strides = shape;
  int old_axis = desc.rank();
  Index run = 1;
  Index stride = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      --old_axis;
      if (run == 1) {
        stride = desc.stride(old_axis);
      } else if (desc.size(old_axis) != 1 && desc.stride(old_axis) != stride * run) {
        fail({"reshape: ", desc, " cannot be viewed as ", shape, "; copy it into a Tensor first"});
      }
      run *= desc.size(old_axis);
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return {desc.dtype(), shape, strides, layout};
}

inline TensorDesc broadcast(const TensorDesc& desc, const Shape& shape) {
  if (!broadcasts_to(desc.shape(), shape)) {
    fail({"broadcast: ", desc, " does not stretch to ", shape});
  }
  Strides strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = stride_along(desc, axis, shape.rank() - 1);
  }
  return {desc.dtype(), shape, strides,
          shape.rank() == desc.rank() ? desc.layout() : Layout::plain};
}

}  // namespace weft::detail
