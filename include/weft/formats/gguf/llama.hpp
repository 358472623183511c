// The Llama architecture, written with the public graph builder. Each layer is
//
//     x += attention(rms_norm(x))         grouped-query, with rotary positions and a KV cache
//     x += down(swish(gate(h)) * up(h))   where h = rms_norm(x)
//
// Qwen2 adds biases to q, k and v, and Qwen3 a norm to each head of q and k. Nothing here is fused:
// the passes see to that, and LoadOptions::state keeps each `past` and `present` in the session.
//
// Touvron et al., "LLaMA: Open and Efficient Foundation Language Models", 2023.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include <weft/formats/gguf/layers.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/attention/kv_cache.hpp>
#include <weft/ops/attention/rotary_embedding.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

/// What the file's metadata say.
struct LlamaSizes {
  const GgufFile& file;
  std::string architecture;

  Index layers = file.size(key("block_count"));
  Index context = file.size(key("context_length"));
  Index vocabulary = file.shape("token_embd.weight")[0];
  Index width = file.size(key("embedding_length"));
  Index hidden = file.size(key("feed_forward_length"));
  Index heads = file.size(key("attention.head_count"));
  Index kv_heads = file.size(key("attention.head_count_kv"), heads);
  Index head_size = file.size(key("attention.key_length"), larger(width / heads, 1));
  Index rotated = file.size(key("rope.dimension_count"), head_size);
  double epsilon = file.number(key("attention.layer_norm_rms_epsilon"));

  [[nodiscard]] std::string key(const char* name) const { return architecture + '.' + name; }
};

class Llama {
 public:
  Llama(GraphBuilder& graph, const LlamaSizes& sizes)
      : graph_{graph}, layers_{graph, sizes.file}, of_{sizes} {}

  WEFT_COLD void add_to_graph() {
    const Value ids = graph_.input("input_ids", DType::i64, {"batch", "tokens"});
    const Value positions = graph_.input("position_ids", DType::i64, {"batch", "tokens"});
    const Value wanted = graph_.input("logits_to_keep", DType::i64, {"logits_to_keep"});
    const Shape table{of_.vocabulary, of_.width};

    Value x = layers_.embedding("token_embd", table, ids);
    add_angles(positions);
    for (Index layer = 0; layer < of_.layers; ++layer) {
      const std::string block = "blk." + std::to_string(layer) + '.';
      Value attended = attention(block, layer, norm(block + "attn_norm", x));
      if (layer == of_.layers - 1) {  // From here on, no token depends on another.
        x = graph_.add("gather", {x, wanted}, AxisAttributes{1});
        attended = graph_.add("gather", {attended, wanted}, AxisAttributes{1});
      }
      const Shape out{of_.width, of_.heads * of_.head_size};
      x = graph_.add("add", {x, layers_.linear(block + "attn_output", out, attended)});
      x = graph_.add("add", {x, feed_forward(block, norm(block + "ffn_norm", x))});
    }
    const char* output = layers_.has("output") ? "output" : "token_embd";
    graph_.output("logits", layers_.linear(output, table, norm("output_norm", x)));
    layers_.refuse_unused_tensors();
  }

 private:
  Value norm(const std::string& name, Value x) {
    return layers_.rms_norm(name, of_.width, of_.epsilon, x);
  }

  WEFT_COLD Value feed_forward(const std::string& block, Value x) {
    const Value gate = layers_.linear(block + "ffn_gate", {of_.hidden, of_.width}, x);
    const Value up = layers_.linear(block + "ffn_up", {of_.hidden, of_.width}, x);
    return layers_.linear(block + "ffn_down", {of_.width, of_.hidden},
                          graph_.add("swiglu", {gate, up}));
  }

