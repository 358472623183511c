// Views of a part of a tensor. A pass puts them in the place of a slice, a split or a gather.
#pragma once

#include <weft/core/transform.hpp>
#include <weft/ops/copy/copy.hpp>

namespace weft::detail {

/// For a gather of one constant index, which may count from the end.
struct SelectAttributes {
  int axis = 0;
  Index index = 0;
};

/// The leading elements of each axis.
inline TensorDesc with_shape(const TensorDesc& x, const Shape& shape) {
  return {x.dtype(), shape, x.strides(), x.layout()};
}

/// Its steps are 1.
WEFT_UNIQUE inline constexpr Contract slice_view{
    .name = "slice",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SliceAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return with_shape(problem.input(0), infer_slice(problem, 0).shape());
        },
    .is_view = true,
    .view_offset =
        [](const Problem& problem) {
          Index offset = 0;
          for (int axis = 0; axis < problem.input(0).rank(); ++axis) {
            const SlicedAxis part{problem, axis};
            if (part.count == 0) {
              return Index{0};
            }
            offset += part.first * problem.input(0).stride(axis);
          }
          return offset;
        },
};

/// The part that SplitAttributes::first names.
WEFT_UNIQUE inline constexpr Contract split_view{
    .name = "split",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SplitAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return with_shape(problem.input(0), infer_split(problem, 0).shape());
        },
    .is_view = true,
    .view_offset =
        [](const Problem& problem) {
          const TensorDesc& x = problem.input(0);
          const Range part = split_part(problem, 0);
          const bool is_empty = part.size == 0 || x.count() == 0;
          return is_empty ? 0 : part.begin * x.stride(problem.attributes<SplitAttributes>().axis);
        },
};

inline TensorDesc infer_select(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto [given, index] = problem.attributes<SelectAttributes>();
  const int along = checked_axis("gather", given, x);
  if (index < -x.size(along) || index >= x.size(along)) {
    fail({"gather: index ", index, " is outside axis ", along, " of ", x});
  }
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != along) {
      shape.push_back(x.size(axis));
      strides.push_back(x.strides()[axis]);
    }
  }
  return {x.dtype(), shape, strides};
}

WEFT_UNIQUE inline constexpr Contract select_view{
    .name = "gather",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SelectAttributes>,
    .infer = infer_select,
    .is_view = true,
    .view_offset =
        [](const Problem& problem) {
          const TensorDesc& x = problem.input(0);
          const auto [axis, index] = problem.attributes<SelectAttributes>();
          return x.count() == 0 ? 0 : (index < 0 ? index + x.size(axis) : index) * x.stride(axis);
        },
};

}  // namespace weft::detail
