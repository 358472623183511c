// The element-wise operators as one plain loop: the definition of right.
#pragma once

#include <weft/ops/activation.hpp>
#include <weft/ops/elementwise.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

template <Loop<3> (*make_loop)(const Problem&), double (*function)(double, double)>
RunStatus run_elementwise(const Call& call) noexcept {
  const Loop<3> loop = make_loop(call);
  const auto* first = call.input_data<float>(0);
  const auto* second = call.input_data<float>(call.inputs.size() - 1);
  auto* y = call.output_data<float>(0);
  for (Index i = 0; i < loop.count(); ++i) {
    const Offsets<3> at = loop.at(i);
    y[at[2]] = static_cast<float>(function(first[at[0]], second[at[1]]));
  }
  return {};
}

inline double add_values(double a, double b) {
  return a + b;
}

inline double relu_value(double x, double /*unused*/) {
  return Activation{Relu{}}(x);
}

inline double bias_relu_value(double x, double bias) {
  return Activation{Relu{}}(x + bias);
}

inline constexpr Kernel add{
    .name = "add.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_elementwise<broadcast_loop, add_values>,
};

inline constexpr Kernel relu{
    .name = "relu.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_elementwise<broadcast_loop, relu_value>,
};

inline constexpr Kernel bias_relu{
    .name = "bias_relu.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_elementwise<bias_loop, bias_relu_value>,
};

}  // namespace weft::detail::reference
