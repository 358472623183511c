// ONNX Runtime's GroupQueryAttention and RotaryEmbedding, which onnxruntime-genai builds its
// decoders from, in terms of the attention family.
#pragma once

#include <optional>
#include <vector>

#include <weft/ops/attention/attention.hpp>
#include <weft/ops/attention/kv_cache.hpp>
#include <weft/ops/attention/rotary_embedding.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail {

/// `last` has the position of each item's last token that counts, and q is [batch, token, ...]. The
/// results are where its tokens start, where they end, and each one's position. The tokens of a
/// prompt that is padded on the right start at 0.
WEFT_UNIQUE inline constexpr Contract token_positions_contract{
    .name = "token_positions",
    .inputs = {{"last"}, {.name = "q", .access = Access::shape}},
    .outputs = {{"starts"}, {"ends"}, {"positions"}},
    .infer =
        [](const Problem& problem, int output) {
          const TensorDesc& last = problem.input(0);
          const TensorDesc& q = problem.input(1);
          if (last.dtype() != DType::i32 || q.rank() != 3 || last.count() != q.size(0) ||
              last.size(0) != q.size(0)) {
            fail({"seqlens_k is ", last, ", but must be one i32 for each item of ", q,
                  ", which must have three axes"});
          }
          return TensorDesc{DType::i64,
                            output < 2 ? Shape{q.size(0)} : Shape{q.size(0), q.size(1)}};
        },
    .types = {.inputs = {only(DType::i32)}, .outputs = {DType::i64, DType::i64, DType::i64}},
};

namespace reference {

inline RunStatus run_token_positions(const Call& call) noexcept {
  const Matrix positions = last_two_axes(call.output(2));
  for (Index item = 0; item < positions.rows; ++item) {
    const Index last = call.input_data<std::int32_t>(0)[item * call.input(0).stride(0)];
    const Index start = larger(0, last + 1 - positions.columns);
    call.output_data<Index>(0)[item * call.output(0).stride(0)] = start;
    call.output_data<Index>(1)[item * call.output(1).stride(0)] = start + positions.columns;
    for (Index token = 0; token < positions.columns; ++token) {
      call.output_data<Index>(2)[positions.offset(item, token)] = start + token;
    }
  }
  return {};
}

inline constexpr Kernel token_positions{
    .name = "token_positions.any.reference", .backend = "reference", .run = run_token_positions};

}  // namespace reference

namespace group_query_input {
enum : std::size_t {
  q,
  k,
  v,
  past_k,
  past_v,
  seqlens_k,
  total_length,
  cos,
  sin,
  position_ids,
  attention_bias,
  head_sink,
  k_scale,
  v_scale,
  q_norm,
  k_norm
};
}

struct GroupQueryAttributes {
  AttentionAttributes attention = {};
  bool rotates = false;
  bool interleaved = false;
  float norm_epsilon = 0;
};

WEFT_COLD inline Attributes read_group_query_attention(const NodeReader& node) {
  using namespace group_query_input;
  if (node.has_input(head_sink) || node.integer("smooth_softmax", 0) == 1) {
    fail({"weft does not support head_sink or smooth_softmax"});
  }
  if (node.has_input(k_scale) || node.has_input(v_scale) ||
      node.text("k_quant_type", "NONE") != "NONE" || node.text("v_quant_type", "NONE") != "NONE") {
    fail({"weft does not support a quantised KV cache"});
  }
  if (node.flag("sliding_window_cache") || node.flag("qk_output")) {
    fail({"weft does not support sliding_window_cache or qk_output"});
  }
  const Index heads = node.integer("num_heads", 0);
  const Index kv_heads = node.integer("kv_num_heads", 0);
  if (kv_heads < 1 || heads < kv_heads || heads > INT32_MAX) {
    fail({"num_heads is ", heads, " and kv_num_heads is ", kv_heads,
          "; both must be positive, and the second no larger"});
  }
  const double scale = node.number("scale", 0);
  const Index window = node.integer("local_window_size", -1);  // It counts the query's own key.
  return GroupQueryAttributes{
      .attention = {.causal = node.flag("causal", true) ? Causal::to_last_key : Causal::none,
                    .scale = scale != 0 ? std::optional{scale} : std::nullopt,
                    .softcap = node.number("softcap", 0),
                    .heads = heads,
                    .kv_heads = kv_heads,
                    .window_before = window > 0 ? window - 1 : -1},
      .rotates = node.flag("do_rotary"),
      .interleaved = node.flag("rotary_interleaved"),
      .norm_epsilon = static_cast<float>(node.number("qk_norm_epsilon", 1e-6))};
}

/// Of one tensor that has the heads of q, of k and of v side by side.
WEFT_COLD inline std::vector<Value> unpack_heads(Composer& graph, Value packed, Index heads,
                                                 Index kv_heads) {
  const Value width = graph.add("shape", {packed}, ShapeAttributes{.start = -1});
  const Value head_size = graph.add("div", {width, graph.scalar(heads + 2 * kv_heads)});
  const Value sizes = graph.add("mul", {head_size, graph.integers({heads, kv_heads, kv_heads})});
  return graph.add_all("split", {packed, sizes}, SplitAttributes{.axis = -1, .parts = 3}, 3);
}

