// The hyperbolic functions and their inverses in FP32, with expm1 and log1p, which stay
// accurate near 0. elementary.hpp has tanh, and explains the methods and the error bounds.
#pragma once

#include <cmath>

#include <weft/maths/elementary.hpp>

namespace weft::detail::maths {

/// 2^n (exp(r) - 1) + (2^n - 1), with n and r as for exp(). n may be 128, so half of that is
/// computed and then doubled. Halving would round a subnormal, but so small an x is its own result.
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V expm1(const V& x) {
  constexpr float magic = rounding_magic + exponent_bias - 1;
  const V bounded = at_most(at_least(x, -20), 89);  // Past these it is -1 and infinity.
  const V biased_n = multiply_add(bounded, log2_e, magic);
  const V n = biased_n - magic;
  const V r = multiply_add(n, -ln_2_low, multiply_add(n, -ln_2_high, bounded));
  const V p =
      polynomial(r, 0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F, 0.00138706458F);
  const V half_scale = low_bits_as_exponent(biased_n);
  const V half = multiply_add(half_scale, multiply_add(r * r, p, r), half_scale - 0.5F);
  return where(abs(x) < 0x1p-24F, x, half + half);
}

/// log(1 + x), plus what that sum loses by rounding times the logarithm's slope there.
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V log1p(const V& x) {
  const V sum = x + 1;
  const V correction = (x - (sum - 1)) / sum;
  const auto [exponent, fraction] = decompose(sum);
  // Where the logarithm is infinite, the correction is NaN, and is left out.
  const V small_part = log_of_fraction(fraction) + where(is_nan(correction), 0, correction);
  return where(x == 0, x, multiply_add(exponent, ln_2, small_part));
}

/// exp(|x|) / 2, which overflows later than exp(|x|) does.
template <Lanes V>
WEFT_INLINE V half_exp_of_abs(const V& x) {
  const V abs_x = at_most(abs(x), 90);
  const V n = multiply_add(abs_x, log2_e, rounding_magic) - rounding_magic;
  const V r = multiply_add(n, -ln_2_low, multiply_add(n, -ln_2_high, abs_x));
  return times_two_to(multiply_add(exp_minus_one_over_r(r), r, 1), n - 1);
}

/// h - 1 / 4h, where h = exp(|x|) / 2. Below |x| = 1 that cancels, so there it is an odd
/// polynomial.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V sinh(const V& x) {
  const V abs_x = abs(x);
  const V h = half_exp_of_abs(x);
  const V x_squared = x * x;
  const V p = polynomial(x_squared, 0.166667163F, 0.00833027437F, 0.000203728327F);
  return where(abs_x < 1, multiply_add(abs_x * x_squared, p, abs_x), h - 0.25F / h) ^ sign_bit(x);
}

/// h + 1 / 4h, where h = exp(|x|) / 2.
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V cosh(const V& x) {
  const V h = half_exp_of_abs(x);
  return h + 0.25F / h;
}

/// log1p(t), for asinh and acosh. Once x is so large that both are log(2x), it is that instead,
/// since t comes from x^2, which overflows.
template <Lanes V>
WEFT_INLINE V log1p_or_log_of_twice(const V& t, const V& x) {
  const auto is_large = x > 0x1p30F;
  return log1p(where(is_large, x, t)) + where(is_large, ln_2, 0);
}

/// log(|x| + sqrt(x^2 + 1)) with the sign of x. The 1 is taken out of the root without cancelling.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V asinh(const V& x) {
  const V abs_x = abs(x);
  const V x_squared = x * x;
  const V root_less_one = x_squared / (sqrt(x_squared + 1) + 1);
  return log1p_or_log_of_twice(abs_x + root_less_one, abs_x) ^ sign_bit(x);
}

/// log1p(d + sqrt(d (x + 1))), where d = x - 1 is exact near 1. The absolute value makes the root
/// NaN for every x below 1 but -1, for which the logarithm is.
/// Error: 3 ULP.
template <Lanes V>
WEFT_INLINE V acosh(const V& x) {
  const V d = x - 1;
  return log1p_or_log_of_twice(d + sqrt(d * abs(x + 1)), x);
}

/// log1p(2 |x| / (1 - |x|)) / 2, with the sign of x.
/// Error: 3 ULP.
template <Lanes V>
WEFT_INLINE V atanh(const V& x) {
  const V abs_x = abs(x);
  return (log1p((abs_x + abs_x) / (1 - abs_x)) * 0.5F) ^ sign_bit(x);
}

}  // namespace weft::detail::maths
