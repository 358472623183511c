// Batch norm for inference, where each channel's mean and variance are given:
//
//   factor = scale / sqrt(variance + epsilon)        once for each channel
//   y      = activation((x - mean) * factor + bias)  in one pass
//
// Folding the mean into the bias would save a subtraction, but a large mean would cost accuracy.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/norm/batch_norm.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

struct BatchNormPlan {
  Loop<3> loop;  ///< Its three operands are x, y and the number of the channel.
  int parts;
};

/// Three contiguous arrays in the workspace, with a value for each channel. The constructor fills
/// them.
struct ChannelTerms {
  enum : std::size_t { scale_input = 1, bias_input, mean_input, variance_input };

  float* mean;
  float* factor;
  float* bias;

  WEFT_INLINE explicit ChannelTerms(const Call& call) {
    const Index channels = call.input(scale_input).count();
    mean = reinterpret_cast<float*>(call.workspace);
    factor = mean + round_up(channels, lanes);
    bias = factor + round_up(channels, lanes);
    const Vec epsilon = splat(call.attributes<BatchNormAttributes>().epsilon);
    for_each_vector(channels, [&](Index c, int count) {
      const auto of_channels = [&](std::size_t input) {
        const Index stride = call.input(input).stride(0);
        return gather(call.input_data<float>(input) + c * stride, stride, count);
      };
      store(factor + c,
            divide(of_channels(scale_input), square_root(of_channels(variance_input) + epsilon)));
      store(bias + c, of_channels(bias_input));
      store(mean + c, of_channels(mean_input));
    });
  }
};

/// Normalises `length` elements along the innermost axis. It is inlined, so a call with constant
/// strides compiles to a loop of plain loads and stores.
WEFT_INLINE void normalise_run(const float* x, float* y, const ChannelTerms terms, Index channel,
                               Offsets<3> strides, Index length, Clamp bounds) {
  const Vec low = splat(bounds.low);
  const Vec high = splat(bounds.high);
  for_each_vector(length, [&](Index i, int count) WEFT_INLINE_LAMBDA {
    const auto term = [&](const float* values) WEFT_INLINE_LAMBDA {
      return gather(values + channel + i * strides[2], strides[2], count);
    };
    const Vec centred = gather(x + i * strides[0], strides[0], count) - term(terms.mean);
    const Vec result = multiply_add(centred, term(terms.factor), term(terms.bias));
    scatter(y + i * strides[1], strides[1], clamp_between(result, low, high), count);
  });
}

inline RunStatus run_batch_norm(const Call& call) noexcept {
  const auto& plan = call.plan.state<BatchNormPlan>();
  const Activation activation = call.attributes<BatchNormAttributes>().activation;
  const ChannelTerms terms{call};
  const Offsets<3> strides = plan.loop.inner().strides;
  const auto normalise = [&](Offsets<3> at, Index length) {
    const float* x = call.input_data<float>(0) + at[0];
    float* y = call.output_data<float>(0) + at[1];
    if (strides[0] == 1 && strides[1] == 1 && strides[2] == 0) {  // Within a channel, as in NCHW.
      normalise_run(x, y, terms, at[2], {1, 1, 0}, length, activation.bounds());
    } else if (strides[0] == 1 && strides[1] == 1) {  // Across the channels, as in NHWC.
      normalise_run(x, y, terms, at[2], {1, 1, 1}, length, activation.bounds());
    } else {
      normalise_run(x, y, terms, at[2], strides, length, activation.bounds());
    }
    // An activation that is not just a clamp is applied afterwards, to contiguous elements.
    const Index run = strides[1] == 1 ? length : 1;
    for (Index i = 0; activation.has_function() && i < length; i += run) {
      activation.call_function(y + i * strides[1], run, call.precision);
    }
  };
  parallel_for(call.executor, plan.parts, plan.loop.count(),
               [&](Index begin, Index end, int /*part*/) WEFT_FLATTEN {
                 // That activation should find its elements still in L1.
                 constexpr Index elements_in_l1 = 4096;
                 const Index step = activation.has_function() ? elements_in_l1 : end - begin;
                 for (; begin < end; begin += step) {
                   plan.loop.for_each_run(begin, smaller(begin + step, end), normalise);
                 }
               });
  return {};
}

inline void plan_batch_norm(const Problem& problem, KernelPlan& plan) {
  const Index count = problem.output(0).count();
  constexpr double cycles_per_vector = 2.5;
  plan.emplace<BatchNormPlan>(
      batch_norm_loop(problem),
      parts_for(plan.threads, count, cycles_per_vector * static_cast<double>(count) / lanes));
  plan.workspace_bytes = 3 * round_up(problem.input(1).count(), lanes) * sizeof(float);
}

inline constexpr KernelName batch_norm_name = cpu_name("batch_norm.f32.vector");
inline constexpr Kernel batch_norm_kernels[] = {
    cpu_kernel(batch_norm_name, {.declines = declines_other_types,
                                 .plan = plan_batch_norm,
                                 .run = run_batch_norm,
                                 .unless_reproducible = unless_fused})};

}  // namespace weft::detail::WEFT_TARGET
