// Runs an Expression that is known only at run time, in one pass over memory.
#pragma once

#include <weft/maths.hpp>
#include <weft/ops/elementwise/expression_text.hpp>

namespace weft {

inline namespace WEFT_FRONT {

/// Its attributes are the Expression. It compiles every Function, for FP32 and f64.
template <int Functions = detail::function_count>
Operator evaluate_operator() {
  return detail::WEFT_FRONT::builtin<detail::evaluate_contract,
                                     WEFT_CPU_KERNELS(evaluate_kernels<Functions>),
                                     detail::reference::evaluate<Functions>>();
}

/// The inputs are v0, v1, ...: tensors in braces, or a container of tensors or of views.
template <detail::ListOf<detail::InputRef> Inputs = detail::InputList,
          int Functions = detail::function_count>
void evaluate(const Context& context, const Expression& expression, const Inputs& inputs,
              const OutputView& y) {
  detail::check_operand_counts(detail::evaluate_contract, inputs.size(), 1);
  detail::Operand operands[detail::max_fused_inputs];
  detail::Operand* next = operands;
  for (const auto& input : inputs) {
    *next++ = InputView{input};
  }
  detail::Operand outputs[] = {y};
  detail::call_once(context, evaluate_operator<Functions>(), &expression, operands, outputs);
}

template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
void evaluate(const Expression& expression, const Inputs& inputs, const OutputView& y) {
  evaluate(Context{}, expression, inputs, y);
}

}  // namespace WEFT_FRONT
}  // namespace weft
