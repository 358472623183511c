// Softmax as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/ops/softmax.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

inline RunStatus run_softmax(const Call& call) noexcept {
  const SoftmaxShape shape{call};
  const auto [length, strides] = shape.line;

  for (Index line = 0; line < shape.lines.count(); ++line) {
    const Offsets<2> start = shape.lines.at(line);
    const float* x = call.input_data<float>(0) + start[0];
    float* y = call.output_data<float>(0) + start[1];

    double largest = -HUGE_VAL;
    for (Index i = 0; i < length; ++i) {
      largest = std::fmax(largest, x[i * strides[0]]);
    }
    double sum = 0;
    for (Index i = 0; i < length; ++i) {
      sum += std::exp(x[i * strides[0]] - largest);
    }
    for (Index i = 0; i < length; ++i) {
      y[i * strides[1]] = static_cast<float>(std::exp(x[i * strides[0]] - largest) / sum);
    }
  }
  return {};
}

inline constexpr Kernel softmax{
    .name = "softmax.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_softmax,
};

}  // namespace weft::detail::reference
