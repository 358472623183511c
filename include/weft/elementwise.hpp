// Addition, ReLU, and bias with ReLU. ops/elementwise.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/backends/reference/elementwise.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/elementwise.hpp>
#endif

namespace weft {

inline namespace WEFT_FRONT {

inline Operator add_operator() {
  return WEFT_BUILTIN_OPERATOR(add);
}

inline Operator relu_operator() {
  return WEFT_BUILTIN_OPERATOR(relu);
}

inline Operator bias_relu_operator() {
  return WEFT_BUILTIN_OPERATOR(bias_relu);
}

inline void add(const Context& context, const InputView& a, const InputView& b,
                const OutputView& y) {
  detail::Operand inputs[] = {a, b};
  detail::Operand outputs[] = {y};
  detail::call_once(context, add_operator(), nullptr, inputs, outputs);
}

inline void add(const InputView& a, const InputView& b, const OutputView& y) {
  add(Context{}, a, b, y);
}

inline void relu(const Context& context, const InputView& x, const OutputView& y) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, relu_operator(), nullptr, inputs, outputs);
}

inline void relu(const InputView& x, const OutputView& y) {
  relu(Context{}, x, y);
}

inline void bias_relu(const Context& context, const InputView& x, const InputView& bias,
                      const OutputView& y, const BiasReluAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, bias};
  detail::Operand outputs[] = {y};
  detail::call_once(context, bias_relu_operator(), &attributes, inputs, outputs);
}

inline void bias_relu(const InputView& x, const InputView& bias, const OutputView& y,
                      const BiasReluAttributes& attributes = {}) {
  bias_relu(Context{}, x, bias, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