  WEFT_COLD Value attention(const std::string& block, Index layer, Value x) {
    const auto project = [&](const char* name, Index heads) {
      return layers_.linear(block + name, {heads * of_.head_size, of_.width}, x);
    };
    Value q = project("attn_q", of_.heads);
    Value k = project("attn_k", of_.kv_heads);
    Value v = project("attn_v", of_.kv_heads);
    q = rotate(norm_of_heads(block + "attn_q_norm", q), of_.heads);
    k = rotate(norm_of_heads(block + "attn_k_norm", k), of_.kv_heads);
    k = cached(std::to_string(layer) + ".key", k);
    v = cached(std::to_string(layer) + ".value", v);
    return graph_.add("attention", {q, k, v},
                      AttentionAttributes{.causal = Causal::to_last_key, .heads = of_.heads});
  }

  WEFT_COLD Value norm_of_heads(const std::string& name, Value x) {
    if (!layers_.has(name)) {
      return x;
    }
    x = graph_.add("reshape", {x}, ReshapeAttributes{{0, 0, -1, of_.head_size}});
    x = layers_.rms_norm(name, of_.head_size, of_.epsilon, x);
    return graph_.add("reshape", {x}, ReshapeAttributes{{0, 0, -1}});
  }

  /// GGUF's Llama has its rows in the order that makes a pair neighbours. Qwen has not.
  WEFT_COLD Value rotate(Value x, Index heads) {
    return graph_.add(
        "rotary_embedding", {x, cos_, sin_},
        RotaryAttributes{
            .interleaved = of_.architecture == "llama", .heads = heads, .rotated = of_.rotated});
  }

  /// The keys or values of all the tokens so far.
  WEFT_COLD Value cached(const std::string& name, Value x) {
    const Value past = graph_.input("past_key_values." + name, DType::f32,
                                    {"batch", of_.kv_heads, "past", of_.head_size});
    const Value added = graph_.add("split_heads", {x}, SplitHeadsAttributes{of_.kv_heads});
    const Value present = graph_.add("append_to_cache", {added, past});
    graph_.output("present." + name, present);
    return present;
  }

  /// Pair i turns by position / base^(2i / rotated). That is in f64, since positions grow large.
  WEFT_COLD void add_angles(Value positions) {
    const std::string_view scaling = of_.file.text(of_.key("rope.scaling.type"), "linear");
    if (scaling != "linear" && scaling != "none") {
      fail(
          {"its rope scaling is \"", abridged(scaling), "\"; weft has none, linear and Llama 3's"});
    }
    const double base = of_.file.number(of_.key("rope.freq_base"), 10'000);
    const double stretch =
        scaling == "none" ? 0 : of_.file.number(of_.key("rope.scaling.factor"), 0);
    constexpr Index largest_head = 1 << 16;
    if (of_.rotated > largest_head || base == 0) {
      fail({"its heads are larger than ", largest_head, ", or its rope.freq_base is 0"});
    }
    Tensor<double> speeds({of_.rotated / 2});
    for (Index i = 0; i < speeds.count(); ++i) {
      const double exponent = -2.0 * static_cast<double>(i) / static_cast<double>(of_.rotated);
      speeds(i) = portable::pow(base, exponent).value / (stretch == 0 ? 1 : stretch);
    }
    const auto as = [&](DType type, Value x) {
      return graph_.add("cast", {x}, CastAttributes{type});
    };
    Value speed = graph_.constant(speeds);
    if (layers_.has("rope_freqs")) {  // Llama 3 slows each pair by a factor of its own.
      const Value factors = layers_.vector("rope_freqs.weight", speeds.count());
      speed = graph_.add("div", {speed, as(DType::f64, factors)});
    }
    const Value column = graph_.add("unsqueeze", {as(DType::f64, positions)}, AxesAttributes{{2}});
    const Value angles = graph_.add("mul", {column, speed});
    cos_ = as(DType::f32, graph_.add("cos", {angles}));
    sin_ = as(DType::f32, graph_.add("sin", {angles}));
  }

  GraphBuilder& graph_;
  GgufLayers layers_;
  const LlamaSizes& of_;
  Value cos_;
  Value sin_;
};

}  // namespace weft::detail
