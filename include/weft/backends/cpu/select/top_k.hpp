// top_k in FP32: threads divide the lines, and a Ranker finds the best of each. Lines that are not
// contiguous are first transposed into the workspace, several at a time.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/select/ranking.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/select/top_k.hpp>

namespace weft::detail::WEFT_TARGET {

/// Neighbouring lines share cache lines, each of which has this many floats.
inline constexpr Index lines_staged_together = 16;

struct TopKPlan {
  Loop<3> lines;  ///< The strides are those of x, the values and the indices.
  Index length = 0;
  Index staged_lines = 0;
  int parts = 1;
  Index bytes_per_part = 0;
};

struct TopKWorkspace {
  Carver carver;
  Ranker ranker;
  float* staged;

  WEFT_INLINE TopKWorkspace(std::byte* workspace, const TopKPlan& plan)
      : carver{workspace},
        ranker{carver, plan.length},
        staged{carver.take(plan.staged_lines * plan.length)} {}
};

inline const char* declines_top_k(const Problem& problem) {
  if (problem.output(0).count() == 0) {
    return "the result is empty";
  }
  const Index length = problem.input(0).size(problem.attributes<TopKAttributes>().axis);
  return length > INT32_MAX ? "a line has 2^31 elements or more" : unless_f32(problem);
}

inline void plan_top_k(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<TopKAttributes>();
  const int along = (attributes.axis + x.rank()) % x.rank();
  auto& state = plan.emplace<TopKPlan>();
  for (int axis = 0; axis < x.rank(); ++axis) {
    state.lines.add(
        axis == along ? 1 : x.size(axis),
        {x.stride(axis), problem.output(0).stride(axis), problem.output(1).stride(axis)});
  }
  state.length = x.size(along);
  const bool is_contiguous = x.stride(along) == 1 || state.length == 1;
  state.staged_lines = is_contiguous ? 0 : smaller(lines_staged_together, state.lines.inner().size);
  const double cycles =
      static_cast<double>(x.count()) + 20 * static_cast<double>(problem.output(0).count());
  state.parts = parts_for(plan.threads, state.lines.count(), cycles);
  state.bytes_per_part = TopKWorkspace{nullptr, state}.carver.bytes();
  plan.workspace_bytes = state.parts * state.bytes_per_part;
}

/// For a contiguous line. The offsets are those of its results.
WEFT_INLINE void top_k_of_line(const Call& call, const Ranker& ranker, const float* line,
                               Index length, Index value_offset, Index index_offset) {
  const auto [k, axis, largest] = call.attributes<TopKAttributes>();
  ranker.set_numbers(line, length, largest);
  const std::uint32_t* best = ranker.best(length, k);
  float* values = call.output_data<float>(0) + value_offset;
  const Index value_stride = call.output(0).stride(axis);
  for (Index i = 0; i < k; ++i) {
    values[i * value_stride] = line[best[i]];
  }
  if (call.output(1).present()) {
    Index* indices = call.output_data<Index>(1) + index_offset;
    const Index index_stride = call.output(1).stride(axis);
    for (Index i = 0; i < k; ++i) {
      indices[i * index_stride] = best[i];
    }
  }
}

WEFT_NOINLINE inline void top_k_of_lines(const Call& call, Index begin, Index end,
                                         int part) noexcept {
  const auto& plan = call.plan.state<TopKPlan>();
  const TopKWorkspace workspace{call.workspace + part * plan.bytes_per_part, plan};
  const Index stride = call.input(0).stride(call.attributes<TopKAttributes>().axis);
  const Offsets<3> steps = plan.lines.inner().strides;
  plan.lines.for_each_run(begin, end, [&](Offsets<3> at, Index lines) WEFT_INLINE_LAMBDA {
    for (Index i = 0; i < lines; ++i) {
      const float* line = call.input_data<float>(0) + at[0] + i * steps[0];
      if (plan.staged_lines > 0) {
        const Index place = i % lines_staged_together;
        if (place == 0) {
          copy_rows(line, {smaller(plan.staged_lines, lines - i), plan.length, steps[0], stride},
                    workspace.staged, plan.length);
        }
        line = workspace.staged + place * plan.length;
      }
      top_k_of_line(call, workspace.ranker, line, plan.length, at[1] + i * steps[1],
                    at[2] + i * steps[2]);
    }
  });
}

inline RunStatus run_top_k(const Call& call) noexcept {
  const auto& plan = call.plan.state<TopKPlan>();
  parallel_for(call.executor, plan.parts, plan.lines.count(),
               [&](Index begin, Index end, int part) { top_k_of_lines(call, begin, end, part); });
  return {};
}

inline constexpr KernelName top_k_name = cpu_name("top_k.f32.threshold");

inline constexpr Kernel top_k_kernels[] = {
    exact_kernel(top_k_name, {.declines = declines_top_k, .plan = plan_top_k, .run = run_top_k})};

}  // namespace weft::detail::WEFT_TARGET
