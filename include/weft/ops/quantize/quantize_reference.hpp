// Quantisation as plain loops: the definition of right. ONNX defines the arithmetic in FP32.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/ops/quantize/quantize.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline double quantized(double x, Quantization by, DType type) {
  const float steps = static_cast<float>(x) / by.scale;
  const double levels = is_byte(type) ? 256 : 65536;
  const double least = is_unsigned(type) ? 0 : -levels / 2;
  const double value = (std::isnan(steps) ? 0 : std::nearbyint(steps)) + double{by.zero_point};
  return std::fmin(std::fmax(value, least), least + levels - 1);
}

WEFT_COLD inline RunStatus run_quantization(const Call& call) noexcept {
  const auto& attributes = call.attributes<QuantizeAttributes>();
  const TensorDesc& x = call.input(0);
  const DType type = call.output(0).dtype();
  const Loop<4> loop = quantize_loop(call);
  const int axis = attributes.axis + (attributes.axis < 0 ? x.rank() : 0);
  Index inner = 1;
  for (int later = axis + 1; attributes.block_size > 0 && later < x.rank(); ++later) {
    inner *= x.size(later);
  }

  for (Index i = 0; i < x.count(); ++i) {
    const Offsets<4> at = loop.at(i);
    const auto parameter = [&](int input) {
      const Index block =
          attributes.block_size > 0 ? i / inner % x.size(axis) / attributes.block_size : 0;
      return Input(call, input)[at[input] + block * call.input(input).stride(axis)];
    };
    const double value = Input(call, 0)[at[0]];
    const Quantization by{static_cast<float>(parameter(1)), static_cast<float>(parameter(2))};
    set_value_at(type, call.output_data<void>(0), at[3],
                 type == DType::f32 ? (static_cast<float>(value) - by.zero_point) * by.scale
                                    : quantized(value, by, type));
  }
  return {};
}

WEFT_COLD inline RunStatus run_dynamic_quantize(const Call& call) noexcept {
  const Loop<4> loop = quantize_loop(call);
  const auto* x = call.input_data<float>(0);
  float least = 0;
  float greatest = 0;
  for (Index i = 0; i < call.input(0).count(); ++i) {
    const float value = x[loop.at(i)[0]];
    least = value < least || std::isnan(value) ? value : least;
    greatest = value > greatest ? value : greatest;
  }
  const Quantization by = covering(least, greatest);
  *call.output_data<float>(1) = by.scale;
  *call.output_data<std::uint8_t>(2) = static_cast<std::uint8_t>(by.zero_point);
  for (Index i = 0; i < call.input(0).count(); ++i) {
    const Offsets<4> at = loop.at(i);
    set_value_at(DType::u8, call.output_data<void>(0), at[3], quantized(x[at[0]], by, DType::u8));
  }
  return {};
}

inline constexpr Kernel quantize{
    .name = "quantize.f32.reference",
    .backend = "reference",
    .run = run_quantization,
};

inline constexpr Kernel dequantize{
    .name = "dequantize.f32.reference",
    .backend = "reference",
    .run = run_quantization,
};

inline constexpr Kernel dynamic_quantize{
    .name = "dynamic_quantize.f32.reference",
    .backend = "reference",
    .run = run_dynamic_quantize,
};

}  // namespace weft::detail::reference
