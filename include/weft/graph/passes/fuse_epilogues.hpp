// Moves a bias, a residual, an activation or a scale into the product, convolution or norm before
// it, where it costs no pass over memory. A norm also takes in the sum before it.
//
// A reshape between a product and its epilogue moves to before the product, if it only regroups the
// rows: reshape(a w) is reshape(a) w.
#pragma once

#include <algorithm>
#include <optional>

#include <weft/graph/passes/fold_batch_norms.hpp>
#include <weft/graph/rewriter.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/ops/elementwise/in_fp32.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/quantize/block_matmul.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>
#include <weft/ops/quantize/quantized_matmul.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

WEFT_COLD inline bool normalises(const Node& node) {
  return node.is(norm_contract<Norm::layer>) || node.is(norm_contract<Norm::rms>);
}

/// Whether a norm's fast kernels take it as a scale or a bias, and broadcast it as Mul and Add do.
WEFT_COLD inline bool is_along_lines(Node& norm, const NodeInput& source) {
  return norm.attributes_as<LayerNormAttributes>().last_axis == -1 && source.constant != nullptr &&
         source.constant->source().count() == source.constant->source().desc().size(-1);
}

WEFT_COLD inline bool is_requantizing(const Node& node) {
  return node.is_among({&quantized_conv_contract, &quantized_matmul_contract});
}

WEFT_COLD inline bool multiplies_matrices(const Node& node) {
  return node.is_among({&matmul_contract, &quantized_matmul_contract, &block_matmul_contract});
}

WEFT_COLD inline bool has_epilogue(const Node& node) {
  return multiplies_matrices(node) || convolves(node) ||
         node.is_among({&quantized_conv_contract, &batch_norm_contract}) || normalises(node);
}

/// Where a node that has applied nothing to its result yet would apply an activation, or null.
WEFT_COLD inline Activation* free_activation(Node& node) {
  Activation* activation = nullptr;
  if (is_requantizing(node) && (!node.inputs[QuantizedInput::w_scale].present() ||
                                node.inputs[QuantizedInput::y_scale].present())) {
    return nullptr;  // Its result is integers.
  }
  if (node.is_among({&matmul_contract, &quantized_matmul_contract})) {
    activation = &node.attributes_as<MatmulAttributes>().activation;
  } else if (node.is(block_matmul_contract)) {
    activation = &node.attributes_as<BlockMatmulAttributes>().activation;
  } else if (node.is(batch_norm_contract)) {
    activation = &node.attributes_as<BatchNormAttributes>().activation;
  } else if (node.is(quantized_conv_contract) ||
             (convolves(node) && !node.inputs[ConvInput::scale].present())) {
    activation = &node.attributes_as<ConvAttributes>().activation;
  }
  return activation != nullptr && activation->is_identity() ? activation : nullptr;
}

/// The node's function as an Activation, if it is one of these.
template <Function... choices>
std::optional<Activation> bind_if_among(const Node& node, Function function, double alpha,
                                        double beta) {
  decltype(&bound_among<Function::relu>) bind = nullptr;
  ((bind = function == choices ? bound_among<choices> : bind), ...);
  return bind != nullptr ? std::optional{Activation{bind(node.op.kernels, alpha, beta)}}
                         : std::nullopt;
}

/// What a node does to its first input, if that can be an Activation.
WEFT_COLD inline std::optional<Activation> as_activation(Node& node, Function function) {
  using enum Function;
  double numbers[2] = {};
  for (int i = 1; i < info_of(function).arity(); ++i) {
    const std::optional<double> number =
        node.inputs[i].present() ? number_in(node.inputs[i])
                                 : node.attributes_as<FunctionAttributes>().numbers[i].value_or(
                                       info_of(function).defaults[i]);
    if (!number) {
      return {};
    }
    numbers[i - 1] = *number;
  }
  if (function == relu) {
    return Relu{};
  }
  if (const Clamp bounds{static_cast<float>(numbers[0]), static_cast<float>(numbers[1])};
      function == clamp) {
    const bool is_exact = bounds.low == numbers[0] && bounds.high == numbers[1];
    return is_exact && bounds.low <= bounds.high ? std::optional<Activation>{bounds} : std::nullopt;
  }
  return bind_if_among<leaky_relu, elu, gelu, gelu_tanh, swish, sigmoid, tanh, softplus,
                       hard_sigmoid, hard_swish, mish, selu, celu>(node, function, numbers[0],
                                                                   numbers[1]);
}

