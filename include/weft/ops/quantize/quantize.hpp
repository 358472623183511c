// Linear quantisation between f32 and integers of 8 or 16 bits, as ONNX's operators.
//   quantize          y = saturate(round(x / scale) + zero_point), ties to even; NaN counts as 0
//   dequantize        y = (x - zero_point) * scale, where x may be i32, i4 or u4 too
//   dynamic_quantize  to u8, with the scale and zero point that just cover x's values and 0
//
// The scale is one value, or a vector along `axis`. With a block size, it has x's shape but for one
// value for each block along `axis`. The zero point has the scale's shape and the integers' type.
#pragma once

#include <weft/core/loop.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

struct QuantizeAttributes {
  int axis = 1;
  Index block_size = 0;
  DType type = DType::none;  ///< Of quantize's result. By default the zero point's, or else u8.
};

namespace detail {

inline constexpr TypeSet quantized_types = byte_types | only(DType::i16) | only(DType::u16);

constexpr bool is_quantized(DType type) {
  return (quantized_types & only(type)) != 0;
}

/// The loop over x, the scale, the zero point and y, in the order of y's memory. With blocks it is
/// in row-major order, and leaves out their steps along the axis.
WEFT_INLINE Loop<4> quantize_loop(const Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const bool has_parameters = problem.inputs.size() > 1;
  const QuantizeAttributes attributes =
      has_parameters ? problem.attributes<QuantizeAttributes>() : QuantizeAttributes{};
  Loop<4> loop;
  const auto add_axis = [&](int axis) WEFT_INLINE_LAMBDA {
    Offsets<4> strides{{x.stride(axis), 0, 0, problem.output(0).stride(axis)}};
    const bool along = axis == attributes.axis || axis == attributes.axis + x.rank();
    for (std::size_t i = 1; i < problem.inputs.size(); ++i) {
      if (along == (attributes.block_size == 0)) {
        strides.of[i] = problem.input(i).stride(along ? 0 : axis);
      }
    }
    loop.add(x.size(axis), strides);
  };
  if (attributes.block_size == 0) {
    for_each_axis_by_stride(problem.output(0), add_axis);
    return loop;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(axis);
  }
  return loop;
}

struct Quantization {
  float scale;
  float zero_point;
};

/// For values from `least` <= 0 to `greatest` >= 0. If either is NaN, so is the scale.
WEFT_INLINE Quantization covering(float least, float greatest) {
  const float scale = greatest == least ? 1 : (greatest - least) / 255;
  const float zero = __builtin_nearbyintf(-least / scale);
  return {scale, zero > 255 ? 255 : zero > 0 ? zero : 0};
}

inline void check_quantization(const char* op, const Problem& problem, DType integers) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& scale = problem.input(1);
  const TensorDesc& zero = problem.input(2);
  const auto& attributes = problem.attributes<QuantizeAttributes>();
  if (attributes.block_size < 0) {
    fail({op, ": block_size is ", attributes.block_size});
  }
  Shape wanted = scale.shape();
  if (attributes.block_size > 0) {
    const int axis = checked_axis(op, attributes.axis, x);
    wanted = x.shape();
    wanted[axis] = divide_up(wanted[axis], attributes.block_size);
  } else if (scale.count() != 1 || scale.rank() > 1) {
    wanted = Shape{x.size(checked_axis(op, attributes.axis, x))};
  }
  if (scale.dtype() != DType::f32 || scale.shape() != wanted) {
    fail({op, ": scale is ", scale, ", but x is ", x, ", so it must be f32", wanted,
          attributes.block_size > 0 ? "" : " or one value"});
  }
  const bool both_single = scale.count() == 1 && zero.count() == 1;
  if (zero.present() && (zero.dtype() != integers || (zero.shape() != wanted && !both_single))) {
    fail({op, ": zero_point is ", zero, ", but must be ", integers, wanted});
  }
}

inline DType quantized_type(const void* attributes, const DType* inputs) {
  const DType stated = static_cast<const QuantizeAttributes*>(attributes)->type;
  const DType zero_point = inputs[2];
  return stated != DType::none ? stated : zero_point != DType::none ? zero_point : DType::u8;
}

