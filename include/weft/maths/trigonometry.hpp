// The tangent and the inverse circular functions in FP32. elementary.hpp has the sine and
// the cosine, and explains the methods and the error bounds.
#pragma once

#include <cmath>

#include <weft/maths/elementary.hpp>

namespace weft::detail::maths {

/// pi / 2, and what that float lacks.
inline constexpr float half_pi = 0x1.921fb6p0F;
inline constexpr float half_pi_low = -0x1.777a5cp-25F;

/// tan(r) for an even k, and -1 / tan(r) for an odd one, where r = |x| - k pi / 2 is from -pi/4 to
/// pi/4.
/// Error: 3.5 ULP.
template <Lanes V>
WEFT_INLINE V tan(const V& x) {
  const V abs_x = abs(x);
  const V k_plus_magic = multiply_add(abs_x, 2 * inverse_pi, rounding_magic);
  const V r = minus_half_turns(abs_x, (k_plus_magic - rounding_magic) * 0.5F);
  const V r_squared = r * r;
  const V p = polynomial(r_squared, 0.333330959F, 0.133403838F, 0.0532799698F, 0.0248984229F,
                         0.00237028697F, 0.00982776284F);
  const V tan_r = multiply_add(r * r_squared, p, r);
  const auto is_odd = (parity_as_sign(k_plus_magic) ^ 1) < 0;
  return with_large_angles_redone<portable::tan>(x, where(is_odd, -1 / tan_r, tan_r) ^ sign_bit(x));
}

/// asin(s), for an s of at most 1/2: |x| itself up to there, and sqrt((1 - |x|) / 2) above it.
/// The second gives half of acos |x|, and is NaN past 1.
template <Lanes V>
WEFT_INLINE V reduced_arcsine(const V& abs_x) {
  const auto is_small = abs_x <= 0.5F;
  const V s_squared = where(is_small, abs_x * abs_x, multiply_add(abs_x, -0.5F, 0.5F));
  const V s = where(is_small, abs_x, sqrt(s_squared));
  const V p = polynomial(s_squared, 0.166667521F, 0.0749530941F, 0.0454691499F, 0.0241847783F,
                         0.0421583056F);
  return multiply_add(s * s_squared, p, s);
}

/// An odd polynomial up to |x| = 1/2, and pi/2 - acos |x| above it.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V asin(const V& x) {
  const V abs_x = abs(x);
  const V angle = reduced_arcsine(abs_x);
  const V near_one = multiply_add(angle, -2, half_pi) + half_pi_low;
  return where(abs_x <= 0.5F, angle, near_one) ^ sign_bit(x);
}

/// pi/2 - asin(x) up to |x| = 1/2. Beyond that it is acos |x|, or for negative x, pi less that.
/// Error: 1.5 ULP.
template <Lanes V>
WEFT_INLINE V acos(const V& x) {
  const V abs_x = abs(x);
  const V angle = reduced_arcsine(abs_x) ^ sign_bit(x);
  return where(abs_x <= 0.5F, half_pi - angle,
               multiply_add(angle, 2, where(x < 0, 2 * half_pi, 0)));
}

/// An odd polynomial up to |x| = 1, and pi/2 - atan(1 / |x|) above it.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V atan(const V& x) {
  const V abs_x = abs(x);
  const V t = at_most(abs_x, 1 / abs_x);
  const V t_squared = t * t;
  const V p = polynomial(t_squared, -0.333331525F, 0.199937686F, -0.142110243F, 0.106658928F,
                         -0.0755199343F, 0.0432094261F, -0.0163665209F, 0.00292035984F);
  const V angle = multiply_add(t * t_squared, p, t);
  return where(abs_x > 1, half_pi - angle, angle) ^ sign_bit(x);
}

}  // namespace weft::detail::maths
