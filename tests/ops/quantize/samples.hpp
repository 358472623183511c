// Random problems for products of bytes, and for converting to and from bytes.
#pragma once

#include <cmath>
#include <cstring>
#include <vector>

#include <weft/ops/quantize/family.hpp>

#include "../gemm/samples.hpp"
#include "../pool/samples.hpp"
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
               [&] { return s.integers ? 2 : s.random.around(0.006, 0.005); });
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
  s.contiguous = s.seed % 4 == 0;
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

inline void add_scale(Sample& s, const weft::Shape& shape, double about) {
  // With powers of two, many results are ties.
  s.add_values({weft::DType::f32, shape}, [&] {
    return s.integers ? std::exp2(std::round(std::log2(about))) : about * (1 + s.random.real() / 2);
  });
}

inline void add_zero_point(Sample& s, weft::DType type, const weft::Shape& shape = {}) {
  s.random.one_in(3) ? void(s.inputs.emplace_back()) : s.add_input(type, shape);
}

/// The type of a convolution's or a product's result, and an activation that suits it.
inline weft::DType some_requantized_type(Sample& s, weft::Activation& activation, bool may_be_i32) {
  const Index choice = s.random.between(may_be_i32 ? 0 : 1, 5);
  const weft::DType type = choice == 0  ? weft::DType::i32
                           : choice < 3 ? weft::DType::f32
                                        : some_byte(s);
  activation = choice == 0 ? weft::Activation{} : s.activation(type == weft::DType::f32);
  return type;
}

/// All the inputs after x and w, for sums of `depth` products that should seldom saturate.
inline void add_requantization(Sample& s, const weft::TensorDesc& y, Index channels, Index depth) {
  using weft::DType;
  Random& random = s.random;
  const auto some_channels = [&] {
    return random.one_in(3) ? weft::Shape{} : weft::Shape{channels};
  };
  const bool is_scaled = y.dtype() != DType::i32;
  if (random.one_in(4)) {
    s.inputs.emplace_back();
  } else if (is_scaled && random.one_in(3)) {
    s.add_input(some_channels());
  } else {
    s.add_values({DType::i32, some_channels()},
                 [&] { return static_cast<double>(random.between(-9000, 9000)); });
  }
  y.dtype() == DType::f32&& random.one_in(2) ? s.add_input(y.shape(), y.layout())
                                             : void(s.inputs.emplace_back());
  is_scaled && !random.one_in(4) ? add_scale(s, {}, 1) : void(s.inputs.emplace_back());
  add_zero_point(s, s.inputs[0].desc().dtype());
  // Now and then a factor is so large that a number of steps does not fit in 32 bits.
  const double w_scale = random.one_in(12) ? 1e7 : 1e-4 / std::sqrt(depth + 1);
  is_scaled ? add_scale(s, some_channels(), w_scale) : void(s.inputs.emplace_back());
  add_zero_point(s, s.inputs[1].desc().dtype(), some_channels());
  if (weft::detail::is_byte(y.dtype())) {
    add_scale(s, {}, 0.02);
    s.add_input(y.dtype(), {});
  }
  s.add_output(y.shape(), y.layout(), y.dtype());
}

inline void quantized_conv_sample(Sample& s) {
  Random& random = s.random;
  const bool is_depthwise = s.seed % 3 == 0;
  const bool is_pointwise = s.seed % 6 == 1;
  s.contiguous = s.seed % 5 < 2;
  weft::ConvAttributes attributes{.groups = is_depthwise ? (s.large ? 70 : s.edge(70)) + 1
                                                         : random.among({1, 1, 1, 2, 3})};
  const auto [kernel, image] = random_window(s, attributes, random_rank(s),
                                             {.side = is_pointwise ? 1
                                                      : s.large    ? 3
                                                                   : 0,
                                              .dense = is_pointwise || s.large,
                                              .most_pad = is_pointwise ? 0 : 3,
                                              .spare = s.large ? (is_depthwise ? 30 : 16) : 6});
  const Index most = is_pointwise ? 70 : 17;
  const Index inputs = is_depthwise ? 1 : s.large ? (is_pointwise ? 128 : 64) : s.edge(most);
  const Index outputs = attributes.groups * (is_depthwise ? 1 : s.large ? 70 : s.edge(most));
  const weft::DType type = some_requantized_type(s, attributes.activation, true);
  s.attributes = attributes;
  const weft::Layout layout = random_layout(s);
  const auto add_bytes = [&](weft::Layout order, Index count, Index channels,
                             const weft::Shape& sides) {
    s.add_input(some_byte(s), image_shape(order, count, channels, sides), order);
  };
  add_bytes(layout, s.large ? 1 : s.edge(2), attributes.groups * inputs, image);
  add_bytes(random_layout(s), outputs, inputs, kernel);
  const weft::ConvAttributes window = [&] {
    weft::ConvAttributes plain = attributes;
    plain.activation = {};
    return plain;
  }();
  weft::detail::Operand operands[weft::detail::QuantizedInput::count] = {s.inputs[0], s.inputs[1]};
  const weft::Shape result = s.contract->infer({operands, {}, &window}, 0).shape();
  add_requantization(s, {type, result, layout}, outputs,
                     s.inputs[1].count() / std::max<Index>(outputs, 1));
}