inline TensorDesc infer_quantize(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const DType inputs[] = {x.dtype(), problem.input(1).dtype(), problem.input(2).dtype()};
  const DType type = quantized_type(problem.attribute_data, inputs);
  if (x.dtype() != DType::f32 || !is_quantized(type)) {
    fail({"quantize: it turns f32 into u8, i8, u16 or i16, but x is ", x, " and y is ", type});
  }
  check_quantization("quantize", problem, type);
  return {type, x.shape(), x.layout()};
}

inline TensorDesc infer_dequantize(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  if (!is_quantized(x.dtype()) && x.dtype() != DType::i32 && !is_nibble(x.dtype())) {
    fail({"dequantize: x is ", x, ", but must be u8, i8, u16, i16, i32, u4 or i4"});
  }
  check_quantization("dequantize", problem, x.dtype());
  return {DType::f32, x.shape(), x.layout()};
}

inline TensorDesc infer_dynamic_quantize(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  if (x.dtype() != DType::f32) {
    fail({"dynamic_quantize: x is ", x, ", but must be f32"});
  }
  return output == 0 ? TensorDesc{DType::u8, x.shape(), x.layout()}
                     : TensorDesc{output == 1 ? DType::f32 : DType::u8, Shape{}};
}

/// `saturate` matters only to 8-bit floats.
template <bool to_floats>
WEFT_COLD Attributes read_quantization(const NodeReader& node) {
  const Index type = node.integer("output_dtype", 0);
  if (type != 0 && (to_floats ? type != 1 : !is_quantized(onnx_type(type)))) {
    fail({"output_dtype is ", type, "; it can be ",
          to_floats ? "1 (f32)" : "2 (u8), 3 (i8), 4 (u16) or 5 (i16)"});
  }
  if (const Index precision = node.integer("precision", 0); precision != 0 && precision != 1) {
    fail({"precision is ", precision, "; it can be 1 (f32)"});
  }
  const QuantizeAttributes attributes{node.axis(1), node.integer("block_size", 0), onnx_type(type)};
  // Of a weight, the scale can be checked now, while it has a name.
  Operand inputs[] = {node.constant_input(0), node.constant_input(1), {}};
  if (inputs[0].desc.present() && inputs[1].desc.dtype() == DType::f32) {
    within({node.describe_input(1)}, [&] {
      check_quantization(to_floats ? "dequantize" : "quantize", {inputs, {}, &attributes},
                         DType::none);
    });
  }
  return attributes;
}

WEFT_UNIQUE inline constexpr Contract quantize_contract{
    .name = "quantize",
    .inputs = {{"x"}, {"scale"}, {.name = "zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<QuantizeAttributes>,
    .infer = infer_quantize,
    .node = {"QuantizeLinear", "axis block_size output_dtype precision saturate",
             read_quantization<false>},
    .types = {.inputs = {only(DType::f32), only(DType::f32), quantized_types},
              .result = quantized_type},
};

WEFT_UNIQUE inline constexpr Contract dequantize_contract{
    .name = "dequantize",
    .inputs = {{"x"}, {"scale"}, {.name = "zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<QuantizeAttributes>,
    .infer = infer_dequantize,
    .node = {"DequantizeLinear", "axis block_size output_dtype", read_quantization<true>},
    .types = {.inputs = {quantized_types | code_types | only(DType::i32), only(DType::f32)},
              .alike = 0b101,
              .outputs = {DType::f32}},
};

WEFT_UNIQUE inline constexpr Contract dynamic_quantize_contract{
    .name = "dynamic_quantize",
    .inputs = {{"x"}},
    .outputs = {{"y"}, {"scale"}, {"zero_point"}},
    .infer = infer_dynamic_quantize,
    .node = {"DynamicQuantizeLinear"},
    .types = {.inputs = {only(DType::f32)}, .outputs = {DType::u8, DType::f32, DType::u8}},
};

}  // namespace detail
}  // namespace weft
