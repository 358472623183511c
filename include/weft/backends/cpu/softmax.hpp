// FP32 softmax in three passes over each line: the maximum, the exponentials and their sum, the
// scaling.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/lines.hpp>
#include <weft/ops/softmax.hpp>
#include <weft/simd/exp.hpp>

namespace weft::detail::WEFT_TARGET {

struct Softmax {
  enum Role { x, y };
  static constexpr double cycles_per_vector = 8;

  template <class Bundle>
  WEFT_INLINE static void run(const Call& call, const Bundle& bundle) {
    const auto* in = call.input_data<float>(0);
    auto* out = call.output_data<float>(0);

    using Values = typename Bundle::Values;

    // The maximum may lose a NaN: the sum will not.
    Values largest = splat(-INFINITY);
    bundle.for_each([&](const auto& step) {
      largest = at_least(largest, step.or_else(step.read(in, x), -INFINITY));
    });
    largest = bundle.spread(bundle.reduce(largest, [](Vec a, Vec b) { return at_least(a, b); }));

    Sum<Values> sum;
    const auto exponentiate = [&](const auto& step) {
      step.prefetch_next(in, x);
      step.prefetch_next(out, y);
      const Values power = exp_of_nonpositive(step.or_else(step.read(in, x), -INFINITY) - largest);
      step.write(out, y, power);
      sum.block = sum.block + power;
    };
    bundle.for_each(exponentiate, sum);

    const Values inverse = bundle.spread(splat(1) / bundle.total(sum));
    bundle.for_each([&](const auto& step) { step.write(out, y, step.read(out, y) * inverse); });
  }
};

template <Walk walk>
const char* declines_softmax(const Problem& problem) {
  const SoftmaxShape shape{problem};
  const char* reason = unless_f32(problem);
  for (int operand = 0; reason == nullptr && operand < 2; ++operand) {
    reason = unless_walkable<walk>(shape.lines, shape.line, operand);
  }
  return reason;
}

inline void plan_softmax(const Problem& problem, KernelPlan& plan) {
  const SoftmaxShape shape{problem};
  plan.emplace<LinesPlan<2>>(shape.lines, shape.line, plan.threads, Softmax::cycles_per_vector);
}

template <Walk walk>
inline constexpr KernelName softmax_name = cpu_name("softmax.f32.", walk_name(walk));

template <Walk walk>
inline constexpr Kernel softmax_kernel = cpu_kernel(
    softmax_name<walk>,
    {.declines = declines_softmax<walk>, .plan = plan_softmax, .run = run_lines<Softmax, walk, 2>});

inline constexpr Kernel softmax_kernels[] = {softmax_kernel<Walk::short_rows>,
                                             softmax_kernel<Walk::long_rows>,
                                             softmax_kernel<Walk::columns>};

}  // namespace weft::detail::WEFT_TARGET
