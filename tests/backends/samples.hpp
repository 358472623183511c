// Random problems for each operator, with sizes around every vector, tile and block edge.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "image_samples.hpp"
#include "tensor_samples.hpp"
#include "transformer_samples.hpp"
#include "tree_samples.hpp"

/// Adds a and b, and gives the result's shape. Eight samples in a row have the same number of rows
/// if they are large, so that each pair of types gets each.
inline weft::Shape add_factors(Sample& s, weft::DType a, weft::DType b,
                               const weft::MatmulAttributes& how, Index& k) {
  Random& random = s.random;
  Index m = random.one_in(3) ? 1 : s.edge(50);
  Index n = s.edge(m < 8 ? 520 : 70);
  if (random.one_in(10)) {  // Tall and narrow.
    m = random.between(25, 110);
    n = s.edge(15);
  }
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
  if (random.one_in(12)) {
    axis = 1;
    return {random.between(2, 40), random.between(1, 4)};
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

template <bool is_log>
void softmax_sample(Sample& s) {
  int axis = 0;
  weft::Shape shape = shape_around(s, axis);
  if (s.large && s.seed % 4 == 0) {
    shape = {30'011, 3};
  }
  const weft::DType type = some_type(s, Domain::reals);
  add_some_input(s, type, shape, false);
  s.add_output(shape, weft::Layout::plain, type);
  s.attributes = weft::SoftmaxAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
  // 4 for rounding x - max, which is up to 16; 3 for exp; as much again for the sum; 2 to divide.
  // In f64, the reference's own sum is off by as much again.
  const double places = type == weft::DType::f64 ? 32 : 16;
  s.tolerance.rtol = error_of(type, places);
  s.tolerance.atol = is_log                     ? places * std::min(last_place(type), 0x1p-23)
                     : type == weft::DType::f16 ? 0x1p-24
                                                : 0;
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
  const weft::DType type = some_type(s, Domain::reals);
  s.add_input(type, shape);
  s.add_output(shape, weft::Layout::plain, type);
  for (int i = 0; i < 2; ++i) {
    if (random.one_in(4)) {
      s.inputs.emplace_back();
    } else {
      s.add_input(type, random.one_in(8) ? s.shrunk(normalised) : normalised);
    }
    if (random.one_in(2)) {
      s.outputs.emplace_back();
    } else {
      s.add_output(statistics);
    }
  }
  const bool is_all_f64 = type == weft::DType::f64 && s.output_memory.size() == 1;
  if (random.one_in(3)) {
    s.add_input(type, shape);
    if (random.one_in(2)) {
      s.add_output(shape, weft::Layout::plain, type);
    }
  }
  s.attributes =
      weft::LayerNormAttributes{first, last - shape.rank(), random.one_in(2) ? 1e-5F : 0.25F};
  // A few roundings of terms as large as 3 x 3 + 3, which may cancel.
  const double unit = is_all_f64 ? 0x1p-50 : 0x1p-23;
  s.tolerance = {.atol = 32 * unit, .rtol = 8 * unit + (size_of(type) == 2 ? last_place(type) : 0)};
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

struct SampleMaker {
  std::function<void(Sample&)> make;
  unsigned small = 500;
  unsigned large = 24;
};

/// An operator without samples is a failure.
inline SampleMaker sample_maker(const weft::Operator& op) {
  const std::string name = op.contract->name;
  // The members of a family share their loops, and so need fewer samples each.
  const auto member = [&](void (*make)(Sample&, const weft::Operator&), unsigned small = 150) {
    return SampleMaker{[=](Sample& s) { make(s, op); }, small, 3};
  };
  for (int i = 0; i < weft::detail::function_count; ++i) {
    if (name == weft::detail::function_table[i].name) {
      return {[=](Sample& s) { function_sample(s, op, static_cast<weft::Function>(i)); },
              name == "add" ? 400U : 60U, name == "add" ? 6U : 0U};
    }
  }
  if (op.contract->attributes == &weft::attribute_type<weft::ReduceAttributes>) {
    return member(reduce_sample, 300);
  }
  const std::map<std::string, SampleMaker> makers{{"matmul", {matmul_sample, 1000}},
                                                  {"matmul_integer", {matmul_integer_sample}},
                                                  {"quantize", {quantize_sample}},
                                                  {"dequantize", {dequantize_sample}},
                                                  {"dynamic_quantize", {dynamic_quantize_sample}},
                                                  {"conv", {conv_sample<false>}},
                                                  {"conv_transpose", {conv_sample<true>}},
                                                  {"im2col", {im2col_sample}},
                                                  {"max_pool", {pool_sample<true>}},
                                                  {"average_pool", {pool_sample<false>}},
                                                  {"batch_norm", {batch_norm_sample}},
                                                  {"reorder", {reorder_sample}},
                                                  {"layer_norm", {layer_norm_sample}},
                                                  {"rms_norm", {layer_norm_sample, 250}},
                                                  {"group_norm", {group_norm_sample, 300, 12}},
                                                  {"attention", {attention_sample, 400, 12}},
                                                  {"rotary_embedding", {rotary_sample, 200, 6}},
                                                  {"cdist", {cdist_sample, 200, 8}},
                                                  {"tree_ensemble", {tree_sample<false>, 300, 4}},
                                                  {"tree_classifier", {tree_sample<true>, 100, 4}},
                                                  {"bias_gelu", member(bias_sample)},
                                                  {"softmax", {softmax_sample<false>}},
                                                  {"log_softmax", {softmax_sample<true>, 200, 12}},
                                                  {"bias_add", member(bias_sample)},
                                                  {"bias_relu", member(bias_sample)},
                                                  {"cast", member(cast_sample, 324)},
                                                  {"evaluate", member(evaluate_sample, 400)},
                                                  {"copy", member(copy_sample)},
                                                  {"permute", member(copy_sample, 300)},
                                                  {"slice", member(slice_sample)},
                                                  {"concat", member(concat_sample)},
                                                  {"split", member(split_sample)},
                                                  {"gather", member(gather_sample)},
                                                  {"pad", member(pad_sample)}};
  REQUIRE(makers.contains(name));
  return makers.at(name);
}
