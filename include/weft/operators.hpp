// Every operator, to list them and to call one by name.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/attention.hpp>
#include <weft/batch_norm.hpp>
#include <weft/cdist.hpp>
#include <weft/conv.hpp>
#include <weft/copy.hpp>
#include <weft/elementwise.hpp>
#include <weft/evaluate.hpp>
#include <weft/group_norm.hpp>
#include <weft/im2col.hpp>
#include <weft/layer_norm.hpp>
#include <weft/matmul.hpp>
#include <weft/matmul_integer.hpp>
#include <weft/pool.hpp>
#include <weft/quantize.hpp>
#include <weft/reduce.hpp>
#include <weft/reorder.hpp>
#include <weft/rotary_embedding.hpp>
#include <weft/softmax.hpp>
#include <weft/tree_ensemble.hpp>

namespace weft {

/// Runs any operator. Operands are in the contract's order; optional ones may be left off the end,
/// or passed as `{}`. `attributes` is the operator's own struct.
inline void call(const Context& context, const Operator& op, const std::vector<InputView>& inputs,
                 const std::vector<OutputView>& outputs, const Attributes& attributes = {}) {
  const Contract& contract = *op.contract;
  detail::check_operand_counts(contract, inputs.size(), outputs.size());
  const Attributes checked = detail::checked_attributes(contract, attributes);
  std::vector<detail::Operand> all_inputs(detail::parameter_count(contract.inputs));
  std::vector<detail::Operand> all_outputs(detail::parameter_count(contract.outputs));
  std::copy(inputs.begin(), inputs.end(), all_inputs.begin());
  std::copy(outputs.begin(), outputs.end(), all_outputs.begin());
  detail::call_once(context, op, checked.data(), all_inputs, all_outputs);
}

/// Plans any operator's first output. An absent `output` means a contiguous one.
inline Plan plan(ContextRef context, const Operator& op, const std::vector<TensorDesc>& inputs,
                 const Attributes& attributes = {}, const TensorDesc& output = {}) {
  detail::check_operand_counts(*op.contract, inputs.size(), 1);
  detail::Step step{context, op, attributes};
  std::copy(inputs.begin(), inputs.end(), step.call().inputs.begin());
  return {context, std::move(step), output};
}

inline namespace WEFT_FRONT {

/// The operators added to the context's registry, then the built-in ones.
inline std::vector<Operator> operators(const Context& context) {
  std::vector<Operator> all = context.registry().operators();
  all.insert(all.end(), {matmul_operator(),
                         matmul_integer_operator(),
                         conv_operator(),
                         conv_transpose_operator(),
                         im2col_operator(),
                         max_pool_operator(),
                         average_pool_operator(),
                         batch_norm_operator(),
                         reorder_operator(),
                         bias_add_operator(),
                         bias_relu_operator(),
                         cast_operator(),
                         evaluate_operator(),
                         reduce_sum_operator(),
                         reduce_mean_operator(),
                         reduce_max_operator(),
                         reduce_min_operator(),
                         reduce_l2_operator(),
                         argmax_operator(),
                         argmin_operator(),
                         copy_operator(),
                         permute_operator(),
                         slice_operator(),
                         concat_operator(),
                         split_operator(),
                         gather_operator(),
                         pad_operator(),
                         log_softmax_operator(),
                         softmax_operator(),
                         layer_norm_operator(),
                         quantize_operator(),
                         dequantize_operator(),
                         dynamic_quantize_operator(),
                         rms_norm_operator(),
                         group_norm_operator(),
                         bias_gelu_operator(),
                         attention_operator(),
                         rotary_embedding_operator(),
                         cdist_operator(),
                         tree_ensemble_operator(),
                         tree_classifier_operator()});
  [&]<int... F>(std::integer_sequence<int, F...>) {
    all.insert(all.end(), {function_operator<static_cast<Function>(F)>()...});
  }(std::make_integer_sequence<int, detail::function_count>{});
  return all;
}

inline Operator find_operator(const Context& context, std::string_view name) {
  std::string known;
  for (const Operator& op : operators(context)) {
    if (name == op.contract->name) {
      return op;
    }
    detail::append(known, {known.empty() ? "" : ", ", op.contract->name});
  }
  fail({"there is no operator named \"", name, "\"; there are ", known});
}

inline void call(const Context& context, std::string_view name,
                 const std::vector<InputView>& inputs, const std::vector<OutputView>& outputs,
                 const Attributes& attributes = {}) {
  weft::call(context, find_operator(context, name), inputs, outputs, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
