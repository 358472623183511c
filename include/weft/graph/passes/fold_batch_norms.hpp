// Moves a batch norm into the weights and the bias of the convolution before it. A frozen one is
// often written as a Mul and an Add: the Mul is folded here, and the Add becomes an epilogue.
#pragma once

#include <algorithm>
#include <optional>

#include <weft/graph/rewriter.hpp>
#include <weft/ops/conv/conv_folding.hpp>

namespace weft::detail {

WEFT_COLD inline bool convolves(const Node& node) {
  return node.is(conv_contract) || node.is(conv_transpose_contract);
}

/// Of a batch norm node that has no activation, and whose statistics are constant, fit this many
/// channels of FP32 and come to a finite scale and shift.
WEFT_COLD inline std::optional<Affine> affine_of(Node& norm, Index channels,
                                                 const NodeInput& offset = {}) {
  const auto fits = [&](const NodeInput& vector) {
    return vector.constant != nullptr &&
           can_hold(vector.constant->source().desc(), {DType::f32, {channels}});
  };
  const auto& [epsilon, activation] = norm.attributes_as<BatchNormAttributes>();
  if (!std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), fits) || !(epsilon >= 0) ||
      !activation.is_identity() || (offset.present() && !fits(offset))) {
    return {};
  }
  const auto vector = [&](std::size_t i) { return norm.inputs[i].constant->source(); };
  Affine affine{"batch_norm",
                {vector(1), vector(2), vector(3), vector(4), epsilon},
                {DType::f32, {1, channels}},
                offset.present() ? offset.constant->operand() : Operand{}};
  if (!affine.is_finite()) {
    return {};
  }
  return affine;
}

/// Of a Mul by a constant that has a factor for each channel of an image with `rank` axes.
WEFT_COLD inline std::optional<Affine> affine_of_factors(const NodeInput& factors, int rank,
                                                         Index channels, const NodeInput& offset) {
  const TensorDesc desc =
      factors.constant != nullptr ? factors.constant->source().desc() : TensorDesc{};
  const bool fits_offset =
      !offset.present() || (offset.constant != nullptr &&
                            can_hold(offset.constant->source().desc(), {DType::f32, {channels}}));
  if (desc.dtype() != DType::f32 || desc.rank() > rank || desc.count() != channels ||
      desc.size(1 - rank) != channels || !fits_offset) {
    return {};
  }
  const float numbers[] = {0, 1};
  const InputView zeros{&numbers[0], TensorDesc{DType::f32, {channels}, Strides{0}}};
  const InputView ones{&numbers[1], zeros.desc()};
  const InputView scale{factors.constant->source().data(),
                        reshaped(desc, {channels}, Layout::plain)};
  Affine affine{"mul",
                {scale, zeros, zeros, ones, 0},
                {DType::f32, {1, channels}},
                offset.present() ? offset.constant->operand() : Operand{}};
  return affine.is_finite() ? std::optional{std::move(affine)} : std::nullopt;
}

/// No shapes are known yet. What does not fit is left for its contract to refuse.
WEFT_COLD inline void fold_batch_norms(Rewriter& rewriter, Node& node) {
  const bool is_mul = node.is(function_contract<Function::mul>);
  const std::size_t which = is_mul && node.inputs[0].constant != nullptr ? 1 : 0;
  Node* conv =
      is_mul || node.is(batch_norm_contract) ? rewriter.sole_producer(node.inputs[which]) : nullptr;
  if (conv == nullptr || !convolves(*conv) ||
      (is_mul && node.inputs[1 - which].constant == nullptr) ||
      conv->inputs[ConvInput::w].constant == nullptr) {
    return;
  }
  // What follows the bias would come between the two.
  if (conv->inputs[ConvInput::residual].present() || conv->inputs[ConvInput::scale].present() ||
      conv->inputs[ConvInput::shift].present() ||
      !conv->attributes_as<ConvAttributes>().activation.is_identity()) {
    return;
  }
  const InputView w = conv->inputs[ConvInput::w].constant->source();
  const Index groups = conv->attributes_as<ConvAttributes>().groups;
  if (w.desc().dtype() != DType::f32 || w.desc().rank() < 3 || w.desc().rank() > 5 ||
      w.count() == 0 || groups < 1 || w.desc().size(0) % groups != 0 ||
      !rewriter.can_afford(conv->inputs[ConvInput::w])) {
    return;
  }
  const bool is_transposed = conv->is(conv_transpose_contract);
  const Index channels = is_transposed ? w.desc().size(1) * groups : w.desc().size(0);
  const NodeInput& bias = conv->inputs[ConvInput::bias];
  if (const auto affine =
          is_mul ? affine_of_factors(node.inputs[1 - which], w.desc().rank(), channels, bias)
                 : affine_of(node, channels, bias)) {
    AnyTensor scaled{w};
    Operand operands[] = {{}, scaled.desc()};
    if (!scale_filters({{operands, {}, conv->attributes.data()}, is_transposed},
                       affine->scale.data(), static_cast<float*>(scaled.data()))) {
      return;
    }
    Node fused = *conv;
    fused.inputs[ConvInput::w] = constant_of(std::move(scaled));
    if (!is_mul || bias.present()) {
      fused.inputs[ConvInput::bias] = constant_of(AnyTensor{affine->shift});
    }
    rewriter.replace(node, std::move(fused));
  }
}

}  // namespace weft::detail
