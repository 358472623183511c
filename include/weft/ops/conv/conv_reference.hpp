// Convolution and its transpose as plain loops: the definition of right.
#pragma once

#include <weft/ops/conv/conv.hpp>
#include <weft/ops/conv/conv_in_order.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// The position in x that a tap joins to an output, or -1 if there is none.
template <bool transposed>
WEFT_INLINE Index joined_position(const Window& window, Index size, Index output, Index tap) {
  Index position = window.source(output, tap);
  if (transposed) {
    const Index distance = output - window.source(0, tap);
    position = distance % window.stride == 0 ? distance / window.stride : -1;
  }
  return position < size ? position : -1;
}

/// The sum of products for one output, from the first channel of its group and its own filter.
template <bool transposed>
double window_sum(const ConvShape& shape, const float* x, const float* w, const Index (&at)[3]) {
  const Extent(&taps)[3] = shape.w.along;
  const Index channels = shape.w.input.size;
  double sum = 0;
  for (Index i = 0; i < taps[0].size; ++i) {
    const Index d = joined_position<transposed>(shape.slices(), shape.x.slice().size, at[0], i);
    for (Index j = 0; j < taps[1].size; ++j) {
      const Index h = joined_position<transposed>(shape.rows(), shape.x.row().size, at[1], j);
      for (Index k = 0; k < taps[2].size; ++k) {
        const Index c =
            joined_position<transposed>(shape.columns(), shape.x.column().size, at[2], k);
        const bool found = d >= 0 && h >= 0 && c >= 0;
        const Index pixel = found ? shape.x.offset(0, 0, d, h, c) : 0;
        const Index tap = i * taps[0].stride + j * taps[1].stride + k * taps[2].stride;
        for (Index input = 0; input < channels && (found || !transposed); ++input) {
          const double value = found ? x[pixel + input * shape.x.channel.stride] : 0;
          sum += value * w[tap + input * shape.w.input.stride];
        }
      }
    }
  }
  return sum;
}

template <bool transposed>
RunStatus run_conv(const Call& call) noexcept {
  const ConvShape shape{call, transposed};
  const Image& y = shape.y;
  const Activation activation = call.attributes<ConvAttributes>().activation;
  const Input residual{call, ConvInput::residual, -0.0};
  const auto of_channel = [&](std::size_t input, Index channel, double if_absent) {
    return Input{call, input, if_absent}[channel * call.input(input).stride(0)];
  };

  for (Index plane = 0; plane < y.batch.size * y.channel.size; ++plane) {
    const Index image = plane / y.channel.size;
    const Index channel = plane % y.channel.size;
    const Index group = channel / shape.w.output.size;
    const bool empty = call.input(0).count() == 0;
    const float* x = call.input_data<float>(0) +
                     (empty ? 0 : shape.x.offset(image, group * shape.w.input.size, 0, 0, 0));
    const float* w =
        call.input_data<float>(1) +
        (shape.w.input.size == 0 ? 0 : shape.w.offset(group, channel % shape.w.output.size, 0, 0));
    const double bias = of_channel(ConvInput::bias, channel, -0.0);
    const double scale = of_channel(ConvInput::scale, channel, 1);
    const double shift = of_channel(ConvInput::shift, channel, -0.0);
    const auto result = [&](const Index(&at)[3]) {
      const double added = residual[shape.residual.offset(image, channel, at[0], at[1], at[2])];
      if (call.is_reproducible()) {
        const Lane sum = ordered_window_sum(shape, transposed, x, w, at) + bias + added;
        return multiply_add(Lane{activation.in_fp32(sum.value)}, scale, shift).value;
      }
      const double sum = window_sum<transposed>(shape, x, w, at) + bias + added;
      return static_cast<float>(activation(sum) * scale + shift);
    };
    for (Index d = 0; d < y.slice().size; ++d) {
      for (Index h = 0; h < y.row().size; ++h) {
        for (Index c = 0; c < y.column().size; ++c) {
          call.output_data<float>(0)[y.offset(image, channel, d, h, c)] = result({d, h, c});
        }
      }
    }
  }
  return {};
}

inline const char* declines_conv(const Problem& problem) {
  const bool empty = problem.input(0).count() == 0 || problem.output(0).count() == 0;
  return empty || problem.attributes<ConvAttributes>().algorithm == ConvAlgorithm::automatic
             ? unless_f32(problem)
             : "another algorithm was asked for";
}

inline constexpr Kernel conv{
    .name = "conv.f32.reference",
    .backend = "reference",
    .declines = declines_conv,
    .run = run_conv<false>,
};

inline constexpr Kernel conv_transpose{
    .name = "conv_transpose.f32.reference",
    .backend = "reference",
    .declines = declines_conv,
    .run = run_conv<true>,
};

}  // namespace weft::detail::reference
