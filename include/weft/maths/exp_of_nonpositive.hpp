// The exponential of x <= 0, for softmax and attention. They subtract the maximum first, so nothing
// can overflow, and they need no subnormal results. That makes it cheaper than exp() in
// elementary.hpp.
//
//   n = round(x / ln 2)
//   r = x - n ln 2           Cody-Waite range reduction, which leaves |r| <= ln(2) / 2
//   exp(x) = 2^n exp(r)      a polynomial for exp(r), and 2^n built in the exponent field
#pragma once

#include <weft/maths/float_parts.hpp>

namespace weft::detail::maths {

/// The error bound that the tests hold exp_of_nonpositive() to.
inline constexpr double exp_of_nonpositive_ulp = 3;

/// For x <= 0 or NaN. It is exactly 1 at 0 and exactly 0 at -inf.
/// Error: exp_of_nonpositive_ulp, down to x = -87.33. Below that the result is subnormal, or 0.
template <Lanes V>
WEFT_INLINE V exp_of_nonpositive(V x) {
  // At -88, n is -127, whose biased exponent of 0 makes 2^n zero.
  x = at_least(x, -88.0F);

  // The low bits of `biased_n` are n + 127, which is the exponent field of 2^n.
  constexpr float magic = rounding_magic + exponent_bias;
  const V biased_n = multiply_add(x, log2_e, magic);
  const V n = biased_n - magic;

  V r = multiply_add(n, -ln_2_high, x);
  r = multiply_add(n, -ln_2_low, r);

  // The minimax polynomial that starts 1 + r. Its own relative error is 1.1e-7.
  const V p = polynomial(r, 1, 1, 4.99992281e-1F, 1.66671157e-1F, 4.18905504e-2F, 8.31247773e-3F);
  return p * low_bits_as_exponent(biased_n);
}

}  // namespace weft::detail::maths
