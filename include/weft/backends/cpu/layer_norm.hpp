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
    const auto average = [&](Vec sum) { return sum / length; };

    Vec estimate[1][Bundle::slots];
    bundle.sum(
        estimate, [&](const auto& place, Sum* sum) { sum->block += place.read(in, x); }, average);

    Vec moments[2][Bundle::slots];
    bundle.sum(
        moments,
        [&](const auto& place, Sum* sums) {
          const Vec deviation = place.or_else(place.read(in, x) - estimate[0][place.slot], 0);
          sums[0].block += deviation;
          sums[1].block = multiply_add(deviation, deviation, sums[1].block);
        },
        average);

    const Vec(&correction)[Bundle::slots] = moments[0];
    Vec inverse[Bundle::slots];
    WEFT_UNROLL
    for (int slot = 0; slot < Bundle::slots; ++slot) {
      const Vec variance = multiply_add(-correction[slot], correction[slot], moments[1][slot]);
      const Vec epsilon = splat(call.attributes<LayerNormAttributes>().epsilon);
      inverse[slot] = splat(1.0F) / square_root(at_least(variance, splat(0.0F)) + epsilon);
      if (auto* means = call.output_data<float>(1)) {
        bundle.write_per_line(means, mean, slot, estimate[0][slot] + correction[slot]);
      }
      if (auto* inverses = call.output_data<float>(2)) {
        bundle.write_per_line(inverses, inverse_deviation, slot, inverse[slot]);
      }
    }

    bundle.for_each([&](const auto& place) {
      const Vec centred = place.read(in, x) - estimate[0][place.slot] - correction[place.slot];
      const Vec factor = scales == nullptr ? splat(1.0F) : place.read_shared(scales, scale);
      const Vec offset = biases == nullptr ? splat(0.0F) : place.read_shared(biases, bias);
      place.write(out, y, multiply_add(centred * inverse[place.slot], factor, offset));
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
      const bool fits = walk == Walk::columns ? shape.lines.inner().strides[operand] == 0
                                              : line.size == 1 || line.strides[operand] == 1;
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