inline void quantized_matmul_sample(Sample& s) {
  weft::MatmulAttributes attributes{.transpose_a = s.random.one_in(6),
                                    .transpose_b = s.random.one_in(3)};
  const weft::DType type = some_requantized_type(s, attributes.activation, false);
  s.attributes = attributes;
  s.contiguous = s.seed % 3 == 0;
  Index k = 0;
  const weft::DType a = some_byte(s);
  const weft::Shape result = add_factors(s, a, some_byte(s), attributes, k);
  const bool has_columns = s.inputs[1].shape().rank() > 1;
  add_requantization(s, {type, result}, has_columns ? result[result.rank() - 1] : 1, k);
}

/// A tensor of bytes, with its scale and its zero point.
inline void add_quantized_input(Sample& s, const weft::Shape& shape,
                                weft::Layout layout = weft::Layout::plain) {
  const weft::DType type = some_byte(s);
  s.add_input(type, shape, layout);
  add_scale(s, {}, s.random.one_in(12) ? 1e9 : 0.01);
  add_zero_point(s, type);
}

inline void quantized_add_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = elementwise_shape(s, axis);
  s.contiguous = s.seed % 2 == 0;
  s.attributes = weft::QuantizedAddAttributes{s.activation(false)};
  add_quantized_input(s, shape);
  add_scale(s, {}, 0.02);
  s.add_input(some_byte(s), {});
  if (!s.random.one_in(3)) {
    add_quantized_input(s, s.random.one_in(3) ? s.shrunk(shape) : shape);
  }
  s.add_inferred_output();
}

inline void quantized_pool_sample(Sample& s) {
  const auto [shape, layout] = add_pool_window(s);
  add_quantized_input(s, shape, layout);
  add_scale(s, {}, 0.01);
  s.add_input(some_byte(s), {});
  s.add_inferred_output();
}

/// Each encoding in turn, and the linear one as often as all the others.
inline weft::WeightFormat some_weight_format(Sample& s) {
  using weft::DType;
  Random& random = s.random;
  const unsigned choice = s.seed / 2 % 16;
  const DType zero_points[] = {DType::none, DType::u8, DType::f32};
  return {static_cast<weft::WeightEncoding>(choice < 8 ? choice + 1 : 0),
          static_cast<int>(random.among({2, 4, 4, 5, 6, 8})),
          random.among({16, 32, 32, 48, 128, 288}), random.one_in(2) ? DType::f16 : DType::f32,
          zero_points[random.between(0, 2)]};
}

/// Random codes, under scales that keep every weight within [-1, 1]. It gives their rows' length.
inline Index add_blocks(Sample& s, const weft::WeightFormat& format, Index rows, Index about) {
  using weft::WeightEncoding;
  const weft::detail::BlockLayout layout = weft::detail::layout_of(format);
  const bool is_linear = format.encoding == WeightEncoding::linear;
  const Index depth = is_linear ? about : weft::detail::round_up(about, layout.elements);
  std::vector<std::uint8_t> block(layout.bytes);
  const auto put = [&](Index at, auto value) { std::memcpy(&block[at], &value, sizeof value); };
  const auto draw_block = [&] {
    for (std::uint8_t& byte : block) {
      byte = s.random.one_in(4) ? s.random.among({0, 255}) : s.random.between(0, 255);
    }
    const double most =
        std::exp2(-layout.low.bits - layout.high.bits - 1) / (layout.elements == 256 ? 128 : 1);
    if (!is_linear) {
      put(format.encoding == WeightEncoding::q6_k ? 208 : 0, weft::Float16{most * s.random.real()});
      if (layout.shift == weft::detail::Shift::offset) {
        put(2, weft::Float16{most * s.random.real()});
      }
      return;
    }
    const double scale = most * s.random.real();
    weft::detail::BlockWriter{format, block.data(), 1}.set_header(
        scale, (layout.zero - 0.5) * (1 + s.random.real()));
  };
  Index next = 0;
  s.add_bytes({rows, layout.row_bytes(depth)}, [&] {
    if (next % layout.bytes == 0) {
      draw_block();
    }
    return block[next++ % layout.bytes];
  });
  return depth;
}

