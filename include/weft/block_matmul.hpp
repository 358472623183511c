// Weights of 2 to 8 bits: quantising them, multiplying by them and gathering their rows.
// ops/quantize/block_matmul.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/quantize/block_matmul_reference.hpp>
#include <weft/ops/quantize/quantized_weights.hpp>
#include <weft/registry/plan.hpp>
#include <weft/registry/weights.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/quantize/block_gather.hpp>
#include <weft/backends/cpu/quantize/block_matmul.hpp>
#endif

namespace weft {

/// y = activation(a w^T + bias + residual)
struct BlockMatmulOptions {
  BlockActivations activations = BlockActivations::int8;
  InputView bias = {};      ///< Anything that broadcasts to y.
  InputView residual = {};  ///< Likewise, or y itself. A plan takes it anew in each run.
  Activation activation = {};
};

/// What pack_block_matmul() gives. Copies, plans and threads all share it.
struct PackedBlockWeights {
  MatmulWeights packed;
  WeightFormat format;
  Index depth = 0;
};

inline namespace WEFT_FRONT {

inline Operator block_matmul_operator() {
  return WEFT_BUILTIN_OPERATOR(block_matmul);
}

inline Operator block_gather_operator() {
  return WEFT_BUILTIN_OPERATOR(block_gather);
}

/// This packs the weights anew, which takes longer than a product of a few rows. Use a plan.
inline void block_matmul(const Context& context, const InputView& a, const QuantizedWeights& w,
                         const OutputView& y, const BlockMatmulOptions& options = {}) {
  const BlockMatmulAttributes attributes{w.format(), w.depth(), options.activations,
                                         options.activation};
  detail::Operand inputs[] = {a, w.bytes(), options.bias, options.residual, {}};
  detail::Operand outputs[] = {y};
  detail::call_once(context, block_matmul_operator(), &attributes, inputs, outputs);
}

inline void block_matmul(const InputView& a, const QuantizedWeights& w, const OutputView& y,
                         const BlockMatmulOptions& options = {}) {
  block_matmul(Context{}, a, w, y, options);
}

/// Copies w into the form that the kernels read, which is no larger. w is not needed afterwards.
inline PackedBlockWeights pack_block_matmul(const Context& context, const QuantizedWeights& w) {
  const BlockMatmulAttributes attributes{w.format(), w.depth()};
  return {{context, block_matmul_operator(), &attributes, w.bytes()}, w.format(), w.depth()};
}

/// Plans `run(a, y)`, or `run({a, residual}, y)`. The plan keeps a copy of the bias. Give `y` only
/// if the output will not be contiguous.
inline Plan plan_block_matmul(ContextRef context, const TensorDesc& a, const PackedBlockWeights& w,
                              const BlockMatmulOptions& options = {}, const TensorDesc& y = {}) {
  detail::PlannedCall step{
      context, w.packed.op(detail::block_matmul_contract),
      BlockMatmulAttributes{w.format, w.depth, options.activations, options.activation}};
  step.call().inputs[0] = a;
  step.set_constant(1, w.packed.constant());
  step.set_constant(2, detail::copy_constant(options.bias, context->options().allocator));
  step.call().inputs[3] = options.residual.desc();
  return {context, std::move(step), y};
}

/// y = the rows of w that `indices` names, as f32. A negative index counts from the end.
inline void block_gather(const Context& context, const QuantizedWeights& w,
                         const InputView& indices, const OutputView& y) {
  const BlockGatherAttributes attributes{w.format(), w.depth()};
  detail::Operand inputs[] = {indices, w.bytes()};
  detail::Operand outputs[] = {y};
  detail::call_once(context, block_gather_operator(), &attributes, inputs, outputs);
}

inline void block_gather(const QuantizedWeights& w, const InputView& indices, const OutputView& y) {
  block_gather(Context{}, w, indices, y);
}

/// y = all of w, as f32.
inline void dequantize_weights(const Context& context, const QuantizedWeights& w,
                               const OutputView& y) {
  block_gather(context, w, {}, y);
}

inline void dequantize_weights(const QuantizedWeights& w, const OutputView& y) {
  block_gather(Context{}, w, {}, y);
}

}  // namespace WEFT_FRONT
}  // namespace weft
