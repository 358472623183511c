// FP32 layer norm in three passes over each line. The first estimates the mean. The second sums the
// deviations from that estimate and their squares; the mean deviation corrects both the mean and
// the variance for the estimate's rounding, so a large offset costs no accuracy. The third writes.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/lines.hpp>
#include <weft/ops/layer_norm.hpp>

namespace weft::detail::WEFT_TARGET {

struct LayerNorm {
  static constexpr double cycles_per_vector = 5;

  template <class Bundle>
  WEFT_INLINE static void run(const Call& call, const Bundle& bundle) {
    using namespace norm_operand;
    const auto* in = call.input_data<float>(0);
    const auto* scales = call.input_data<float>(1);
    const auto* biases = call.input_data<float>(2);
    auto* out = call.output_data<float>(0);
    const Vec length = splat(static_cast<float>(bundle.line.size));
    const Vec epsilon = splat(call.attributes<LayerNormAttributes>().epsilon);
    using Values = typename Bundle::Values;

    Sum<Values> sum;
    bundle.for_each([&](const auto& step) { sum.block = sum.block + step.read(in, x); }, sum);
    const auto estimates = bundle.total(sum) / length;
    const Values estimate = bundle.spread(estimates);

    Sum<Values> deviations;
    Sum<Values> squares;
    const auto add_moments = [&](const auto& step) {
      step.prefetch_next(in, x);
      const Values deviation = step.or_else(step.read(in, x) - estimate, 0);
      deviations.block = deviations.block + deviation;
      squares.block = multiply_add(deviation, deviation, squares.block);
    };
    bundle.for_each(add_moments, deviations, squares);
    const auto corrections = bundle.total(deviations) / length;
    const auto variances =
        multiply_add(splat(0) - corrections, corrections, bundle.total(squares) / length);
    const auto inverses = splat(1) / square_root(at_least(variances, splat(0)) + epsilon);
    if (auto* data = call.output_data<float>(1)) {
      bundle.write_per_line(data, mean, estimates + corrections);
    }
    if (auto* data = call.output_data<float>(2)) {
      bundle.write_per_line(data, inverse_deviation, inverses);
    }

    const Values correction = bundle.spread(corrections);
    const Values inverse = bundle.spread(inverses);
    bundle.for_each([&](const auto& step) {
      step.prefetch_next(out, y);
      const Values normal = (step.read(in, x) - estimate - correction) * inverse;
      const Values factor = scales == nullptr ? splat(1) : step.read_shared(scales, scale);
      const Values offset = biases == nullptr ? splat(0) : step.read_shared(biases, bias);
      step.write(out, y, multiply_add(normal, factor, offset));
    });
  }
};

template <Walk walk>
const char* declines_layer_norm(const Problem& problem) {
  using namespace norm_operand;
  const LayerNormShape shape{problem};
  const Loop<6>::Axis line = shape.line.inner();
  if (shape.line.rank() > 1) {
    return "the normalised axes are not evenly spaced in every operand";
  }
  const char* reason = unless_f32(problem);
  for (int operand = x; reason == nullptr && operand <= y; ++operand) {
    if (operand == x || operand == y) {
      reason = unless_walkable<walk>(shape.lines, line, operand);
    } else if (problem.input(operand).present()) {
      const bool fits = shape.lines.inner().strides[operand] == 0 &&
                        (walk == Walk::columns || line.size == 1 || line.strides[operand] == 1);
      reason = fits ? nullptr : "scale or bias is not one vector along the normalised axes";
    }
  }
  return reason;
}

inline void plan_layer_norm(const Problem& problem, KernelPlan& plan) {
  const LayerNormShape shape{problem};
  plan.emplace<LinesPlan<6>>(shape.lines, shape.line.inner(), plan.threads,
                             LayerNorm::cycles_per_vector);
}

template <Walk walk>
inline constexpr KernelName layer_norm_name = cpu_name("layer_norm.f32.", walk_name(walk));

template <Walk walk>
inline constexpr Kernel layer_norm_kernel =
    cpu_kernel(layer_norm_name<walk>, {.declines = declines_layer_norm<walk>,
                                       .plan = plan_layer_norm,
                                       .run = run_lines<LayerNorm, walk, 6>});

inline constexpr Kernel layer_norm_kernels[] = {layer_norm_kernel<Walk::short_rows>,
                                                layer_norm_kernel<Walk::long_rows>,
                                                layer_norm_kernel<Walk::columns>};

}  // namespace weft::detail::WEFT_TARGET
