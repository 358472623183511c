// Applies a gate's activation to an array in L1, several vectors at a time.
#pragma once

#include <weft/ops/recurrent/recurrence.hpp>
#include <weft/simd/activations.hpp>
#include <weft/simd/exp.hpp>

namespace weft::detail::WEFT_TARGET {

/// An array of gates has room for a whole number of these.
inline constexpr int gate_vectors = 4;

template <int N, class Function>
WEFT_INLINE void transform_gates(float* gates, Index count, const Function& function) {
  for (Index first = 0; first < count; first += N * lanes) {
    const Vecs<N> results =
        function(Vecs<N>::from([&](int i) { return load(gates + first + i * lanes); }));
    WEFT_UNROLL
    for (int i = 0; i < N; ++i) {
      store(gates + first + i * lanes, results[i]);
    }
  }
}

WEFT_INLINE Vecs<1> rare_activation(const GateActivation& activation, const Vecs<1>& x) {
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

WEFT_NOINLINE WEFT_FLATTEN inline void activate_gates(const GateActivation& activation, float clip,
                                                      float* gates, Index count) {
  using Gates = Vecs<gate_vectors>;
  if (clip != INFINITY) {
    transform_gates<1>(gates, count,
                       [&](const Vecs<1>& x) { return at_most(at_least(x, -clip), clip); });
  }
  if (activation.function == GateFunction::sigmoid) {
    // As sigmoid() has it, with the cheaper exponential: a gate needs no subnormal results.
    transform_gates<gate_vectors>(gates, count, [](const Gates& x) {
      const Gates e = exp_of_nonpositive(-abs(x));
      return where(x < 0, e, 1) / (e + 1);
    });
  } else if (activation.function == GateFunction::tanh) {
    transform_gates<gate_vectors>(gates, count, [](const Gates& x) { return tanh(x); });
  } else {
    transform_gates<1>(gates, count,
                       [&](const Vecs<1>& x) { return rare_activation(activation, x); });
  }
}

}  // namespace weft::detail::WEFT_TARGET
