// What quantized_conv and quantized_matmul share: their operands, and how sums become results.
//
// x and w are each u8 or i8. The sum of (x - x_zero_point) (w - w_zero_point), and of the bias if
// that is i32, is exact modulo 2^32. With factor = x_scale * w_scale, the scales that are given
// decide the result:
//
//   no w_scale   i32     the sum
//   no y_scale   f32     activation(sum * factor + bias + residual)
//   y_scale      bytes   round(sum * (factor / y_scale) + bias / y_scale) + y_zero_point, saturated
//
// Each step rounds to FP32, and none is fused with the next, so every kernel gives the same bits.
// Bytes have y_zero_point's type. Their ties round to even, NaN counts as 0, and their activation
// can only be a clamp. See Jacob et al., "Quantization and Training of Neural Networks for
// Efficient Integer-Arithmetic-Only Inference", 2018.
//
// A scale is f32, and a zero point has its operand's type. Each is one value or, for w, may have
// one for each output channel, as the bias does.
#pragma once

#include <cstddef>

#include <weft/ops/elementwise/activation.hpp>
#include <weft/registry/contract.hpp>

namespace weft::detail {

/// The places of the operands. The first four are as in conv and matmul.
struct QuantizedInput {
  enum : std::size_t {
    x,
    w,
    bias,
    residual,
    x_scale,
    x_zero,
    w_scale,
    w_zero,
    y_scale,
    y_zero,
    count
  };
};

/// Of a tensor that has one value, or one for each channel along its last axis.
WEFT_INLINE Index channel_stride(const TensorDesc& desc) {
  return desc.count() > 1 ? desc.stride(-1) : 0;
}

/// An operand that is given has this type, and one value or else one for each of `channels`.
WEFT_COLD inline void check_parameter(const Contract& contract, const Problem& problem,
                                      std::size_t input, DType type, Index channels = 1) {
  const TensorDesc& given = problem.input(input);
  const bool fits = given.count() == 1 || (given.count() == channels && given.size(-1) == channels);
  if (given.present() && (given.dtype() != type || !fits)) {
    fail({contract.name, ": ", contract.inputs[input].name, " is ", given, ", but must be ", type,
          ", with one value",
          channels == 1 ? "" : join({" or one for each of ", channels, " channels"})});
  }
}

/// For an operator that gives bytes. Its y_zero_point is the input after its y_scale.
WEFT_COLD inline DType checked_byte_result(const Contract& contract, const Problem& problem,
                                           std::size_t y_scale, const Activation& activation) {
  const DType type = problem.input(y_scale + 1).dtype();
  if (!is_byte(type) || !problem.input(y_scale).present()) {
    fail({contract.name, ": a result of bytes needs y_scale, and a y_zero_point of u8 or i8"});
  }
  check_parameter(contract, problem, y_scale, DType::f32);
  check_parameter(contract, problem, y_scale + 1, type);
  if (activation.has_function()) {
    fail({contract.name, ": the only activation of bytes is a clamp"});
  }
  return type;
}

inline DType requantized_type(const void* /*attributes*/, const DType* inputs) {
  using In = QuantizedInput;
  if (inputs[In::y_zero] != DType::none) {
    return inputs[In::y_zero];
  }
  return inputs[In::w_scale] != DType::none ? DType::f32 : DType::i32;
}

/// Checks all but the shapes of x, w and the residual, and gives the result's type.
WEFT_COLD inline DType checked_requantization(const Contract& contract, const Problem& problem,
                                              Index channels, const Activation& activation) {
  using In = QuantizedInput;
  const auto has = [&](std::size_t input) { return problem.input(input).present(); };
  const auto type_of = [&](std::size_t input) { return problem.input(input).dtype(); };
  if (!is_byte(type_of(In::x)) || !is_byte(type_of(In::w))) {
    fail({contract.name, ": ", contract.inputs[In::x].name, " and ", contract.inputs[In::w].name,
          " must be u8 or i8, but are ", problem.input(In::x), " and ", problem.input(In::w)});
  }
  const bool has_real_bias = type_of(In::bias) == DType::f32;
  check_parameter(contract, problem, In::x_zero, type_of(In::x));
  check_parameter(contract, problem, In::w_zero, type_of(In::w), channels);
  check_parameter(contract, problem, In::x_scale, DType::f32);
  check_parameter(contract, problem, In::w_scale, DType::f32, channels);
  check_parameter(contract, problem, In::bias, has_real_bias ? DType::f32 : DType::i32, channels);

  const bool gives_bytes = has(In::y_scale) || has(In::y_zero);
  if (!has(In::w_scale) &&
      (gives_bytes || has(In::x_scale) || has_real_bias || !activation.is_identity())) {
    fail({contract.name, ": without ", contract.inputs[In::w_scale].name,
          " the result is i32, which takes no other scale, no f32 bias and no activation"});
  }
  const DType type = gives_bytes ? checked_byte_result(contract, problem, In::y_scale, activation)
                     : has(In::w_scale) ? DType::f32
                                        : DType::i32;
  if (has(In::residual) && (type != DType::f32 || type_of(In::residual) != type)) {
    fail({contract.name, ": residual is ", problem.input(In::residual), " and the result is ", type,
          ", but both must be f32"});
  }
  return type;
}

inline constexpr TypeRule requantization_types{
    .inputs = {byte_types, byte_types, only(DType::i32) | only(DType::f32), only(DType::f32)},
    .result = requantized_type};

}  // namespace weft::detail
