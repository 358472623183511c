// Every operator, to list them and to call one by name.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/attention.hpp>
#include <weft/batch_norm.hpp>
#include <weft/block_matmul.hpp>
#include <weft/cdist.hpp>
#include <weft/conv.hpp>
#include <weft/copy.hpp>
#include <weft/dft.hpp>
#include <weft/einsum.hpp>
#include <weft/elementwise.hpp>
#include <weft/evaluate.hpp>
#include <weft/families.hpp>
#include <weft/group_norm.hpp>
#include <weft/im2col.hpp>
#include <weft/layer_norm.hpp>
#include <weft/maths.hpp>
#include <weft/matmul.hpp>
#include <weft/matmul_integer.hpp>
#include <weft/ops/copy/family.hpp>
#include <weft/ops/select/family.hpp>
#include <weft/ops/shape/range.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/pool.hpp>
#include <weft/quantize.hpp>
#include <weft/quantized.hpp>
#include <weft/rearrange.hpp>
#include <weft/recurrent.hpp>
#include <weft/reduce.hpp>
#include <weft/registry/eager.hpp>
#include <weft/reorder.hpp>
#include <weft/resample.hpp>
#include <weft/rotary_embedding.hpp>
#include <weft/scatter.hpp>
#include <weft/select.hpp>
#include <weft/softmax.hpp>
#include <weft/tree_ensemble.hpp>

namespace weft {

/// Runs any operator that has kernels. Operands are in the contract's order; optional ones may be
/// left off the end, or passed as `{}`. `attributes` is the operator's own struct.
inline void call(const Context& context, const Operator& op, const std::vector<InputView>& inputs,
                 const std::vector<OutputView>& outputs, const Attributes& attributes = {}) {
  const Contract& contract = *op.contract;
  detail::check_has_kernels(contract);
  detail::check_operand_counts(contract, inputs.size(), outputs.size());
  const Attributes checked = detail::checked_attributes(contract, attributes);
  std::vector<detail::Operand> all_inputs(detail::operand_count(contract.inputs, inputs.size()));
  std::vector<detail::Operand> all_outputs(detail::operand_count(contract.outputs, outputs.size()));
  std::copy(inputs.begin(), inputs.end(), all_inputs.begin());
  std::copy(outputs.begin(), outputs.end(), all_outputs.begin());
  detail::call_once(context, op, checked.data(), all_inputs, all_outputs);
}

/// Plans the first output of any operator that has kernels. An absent `output` means a contiguous
/// one.
inline Plan plan(ContextRef context, const Operator& op, const std::vector<TensorDesc>& inputs,
                 const Attributes& attributes = {}, const TensorDesc& output = {}) {
  detail::check_has_kernels(*op.contract);
  detail::check_operand_counts(*op.contract, inputs.size(), 1);
  detail::PlannedCall planned{context, op, attributes, inputs.size()};
  std::copy(inputs.begin(), inputs.end(), planned.call().inputs.begin());
  return {context, std::move(planned), output};
}

inline namespace WEFT_FRONT {

/// The operators added to the context's registry, then the built-in ones that have kernels.
inline std::vector<Operator> operators(const Context& context) {
  std::vector<Operator> all = context.registry().operators();
  for (const Operator& op : all_families().operators()) {
    if (!op.kernels.empty()) {
      all.push_back(op);
    }
  }
  return all;
}

/// It also finds compositions and views.
inline Operator find_operator(const Context& context, std::string_view name) {
  const std::vector<Operator> own = context.registry().operators();
  const Operator* found = detail::find_named(own, name);
  found = found != nullptr ? found : all_families().find(name);
  if (found == nullptr) {
    detail::refuse_name(name, operators(context));
  }
  return *found;
}

/// It also runs a composition, whose intermediate results it allocates.
inline void call(const Context& context, std::string_view name,
                 const std::vector<InputView>& inputs, const std::vector<OutputView>& outputs,
                 const Attributes& attributes = {}) {
  const Operator op = find_operator(context, name);
  if (op.contract->compose != nullptr || op.contract->is_view) {
    return detail::EagerComposer{context, all_families()}.call(*op.contract, inputs, outputs,
                                                               attributes);
  }
  weft::call(context, op, inputs, outputs, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
