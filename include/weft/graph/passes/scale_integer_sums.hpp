// Dynamic quantisation writes a layer as ConvInteger or MatMulInteger, a Cast to f32 and a Mul by
// the scales. This makes one step of them, with the same bits, to which fuse_epilogues can then
// add.
#pragma once

#include <utility>

#include <weft/graph/rewriter.hpp>
#include <weft/ops/quantize/matmul_integer.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>
#include <weft/ops/quantize/quantized_matmul.hpp>

namespace weft::detail {

/// A vector would broadcast along an image's rows, and not along its channels.
WEFT_COLD inline void guard_single_scale(const Problem& problem) {
  if (problem.input(QuantizedInput::w_scale).count() != 1) {
    fail({"quantized_conv: the factor is not one value"});
  }
}

WEFT_COLD inline void scale_integer_sums(Rewriter& rewriter, Node& node) {
  using In = QuantizedInput;
  for (std::size_t i = 0; i < 2 && node.is(function_contract<Function::mul>); ++i) {
    const NodeInput& factor = node.inputs[1 - i];
    const Node* cast = rewriter.sole_producer(node.inputs[i], cast_contract);
    const Node* sums = cast != nullptr ? rewriter.sole_producer(cast->inputs[0]) : nullptr;
    if (sums == nullptr || !factor.present()) {
      continue;
    }
    Node fused;
    if (sums->is(quantized_conv_contract) && !sums->inputs[In::w_scale].present()) {
      fused = *sums;
      fused.guard = guard_single_scale;
    } else if (sums->is(matmul_integer_contract)) {
      fused = rewriter.make(quantized_matmul_contract, {}, {sums->inputs[0], sums->inputs[1]});
      fused.inputs[In::x_zero] = sums->inputs[2];
      fused.inputs[In::w_zero] = sums->inputs[3];
    } else {
      continue;
    }
    fused.inputs[In::w_scale] = factor;
    if (rewriter.replace(node, std::move(fused))) {
      return;
    }
  }
}

}  // namespace weft::detail
