// The elementary functions in FP32. Most of them take the same three steps:
//
//   1  Range reduction: an identity moves x into a small interval, as in exp(x) = 2^n exp(r).
//   2  A minimax polynomial approximates the function on that interval.
//   3  The identity gives back the result for x.
//
// Each is right for every input: subnormal, infinite and NaN too. Its comment gives its method, and
// its largest error in ULP (units in the last place of the exact result) over all inputs and
// instruction sets. The tests sweep the inputs against those bounds, as
// docs/reference/elementwise.md lists them.
//
// Cody and Waite, "Software Manual for the Elementary Functions", 1980.
#pragma once

#include <cmath>

#include <weft/maths/float_parts.hpp>
#include <weft/maths/portable_circular.hpp>

namespace weft::detail::maths {

/// Unlike at_least() and at_most(), these two keep a NaN of either operand.
template <Lanes V>
WEFT_INLINE V maximum(const V& a, const OrNumber<V>& b) {
  return where(is_nan(b), b, at_least(a, b));
}

template <Lanes V>
WEFT_INLINE V minimum(const V& a, const OrNumber<V>& b) {
  return where(is_nan(b), b, at_most(a, b));
}

/// A true division, not an estimate.
/// Error: 0.5 ULP.
template <Lanes V>
WEFT_INLINE V reciprocal(const V& x) {
  return 1 / x;
}

/// To the nearest integer, and from a tie to the even one. Adding and subtracting 2^23 does that
/// to anything smaller, and every float from 2^23 on is already whole.
/// Error: 0 ULP.
template <Lanes V>
WEFT_INLINE V round(const V& x) {
  const V abs_x = abs(x);
  return where(abs_x < 0x1p23F, abs_x + 0x1p23F - 0x1p23F, abs_x) ^ sign_bit(x);
}

/// Rounds to the nearest integer, and steps down if that went up.
/// Error: 0 ULP.
template <Lanes V>
WEFT_INLINE V floor(const V& x) {
  const V nearest = round(x);
  return where(nearest > x, nearest - 1, nearest);
}

/// The mirror image of floor().
/// Error: 0 ULP.
template <Lanes V>
WEFT_INLINE V ceil(const V& x) {
  return -floor(-x);
}

/// (exp(r) - 1) / r, for |r| <= ln(2) / 2.
template <Lanes V>
WEFT_INLINE V exp_minus_one_over_r(const V& r) {
  return polynomial(r, 1, 0.49999997F, 0.166665465F, 0.041667439F, 0.00836625881F, 0.00138702209F);
}

/// exp(), for callers that know that x <= 89.
template <Lanes V>
WEFT_INLINE V exp_up_to_89(V x) {
  x = at_least(x, -105);  // Below this the result rounds to 0.
  const V n = multiply_add(x, log2_e, rounding_magic) - rounding_magic;
  const V r = multiply_add(n, -ln_2_low, multiply_add(n, -ln_2_high, x));
  return times_two_to(multiply_add(exp_minus_one_over_r(r), r, 1), n);
}

/// 2^n exp(r), where n = round(x / ln 2), and r = x - n ln 2 by Cody-Waite reduction. At 89 the
/// result has already overflowed to infinity.
/// Error: 1.5 ULP.
template <Lanes V>
WEFT_INLINE V exp(const V& x) {
  return exp_up_to_89(at_most(x, 89));
}

/// exp(x) - 1 for |x| <= 20, as 2^n (exp(r) - 1) + (2^n - 1), in which nothing cancels near x = 0.
/// The reduction takes ln 2 in one part, so it is accurate only for x below about 1. Its callers
/// are insensitive to its error above that.
template <Lanes V>
WEFT_INLINE V exp_minus_one(const V& x) {
  constexpr float magic = rounding_magic + exponent_bias;
  const V biased_n = multiply_add(x, log2_e, magic);
  const V r = multiply_add(biased_n - magic, -ln_2, x);
  const V two_to_n = low_bits_as_exponent(biased_n);
  return multiply_add(two_to_n * r, exp_minus_one_over_r(r), two_to_n - 1);
}

/// log(1 + f) for the fraction of a Decomposed, as f + f^2 p(f).
template <Lanes V>
WEFT_INLINE V log_of_fraction(const V& f) {
  const V p = polynomial(f, -0.499999881F, 0.333333254F, -0.250016093F, 0.200020045F, -0.166084111F,
                         0.141808525F, -0.132480651F, 0.129129604F, -0.0761909634F);
  return multiply_add(f * f, p, f);
}

/// e ln 2 + log(1 + f), where x = 2^e (1 + f).
/// Error: 1.5 ULP.
template <Lanes V>
WEFT_INLINE V log(const V& x) {
  const auto [exponent, fraction] = decompose(x);
  return multiply_add(exponent, ln_2, log_of_fraction(fraction));
}

/// log(1 + x) for x >= 0. What the sum 1 + x loses by rounding is added back, times the
/// logarithm's slope there.
template <Lanes V>
WEFT_INLINE V log_of_one_plus(const V& x) {
  const V sum = x + 1;
  const V lost = x - (sum - 1);
  return log(sum) + lost / sum;
}

/// e + log(1 + f) / ln 2, where x = 2^e (1 + f).
/// Error: 2 ULP.
template <Lanes V>
WEFT_INLINE V log2(const V& x) {
  const auto [exponent, fraction] = decompose(x);
  return multiply_add(log_of_fraction(fraction), log2_e, exponent);
}

/// m / (m + 2) with the sign of x, where m = exp(2|x|) - 1. From |x| = 10 on it rounds to 1.
/// Error: 4 ULP.
template <Lanes V>
WEFT_INLINE V tanh(const V& x) {
  const V abs_x = abs(x);
  const V m = exp_minus_one(at_most(abs_x + abs_x, 20));
  return (m / (m + 2)) ^ sign_bit(x);
}

/// 1 - exp(|x| p(|x|)) with the sign of x, where the polynomial p approximates log(erfc(x)) / x.
/// From |x| = 4 on it rounds to 1.
/// Error: 4 ULP.
template <Lanes V>
WEFT_INLINE V erf(const V& x) {
  const V abs_x = at_most(abs(x), 4);
  const V p = polynomial(abs_x, -1.12837923F, -0.636615157F, -0.102829069F, 0.0193783231F,
                         -0.00030428468F, -0.00116792589F, 0.000347245543F, -3.55901429e-05F);
  return abs(exp_minus_one(abs_x * p)) ^ sign_bit(x);
}

/// Up to this angle, Cody-Waite reduction with pi in three floats leaves an accurate remainder.
inline constexpr float largest_reducible_angle = 0x1p17F;

/// |x| - half_turns pi, where half_turns is a multiple of 1/2.
template <Lanes V>
WEFT_INLINE V minus_half_turns(const V& abs_x, const V& half_turns) {
  constexpr float pi_high = 0x1.921fb6p1F;
  constexpr float pi_middle = -0x1.777a5cp-24F;
  constexpr float pi_low = -0x1.ee59dap-49F;
  const V rough = exact_multiply_add(half_turns, -pi_high, abs_x);
  return multiply_add(half_turns, -pi_low, exact_multiply_add(half_turns, -pi_middle, rough));
}

/// y, with the results for larger angles replaced by those of a function of doubles.
template <portable::Real (*function)(portable::Real), Lanes V>
WEFT_INLINE V with_large_angles_redone(const V& x, const V& y) {
  if (all(abs(x) <= largest_reducible_angle)) [[likely]] {
    return y;
  }
  return lane_by_lane(x, y, [](float angle, float result) WEFT_INLINE_LAMBDA {
    return __builtin_fabsf(angle) > largest_reducible_angle
               ? static_cast<float>(function(angle).value)
               : result;
  });
}

inline constexpr float inverse_pi = 0.318309886F;

/// Both functions reduce |x| to the sine of an angle r from -pi/2 to pi/2, with a whole k:
///
///   sin |x| = (-1)^k sin(r)     r = |x| - k pi
///   cos |x| = (-1)^k sin(r)     r = |x| - (k - 1/2) pi
template <bool is_cosine, Lanes V>
WEFT_INLINE V sine_or_cosine(const V& x) {
  const V abs_x = abs(x);
  const V k_plus_magic = is_cosine ? multiply_add(abs_x, inverse_pi, 0.5F) + rounding_magic
                                   : multiply_add(abs_x, inverse_pi, rounding_magic);
  const V k = k_plus_magic - rounding_magic;
  const V r = minus_half_turns(abs_x, is_cosine ? k - 0.5F : k);

  // sin(r) = r + r^3 p(r^2)
  const V r_squared = r * r;
  const V p = polynomial(r_squared, -0.166666672F, 0.00833335053F, -0.000198430935F,
                         2.76270384e-06F, -2.55020698e-08F);
  V y = multiply_add(r * r_squared, p, r) ^ parity_as_sign(k_plus_magic);
  if constexpr (!is_cosine) {
    y = y ^ sign_bit(x);
  }
  return with_large_angles_redone < is_cosine ? portable::cos : portable::sin > (x, y);
}

/// Cody-Waite reduction by multiples of pi, and an odd polynomial.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V sin(const V& x) {
  return sine_or_cosine<false>(x);
}

