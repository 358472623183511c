// The convolution of bytes, for shapes as in ops/conv/conv.hpp. Padding stands for zero, so it
// holds x_zero_point. requantization.hpp has the operands, and what becomes of the sums.
#pragma once

#include <weft/ops/conv/conv.hpp>
#include <weft/ops/quantize/requantization.hpp>

namespace weft::detail {

inline TensorDesc infer_quantized_conv(const Problem& problem, int output);

WEFT_UNIQUE inline constexpr Contract quantized_conv_contract{
    .name = "quantized_conv",
    .inputs = {{"x"},
               {"w"},
               {.name = "bias", .optional = true},
               {.name = "residual", .optional = true, .in_place = true},
               {.name = "x_scale", .optional = true},
               {.name = "x_zero_point", .optional = true},
               {.name = "w_scale", .optional = true},
               {.name = "w_zero_point", .optional = true},
               {.name = "y_scale", .optional = true},
               {.name = "y_zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ConvAttributes>,
    .infer = infer_quantized_conv,
    .cost = conv_cost<false>,
    .types = requantization_types,
};

inline TensorDesc infer_quantized_conv(const Problem& problem, int /*output*/) {
  constexpr const char* op = quantized_conv_contract.name;
  const auto& attributes = problem.attributes<ConvAttributes>();
  const TensorDesc& x = problem.input(QuantizedInput::x);
  check_window_attributes(op, attributes, x);
  Index sizes[3];
  find_conv_sizes(problem, checked_filters(op, problem, false), sizes);
  const Index channels = problem.input(QuantizedInput::w).size(0);
  const TensorDesc y{
      checked_requantization(quantized_conv_contract, problem, channels, attributes.activation),
      image_like(x, channels, sizes).shape(), x.layout()};
  const TensorDesc& residual = problem.input(QuantizedInput::residual);
  if (residual.present() && !can_hold(residual, y)) {
    fail({op, ": residual is ", residual, ", but the result is ", y});
  }
  return y;
}

}  // namespace weft::detail
