// gather_elements, as a gather whose entries are single elements.
#pragma once

#include <weft/backends/cpu/copy/gather.hpp>
#include <weft/ops/copy/gather_elements.hpp>

namespace weft::detail::WEFT_TARGET {

/// Where the indices are broadcast over their last axes, as PyTorch's `gather` needs them to pick
/// rows, an entry takes those axes in and its index is read once.
WEFT_NOINLINE inline Entries element_entries(const TensorDesc& table, const TensorDesc& list,
                                             const TensorDesc& indices, int along) {
  int outer_axes = indices.rank();
  while (outer_axes > along + 1 && indices.stride(outer_axes - 1) == 0) {
    --outer_axes;
  }
  Entries entries{size_of(table.dtype())};
  entries.add_indexed_axis(table.size(along), table.stride(along), 0);
  for (int axis = 0; axis < indices.rank(); ++axis) {
    if (axis < outer_axes) {
      entries.add_outer_axis(list.size(axis), axis == along ? 0 : table.stride(axis),
                             list.stride(axis), indices.stride(axis));
    } else {
      entries.add_inner_axis(list.size(axis), table.stride(axis), list.stride(axis));
    }
  }
  return entries;
}

inline void plan_gather_elements(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& x = problem.input(0);
  const int along = from_start(problem.attributes<AxisAttributes>().axis, x);
  plan_gathering(element_entries(x, problem.output(0), problem.input(1), along), plan);
}

inline constexpr KernelName gather_elements_name = cpu_name("gather_elements.any.blocks");

inline constexpr Kernel gather_elements_kernels[] = {
    exact_kernel(gather_elements_name,
                 {.declines = declines_gather, .plan = plan_gather_elements, .run = run_gather})};

}  // namespace weft::detail::WEFT_TARGET
