// The kernel of quantized_add. It widens four vectors of bytes to floats, and rounds them back
// into one.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/quantize/byte_rounding.hpp>
#include <weft/ops/quantize/quantized_add.hpp>

namespace weft::detail::WEFT_TARGET {

struct QuantizedAddPlan {
  Loop<3> loop;
  int parts;
};

/// One of the two operands, in steps of the result.
class QuantizedAddend {
 public:
  WEFT_INLINE QuantizedAddend(const Call& call, std::size_t input)
      : pattern_{bits_of_2_to_23 | flip_of(call.input(input).dtype())},
        zero_{0x1p23F + static_cast<float>(zero_point_of(call, input + 2) ^ (pattern_ & 0xFF))},
        factor_{scale_of(call, input + 1) / scale_of(call, QuantizedAddInput::y_scale)} {}

  /// Whether no number of steps can be NaN or huge.
  [[nodiscard]] WEFT_INLINE bool is_tame() const { return __builtin_fabsf(factor_) < 0x1p20F; }

  /// With a byte in its lowest bits, the float 2^23 becomes 2^23 plus that byte.
  [[nodiscard]] WEFT_INLINE Vec steps(const std::uint8_t* bytes) const {
    const Vec raised = same_bits<Vec>(load_unsigned<1>(bytes) ^ pattern_);
    return unfused((raised - splat(zero_)) * splat(factor_));
  }

 private:
  static constexpr std::uint32_t bits_of_2_to_23 = 0x4B00'0000;

  std::uint32_t pattern_;
  float zero_;
  float factor_;
};

WEFT_NOINLINE WEFT_FLATTEN inline void add_quantized(const Call& call, Index begin, Index end) {
  using In = QuantizedAddInput;
  const Loop<3>& loop = call.plan.state<QuantizedAddPlan>().loop;
  const ByteRounding rounding{call, In::y_scale,
                              call.attributes<QuantizedAddAttributes>().activation};
  const bool has_b = call.input(In::b).present();
  const QuantizedAddend of_a{call, In::a};
  const QuantizedAddend of_b{call, has_b ? In::b : In::a};
  const Offsets<3> strides = loop.inner().strides;
  const bool is_usual = of_a.is_tame() && of_b.is_tame() && strides[0] == 1 && strides[2] == 1 &&
                        (strides[1] == 1 || !has_b);

  const auto add = [&](const std::uint8_t* a, const std::uint8_t* b, Vec(&steps)[4]) {
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      steps[i] = of_a.steps(a + i * lanes);
    }
    if (has_b) {
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        steps[i] += of_b.steps(b + i * lanes);
      }
    }
  };
  loop.for_each_run(begin, end, [&](Offsets<3> at, Index length) {
    const std::uint8_t* a = call.input_data<std::uint8_t>(In::a) + at[0];
    const std::uint8_t* b = has_b ? call.input_data<std::uint8_t>(In::b) + at[1] : a;
    std::uint8_t* y = call.output_data<std::uint8_t>(0) + at[2];
    Vec steps[4];
    Index i = 0;
    for (; is_usual && i + byte_lanes <= length; i += byte_lanes) {
      add(a + i, b + i, steps);
      write(y + i, rounding.round<true>(steps));
    }
    for (; i < length; i += byte_lanes) {
      const int count = static_cast<int>(smaller(byte_lanes, length - i));
      std::uint8_t gathered[2][byte_lanes];
      write(gathered[0], gather_bytes(a + i * strides[0], strides[0], count));
      write(gathered[1], has_b ? gather_bytes(b + i * strides[1], strides[1], count) : Bytes{});
      add(gathered[0], gathered[1], steps);
      scatter_bytes(y + i * strides[2], strides[2], rounding.round<false>(steps), count);
    }
  });
}

inline void plan_quantized_add(const Problem& problem, KernelPlan& plan) {
  const Index count = problem.output(0).count();
  constexpr double cycles_per_vector = 6;
  plan.emplace<QuantizedAddPlan>(
      quantized_add_loop(problem),
      parts_for(plan.threads, count, cycles_per_vector * static_cast<double>(count) / lanes));
}

inline RunStatus run_quantized_add(const Call& call) noexcept {
  parallel_for(call.executor, call.plan.state<QuantizedAddPlan>().parts, call.output(0).count(),
               [&](Index begin, Index end, int /*part*/) { add_quantized(call, begin, end); });
  return {};
}

inline constexpr KernelName quantized_add_name = cpu_name("quantized_add.i8.vector");

inline constexpr Kernel quantized_add_kernels[] = {
    exact_kernel(quantized_add_name, {.plan = plan_quantized_add, .run = run_quantized_add})};

}  // namespace weft::detail::WEFT_TARGET
