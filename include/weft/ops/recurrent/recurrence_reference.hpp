// The recurrence as plain loops in double, one sequence at a time: the definition of right.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/recurrent/recurrence.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline double activated(const GateActivation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  switch (activation.function) {
    case GateFunction::sigmoid:
      return define<Function::sigmoid>(x, alpha, beta);
    case GateFunction::relu:
      return define<Function::relu>(x, alpha, beta);
    case GateFunction::softsign:
      return x / (1 + std::fabs(x));
    case GateFunction::softplus:
      return define<Function::softplus>(x, alpha, beta);
    case GateFunction::leaky_relu:
      return define<Function::leaky_relu>(x, alpha, beta);
    case GateFunction::thresholded_relu:
      return x < alpha ? 0 : x;
    case GateFunction::elu:
      return define<Function::elu>(x, alpha, beta);
    case GateFunction::affine:
      return alpha * x + beta;
    case GateFunction::hard_sigmoid:
      return define<Function::hard_sigmoid>(x, alpha, beta);
    case GateFunction::scaled_tanh:
      return alpha * std::tanh(beta * x);
    default:
      return std::tanh(x);
  }
}

/// One sequence in one direction. Its vectors are in the workspace.
class RecurrentSequence {
 public:
  static constexpr int vectors = 4;

  RecurrentSequence(const Call& call, Index direction, Index sequence)
      : call_{call},
        shape_{call},
        direction_{direction},
        sequence_{sequence},
        h_{reinterpret_cast<double*>(call.workspace)},
        c_{h_ + shape_.hidden},
        next_h_{c_ + shape_.hidden},
        reset_h_{next_h_ + shape_.hidden} {}

  WEFT_COLD void run() {
    read_state(RecurrentInput::initial_h, h_);
    read_state(RecurrentInput::initial_c, c_);
    const Operand& y = call_.outputs[RecurrentOutput::y];
    for (Index step = 0; step < shape_.steps; ++step) {
      time_ = shape_.time_of(direction_, step);
      const bool is_within = time_ < shape_.length_of(sequence_);
      if (is_within) {
        advance();
      }
      for (Index unit = 0; unit < shape_.hidden; ++unit) {
        const Index place = shape_.row_of_y(time_, direction_, sequence_) + unit * y.desc.stride(3);
        set_value_at(y.desc.dtype(), y.data, place, is_within ? h_[unit] : 0);
      }
    }
    write_state(RecurrentOutput::final_h, h_);
    write_state(RecurrentOutput::final_c, c_);
  }

 private:
  void advance() {
    const RecurrentCell cell = shape_.attributes.cell;
    for (Index unit = 0; cell == RecurrentCell::gru && unit < shape_.hidden; ++unit) {
      reset_h_[unit] = gate(0, sum(1, unit)) * h_[unit];
    }
    for (Index unit = 0; unit < shape_.hidden; ++unit) {
      next_h_[unit] = cell == RecurrentCell::lstm  ? lstm_unit(unit)
                      : cell == RecurrentCell::gru ? gru_unit(unit)
                                                   : gate(0, sum(0, unit));
    }
    std::swap(h_, next_h_);
  }

  double lstm_unit(Index unit) {
    const double input = gate(0, sum(0, unit) + peephole(0, unit));
    const double forget =
        shape_.attributes.input_forget ? 1 - input : gate(0, sum(2, unit) + peephole(2, unit));
    c_[unit] = forget * c_[unit] + input * gate(1, sum(3, unit));
    const double output = gate(0, sum(1, unit) + peephole(1, unit));
    return output * activated(gate_activation(shape_.attributes, direction_, 2), c_[unit]);
  }

  [[nodiscard]] double gru_unit(Index unit) const {
    const double update = gate(0, sum(0, unit));
    const double recurrent = shape_.attributes.linear_before_reset
                                 ? gate(0, sum(1, unit)) * from_state(2, unit, h_)
                                 : from_state(2, unit, reset_h_);
    return (1 - update) * gate(1, from_input(2, unit) + recurrent) + update * h_[unit];
  }

