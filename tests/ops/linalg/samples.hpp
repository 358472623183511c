// Random problems for grouped products and determinants.
#pragma once

#include <weft/ops/linalg/family.hpp>

#include "../sample_registry.hpp"

inline void grouped_matmul_sample(Sample& s) {
  const Index rows = s.edge(5);
  const Index depth = s.edge(9);
  const Index columns = s.edge(9);
  const Index groups = s.random.between(1, 3);
  const bool transposes = s.random.one_in(2);
  s.add_input({rows, depth});
  s.add_input({groups, transposes ? columns : depth, transposes ? depth : columns});
  s.add_values({weft::DType::i32, {rows, s.edge(3)}},
               [&] { return static_cast<double>(s.random.between(0, groups - 1)); });
  if (s.random.one_in(2)) {
    s.add_input({groups, columns});
  }
  s.attributes = weft::GroupedMatmulAttributes{transposes};
  s.add_inferred_output();
}

inline void determinant_sample(Sample& s) {
  const Index size = s.edge(7);
  s.add_input(followed_by(s.shrunk({2, 3}), {size, size}));
  s.add_inferred_output();
}

inline const bool linalg_samples = register_samples({
    {.op = "grouped_matmul", .make = grouped_matmul_sample, .small = 40, .large = 0},
    {.op = "determinant", .make = determinant_sample, .small = 40, .large = 0},
});
