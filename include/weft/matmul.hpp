// Matrix products. ops/matmul.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/backends/reference/matmul.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/plan.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/matmul.hpp>
#endif

namespace weft {

struct MatmulOptions {
  InputView bias = {};  ///< Anything that broadcasts to c.
  Activation activation = {};
};

/// What pack_matmul() gives. It never changes; copies, plans and threads all share it.
class MatmulWeights {
 public:
  MatmulWeights() = default;
  explicit MatmulWeights(detail::SharedConstant constant) : constant_{std::move(constant)} {}

  [[nodiscard]] const detail::SharedConstant& constant() const { return constant_; }

 private:
  detail::SharedConstant constant_;
};

inline namespace WEFT_FRONT {

inline Operator matmul_operator() {
  return WEFT_BUILTIN_OPERATOR(matmul);
}

/// c = activation(a b + bias). For a transposed operand, pass a permuted view.
inline void matmul(const Context& context, const InputView& a, const InputView& b,
                   const OutputView& c, const MatmulOptions& options = {}) {
  const MatmulAttributes attributes{.activation = options.activation};
  detail::Operand inputs[] = {a, b, options.bias};
  detail::Operand outputs[] = {c};
  detail::call_once(context, matmul_operator(), &attributes, inputs, outputs);
}

inline void matmul(const InputView& a, const InputView& b, const OutputView& c,
                   const MatmulOptions& options = {}) {
  matmul(Context{}, a, b, c, options);
}

/// Copies b into the form that the fastest kernel reads, once for every a. b is not needed
/// afterwards.
WEFT_ON_DEMAND
inline MatmulWeights pack_matmul(const Context& context, const InputView& b) {
  const MatmulAttributes attributes;
  detail::Operand inputs[] = {{}, b, {}};
  const Problem problem{inputs, {}, &attributes, context.options().precision};
  detail::SharedConstant weights{new detail::Constant{b, context.options().allocator}};
  for (const Kernel& kernel : context.registry().kernels(matmul_operator())) {
    if (kernel.unavailable == nullptr && kernel.packing != nullptr && kernel.packing->input == 1 &&
        weights->packed(*kernel.packing, problem) != nullptr) {
      break;
    }
  }
  weights->detach();
  return MatmulWeights{weights};
}

/// Plans `run(a, c)` with constant weights. The plan keeps a copy of the bias. Give `c` only if the
/// output will not be contiguous.
WEFT_ON_DEMAND
inline Plan plan_matmul(ContextRef context, const TensorDesc& a, const MatmulWeights& b,
                        const MatmulOptions& options = {}, const TensorDesc& c = {}) {
  detail::Step step{context, matmul_operator(), MatmulAttributes{.activation = options.activation}};
  step.call().inputs[0] = a;
  step.set_constant(1, b.constant());
  step.set_constant(2, detail::copy_constant(options.bias, context->options().allocator));
  return {context, std::move(step), c};
}

/// Plans `run({a, b}, c)`.
WEFT_ON_DEMAND
inline Plan plan_matmul(ContextRef context, const TensorDesc& a, const TensorDesc& b,
                        const MatmulOptions& options = {}, const TensorDesc& c = {}) {
  detail::Step step{context, matmul_operator(), MatmulAttributes{.activation = options.activation}};
  step.call().inputs[0] = a;
  step.call().inputs[1] = b;
  step.set_constant(2, detail::copy_constant(options.bias, context->options().allocator));
  return {context, std::move(step), c};
}

}  // namespace WEFT_FRONT
}  // namespace weft
