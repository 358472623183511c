// Applies a gate's activation to an array in L1, several vectors at a time.
#pragma once

#include <weft/ops/recurrent/gate_in_fp32.hpp>
#include <weft/simd/vecs.hpp>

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

WEFT_NOINLINE WEFT_FLATTEN inline void activate_gates(const GateActivation& activation, float clip,
                                                      float* gates, Index count) {
  using Gates = Vecs<gate_vectors>;
  if (clip != INFINITY) {
    transform_gates<1>(gates, count,
                       [&](const Vecs<1>& x) { return at_most(at_least(x, -clip), clip); });
  }
  if (activation.function == GateFunction::sigmoid) {
    transform_gates<gate_vectors>(gates, count, [](const Gates& x) { return gate_sigmoid(x); });
  } else if (activation.function == GateFunction::tanh) {
    transform_gates<gate_vectors>(gates, count, [](const Gates& x) { return tanh(x); });
  } else {
    transform_gates<1>(gates, count,
                       [&](const Vecs<1>& x) { return rare_activation(activation, x); });
  }
}

}  // namespace weft::detail::WEFT_TARGET
