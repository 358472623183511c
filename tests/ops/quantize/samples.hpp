// Random problems for products of bytes, and for converting to and from bytes.
#pragma once

#include <weft/ops/quantize/family.hpp>

#include "../gemm/samples.hpp"
#include "../random_images.hpp"
#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline weft::DType some_byte(Sample& s) {
  return s.random.one_in(2) ? weft::DType::u8 : weft::DType::i8;
}

inline void matmul_integer_sample(Sample& s) {
  Index k = 0;
  const weft::DType a = some_byte(s);
  s.add_output(add_factors(s, a, some_byte(s), {}, k), weft::Layout::plain, weft::DType::i32);
  for (const std::size_t i : {0, 1}) {
    const weft::TensorDesc operand = s.inputs[i].desc();
    weft::Shape lines = operand.shape();
    if (operand.rank() > 1) {
      lines[operand.rank() - (i == 0 ? 1 : 2)] = 1;
    }
    const weft::Shape shapes[] = {{}, {operand.size(i == 0 ? -2 : -1)}, lines};
    const weft::Shape& shape = shapes[s.random.between(0, operand.rank() > 1 ? 2 : 0)];
    s.random.one_in(3) ? void(s.inputs.emplace_back()) : s.add_input(operand.dtype(), shape);
  }
}

/// An element-wise operator does so little that it needs more elements before it uses threads.
inline weft::Shape elementwise_shape(Sample& s, int& axis) {
  weft::Shape shape = shape_around(s, axis);
  shape[0] *= s.large && s.random.one_in(4) ? 5 : 1;
  return shape;
}

/// The scale and the zero point for an x of this shape.
inline void add_quantization(Sample& s, const weft::Shape& shape, int axis, weft::DType type) {
  const weft::Shape parameters = s.random.one_in(2) ? weft::Shape{} : weft::Shape{shape[axis]};
  // With the exact samples' scale of 2, every other quotient is a tie.
  s.add_values({weft::DType::f32, parameters},
               [&] { return s.integers ? 2 : 0.006 + 0.005 * s.random.real(); });
  if (!s.random.one_in(3)) {
    s.add_input(type, parameters);
  }
  s.attributes = weft::QuantizeAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank(),
                                          .type = type};
}

inline void quantize_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = elementwise_shape(s, axis);
  const weft::DType type = some_byte(s);
  s.add_input(shape);
  add_quantization(s, shape, axis, type);
  s.add_output(shape, weft::Layout::plain, type);
}

inline void dequantize_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = elementwise_shape(s, axis);
  const weft::DType type = s.random.one_in(4) ? weft::DType::i32 : some_byte(s);
  s.add_input(type, shape);
  add_quantization(s, shape, axis, type);
  s.add_output(shape);
}

inline void dynamic_quantize_sample(Sample& s) {
  int axis = 0;
  s.add_input(elementwise_shape(s, axis));
  s.add_output(s.inputs[0].shape(), weft::Layout::plain, weft::DType::u8);
  s.add_output({});
  s.add_output({}, weft::Layout::plain, weft::DType::u8);
}

inline void conv_integer_sample(Sample& s) {
  weft::ConvAttributes attributes{.groups = s.random.between(1, 2)};
  const auto [kernel, image] = random_window(s, attributes, random_rank(s), {.spare = 3});
  const Index inputs = s.edge(3);
  const Index outputs = attributes.groups * s.edge(2);
  s.attributes = attributes;
  s.add_input(some_byte(s), image_shape(weft::Layout::plain, 2, attributes.groups * inputs, image));
  s.add_input(some_byte(s), image_shape(weft::Layout::plain, outputs, inputs, kernel));
  s.add_input(s.inputs[0].desc().dtype(), {});
  s.add_input(s.inputs[1].desc().dtype(),
              s.random.one_in(2) ? weft::Shape{} : weft::Shape{outputs});
  s.add_input(weft::DType::i32, {outputs});
  s.add_inferred_output();
}

inline void dequantize_packed_sample(Sample& s) {
  const auto& formats = weft::detail::known_block_formats;
  const weft::detail::BlockFormat& format = formats[s.seed % std::size(formats)];
  const Index rows = s.edge(2);
  s.attributes =
      weft::DequantizePackedAttributes{std::string{format.name}, {rows, format.elements}};
  s.add_input(weft::DType::u8, {rows * format.bytes});
  s.add_inferred_output();
}

inline const bool quantize_samples = register_samples({
    {.op = "matmul_integer", .make = matmul_integer_sample},
    {.op = "quantize", .make = quantize_sample},
    {.op = "dequantize", .make = dequantize_sample},
    {.op = "dynamic_quantize", .make = dynamic_quantize_sample},
    {.op = "conv_integer", .make = conv_integer_sample, .small = 40, .large = 0},
    {.op = "dequantize_packed", .make = dequantize_packed_sample, .small = 40, .large = 0},
});
