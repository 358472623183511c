// local_response_norm, which is ONNX's LRN (Krizhevsky, Sutskever and Hinton, 2012):
//
//   y = x / (bias + alpha * the mean of x^2 over `size` neighbouring channels)^beta
//
// That mean is an average pool down the rows of [batch, 1, channels, pixels].
#pragma once

#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/pool/pool.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>

namespace weft {

struct LocalResponseNormAttributes {
  Index size = 1;
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
};

namespace detail {

WEFT_COLD inline Attributes read_local_response_norm(const NodeReader& node) {
  return LocalResponseNormAttributes{node.integer("size", 0), node.number("alpha", 1e-4),
                                     node.number("beta", 0.75), node.number("bias", 1)};
}

WEFT_COLD inline std::vector<Value> compose_local_response_norm(Composer& graph,
                                                                const Composite& node) {
  const auto& [size, alpha, beta, bias] = node.attributes<LocalResponseNormAttributes>();
  check_list("local_response_norm", "size", {size}, 1, 1);
  const Value given = node.inputs[0];
  // The squares would overflow f16.
  const bool widens = is_half_type(graph.type_of(given));
  const Value x = widens ? graph.add("cast", {given}, CastAttributes{DType::f32}) : given;

  const auto size_along = [&](Value tensor, Index axis) {
    return graph.add("shape", {tensor}, ShapeAttributes{axis, axis + 1});
  };
  const Value planes = graph.add("flatten", {graph.add("mul", {x, x})}, AxisAttributes{2});
  const Value rows_shape = graph.add(
      "concat", {size_along(x, 0), graph.integers({1}), size_along(x, 1), size_along(planes, 1)},
      AxisAttributes{0});
  const ReshapeAttributes exactly{.zero_is_size = true};
  const Value pooled = graph.add(
      "average_pool", {graph.add("reshape", {planes, rows_shape}, exactly)},
      PoolAttributes{
          .kernel = {size, 1}, .pads = {(size - 1) / 2, 0, size / 2, 0}, .count_padding = true});
  const Value mean = graph.add("reshape", {pooled, graph.add("shape", {x})}, exactly);

  const Value base =
      graph.add("add", {graph.add("mul", {mean, graph.like(x, alpha)}), graph.like(x, bias)});
  const Value y = graph.add("div", {x, graph.add("pow", {base, graph.like(x, beta)})});
  return {widens ? graph.add("cast_like", {y, given}) : y};
}

WEFT_UNIQUE inline constexpr Contract local_response_norm_contract{
    .name = "local_response_norm",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<LocalResponseNormAttributes>,
    .node = {"LRN", "alpha beta bias size", read_local_response_norm},
    .compose = compose_local_response_norm,
};

}  // namespace detail
}  // namespace weft
