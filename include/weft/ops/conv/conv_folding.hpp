// Turns the batch norms around a convolution into its weights, bias, scale and shift.
#pragma once

#include <cmath>

#include <weft/core/tensor.hpp>
#include <weft/core/unfused.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/conv/conv.hpp>
#include <weft/ops/norm/batch_norm.hpp>

namespace weft::detail {

inline bool is_given(const BatchNorm& norm) {
  return norm.scale.desc().present() || norm.bias.desc().present() || norm.mean.desc().present() ||
         norm.variance.desc().present();
}

/// A batch norm of y + offset, as y * scale + shift.
struct Affine {
  Tensor<float> scale;
  Tensor<float> shift;

  Affine(const char* who, const BatchNorm& norm, const TensorDesc& y, const Operand& offset = {}) {
    const Operand vectors[] = {norm.scale, norm.bias, norm.mean, norm.variance};
    check_statistics(who, vectors, norm.epsilon, y);
    scale = Tensor<float>{norm.scale.shape()};
    shift = Tensor<float>{norm.scale.shape()};
    for (Index c = 0; c < scale.count(); ++c) {
      const auto at = [&](const Operand& vector) {
        return vector.desc.present()
                   ? value_at(vector.desc.dtype(), vector.data, c * vector.desc.stride(0))
                   : 0;
      };
      const double factor = at(vectors[0]) / std::sqrt(at(vectors[3]) + norm.epsilon);
      scale.data()[c] = static_cast<float>(factor);
      shift.data()[c] =
          static_cast<float>(unfused((at(offset) - at(vectors[2])) * factor) + at(vectors[1]));
    }
  }

  /// If not, as with a variance of 0, y * scale + shift may be NaN where the norm is not.
  [[nodiscard]] bool is_finite() const {
    bool all = true;
    for (Index c = 0; c < scale.count(); ++c) {
      all = all && std::isfinite(scale.data()[c]) && std::isfinite(shift.data()[c]);
    }
    return all;
  }
};

/// Multiplies each output channel's weights by its factor. It gives whether all are then finite.
inline bool scale_filters(const Filters& w, const float* factors, float* weights) {
  bool are_finite = true;
  for (Index channel = 0; channel < w.group.size * w.output.size; ++channel) {
    for (Index tap = 0; tap < w.taps(); ++tap) {
      const Index first = w.offset(channel / w.output.size, channel % w.output.size, 0, tap);
      for (Index input = 0; input < w.input.size; ++input) {
        float& weight = weights[first + input * w.input.stride];
        weight *= factors[channel];
        are_finite &= std::isfinite(weight);
      }
    }
  }
  return are_finite;
}

/// Changes a convolution's inputs to take in two batch norms, and holds the tensors that it makes.
class FoldedNorms {
 public:
  /// `before` comes ahead of the residual and the activation, and `after` follows them.
  FoldedNorms(const Contract& contract, const Problem& problem, const BatchNorm& before,
              const BatchNorm& after) {
    if (!is_given(before) && !is_given(after)) {
      return;
    }
    const TensorDesc y = infer_output(contract, problem, 0);
    if (y.dtype() != DType::f32) {
      return;  // No kernel will accept it, and that refusal is the clearer.
    }
    const std::span<Operand> inputs = problem.inputs;
    if (is_given(before)) {
      Affine affine{join({contract.name, ": batch_norm"}).c_str(), before, y,
                    inputs[ConvInput::bias]};
      const Operand& w = inputs[ConvInput::w];
      w_ = Tensor<float>{TensorView<const float>{problem.input_data<float>(ConvInput::w), w.desc}};
      bias_ = std::move(affine.shift);
      inputs[ConvInput::w] = InputView{w_};
      inputs[ConvInput::bias] = InputView{bias_};
      scale_filters({problem, &contract == &conv_transpose_contract}, affine.scale.data(),
                    w_.data());
    }
    if (is_given(after)) {
      Affine affine{join({contract.name, ": batch_norm_after"}).c_str(), after, y};
      scale_ = std::move(affine.scale);
      shift_ = std::move(affine.shift);
      inputs[ConvInput::scale] = InputView{scale_};
      inputs[ConvInput::shift] = InputView{shift_};
    }
  }

 private:
  Tensor<float> w_;
  Tensor<float> bias_;
  Tensor<float> scale_;
  Tensor<float> shift_;
};

}  // namespace weft::detail
