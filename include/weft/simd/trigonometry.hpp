// The tangent and the inverse circular functions, on vectors of FP32. maths.hpp has the sine and
// the cosine, and explains the methods and the error bounds.
#pragma once

#include <cmath>

#include <weft/simd/maths.hpp>

namespace weft::detail::WEFT_TARGET {

/// pi / 2, and what that float lacks.
inline constexpr float half_pi = 0x1.921fb6p0F;
inline constexpr float half_pi_low = -0x1.777a5cp-25F;

/// tan(r) for an even k, and -1 / tan(r) for an odd one, where r = |x| - k pi / 2 is from -pi/4 to
/// pi/4.
/// Error: 3.5 ULP.
template <int N>
WEFT_INLINE Vecs<N> tan(const Vecs<N>& x) {
  const Vecs<N> abs_x = abs(x);
  const Vecs<N> k_plus_magic = multiply_add(abs_x, 2 * inverse_pi, rounding_magic);
  const Vecs<N> r = minus_half_turns(abs_x, (k_plus_magic - rounding_magic) * 0.5F);
  const Vecs<N> r_squared = r * r;
  const Vecs<N> p = polynomial(r_squared, 0.333330959F, 0.133403838F, 0.0532799698F, 0.0248984229F,
                               0.00237028697F, 0.00982776284F);
  const Vecs<N> tan_r = multiply_add(r * r_squared, p, r);
  const Masks<N> is_odd = (parity_as_sign(k_plus_magic) ^ 1) < 0;
  return with_large_angles_redone(x, where(is_odd, -1 / tan_r, tan_r) ^ sign_bit(x), tanf);
}

/// asin(s), for an s of at most 1/2: |x| itself up to there, and sqrt((1 - |x|) / 2) above it.
/// The second gives half of acos |x|, and is NaN past 1.
template <int N>
WEFT_INLINE Vecs<N> reduced_arcsine(const Vecs<N>& abs_x) {
  const Masks<N> is_small = abs_x <= 0.5F;
  const Vecs<N> s_squared = where(is_small, abs_x * abs_x, multiply_add(abs_x, -0.5F, 0.5F));
  const Vecs<N> s = where(is_small, abs_x, sqrt(s_squared));
  const Vecs<N> p = polynomial(s_squared, 0.166667521F, 0.0749530941F, 0.0454691499F, 0.0241847783F,
                               0.0421583056F);
  return multiply_add(s * s_squared, p, s);
}

/// An odd polynomial up to |x| = 1/2, and pi/2 - acos |x| above it.
/// Error: 2.5 ULP.
template <int N>
WEFT_INLINE Vecs<N> asin(const Vecs<N>& x) {
  const Vecs<N> abs_x = abs(x);
  const Vecs<N> angle = reduced_arcsine(abs_x);
  const Vecs<N> near_one = multiply_add(angle, -2, half_pi) + half_pi_low;
  return where(abs_x <= 0.5F, angle, near_one) ^ sign_bit(x);
}

/// pi/2 - asin(x) up to |x| = 1/2. Beyond that it is acos |x|, or for negative x, pi less that.
/// Error: 1.5 ULP.
template <int N>
WEFT_INLINE Vecs<N> acos(const Vecs<N>& x) {
  const Vecs<N> abs_x = abs(x);
  const Vecs<N> angle = reduced_arcsine(abs_x) ^ sign_bit(x);
  return where(abs_x <= 0.5F, half_pi - angle,
               multiply_add(angle, 2, where(x < 0, 2 * half_pi, 0)));
}

/// An odd polynomial up to |x| = 1, and pi/2 - atan(1 / |x|) above it.
/// Error: 2 ULP.
template <int N>
WEFT_INLINE Vecs<N> atan(const Vecs<N>& x) {
  const Vecs<N> abs_x = abs(x);
  const Vecs<N> t = at_most(abs_x, 1 / abs_x);
  const Vecs<N> t_squared = t * t;
  const Vecs<N> p = polynomial(t_squared, -0.333331525F, 0.199937686F, -0.142110243F, 0.106658928F,
                               -0.0755199343F, 0.0432094261F, -0.0163665209F, 0.00292035984F);
  const Vecs<N> angle = multiply_add(t * t_squared, p, t);
  return where(abs_x > 1, half_pi - angle, angle) ^ sign_bit(x);
}

}  // namespace weft::detail::WEFT_TARGET
