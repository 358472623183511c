// The less common activation functions in FP32, with bounds as in activations.hpp.
#pragma once

#include <cmath>

#include <weft/maths/activations.hpp>
#include <weft/maths/hyperbolic.hpp>

namespace weft::detail::maths {

/// x tanh(softplus(x)), which is x m / (m + 2) for m = e (e + 2) and e = exp(x). From x = 20 on,
/// the gate rounds to 1. `limit` is the result at -inf.
/// Error: 5.5 ULP from 1e-35.
template <Lanes V>
WEFT_INLINE V mish(const V& x, const OrNumber<V>& limit) {
  const V e = exp_up_to_89(at_most(x, 20));
  const V m = e * (e + 2);
  return where(x == -INFINITY, limit, x * (m / (m + 2)));
}

/// gamma elu(x, alpha).
/// Error: 4 ULP.
template <Lanes V>
WEFT_INLINE V selu(const V& x, const OrNumber<V>& alpha, const OrNumber<V>& gamma) {
  return gamma * elu(x, alpha);
}

/// alpha (exp(x / alpha) - 1) for negative x.
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V celu(const V& x, const OrNumber<V>& alpha) {
  return where(x < 0, alpha * expm1(x / alpha), x);
}

/// x / (1 + |x|), which is NaN at the infinities.
/// Error: 1.5 ULP.
template <Lanes V>
WEFT_INLINE V softsign(const V& x) {
  return x / (abs(x) + 1);
}

/// 1 or -1. A zero or a NaN stays what it is.
/// Error: 0 ULP.
template <Lanes V>
WEFT_INLINE V sign(const V& x) {
  return where(abs(x) > 0, sign_bit(x) ^ 1, x);
}

}  // namespace weft::detail::maths
