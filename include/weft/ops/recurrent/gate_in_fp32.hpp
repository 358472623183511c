// A gate's activation in FP32: for the kernel on vectors, and for Precision::reproducible on a
// Lane.
#pragma once

#include <weft/maths/activations.hpp>
#include <weft/maths/exp_of_nonpositive.hpp>
#include <weft/ops/recurrent/recurrence.hpp>

namespace weft::detail {

/// As sigmoid() has it, with the cheaper exponential: a gate needs no subnormal results.
template <maths::Lanes V>
WEFT_INLINE V gate_sigmoid(const V& x) {
  const V e = maths::exp_of_nonpositive(-abs(x));
  return where(x < 0, e, 1) / (e + 1);
}

/// For all but the sigmoid and tanh.
template <maths::Lanes V>
WEFT_INLINE V rare_activation(const GateActivation& activation, const V& x) {
  const float alpha = activation.alpha;
  switch (activation.function) {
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
      return relu(x);
  }
}

}  // namespace weft::detail
