// ONNX's QLinearConv and QLinearMatMul, from bytes to bytes. The sums are exact integers. Each is
// then multiplied in FP32 by x_scale * w_scale / y_scale, and rounded as `quantize` does.
#pragma once

#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/quantize/conv_integer.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// The places of the operands. For a product, x is a and w is b.
struct QLinearInput {
  enum : std::size_t { x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias };
};

WEFT_COLD inline Value rescaling_factor(Composer& graph, const std::vector<Value>& inputs) {
  const auto scale = [&](std::size_t input) {
    return graph.add("cast", {inputs[input]}, CastAttributes{DType::f32});
  };
  const Value of_sums =
      graph.add("mul", {scale(QLinearInput::x_scale), scale(QLinearInput::w_scale)});
  return graph.add("div", {of_sums, scale(QLinearInput::y_scale)});
}

WEFT_COLD inline Value rounded_to_bytes(Composer& graph, Value y,
                                        const std::vector<Value>& inputs) {
  return graph.add("quantize", {y, graph.scalar(1.0F), inputs[QLinearInput::y_zero]});
}

WEFT_COLD inline Attributes read_qlinear_conv(const NodeReader& node) {
  return read_conv_of(node, QLinearInput::w);
}

WEFT_COLD inline std::vector<Value> compose_qlinear_conv(Composer& graph, const Composite& node) {
  using In = QLinearInput;
  const std::vector<Value>& inputs = node.inputs;
  const Value sums = graph.add(
      "conv_integer",
      {inputs[In::x], inputs[In::w], inputs[In::x_zero], inputs[In::w_zero], inputs[In::bias]},
      node.given_attributes);
  const Value y = graph.add("dequantize", {sums, rescaling_factor(graph, inputs)});
  return {rounded_to_bytes(graph, y, inputs)};
}

WEFT_UNIQUE inline constexpr Contract qlinear_conv_contract{
    .name = "qlinear_conv",
    .inputs = {{"x"},
               {"x_scale"},
               {"x_zero_point"},
               {"w"},
               {"w_scale"},
               {"w_zero_point"},
               {"y_scale"},
               {"y_zero_point"},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ConvAttributes>,
    .node = {"QLinearConv", "auto_pad dilations group kernel_shape pads strides",
             read_qlinear_conv},
    .compose = compose_qlinear_conv,
};

WEFT_COLD inline std::vector<Value> compose_qlinear_matmul(Composer& graph, const Composite& node) {
  using In = QLinearInput;
  std::vector<Value> inputs = node.inputs;
  const Value sums = graph.add(
      "matmul_integer", {inputs[In::x], inputs[In::w], inputs[In::x_zero], inputs[In::w_zero]});
  // A vector of a's scales has one for each row, so it becomes a column.
  Value& a_scale = inputs[In::x_scale];
  const Value batch = graph.add("shape", {a_scale}, ShapeAttributes{0, -2});
  a_scale = graph.add("reshape", {a_scale, graph.add("concat", {batch, graph.integers({-1, 1})},
                                                     AxisAttributes{0})});
  const Value reals = graph.add("cast", {sums}, CastAttributes{DType::f32});
  const Value y = graph.add("mul", {reals, rescaling_factor(graph, inputs)});
  return {graph.add("reshape", {rounded_to_bytes(graph, y, inputs), graph.add("shape", {sums})},
                    ReshapeAttributes{.zero_is_size = true})};
}

WEFT_UNIQUE inline constexpr Contract qlinear_matmul_contract{
    .name = "qlinear_matmul",
    .inputs = {{"a"},
               {"a_scale"},
               {"a_zero_point"},
               {"b"},
               {"b_scale"},
               {"b_zero_point"},
               {"y_scale"},
               {"y_zero_point"}},
    .outputs = {{"y"}},
    .node = {"QLinearMatMul"},
    .compose = compose_qlinear_matmul,
};

}  // namespace weft::detail
