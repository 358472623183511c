// Random requests for random numbers.
#pragma once

#include <weft/ops/random/family.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline void random_draws_sample(Sample& s) {
  const bool is_normal = s.random.one_in(2);
  const weft::Shape shape = s.large ? weft::Shape{3, 5003} : some_shape(s);
  if (s.random.one_in(2)) {
    s.add_input(shape);
  }
  s.attributes = weft::RandomAttributes{
      .distribution = is_normal ? weft::Distribution::normal : weft::Distribution::uniform,
      .offset = s.integers ? 0.0 : -1.0,
      .scale = s.integers ? 1.0 : 2.0,
      .seed = s.random.between(0, Index{1} << 60),
      .type = some_type(s, Domain::reals),
      .shape = shape};
  s.add_inferred_output();
  s.tolerance.atol = is_normal ? 4e-6 : 0;
}

inline void multinomial_sample(Sample& s) {
  s.add_input({s.edge(5), s.random.between(1, 20)});
  s.attributes =
      weft::RandomAttributes{.seed = s.seed,
                             .type = s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64,
                             .samples = s.edge(9)};
  s.add_inferred_output();
}

inline const bool random_samples = register_samples({
    {.op = "random", .make = random_draws_sample, .small = 120, .large = 4},
    {.op = "multinomial", .make = multinomial_sample, .small = 30, .large = 0},
});