WEFT_COLD inline bool absorb_addend(Node& fused, const NodeInput& addend, const TensorDesc& desc,
                                    int rank) {
  if (normalises(fused)) {
    return is_along_lines(fused, addend) && !std::exchange(fused.inputs[2], addend).present();
  }
  if (free_activation(fused) == nullptr || fused.is(batch_norm_contract)) {
    return false;
  }
  // All their contracts have the bias and then the residual.
  NodeInput& bias = fused.inputs[ConvInput::bias];
  if (addend.constant != nullptr && !bias.present()) {
    if (fused.is(matmul_contract)) {
      bias = addend;
      fused.attributes_as<MatmulAttributes>().bias_scale = 1;
      return true;
    }
    const int channel_axis = multiplies_matrices(fused) ? -1 : 1 - rank;
    if (desc.count() == desc.size(channel_axis) && desc.count() > 1) {
      bias = {.constant = addend.constant->viewed_as(reshaped(desc, {-1}, Layout::plain))};
      return true;
    }
  }
  return !std::exchange(fused.inputs[ConvInput::residual], addend).present();
}

/// Makes `fused`, whose result `node` reads as input `which`, do that node's work as well.
WEFT_COLD inline bool absorb(Rewriter& rewriter, Node& fused, Node& node, std::size_t which) {
  const TensorDesc result = rewriter.desc(node.inputs[which]);
  const std::optional<Function> function = function_of(node);
  if (function == Function::add) {
    const NodeInput& other = node.inputs[1 - which];
    return other.present() && absorb_addend(fused, other, rewriter.desc(other), result.rank());
  }
  if (function == Function::mul) {
    const NodeInput& other = node.inputs[1 - which];
    return normalises(fused) && is_along_lines(fused, other) && !fused.inputs[2].present() &&
           !std::exchange(fused.inputs[1], other).present();
  }
  if (function && which == 0) {
    Activation* place = free_activation(fused);
    const std::optional<Activation> activation = as_activation(node, *function);
    if (place != nullptr && activation) {
      *place = *activation;
      return true;
    }
  }
  if (node.is(batch_norm_contract) && convolves(fused) &&
      !fused.inputs[ConvInput::scale].present() && rewriter.can_afford(node.inputs[1])) {
    if (const auto affine = affine_of(node, result.size(1))) {
      fused.inputs[ConvInput::scale] = constant_of(AnyTensor{affine->scale});
      fused.inputs[ConvInput::shift] = constant_of(AnyTensor{affine->shift});
      return true;
    }
  }
  return false;
}

/// Whether a product treats all its rows alike.
WEFT_COLD inline bool is_row_by_row(const Rewriter& rewriter, const Node& product) {
  const NodeInput& bias = product.inputs[2];
  return product.inputs[1].constant != nullptr && rewriter.desc(product.inputs[1]).rank() == 2 &&
         rewriter.desc(product.inputs[0]).rank() >= 2 && bias.value == absent_value &&
         rewriter.desc(bias).count() <= rewriter.desc(bias).size(-1) &&
         !product.inputs[3].present() && !product.attributes_as<MatmulAttributes>().transpose_a;
}

