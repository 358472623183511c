// Linear quantisation, a vector at a time:
//
//   quantize           y = saturate(round(x / scale) + zero_point), with ties to even
//   dequantize         y = (x - zero_point) * scale
//   dynamic_quantize   finds the range of x in one pass, and quantises to cover it in a second
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/simd/bytes.hpp>

namespace weft::detail::WEFT_TARGET {

struct QuantizePlan {
  Loop<4> loop;  ///< Over x, the scale, the zero point and y, in that order.
  int parts;
};

/// The low byte of each lane is the result. NaN counts as 0.
template <class Byte>
WEFT_INLINE Words quantize_vector(Vec x, Vec scale, Vec zero_point) {
  // Floats near 1.5 * 2^23 are one apart. So adding that rounds a small number to an integer, with
  // ties to even, and leaves the integer in the low bits.
  constexpr float rounding_shift = 0x1.8p23F;
  constexpr float least = std::is_signed_v<Byte> ? -128 : 0;
  const Vec saturated = clamp_between(nan_as_zero(divide(x, scale)), splat(least) - zero_point,
                                      splat(least + 255) - zero_point);
  // The zero point is added after the rounding, because an odd one would change how ties go.
  return same_bits<Words>(saturated + splat(rounding_shift) + zero_point);
}

/// Quantises the whole vectors of bytes in a contiguous row, and gives how many elements that was.
///
/// Dividing would take most of the time. With a fused multiply-add, the product by 1 / scale can be
/// corrected by its remainder, and is then the same quotient to the bit: see Brisebarre, Muller and
/// Raina, "Accelerating Correctly Rounded Floating-Point Division when the Divisor Is Known in
/// Advance", 2004. Nothing may overflow on the way, so extreme scales are left alone.
template <class Byte>
WEFT_INLINE Index quantize_row(const float* x, Index length, float scale, Byte zero_point,
                               Byte* y) {
  const std::uint8_t flip = flip_of(dtype_of<Byte>);
  const auto unsigned_zero = static_cast<std::uint8_t>(zero_point ^ flip);
  const Vec reciprocal = splat(1 / scale);
  const Vec reach = splat(256 * scale);  // Anything further out saturates as this does.
  Index done = 0;
  for (; scale > 0x1p-60F && scale < 0x1p60F && done + byte_lanes <= length; done += byte_lanes) {
    Words steps[4];
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      read_ahead(x + done + i * lanes);
      const Vec value = clamp_between(nan_as_zero(load(x + done + i * lanes)), -reach, reach);
      const Vec estimate = value * reciprocal;
      const Vec remainder = multiply_add(estimate, splat(-scale), value);
      steps[i] = to_nearest_integers(has_fma ? multiply_add(remainder, reciprocal, estimate)
                                             : divide(value, splat(scale)));
    }
    write(y + done, saturate_to_bytes(steps, unsigned_zero) ^ flip);
  }
  return done;
}

/// The scale and the zero point of each lane.
struct QuantizeParameters {
  Vec scale;
  Vec zero_point;
};

/// Quantises or dequantises the loop's elements from `begin` to `end`. `zero_point` may be null.
template <class From, class To, class Integer>
WEFT_NOINLINE WEFT_FLATTEN void convert_runs(const Loop<4>& loop, Index begin, Index end,
                                             const From* x, const float* scale,
                                             const Integer* zero_point, To* y) noexcept {
  enum { of_x, of_scale, of_zero_point, of_y };
  const Offsets<4> strides = loop.inner().strides;
  loop.for_each_run(begin, end, [&](Offsets<4> at, Index length) {
    const auto parameters_at = [&](Index i, int count) {
      return QuantizeParameters{
          gather(scale + at[of_scale] + i * strides[of_scale], strides[of_scale], count),
          zero_point == nullptr
              ? splat(0)
              : gather_as<float>(zero_point + at[of_zero_point] + i * strides[of_zero_point],
                                 strides[of_zero_point], count)};
    };
    const auto convert = [&](Index i, Index x_stride, Index y_stride, int count,
                             const QuantizeParameters& by) {
      const Vec value = gather_as<float>(x + at[of_x] + i * x_stride, x_stride, count);
      To* to = y + at[of_y] + i * y_stride;
      if constexpr (std::is_same_v<To, float>) {
        scatter(to, y_stride, (value - by.zero_point) * by.scale, count);
      } else {
        scatter_as<std::int32_t>(to, y_stride, quantize_vector<To>(value, by.scale, by.zero_point),
                                 count);
      }
    };
    Index i = 0;
    // The usual case: contiguous elements that share one scale and one zero point.
    if (length >= lanes && strides[of_x] == 1 && strides[of_scale] == 0 &&
        strides[of_zero_point] == 0 && strides[of_y] == 1) {
      if constexpr (std::is_same_v<From, float>) {
        i = quantize_row(x + at[of_x], length, scale[at[of_scale]],
                         zero_point == nullptr ? To{} : zero_point[at[of_zero_point]],
                         y + at[of_y]);
      }
      const QuantizeParameters shared = parameters_at(0, lanes);
      for (; i + lanes <= length; i += lanes) {
        convert(i, 1, 1, lanes, shared);
      }
    }
    for (; i < length; i += lanes) {
      const int count = static_cast<int>(smaller(lanes, length - i));
      convert(i, strides[of_x], strides[of_y], count, parameters_at(i, count));
    }
  });
}

template <class From, class To, class Integer>
void convert_all(const Call& call, const float* scale, const Integer* zero_point) {
  const auto& plan = call.plan.state<QuantizePlan>();
  parallel_for(call.executor, plan.parts, plan.loop.count(),
               [&](Index begin, Index end, int /*part*/) {
                 convert_runs(plan.loop, begin, end, call.input_data<From>(0), scale, zero_point,
                              call.output_data<To>(0));
               });
}

