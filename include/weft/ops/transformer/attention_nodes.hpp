// ONNX Runtime's Attention and MultiHeadAttention, around weft's `attention`.
//
// That takes [batch, token, head * size] as it is, so no head is transposed. Packed weights and
// biases are split when the model is loaded, and each projection is then a product of its own.
#pragma once

#include <optional>
#include <vector>

#include <weft/ops/attention/attention.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/ops/transformer/padding_mask.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

struct MultiHeadAttributes {
  AttentionAttributes attention = {};
  PaddingMaskAttributes padding = {};
  std::vector<Index> hidden_sizes = {};  ///< Of q, k and v. Without them, the three are equal.
};

WEFT_COLD inline MultiHeadAttributes read_multi_head(const NodeReader& node) {
  const Index heads = node.integer("num_heads", 0);
  if (heads < 1) {
    fail({"num_heads must be positive, but is ", heads});
  }
  const double scale = node.number("scale", 0);
  return {.attention = {.causal = node.flag("unidirectional") ? Causal::to_last_key : Causal::none,
                        .scale = scale != 0 ? std::optional{scale} : std::nullopt,
                        .heads = heads,
                        .kv_heads = heads},
          .padding = {node.number("mask_filter_value", PaddingMaskAttributes{}.filter)}};
}

/// `operands` are attention's, with ONNX Runtime's kind of mask.
WEFT_COLD inline std::vector<Value> attend(Composer& graph, const MultiHeadAttributes& how,
                                           std::vector<Value> operands, Value attention_bias,
                                           std::size_t outputs) {
  using namespace attention_input;
  Value& added = operands[mask];
  if (added.present()) {
    added =
        graph.add("padding_mask", {added, operands[q], operands[k], operands[past_k]}, how.padding);
  }
  if (attention_bias.present()) {
    added = added.present() ? graph.add("add", {attention_bias, added}) : attention_bias;
  }
  return graph.add_all("attention", operands, how.attention, outputs);
}

WEFT_COLD inline Attributes read_projected_attention(const NodeReader& node) {
  if (node.flag("do_rotary")) {
    fail({"weft does not support do_rotary"});
  }
  if (node.flag("past_present_share_buffer")) {
    fail({"weft does not support past_present_share_buffer"});
  }
  MultiHeadAttributes how = read_multi_head(node);
  how.hidden_sizes = node.integers("qkv_hidden_sizes");
  if (!how.hidden_sizes.empty() && how.hidden_sizes.size() != 3) {
    fail({"qkv_hidden_sizes must have 3 values, but has ", how.hidden_sizes.size()});
  }
  return how;
}

/// Its cache is one tensor, [2, batch, head, token, size], of the keys and then the values.
WEFT_COLD inline std::vector<Value> compose_projected_attention(Composer& graph,
                                                                const Composite& node) {
  enum : std::size_t { x, weights, bias, mask, past, attention_bias };
  const auto& how = node.attributes<MultiHeadAttributes>();
  const auto thirds = [&](Value packed) {
    const SplitAttributes split{.axis = -1, .sizes = how.hidden_sizes, .parts = 3};
    return packed.present() ? graph.add_all("split", {packed}, split, 3) : std::vector<Value>(3);
  };
  const std::vector<Value> each_weights = thirds(node.inputs[weights]);
  const std::vector<Value> each_bias = thirds(node.inputs[bias]);
  std::vector<Value> operands;
  operands.reserve(3);
  for (std::size_t i = 0; i < 3; ++i) {
    operands.push_back(graph.add("matmul", {node.inputs[x], each_weights[i], each_bias[i]}));
  }
  operands.push_back(node.inputs[mask]);
  for (const Index half : {0, 1}) {
    const Value cache = node.inputs[past];
    operands.push_back(cache.present() ? graph.add("gather", {cache, graph.scalar(half)})
                                       : Value{});
  }
  std::vector<Value> results = attend(graph, how, operands, node.inputs[attention_bias], 1);
  if (node.outputs == 2) {
    const auto by_head = [&](Value tokens) {
      const Value heads = graph.add("reshape_view", {tokens},
                                    ReshapeAttributes{{0, 0, 1, how.attention.heads, -1}});
      return graph.add("permute", {heads}, PermuteAttributes{{2, 0, 3, 1, 4}});
    };
    const Value added = graph.add(
        "concat", {by_head(operands[attention_input::k]), by_head(operands[attention_input::v])});
    results.push_back(node.inputs[past].present()
                          ? graph.add("concat", {node.inputs[past], added}, AxisAttributes{3})
                          : added);
  }
  return results;
}

