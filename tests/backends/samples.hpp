// Random problems for each operator, with sizes around every vector, tile and block edge.
#pragma once

#include <array>
#include <map>
#include <string>

#include "image_samples.hpp"

/// Adds a and b, and gives the result's shape. Eight samples in a row have the same number of rows
/// if they are large, so that each pair of types gets each.
inline weft::Shape add_factors(Sample& s, weft::DType a, weft::DType b,
                               const weft::MatmulAttributes& how, Index& k) {
  Random& random = s.random;
  Index m = random.one_in(3) ? 1 : s.edge(50);
  Index n = s.edge(m < 8 ? 520 : 70);
  k = s.edge(m * n < 600 ? 1030 : 70);
  if (s.large) {
    m = std::array<Index, 3>{1, 5, 37}[s.seed / 8 % 3];
    n = m == 1 ? random.between(900, 1100) : random.between(200, 300);
    k = random.between(600, 900) * (m == 5 ? 2 : 1);
  }
  const weft::Shape batches[] = {{}, {}, {}, {3}, {2, 2}};
  const weft::Shape batch = batches[random.between(0, s.large && m != 5 ? 0 : s.large ? 3 : 4)];
  const bool a_vector = m == 1 && random.one_in(4);
  const bool b_vector = n == 1 && !a_vector && random.one_in(2);
  const bool a_has_batch = !a_vector && (b_vector || random.one_in(2));
  const weft::Shape a_batch = a_has_batch ? batch : s.shrunk(batch);
  const weft::Shape b_batch = a_has_batch ? s.shrunk(batch) : batch;
  const auto matrix = [](const weft::Shape& front, Index rows, Index columns, bool transposed) {
    return transposed ? followed_by(front, {columns, rows}) : followed_by(front, {rows, columns});
  };
  s.add_input(a, a_vector ? weft::Shape{k} : matrix(a_batch, m, k, how.transpose_a));
  s.add_input(b, b_vector ? weft::Shape{k} : matrix(b_batch, k, n, how.transpose_b));
  return a_vector || b_vector ? followed_by(batch, {a_vector ? n : m}) : followed_by(batch, {m, n});
}

inline void matmul_sample(Sample& s) {
  using weft::DType;
  constexpr DType weights[] = {DType::f32, DType::f32,  DType::f32, DType::f64,
                               DType::f16, DType::bf16, DType::i8,  DType::f32};
  Random& random = s.random;
  const DType b = weights[s.seed % 8];
  const bool mixed = b == DType::i8 || (size_of(b) == 2 && !s.large && random.one_in(3));
  const DType a = mixed ? DType::f32 : b;
  const bool bias_only = s.large && s.seed % 8 < 3;  // So that the row kernel gets large ones too.
  s.reads_output = !bias_only && random.one_in(5);
  const weft::MatmulAttributes attributes{.transpose_a = random.one_in(5),
                                          .transpose_b = random.one_in(5),
                                          .alpha = random.one_in(4) ? -0.5 : 1,
                                          .beta = s.reads_output ? 0.5 : 0,
                                          .bias_scale = random.one_in(4) ? 2.0 : 1,
                                          .activation = s.activation(a != DType::f64)};
  Index k = 0;
  const weft::Shape result = add_factors(s, a, b, attributes, k);
  for (const bool given : {!random.one_in(3), !bias_only && !s.reads_output && random.one_in(3)}) {
    given ? s.add_input(a, s.shrunk(result)) : void(s.inputs.emplace_back());
  }
  if (b == DType::i8) {
    const bool by_column = s.inputs[1].shape().rank() > 1 && !random.one_in(4);
    s.add_values({DType::f32, {by_column ? result[result.rank() - 1] : 1}},
                 [&] { return random.one_in(2) ? 0x1p-7 : -0x1p-8; });
  }
  s.add_output(result, weft::Layout::plain, a);
  s.attributes = attributes;
  s.tolerate_sums_of(k);
  if (a == DType::f64) {
    s.tolerance.atol *= 0x1p-29;
  } else if (a != DType::f32 && !s.integers) {
    s.tolerance = {s.tolerance.atol + 0x1p-24,
                   a == DType::f16 ? 0x1p-10 : 0x1p-7};  // The last place.
  }
}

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