/// With the scale and the zero point that are inputs 1 and 2.
template <class From, class To>
void convert_by_inputs(const Call& call) {
  using Integer = std::conditional_t<std::is_same_v<From, float>, To, From>;
  convert_all<From, To>(call, call.input_data<float>(1),
                        call.input(2).present() ? call.input_data<Integer>(2) : nullptr);
}

inline RunStatus run_quantize(const Call& call) noexcept {
  if (call.output(0).dtype() == DType::u8) {
    convert_by_inputs<float, std::uint8_t>(call);
  } else {
    convert_by_inputs<float, std::int8_t>(call);
  }
  return {};
}

inline RunStatus run_dequantize(const Call& call) noexcept {
  switch (call.input(0).dtype()) {
    case DType::u8:
    case DType::u4:
      convert_by_inputs<std::uint8_t, float>(call);
      break;
    case DType::i8:
    case DType::i4:
      convert_by_inputs<std::int8_t, float>(call);
      break;
    default:
      convert_by_inputs<std::int32_t, float>(call);
  }
  return {};
}

/// The least and the greatest value in each lane. Both start at 0, which the range must include.
/// A NaN sets every bit of `least`, which makes that NaN too.
struct Extremes {
  Vec least = splat(0);
  Vec greatest = splat(0);

  WEFT_INLINE void include(Vec low, Vec high) {
    least = same_bits<Vec>(same_bits<Words>(at_most(least, low)) | nan_lanes(low));
    greatest = at_least(greatest, high);
  }
};

/// Of the loop's elements from `begin` to `end`.
WEFT_NOINLINE WEFT_FLATTEN inline void find_extremes(const Loop<4>& loop, Index begin, Index end,
                                                     const float* all, Extremes& found) {
  const Index stride = loop.inner().strides[0];
  Extremes extremes[4];  // Side by side, so that no comparison waits for the one before.
  loop.for_each_run(begin, end, [&](Offsets<4> at, Index length) {
    Index i = 0;
    for (; stride == 1 && i + 4 * lanes <= length; i += 4 * lanes) {
      WEFT_UNROLL
      for (int v = 0; v < 4; ++v) {
        const Vec x = load(all + at[0] + i + v * lanes);
        extremes[v].include(x, x);
      }
    }
    for (; i < length; i += lanes) {
      const int count = static_cast<int>(smaller(lanes, length - i));
      const Vec x = keep_first(gather(all + at[0] + i * stride, stride, count), count, splat(0));
      extremes[0].include(x, x);
    }
  });
  found = {};
  for (const Extremes& some : extremes) {
    found.include(some.least, some.greatest);
  }
}

WEFT_FLATTEN inline RunStatus run_dynamic_quantize(const Call& call) noexcept {
  const auto& plan = call.plan.state<QuantizePlan>();
  // Each thread leaves the extremes of its part in the workspace.
  auto* found = reinterpret_cast<Extremes*>(call.workspace);
  parallel_for(call.executor, plan.parts, plan.loop.count(), [&](Index begin, Index end, int part) {
    find_extremes(plan.loop, begin, end, call.input_data<float>(0), found[part]);
  });

  // Every lane of `all` takes in every lane of every part.
  Extremes all;
  for (int i = 0; i < plan.parts * lanes; ++i) {
    const auto lane = [&](Vec v) {
      return splat(same_bits<float>(same_bits<Words>(v)[i % lanes]));
    };
    all.include(lane(found[i / lanes].least), lane(found[i / lanes].greatest));
  }
  const Quantization by = covering(read<float>(&all.least), read<float>(&all.greatest));
  *call.output_data<float>(1) = by.scale;
  *call.output_data<std::uint8_t>(2) = static_cast<std::uint8_t>(by.zero_point);
  convert_all<float, std::uint8_t>(call, call.output_data<float>(1),
                                   call.output_data<std::uint8_t>(2));
  return {};
}

inline void plan_quantization(const Problem& problem, KernelPlan& plan) {
  const Index count = problem.output(0).count();
  constexpr double cycles_per_vector = 4;
  const int parts =
      parts_for(plan.threads, count, cycles_per_vector * static_cast<double>(count) / lanes);
  plan.emplace<QuantizePlan>(quantize_loop(problem), parts);
  const bool is_dynamic = problem.outputs.size() > 1;
  plan.workspace_bytes = is_dynamic ? parts * sizeof(Extremes) : 0;
}

inline const char* declines_quantization(const Problem& problem) {
  if (size_of(problem.input(0).dtype()) == 2 || size_of(problem.output(0).dtype()) == 2) {
    return "it takes no 16-bit integers";
  }
  return problem.attributes<QuantizeAttributes>().block_size > 0 ? "it has no blocks" : nullptr;
}

inline constexpr KernelName quantize_name = cpu_name("quantize.f32.vector");
inline constexpr KernelName dequantize_name = cpu_name("dequantize.f32.vector");
inline constexpr KernelName dynamic_quantize_name = cpu_name("dynamic_quantize.f32.vector");

inline constexpr Kernel quantize_kernels[] = {exact_kernel(
    quantize_name,
    {.declines = declines_quantization, .plan = plan_quantization, .run = run_quantize})};
inline constexpr Kernel dequantize_kernels[] = {exact_kernel(
    dequantize_name,
    {.declines = declines_quantization, .plan = plan_quantization, .run = run_dequantize})};
inline constexpr Kernel dynamic_quantize_kernels[] = {
    exact_kernel(dynamic_quantize_name, {.plan = plan_quantization, .run = run_dynamic_quantize})};

}  // namespace weft::detail::WEFT_TARGET
