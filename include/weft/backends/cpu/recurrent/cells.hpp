// What an LSTM, a GRU and an RNN do with their gates' sums. ops/recurrent/recurrence.hpp has the
// equations.
//
// One unit's activations wait for each other, for longer than a processor looks ahead. So each gate
// is finished for a whole chunk, some units of some sequences, before the next begins.
#pragma once

#include <weft/backends/cpu/recurrent/gate_activations.hpp>
#include <weft/core/matrix.hpp>

namespace weft::detail::WEFT_TARGET {

/// Each pointer is to the chunk's first unit and, where it has them, first sequence and gate.
struct CellChunk {
  static constexpr int gate_arrays = 3;

  const RecurrentShape& shape;
  Index direction;
  Index time;
  bool is_within_all;  ///< Whether no sequence has ended by that time.
  Range rows;          ///< Its sequences.
  Index units;         ///< How many it has. Only the caller's tensors lack room for whole vectors.
  Index padded_units;

  const float* projected;
  Matrix projected_layout;  ///< Of one gate. The next follows its columns.
  float* y;
  Matrix y_layout;

  const float* sums;  ///< h R^T for the stage's gates, as packed_r.hpp orders its columns.
  int stage_gates;
  const float* w_bias;
  const float* r_bias;
  const float* peepholes;  ///< Null if there are none.
  Index parameter_stride;  ///< From one gate's to the next.

  const float* h;
  float* next_h;
  float* c;        ///< For a GRU of two stages, F(z).
  float* reset_h;  ///< Its F(r) h.
  Index state_stride;

  float* gates[gate_arrays];

  /// One vector of the chunk.
  struct Place {
    Index row;
    Index unit;
    int count;  ///< Of its lanes.
    Index in_gates;
    Index in_state;
  };

  WEFT_INLINE void lstm() const {
    float* const input = gates[0];
    float* const forget = gates[1];
    float* const cell = gates[2];
    const bool is_coupled = shape.attributes.input_forget;
    open_gate(0, 0, input);
    if (!is_coupled) {
      open_gate(2, 0, forget);
    }
    open_gate(3, 1, cell);
    for_each_place([&](Place at) {
      const Vec taken = load(input + at.in_gates);
      const Vec kept = is_coupled ? splat(1) - taken : load(forget + at.in_gates);
      const Vec new_c = multiply_add(kept, load(c + at.in_state), taken * load(cell + at.in_gates));
      store(cell + at.in_gates, new_c);
      if (is_within(at.row)) {
        store(c + at.in_state, new_c);
      }
    });
    activate(2, INFINITY, cell);
    float* const output = input;
    open_gate(1, 0, output);
    give_h([&](Place at) { return load(output + at.in_gates) * load(cell + at.in_gates); });
  }

  WEFT_INLINE void gru(int stage) const {
    float* const update = gates[0];
    float* const reset = gates[1];
    float* const candidate = gates[2];
    const bool has_two_stages = !shape.attributes.linear_before_reset;
    if (stage == 0) {
      open_gate(0, 0, update);
      open_gate(1, 0, reset);
    }
    if (has_two_stages && stage == 0) {
      return for_each_place([&](Place at) {
        store(c + at.in_state, load(update + at.in_gates));
        store(reset_h + at.in_state, load(reset + at.in_gates) * load(h + at.in_state));
      });
    }
    for_each_place([&](Place at) {
      const Vec scale = has_two_stages ? splat(1) : load(reset + at.in_gates);
      store(candidate + at.in_gates, multiply_add(scale, from_state(2, at), from_input(2, at)));
    });
    activate(1, shape.attributes.clip, candidate);
    give_h([&](Place at) {
      const Vec kept = has_two_stages ? load(c + at.in_state) : load(update + at.in_gates);
      return multiply_add(splat(1) - kept, load(candidate + at.in_gates),
                          kept * load(h + at.in_state));
    });
  }

  WEFT_INLINE void rnn() const {
    open_gate(0, 0, gates[0]);
    give_h([&](Place at) { return load(gates[0] + at.in_gates); });
  }

  /// Writes a gate, after the activation of this role.
  WEFT_NOINLINE WEFT_FLATTEN void open_gate(int gate, int role, float* to) const {
    // The compiler knows that no store changes a copy, and keeps it in registers.
    const CellChunk chunk = *this;
    const bool peeps = peepholes != nullptr && role == 0;
    chunk.for_each_place([&](Place at) {
      Vec sum = chunk.from_input(gate, at) + chunk.from_state(gate, at);
      if (peeps) {
        sum = multiply_add(chunk.parameter(chunk.peepholes, gate, at), load(chunk.c + at.in_state),
                           sum);
      }
      store(to + at.in_gates, sum);
    });
    activate(role, shape.attributes.clip, to);
  }

  WEFT_INLINE void activate(int role, float clip, float* values) const {
    activate_gates(gate_activation(shape.attributes, direction, role), clip, values,
                   rows.size * padded_units);
  }

  template <class NewH>
  WEFT_INLINE void give_h(const NewH& new_h) const {
    for_each_place([&](Place at) {
      const bool moves_on = is_within(at.row);
      const Vec value = moves_on ? new_h(at) : load(h + at.in_state);
      store(next_h + at.in_state, value);
      scatter(y + y_layout.offset(at.row, at.unit), y_layout.column_stride,
              moves_on ? value : splat(0), at.count);
    });
  }

  template <class Visit>
  WEFT_INLINE void for_each_place(const Visit& visit) const {
    for (Index row = 0; row < rows.size; ++row) {
      for_each_vector(units, [&](Index unit, int count) WEFT_INLINE_LAMBDA {
        visit(Place{row, unit, count, row * padded_units + unit, row * state_stride + unit});
      });
    }
  }

  [[nodiscard]] WEFT_INLINE bool is_within(Index row) const {
    return is_within_all || time < shape.length_of(rows.begin + row);
  }

  [[nodiscard]] WEFT_INLINE Vec from_input(int gate, Place at) const {
    const float* from =
        projected + projected_layout.offset(at.row, gate * projected_layout.columns + at.unit);
    return gather(from, projected_layout.column_stride, at.count) + parameter(w_bias, gate, at);
  }

  [[nodiscard]] WEFT_INLINE Vec from_state(int gate, Place at) const {
    const Index place_in_stage = stage_gates == 1 ? 0 : gate;
    return load(sums + at.in_gates * stage_gates + place_in_stage * lanes) +
           parameter(r_bias, gate, at);
  }

  [[nodiscard]] WEFT_INLINE Vec parameter(const float* of_gates, int gate, Place at) const {
    return load(of_gates + gate * parameter_stride + at.unit);
  }
};

}  // namespace weft::detail::WEFT_TARGET
