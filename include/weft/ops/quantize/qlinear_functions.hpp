// ONNX Runtime's QLinearAdd and its like. Each is an operator on reals, between dequantising its
// inputs and quantising its result, and is composed as just that. The pass that keeps such graphs
// in integers then finds the kernels for it: see graph/passes/compute_in_integers.hpp.
#pragma once

#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/pool/family.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/ops/softmax/joined_softmax.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

struct QLinearAttributes {
  Attributes of_operator = {};
  bool joins_axes = false;  ///< For a softmax.
};

/// Of the tensor at `first`, which is followed by its scale and its zero point.
WEFT_COLD inline Value dequantized_input(Composer& graph, const Composite& node,
                                         std::size_t first) {
  return graph.add("dequantize",
                   {node.inputs[first], node.inputs[first + 1], node.inputs[first + 2]});
}

/// By the scale at `y_scale` and the zero point after it, to the type of the input at `like`.
WEFT_COLD inline std::vector<Value> quantized_result(Composer& graph, const Composite& node,
                                                     Value reals, std::size_t y_scale,
                                                     std::size_t like = 0) {
  const Value zero_point = node.inputs[y_scale + 1];
  return {graph.add("quantize",
                    {reals, node.inputs[y_scale],
                     zero_point.present() ? zero_point : graph.like(node.inputs[like], 0)})};
}

template <const Contract& real, std::size_t Operands>
WEFT_COLD std::vector<Value> compose_qlinear(Composer& graph, const Composite& node) {
  std::vector<Value> reals;
  reals.reserve(Operands);
  for (std::size_t i = 0; i < Operands; ++i) {
    reals.push_back(dequantized_input(graph, node, 3 * i));
  }
  const Value y = graph.add(real.name, reals, node.attributes<QLinearAttributes>().of_operator);
  return quantized_result(graph, node, y, 3 * Operands);
}

/// It reads its attributes as the node of `real` does.
template <const Contract& real>
WEFT_COLD Attributes read_qlinear(const NodeReader& node) {
  if (node.flag("channels_last")) {
    fail(
        {"channels_last is set, as in a file that ONNX Runtime has optimised for one processor; "
         "weft needs the file from before that"});
  }
  return QLinearAttributes{real.node.read != nullptr ? real.node.read(node) : Attributes{}};
}

template <const Contract& real>
constexpr Contract qlinear_unary(const char* name, const char* op, const char* attributes) {
  return {.name = name,
          .inputs = {{"x"},
                     {"x_scale"},
                     {.name = "x_zero_point", .optional = true},
                     {"y_scale"},
                     {.name = "y_zero_point", .optional = true}},
          .outputs = {{"y"}},
          .attributes = &attribute_type<QLinearAttributes>,
          .node = {.op = op,
                   .attributes = attributes,
                   .read = read_qlinear<real>,
                   .domain = "com.microsoft"},
          .compose = compose_qlinear<real, 1>};
}

template <const Contract& real>
constexpr Contract qlinear_binary(const char* name, const char* op) {
  return {.name = name,
          .inputs = {{"a"},
                     {"a_scale"},
                     {.name = "a_zero_point", .optional = true},
                     {"b"},
                     {"b_scale"},
                     {.name = "b_zero_point", .optional = true},
                     {"y_scale"},
                     {.name = "y_zero_point", .optional = true}},
          .outputs = {{"y"}},
          .attributes = &attribute_type<QLinearAttributes>,
          .node = {.op = op, .domain = "com.microsoft"},
          .compose = compose_qlinear<real, 2>};
}

WEFT_UNIQUE inline constexpr Contract qlinear_add_contract =
    qlinear_binary<function_contract<Function::add>>("qlinear_add", "QLinearAdd");
WEFT_UNIQUE inline constexpr Contract qlinear_mul_contract =
    qlinear_binary<function_contract<Function::mul>>("qlinear_mul", "QLinearMul");
WEFT_UNIQUE inline constexpr Contract qlinear_sigmoid_contract =
    qlinear_unary<function_contract<Function::sigmoid>>("qlinear_sigmoid", "QLinearSigmoid", "");
