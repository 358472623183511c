// The nodes that stand for `random`, and bernoulli, which compares its input with uniform draws.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/random/random.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// What all random nodes have. ONNX's seed is a real number, whose bits are taken.
WEFT_COLD inline RandomAttributes read_seed_and_type(const NodeReader& node) {
  RandomAttributes attributes{.type = onnx_type(node.integer("dtype", 0))};
  if (node.has("dtype") && attributes.type == DType::none) {
    fail({"dtype is ", node.integer("dtype", 0), ", which is none of weft's element types"});
  }
  if (node.has("seed")) {
    attributes.seed = std::bit_cast<std::uint64_t>(node.number("seed", 0));
  }
  return attributes;
}

template <Distribution distribution>
WEFT_COLD Attributes read_random(const NodeReader& node) {
  if (!node.has_input(0) && !node.has("shape")) {
    fail({"it needs a shape, or an input to take one from"});
  }
  constexpr bool is_normal = distribution == Distribution::normal;
  RandomAttributes attributes = read_seed_and_type(node);
  attributes.distribution = distribution;
  attributes.shape = node.dims("shape");
  attributes.offset = node.number(is_normal ? "mean" : "low", 0);
  attributes.scale =
      is_normal ? node.number("scale", 1) : node.number("high", 1) - attributes.offset;
  return attributes;
}

template <Distribution distribution>
constexpr Contract random_node(const char* op, const char* attributes, std::size_t inputs) {
  return spelling_of<random_contract>(op, {op, attributes, read_random<distribution>, inputs});
}

WEFT_UNIQUE inline constexpr Contract random_uniform_contract =
    random_node<Distribution::uniform>("RandomUniform", "dtype high low seed shape", 0);
WEFT_UNIQUE inline constexpr Contract random_uniform_like_contract =
    random_node<Distribution::uniform>("RandomUniformLike", "dtype high low seed", 1);
WEFT_UNIQUE inline constexpr Contract random_normal_contract =
    random_node<Distribution::normal>("RandomNormal", "dtype mean scale seed shape", 0);
WEFT_UNIQUE inline constexpr Contract random_normal_like_contract =
    random_node<Distribution::normal>("RandomNormalLike", "dtype mean scale seed", 1);

/// The draws are FP32 at least: a half type has too few fractions for small probabilities.
WEFT_COLD inline std::vector<Value> compose_bernoulli(Composer& graph, const Composite& node) {
  const auto& attributes = node.attributes<RandomAttributes>();
  const Value given = node.inputs[0];
  const bool is_wide = graph.type_of(given) == DType::f32 || graph.type_of(given) == DType::f64;
  const Value p = is_wide ? given : graph.add("cast", {given}, CastAttributes{DType::f32});
  const Value draws = graph.add("random", {p}, RandomAttributes{.seed = attributes.seed});
  const Value hits = graph.add("less", {draws, p});
  return {attributes.type == DType::none
              ? graph.add("cast_like", {hits, given})
              : graph.add("cast", {hits}, CastAttributes{attributes.type})};
}

WEFT_UNIQUE inline constexpr Contract bernoulli_contract{
    .name = "bernoulli",
    .inputs = {{"p"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RandomAttributes>,
    .node = {"Bernoulli", "dtype seed",
             [](const NodeReader& node) -> Attributes { return read_seed_and_type(node); }},
    .compose = compose_bernoulli,
};

}  // namespace weft::detail
