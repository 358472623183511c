// The element-wise operators: one vector loop, and a small function for each.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/elementwise.hpp>

namespace weft::detail::WEFT_TARGET {

using MakeLoop = Loop<3> (*)(const Problem&);
using VectorFunction = Vec (*)(Vec, Vec);

struct ElementwisePlan {
  Loop<3> loop;
  int parts;
};

/// `count` results along one axis. Literal strides, passed by the callers below, fold away.
template <VectorFunction function>
WEFT_INLINE void map_run(const float* first, const float* second, float* y, Offsets<3> strides,
                         Index count) {
  for_each_vector(count, [&](Index i, int used) {
    const Vec result = function(gather(first + i * strides[0], strides[0], used),
                                gather(second + i * strides[1], strides[1], used));
    scatter(y + i * strides[2], strides[2], result, used);
  });
}

template <VectorFunction function>
WEFT_FLATTEN RunStatus run_elementwise(const Call& call) noexcept {
  const auto& plan = call.plan.state<ElementwisePlan>();
  const Offsets<3> strides = plan.loop.inner().strides;
  const auto map = [&](Offsets<3> at, Index count) {
    const float* first = call.input_data<float>(0) + at[0];
    const float* second = static_cast<const float*>(call.inputs.back().data) + at[1];
    float* y = call.output_data<float>(0) + at[2];
    if (strides[0] == 1 && strides[1] == 1 && strides[2] == 1) {
      map_run<function>(first, second, y, {1, 1, 1}, count);
    } else if (strides[0] == 1 && strides[1] == 0 && strides[2] == 1) {
      map_run<function>(first, second, y, {1, 0, 1}, count);
    } else {
      map_run<function>(first, second, y, strides, count);
    }
  };
  parallel_for(call.executor, plan.parts, plan.loop.count(),
               [&](Index begin, Index end, int /*part*/)
                   WEFT_FLATTEN { plan.loop.for_each_run(begin, end, map); });
  return {};
}

template <MakeLoop make_loop>
void plan_elementwise(const Problem& problem, KernelPlan& plan) {
  const Index count = problem.output(0).count();
  const double cycles = 2.0 * static_cast<double>(count) / lanes;
  plan.emplace<ElementwisePlan>(make_loop(problem), parts_for(plan.threads, count, cycles));
}

WEFT_INLINE Vec add_vectors(Vec a, Vec b) {
  return a + b;
}

WEFT_INLINE Vec relu_vector(Vec x, Vec /*unused*/) {
  return at_least(x, splat(0.0F));
}

WEFT_INLINE Vec bias_relu_vector(Vec x, Vec bias) {
  return at_least(x + bias, splat(0.0F));
}

template <MakeLoop make_loop, VectorFunction function>
constexpr Kernel elementwise_kernel(const KernelName& name) {
  return cpu_kernel(name, {.declines = declines_other_types,
                           .plan = plan_elementwise<make_loop>,
                           .run = run_elementwise<function>});
}

inline constexpr KernelName add_name = cpu_name("add.f32.vector");
inline constexpr KernelName relu_name = cpu_name("relu.f32.vector");
inline constexpr KernelName bias_relu_name = cpu_name("bias_relu.f32.vector");

inline constexpr Kernel add_kernels[] = {elementwise_kernel<broadcast_loop, add_vectors>(add_name)};
inline constexpr Kernel relu_kernels[] = {
    elementwise_kernel<broadcast_loop, relu_vector>(relu_name)};
inline constexpr Kernel bias_relu_kernels[] = {
    elementwise_kernel<bias_loop, bias_relu_vector>(bias_relu_name)};

}  // namespace weft::detail::WEFT_TARGET
