// Softmax along any axis. ops/softmax.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/backends/reference/softmax.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/softmax.hpp>
#endif

namespace weft {

inline namespace WEFT_FRONT {

inline Operator softmax_operator() {
  return WEFT_BUILTIN_OPERATOR(softmax);
}

inline void softmax(const Context& context, const InputView& x, const OutputView& y,
                    const SoftmaxAttributes& attributes = {}) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, softmax_operator(), &attributes, inputs, outputs);
}

inline void softmax(const InputView& x, const OutputView& y,
                    const SoftmaxAttributes& attributes = {}) {
  softmax(Context{}, x, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
