// Convolution as plain loops: the definition of right.
#pragma once

#include <weft/ops/conv.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

/// The sum of products under the window of one output.
inline double window_sum(const ConvShape& shape, const float* x, const float* w, Index image,
                         Index channel, Index row, Index column) {
  const Index first_input = channel / shape.group_outputs * shape.w.channel.size;
  double sum = 0;
  for (Index input = 0; input < shape.w.channel.size; ++input) {
    for (Index i = 0; i < shape.w.row.size; ++i) {
      for (Index j = 0; j < shape.w.column.size; ++j) {
        const Index top = shape.rows.source(row, i);
        const Index left = shape.columns.source(column, j);
        const double value =
            shape.x.holds(top, left) ? x[shape.x.offset(image, first_input + input, top, left)] : 0;
        sum += value * w[shape.w.offset(channel, input, i, j)];
      }
    }
  }
  return sum;
}

inline RunStatus run_conv(const Call& call) noexcept {
  const ConvShape shape{call};
  const Activation activation = call.attributes<ConvAttributes>().activation;
  const auto* x = call.input_data<float>(0);
  const auto* w = call.input_data<float>(1);
  const auto* bias = call.input_data<float>(2);
  auto* y = call.output_data<float>(0);

  for (Index image = 0; call.output(0).count() > 0 && image < shape.y.batch.size; ++image) {
    for (Index channel = 0; channel < shape.y.channel.size; ++channel) {
      const double offset = bias == nullptr ? 0 : bias[channel * shape.bias_stride];
      for (Index row = 0; row < shape.y.row.size; ++row) {
        for (Index column = 0; column < shape.y.column.size; ++column) {
          const double sum = offset + window_sum(shape, x, w, image, channel, row, column);
          y[shape.y.offset(image, channel, row, column)] = static_cast<float>(activation(sum));
        }
      }
    }
  }
  return {};
}

inline constexpr Kernel conv{
    .name = "conv.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_conv,
};

}  // namespace weft::detail::reference