/// As sin(), a quarter of a turn later.
/// Error: 2.5 ULP.
template <Lanes V>
WEFT_INLINE V cos(const V& x) {
  return sine_or_cosine<true>(x);
}

/// x^y = 2^t, where t = y log2(x). t may be as large as 150, yet must be right to 2^-25, so it is
/// computed in double.
template <Lanes V>
WEFT_INLINE V power_of_decomposed(const Decomposed<V>& x, const V& y) {
  const auto f = widened(x.fraction);
  const auto log2_over_f = polynomial(
      f, 1.4426950408687007, -0.7213475208687935, 0.4808983613932531, -0.3606736748148524,
      0.28853729370358266, -0.24045316680320591, 0.20617535266978437, -0.18030056319659518,
      0.15876986567335635, -0.1431569503517213, 0.14474851446371595, -0.1428371069878568,
      0.07736785157896231);
  const auto t = multiply_add(log2_over_f, f, widened(x.exponent)) * widened(y);

  // 2^t = 2^n 2^r, where n = round(t) and r = t - n. Beyond 160 the result is 0 or infinite anyway.
  const V n = at_most(at_least(narrowed(t), -160), 160) + rounding_magic - rounding_magic;
  V r = narrowed(t - widened(n));
  r = at_most(at_least(r, -1), 1);  // It is larger only where n was clamped.
  return times_two_to(polynomial(r, 1, 0.693147182F, 0.240226477F, 0.0555035993F, 0.00961850584F,
                                 0.00133908063F, 0.000153264729F),
                      n);
}

/// 2^(y log2 |x|), with the special cases of C's pow. A square is the product x x, so that it does
/// not matter whether a pass has written it as one.
/// Error: 2 ULP, tested with one exponent for each base.
template <Lanes V>
WEFT_INLINE V pow(const V& x, const OrNumber<V>& y) {
  const V abs_x = abs(x);
  const V power = where(y == 2, x * x, power_of_decomposed(decompose(abs_x), y));
  if (all(x > 0 && power > 0)) [[likely]] {
    return power;
  }
  // A negative base gives a negative result for an odd exponent, and NaN for a fractional one.
  const auto is_whole = floor(y) == y;
  const auto is_odd = is_whole && floor(y * 0.5F) * 2 != y;
  const auto is_one = y == 0 || x == 1 || (abs_x == 1 && is_whole);
  const V signed_power = where(is_one, 1, power) ^ where(is_odd, sign_bit(x), 0);
  return where(x < 0 && abs_x < INFINITY && !is_whole, NAN, signed_power);
}

}  // namespace weft::detail::maths
