// Resizing as plain loops: the definition of right.
#pragma once

#include <cstring>

#include <weft/ops/resample/interpolation_reference.hpp>
#include <weft/ops/resample/resize.hpp>

namespace weft::detail::reference {

/// One element of y: its taps along each axis.
struct ResizedElement {
  const Operand& x;
  const ResizeAxis* axes;
  ResizeTaps taps[max_rank] = {};

  /// The weighted sum over this axis and the later ones.
  [[nodiscard]] double sum_from(int axis, Index offset) const {  // NOLINT(misc-no-recursion)
    if (axis == x.desc.rank()) {
      return value_at(x.desc.dtype(), x.data, offset);
    }
    const ResizeAxis& along = axes[axis];
    const Index stride = x.desc.stride(axis);
    if (along.copies()) {
      return sum_from(axis + 1, offset + along.source(taps[axis], 0) * stride);
    }
    double sum = 0;
    for (Index tap = 0, count = along.tap_count(); tap < count; ++tap) {
      sum += along.weight(taps[axis], tap) *
             sum_from(axis + 1, offset + along.source(taps[axis], tap) * stride);
    }
    return sum / taps[axis].total;
  }
};

inline RunStatus run_resize(const Call& call) noexcept {
  const auto& attributes = call.attributes<ResizeAttributes>();
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  ResizeAxis axes[max_rank];
  bool copies = true;
  for (int axis = 0; axis < x.desc.rank(); ++axis) {
    axes[axis] = {attributes, x.desc, axis};
    copies = copies && axes[axis].copies();
  }
  ResizedElement element{x, axes};
  for_each_index(y.desc, [&](const Dims& index) {
    Dims first = index;
    for (int axis = 0; axis < x.desc.rank(); ++axis) {
      if (axes[axis].is_outside(index[axis])) {
        return set_rounded(y, index, attributes.extrapolation_value);
      }
      element.taps[axis] = axes[axis].taps(index[axis]);
      first[axis] = axes[axis].source(element.taps[axis], 0);
    }
    if (copies) {
      std::memcpy(element_at(y, index), element_at(x, first), size_of(x.desc.dtype()));
    } else {
      set_rounded(y, index, element.sum_from(0, 0));
    }
  });
  return {};
}

inline constexpr Kernel resize{
    .name = "resize.any.reference", .backend = "reference", .run = run_resize};

}  // namespace weft::detail::reference
