// linear_attention: attention whose past is one matrix S for each head, of d_k rows and d_v
// columns. For each token:
//
//   S = exp(decay) S           with a decay, for each head or for each row of S
//   u = beta (v - S^T k)       with a beta, which is the delta rule; otherwise u = v
//   S = S + k u^T
//   y = scale S^T q
//
// q, k, v and y are [batch, tokens, heads * width]. Neighbouring query heads may share a state, or
// neighbouring states a query and a key. ONNX has it computed in FP32, so the composition converts,
// and linear_recurrence does the work.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include <weft/core/unfused.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/kernel.hpp>

namespace weft {

struct LinearAttentionAttributes {
  Index query_heads = 1;
  Index key_heads = 1;
  Index value_heads = 0;  ///< 0 for as many as the keys have.
  float scale = 0;        ///< 0 for 1 / sqrt(d_k).
};

namespace detail {

struct LinearAttentionShape {
  enum : std::size_t { q, k, v, past_state, decay, beta };

  Index batch;
  Index tokens;
  Index query_heads;
  Index key_heads;
  Index state_heads;
  Index output_heads;
  Index key_width;
  Index value_width;

  /// The counts of heads must have been checked.
  LinearAttentionShape(const Problem& problem, const LinearAttentionAttributes& attributes)
      : batch{problem.input(q).size(0)},
        tokens{problem.input(q).size(1)},
        query_heads{attributes.query_heads},
        key_heads{attributes.key_heads},
        state_heads{larger(attributes.value_heads, key_heads)},
        output_heads{larger(query_heads, state_heads)},
        key_width{problem.input(q).size(2) / query_heads},
        value_width{problem.input(v).size(2) / state_heads} {}
};

WEFT_COLD inline void check_linear_heads(const LinearAttentionAttributes& attributes) {
  const auto [queries, keys, values, scale] = attributes;
  if (queries <= 0 || keys <= 0 || values < 0 || queries % keys != 0 || values % keys != 0 ||
      (values > 0 && queries != keys)) {
    fail({"linear_attention: either the query heads or the value heads may be a multiple of the ",
          keys, " key heads, but there are ", queries, " and ", values});
  }
}

inline TensorDesc infer_linear_recurrence(const Problem& problem, int output) {
  using Input = LinearAttentionShape;
  const auto& attributes = problem.attributes<LinearAttentionAttributes>();
  check_linear_heads(attributes);
  const LinearAttentionShape shape{problem, attributes};
  if (shape.key_width == 0 || shape.value_width == 0) {
    fail({"linear_attention: a head has no elements: q is ", problem.input(Input::q), ", v is ",
          problem.input(Input::v)});
  }
  const auto check = [&](std::size_t input, const char* name, const Shape& wanted) {
    const TensorDesc& given = problem.input(input);
    if (given.present() && (given.dtype() != DType::f32 || given.shape() != wanted)) {
      fail({"linear_attention: ", name, " is ", given, ", but must be f32", wanted});
    }
  };
  const auto per_token = [&](Index heads, Index width) {
    return Shape{shape.batch, shape.tokens, checked_product(heads, width)};
  };
  const Index heads = shape.state_heads;
  const Shape state{shape.batch, heads, shape.key_width, shape.value_width};
  check(Input::q, "q", per_token(shape.query_heads, shape.key_width));
  check(Input::k, "k", per_token(shape.key_heads, shape.key_width));
  check(Input::v, "v", per_token(heads, shape.value_width));
  check(Input::past_state, "past_state", state);
  check(Input::decay, "decay",
        per_token(heads, problem.input(Input::decay).size(2) == heads ? 1 : shape.key_width));
  check(Input::beta, "beta", per_token(problem.input(Input::beta).size(2) == 1 ? 1 : heads, 1));
  const Shape results[] = {per_token(shape.output_heads, shape.value_width),
                           state,
                           {shape.batch, shape.tokens, heads, shape.key_width, shape.value_width}};
  return {DType::f32, results[output]};
}

WEFT_UNIQUE inline constexpr Contract linear_recurrence_contract{
    .name = "linear_recurrence",
    .inputs = {{"q"},
               {"k"},
               {"v"},
               {.name = "past_state", .optional = true},
               {.name = "decay", .optional = true},
               {.name = "beta", .optional = true}},
    .outputs = {{"y"}, {"present_state"}, {.name = "states", .optional = true}},
    .attributes = &attribute_type<LinearAttentionAttributes>,
    .infer = infer_linear_recurrence,
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(0).size(2)); },
    .types = {.inputs = {only(DType::f32)}, .alike = 0b11'1111},
};

/// The rule only says which inputs there are.
WEFT_COLD inline Attributes read_linear_attention(const NodeReader& node) {
  enum class Rule : std::uint8_t { linear, gated, delta, gated_delta };
  const Rule rule = read_choice<Rule>(node, "update_rule", "gated_delta",
                                      {"linear", "gated", "delta", "gated_delta"});
  const bool decays = rule == Rule::gated || rule == Rule::gated_delta;
  const bool corrects = rule == Rule::delta || rule == Rule::gated_delta;
  if (node.has_input(LinearAttentionShape::decay) != decays ||
      node.has_input(LinearAttentionShape::beta) != corrects) {
    fail({"its update_rule takes ", decays ? "a" : "no", " decay and ", corrects ? "a" : "no",
          " beta"});
  }
  const LinearAttentionAttributes attributes{
      node.integer("q_num_heads", 0), node.integer("kv_num_heads", 0),
      node.integer("v_num_heads", 0), static_cast<float>(node.number("scale", 0))};
  check_linear_heads(attributes);
  return attributes;
}

WEFT_COLD inline std::vector<Value> compose_linear_attention(Composer& graph,
                                                             const Composite& node) {
  std::vector<Value> inputs = node.inputs;
  for (Value& input : inputs) {
    if (input.present() && graph.type_of(input) != DType::f32) {
      input = graph.add("cast", {input}, CastAttributes{DType::f32});
    }
  }
  std::vector<Value> results =
      graph.add_all("linear_recurrence", inputs, node.given_attributes, node.outputs == 3 ? 3 : 2);
  const Value q = node.inputs[LinearAttentionShape::q];
  const Value past = node.inputs[LinearAttentionShape::past_state];
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value like = i > 0 && past.present() ? past : q;
    if (graph.type_of(like) != DType::f32) {
      results[i] = graph.add("cast_like", {results[i], like});
    }
  }
  return results;
}

