// Batch norm as a plain loop: the definition of right.
#pragma once

#include <cmath>

#include <weft/ops/norm/batch_norm.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline RunStatus run_batch_norm(const Call& call) noexcept {
  const auto& [epsilon, activation] = call.attributes<BatchNormAttributes>();
  const Loop<3> loop = batch_norm_loop(call);
  for (Index i = 0; i < loop.count(); ++i) {
    const Offsets<3> at = loop.at(i);
    const auto of_channel = [&](std::size_t input) {
      return Input{call, input}[at[2] * call.input(input).stride(0)];
    };
    if (call.is_reproducible()) {
      const Lane factor = of_channel(1) / sqrt(Lane{of_channel(4)} + epsilon);
      const Lane centred = Lane{call.input_data<float>(0)[at[0]]} - of_channel(3);
      call.output_data<float>(0)[at[1]] =
          activation.in_fp32(multiply_add(centred, factor, of_channel(2)).value);
      continue;
    }
    const double normal =
        (call.input_data<float>(0)[at[0]] - of_channel(3)) / std::sqrt(of_channel(4) + epsilon);
    call.output_data<float>(0)[at[1]] =
        static_cast<float>(activation(normal * of_channel(1) + of_channel(2)));
  }
  return {};
}

inline constexpr Kernel batch_norm{
    .name = "batch_norm.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_batch_norm,
};

}  // namespace weft::detail::reference