WEFT_UNIQUE inline constexpr Contract projected_attention_contract{
    .name = "projected_attention",
    .inputs = {{"x"},
               {"weights"},
               {.name = "bias", .optional = true},
               {.name = "mask_index", .optional = true},
               {.name = "past", .optional = true},
               {.name = "attention_bias", .optional = true},
               {.name = "past_sequence_length", .optional = true}},  // Only for a shared buffer.
    .outputs = {{"y"}, {.name = "present", .optional = true}},
    .attributes = &attribute_type<MultiHeadAttributes>,
    .node = {.op = "Attention",
             .attributes = "do_rotary mask_filter_value num_heads past_present_share_buffer "
                           "qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
             .read = read_projected_attention,
             .domain = "com.microsoft"},
    .compose = compose_projected_attention,
};

namespace multi_head_input {
enum : std::size_t {
  q,
  k,
  v,
  bias,
  mask,
  attention_bias,
  past_k,
  past_v,
  past_sequence_length,
  cache_indirection
};
}

WEFT_COLD inline Attributes read_multi_head_attention(const NodeReader& node) {
  using namespace multi_head_input;
  if (!node.has_input(k) || !node.has_input(v)) {
    fail({"weft does not support packed QKV or packed KV: it needs both key and value"});
  }
  if (node.has_input(past_sequence_length) || node.has_input(cache_indirection)) {
    fail({"weft does not support past_sequence_length or cache_indirection"});
  }
  MultiHeadAttributes how = read_multi_head(node);
  how.attention.score_stage = ScoreStage::masked;
  return how;
}

/// The bias of q, of k and of v. The last may have another length than the others.
WEFT_COLD inline std::vector<Value> split_bias(Composer& graph, Value bias, Value q) {
  const Value hidden = graph.add("shape", {q}, ShapeAttributes{.start = -1});
  const Value of_both = graph.add("add", {hidden, hidden});
  const Value rest = graph.add("sub", {graph.add("shape", {bias}), of_both});
  const Value sizes = graph.add("concat", {hidden, hidden, rest});
  return graph.add_all("split", {bias, sizes}, SplitAttributes{.parts = 3}, 3);
}

/// Keys and values of four axes are a cache, to which their biases have been added already. Ranks
/// are not known here, so this gives the bias or else one 0, as the rank turns out at plan time.
WEFT_COLD inline Value unless_cached(Composer& graph, Value bias, Value keys_or_values) {
  const Value rank = graph.add("shape", {graph.add("shape", {keys_or_values})});
  const Value is_new = graph.add("equal", {rank, graph.scalar(Index{3})});
  const Value kept = graph.add("where", {is_new, bias}, FunctionAttributes{.numbers = {{}, {}, 0}});
  const Value end =
      graph.add("where", {is_new, graph.add("shape", {bias}), graph.scalar(Index{1})});
  return graph.add("slice", {kept, graph.integers({0}), end});
}

/// Unless the node gives a cache, neither of those biases is added before attention. That of the
/// keys would shift all of a query's scores alike, which changes no weight. That of the values can
/// follow, because the weights sum to 1.
WEFT_COLD inline std::vector<Value> compose_multi_head_attention(Composer& graph,
                                                                 const Composite& node) {
  using namespace multi_head_input;
  const std::vector<Value>& in = node.inputs;
  std::vector<Value> operands{in[q], in[k], in[v], in[mask], in[past_k], in[past_v]};
  const bool has_cache = in[past_k].present() || node.outputs > 1;
  std::vector<Value> biases;
  if (in[bias].present()) {
    biases = split_bias(graph, in[bias], in[q]);
    for (std::size_t i = q; i <= (has_cache ? v : q); ++i) {
      operands[i] = graph.add(
          "add", {operands[i], i == q ? biases[i] : unless_cached(graph, biases[i], in[i])});
    }
  }
  std::vector<Value> results = attend(graph, node.attributes<MultiHeadAttributes>(), operands,
                                      in[attention_bias], node.outputs);
  if (in[bias].present() && !has_cache) {
    results[0] = graph.add("add", {results[0], unless_cached(graph, biases[v], in[v])});
  }
  return results;
}

WEFT_UNIQUE inline constexpr Contract multi_head_attention_contract{
    .name = "multi_head_attention",
    .inputs = {{"q"},
               {"k"},
               {"v"},
               {.name = "bias", .optional = true},
               {.name = "key_padding_mask", .optional = true},
               {.name = "attention_bias", .optional = true},
               {.name = "past_k", .optional = true},
               {.name = "past_v", .optional = true},
               {.name = "past_sequence_length", .optional = true},
               {.name = "cache_indirection", .optional = true}},
    .outputs = {{"y"},
                {.name = "present_k", .optional = true},
                {.name = "present_v", .optional = true},
                {.name = "scores", .optional = true}},
    .attributes = &attribute_type<MultiHeadAttributes>,
    .node = {.op = "MultiHeadAttention",
             .attributes = "mask_filter_value num_heads scale unidirectional",
             .read = read_multi_head_attention,
             .domain = "com.microsoft"},
    .compose = compose_multi_head_attention,
};

}  // namespace weft::detail
