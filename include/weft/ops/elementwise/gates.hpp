// The activations that are compositions of element-wise functions.
//   thresholded_relu  y = x where x > alpha, and else 0
//   shrink            y = x - bias where x > lambda, x + bias where x < -lambda, and else 0
//   swiglu            y = swish(gate) value
//   geglu             y = gelu(gate) value
//
// Shazeer, "GLU Variants Improve Transformer", 2020.
#pragma once

#include <vector>

#include <weft/ops/elementwise/compositions.hpp>

namespace weft::detail {

struct AlphaAttributes {
  double alpha = 1;
};

WEFT_COLD inline Attributes read_alpha(const NodeReader& node) {
  return AlphaAttributes{node.number("alpha", 1)};
}

WEFT_COLD inline Value or_zero(Composer& graph, Value condition, Value x) {
  return graph.add("where", {condition, x}, FunctionAttributes{{{}, {}, 0}});
}

WEFT_COLD inline std::vector<Value> compose_thresholded_relu(Composer& graph,
                                                             const Composite& node) {
  const Value x = node.inputs[0];
  const double alpha = node.attributes<AlphaAttributes>().alpha;
  return {or_zero(graph, with_number(graph, "greater", x, alpha), x)};
}

WEFT_UNIQUE inline constexpr Contract thresholded_relu_contract{
    .name = "thresholded_relu",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AlphaAttributes>,
    .node = {"ThresholdedRelu", "alpha", read_alpha},
    .compose = compose_thresholded_relu,
};

struct ShrinkAttributes {
  double bias = 0;
  double lambda = 0.5;
};

WEFT_COLD inline Attributes read_shrink(const NodeReader& node) {
  return ShrinkAttributes{node.number("bias", 0), node.number("lambd", 0.5)};
}

/// The numbers need not be whole, so integers are shrunk as f64.
WEFT_COLD inline std::vector<Value> compose_shrink(Composer& graph, const Composite& node) {
  const auto [bias, lambda] = node.attributes<ShrinkAttributes>();
  const Value given = node.inputs[0];
  const bool is_real = is_floating(graph.type_of(given));
  const Value x = is_real ? given : graph.add("cast", {given}, CastAttributes{DType::f64});
  const Value above =
      or_zero(graph, with_number(graph, "greater", x, lambda), with_number(graph, "sub", x, bias));
  const Value y = graph.add(
      "where", {with_number(graph, "less", x, -lambda), with_number(graph, "add", x, bias), above});
  return {is_real ? y : graph.add("cast_like", {y, given})};
}

WEFT_UNIQUE inline constexpr Contract shrink_contract{
    .name = "shrink",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ShrinkAttributes>,
    .node = {"Shrink", "bias lambd", read_shrink},
    .compose = compose_shrink,
};

WEFT_COLD inline std::vector<Value> compose_swiglu(Composer& graph, const Composite& node) {
  const double alpha = node.attributes<AlphaAttributes>().alpha;
  return {graph.add("mul", {with_number(graph, "swish", node.inputs[0], alpha), node.inputs[1]})};
}

WEFT_UNIQUE inline constexpr Contract swiglu_contract{
    .name = "swiglu",
    .inputs = {{"gate"}, {"value"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AlphaAttributes>,
    .node = {"SwiGLU", "alpha", read_alpha},
    .compose = compose_swiglu,
};

WEFT_COLD inline std::vector<Value> compose_geglu(Composer& graph, const Composite& node) {
  const Value gate = graph.add("either_gelu", {node.inputs[0]}, node.given_attributes);
  return {graph.add("mul", {gate, node.inputs[1]})};
}

WEFT_UNIQUE inline constexpr Contract geglu_contract{
    .name = "geglu",
    .inputs = {{"gate"}, {"value"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<GeluAttributes>,
    .node = {"GeGLU", "approximate", read_gelu},
    .compose = compose_geglu,
};

}  // namespace weft::detail
