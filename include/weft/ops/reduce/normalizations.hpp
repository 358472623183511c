// The normalisations that are compositions of reductions. Half types are computed in FP32.
//   lp_normalization              y = x / its L1 or L2 norm along an axis, or 0 where that is 0
//   mean_variance_normalization   y = (x - mean) / (standard deviation + epsilon), over some axes
#pragma once

#include <vector>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_COLD inline Value half_as_f32(Composer& graph, Value x) {
  return is_half_type(graph.type_of(x)) ? graph.add("cast", {x}, CastAttributes{DType::f32}) : x;
}

struct LpNormalizationAttributes {
  int axis = -1;
  bool is_l1 = false;
};

WEFT_COLD inline Attributes read_lp_normalization(const NodeReader& node) {
  const Index p = node.integer("p", 2);
  if (p != 1 && p != 2) {
    fail({"p is ", p, "; it can be 1 or 2"});
  }
  return LpNormalizationAttributes{node.axis(-1), p == 1};
}

WEFT_COLD inline std::vector<Value> compose_lp_normalization(Composer& graph,
                                                             const Composite& node) {
  const auto [axis, is_l1] = node.attributes<LpNormalizationAttributes>();
  const Value x = half_as_f32(graph, node.inputs[0]);
  const Value norm =
      graph.add(is_l1 ? "reduce_l1" : "reduce_l2", {x}, ReduceAttributes{.axes = {axis}});
  const Value is_zero = graph.add("equal", {norm}, FunctionAttributes{{{}, 0}});
  const Value divisor = graph.add("where", {is_zero, {}, norm}, FunctionAttributes{{{}, 1}});
  return {graph.add("cast_like", {graph.add("div", {x, divisor}), node.inputs[0]})};
}

WEFT_UNIQUE inline constexpr Contract lp_normalization_contract{
    .name = "lp_normalization",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<LpNormalizationAttributes>,
    .node = {"LpNormalization", "axis p", read_lp_normalization},
    .compose = compose_lp_normalization,
};

struct MeanVarianceAttributes {
  Dims axes = {0, 2, 3};  ///< None means all.
  double epsilon = 1e-9;
};

WEFT_COLD inline Attributes read_mean_variance(const NodeReader& node) {
  const MeanVarianceAttributes defaults;
  return MeanVarianceAttributes{node.has("axes") ? node.dims("axes") : defaults.axes,
                                node.number("epsilon", defaults.epsilon)};
}

WEFT_COLD inline std::vector<Value> compose_mean_variance(Composer& graph, const Composite& node) {
  const auto& [axes, epsilon] = node.attributes<MeanVarianceAttributes>();
  const auto mean_of = [&, over = ReduceAttributes{axes}](Value values) {
    return graph.add("reduce_mean", {values}, over);
  };
  const Value x = half_as_f32(graph, node.inputs[0]);
  const Value centred = graph.add("sub", {x, mean_of(x)});
  const Value deviation = graph.add("sqrt", {mean_of(graph.add("mul", {centred, centred}))});
  const Value divisor = graph.add("add", {deviation}, FunctionAttributes{{{}, epsilon}});
  return {graph.add("cast_like", {graph.add("div", {centred, divisor}), node.inputs[0]})};
}

WEFT_UNIQUE inline constexpr Contract mean_variance_normalization_contract{
    .name = "mean_variance_normalization",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MeanVarianceAttributes>,
    .node = {"MeanVarianceNormalization", "axes epsilon", read_mean_variance},
    .compose = compose_mean_variance,
};

}  // namespace weft::detail
