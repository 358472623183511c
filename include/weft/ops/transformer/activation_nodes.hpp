// ONNX Runtime's activations, and its products with a scale, a transpose or an activation.
#pragma once

#include <string_view>
#include <vector>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/gemm/family.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_UNIQUE inline constexpr Contract plain_gelu_contract =
    spelling_of<function_contract<Function::gelu>>(
        "plain_gelu", {.op = "Gelu", .most_inputs = 1, .domain = "com.microsoft"});

WEFT_COLD inline Attributes read_quick_gelu(const NodeReader& node) {
  return FunctionAttributes{.numbers = {{}, node.number("alpha", 1.702)}};
}

WEFT_UNIQUE inline constexpr Contract quick_gelu_contract =
    spelling_of<function_contract<Function::swish>>("quick_gelu", {.op = "QuickGelu",
                                                                   .attributes = "alpha",
                                                                   .read = read_quick_gelu,
                                                                   .most_inputs = 1,
                                                                   .domain = "com.microsoft"});

WEFT_COLD inline std::vector<Value> compose_fast_gelu(Composer& graph, const Composite& node) {
  const Value x = node.inputs[1].present() ? graph.add("add", node.inputs) : node.inputs[0];
  return {graph.add("gelu_tanh", {x})};
}

WEFT_UNIQUE inline constexpr Contract fast_gelu_contract{
    .name = "fast_gelu",
    .inputs = {{"x"}, {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .node = {.op = "FastGelu", .domain = "com.microsoft"},
    .compose = compose_fast_gelu,
};

WEFT_COLD inline Attributes read_fused_matmul(const NodeReader& node) {
  if (node.flag("transBatchA") || node.flag("transBatchB")) {
    fail({"weft does not support transBatchA or transBatchB"});
  }
  return read_gemm(node);
}

WEFT_UNIQUE inline constexpr Contract fused_matmul_contract = spelling_of<matmul_contract>(
    "fused_matmul", {.op = "FusedMatMul",
                     .attributes = "alpha transA transB transBatchA transBatchB",
                     .read = read_fused_matmul,
                     .most_inputs = 2,
                     .domain = "com.microsoft"});

struct FusedGemmAttributes {
  Attributes product = {};
  Function activation = Function::relu;
  FunctionAttributes numbers = {};
};

WEFT_COLD inline Attributes read_fused_gemm(const NodeReader& node) {
  constexpr Function functions[] = {Function::relu,       Function::sigmoid,      Function::tanh,
                                    Function::leaky_relu, Function::hard_sigmoid, Function::elu,
                                    Function::softplus};
  const auto place =
      read_choice<int>(node, "activation", "",
                       {"Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Elu", "Softplus"});
  FusedGemmAttributes fused{read_gemm(node), functions[place]};
  for (const int operand : {1, 2}) {
    if (const char* name = operand == 1 ? "activation_alpha" : "activation_beta"; node.has(name)) {
      fused.numbers.numbers[operand] = node.number(name, 0);
    }
  }
  return fused;
}

WEFT_COLD inline std::vector<Value> compose_fused_gemm(Composer& graph, const Composite& node) {
  const auto& [product, activation, numbers] = node.attributes<FusedGemmAttributes>();
  return {
      graph.add(info_of(activation).name, {graph.add("matmul", node.inputs, product)}, numbers)};
}

WEFT_UNIQUE inline constexpr Contract fused_gemm_contract{
    .name = "fused_gemm",
    .inputs = {{"a"}, {"b"}, {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<FusedGemmAttributes>,
    .node = {.op = "FusedGemm",
             .attributes = "activation activation_alpha activation_beta activation_gamma alpha "
                           "beta transA transB",
             .read = read_fused_gemm,
             .domain = "com.microsoft"},
    .compose = compose_fused_gemm,
};

}  // namespace weft::detail