/// Up to four axes, of which `axis` may be long.
inline weft::Shape shape_around(Sample& s, int& axis) {
  Random& random = s.random;
  if (s.large) {
    const weft::Shape shapes[] = {{53, 2111}, {9001, 13}, {3, 67, 541}};
    axis = 1;
    return shapes[random.between(0, 2)];
  }
  const auto rank = static_cast<int>(random.between(1, 4));
  axis = random.one_in(2) ? rank - 1 : static_cast<int>(random.between(0, rank - 1));
  const Index length = random.one_in(4) ? random.between(512, 700) : s.edge(520);
  weft::Shape shape;
  for (int i = 0; i < rank; ++i) {
    shape.push_back(i == axis       ? length
                    : i == rank - 1 ? s.edge(length < 70 ? 70 : 10)
                                    : s.edge(rank == 2 ? 13 : 3));
  }
  return shape;
}

/// An element-wise operator does so little that it needs more elements before it uses threads.
inline weft::Shape elementwise_shape(Sample& s, int& axis) {
  weft::Shape shape = shape_around(s, axis);
  shape[0] *= s.large && s.random.one_in(4) ? 5 : 1;
  return shape;
}

inline void add_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = elementwise_shape(s, axis);
  const bool first_is_whole = s.random.one_in(2);
  s.add_input(first_is_whole ? shape : s.shrunk(shape));
  s.add_input(first_is_whole ? s.shrunk(shape) : shape);
  s.add_output(shape);
}

inline void relu_sample(Sample& s) {
  int axis = 0;
  s.add_input(elementwise_shape(s, axis));
  s.add_output(s.inputs[0].shape());
}

inline void bias_relu_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = elementwise_shape(s, axis);
  s.add_input(shape);
  s.add_input({shape[axis]});
  s.add_output(shape);
  s.attributes = weft::BiasReluAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
}

inline void softmax_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = shape_around(s, axis);
  s.add_input(shape, weft::Layout::plain, 8);
  s.add_output(shape);
  s.attributes = weft::SoftmaxAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
  // 4 for rounding x - max, which is up to 16; 3 for exp; as much again for the sum; 2 to divide.
  s.tolerance.rtol = 16 * 0x1p-23;
}

inline void layer_norm_sample(Sample& s) {
  Random& random = s.random;
  int first = 0;
  const weft::Shape shape = shape_around(s, first);
  const auto last =
      static_cast<int>(random.one_in(4) ? random.between(first, shape.rank() - 1) : first);
  weft::Shape normalised;
  weft::Shape statistics = shape;
  for (int axis = first; axis <= last; ++axis) {
    normalised.push_back(shape[axis]);
    statistics[axis] = 1;
  }
  s.add_input(shape);
  s.add_output(shape);
  for (int i = 0; i < 2; ++i) {
    if (random.one_in(4)) {
      s.inputs.emplace_back();
    } else {
      s.add_input(random.one_in(8) ? s.shrunk(normalised) : normalised);
    }
    if (random.one_in(2)) {
      s.outputs.emplace_back();
    } else {
      s.add_output(statistics);
    }
  }
  s.attributes =
      weft::LayerNormAttributes{first, last - shape.rank(), random.one_in(2) ? 1e-5F : 0.25F};
  // A few roundings of terms as large as 3 x 3 + 3, which may cancel.
  s.tolerance = {.atol = 32 * 0x1p-23, .rtol = 8 * 0x1p-23};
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

inline const std::map<std::string, void (*)(Sample&)>& sample_makers() {
  static const std::map<std::string, void (*)(Sample&)> makers{
      {"matmul", matmul_sample},
      {"matmul_integer", matmul_integer_sample},
      {"quantize", quantize_sample},
      {"dequantize", dequantize_sample},
      {"dynamic_quantize", dynamic_quantize_sample},
      {"conv", conv_sample<false>},
      {"conv_transpose", conv_sample<true>},
      {"im2col", im2col_sample},
      {"max_pool", pool_sample<true>},
      {"average_pool", pool_sample<false>},
      {"batch_norm", batch_norm_sample},
      {"reorder", reorder_sample},
      {"add", add_sample},
      {"relu", relu_sample},
      {"softmax", softmax_sample},
      {"bias_relu", bias_relu_sample},
      {"layer_norm", layer_norm_sample}};
  return makers;
}