  [[nodiscard]] double gate(int role, double x) const {
    const double clip = shape_.attributes.clip;
    return activated(gate_activation(shape_.attributes, direction_, role),
                     std::clamp(x, -clip, clip));
  }

  [[nodiscard]] double sum(int which_gate, Index unit) const {
    return from_input(which_gate, unit) + from_state(which_gate, unit, h_);
  }

  [[nodiscard]] double from_input(int which_gate, Index unit) const {
    const TensorDesc& projected = call_.input(RecurrentInput::projected);
    const Index column = (direction_ * shape_.gates + which_gate) * shape_.hidden + unit;
    const Index place = shape_.row_of(projected, time_, sequence_) + column * projected.stride(2);
    return Input{call_, RecurrentInput::projected}[place] +
           parameter(RecurrentInput::bias, which_gate, unit);
  }

  [[nodiscard]] double from_state(int which_gate, Index unit, const double* state) const {
    const TensorDesc& r = call_.input(RecurrentInput::r);
    const Input weights{call_, RecurrentInput::r};
    const Index row = direction_ * r.stride(0) + (which_gate * shape_.hidden + unit) * r.stride(1);
    double total = parameter(RecurrentInput::bias, shape_.gates + which_gate, unit);
    for (Index k = 0; k < shape_.hidden; ++k) {
      total += state[k] * weights[row + k * r.stride(2)];
    }
    return total;
  }

  [[nodiscard]] double peephole(int which_gate, Index unit) const {
    const bool is_given = call_.input(RecurrentInput::peepholes).present();
    return is_given ? parameter(RecurrentInput::peepholes, which_gate, unit) * c_[unit] : 0;
  }

  /// Of the bias or the peepholes, whose rows are blocks of H.
  [[nodiscard]] double parameter(std::size_t input, int block, Index unit) const {
    const TensorDesc& desc = call_.input(input);
    const Index column = block * shape_.hidden + unit;
    return Input{call_, input}[direction_ * desc.stride(0) + column * desc.stride(1)];
  }

  void read_state(std::size_t input, double* state) const {
    const TensorDesc& desc = call_.input(input);
    const Index row = shape_.row_of(desc, direction_, sequence_);
    for (Index unit = 0; unit < shape_.hidden; ++unit) {
      state[unit] = Input{call_, input}[row + unit * desc.stride(2)];
    }
  }

  void write_state(std::size_t output, const double* state) const {
    const TensorDesc& desc = call_.output(output);
    const Index row = shape_.row_of(desc, direction_, sequence_);
    for (Index unit = 0; desc.present() && unit < shape_.hidden; ++unit) {
      set_value_at(desc.dtype(), call_.outputs[output].data, row + unit * desc.stride(2),
                   state[unit]);
    }
  }

  const Call& call_;
  RecurrentShape shape_;
  Index direction_;
  Index sequence_;
  Index time_ = 0;
  double* h_;
  double* c_;
  double* next_h_;
  double* reset_h_;  // A GRU's F(r) h.
};

WEFT_COLD inline RunStatus run_recurrence(const Call& call) noexcept {
  if (has_no_results(call)) {
    return {};
  }
  const RecurrentShape shape{call};
  const RunStatus status = shape.check_lengths();
  for (Index i = 0; status.ok() && i < shape.directions * shape.batch; ++i) {
    RecurrentSequence{call, i / shape.batch, i % shape.batch}.run();
  }
  return status;
}

inline constexpr Kernel recurrence{
    .name = "recurrence.any.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          plan.workspace_bytes =
              RecurrentSequence::vectors * RecurrentShape{problem}.hidden * sizeof(double);
        },
    .run = run_recurrence,
};

}  // namespace weft::detail::reference
