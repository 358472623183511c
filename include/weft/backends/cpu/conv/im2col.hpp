// The im2col operator, which copies each window of an image into a matrix. It makes the same copies
// as the convolution algorithm of that name in gemm.hpp, but its matrix is the result.
#pragma once

#include <weft/backends/cpu/conv/staging.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/conv/im2col.hpp>

namespace weft::detail::WEFT_TARGET {

struct Im2colPlan {
  Im2colShape shape;
  Index rows;  ///< The rows of windows in all the slices of all the images. Threads share them.
  int parts;
};

/// y is written in blocks of about this size, so that a block and its part of x stay in L2 from
/// the first tap to the last.
inline constexpr Index im2col_block_floats = 1 << 15;

inline RunStatus run_im2col_call(const Call& call) noexcept {
  const auto& plan = call.plan.state<Im2colPlan>();
  const Im2colShape& shape = plan.shape;
  const Index slices = shape.windows[slice_axis].outputs();
  const Index rows = shape.windows[row_axis].outputs();
  const Index columns = shape.windows[column_axis].outputs();
  const PixelAxes strides{shape.channel_stride, columns * shape.window_stride, shape.window_stride};
  // With channels first, a few channels of many rows give the longest contiguous lines.
  const Index channels = shape.x.channel.size;
  const Index block_channels = shape.channel_stride == 1 ? channels : smaller(channels, 4);
  parallel_for(call.executor, plan.parts, plan.rows, [&](Index begin, Index end, int /*part*/) {
    while (begin < end) {
      const Index image = begin / (rows * slices);
      const Index slice = begin / rows % slices;
      const Index row = begin % rows;
      const Index most_rows =
          larger(1, im2col_block_floats / (columns * block_channels * shape.taps));
      const Index block_rows = smaller(most_rows, smaller(end - begin, rows - row));
      float* y = call.output_data<float>(0) + image * call.output(0).stride(0) +
                 begin % (rows * slices) * strides.row;
      for (Index channel = 0; channel < channels; channel += block_channels) {
        const WindowRange range{.image = image,
                                .channels = {channel, smaller(block_channels, channels - channel)},
                                .slice = slice,
                                .rows = {row, block_rows},
                                .columns = {0, columns}};
        stage_windows(call.input_data<float>(0), shape.x, shape.windows, range,
                      y + channel * strides.channel, strides, shape.tap_stride);
      }
      begin += block_rows;
    }
  });
  return {};
}

inline void plan_im2col(const Problem& problem, KernelPlan& plan) {
  constexpr double cycles_per_element = 0.3;
  const Im2colShape shape{problem};
  const Index count = problem.output(0).count();
  const Index rows =
      count == 0 ? 0
                 : shape.x.batch.size * shape.window_count / shape.windows[column_axis].outputs();
  const double cycles = cycles_per_element * static_cast<double>(count);
  plan.emplace<Im2colPlan>(shape, rows, parts_for(plan.threads, rows, cycles));
}

inline constexpr KernelName im2col_name = cpu_name("im2col.f32.taps");
inline constexpr Kernel im2col_kernels[] = {exact_kernel(
    im2col_name, {.declines = declines_other_types, .plan = plan_im2col, .run = run_im2col_call})};

}  // namespace weft::detail::WEFT_TARGET
