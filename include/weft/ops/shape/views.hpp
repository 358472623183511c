// Operators that have no kernel: their contract gives the descriptor of a view of their input.
#pragma once

#include <type_traits>

#include <weft/core/transform.hpp>
#include <weft/ops/copy/copy.hpp>

namespace weft {

/// For reshape, where one size may be -1, and for expand.
struct ReshapeAttributes {
  Shape shape = {};
  bool zero_is_size = false;  ///< For reshape, where 0 otherwise keeps the input's size.
};

/// For squeeze and unsqueeze.
struct AxesAttributes {
  Dims axes = {};
};

namespace detail {

/// Its input is contiguous.
inline TensorDesc infer_reshape(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  auto [shape, zero_is_size] = problem.attributes<ReshapeAttributes>();
  for (int axis = 0; !zero_is_size && axis < smaller(shape.rank(), x.rank()); ++axis) {
    shape[axis] = shape[axis] == 0 ? x.size(axis) : shape[axis];
  }
  return reshaped(x, shape, Layout::plain);
}

/// A reshape of a product's rows, moved to before the product.
struct RegroupAttributes {
  Shape shape = {};  ///< These two are the reshape's.
  bool zero_is_size = false;
  Index columns = 0;  ///< The product's. The reshape must keep them as its last axis.
};

inline TensorDesc infer_regroup(const Problem& problem, int /*output*/) {
  const TensorDesc& a = problem.input(0);
  const auto& [wanted, zero_is_size, columns] = problem.attributes<RegroupAttributes>();
  Shape shape = a.shape();
  shape[shape.rank() - 1] = columns;
  Operand product{TensorDesc{a.dtype(), shape}};
  const ReshapeAttributes reshape{wanted, zero_is_size};
  shape = infer_reshape({{&product, 1}, {}, &reshape}, 0).shape();
  if (shape.rank() == 0 || shape[shape.rank() - 1] != columns) {
    fail({"reshape: ", wanted, " does not keep the last axis of ", product.desc});
  }
  shape[shape.rank() - 1] = a.size(-1);
  return reshaped(a, shape, Layout::plain);
}

/// Its input is contiguous.
inline TensorDesc infer_flatten(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const int given = problem.attributes<AxisAttributes>().axis;
  const int cut = given == x.rank() ? given : checked_axis("flatten", given, x);
  Shape shape{1, 1};
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis < cut ? 0 : 1] *= x.size(axis);
  }
  return reshaped(x, shape, Layout::plain);
}

/// Without axes, it drops all of size 1.
inline TensorDesc infer_squeeze(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Dims& axes = problem.attributes<AxesAttributes>().axes;
  check_distinct_axes("squeeze", axes, x);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_named = place_in(axes, axes.rank(), axis, x) >= 0;
    if (is_named && x.size(axis) != 1) {
      fail({"squeeze: axis ", axis, " of ", x, " does not have size 1"});
    }
    if (!is_named && (axes.rank() != 0 || x.size(axis) != 1)) {
      shape.push_back(x.size(axis));
    }
  }
  return reshaped(x, shape, Layout::plain);
}

/// The axes are those of the result.
inline TensorDesc infer_unsqueeze(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Dims& axes = problem.attributes<AxesAttributes>().axes;
  Shape shape;
  while (shape.rank() < x.rank() + axes.rank()) {
    shape.push_back(1);
  }
  const TensorDesc ones{x.dtype(), shape};
  check_distinct_axes("unsqueeze", axes, ones);
  for (int axis = 0, old = 0; axis < shape.rank(); ++axis) {
    shape[axis] = place_in(axes, axes.rank(), axis, ones) >= 0 ? 1 : x.size(old++);
  }
  return reshaped(x, shape, Layout::plain);
}

inline TensorDesc infer_expand(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Shape& wanted = problem.attributes<ReshapeAttributes>().shape;
  Shape shape;
  if (!broadcast_together(x.shape(), wanted, shape)) {
    fail({"expand: ", x, " and ", wanted, " do not broadcast"});
  }
  return broadcast(x, shape);
}

inline TensorDesc infer_permuted_view(const Problem& problem, int /*output*/) {
  infer_permute(problem, 0);
  Dims axes;
  while (axes.rank() < problem.input(0).rank()) {
    axes.push_back(permuted_axis(problem, axes.rank()));
  }
  return permuted(problem.input(0), axes, Layout::plain);
}

template <class Held>
constexpr Contract view_contract(const char* name, TensorDesc (*infer)(const Problem&, int),
                                 const ShapeOperand& operand = {}, const char* op = nullptr) {
  return {.name = name,
          .inputs = {{"x"}},
          .outputs = {{"y"}},
          .attributes = &attribute_type<Held>,
          .infer = infer,
          .node = {.op = op, .onnx_attributes = op != nullptr ? operand.name : ""},
          .shape_operands = {operand},
          .is_view = true,
          .demands_sizes = std::is_same_v<Held, ReshapeAttributes>,
          .types = keeps_type};
}

inline constexpr ShapeOperand wanted_shape{
    "shape", 1, set_dims<ReshapeAttributes, &ReshapeAttributes::shape>, true};
inline constexpr auto set_axes = set_dims<AxesAttributes, &AxesAttributes::axes>;

WEFT_UNIQUE inline constexpr Contract squeeze_view =
    view_contract<AxesAttributes>("squeeze", infer_squeeze, {"axes", 1, set_axes}, "Squeeze");
WEFT_UNIQUE inline constexpr Contract unsqueeze_view = view_contract<AxesAttributes>(
    "unsqueeze", infer_unsqueeze, {"axes", 1, set_axes, true}, "Unsqueeze");

WEFT_UNIQUE inline constexpr Contract same_view{
    .name = "identity",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .infer = [](const Problem& problem, int /*output*/) { return problem.input(0); },
    .node = {"Identity"},
    .is_view = true,
    .types = keeps_type,
};

// These are parts of the compositions in ops/shape/compositions.hpp, and of passes.
WEFT_UNIQUE inline constexpr Contract reshape_view =
    view_contract<ReshapeAttributes>("reshape_view", infer_reshape, wanted_shape);
WEFT_UNIQUE inline constexpr Contract flatten_view =
    view_contract<AxisAttributes>("flatten_view", infer_flatten);
WEFT_UNIQUE inline constexpr Contract expand_view =
    view_contract<ReshapeAttributes>("expand_view", infer_expand, wanted_shape);
WEFT_UNIQUE inline constexpr Contract regroup_view = view_contract<RegroupAttributes>(
    "reshape_view", infer_regroup,
    {"shape", 1, set_dims<RegroupAttributes, &RegroupAttributes::shape>, true});
WEFT_UNIQUE inline constexpr Contract permuted_view =
    view_contract<PermuteAttributes>("permute", infer_permuted_view);

}  // namespace detail
}  // namespace weft
