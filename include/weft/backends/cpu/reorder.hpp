// A change of layout, as transposes of blocks that stay in L1.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/pixels.hpp>
#include <weft/ops/reorder.hpp>

namespace weft::detail::WEFT_TARGET {

struct ReorderPlan {
  ReorderShape shape;
  int parts;
};

/// A block's lines are long enough for the processor to foresee, in both layouts.
inline constexpr Index reorder_channels = 32;
inline constexpr Index reorder_pixels = 256;

inline RunStatus run_reorder(const Call& call) noexcept {
  const auto& plan = call.plan.state<ReorderPlan>();
  const Loop<2>::Axis channels = plan.shape.channels;
  const Offsets<2> steps = plan.shape.pixels.inner().strides;
  const Axes from{channels.strides[0], 0, steps[0]};
  const Axes to{channels.strides[1], 0, steps[1]};
  const auto copy_run = [&](Offsets<2> at, Index length) {
    const Index some_pixels = divide_up(
        length, divide_up(length, reorder_pixels * divide_up(reorder_channels, channels.size)));
    const Index some_channels =
        round_up(divide_up(channels.size, larger(1, channels.size / reorder_channels)), lanes);
    for (Index pixel = 0; pixel < length; pixel += some_pixels) {
      for (Index c = 0; c < channels.size; c += some_channels) {
        copy_pixels(
            {smaller(some_channels, channels.size - c), 1, smaller(some_pixels, length - pixel)},
            call.input_data<float>(0) + at[0] + from.offset(c, 0, pixel), from,
            call.output_data<float>(0) + at[1] + to.offset(c, 0, pixel), to);
      }
    }
  };
  parallel_for(call.executor, plan.parts, channels.size == 0 ? 0 : plan.shape.pixels.count(),
               [&](Index begin, Index end, int /*part*/) {
                 plan.shape.pixels.for_each_run(begin, end, copy_run);
               });
  return {};
}

inline void plan_reorder(const Problem& problem, KernelPlan& plan) {
  const ReorderShape shape{problem};
  plan.emplace<ReorderPlan>(shape, parts_for(plan.threads, shape.pixels.count(),
                                             0.5 * static_cast<double>(problem.output(0).count())));
}

inline constexpr KernelName reorder_name = cpu_name("reorder.f32.transpose");
inline constexpr Kernel reorder_kernels[] = {cpu_kernel(
    reorder_name, {.declines = declines_other_types, .plan = plan_reorder, .run = run_reorder})};

}  // namespace weft::detail::WEFT_TARGET
