// ONNX's ConvInteger, QLinearConv and QLinearMatMul, and ONNX Runtime's other products of bytes, as
// quantized_conv and quantized_matmul.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/gemm/family.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>
#include <weft/ops/quantize/quantized_matmul.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// A node's inputs in the order of QuantizedInput, given the place there of each. Scales become
/// f32.
WEFT_COLD inline std::vector<Value> in_places(Composer& graph, const Composite& node,
                                              std::initializer_list<std::size_t> places) {
  using In = QuantizedInput;
  std::vector<Value> inputs(In::count);
  for (auto given = node.inputs.begin(); const std::size_t place : places) {
    const bool is_scale = place == In::x_scale || place == In::w_scale || place == In::y_scale;
    inputs[place] = is_scale && given->present()
                        ? graph.add("cast", {*given}, CastAttributes{DType::f32})
                        : *given;
    ++given;
  }
  return inputs;
}

WEFT_COLD inline std::vector<Value> compose_conv_integer(Composer& graph, const Composite& node) {
  using In = QuantizedInput;
  return {graph.add("quantized_conv",
                    in_places(graph, node, {In::x, In::w, In::x_zero, In::w_zero}),
                    node.given_attributes)};
}

WEFT_UNIQUE inline constexpr Contract conv_integer_contract{
    .name = "conv_integer",
    .inputs = {{"x"},
               {"w"},
               {.name = "x_zero_point", .optional = true},
               {.name = "w_zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ConvAttributes>,
    .node = {"ConvInteger", "auto_pad dilations group kernel_shape pads strides", read_conv},
    .compose = compose_conv_integer,
};

/// The place of the weights among the inputs of the QLinear nodes. Their scale comes next.
inline constexpr std::size_t qlinear_weights = 3;

/// Refuses a constant vector of scales that constant weights have not as many channels for.
WEFT_COLD inline void check_scales_of_weights(const NodeReader& node, int channel_axis) {
  const TensorDesc w = node.constant_input(qlinear_weights).desc();
  const TensorDesc scale = node.constant_input(qlinear_weights + 1).desc();
  if (w.rank() >= 2 && scale.rank() == 1 && scale.count() != 1 &&
      scale.count() != w.size(channel_axis)) {
    fail({node.describe_input(qlinear_weights + 1), " is ", scale, ", but the weights are ", w,
          ": it needs one scale, or one for each of their ", w.size(channel_axis),
          " output channels"});
  }
}

WEFT_COLD inline Attributes read_qlinear_conv(const NodeReader& node) {
  check_scales_of_weights(node, 0);
  return read_conv_of(node, qlinear_weights);
}

WEFT_COLD inline std::vector<Value> compose_qlinear_conv(Composer& graph, const Composite& node) {
  using In = QuantizedInput;
  const auto inputs = in_places(graph, node,
                                {In::x, In::x_scale, In::x_zero, In::w, In::w_scale, In::w_zero,
                                 In::y_scale, In::y_zero, In::bias});
  return {graph.add("quantized_conv", inputs, node.given_attributes)};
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

struct QLinearMatmulAttributes {
  /// Whether a and y are known to have one scale each, and b one or a vector. ONNX also allows a
  /// scale for each row of a, and for each matrix of a batch.
  bool has_plain_scales = false;
};

WEFT_COLD inline Attributes read_qlinear_matmul(const NodeReader& node) {
  check_scales_of_weights(node, -1);
  const auto is_single = [&](std::size_t i) {
    return node.constant_input(i).desc().present() && node.constant_input(i).count() == 1;
  };
  const auto is_vector = [&](std::size_t i) {
    return node.constant_input(i).desc().present() && node.constant_input(i).desc().rank() <= 1;
  };
  return QLinearMatmulAttributes{is_single(1) && is_single(2) && is_vector(4) && is_vector(5) &&
                                 is_single(6) && is_single(7)};
}

WEFT_COLD inline std::vector<Value> compose_qlinear_matmul(Composer& graph, const Composite& node) {
  using In = QuantizedInput;
  const auto inputs = in_places(
      graph, node,
      {In::x, In::x_scale, In::x_zero, In::w, In::w_scale, In::w_zero, In::y_scale, In::y_zero});
  if (node.attributes<QLinearMatmulAttributes>().has_plain_scales) {
    return {graph.add("quantized_matmul", inputs)};
  }
  const Value sums = graph.add(
      "matmul_integer", {inputs[In::x], inputs[In::w], inputs[In::x_zero], inputs[In::w_zero]});
  // A vector of a's scales has one for each row, so it becomes a column.
  const Value batch = graph.add("shape", {inputs[In::x_scale]}, ShapeAttributes{0, -2});
  const Value column = graph.add("concat", {batch, graph.integers({-1, 1})}, AxisAttributes{0});
  const Value a_scale = graph.add("reshape", {inputs[In::x_scale], column});
  const Value factor =
      graph.add("div", {graph.add("mul", {a_scale, inputs[In::w_scale]}), inputs[In::y_scale]});
  const Value steps =
      graph.add("mul", {graph.add("cast", {sums}, CastAttributes{DType::f32}), factor});
  const Value y = graph.add("quantize", {steps, graph.scalar(1.0F), inputs[In::y_zero]});
  return {graph.add("reshape", {y, graph.add("shape", {sums})},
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
    .attributes = &attribute_type<QLinearMatmulAttributes>,
    .node = {"QLinearMatMul", "", read_qlinear_matmul},
    .compose = compose_qlinear_matmul,
};

WEFT_COLD inline Attributes read_qgemm(const NodeReader& node) {
  check_scales_of_weights(node, node.flag("transB") ? 0 : 1);
  return read_gemm(node);
}

WEFT_COLD inline std::vector<Value> compose_qgemm(Composer& graph, const Composite& node) {
  using In = QuantizedInput;
  auto inputs = in_places(graph, node,
                          {In::x, In::x_scale, In::x_zero, In::w, In::w_scale, In::w_zero, In::bias,
                           In::y_scale, In::y_zero});
  MatmulAttributes product = node.attributes<MatmulAttributes>();
  if (const double alpha = std::exchange(product.alpha, 1); alpha != 1) {
    inputs[In::x_scale] =
        graph.add("mul", {inputs[In::x_scale], graph.scalar(static_cast<float>(alpha))});
  }
  return {graph.add("quantized_matmul", inputs, product)};
}

WEFT_UNIQUE inline constexpr Contract qgemm_contract{
    .name = "qgemm",
    .inputs = {{"a"},
               {"a_scale"},
               {"a_zero_point"},
               {"b"},
               {"b_scale"},
               {"b_zero_point"},
               {.name = "bias", .optional = true},
               {.name = "y_scale", .optional = true},
               {.name = "y_zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MatmulAttributes>,
    .node = {.op = "QGemm",
             .attributes = "alpha transA transB",
             .read = read_qgemm,
             .domain = "com.microsoft"},
    .compose = compose_qgemm,
};

WEFT_COLD inline std::vector<Value> compose_matmul_to_float(Composer& graph,
                                                            const Composite& node) {
  using In = QuantizedInput;
  const auto inputs = in_places(
      graph, node, {In::x, In::w, In::x_scale, In::w_scale, In::x_zero, In::w_zero, In::bias});
  return {graph.add("quantized_matmul", inputs)};
}

WEFT_UNIQUE inline constexpr Contract matmul_to_float_contract{
    .name = "matmul_integer_to_float",
    .inputs = {{"a"},
               {"b"},
               {"a_scale"},
               {"b_scale"},
               {.name = "a_zero_point", .optional = true},
               {.name = "b_zero_point", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .node = {.op = "MatMulIntegerToFloat", .domain = "com.microsoft"},
    .compose = compose_matmul_to_float,
};

WEFT_COLD inline std::vector<Value> compose_dynamic_matmul(Composer& graph, const Composite& node) {
  using In = QuantizedInput;
  auto inputs = in_places(graph, node, {In::x, In::w, In::w_scale, In::w_zero, In::bias});
  const std::vector<Value> a = graph.add_all("dynamic_quantize", {inputs[In::x]}, {}, 3);
  inputs[In::x] = a[0];
  inputs[In::x_scale] = a[1];
  inputs[In::x_zero] = a[2];
  return {graph.add("quantized_matmul", inputs)};
}

WEFT_UNIQUE inline constexpr Contract dynamic_matmul_contract{
    .name = "dynamic_quantize_matmul",
    .inputs = {{"a"},
               {"b"},
               {"b_scale"},
               {.name = "b_zero_point", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .node = {.op = "DynamicQuantizeMatMul", .domain = "com.microsoft"},
    .compose = compose_dynamic_matmul,
};

}  // namespace weft::detail
