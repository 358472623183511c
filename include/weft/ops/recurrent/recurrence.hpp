// recurrence: the sequential half of an LSTM, a GRU or a plain RNN, as ONNX defines them.
//
// What a gate takes from the input needs no earlier step, so one matmul finds it for all steps
// beforehand (layers.hpp). With T steps, D directions, B sequences, G gates and H hidden units:
//
//   projected              [T, B, D G H]   the inputs times W
//   r                      [D, G H, H]
//   bias                   [D, 2 G H]      W's, and then R's
//   lengths                [B]             past its length, a sequence keeps its state, and y is 0
//   initial_h, initial_c   [D, B, H]       as are final_h and final_c
//   peepholes              [D, 3 H]
//   y                      [T, D, B, H]
//
// With batch_first, B moves to the front of each. Below, a gate's name stands for its part of
// projected + h R^T + bias, and F, G and H are the activations:
//
//   rnn                 h = F(h)
//   gru    z, r, n      h = (1 - F(z)) G(n) + F(z) h     n takes F(r) h in place of h
//   lstm   i, o, f, n   c = F(f) c + F(i) G(n)           h = F(o) H(c)
//
// Hochreiter and Schmidhuber, "Long Short-Term Memory", 1997. Cho et al., "Learning Phrase
// Representations using RNN Encoder-Decoder for Statistical Machine Translation", 2014.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include <weft/registry/bad_index.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

enum class RecurrentCell : std::uint8_t { rnn, gru, lstm };
enum class Direction : std::uint8_t { forward, reverse, bidirectional };

enum class GateFunction : std::uint8_t {
  usual,  ///< The sigmoid for a GRU's or an LSTM's F, and tanh for all others.
  sigmoid,
  tanh,
  relu,
  softsign,
  softplus,
  leaky_relu,        ///< alpha x for negative x
  thresholded_relu,  ///< 0 below alpha
  elu,               ///< alpha (exp(x) - 1) for negative x
  affine,            ///< alpha x + beta
  hard_sigmoid,      ///< The same, clamped to [0, 1].
  scaled_tanh,       ///< alpha tanh(beta x)
};

struct GateActivation {
  GateFunction function = GateFunction::usual;
  float alpha = 1;
  float beta = 0;
};

struct RecurrentAttributes {
  Direction direction = Direction::forward;
  bool batch_first = false;
  bool input_forget = false;  ///< For an LSTM: 1 - F(i) takes the place of F(f).
  /// For a GRU: F(r) scales n's h R^T and R's bias, and not h.
  bool linear_before_reset = false;
  float clip = INFINITY;                     ///< Gates are clamped to [-clip, clip]; c is not.
  GateActivation activations[2][3] = {};     ///< F, G and H for each direction.
  Index hidden_size = -1;                    ///< If given, it is checked against r.
  RecurrentCell cell = RecurrentCell::lstm;  ///< lstm, gru and rnn set this themselves.
};

namespace detail {

struct RecurrentInput {
  enum : std::size_t { projected, r, bias, lengths, initial_h, initial_c, peepholes };
};
struct RecurrentOutput {
  enum : std::size_t { y, final_h, final_c };
};

WEFT_INLINE constexpr const char* cell_name(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? "lstm" : cell == RecurrentCell::gru ? "gru" : "rnn";
}

WEFT_INLINE constexpr int gate_count(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? 4 : cell == RecurrentCell::gru ? 3 : 1;
}

WEFT_INLINE constexpr int direction_count(Direction direction) {
  return direction == Direction::bidirectional ? 2 : 1;
}

/// F, G or H, for a `role` of 0, 1 or 2. It is never `usual`.
WEFT_INLINE GateActivation gate_activation(const RecurrentAttributes& attributes, Index direction,
                                           int role) {
  GateActivation activation = attributes.activations[direction][role];
  if (activation.function == GateFunction::usual) {
    const bool is_gating = role == 0 && attributes.cell != RecurrentCell::rnn;
    activation.function = is_gating ? GateFunction::sigmoid : GateFunction::tanh;
  }
  return activation;
}

/// A problem's sizes, and where each sequence's row of each operand starts.
struct RecurrentShape {
  const Problem& problem;
  const RecurrentAttributes& attributes;
  Index steps;
  Index batch;
  Index hidden;
  Index directions;
  int gates;

  WEFT_INLINE explicit RecurrentShape(const Problem& given)
      : problem{given},
        attributes{given.attributes<RecurrentAttributes>()},
        steps{given.input(0).size(attributes.batch_first ? 1 : 0)},
        batch{given.input(0).size(attributes.batch_first ? 0 : 1)},
        hidden{given.input(RecurrentInput::r).size(-1)},
        directions{direction_count(attributes.direction)},
        gates{gate_count(attributes.cell)} {}

  /// The place along T that a direction visits at its `step`.
  [[nodiscard]] WEFT_INLINE Index time_of(Index direction, Index step) const {
    return direction == 1 || attributes.direction == Direction::reverse ? steps - 1 - step : step;
  }

  [[nodiscard]] WEFT_INLINE Index length_of(Index sequence) const {
    const TensorDesc& lengths = problem.input(RecurrentInput::lengths);
    const auto* data = problem.input_data<std::int32_t>(RecurrentInput::lengths);
    return lengths.present() ? data[sequence * lengths.stride(0)] : steps;
  }

