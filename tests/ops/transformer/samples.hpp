// Random masks of every form, and positions.
#pragma once

#include <weft/ops/transformer/padding_mask.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline void padding_mask_sample(Sample& s) {
  Random& random = s.random;
  const Index batch = random.between(0, 3);
  const Index queries = random.between(0, 4);
  const Index past = random.between(0, 2);
  const Index keys = past + random.between(0, 5);
  const weft::Shape forms[] = {{batch},         {2 * batch},   {3 * batch + 2},
                               {1, 1},          {batch, keys}, {batch, queries, keys},
                               {batch, 1, 8, 8}};
  s.add_values(
      {random.one_in(2) ? weft::DType::i32 : weft::DType::i64, forms[random.between(0, 6)]},
      [&] { return static_cast<double>(random.between(-2, keys + 1)); });
  const weft::DType type = some_type(s, Domain::reals);
  s.add_input(type, {batch, queries, 2});
  s.add_input(type, {batch, keys - past, 2});
  if (past > 0) {
    s.add_input(type, {batch, 1, past, 2});
  }
  s.add_inferred_output();
}

inline void token_positions_sample(Sample& s) {
  const Index batch = s.random.between(0, 3);
  s.add_values({weft::DType::i32, {batch}},
               [&] { return static_cast<double>(s.random.between(-1, 9)); });
  s.add_input({batch, s.random.between(0, 4), 2});
  for (const int output : {0, 1, 2}) {
    s.add_inferred_output(output);
  }
}

inline const bool transformer_samples = register_samples({
    {.op = "padding_mask", .make = padding_mask_sample, .small = 60, .large = 0},
    {.op = "token_positions", .make = token_positions_sample, .small = 20, .large = 0},
});
