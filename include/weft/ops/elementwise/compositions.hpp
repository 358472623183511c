// The element-wise nodes that stand for one of several functions, or for a function many times,
// and IsInf.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

struct GeluAttributes {
  bool by_tanh = false;
};

WEFT_COLD inline Attributes read_gelu(const NodeReader& node) {
  return GeluAttributes{read_choice<bool>(node, "approximate", "none", {"none", "tanh"})};
}

WEFT_COLD inline std::vector<Value> compose_gelu(Composer& graph, const Composite& node) {
  return {graph.add(node.attributes<GeluAttributes>().by_tanh ? "gelu_tanh" : "gelu", node.inputs)};
}

WEFT_UNIQUE inline constexpr Contract either_gelu_contract{
    .name = "either_gelu",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<GeluAttributes>,
    .node = {"Gelu", "approximate", read_gelu},
    .compose = compose_gelu,
};

/// Applies a function of two operands to any number, in a balanced tree. One is paired with itself.
WEFT_COLD inline Value combine(Composer& graph, Function function, std::vector<Value> values) {
  if (values.size() == 1) {
    values.push_back(values[0]);
  }
  while (values.size() > 1) {
    std::vector<Value> fewer;
    for (std::size_t i = 0; i + 1 < values.size(); i += 2) {
      fewer.push_back(graph.add(info_of(function).name, {values[i], values[i + 1]}));
    }
    if (values.size() % 2 == 1) {
      fewer.push_back(values.back());
    }
    values = std::move(fewer);
  }
  return values[0];
}

template <Function function>
WEFT_UNIQUE inline constexpr Contract extreme_of_all_contract{
    .name = function == Function::maximum ? "maximum_of_all" : "minimum_of_all",
    .inputs = {{.name = "x", .repeats = true}},
    .outputs = {{"y"}},
    .node = {function == Function::maximum ? "Max" : "Min"},
    .compose =
        [](Composer& graph, const Composite& node) {
          return std::vector{combine(graph, function, node.inputs)};
        },
};

WEFT_COLD inline std::vector<Value> compose_sum(Composer& graph, const Composite& node) {
  return {node.inputs.size() == 1 ? graph.add("identity", node.inputs)
                                  : combine(graph, Function::add, node.inputs)};
}

WEFT_UNIQUE inline constexpr Contract sum_of_all_contract{
    .name = "sum_of_all",
    .inputs = {{.name = "x", .repeats = true}},
    .outputs = {{"y"}},
    .node = {"Sum"},
    .compose = compose_sum,
};

/// A function of x and a number.
WEFT_COLD inline Value with_number(Composer& graph, const char* function, Value x, double number) {
  return graph.add(function, {x}, FunctionAttributes{{{}, number}});
}

WEFT_COLD inline std::vector<Value> compose_mean(Composer& graph, const Composite& node) {
  const auto count = static_cast<double>(node.inputs.size());
  return {with_number(graph, "div", compose_sum(graph, node)[0], count)};
}

WEFT_UNIQUE inline constexpr Contract mean_of_all_contract{
    .name = "mean_of_all",
    .inputs = {{.name = "x", .repeats = true}},
    .outputs = {{"y"}},
    .node = {"Mean"},
    .compose = compose_mean,
};

/// For a node whose attributes say which function it is.
struct ChoiceAttributes {
  Function function = Function::mod;
};

WEFT_COLD inline std::vector<Value> compose_choice(Composer& graph, const Composite& node) {
  return {graph.add(info_of(node.attributes<ChoiceAttributes>().function).name, node.inputs)};
}

WEFT_COLD inline Attributes read_mod(const NodeReader& node) {
  const bool truncates = numbered("fmod", node.integer("fmod", 0), true);
  return ChoiceAttributes{truncates ? Function::fmod : Function::mod};
}

WEFT_UNIQUE inline constexpr Contract either_mod_contract{
    .name = "either_mod",
    .inputs = {{"a"}, {"b"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ChoiceAttributes>,
    .node = {"Mod", "fmod", read_mod},
    .compose = compose_choice,
};

WEFT_COLD inline Attributes read_bit_shift(const NodeReader& node) {
  const bool is_right = read_choice<bool>(node, "direction", "", {"LEFT", "RIGHT"});
  return ChoiceAttributes{is_right ? Function::shift_right : Function::shift_left};
}

WEFT_UNIQUE inline constexpr Contract either_shift_contract{
    .name = "either_shift",
    .inputs = {{"x"}, {"places"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ChoiceAttributes>,
    .node = {"BitShift", "direction", read_bit_shift},
    .compose = compose_choice,
};

struct IsInfAttributes {
  bool negative = true;
  bool positive = true;
};

WEFT_COLD inline Attributes read_is_inf(const NodeReader& node) {
  return IsInfAttributes{node.flag("detect_negative", true), node.flag("detect_positive", true)};
}

WEFT_COLD inline std::vector<Value> compose_is_inf(Composer& graph, const Composite& node) {
  const auto [negative, positive] = node.attributes<IsInfAttributes>();
  const Value x = negative && positive ? graph.add("abs", node.inputs) : node.inputs[0];
  // To detect neither, it looks for what is below -inf.
  return {with_number(graph, negative || positive ? "equal" : "less", x,
                      positive ? HUGE_VAL : -HUGE_VAL)};
}

WEFT_UNIQUE inline constexpr Contract is_inf_contract{
    .name = "is_inf",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<IsInfAttributes>,
    .node = {"IsInf", "detect_negative detect_positive", read_is_inf},
    .compose = compose_is_inf,
};

}  // namespace weft::detail
