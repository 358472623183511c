// Random recurrences, linear attentions and causal convolutions.
#pragma once

#include <weft/ops/recurrent/family.hpp>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

/// In half the samples it is left out.
inline void add_optional_reals(Sample& s, const weft::Shape& shape, bool is_allowed = true) {
  if (is_allowed && s.random.one_in(2)) {
    s.add_values({weft::DType::f32, shape}, [&] { return s.random.real(); });
  } else {
    s.inputs.emplace_back();
  }
}

inline weft::RecurrentAttributes some_recurrent_attributes(Random& random) {
  weft::RecurrentAttributes attributes{
      .direction = static_cast<weft::Direction>(random.between(0, 2)),
      .batch_first = random.one_in(2),
      .input_forget = random.one_in(4),
      .linear_before_reset = random.one_in(2),
      .clip = random.one_in(4) ? 0.6F : INFINITY,
      .cell = static_cast<weft::RecurrentCell>(random.between(0, 2))};
  for (auto& of_direction : attributes.activations) {
    for (weft::GateActivation& activation : of_direction) {
      const auto function = static_cast<weft::GateFunction>(random.between(1, 11));
      // At 0, a threshold makes no step for a rounding error to fall across.
      const float alpha = function == weft::GateFunction::thresholded_relu ? 0 : 0.3F;
      if (random.one_in(4)) {
        activation = {function, alpha, 0.4F};
      }
    }
  }
  return attributes;
}

/// The large ones are for threads that share a step, and for threads that take sequences.
inline void recurrence_sample(Sample& s) {
  Random& random = s.random;
  const weft::RecurrentAttributes attributes = some_recurrent_attributes(random);
  const bool is_wide = s.large && s.seed % 2 == 0;
  const Index steps = s.large ? 2 : random.between(0, 3);
  const Index batch = is_wide ? 1 + s.seed / 2 % 2 : s.large ? 101 : s.edge(13);
  const Index hidden = is_wide ? 260 : s.large ? 33 : s.edge(batch < 3 ? 70 : 20);
  const Index directions = weft::detail::direction_count(attributes.direction);
  const Index gate_units = weft::detail::gate_count(attributes.cell) * hidden;
  const bool is_lstm = attributes.cell == weft::RecurrentCell::lstm;
  const auto by_sequence = [&](Index outer, Index last) {
    return attributes.batch_first ? weft::Shape{batch, outer, last}
                                  : weft::Shape{outer, batch, last};
  };
  s.add_values({weft::DType::f32, by_sequence(steps, directions * gate_units)},
               [&] { return random.real(); });
  // Weights this small keep a rounding error from growing with each step.
  s.add_values({weft::DType::f32, {directions, gate_units, hidden}},
               [&] { return random.real() / static_cast<double>(hidden); });
  add_optional_reals(s, {directions, 2 * gate_units});
  if (random.one_in(2)) {
    s.add_values({weft::DType::i32, {batch}},
                 [&] { return static_cast<double>(random.between(0, steps)); });
  } else {
    s.inputs.emplace_back();
  }
  add_optional_reals(s, by_sequence(directions, hidden));
  add_optional_reals(s, by_sequence(directions, hidden), is_lstm);
  add_optional_reals(s, {directions, 3 * hidden}, is_lstm);
  s.attributes = attributes;
  for (Index output = 0, last = random.between(0, is_lstm ? 2 : 1); output <= last; ++output) {
    s.add_inferred_output(static_cast<int>(output));
  }
  s.tolerance = {.atol = 4e-6, .rtol = 4e-6};
}

inline void linear_recurrence_sample(Sample& s) {
  Random& random = s.random;
  const Index batch = random.between(1, 2);
  const Index tokens = random.between(0, 3);
  const Index keys = random.between(1, 2);
  const Index queries = keys * random.between(1, 2);
  const Index heads = queries == keys ? keys * random.between(1, 2) : keys;
  const Index key_width = random.between(1, 4);
  const Index value_width = random.between(1, 4);
  s.add_input({batch, tokens, queries * key_width});
  s.add_input({batch, tokens, keys * key_width});
  s.add_input({batch, tokens, heads * value_width});
  add_optional_reals(s, {batch, heads, key_width, value_width});
  add_optional_reals(s, {batch, tokens, random.one_in(2) ? heads : heads * key_width});
  add_optional_reals(s, {batch, tokens, random.one_in(2) ? heads : 1});
  s.attributes = weft::LinearAttentionAttributes{queries, keys, queries == keys ? heads : 0};
  for (int output = 0; output < 3; ++output) {
    s.add_inferred_output(output);
  }
}

inline void causal_conv_sample(Sample& s) {
  Random& random = s.random;
  const Index batch = random.between(1, 2);
  const Index channels = random.between(1, 3);
  const Index taps = random.between(1, 4);
  const Index dilation = random.between(1, 3);
  s.add_input({batch, channels, random.between(0, 7)});
  s.add_input({channels, 1, taps});
  add_optional_reals(s, {channels});
  add_optional_reals(s, {batch, channels, (taps - 1) * dilation});
  s.attributes = weft::CausalConvAttributes{dilation, random.one_in(2)};
  s.add_inferred_output(0);
  s.add_inferred_output(1);
}

inline const bool recurrent_samples = register_samples({
    {.op = "recurrence", .make = recurrence_sample, .small = 240, .large = 8},
    {.op = "linear_recurrence", .make = linear_recurrence_sample, .small = 40, .large = 0},
    {.op = "causal_conv", .make = causal_conv_sample, .small = 40, .large = 0},
});