WEFT_COLD inline bool absorb_across_reshape(Rewriter& rewriter, Node& node, std::size_t which) {
  const Node* reshape = rewriter.sole_producer(node.inputs[which], reshape_view);
  const Node* copy =
      reshape != nullptr ? rewriter.sole_producer(reshape->inputs[0], copy_contract) : nullptr;
  const Node* product =
      copy != nullptr ? rewriter.sole_producer(copy->inputs[0], matmul_contract) : nullptr;
  if (product == nullptr || !is_row_by_row(rewriter, *product)) {
    return false;
  }
  const TensorDesc result = rewriter.desc(copy->inputs[0]);
  Node fused = *product;
  if (result.count() == 0 || !absorb(rewriter, fused, node, which)) {
    return false;
  }
  const auto& [shape, zero_is_size] = reshape->attributes_as<ReshapeAttributes>();
  const NodeInput dense = rewriter.prepare(rewriter.make(copy_contract, {}, {product->inputs[0]}));
  Node regroup{{&regroup_view}, RegroupAttributes{shape, zero_is_size, result.size(-1)}, {dense}};
  for (const auto& [operand, value] : reshape->shape_operands) {
    regroup.shape_operands.emplace_back(regroup_view.shape_operands, value);
  }
  fused.inputs[0] = rewriter.prepare(std::move(regroup));
  return rewriter.replace(node, std::move(fused));
}

/// BiasGelu after a product is two epilogues.
WEFT_COLD inline void absorb_bias_gelu(Rewriter& rewriter, Node& node) {
  const Node* product = rewriter.sole_producer(node.inputs[0]);
  Node gelu = rewriter.make(function_contract<Function::gelu>, {}, {node.inputs[0]});
  if (product == nullptr || !multiplies_matrices(*product) || node.inputs[1].constant == nullptr ||
      gelu.op.kernels.empty() || node.attributes_as<BiasAttributes>().axis != -1) {
    return;
  }
  if (Node fused = *product;
      absorb_addend(fused, node.inputs[1], rewriter.desc(node.inputs[1]), 1) &&
      absorb(rewriter, fused, gelu, 0)) {
    rewriter.replace(node, std::move(fused));
  }
}

WEFT_COLD inline void fuse_epilogues(Rewriter& rewriter, Node& node) {
  if (!is_floating(rewriter.desc({node.outputs[0]}).dtype())) {
    return;
  }
  if (node.is(biased_contract<Function::gelu>)) {
    return absorb_bias_gelu(rewriter, node);
  }
  const Node* sum = normalises(node) && !node.inputs[3].present()
                        ? rewriter.sole_producer(node.inputs[0], function_contract<Function::add>)
                        : nullptr;
  if (sum != nullptr && has_both_operands(*sum)) {
    Node fused = node;
    fused.inputs[0] = sum->inputs[0];
    fused.inputs[3] = sum->inputs[1];
    rewriter.replace(node, std::move(fused));
    return;
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* producer = rewriter.sole_producer(node.inputs[i]);
    if (producer != nullptr && has_epilogue(*producer)) {
      if (Node fused = *producer;
          absorb(rewriter, fused, node, i) && rewriter.replace(node, std::move(fused))) {
        return;
      }
    }
    if (absorb_across_reshape(rewriter, node, i)) {
      return;
    }
  }
}

/// For Precision::reproducible. A batch norm has other arithmetic as an epilogue, and a constant
/// that follows a residual would become a bias, which is added before it.
WEFT_COLD inline void fuse_epilogues_in_order(Rewriter& rewriter, Node& node) {
  const auto has_residual = [&](const NodeInput& input) {
    const Node* producer = rewriter.sole_producer(input);
    return producer != nullptr &&
           (multiplies_matrices(*producer) || convolves(*producer) || is_requantizing(*producer)) &&
           producer->inputs[ConvInput::residual].present();
  };
  const bool adds =
      node.is_among({&function_contract<Function::add>, &biased_contract<Function::gelu>});
  if (!node.is(batch_norm_contract) && !(adds && std::ranges::any_of(node.inputs, has_residual))) {
    fuse_epilogues(rewriter, node);
  }
}

}  // namespace weft::detail
