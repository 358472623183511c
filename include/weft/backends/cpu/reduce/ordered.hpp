// The sums of FP32 in the order of Precision::reproducible, which maths/ordered_sum.hpp gives.
// Threads divide only the results.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/simd/ordered_lines.hpp>

namespace weft::detail::WEFT_TARGET {

struct OrderedReducePlan {
  ReduceShape shape;
  Reduction reduction;
  int parts;
};

/// `count` evenly spaced results. If their elements lie side by side, or are few, each lane has its
/// own.
WEFT_NOINLINE WEFT_FLATTEN inline void reduce_in_order(const OrderedReducePlan& plan,
                                                       const float* x, float* y,
                                                       Index count) noexcept {
  const Index length = plan.shape.reduced.inner().size;
  const Index along = plan.shape.reduced.inner().strides[0];
  const Offsets<2> across = plan.shape.kept.inner().strides;
  if ((across[0] == 1 && along != 1) || length <= smaller(count, longest_gathered_line)) {
    return for_each_vector(count, [&](Index first, int used) {
      const ColumnLines lines{length, [&](Index i) {
                                return gather(x + first * across[0] + i * along, across[0], used);
                              }};
      scatter(y + first * across[1], across[1], ordered_reduction(plan.reduction, lines)[0], used);
    });
  }
  for (Index result = 0; result < count; ++result) {
    const float* row = x + result * across[0];
    const RowLine line{length,
                       [&](Index i, int used) { return gather(row + i * along, along, used); }};
    store_first(y + result * across[1], ordered_reduction(plan.reduction, line)[0], 1);
  }
}

template <Reduction r>
inline constexpr KernelName ordered_reduce_name = cpu_name(name_of(r), ".f32.ordered");

template <Reduction r>
constexpr Kernel ordered_reduce_kernel() {
  const auto declines = [](const Problem& problem) {
    const bool suits =
        problem.input(0).count() > 0 && ReduceShape{problem, true}.reduced.rank() <= 1;
    return suits ? unless_f32(problem) : "x is empty, or the reduced axes are not evenly spaced";
  };
  const auto plan = [](const Problem& problem, KernelPlan& kernel_plan) {
    constexpr double elements_per_cycle = 4;
    const double cycles = static_cast<double>(problem.input(0).count()) / elements_per_cycle;
    kernel_plan.emplace<OrderedReducePlan>(
        ReduceShape{problem, true}, r,
        parts_for(kernel_plan.threads, problem.output(0).count(), cycles));
  };
  const auto run = [](const Call& call) noexcept -> RunStatus {
    const auto& state = call.plan.state<OrderedReducePlan>();
    const Loop<2>& kept = state.shape.kept;
    parallel_for(call.executor, state.parts, kept.count(),
                 [&](Index begin, Index end, int /*part*/) {
                   kept.for_each_run(begin, end, [&](Offsets<2> at, Index count) {
                     reduce_in_order(state, call.input_data<float>(0) + at[0],
                                     call.output_data<float>(0) + at[1], count);
                   });
                 });
    return {};
  };
  return cpu_kernel(
      ordered_reduce_name<r>,
      {.declines = declines, .plan = plan, .run = run, .unless_reproducible = always_exact});
}

}  // namespace weft::detail::WEFT_TARGET
