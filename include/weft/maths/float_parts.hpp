// Takes floats apart and puts them together: the steps that the FP32 maths is made of. They rely on
// the layout of a normal float, which is (-1)^sign * 2^(exponent - 127) * 1.mantissa:
//
//   bit   31     30 ... 23   22 ... 0
//         sign   exponent    mantissa
//
// All of that maths is written once, for any Lanes. The kernels run it on vectors (simd/vecs.hpp),
// and the references on one float (lane.hpp), so both get the same bits.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <weft/core/config.hpp>

namespace weft::detail::maths {

/// The `Kind` of every Lanes type. As a template argument, it lets a caller find this namespace's
/// functions. So would a base class, but on Arm GCC then prints a note on the ABI at every use.
struct FloatLanes;

/// Floats that are computed side by side. lane.hpp shows the operations that they need.
template <class V>
concept Lanes = std::is_same_v<typename V::Kind, FloatLanes>;

/// A parameter from which V is not deduced, so that a caller may pass a plain number for it.
template <class V>
using OrNumber = std::type_identity_t<V>;

inline constexpr int exponent_bias = 127;

/// Floats of this size are exactly 1 apart. So adding it to x, for |x| < 2^22, rounds x to the
/// nearest integer and leaves that integer in the sum's low bits. Subtracting it again gives the
/// integer as a float.
inline constexpr float rounding_magic = 0x1.8p23F;

inline constexpr float ln_2 = 0.693147181F;
inline constexpr float log2_e = 1.44269504F;

/// ln 2 in two parts, for Cody-Waite range reduction. In r = x - n ln 2 nearly everything cancels,
/// so the rounding error of a single float ln 2, times n, would swamp r. The high part has only
/// nine significant bits, which makes x - n * high exact. The low part then supplies the rest.
///
/// Cody and Waite, "Software Manual for the Elementary Functions", 1980.
inline constexpr float ln_2_high = 0.693359375F;
inline constexpr float ln_2_low = -2.12194440e-4F;

/// +0 or -0. `y ^ sign_bit(x)` negates y where x is negative.
template <Lanes V>
WEFT_INLINE V sign_bit(const V& x) {
  return x & -0.0F;
}

template <Lanes V>
WEFT_INLINE V abs(const V& x) {
  return x.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return bits & 0x7FFF'FFFF; });
}

/// Moves the low nine bits of each lane into its sign and exponent fields. If they hold n + 127,
/// the result is 2^n.
template <Lanes V>
WEFT_INLINE V low_bits_as_exponent(const V& x) {
  return x.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return bits << 23; });
}

/// -0 where the lowest bit of x is set, and +0 elsewhere. If x is n + rounding_magic, that is the
/// sign of (-1)^n.
template <Lanes V>
WEFT_INLINE V parity_as_sign(const V& x) {
  return x.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return bits << 31; });
}

/// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
template <class V, class First, class... Rest>
WEFT_INLINE V polynomial(const V& x, First c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return multiply_add(polynomial(x, rest...), x, c0);
  }
}

/// x * 2^n for an x near 1 and a whole n from -250 to 250, with one rounding even if the result is
/// subnormal. 2^n itself may not be a float, so it is applied as two factors of about 2^(n / 2).
template <Lanes V>
WEFT_INLINE V times_two_to(const V& x, const V& n) {
  // Its low bits are the sum of their exponent fields.
  const V biased = n + (rounding_magic + 2 * exponent_bias);
  return x * biased.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return bits >> 1 << 23; }) *
         biased.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return (bits - (bits >> 1)) << 23; });
}

/// x = 2^exponent * (1 + fraction), with 1 + fraction from sqrt(1/2) to sqrt(2). That range is
/// centred on 1, so a logarithm near x = 1 has an exponent of 0 and nothing to cancel.
template <Lanes V>
struct Decomposed {
  V exponent;
  V fraction;
};

inline constexpr std::uint32_t sqrt_half_bits = 0x3F35'04F3;

/// Subtracting the bits of sqrt(1/2) moves the point where the exponent field steps up, from the
/// powers of two to sqrt(1/2) times them. Adding them back to the mantissa gives 1 + fraction.
template <Lanes V>
WEFT_INLINE Decomposed<V> decompose_positive_normal(const V& x) {
  const V offset = x.with_bits([](auto bits) WEFT_INLINE_LAMBDA { return bits - sqrt_half_bits; });
  const V mantissa = offset.with_bits(
      [](auto bits) WEFT_INLINE_LAMBDA { return (bits & 0x7F'FFFF) + sqrt_half_bits; });
  return {high_bits_as_number(offset), mantissa - 1};
}

/// For any x. Where the logarithm of x is not finite, the exponent is that logarithm: -inf for 0,
/// +inf for +inf, and NaN for NaN and negative numbers. So callers need no special cases.
template <Lanes V>
WEFT_INLINE Decomposed<V> decompose(const V& x) {
  if (all(x >= 0x1p-126F && x < INFINITY)) [[likely]] {
    return decompose_positive_normal(x);
  }
  // Multiplying by 2^23 makes a subnormal number normal.
  const auto is_subnormal = x < 0x1p-126F;
  const auto [exponent, fraction] = decompose_positive_normal(where(is_subnormal, x * 0x1p23F, x));
  const V special = where(x == 0, -INFINITY, where(x < 0, NAN, x));
  return {where(x > 0 && x < INFINITY, exponent - where(is_subnormal, 23, 0), special), fraction};
}

}  // namespace weft::detail::maths
