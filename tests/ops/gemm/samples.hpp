// Random matrix products, with sizes around every vector, tile and block edge.
#pragma once

#include <array>

#include "../sample_registry.hpp"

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
  s.contiguous = s.large && s.seed % 8 == 0;         // And Strassen's.
  s.reads_output = !bias_only && random.one_in(5);
  const weft::MatmulAttributes attributes{.transpose_a = !s.contiguous && random.one_in(5),
                                          .transpose_b = !s.contiguous && random.one_in(5),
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

inline const bool gemm_samples = register_samples({
    {.op = "matmul", .make = matmul_sample, .small = 1000},
});
