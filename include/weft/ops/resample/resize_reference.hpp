// Resizing as plain loops: the definition of right.
#pragma once

#include <cstring>
#include <utility>

#include <weft/core/unfused.hpp>
#include <weft/ops/resample/interpolation_reference.hpp>
#include <weft/ops/resample/resize.hpp>
#include <weft/registry/reference_input.hpp>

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
      sum += unfused(along.weight(taps[axis], tap) *
                     sum_from(axis + 1, offset + along.source(taps[axis], tap) * stride));
    }
    return sum / taps[axis].total;
  }

  /// The same in FP32, for Precision::reproducible. The last axis that changes has the columns, and
  /// up to two before it have the slices and the rows. Each blend is a chain of fused
  /// multiply-adds.
  [[nodiscard]] Lane ordered_sum(Index offset) const {
    int sides[] = {-1, -1, -1};
    for (int axis = 0; axis < x.desc.rank(); ++axis) {
      if (axes[axis].is_unchanged()) {
        offset += taps[axis].first * x.desc.stride(axis);
      } else {
        sides[0] = std::exchange(sides[1], std::exchange(sides[2], axis));
      }
    }
    // Calls `visit(offset, weight)` for each tap of a side.
    const auto for_each_tap = [&](int axis, Index from, const auto& visit) {
      if (axis < 0) {
        return visit(from, Lane{1});
      }
      for (Index tap = 0; tap < axes[axis].tap_count(); ++tap) {
        visit(from + axes[axis].source(taps[axis], tap) * x.desc.stride(axis),
              Lane{axes[axis].share(taps[axis], tap)});
      }
    };
    const auto blend = [&](int axis, Index from, const auto& value) {
      Lane sum = -0.0F;
      for_each_tap(axis, from,
                   [&](Index at, Lane weight) { sum = multiply_add(value(at), weight, sum); });
      return sum;
    };
    // Slices, and rows unless those come last, are blended together before the columns.
    const bool are_rows_last = sides[1] >= 0 && axes[sides[1]].is_blended_last();
    const auto resized_row = [&](Index row) {
      return blend(sides[2], row, [&](Index column) {
        Lane sum = -0.0F;
        for_each_tap(sides[0], column, [&](Index in_slice, Lane of_slice) {
          for_each_tap(are_rows_last ? -1 : sides[1], in_slice, [&](Index at, Lane of_row) {
            sum = multiply_add(value_at(x.desc.dtype(), x.data, at), of_slice * of_row, sum);
          });
        });
        return sum;
      });
    };
    return are_rows_last ? blend(sides[1], offset, resized_row) : resized_row(offset);
  }
};

inline RunStatus run_resize(const Call& call) noexcept {
  const auto& attributes = call.attributes<ResizeAttributes>();
  const Operand& x = call.inputs[0];
  const Operand& y = call.outputs[0];
  ResizeAxis axes[max_rank];
  bool copies = true;
  int changing = 0;
  for (int axis = 0; axis < x.desc.rank(); ++axis) {
    axes[axis] = {attributes, x.desc, axis};
    copies = copies && axes[axis].copies();
    changing += axes[axis].is_unchanged() ? 0 : 1;
  }
  const bool in_order = is_ordered(call, x.desc.dtype()) && changing <= 3;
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
      set_rounded(y, index, in_order ? element.ordered_sum(0).value : element.sum_from(0, 0));
    }
  });
  return {};
}

inline constexpr Kernel resize{
    .name = "resize.any.reference", .backend = "reference", .run = run_resize};

}  // namespace weft::detail::reference
