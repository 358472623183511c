// Operators that compute each output from the inputs at the same place. All may run in place.
//   add        y = a + b, with NumPy's broadcasting
//   relu       y = max(x, 0), keeping NaN
//   bias_relu  y = relu(x + bias), for a vector `bias` that lies along one axis
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/contract.hpp>

namespace weft {

struct BiasReluAttributes {
  int axis = -1;
};

namespace detail {

/// The loop over the first input, the second (or the first again, if there is no other) and the
/// output. The second input's last axis lines up with the output's `second_last_axis`.
WEFT_INLINE Loop<3> elementwise_loop(const Problem& problem, int second_last_axis) {
  const TensorDesc& y = problem.output(0);
  second_last_axis += second_last_axis < 0 ? y.rank() : 0;
  Loop<3> loop;
  for (int axis = 0; axis < y.rank(); ++axis) {
    loop.add(y.size(axis),
             {stride_along(problem.input(0), axis, y.rank() - 1),
              stride_along(problem.inputs.back().desc, axis, second_last_axis), y.stride(axis)});
  }
  return loop;
}

WEFT_INLINE Loop<3> broadcast_loop(const Problem& problem) {
  return elementwise_loop(problem, -1);
}

WEFT_INLINE Loop<3> bias_loop(const Problem& problem) {
  return elementwise_loop(problem, problem.attributes<BiasReluAttributes>().axis);
}

inline TensorDesc like_first_input(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  return {x.dtype(), x.shape(), x.layout()};
}

inline TensorDesc infer_add(const Problem& problem, int /*output*/) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  check_same_dtype("add", "b", b, a);
  Shape shape;
  if (!broadcast_together(a.shape(), b.shape(), shape)) {
    fail({"add: shapes do not broadcast: a is ", a, ", b is ", b});
  }
  if (a.layout() != Layout::plain && b.layout() != Layout::plain && a.layout() != b.layout()) {
    fail({"add: layouts differ: a is ", a, ", b is ", b});
  }
  const Layout layout = a.layout() == Layout::plain ? b.layout() : a.layout();
  return {a.dtype(), shape, shape.rank() == 4 ? layout : Layout::plain};
}

inline TensorDesc infer_bias_relu(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& bias = problem.input(1);
  check_same_dtype("bias_relu", "bias", bias, x);
  const int axis = checked_axis("bias_relu", problem.attributes<BiasReluAttributes>().axis, x);
  if (bias.shape() != Shape{x.size(axis)}) {
    fail({"bias_relu: bias needs one value for each index of axis ", axis, ": x is ", x,
          ", bias is ", bias});
  }
  return like_first_input(problem, output);
}

WEFT_UNIQUE inline constexpr Contract add_contract{
    .name = "add",
    .inputs = {{.name = "a", .in_place = true}, {.name = "b", .in_place = true}},
    .outputs = {{"y"}},
    .infer = infer_add,
};

WEFT_UNIQUE inline constexpr Contract relu_contract{
    .name = "relu",
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .infer = like_first_input,
};

WEFT_UNIQUE inline constexpr Contract bias_relu_contract{
    .name = "bias_relu",
    .inputs = {{.name = "x", .in_place = true}, {"bias"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BiasReluAttributes>,
    .infer = infer_bias_relu,
};

}  // namespace detail
}  // namespace weft
