// Finds attention in the form that exporters write: softmax(q k^T) v, with a scale and masks in
// between, and perhaps with weights of NaN replaced by 0. The fused node keeps what those operators
// do with infinities and NaN, which is not what an Attention node does.
#pragma once

#include <cmath>
#include <vector>

#include <weft/graph/patterns.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/softmax/softmax.hpp>

namespace weft::detail {

/// Attention takes shorter masks than broadcasting does, and masks with more axes than q.
WEFT_COLD inline void guard_attention_mask(const Problem& problem) {
  const TensorDesc& mask = problem.input(attention_input::mask);
  if (mask.rank() > problem.input(attention_input::q).rank() ||
      (mask.size(-1) != 1 && mask.size(-1) != problem.input(attention_input::k).size(-2))) {
    fail({"attention: the mask does not broadcast"});
  }
}

/// It also takes fewer heads of k.
WEFT_COLD inline void guard_attention(const Problem& problem) {
  const TensorDesc& q = problem.input(attention_input::q);
  const TensorDesc& k = problem.input(attention_input::k);
  if (k.rank() != q.rank() || problem.input(attention_input::v).rank() != q.rank() ||
      (q.rank() == 4 && k.size(-3) != 1 && k.size(-3) != q.size(-3))) {
    fail({"attention: the shapes do not broadcast"});
  }
  guard_attention_mask(problem);
}

WEFT_COLD inline bool is_plain_product(Node* node) {
  if (node == nullptr || !node->is(matmul_contract) || node->inputs[2].present() ||
      node->inputs[3].present()) {
    return false;
  }
  const auto& attributes = node->attributes_as<MatmulAttributes>();
  return node->inputs[1].value != absent_value && !attributes.transpose_a &&
         !attributes.transpose_b && attributes.alpha == 1 && attributes.beta == 0 &&
         attributes.activation.is_identity();
}

WEFT_COLD inline Node* softmax_before(const Rewriter& rewriter, const NodeInput& weights) {
  if (const Node* where = rewriter.sole_producer(weights, function_contract<Function::where>)) {
    const Node* test = rewriter.producer(where->inputs[0]);
    Node* last = rewriter.producer(where->inputs[2]);
    const bool zeroes_nan = test != nullptr && test->is(function_contract<Function::is_nan>) &&
                            test->inputs[0].value == where->inputs[2].value &&
                            number_in(where->inputs[1]) == 0;
    return zeroes_nan && last != nullptr && last->is(softmax_contract<false>) ? last : nullptr;
  }
  return rewriter.sole_producer(weights, softmax_contract<false>);
}

/// Goes back from what the softmax reads to the product of q and k.
struct Scores {
  Node* product = nullptr;
  double scale = 1;
  const Node* where = nullptr;  ///< It replaces scores by -inf.
  std::size_t kept = 0;         ///< Which of its inputs the scores are.

  Scores(const Rewriter& rewriter, NodeInput source) {
    where = rewriter.sole_producer(source, function_contract<Function::where>);
    if (where != nullptr) {
      kept = number_in(where->inputs[1]) ? 2 : 1;
      source = number_in(where->inputs[3 - kept]) == -HUGE_VAL ? where->inputs[kept] : NodeInput{};
    }
    if (const Product scaled{rewriter, source}; scaled.factors.size() == 1) {
      Node* last = rewriter.sole_producer({scaled.factors[0]});
      product = is_plain_product(last) ? last : nullptr;
      scale = scaled.coefficient;
    }
  }
};

WEFT_COLD inline bool replace_by_attention(Rewriter& rewriter, Node& node, const NodeInput& scored,
                                           NodeInput mask) {
  const Scores scores{rewriter, scored};
  if (scores.product == nullptr) {
    return false;
  }
  NodeInput factors[] = {scores.product->inputs[0], scores.product->inputs[1]};
  double scale = scores.scale;
  for (NodeInput& factor : factors) {
    if (const Product scaled{rewriter, factor};
        scaled.factors.size() == 1 && scaled.factors[0] != absent_value) {
      factor = {scaled.factors[0]};
      scale *= scaled.coefficient;
    }
  }
  if (scale != 0 && !std::isnormal(static_cast<float>(scale))) {
    return false;  // Its factors may each fit in FP32, but the kernels apply it whole.
  }
  NodeInput replaced;
  if (scores.where != nullptr) {
    Node filled = *scores.where;
    filled.inputs[scores.kept] = {};
    filled.attributes_as<FunctionAttributes>().numbers[scores.kept] = 0;
    replaced = rewriter.prepare(std::move(filled));
    mask = mask.present() ? rewriter.prepare(rewriter.make(function_contract<Function::add>, {},
                                                           {replaced, mask}))
                          : replaced;
  }
  const bool zeroes_nan = !rewriter.producer(node.inputs[0])->is(softmax_contract<false>);
  const bool has_heads = rewriter.desc(factors[0]).rank() == 4;
  const PermuteAttributes swap{has_heads ? Dims{0, 1, 3, 2} : Dims{0, 2, 1}};
  const NodeInput k = rewriter.prepare(rewriter.make(permute_contract, swap, {factors[1]}));
  const AttentionAttributes attributes{
      .scale = scale,
      .heads = has_heads ? 0 : 1,
      .kv_heads = has_heads ? 0 : 1,
      .form = zeroes_nan ? AttentionForm::nan_weights_zeroed : AttentionForm::written_out};
  Node fused = rewriter.make(attention_contract, attributes,
                             {factors[0], k, node.inputs[1], mask, {}, {}, {}, replaced});
  fused.guard = guard_attention;
  return rewriter.replace(node, std::move(fused));
}

WEFT_COLD inline void recognise_attention(Rewriter& rewriter, Node& node) {
  Node* softmax = is_plain_product(&node) ? softmax_before(rewriter, node.inputs[0]) : nullptr;
  if (softmax == nullptr) {
    return;
  }
  const NodeInput scored = softmax->inputs[0];
  const TensorDesc desc = rewriter.desc(scored);
  if (from_start(softmax->attributes_as<SoftmaxAttributes>().axis, desc) != desc.rank() - 1) {
    return;
  }
  const Node* add = rewriter.sole_producer(scored, function_contract<Function::add>);
  if (add == nullptr) {
    replace_by_attention(rewriter, node, scored, {});
  } else if (has_both_operands(*add) &&
             !replace_by_attention(rewriter, node, add->inputs[0], add->inputs[1])) {
    replace_by_attention(rewriter, node, add->inputs[1], add->inputs[0]);
  }
}

}  // namespace weft::detail
