// tile, as one strided copy. Each axis of y is two: its repeats, along which x has stride 0, and
// x's own elements.
#pragma once

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/copy/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// Calls `visit(size, stride in x, stride in y)` for each of those that has more than one element.
template <class Visit>
WEFT_INLINE void for_each_tiled_axis(const Problem& problem, const Visit& visit) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (const Index times = problem.attributes<TileAttributes>().repeats[axis]; times > 1) {
      visit(times, 0, x.size(axis) * y.stride(axis));
    }
    if (x.size(axis) > 1) {
      visit(x.size(axis), x.stride(axis), y.stride(axis));
    }
  }
}

inline const char* declines_tiling(const Problem& problem) {
  if (problem.output(0).count() == 0) {
    return "y is empty";
  }
  int axes = 0;
  for_each_tiled_axis(problem, [&](Index /*size*/, Index /*in_x*/, Index /*in_y*/) { ++axes; });
  return axes > max_rank ? "its axes and their repeats are more than a copy has" : nullptr;
}

inline void plan_tiling(const Problem& problem, KernelPlan& plan) {
  auto& copy = plan.emplace<StridedCopy>(size_of(problem.input(0).dtype()));
  for_each_tiled_axis(problem,
                      [&](Index size, Index in_x, Index in_y) { copy.add_axis(size, in_x, in_y); });
  copy.plan(plan.threads);
}

inline RunStatus run_tiling(const Call& call) noexcept {
  if (call.inputs[0].data != call.outputs[0].data) {
    call.plan.state<StridedCopy>().run(call.executor, call.inputs[0].data, call.outputs[0].data);
  }
  return {};
}

inline constexpr KernelName tile_name = cpu_name("tile.any.blocks");

inline constexpr Kernel tile_kernels[] = {
    exact_kernel(tile_name, {.declines = declines_tiling, .plan = plan_tiling, .run = run_tiling})};

}  // namespace weft::detail::WEFT_TARGET
