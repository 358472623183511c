// The recurrence as plain loops, one sequence at a time: the definition of right.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/recurrent/gate_in_fp32.hpp>
#include <weft/ops/recurrent/recurrence.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline Real activated(const GateActivation& activation, Real x) {
  const Real alpha = activation.alpha;
  const Real beta = activation.beta;
  switch (activation.function) {
    case GateFunction::sigmoid:
      return define_real<Function::sigmoid>(x, alpha, beta);
    case GateFunction::relu:
      return x < 0 ? 0 : x;
    case GateFunction::softsign:
      return x / (1 + fabs(x));
    case GateFunction::softplus:
      return define_real<Function::softplus>(x, alpha, beta);
    case GateFunction::leaky_relu:
      return define_real<Function::leaky_relu>(x, alpha, beta);
    case GateFunction::thresholded_relu:
      return x < alpha ? 0 : x;
    case GateFunction::elu:
      return define_real<Function::elu>(x, alpha, beta);
    case GateFunction::affine:
      return alpha * x + beta;
    case GateFunction::hard_sigmoid:
      return define_real<Function::hard_sigmoid>(x, alpha, beta);
    case GateFunction::scaled_tanh:
      return alpha * tanh(beta * x);
    default:
      return tanh(x);
  }
}

inline Lane activated(const GateActivation& activation, Lane x) {
  if (activation.function == GateFunction::sigmoid) {
    return gate_sigmoid(x);
  }
  return activation.function == GateFunction::tanh ? tanh(x) : rare_activation(activation, x);
}

inline constexpr int recurrent_vectors = 4;

/// One sequence in one direction. Its vectors are in the workspace. N is Real or, for the order of
/// Precision::reproducible, Lane.
template <class N>
class RecurrentSequence {
 public:
  RecurrentSequence(const Call& call, Index direction, Index sequence)
      : call_{call},
        shape_{call},
        direction_{direction},
        sequence_{sequence},
        h_{reinterpret_cast<N*>(call.workspace)},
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
        set_value_at(y.desc.dtype(), y.data, place, is_within ? h_[unit].value : 0);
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

  N lstm_unit(Index unit) {
    const N input = gate(0, sum_with_peephole(0, unit));
    const N forget =
        shape_.attributes.input_forget ? 1 - input : gate(0, sum_with_peephole(2, unit));
    c_[unit] = multiply_add(forget, c_[unit], input * gate(1, sum(3, unit)));
    const N output = gate(0, sum_with_peephole(1, unit));
    return output * activated(gate_activation(shape_.attributes, direction_, 2), c_[unit]);
  }

  [[nodiscard]] N gru_unit(Index unit) const {
    const N update = gate(0, sum(0, unit));
    const N candidate =
        shape_.attributes.linear_before_reset
            ? multiply_add(gate(0, sum(1, unit)), from_state(2, unit, h_), from_input(2, unit))
            : from_state(2, unit, reset_h_) + from_input(2, unit);
    return multiply_add(1 - update, gate(1, candidate), update * h_[unit]);
  }

  [[nodiscard]] N gate(int role, N x) const {
    const double clip = shape_.attributes.clip;
    return activated(gate_activation(shape_.attributes, direction_, role),
                     N{std::clamp<double>(x.value, -clip, clip)});
  }

  [[nodiscard]] N sum(int which_gate, Index unit) const {
    return from_input(which_gate, unit) + from_state(which_gate, unit, h_);
  }

  [[nodiscard]] N from_input(int which_gate, Index unit) const {
    const TensorDesc& projected = call_.input(RecurrentInput::projected);
    const Index column = (direction_ * shape_.gates + which_gate) * shape_.hidden + unit;
    const Index place = shape_.row_of(projected, time_, sequence_) + column * projected.stride(2);
    return Input{call_, RecurrentInput::projected}[place] +
           parameter(RecurrentInput::bias, which_gate, unit);
  }

  [[nodiscard]] N from_state(int which_gate, Index unit, const N* state) const {
    const TensorDesc& r = call_.input(RecurrentInput::r);
    const Input weights{call_, RecurrentInput::r};
    const Index row = direction_ * r.stride(0) + (which_gate * shape_.hidden + unit) * r.stride(1);
    N total;
    for (Index k = 0; k < shape_.hidden; ++k) {
      total = multiply_add(state[k], weights[row + k * r.stride(2)], total);
    }
    return total + parameter(RecurrentInput::bias, shape_.gates + which_gate, unit);
  }

  [[nodiscard]] N sum_with_peephole(int which_gate, Index unit) const {
    const N plain = sum(which_gate, unit);
    return call_.input(RecurrentInput::peepholes).present()
               ? multiply_add(parameter(RecurrentInput::peepholes, which_gate, unit), c_[unit],
                              plain)
               : plain;
  }

  /// Of the bias or the peepholes, whose rows are blocks of H.
  [[nodiscard]] N parameter(std::size_t input, int block, Index unit) const {
    const TensorDesc& desc = call_.input(input);
    const Index column = block * shape_.hidden + unit;
    return Input{call_, input}[direction_ * desc.stride(0) + column * desc.stride(1)];
  }

  void read_state(std::size_t input, N* state) const {
    const TensorDesc& desc = call_.input(input);
    const Index row = shape_.row_of(desc, direction_, sequence_);
    for (Index unit = 0; unit < shape_.hidden; ++unit) {
      state[unit] = Input{call_, input}[row + unit * desc.stride(2)];
    }
  }

  void write_state(std::size_t output, const N* state) const {
    const TensorDesc& desc = call_.output(output);
    const Index row = shape_.row_of(desc, direction_, sequence_);
    for (Index unit = 0; desc.present() && unit < shape_.hidden; ++unit) {
      set_value_at(desc.dtype(), call_.outputs[output].data, row + unit * desc.stride(2),
                   state[unit].value);
    }
  }

  const Call& call_;
  RecurrentShape shape_;
  Index direction_;
  Index sequence_;
  Index time_ = 0;
  N* h_;
  N* c_;
  N* next_h_;
  N* reset_h_;  // A GRU's F(r) h.
};

WEFT_COLD inline RunStatus run_recurrence(const Call& call) noexcept {
  if (has_no_results(call)) {
    return {};
  }
  const RecurrentShape shape{call};
  const RunStatus status = shape.check_lengths();
  for (Index i = 0; status.ok() && i < shape.directions * shape.batch; ++i) {
    if (is_ordered(call, call.input(RecurrentInput::r).dtype())) {
      RecurrentSequence<Lane>{call, i / shape.batch, i % shape.batch}.run();
    } else {
      RecurrentSequence<Real>{call, i / shape.batch, i % shape.batch}.run();
    }
  }
  return status;
}

inline constexpr Kernel recurrence{
    .name = "recurrence.any.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          plan.workspace_bytes =
              recurrent_vectors * RecurrentShape{problem}.hidden * sizeof(double);
        },
    .run = run_recurrence,
};

}  // namespace weft::detail::reference
