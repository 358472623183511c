// The gathers: each says where its entries are, and threads divide those.
#pragma once

#include <weft/backends/cpu/copy/entries.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/copy/gather_nd.hpp>

namespace weft::detail::WEFT_TARGET {

struct GatherPlan {
  Entries entries;
  int parts = 1;
};

WEFT_INLINE void plan_gathering(const Entries& entries, KernelPlan& plan) {
  auto& state =
      plan.emplace<GatherPlan>(entries, parts_for(plan.threads, entries.count(), entries.cycles()));
  state.entries.plan_copy(false, state.parts > 1 ? 1 : plan.threads);
}

inline void plan_gather(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const TensorDesc& y = problem.output(0);
  const int along = from_start(problem.attributes<AxisAttributes>().axis, x);
  Entries entries{size_of(x.dtype())};
  for (int axis = 0; axis < along + indices.rank(); ++axis) {
    entries.add_outer_axis(y.size(axis), axis < along ? x.stride(axis) : 0, y.stride(axis),
                           axis < along ? 0 : indices.stride(axis - along));
  }
  entries.add_indexed_axis(x.size(along), x.stride(along), 0);
  for (int from_end = along + 1 - x.rank(); from_end < 0; ++from_end) {
    entries.add_inner_axis(x.size(from_end), x.stride(from_end), y.stride(from_end));
  }
  plan_gathering(entries, plan);
}

inline void plan_gather_nd(const Problem& problem, KernelPlan& plan) {
  Entries entries{size_of(problem.input(0).dtype())};
  entries.add_index_rows(problem.input(0), problem.output(0), problem.input(1),
                         problem.attributes<GatherNdAttributes>().batch_axes);
  plan_gathering(entries, plan);
}

/// Gives whether every index was in range.
WEFT_NOINLINE inline bool gather_some(const Call& call, Index begin, Index end) noexcept {
  const Entries& entries = call.plan.state<GatherPlan>().entries;
  const EntryRange range{call.inputs[0].data, call.outputs[0].data, call.inputs[1], begin, end};
  if (entries.are_words()) {
    return entries.for_each<true>(
        range, [](const void* from, void* to) { __builtin_memcpy(to, from, 4); });
  }
  return entries.for_each<false>(range, [&](const void* from, void* to) WEFT_INLINE_LAMBDA {
    entries.copy(call.executor, from, to);
  });
}

inline RunStatus run_gather(const Call& call) noexcept {
  const auto& plan = call.plan.state<GatherPlan>();
  const char* fault = nullptr;
  parallel_for(call.executor, plan.parts, plan.entries.count(),
               [&](Index begin, Index end, int /*part*/) {
                 if (!gather_some(call, begin, end)) {
                   __atomic_store_n(&fault, index_out_of_range, __ATOMIC_RELAXED);
                 }
               });
  return {fault};
}

inline const char* declines_gather(const Problem& problem) {
  return problem.output(0).count() == 0 ? "y is empty" : nullptr;
}

inline constexpr KernelName gather_name = cpu_name("gather.any.blocks");
inline constexpr KernelName gather_nd_name = cpu_name("gather_nd.any.blocks");

inline constexpr Kernel gather_kernels[] = {exact_kernel(
    gather_name, {.declines = declines_gather, .plan = plan_gather, .run = run_gather})};
inline constexpr Kernel gather_nd_kernels[] = {exact_kernel(
    gather_nd_name, {.declines = declines_gather, .plan = plan_gather_nd, .run = run_gather})};

}  // namespace weft::detail::WEFT_TARGET
