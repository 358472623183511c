// Layer norm as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/backends/reference/input.hpp>
#include <weft/ops/layer_norm.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

inline RunStatus run_layer_norm(const Call& call) noexcept {
  using namespace norm_operand;
  const LayerNormShape shape{call};
  const Index length = shape.line.count();
  const Input in{call, 0};
  const Input scales{call, 1, 1};
  const Input biases{call, 2};

  for (Index line = 0; line < shape.lines.count(); ++line) {
    const Offsets<6> start = shape.lines.at(line);
    double centre = 0;
    for (Index i = 0; i < length; ++i) {
      centre += in[start[x] + shape.line.at(i)[x]];
    }
    centre /= static_cast<double>(length);

    double variance = 0;
    for (Index i = 0; i < length; ++i) {
      const double deviation = in[start[x] + shape.line.at(i)[x]] - centre;
      variance += deviation * deviation;
    }
    variance /= static_cast<double>(length);
    const double inverse = 1 / std::sqrt(variance + call.attributes<LayerNormAttributes>().epsilon);

    for (Index i = 0; i < length; ++i) {
      const Offsets<6> at = shape.line.at(i);
      double value = (in[start[x] + at[x]] - centre) * inverse;
      value *= scales[start[scale] + at[scale]];
      value += biases[start[bias] + at[bias]];
      set_value_at(call.output(0).dtype(), call.outputs[0].data, start[y] + at[y], value);
    }
    if (auto* means = call.output_data<float>(1)) {
      means[start[mean]] = static_cast<float>(centre);
    }
    if (auto* inverses = call.output_data<float>(2)) {
      inverses[start[inverse_deviation]] = static_cast<float>(inverse);
    }
  }
  return {};
}

inline constexpr Kernel layer_norm{
    .name = "layer_norm.any.reference",
    .backend = "reference",
    .run = run_layer_norm,
};

}  // namespace weft::detail::reference
