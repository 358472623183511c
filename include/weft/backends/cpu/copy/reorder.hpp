// Changes an image's layout, such as from NCHW to NHWC, as one strided copy.
#pragma once

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/copy/reorder.hpp>

namespace weft::detail::WEFT_TARGET {

inline void plan_reorder(const Problem& problem, KernelPlan& plan) {
  ReorderShape shape{problem};
  auto& copy = plan.emplace<StridedCopy>(size_of(problem.input(0).dtype()));
  copy.add_axis(shape.channels.size, shape.channels.strides[0], shape.channels.strides[1]);
  while (shape.pixels.rank() > 0) {
    const auto [size, strides] = shape.pixels.take_inner();
    copy.add_axis(size, strides[0], strides[1]);
  }
  copy.plan(plan.threads);
}

inline RunStatus run_reorder(const Call& call) noexcept {
  call.plan.state<StridedCopy>().run(call.executor, call.inputs[0].data, call.outputs[0].data);
  return {};
}

inline constexpr KernelName reorder_name = cpu_name("reorder.any.blocks");
inline constexpr Kernel reorder_kernels[] = {
    exact_kernel(reorder_name, {.plan = plan_reorder, .run = run_reorder})};

}  // namespace weft::detail::WEFT_TARGET
