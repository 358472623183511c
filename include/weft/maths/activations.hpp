// The activation functions in FP32. ops/elementwise/definition.hpp defines them, and
// elementary.hpp explains the error bounds, which here are for the default parameters. A bound
// "from 0.125" means that smaller results are held to the ULP of 0.125.
#pragma once

#include <weft/maths/elementary.hpp>

namespace weft::detail::maths {

/// max(x, 0), keeping NaN.
/// Error: 0 ULP.
template <Lanes V>
WEFT_INLINE V relu(const V& x) {
  return at_least(x, 0);
}

template <Lanes V>
WEFT_INLINE V clamp(const V& x, const OrNumber<V>& low, const OrNumber<V>& high) {
  return minimum(maximum(x, low), high);
}

/// alpha x for negative x.
/// Error: 1 ULP.
template <Lanes V>
WEFT_INLINE V leaky_relu(const V& x, const OrNumber<V>& alpha) {
  return where(x < 0, alpha * x, x);
}

/// alpha (exp(x) - 1) for negative x. Below -20, exp(x) - 1 rounds to -1.
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V elu(const V& x, const OrNumber<V>& alpha) {
  return where(x < 0, alpha * exp_minus_one(at_least(x, -20)), x);
}

/// 1 / (1 + e) for positive x and e / (1 + e) for negative, where e = exp(-|x|). That cannot
/// overflow, so the lower tail stays accurate down to the subnormal numbers.
/// Error: 3 ULP.
template <Lanes V>
WEFT_INLINE V sigmoid(const V& x) {
  const V e = exp_up_to_89(-abs(x));
  return where(x < 0, e, 1) / (e + 1);
}

/// log(1 + exp(x)) as relu(x) + log(1 + e), where e = exp(-|x|) is from 0 to 1. A polynomial gives
/// log(1 + e) / e.
/// Error: 3.5 ULP.
template <Lanes V>
WEFT_INLINE V softplus(const V& x) {
  const V e = exp_up_to_89(-abs(x));
  const V log_over_e = polynomial(e, 1, -0.499996483F, 0.3332133F, -0.248572171F, 0.191538483F,
                                  -0.13754189F, 0.0792088881F, -0.030068377F, 0.00536545413F);
  return multiply_add(e, log_over_e, relu(x));
}

/// x sigmoid(z), as x / (1 + exp(-z)). That is cheaper than sigmoid(), because a gate below 2^-127
/// may be 0: 2^n is built in the exponent field, and is 0 or infinite at the two bounds.
template <Lanes V>
WEFT_INLINE V gated_by_sigmoid(const V& x, const V& z) {
  constexpr float magic = rounding_magic + exponent_bias;
  const V bounded = at_most(at_least(z, -88.7F), 88);
  const V biased_n = multiply_add(bounded, -log2_e, magic);
  const V n = biased_n - magic;
  const V minus_r = multiply_add(n, ln_2_low, multiply_add(n, ln_2_high, bounded));
  // The minimax polynomial of exp_of_nonpositive(), at r.
  const V exp_r =
      polynomial(minus_r, 1, -1, 4.99992281e-1F, -1.66671157e-1F, 4.18905504e-2F, -8.31247773e-3F);
  return x / multiply_add(exp_r, low_bits_as_exponent(biased_n), 1);
}

/// x sigmoid(alpha x), also known as SiLU. Here and for GELU, `limit` is the result where an
/// infinity would be multiplied by 0.
/// Error: 4 ULP from 0.125.
template <Lanes V>
WEFT_INLINE V swish(const V& x, const OrNumber<V>& alpha, const OrNumber<V>& limit) {
  return where(x == alpha * -INFINITY, limit, gated_by_sigmoid(x, alpha * x));
}

/// x (1 + tanh(u)) / 2, where u = sqrt(2 / pi) (x + 0.044715 x^3). It is computed as x sigmoid(2u),
/// which is equal, and in which nothing cancels for negative x.
/// Error: 4 ULP from 0.125.
template <Lanes V>
WEFT_INLINE V gelu_tanh(const V& x, const OrNumber<V>& limit) {
  const V twice_u = x * polynomial(x * x, 1.59576912F, 0.0713548163F);
  return where(x == -INFINITY, limit, gated_by_sigmoid(x, twice_u));
}

/// x (1 + erf(x / sqrt(2))) / 2, computed as relu(x) - |x| Q(|x|) so that nothing cancels for
/// negative x. Q is the normal distribution's upper tail. Its logarithm is nearly a parabola, so a
/// polynomial gives that, fitted for the least absolute error of |x| Q, and no division is needed.
/// Error: 5 ULP from 0.125. It is 0 at -inf.
template <Lanes V>
WEFT_INLINE V gelu(const V& x) {
  constexpr float magic = rounding_magic + exponent_bias;
  const V abs_x = at_most(abs(x), 10.3275F);  // There log2(Q) rounds to -127, and Q is 0.
  const V log2_q =
      polynomial(abs_x, -1, -1.15110838F, -0.459178001F, -0.0525913164F, 0.00720366882F,
                 -0.000245651376F, -0.000140771808F, 2.97557071e-05F, -2.02720571e-06F);
  const V biased_n = log2_q + magic;
  const V minus_two_to_fraction =
      polynomial(log2_q - (biased_n - magic), -1, -0.693147004F, -0.240222424F, -0.0555073358F,
                 -0.00967151765F, -0.00132647424F);
  return multiply_add(abs_x * low_bits_as_exponent(biased_n), minus_two_to_fraction, relu(x));
}

template <Lanes V>
WEFT_INLINE V gelu(const V& x, const OrNumber<V>& limit) {
  return where(x == -INFINITY, limit, gelu(x));
}

/// alpha x + beta, clamped to [0, 1].
/// Error: 1 ULP from 0.5.
template <Lanes V>
WEFT_INLINE V hard_sigmoid(const V& x, const OrNumber<V>& alpha, const OrNumber<V>& beta) {
  return at_most(relu(multiply_add(x, alpha, beta)), 1);
}

/// x times (x + 3) / 6 clamped to [0, 1]. Raising x to -3 makes -inf give 0, not NaN.
/// Error: 3 ULP.
template <Lanes V>
WEFT_INLINE V hard_swish(const V& x) {
  return at_least(x, -3) * at_most(relu(x + 3) * (1.0F / 6), 1);
}

}  // namespace weft::detail::maths