WEFT_UNIQUE inline constexpr Contract qlinear_leaky_relu_contract =
    qlinear_unary<function_contract<Function::leaky_relu>>("qlinear_leaky_relu", "QLinearLeakyRelu",
                                                           "alpha");
WEFT_UNIQUE inline constexpr Contract qlinear_average_pool_contract =
    qlinear_unary<average_pool_contract>(
        "qlinear_average_pool", "QLinearAveragePool",
        "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides");
WEFT_UNIQUE inline constexpr Contract qlinear_global_average_pool_contract =
    qlinear_unary<global_average_pool_contract>("qlinear_global_average_pool",
                                                "QLinearGlobalAveragePool", "channels_last");

/// Before opset 13, a softmax was over all the axes from its own on.
WEFT_COLD inline Attributes read_qlinear_softmax(const NodeReader& node) {
  return QLinearAttributes{SoftmaxAttributes{.axis = node.axis(-1)},
                           node.integer("opset", 13) < 13};
}

WEFT_COLD inline std::vector<Value> compose_qlinear_softmax(Composer& graph,
                                                            const Composite& node) {
  return node.attributes<QLinearAttributes>().joins_axes
             ? compose_qlinear<joined_softmax_contract<false>, 1>(graph, node)
             : compose_qlinear<softmax_contract<false>, 1>(graph, node);
}

WEFT_UNIQUE inline constexpr Contract qlinear_softmax_contract = [] {
  Contract contract =
      qlinear_unary<softmax_contract<false>>("qlinear_softmax", "QLinearSoftmax", "axis opset");
  contract.node.read = read_qlinear_softmax;
  contract.compose = compose_qlinear_softmax;
  return contract;
}();

WEFT_COLD inline std::vector<Value> compose_qlinear_concat(Composer& graph, const Composite& node) {
  constexpr std::size_t first = 2;
  if ((node.inputs.size() - first) % 3 != 0) {
    fail({"each of its tensors needs a scale and a zero point"});
  }
  std::vector<Value> reals;
  for (std::size_t i = first; i < node.inputs.size(); i += 3) {
    reals.push_back(dequantized_input(graph, node, i));
  }
  return quantized_result(graph, node, graph.add("concat", reals, node.given_attributes), 0, first);
}

WEFT_UNIQUE inline constexpr Contract qlinear_concat_contract{
    .name = "qlinear_concat",
    .inputs = {{"y_scale"},
               {"y_zero_point"},
               {"x"},
               {"x_scale"},
               {.name = "x_zero_point", .optional = true, .repeats = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AxisAttributes>,
    .node = {.op = "QLinearConcat",
             .attributes = "axis",
             .read = concat_contract.node.read,
             .domain = "com.microsoft"},
    .compose = compose_qlinear_concat,
};

WEFT_COLD inline std::vector<Value> compose_qlinear_where(Composer& graph, const Composite& node) {
  const Value y = graph.add("where", {node.inputs[0], dequantized_input(graph, node, 1),
                                      dequantized_input(graph, node, 4)});
  return quantized_result(graph, node, y, 7, 1);
}

WEFT_UNIQUE inline constexpr Contract qlinear_where_contract{
    .name = "qlinear_where",
    .inputs = {{"condition"},
               {"a"},
               {"a_scale"},
               {"a_zero_point"},
               {"b"},
               {"b_scale"},
               {"b_zero_point"},
               {"y_scale"},
               {"y_zero_point"}},
    .outputs = {{"y"}},
    .node = {.op = "QLinearWhere", .domain = "com.microsoft"},
    .compose = compose_qlinear_where,
};

WEFT_UNIQUE inline constexpr Contract runtime_quantize_contract =
    spelling_of<quantize_contract>("runtime_quantize", {.op = "QuantizeLinear",
                                                        .attributes = "axis",
                                                        .read = read_quantization<false>,
                                                        .domain = "com.microsoft"});
WEFT_UNIQUE inline constexpr Contract runtime_dequantize_contract =
    spelling_of<dequantize_contract>("runtime_dequantize", {.op = "DequantizeLinear",
                                                            .attributes = "axis",
                                                            .read = read_quantization<true>,
                                                            .domain = "com.microsoft"});

}  // namespace weft::detail
