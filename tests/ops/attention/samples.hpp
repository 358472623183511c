// Random problems for attention, rotary embedding and the KV cache.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/ops/attention/kv_cache.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

/// Of either form that attention's tensors take.
inline weft::Shape heads_shape(bool is_joined, Index batch, Index heads, Index tokens, Index size) {
  return is_joined ? weft::Shape{batch, tokens, heads * size}
                   : weft::Shape{batch, heads, tokens, size};
}

/// Now and then it hides whole blocks of keys, or is shorter than the keys are.
inline void add_mask(Sample& s, weft::DType type, weft::Shape full) {
  Random& random = s.random;
  const bool is_bool = random.one_in(2);
  const Index run = random.among({1, 1, 150});
  full[3] = random.one_in(6) ? random.between(full[3] / 2, full[3]) : full[3];
  const double range = random.one_in(2) ? 2 : 0;
  Index place = 0;
  bool hides = false;
  s.add_values({is_bool ? weft::DType::boolean : type, s.shrunk(full)}, [&]() -> double {
    hides = place++ % run == 0 ? random.one_in(3) : hides;
    return is_bool ? !hides : hides ? -HUGE_VAL : range * random.real();
  });
}

inline void attention_sample(Sample& s) {
  Random& random = s.random;
  const weft::DType type = some_type(s, Domain::reals);
  const bool is_joined = random.one_in(3);
  const bool decodes = s.large ? s.seed % 2 == 0 : random.one_in(3);
  const Index batch = random.between(1, 2);
  const Index kv_heads = s.large ? 3 : random.between(1, 2);
  const Index heads = kv_heads * random.among({1, 1, 2, 3});
  const Index queries = decodes ? random.between(1, 3) : s.large ? 90 : s.edge(70);
  const Index keys = s.large ? (decodes ? 1100 : 150) : s.edge(queries < 20 ? 400 : 130);
  const Index size = s.large ? 48 : s.edge(queries * keys < 1000 ? 70 : 20);
  const Index v_size = random.one_in(3) ? s.edge(70) : size;
  const Index past = random.one_in(4) ? s.edge(130) : -1;
  const Index all_keys = keys + std::max<Index>(past, 0);

  // A cache may be narrower than the queries.
  const bool has_halves = type == weft::DType::f32 && s.seed % 3 == 0;
  const weft::DType half = s.seed % 4 == 1 ? weft::DType::bf16 : weft::DType::f16;
  const auto add = [&](const weft::Shape& shape) {
    s.add_values({has_halves && !s.inputs.empty() ? half : type, shape},
                 [&] { return random.real(); });
  };
  add(heads_shape(is_joined, batch, heads, queries, size));
  add(heads_shape(is_joined, batch, kv_heads, keys, size));
  add(heads_shape(is_joined, batch, kv_heads, keys, v_size));
  // A mask may be wider than the rest.
  const weft::DType mask_type = size_of(type) == 2 && s.seed % 2 == 0 ? weft::DType::f32 : type;
  random.one_in(2) ? add_mask(s, mask_type, {batch, heads, queries, all_keys})
                   : void(s.inputs.emplace_back());
  s.add_output(heads_shape(is_joined, batch, heads, queries, v_size), weft::Layout::plain, type);
  const bool keeps_present = random.one_in(3) && !has_halves;
  for (const Index width : {size, v_size}) {
    past < 0 ? void(s.inputs.emplace_back()) : add({batch, kv_heads, past, width});
    if (keeps_present) {
      s.add_output({batch, kv_heads, all_keys, width}, weft::Layout::plain, type);
    }
  }
  if (past < 0 && random.one_in(4)) {
    s.add_values({weft::DType::i64, {batch}},
                 [&] { return static_cast<double>(random.between(0, keys)); });
  }
  if (s.inputs.size() > 3 && s.inputs[3].desc().present() && random.one_in(3)) {
    s.inputs.resize(weft::detail::attention_input::unpadded);
    s.add_values({weft::DType::boolean, {batch, 1, 1, s.inputs[3].desc().size(-1)}},
                 [&] { return random.one_in(4) ? 0.0 : 1.0; });
  }
  const bool adds_mask = s.inputs.size() > 3 && is_floating(s.inputs[3].desc().dtype());
  s.attributes =
      weft::AttentionAttributes{.causal = static_cast<weft::Causal>(random.between(0, 2)),
                                .scale = random.one_in(3) ? std::optional{0.5} : std::nullopt,
                                .softcap = random.one_in(5) ? 1.5 : 0,
                                .heads = heads,
                                .kv_heads = kv_heads,
                                .window_before = random.one_in(5) ? s.edge(200) : -1,
                                .window_after = random.one_in(5) ? s.edge(200) : -1,
                                .mask_at_padding = adds_mask ? -INFINITY : 0};
  // A result is a mean of values up to 1. Scores up to 8 are off by a few of their own last places,
  // and each weight by as much of itself.
  s.tolerance = {.atol = 32 * 0x1p-23, .rtol = size_of(type) == 2 ? last_place(type) : 0};
}

