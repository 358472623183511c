// The less common activation functions on vectors of FP32, with bounds as in activations.hpp.
#pragma once

#include <cmath>

#include <weft/simd/activations.hpp>
#include <weft/simd/hyperbolic.hpp>

namespace weft::detail::WEFT_TARGET {

/// x tanh(softplus(x)), which is x m / (m + 2) for m = e (e + 2) and e = exp(x). From x = 20 on,
/// the gate rounds to 1. `limit` is the result at -inf.
/// Error: 5 ULP from 1e-35.
template <int N>
WEFT_INLINE Vecs<N> mish(const Vecs<N>& x, const VecsOrNumber<N>& limit) {
  const Vecs<N> e = exp_up_to_89(at_most(x, 20));
  const Vecs<N> m = e * (e + 2);
  return where(x == -INFINITY, limit, x * (m / (m + 2)));
}

/// gamma elu(x, alpha).
/// Error: 4 ULP.
template <int N>
WEFT_INLINE Vecs<N> selu(const Vecs<N>& x, const VecsOrNumber<N>& alpha,
                         const VecsOrNumber<N>& gamma) {
  return gamma * elu(x, alpha);
}

/// alpha (exp(x / alpha) - 1) for negative x.
/// Error: 2 ULP.
template <int N>
WEFT_INLINE Vecs<N> celu(const Vecs<N>& x, const VecsOrNumber<N>& alpha) {
  return where(x < 0, alpha * expm1(x / alpha), x);
}

/// x / (1 + |x|), which is NaN at the infinities.
/// Error: 1.5 ULP.
template <int N>
WEFT_INLINE Vecs<N> softsign(const Vecs<N>& x) {
  return x / (abs(x) + 1);
}

/// 1 or -1. A zero or a NaN stays what it is.
/// Error: 0 ULP.
template <int N>
WEFT_INLINE Vecs<N> sign(const Vecs<N>& x) {
  return where(abs(x) > 0, sign_bit(x) ^ 1, x);
}

}  // namespace weft::detail::WEFT_TARGET
