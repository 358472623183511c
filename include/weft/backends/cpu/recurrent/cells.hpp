// What an LSTM, a GRU and an RNN do with their gates' sums, for one group of hidden units of one
// sequence, in registers. ops/recurrent/recurrence.hpp has the equations.
#pragma once

#include <weft/backends/cpu/recurrent/packed_r.hpp>
#include <weft/simd/activations.hpp>

namespace weft::detail::WEFT_TARGET {

using UnitGroup = Vecs<group_vectors>;

WEFT_INLINE UnitGroup load_group(const float* from) {
  return UnitGroup::from([&](int i) { return load(from + i * lanes); });
}

WEFT_INLINE void store_group(float* to, const UnitGroup& values) {
  WEFT_UNROLL
  for (int i = 0; i < group_vectors; ++i) {
    store(to + i * lanes, values[i]);
  }
}

/// The slow path between a caller's tensor and a group.
WEFT_NOINLINE inline void copy_units(const float* from, Index from_stride, float* to,
                                     Index to_stride, Index count) {
  if (from_stride == 1 && to_stride == 1) {
    __builtin_memcpy(to, from, count * sizeof(float));
    return;
  }
  for (Index i = 0; i < count; ++i) {
    to[i * to_stride] = from[i * from_stride];
  }
}

WEFT_INLINE UnitGroup gather_group(const float* from, Index stride, Index count) {
  if (stride == 1 && count == group_units) [[likely]] {
    return load_group(from);
  }
  float values[group_units] = {};
  copy_units(from, stride, values, 1, count);
  return load_group(values);
}

WEFT_INLINE void scatter_group(float* to, Index stride, const UnitGroup& group, Index count) {
  if (stride == 1 && count == group_units) [[likely]] {
    return store_group(to, group);
  }
  float values[group_units];
  store_group(values, group);
  copy_units(values, 1, to, stride, count);
}

WEFT_NOINLINE inline UnitGroup rare_activation(const GateActivation& activation, UnitGroup x) {
  const float alpha = activation.alpha;
  switch (activation.function) {
    case GateFunction::sigmoid:
      return sigmoid(x);
    case GateFunction::relu:
      return relu(x);
    case GateFunction::softsign:
      return x / (abs(x) + 1);
    case GateFunction::softplus:
      return softplus(x);
    case GateFunction::leaky_relu:
      return leaky_relu(x, alpha);
    case GateFunction::thresholded_relu:
      return where(x < alpha, 0, x);
    case GateFunction::elu:
      return elu(x, alpha);
    case GateFunction::affine:
      return multiply_add(x, alpha, activation.beta);
    case GateFunction::hard_sigmoid:
      return hard_sigmoid(x, alpha, activation.beta);
    case GateFunction::scaled_tanh:
      return tanh(x * activation.beta) * alpha;
    default:
      return tanh(x);
  }
}

/// Only the function that is usual in this place is inlined.
template <GateFunction usual>
WEFT_INLINE UnitGroup activate_group(const GateActivation& activation, const UnitGroup& x) {
  if (activation.function != usual) [[unlikely]] {
    return rare_activation(activation, x);
  }
  if constexpr (usual == GateFunction::sigmoid) {
    return sigmoid(x);
  } else {
    return tanh(x);
  }
}

/// What is the same for all steps of one direction.
struct CellSettings {
  GateActivation activations[3];
  float clip;
  bool input_forget;
  Index hidden;
  Index units;  ///< From one row of `bias` or `peepholes` to the next.
  const float* bias;
  const float* peepholes;  ///< Null if there are none.
  Index projected_stride;
};

/// Each pointer is to the group's first unit.
struct CellGroup {
  const CellSettings& settings;
  Index unit;
  Index count;  ///< Of the units that exist.
  const float* projected;
  const float* sums;  ///< Those of this stage's gates, a group after a group.
  const float* h;
  float* c;        ///< For a GRU of two stages, F(z).
  float* reset_h;  ///< Its F(r) h.

  [[nodiscard]] WEFT_INLINE UnitGroup lstm() const {
    constexpr int gates = 4;
    const UnitGroup old_c = load_group(c);
    const UnitGroup input = gating(with_peephole(sum(0, gates), 0, old_c));
    const UnitGroup forget =
        settings.input_forget ? 1 - input : gating(with_peephole(sum(2, gates), 2, old_c));
    const UnitGroup new_c = multiply_add(forget, old_c, input * squashed(1, sum(3, gates)));
    store_group(c, new_c);
    const UnitGroup output = gating(with_peephole(sum(1, gates), 1, new_c));
    return output * activate_group<GateFunction::tanh>(settings.activations[2], new_c);
  }

  /// It gives the new h only with linear_before_reset.
  [[nodiscard]] WEFT_INLINE UnitGroup gru(bool has_two_stages) const {
    constexpr int gates = 3;
    const UnitGroup update = gating(sum(0, gates));
    const UnitGroup reset = gating(sum(1, gates));
    if (has_two_stages) {
      store_group(c, update);
      store_group(reset_h, reset * load_group(h));
      return 0;
    }
    return updated(update, multiply_add(reset, from_state(2, gates, 2), from_input(2)));
  }

  [[nodiscard]] WEFT_INLINE UnitGroup gru_second_stage() const {
    constexpr int gates = 3;
    return updated(load_group(c), from_input(2) + from_state(2, gates, 0));
  }

  [[nodiscard]] WEFT_INLINE UnitGroup rnn() const { return squashed(0, sum(0, 1)); }

  [[nodiscard]] WEFT_INLINE UnitGroup updated(const UnitGroup& update, const UnitGroup& n) const {
    return multiply_add(1 - update, squashed(1, n), update * load_group(h));
  }

  [[nodiscard]] WEFT_INLINE UnitGroup gating(const UnitGroup& x) const {
    return activate_group<GateFunction::sigmoid>(settings.activations[0], clipped(x));
  }

  [[nodiscard]] WEFT_INLINE UnitGroup squashed(int role, const UnitGroup& x) const {
    return activate_group<GateFunction::tanh>(settings.activations[role], clipped(x));
  }

  [[nodiscard]] WEFT_INLINE UnitGroup clipped(const UnitGroup& x) const {
    return settings.clip == INFINITY ? x : at_most(at_least(x, -settings.clip), settings.clip);
  }

  [[nodiscard]] WEFT_INLINE UnitGroup with_peephole(const UnitGroup& x, int gate,
                                                    const UnitGroup& state) const {
    return settings.peepholes == nullptr
               ? x
               : multiply_add(parameter(settings.peepholes, gate), state, x);
  }

  [[nodiscard]] WEFT_INLINE UnitGroup sum(int gate, int gates) const {
    return from_input(gate) + from_state(gate, gates, gate);
  }

  [[nodiscard]] WEFT_INLINE UnitGroup from_input(int gate) const {
    const Index stride = settings.projected_stride;
    return gather_group(projected + gate * settings.hidden * stride, stride, count) +
           parameter(settings.bias, gate);
  }

  [[nodiscard]] WEFT_INLINE UnitGroup from_state(int gate, int gates, int place_in_stage) const {
    return load_group(sums + place_in_stage * group_units) + parameter(settings.bias, gates + gate);
  }

  [[nodiscard]] WEFT_INLINE UnitGroup parameter(const float* rows, int row) const {
    return load_group(rows + row * settings.units + unit);
  }
};

}  // namespace weft::detail::WEFT_TARGET
