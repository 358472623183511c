// Attention as plain loops, one query at a time: the definition of right.
#pragma once

#include <cmath>

#include <weft/core/unfused.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/attention/attention_in_order.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline double cached(const Call& call, const Cache& cache, Index b, Index head, Index key,
                     Index i) {
  return Input{call, cache.inputs[cache.part_of(key)]}[cache.offset(b, head, key, i)];
}

inline void write_present(const Call& call, const Cache& cache, const Operand& to) {
  const Heads heads{to.desc, 0};
  for (Index line = 0; to.desc.count() > 0 && line < to.desc.count() / cache.size(); ++line) {
    const Index key = line % heads.tokens();
    const Index head = line / heads.tokens() % heads.count;
    const Index b = line / heads.tokens() / heads.count;
    for (Index i = 0; i < cache.size(); ++i) {
      set_value_at(to.desc.dtype(), to.data, heads.offset(b, head, key, i),
                   cached(call, cache, b, head, key, i));
    }
  }
}

/// The mask's value as something to add. It is -inf for a hidden key.
inline double bias_of(const Call& call, const AttentionShape& shape, Index b, Index head,
                      Index query, Index key) {
  const Range visible = shape.visible(call, b, query);
  if (key < visible.begin || key >= visible.end()) {
    return -HUGE_VAL;
  }
  const bool is_padding =
      call.input(attention_input::unpadded).present() &&
      Input{call, attention_input::unpadded}[shape.unpadded.offset(b, 0, 0, key)] == 0;
  const double value =
      is_padding ? shape.how.mask_at_padding
                 : Input{call, attention_input::mask}[shape.mask.offset(b, head, query, key)];
  if (call.input(attention_input::mask).dtype() == DType::boolean) {
    return value != 0 ? 0 : -HUGE_VAL;
  }
  return value;
}

/// attend() for Precision::reproducible, in FP32.
inline void attend_in_order(const Call& call, const AttentionShape& shape, Index b, Index head,
                            Index query) {
  const Index kv_head = head / shape.group;
  OrderedQuery ordered{shape, reinterpret_cast<Lane*>(call.workspace)};
  const Range visible = shape.visible(call, b, query);
  for (Index first = visible.begin / key_block_size * key_block_size; first < visible.end();
       first += key_block_size) {
    const Index keys = smaller(key_block_size, visible.end() - first);
    Lane scores[key_block_size];
    bool is_hidden[key_block_size];
    for (Index j = 0; j < keys; ++j) {
      Lane product;
      for (Index i = 0; i < shape.q.size(); ++i) {
        const Lane q = Input{call, attention_input::q}[shape.q.offset(b, head, query, i)];
        product = multiply_add(q * shape.query_scale(),
                               cached(call, shape.k, b, kv_head, first + j, i), product);
      }
      const double bias = bias_of(call, shape, b, head, query, first + j);
      const Index place = shape.replaced.offset(b, head, query, first + j);
      scores[j] =
          ordered.score(product, bias, Input{call, attention_input::replaced}[place] == -HUGE_VAL);
      is_hidden[j] = shape.hides_keys() && bias == -HUGE_VAL;
    }
    ordered.add_block(scores, keys, [&](Index j, Index i) {
      return is_hidden[j] ? 0 : cached(call, shape.v, b, kv_head, first + j, i);
    });
  }

  const Operand& y = call.outputs[attention_output::y];
  const bool has_zero_weights =
      shape.how.form == AttentionForm::nan_weights_zeroed && ordered.has_nan_weights();
  for (Index i = 0; i < shape.v.size(); ++i) {
    Lane result = has_zero_weights ? 0 : ordered.result(i);
    for (Index key = 0; has_zero_weights && key < shape.keys; ++key) {
      result += Lane{cached(call, shape.v, b, kv_head, key, i)} * 0;
    }
    set_value_at(y.desc.dtype(), y.data, Heads{y.desc, shape.q.count}.offset(b, head, query, i),
                 result.value);
  }
}