  [[nodiscard]] WEFT_INLINE RunStatus check_lengths() const {
    for (Index sequence = 0; sequence < batch; ++sequence) {
      if (length_of(sequence) < 0 || length_of(sequence) > steps) {
        return {"a sequence's length is out of range"};
      }
    }
    return {};
  }

  /// For `projected`, whose outer axis is T, and for the states, whose outer axis is D.
  [[nodiscard]] WEFT_INLINE Index row_of(const TensorDesc& desc, Index outer,
                                         Index sequence) const {
    const int batch_axis = attributes.batch_first ? 0 : 1;
    return outer * desc.stride(1 - batch_axis) + sequence * desc.stride(batch_axis);
  }

  [[nodiscard]] WEFT_INLINE Index row_of_y(Index time, Index direction, Index sequence) const {
    const TensorDesc& y = problem.output(0);
    const int time_axis = attributes.batch_first ? 1 : 0;
    return time * y.stride(time_axis) + direction * y.stride(time_axis + 1) +
           sequence * y.stride(attributes.batch_first ? 0 : 2);
  }
};

/// Whether there is nothing to write. The other sizes may then be huge.
WEFT_INLINE bool has_no_results(const Problem& problem) {
  return problem.output(0).count() + problem.output(1).count() + problem.output(2).count() == 0;
}

WEFT_COLD inline void check_recurrent_input(const RecurrentShape& shape, std::size_t input,
                                            const char* name, const Shape& wanted) {
  const TensorDesc& given = shape.problem.input(input);
  const DType type = input == RecurrentInput::lengths ? DType::i32 : shape.problem.input(0).dtype();
  if (given.present() && (given.shape() != wanted || given.dtype() != type)) {
    fail({cell_name(shape.attributes.cell), ": ", name, " is ", given, ", but must be ", type,
          wanted, " for a batch of ", shape.batch, " and ", shape.hidden, " hidden units"});
  }
}

inline TensorDesc infer_recurrence(const Problem& problem, int output) {
  const RecurrentShape shape{problem};
  const RecurrentAttributes& attributes = shape.attributes;
  const char* op = cell_name(attributes.cell);
  const TensorDesc& projected = problem.input(RecurrentInput::projected);
  const Index directions = shape.directions;
  const Index batch = shape.batch;
  const Index hidden = shape.hidden;
  const Index gate_units = checked_product(shape.gates, hidden);
  check_floating(op, projected);
  if (attributes.hidden_size != -1 && attributes.hidden_size != hidden) {
    fail({op, ": hidden_size is ", attributes.hidden_size, ", but r is ", problem.input(1)});
  }
  if (!(attributes.clip >= 0)) {
    fail({op, ": clip is negative or NaN"});
  }
  if (attributes.cell != RecurrentCell::lstm &&
      (problem.input(RecurrentInput::initial_c).present() ||
       problem.input(RecurrentInput::peepholes).present() || output == RecurrentOutput::final_c)) {
    fail({op, ": only an LSTM has peepholes and a cell state"});
  }
  const Shape state =
      attributes.batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  check_recurrent_input(shape, RecurrentInput::r, "r", {directions, gate_units, hidden});
  if (projected.rank() != 3 || projected.size(2) != directions * gate_units) {
    fail({op, ": x times w is ", projected, ", but needs three axes, the last of ",
          directions * gate_units, ", for r is ", problem.input(RecurrentInput::r)});
  }
  check_recurrent_input(shape, RecurrentInput::bias, "bias", {directions, 2 * gate_units});
  check_recurrent_input(shape, RecurrentInput::lengths, "lengths", {batch});
  check_recurrent_input(shape, RecurrentInput::initial_h, "initial_h", state);
  check_recurrent_input(shape, RecurrentInput::initial_c, "initial_c", state);
  check_recurrent_input(shape, RecurrentInput::peepholes, "peepholes", {directions, 3 * hidden});
  if (output != RecurrentOutput::y) {
    return {projected.dtype(), state};
  }
  return {projected.dtype(), attributes.batch_first
                                 ? Shape{batch, shape.steps, directions, hidden}
                                 : Shape{shape.steps, directions, batch, hidden}};
}

WEFT_COLD inline std::string locate_bad_length(const Problem& problem) {
  const IndexRange allowed{0, RecurrentShape{problem}.steps};
  const BadIndex bad{"lengths", problem.inputs[RecurrentInput::lengths], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but there are ", allowed.highest, " steps"}) : "";
}

WEFT_UNIQUE inline constexpr Contract recurrence_contract{
    .name = "recurrence",
    .inputs = {{"projected"},
               {"r"},
               {.name = "bias", .optional = true},
               {.name = "lengths", .optional = true},
               {.name = "initial_h", .optional = true},
               {.name = "initial_c", .optional = true},
               {.name = "peepholes", .optional = true}},
    .outputs = {{"y"},
                {.name = "final_h", .optional = true},
                {.name = "final_c", .optional = true}},
    .attributes = &attribute_type<RecurrentAttributes>,
    .infer = infer_recurrence,
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(1).size(1)); },
    .types = {.inputs = {real_types, 0, 0, only(DType::i32)},
              .alike = 0b111'0111,
              .widens_halves = true},
    .locate_fault = locate_bad_length,
};

}  // namespace detail
}  // namespace weft