inline void block_matmul_sample(Sample& s) {
  Random& random = s.random;
  const weft::WeightFormat format = some_weight_format(s);
  s.contiguous = s.seed % 3 == 0;
  const Index rows = s.large ? random.among({1, 25}) : random.one_in(2) ? s.edge(4) : s.edge(17);
  const bool is_gated = s.seed % 8 == 2;
  const Index columns = is_gated  ? 64 * (s.large ? 6 : random.between(1, 2))
                        : s.large ? 200 + 500 / rows
                                  : s.edge(rows < 5 ? 130 : 70);
  s.inputs.emplace_back();
  const Index depth = add_blocks(s, format, is_gated ? 2 * columns : columns,
                                 s.large ? 760 : s.edge(rows * columns < 200 ? 1030 : 260));
  weft::Shape shape = random.one_in(4) && !s.large ? weft::Shape{2, rows} : weft::Shape{rows};
  s.add_input(followed_by(shape, {depth}));
  s.inputs[0] = s.inputs.back();
  s.inputs.pop_back();
  shape.push_back(columns);
  for (const bool given : {random.one_in(2), random.one_in(3)}) {
    given && !is_gated ? s.add_input(s.shrunk(shape)) : void(s.inputs.emplace_back());
  }
  const bool has_norm = s.seed % 10 == 4 || s.seed % 16 == 2;
  if (has_norm) {
    s.add_input({depth});
  }
  // It keeps the gate's value within 1.
  const auto squash = [](std::span<float> values, const void* /*unused*/) noexcept {
    for (float& value : values) {
      value /= 1 + std::fabs(value);
    }
  };
  s.attributes = weft::BlockMatmulAttributes{format,
                                             depth,
                                             static_cast<weft::BlockActivations>(s.seed % 2),
                                             is_gated ? weft::Apply{squash} : s.activation(),
                                             is_gated,
                                             1e-3F};
  s.add_output(shape);
  // The exact samples' activations go up to 3, and are not exact here.
  s.tolerance.atol = static_cast<double>(depth + 4) * 0x1p-23 * (s.integers ? 3 : 1);
}

inline void block_gather_sample(Sample& s) {
  Random& random = s.random;
  const weft::WeightFormat format = some_weight_format(s);
  const Index rows = s.large ? 140 : random.between(1, 70);
  s.inputs.emplace_back();
  const Index depth = add_blocks(s, format, rows, s.large ? 300 : s.edge(300));
  const bool zeros_outside = random.one_in(3);
  s.attributes = weft::BlockGatherAttributes{format, depth, zeros_outside};
  if (!s.large && !random.one_in(4)) {
    const Index reach = rows + (zeros_outside ? 3 : 0);
    s.add_values(
        {random.one_in(2) ? weft::DType::i32 : weft::DType::i64, s.shrunk({2, s.edge(40)})},
        [&] { return static_cast<double>(random.between(-reach, reach - 1)); });
    s.inputs[0] = s.inputs.back();
    s.inputs.pop_back();
  }
  s.add_inferred_output();
  // A zero point that is no integer becomes an offset, which is rounded too.
  s.tolerance.atol = format.zero_point_type == weft::DType::f32 ? 0x1p-24 : 0;
}

inline void join_blocks_sample(Sample& s) {
  using weft::DType;
  weft::JoinBlocksAttributes attributes{{.bits = static_cast<int>(s.random.among({4, 8})),
                                         .block_size = 16,
                                         .zero_point_type = DType::u8},
                                        s.edge(3),
                                        s.edge(40),
                                        s.random.one_in(2)};
  const weft::detail::PackedCounts packed{attributes};
  const weft::Shape blocks{attributes.rows, weft::detail::divide_up(attributes.depth, 16)};
  s.add_input(DType::u8, attributes.are_packed ? weft::Shape{packed.codes}
                                               : weft::Shape{attributes.rows, attributes.depth});
  s.add_input(blocks);
  s.add_input(DType::u8,
              attributes.are_packed ? weft::Shape{packed.zero_points} : s.shrunk(blocks));
  s.attributes = attributes;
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
    {.op = "quantized_conv", .make = quantized_conv_sample, .small = 300, .large = 6},
    {.op = "quantized_matmul", .make = quantized_matmul_sample, .small = 208, .large = 16},
    {.op = "quantized_add", .make = quantized_add_sample, .small = 200, .large = 12},
    {.op = "quantized_average_pool", .make = quantized_pool_sample, .small = 100, .large = 4},
    {.op = "block_matmul", .make = block_matmul_sample, .small = 192, .large = 8},
    {.op = "block_gather", .make = block_gather_sample, .small = 96, .large = 2},
    {.op = "join_blocks", .make = join_blocks_sample, .small = 40, .large = 0},
    {.op = "dequantize_packed", .make = dequantize_packed_sample, .small = 40, .large = 0},
});