WEFT_UNIQUE inline constexpr Contract linear_attention_contract = [] {
  Contract contract = spelling_of<linear_recurrence_contract>(
      "linear_attention",
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
       read_linear_attention});
  contract.outputs[1].optional = true;
  contract.compose = compose_linear_attention;
  contract.types = {};
  return contract;
}();

namespace reference {

/// The columns of S never meet, so each is followed alone through all tokens, in the workspace.
WEFT_COLD inline void follow_state_column(const Call& call, Index item, Index head, Index column) {
  const auto& attributes = call.attributes<LinearAttentionAttributes>();
  const LinearAttentionShape shape{call, attributes};
  const auto q = call.input_view<float>(LinearAttentionShape::q);
  const auto k = call.input_view<float>(LinearAttentionShape::k);
  const auto v = call.input_view<float>(LinearAttentionShape::v);
  const auto past = call.input_view<float>(LinearAttentionShape::past_state);
  const auto decay = call.input_view<float>(LinearAttentionShape::decay);
  const auto beta = call.input_view<float>(LinearAttentionShape::beta);
  const auto y = call.output_view<float>(0);
  const auto present = call.output_view<float>(1);
  const auto states = call.output_view<float>(2);
  const Index rows = shape.key_width;
  const double scale = attributes.scale != 0 ? attributes.scale : 1 / std::sqrt(rows);
  const Index key = head / (shape.state_heads / shape.key_heads) * rows;
  const Index readers = shape.output_heads / shape.state_heads;
  const bool decays_by_row = decay.desc().size(2) != shape.state_heads;

  auto* state = reinterpret_cast<double*>(call.workspace);
  for (Index i = 0; i < rows; ++i) {
    state[i] = past.desc().present() ? past(item, head, i, column) : 0;
  }
  for (Index t = 0; t < shape.tokens; ++t) {
    double recalled = 0;
    for (Index i = 0; i < rows; ++i) {
      if (decay.desc().present()) {
        state[i] =
            (state[i] * portable::exp(decay(item, t, decays_by_row ? head * rows + i : head)))
                .value;
      }
      recalled += unfused(state[i] * k(item, t, key + i));
    }
    double update = v(item, t, head * shape.value_width + column);
    if (beta.desc().present()) {
      update = beta(item, t, head % beta.desc().size(2)) * (update - recalled);
    }
    for (Index i = 0; i < rows; ++i) {
      state[i] += unfused(k(item, t, key + i) * update);
      if (states.desc().present()) {
        states(item, t, head, i, column) = static_cast<float>(state[i]);
      }
    }
    for (Index reader = head * readers; reader < (head + 1) * readers; ++reader) {
      const Index query = reader / (shape.output_heads / shape.query_heads) * rows;
      double sum = 0;
      for (Index i = 0; i < rows; ++i) {
        sum += unfused(state[i] * q(item, t, query + i));
      }
      y(item, t, reader * shape.value_width + column) = static_cast<float>(scale * sum);
    }
  }
  for (Index i = 0; i < rows; ++i) {
    present(item, head, i, column) = static_cast<float>(state[i]);
  }
}

inline RunStatus run_linear_recurrence(const Call& call) noexcept {
  const TensorDesc& state = call.output(1);
  for (Index item = 0; item < state.size(0); ++item) {
    for (Index i = 0; i < state.size(1) * state.size(3); ++i) {
      follow_state_column(call, item, i / state.size(3), i % state.size(3));
    }
  }
  return {};
}

inline constexpr Kernel linear_recurrence{
    .name = "linear_recurrence.f32.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          plan.workspace_bytes = problem.output(1).size(2) * sizeof(double);
        },
    .run = run_linear_recurrence,
};

}  // namespace reference
}  // namespace detail
}  // namespace weft