inline void rotary_sample(Sample& s) {
  Random& random = s.random;
  const weft::DType type = some_type(s, Domain::reals);
  const Index batch = random.between(1, 3);
  const Index heads = s.large ? 8 : random.between(1, 3);
  const Index tokens = s.large ? 700 : s.edge(10);
  const Index pairs = s.large ? 32 : std::max<Index>(s.edge(70), 1);
  const Index rest = random.one_in(3) ? random.between(1, 20) : 0;
  const weft::Shape shape = heads_shape(random.one_in(2), batch, heads, tokens, 2 * pairs + rest);
  const bool has_positions = random.one_in(2);
  const Index table_batch = random.one_in(3) ? 1 : batch;
  s.add_input(type, shape);
  for (int table = 0; table < 2; ++table) {
    s.add_input(type,
                has_positions ? weft::Shape{11, pairs} : weft::Shape{table_batch, tokens, pairs});
  }
  if (has_positions) {
    s.add_values({weft::DType::i64, {table_batch, tokens}},
                 [&] { return static_cast<double>(random.between(0, 10)); });
  }
  s.add_output(shape, weft::Layout::plain, type);
  s.attributes = weft::RotaryAttributes{random.one_in(2), heads, rest == 0 ? 0 : 2 * pairs};
  s.tolerate_sums_of(2);
  s.tolerance.rtol = size_of(type) == 2 ? last_place(type) : 0;
}

inline void append_to_cache_sample(Sample& s) {
  using enum weft::DType;
  Random& random = s.random;
  const weft::DType types[] = {f32, f16, bf16, i64, u8};
  const weft::DType type = types[s.seed % std::size(types)];
  const bool has_starts = random.one_in(3);
  const auto axis = static_cast<int>(random.between(has_starts ? 1 : 0, 3));
  weft::Shape shape{random.between(1, 3), random.between(1, 3), s.edge(5), s.edge(70)};
  const Index added = shape[axis];
  const bool has_past = !random.one_in(5);
  s.add_input(has_past && weft::detail::is_half(type) && random.one_in(2) ? f32 : type, shape);
  shape[axis] = s.edge(9);
  has_past ? s.add_input(type, shape) : void(s.inputs.emplace_back());
  const Index length = added + random.between(0, 9);
  if (has_starts) {
    s.add_values({i64, {shape[0]}},
                 [&] { return static_cast<double>(random.between(0, length - added)); });
  }
  s.attributes = weft::CacheAttributes{random.one_in(2) ? axis : axis - 4, length};
  s.add_inferred_output();
}

inline const bool attention_samples = register_samples({
    {.op = "attention", .make = attention_sample, .small = 400, .large = 12},
    {.op = "rotary_embedding", .make = rotary_sample, .small = 200, .large = 6},
    {.op = "append_to_cache", .make = append_to_cache_sample, .small = 150, .large = 0},
});