inline void attend(const Call& call, const AttentionShape& shape, Index b, Index head,
                   Index query) {
  const Input q{call, attention_input::q};
  const Operand& y = call.outputs[attention_output::y];
  const Operand& scores = call.outputs[attention_output::scores];
  const Index kv_head = head / shape.group;
  auto* weights = reinterpret_cast<double*>(call.workspace);
  const auto bias = [&](Index key) { return bias_of(call, shape, b, head, query, key); };
  const auto is_hidden = [&](Index key) { return shape.hides_keys() && bias(key) == -HUGE_VAL; };
  const Input replaced{call, attention_input::replaced};
  const auto report = [&](ScoreStage stage, Index key, double value) {
    if (scores.desc.present() && stage == shape.how.score_stage) {
      set_value_at(y.desc.dtype(), scores.data, Heads{scores.desc, 0}.offset(b, head, query, key),
                   value);
    }
    return value;
  };

  double largest = -HUGE_VAL;
  for (Index key = 0; key < shape.keys; ++key) {
    double score = 0;
    for (Index i = 0; i < shape.q.size(); ++i) {
      score +=
          unfused(q[shape.q.offset(b, head, query, i)] * cached(call, shape.k, b, kv_head, key, i));
    }
    score = report(ScoreStage::scaled, key, unfused(score * shape.scale));
    const double cap = shape.how.softcap;
    score = report(ScoreStage::capped, key,
                   cap > 0 ? (cap * portable::tanh(score / cap)).value : score);
    const bool is_replaced =
        bias(key) == -HUGE_VAL &&
        (shape.hides_keys() || replaced[shape.replaced.offset(b, head, query, key)] == -HUGE_VAL);
    weights[key] = report(ScoreStage::masked, key, is_replaced ? -HUGE_VAL : score + bias(key));
    largest = std::fmax(largest, weights[key]);
  }
  double total = 0;
  for (Index key = 0; key < shape.keys; ++key) {
    weights[key] = weights[key] == -HUGE_VAL ? 0 : portable::exp(weights[key] - largest).value;
    total += weights[key];
  }

  const bool has_zero_weights =
      shape.hides_keys() ? total == 0
                         : shape.how.form == AttentionForm::nan_weights_zeroed && !(total > 0);

  double* sums = weights + shape.keys;
  for (Index i = 0; i < shape.v.size(); ++i) {
    sums[i] = 0;
  }
  for (Index key = 0; key < shape.keys; ++key) {
    const double weight =
        report(ScoreStage::weights, key, has_zero_weights ? 0 : weights[key] / total);
    for (Index i = 0, size = is_hidden(key) ? 0 : shape.v.size(); i < size; ++i) {
      sums[i] += unfused(weight * cached(call, shape.v, b, kv_head, key, i));
    }
  }
  for (Index i = 0; i < shape.v.size(); ++i) {
    set_value_at(y.desc.dtype(), y.data, Heads{y.desc, shape.q.count}.offset(b, head, query, i),
                 sums[i]);
  }
}

inline RunStatus run_attention(const Call& call) noexcept {
  using namespace attention_output;
  const AttentionShape shape{call};
  if (const RunStatus status = shape.check_lengths(call); !status.ok()) {
    return status;
  }
  write_present(call, shape.k, call.outputs[present_k]);
  write_present(call, shape.v, call.outputs[present_v]);
  const bool is_empty = call.output(y).count() == 0 && call.output(scores).count() == 0;
  const bool in_order = is_ordered(call, call.output(y).dtype()) && !call.output(scores).present();
  for (Index b = 0; !is_empty && b < shape.batch; ++b) {
    for (Index head = 0; head < shape.q.count; ++head) {
      for (Index query = 0; query < shape.q.tokens(); ++query) {
        (in_order ? attend_in_order : attend)(call, shape, b, head, query);
      }
    }
  }
  return {};
}

inline void plan_attention(const Problem& problem, KernelPlan& plan) {
  const AttentionShape shape{problem};
  plan.workspace_bytes = checked_product(shape.keys + shape.v.size(), sizeof(double));
}

inline constexpr Kernel attention{
    .name = "attention.any.reference",
    .backend = "reference",
    .plan = plan_attention,
    .run = run_attention,
};

}  // namespace weft::detail::reference
