// ONNX Runtime's norms of a sum. They are written out, and the passes then move each addend into
// the product before it or the norm after it, as they do in a plain graph.
#pragma once

#include <cstdint>
#include <vector>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// `addend` may be absent.
WEFT_COLD inline Value plus(Composer& graph, Value x, Value addend) {
  return addend.present() ? graph.add("add", {x, addend}) : x;
}

WEFT_COLD inline Attributes read_norm_of_sum(const NodeReader& node) {
  return LayerNormAttributes{.epsilon = static_cast<float>(node.number("epsilon", 1e-12))};
}

/// `inputs` are x, skip, scale, the norm's bias, and x's bias.
WEFT_COLD inline std::vector<Value> norm_of_skip(Composer& graph, Norm norm, const Composite& node,
                                                 const std::vector<Value>& inputs) {
  enum : std::size_t { x, skip, scale, shift, bias };
  const Value sum = plus(graph, plus(graph, inputs[x], inputs[bias]), inputs[skip]);
  std::vector<Value> results = graph.add_all(name_of(norm), {sum, inputs[scale], inputs[shift]},
                                             node.given_attributes, node.outputs > 1 ? 3 : 1);
  results.push_back(sum);
  return results;
}

WEFT_UNIQUE inline constexpr Contract skip_layer_norm_contract{
    .name = "skip_layer_norm",
    .inputs = {{"x"},
               {"skip"},
               {"gamma"},
               {.name = "beta", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"},
                {.name = "mean", .optional = true},
                {.name = "inverse_deviation", .optional = true},
                {.name = "sum", .optional = true}},
    .attributes = &attribute_type<LayerNormAttributes>,
    .node = {.op = "SkipLayerNormalization",
             .attributes = "epsilon",
             .read = read_norm_of_sum,
             .domain = "com.microsoft"},
    .compose =
        [](Composer& graph, const Composite& node) {
          return norm_of_skip(graph, Norm::layer, node, node.inputs);
        },
};

WEFT_COLD inline std::vector<Value> compose_skip_rms_norm(Composer& graph, const Composite& node) {
  const std::vector<Value>& in = node.inputs;
  std::vector<Value> results =
      norm_of_skip(graph, Norm::rms, node, {in[0], in[1], in[2], {}, in[3]});
  if (node.outputs > 1) {  // The mean that it subtracts.
    results[1] = graph.add("expand", {graph.scalar(0.0F), graph.add("shape", {results[1]})});
  }
  return results;
}

WEFT_UNIQUE inline constexpr Contract skip_rms_norm_contract{
    .name = "skip_rms_norm",
    .inputs = {{"x"}, {"skip"}, {"gamma"}, {.name = "bias", .optional = true}},
    .outputs = {{"y"},
                {.name = "mean", .optional = true},
                {.name = "inverse_deviation", .optional = true},
                {.name = "sum", .optional = true}},
    .attributes = &attribute_type<LayerNormAttributes>,
    .node = {.op = "SkipSimplifiedLayerNormalization",
             .attributes = "epsilon",
             .read = read_norm_of_sum,
             .domain = "com.microsoft"},
    .compose = compose_skip_rms_norm,
};

/// The result has the scale's type, which may not be x's.
WEFT_COLD inline std::vector<Value> compose_simplified_norm(Composer& graph,
                                                            const Composite& node) {
  std::vector<Value> operands = node.inputs;
  const DType x = graph.type_of(operands[0]);
  const DType scale = graph.type_of(operands[1]);
  const bool is_mixed = x != scale && x != DType::none && scale != DType::none;
  const CastAttributes wide{x == DType::f64 || scale == DType::f64 ? DType::f64 : DType::f32};
  for (Value& operand : operands) {
    operand = is_mixed ? graph.add("cast", {operand}, wide) : operand;
  }
  std::vector<Value> results =
      graph.add_all("rms_norm", operands, node.given_attributes, node.outputs > 1 ? 3 : 1);
  if (is_mixed) {
    results[0] = graph.add("cast", {results[0]}, CastAttributes{scale});
  }
  return {results.front(), results.back()};
}

/// ONNX Runtime puts it in ONNX's own domain.
WEFT_UNIQUE inline constexpr Contract simplified_norm_contract{
    .name = "simplified_layer_norm",
    .inputs = {{"x"}, {"scale"}},
    .outputs = {{"y"}, {.name = "inverse_deviation", .optional = true}},
    .attributes = &attribute_type<LayerNormAttributes>,
    .node = {"SimplifiedLayerNormalization", "axis epsilon stash_type", read_layer_norm},
    .compose = compose_simplified_norm,
};

/// Its second output has the number of tokens that the mask keeps in each batch, or 0 with no mask.
WEFT_COLD inline std::vector<Value> compose_embed_layer_norm(Composer& graph,
                                                             const Composite& node) {
  enum : std::size_t { ids, segment_ids, words, positions, segments, gamma, beta, mask, places };
  const std::vector<Value>& in = node.inputs;
  if (in[segment_ids].present() != in[segments].present()) {
    fail({"segment_ids and segment_embedding must be given together"});
  }
  Value position_ids = in[places];
  if (!position_ids.present()) {
    const Value one = graph.scalar(Index{1});
    const Value tokens = graph.add("gather", {graph.add("shape", {in[ids]}), one});
    position_ids = graph.add("range", {graph.scalar(Index{0}), tokens, one});
  }
  Value sum = graph.add("gather", {in[words], in[ids]});
  sum = plus(graph, sum, graph.add("gather", {in[positions], position_ids}));
  if (in[segments].present()) {
    sum = plus(graph, sum, graph.add("gather", {in[segments], in[segment_ids]}));
  }
  const Value y = graph.add("layer_norm", {sum, in[gamma], in[beta]}, node.given_attributes);
  if (node.outputs == 1) {
    return {y};
  }
  if (in[mask].present()) {
    const ReduceAttributes over_tokens{.axes = {1}, .keep_dims = false};
    return {y, graph.add("reduce_sum", {in[mask]}, over_tokens), sum};
  }
  const Value batch = graph.add("shape", {in[ids]}, ShapeAttributes{.end = 1});
  return {y, graph.add("expand", {graph.scalar(std::int32_t{0}), batch}), sum};
}

WEFT_UNIQUE inline constexpr Contract embed_layer_norm_contract{
    .name = "embed_layer_norm",
    .inputs = {{"input_ids"},
               {.name = "segment_ids", .optional = true},
               {"word_embedding"},
               {"position_embedding"},
               {.name = "segment_embedding", .optional = true},
               {"gamma"},
               {"beta"},
               {.name = "mask", .optional = true},
               {.name = "position_ids", .optional = true}},
    .outputs = {{"y"}, {.name = "mask_index", .optional = true}, {.name = "sum", .optional = true}},
    .attributes = &attribute_type<LayerNormAttributes>,
    .node = {.op = "EmbedLayerNormalization",
             .attributes = "epsilon mask_index_type",
             .read = read_norm_of_sum,
             .domain = "com.microsoft"},
    .compose = compose_embed_layer_norm,
};

}  // namespace weft::detail
