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

    // The maximum may lose a NaN: the sum will not.
    Vec largest[Bundle::slots];
    WEFT_UNROLL
    for (Vec& value : largest) {
      value = splat(-INFINITY);
    }
    bundle.for_each([&](const auto& place) {
      const Vec value = place.or_else(place.read(in, x), -INFINITY);
      largest[place.slot] = at_least(largest[place.slot], value);
    });
    bundle.reduce(
        largest, [](Vec a, Vec b) { return at_least(a, b); }, [](Vec v) { return v; });

    Vec inverse[1][Bundle::slots];
    bundle.sum(
        inverse,
        [&](const auto& place, Sum* sum) {
          const Vec shifted = place.read(in, x) - largest[place.slot];
          const Vec power = exp_of_nonpositive(place.or_else(shifted, -INFINITY));
          place.write(out, y, power);
          sum->block += power;
        },
        [](Vec sum) { return splat(1.0F) / sum; });

    bundle.for_each([&](const auto& place) {
      place.write(out, y, place.read(out, y) * inverse[0][place.slot]);
    });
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
  SoftmaxShape shape{problem};
  shape.lines.add(shape.line.size == 0 ? 0 : 1, {});  // Empty lines, however many, are no work.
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
