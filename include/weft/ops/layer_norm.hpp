// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, where the mean and the variance are
// taken over the axes from `axis` to `last_axis`. It may run in place. Scale and bias broadcast,
// with their last axis at `last_axis`. With the default `last_axis` this is ONNX's
// LayerNormalization, and as there the mean and the inverse deviation are FP32 for any x.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/contract.hpp>

namespace weft {

struct LayerNormAttributes {
  int axis = -1;
  int last_axis = -1;
  float epsilon = 1e-5F;
};

namespace detail {

/// The operands of the loops below.
namespace norm_operand {
enum : int { x, scale, bias, y, mean, inverse_deviation };
}

/// A valid problem as a loop over independent lines.
struct LayerNormShape {
  Loop<6> lines;
  Loop<6> line;

  WEFT_INLINE explicit LayerNormShape(const Problem& problem) {
    const TensorDesc& in = problem.input(0);
    const auto& attributes = problem.attributes<LayerNormAttributes>();
    const int first = (attributes.axis + in.rank()) % in.rank();
    const int last = (attributes.last_axis + in.rank()) % in.rank();
    for (int axis = 0; axis < in.rank(); ++axis) {
      (first <= axis && axis <= last ? line : lines)
          .add(in.size(axis),
               {in.stride(axis), stride_along(problem.input(1), axis, last),
                stride_along(problem.input(2), axis, last), problem.output(0).stride(axis),
                problem.output(1).stride(axis), problem.output(2).stride(axis)});
    }
    if (in.count() == 0 && !problem.output(1).present() && !problem.output(2).present()) {
      lines.add(0, {});  // Empty lines, however many, are no work.
    }
  }
};

inline TensorDesc infer_layer_norm(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<LayerNormAttributes>();
  check_floating("layer_norm", x);
  const int first = checked_axis("layer_norm", attributes.axis, x);
  const int last = checked_axis("layer_norm", attributes.last_axis, x);
  if (first > last) {
    fail({"layer_norm: axis ", first, " comes after last_axis ", last, ": x is ", x});
  }
  if (!(attributes.epsilon >= 0)) {
    fail({"layer_norm: epsilon must not be negative or NaN"});
  }
  const Shape leading{std::span{x.shape().begin(), static_cast<std::size_t>(last) + 1}};
  for (const std::size_t i : {1U, 2U}) {
    const char* name = i == 1 ? "scale" : "bias";
    check_same_dtype("layer_norm", name, problem.input(i), x);
    if (!broadcasts_to(problem.input(i).shape(), leading)) {
      fail({"layer_norm: ", name, " is ", problem.input(i), ", which does not broadcast to ",
            leading, ": x is ", x});
    }
  }
  Shape shape = x.shape();
  for (int axis = first; output > 0 && axis <= last; ++axis) {
    shape[axis] = 1;
  }
  return {output == 0 ? x.dtype() : DType::f32, shape, x.layout()};
}

WEFT_UNIQUE inline constexpr Contract layer_norm_contract{
    .name = "layer_norm",
    .inputs = {{.name = "x", .in_place = true},
               {.name = "scale", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"},
                {.name = "mean", .optional = true},
                {.name = "inverse_deviation", .optional = true}},
    .attributes = &attribute_type<LayerNormAttributes>,
    .infer = infer_layer_norm,
};

}  // namespace detail
}  // namespace weft
