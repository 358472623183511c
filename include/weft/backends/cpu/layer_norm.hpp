// Layer norm in three passes over each line. The first estimates the mean. The second sums the
// deviations from that estimate and their squares; the mean deviation corrects both the mean and
// the variance for the estimate's rounding, so a large offset costs no accuracy. The third writes.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/staged_lines.hpp>
#include <weft/ops/layer_norm.hpp>

namespace weft::detail::WEFT_TARGET {

struct LayerNorm {
  static constexpr double cycles_per_vector = 5;

  WEFT_INLINE static float epsilon_of(const LineData<6>& data) {
    return static_cast<const LayerNormAttributes*>(data.attributes)->epsilon;
  }

  template <class Bundle>
  WEFT_INLINE static void run(const LineData<6>& data, const Bundle& bundle) {
    using namespace norm_operand;
    const auto* in = data.get(x);
    const auto* scales = data.get(scale);
    const auto* biases = data.get(bias);
    auto* out = data.get(y);
    const Vec length = splat(static_cast<float>(bundle.line.size));
    const Vec epsilon = splat(epsilon_of(data));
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
    const auto inverses = splat(1) / sqrt(at_least(variances, splat(0)) + epsilon);
    if (float* to = data.get(mean)) {
      bundle.write_per_line(to, mean, estimates + corrections);
    }
    if (float* to = data.get(inverse_deviation)) {
      bundle.write_per_line(to, inverse_deviation, inverses);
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

  WEFT_FLATTEN static void run_on_doubles(const LineData<6>& data, Offsets<6> at,
                                          Index length) noexcept {
    using namespace norm_operand;
    double* row = data.get<double>(x) + at[x];
    const auto mean_of = [&](const auto& term) {
      return sum_over_doubles(
                 length,
                 [&](Index i, int count) { return term(gather_as<double>(row + i, 1, count)); }) /
             static_cast<double>(length);
    };
    const double estimate = mean_of([](Doubles value) { return value; });
    const double correction = mean_of([&](Doubles value) { return value - estimate; });
    const auto deviation = [&](Doubles value) { return value - estimate - correction; };
    const double inverse =
        1 / std::sqrt(mean_of([&](Doubles value) { return deviation(value) * deviation(value); }) +
                      epsilon_of(data));
    if (float* to = data.get(mean)) {
      to[at[mean]] = static_cast<float>(estimate + correction);
    }
    if (float* to = data.get(inverse_deviation)) {
      to[at[inverse_deviation]] = static_cast<float>(inverse);
    }
    for (Index i = 0; i < length; i += lanes_of<double>) {
      const int count = static_cast<int>(smaller(lanes_of<double>, length - i));
      const auto vector = [&](const double* from, double if_absent) {
        return from == nullptr ? splat_as<double>(if_absent)
                               : gather_as<double>(from + i, 1, count);
      };
      const Doubles normal = deviation(vector(row, 0)) * inverse;
      scatter_as<double>(row + i, 1,
                         multiply_add(normal, vector(data.get<double>(scale), 1),
                                      vector(data.get<double>(bias), 0)),
                         count);
    }
  }
};

inline const char* declines_staged_layer_norm(const Problem& problem) {
  const LayerNormShape shape{problem};
  if (shape.line.rank() > 1) {
    return "the normalised axes are not evenly spaced in every operand";
  }
  const Offsets<6> across = shape.lines.inner().strides;
  return across[norm_operand::scale] == 0 && across[norm_operand::bias] == 0
             ? nullptr
             : "scale or bias differs between lines";
}

template <Walk walk>
const char* declines_layer_norm(const Problem& problem) {
  using namespace norm_operand;
  const LayerNormShape shape{problem};
  const Loop<6>::Axis line = shape.line.inner();
  const char* reason = declines_staged_layer_norm(problem);
  reason = reason != nullptr ? reason : unless_f32(problem);
  for (int operand = x; reason == nullptr && operand <= y; ++operand) {
    if (operand == x || operand == y) {
      reason = unless_walkable<walk>(shape.lines, line, operand);
    } else if (problem.input(operand).present()) {
      const bool fits = walk == Walk::columns || line.size == 1 || line.strides[operand] == 1;
      reason = fits ? nullptr : "scale or bias is not one vector along the normalised axes";
    }
  }
  return reason;
}

WEFT_INLINE LinesPlan<6> layer_norm_lines(const Problem& problem, int threads) {
  const LayerNormShape shape{problem};
  return {shape.lines, shape.line.inner(), threads, LayerNorm::cycles_per_vector};
}

inline void plan_layer_norm(const Problem& problem, KernelPlan& plan) {
  plan.emplace<LinesPlan<6>>(layer_norm_lines(problem, plan.threads));
}

inline void plan_staged_layer_norm(const Problem& problem, KernelPlan& plan) {
  plan_staged_lines(problem, plan, layer_norm_lines(problem, plan.threads));
}

inline constexpr KernelName staged_layer_norm_name = cpu_name("layer_norm.any.staged");

template <Walk walk>
inline constexpr KernelName layer_norm_name = cpu_name("layer_norm.f32.", walk_name(walk));

template <Walk walk>
inline constexpr Kernel layer_norm_kernel =
    cpu_kernel(layer_norm_name<walk>, {.declines = declines_layer_norm<walk>,
                                       .plan = plan_layer_norm,
                                       .run = run_lines<LayerNorm, walk, 6>});

inline constexpr Kernel layer_norm_kernels[] = {
    layer_norm_kernel<Walk::short_rows>, layer_norm_kernel<Walk::long_rows>,
    layer_norm_kernel<Walk::columns>,
    cpu_kernel(staged_layer_norm_name, {.declines = declines_staged_layer_norm,
                                        .plan = plan_staged_layer_norm,
                                        .run = run_staged_lines<LayerNorm, 6>})};

}  // namespace weft::detail::WEFT_TARGET
