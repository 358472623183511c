// Layer norm and RMS norm as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/norm/ordered_moments.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

template <Norm kind>
RunStatus run_norm(const Call& call) noexcept {
  using namespace norm_operand;
  const LayerNormShape shape{call};
  const DType type = call.input(0).dtype();
  const Index length = shape.line.count();
  const Input in{call, 0};
  const Input scales{call, 1, 1};
  const Input biases{call, 2, -0.0};
  const Input residuals{call, 3, -0.0};

  for (Index line = 0; line < shape.lines.count(); ++line) {
    const Offsets<8> start = shape.lines.at(line);
    const auto element = [&](Index i) {
      const Offsets<8> at = shape.line.at(i);
      const double value = in[start[x] + at[x]] + residuals[start[residual] + at[residual]];
      return type == DType::f64 ? value : static_cast<float>(value);
    };
    // N is Real or Lane. The product with the scale is rounded before the bias is added, so it
    // makes no difference whether a graph's Mul and Add were fused into the norm.
    const auto normalise = [&]<class N>(N estimate, N correction, N variance) {
      const N inverse = 1 / sqrt(variance + call.attributes<LayerNormAttributes>().epsilon);
      for (Index i = 0; i < length; ++i) {
        const Offsets<8> at = shape.line.at(i);
        const double given = element(i);
        const N value =
            (given - estimate - correction) * inverse * scales[start[scale] + at[scale]] +
            biases[start[bias] + at[bias]];
        set_value_at(type, call.outputs[0].data, start[y] + at[y], value.value);
        if (call.output(3).present()) {
          set_value_at(type, call.outputs[3].data, start[sum] + at[sum], given);
        }
      }
      if (auto* means = call.output_data<float>(1)) {
        means[start[mean]] =
            static_cast<float>((kind == Norm::layer ? estimate + correction : variance).value);
      }
      if (auto* inverses = call.output_data<float>(2)) {
        inverses[start[inverse_deviation]] = static_cast<float>(inverse.value);
      }
    };
    if (is_ordered(call, type)) {
      const OrderedMoments<Lane> moments{maths::ScalarLine{length, element}, kind == Norm::layer};
      normalise(moments.estimate, moments.correction, moments.variance);
      continue;
    }

    Real centre;
    for (Index i = 0; kind == Norm::layer && i < length; ++i) {
      centre = centre + element(i);
    }
    centre = kind == Norm::layer ? centre / static_cast<double>(length) : 0;
    Real squares;
    for (Index i = 0; i < length; ++i) {
      squares = squares + (element(i) - centre) * (element(i) - centre);
    }
    normalise(centre, Real{}, squares / static_cast<double>(length));
  }
  return {};
}

template <Norm kind>
inline constexpr Kernel norm{
    .name = kind == Norm::layer ? "layer_norm.any.reference" : "rms_norm.any.reference",
    .backend = "reference",
    .run = run_norm<kind>,
};

}  // namespace weft::detail::reference