/// The RMS norm of each head of [batch, token, head * size].
WEFT_COLD inline Value normalise_heads(Composer& graph, Value x, Index heads, Value scale,
                                       float epsilon) {
  x = graph.add("reshape", {x}, ReshapeAttributes{{0, 0, heads, -1}});
  x = graph.add("rms_norm", {x, scale}, LayerNormAttributes{.epsilon = epsilon});
  return graph.add("reshape", {x}, ReshapeAttributes{{0, 0, -1}});
}

WEFT_COLD inline std::vector<Value> compose_group_query_attention(Composer& graph,
                                                                  const Composite& node) {
  using namespace group_query_input;
  const std::vector<Value>& in = node.inputs;
  const auto& how = node.attributes<GroupQueryAttributes>();
  const Index heads[] = {how.attention.heads, how.attention.kv_heads};
  std::vector<Value> parts = in[k].present() ? std::vector{in[q], in[k], in[v]}
                                             : unpack_heads(graph, in[q], heads[q], heads[k]);
  const std::vector<Value> places = graph.add_all("token_positions", {in[seqlens_k], in[q]}, {}, 3);
  const Value starts = places[0];
  const Value ends = places[1];
  const Value positions = in[position_ids].present() ? in[position_ids] : places[2];

  for (const std::size_t i : {q, k}) {
    if (const Value scale = in[q_norm + i]; scale.present()) {
      parts[i] = normalise_heads(graph, parts[i], heads[i], scale, how.norm_epsilon);
    }
    if (how.rotates) {
      parts[i] = graph.add(
          "rotary_embedding", {parts[i], in[cos], in[sin], positions},
          RotaryAttributes{.interleaved = how.interleaved, .heads = heads[i], .fits_tables = true});
    }
  }
  for (const std::size_t i : {k, v}) {
    const Value added = graph.add("split_heads", {parts[i]}, SplitHeadsAttributes{heads[k]});
    parts[i] = graph.add("append_to_cache", {added, in[past_k + i - k], starts, in[total_length]});
  }
  const Value y = graph.add(
      "attention", {parts[q], parts[k], parts[v], in[attention_bias], {}, {}, ends}, how.attention);
  return {y, parts[k], parts[v]};
}

WEFT_UNIQUE inline constexpr Contract group_query_attention_contract{
    .name = "group_query_attention",
    .inputs = {{"q"},
               {.name = "k", .optional = true},
               {.name = "v", .optional = true},
               {.name = "past_k", .optional = true},
               {.name = "past_v", .optional = true},
               {"seqlens_k"},
               {"total_sequence_length"},
               {.name = "cos", .optional = true},
               {.name = "sin", .optional = true},
               {.name = "position_ids", .optional = true},
               {.name = "attention_bias", .optional = true},
               {.name = "head_sink", .optional = true},
               {.name = "k_scale", .optional = true},
               {.name = "v_scale", .optional = true},
               {.name = "q_norm", .optional = true},
               {.name = "k_norm", .optional = true}},
    .outputs = {{"y"},
                {.name = "present_k", .optional = true},
                {.name = "present_v", .optional = true}},
    .attributes = &attribute_type<GroupQueryAttributes>,
    .node = {.op = "GroupQueryAttention",
             .attributes = "causal do_rotary k_quant_type kv_cache_bit_width kv_num_heads "
                           "local_window_size num_heads qk_norm_epsilon qk_output "
                           "rotary_interleaved scale sliding_window_cache smooth_softmax softcap "
                           "v_quant_type",
             .read = read_group_query_attention,
             .domain = "com.microsoft"},
    .compose = compose_group_query_attention,
};

WEFT_COLD inline Attributes read_rotary_by_ids(const NodeReader& node) {
  if (node.flag("is_packed_batching") || node.number("scale", 1) != 1) {
    fail({"weft does not support is_packed_batching, or a scale other than 1"});
  }
  return RotaryAttributes{.interleaved = node.flag("interleaved"),
                          .heads = node.integer("num_heads", 0),
                          .fits_tables = true};
}

/// position_ids of one axis is only the first token's. Ranks are not known here, so the steps from
/// that one are multiplied by 1 or 0, as the rank turns out at plan time.
WEFT_COLD inline std::vector<Value> compose_rotary_by_ids(Composer& graph, const Composite& node) {
  const std::vector<Value>& in = node.inputs;
  const Value tokens = graph.add("gather", {graph.add("shape", {in[0]}), graph.scalar(Index{-2})});
  const Value steps = graph.add("range", {graph.scalar(Index{0}), tokens, graph.scalar(Index{1})});
  const Value rank = graph.add("shape", {graph.add("shape", {in[1]})});
  const Value is_first_only = graph.add("sub", {graph.scalar(Index{2}), rank});
  const Value positions = graph.add("add", {in[1], graph.add("mul", {steps, is_first_only})});
  return {graph.add("rotary_embedding", {in[0], in[2], in[3], positions}, node.given_attributes)};
}

WEFT_UNIQUE inline constexpr Contract rotary_by_ids_contract{
    .name = "rotary_by_ids",
    .inputs = {{"x"}, {"position_ids"}, {"cos"}, {"sin"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RotaryAttributes>,
    .node = {.op = "RotaryEmbedding",
             .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
             .read = read_rotary_by_ids,
             .domain = "com.microsoft"},
    .compose = compose_rotary_by_ids,
};

}  // namespace weft::detail
