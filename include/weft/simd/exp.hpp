// The exponential, for softmax.
#pragma once

#include <weft/simd/float_parts.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr double exp_of_nonpositive_ulp = 3;

/// FP32, as Vec or Vecs, for x <= 0 and NaN. Within exp_of_nonpositive_ulp down to x = -87.33,
/// below which the result is subnormal and may be 0. It is exactly 1 at 0 and exactly 0 at -inf.
///
/// With n = round(x / ln 2) and r = x - n ln 2, exp(x) = 2^n exp(r), and |r| <= ln(2) / 2.
template <class V>
WEFT_INLINE V exp_of_nonpositive(V x) {
  // At -88, n is -127, whose biased exponent of 0 makes 2^n zero.
  x = at_least(x, splat(-88.0F));

  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits, here with the bias.
  const Vec shifter = splat(0x1.8p23F + 127);
  const V shifted = multiply_add(x, splat(1.44269504F), shifter);
  const V n = shifted - shifter;

  // ln 2 in two parts. The first is short enough for its product with n to be exact.
  V r = multiply_add(n, splat(-0.693359375F), x);
  r = multiply_add(n, splat(2.12194440e-4F), r);

  // The minimax polynomial that starts 1 + r. Its own relative error is 1.1e-7.
  V p = multiply_add(r, splat(8.31247773e-3F), splat(4.18905504e-2F));
  p = multiply_add(p, r, splat(1.66671157e-1F));
  p = multiply_add(p, r, splat(4.99992281e-1F));
  p = multiply_add(p, r, splat(1));
  p = multiply_add(p, r, splat(1));
  return p * low_bits_as_exponent(shifted);
}

/// The same for doubles, by Taylor's series: its first term left out is below 2^-57. A result
/// below 2^-1022 may be 0.
WEFT_INLINE Doubles exp_of_nonpositive_doubles(Doubles x) {
  const auto all = [](double value) { return splat_as<double>(value); };
  x = xsimd::select(x < all(-709.2), all(-709.2), x);
  const Doubles shifted = multiply_add(x, all(1.4426950408889634), all(0x1.8p52 + 1023));
  const Doubles n = shifted - all(0x1.8p52 + 1023);
  const Doubles r =
      multiply_add(n, all(-1.9082149292705877e-10), multiply_add(n, all(-0x1.62e42feep-1), x));
  double factorial = 6'227'020'800;  // Of 13.
  Doubles p = all(1 / factorial);
  WEFT_UNROLL
  for (int k = 13; k > 0; --k) {
    factorial /= k;
    p = multiply_add(p, r, all(1 / factorial));
  }
  using Longs [[gnu::vector_size(sizeof(Vec))]] = std::uint64_t;
  return p * same_bits<Doubles>(same_bits<Longs>(shifted) << 52);
}

}  // namespace weft::detail::WEFT_TARGET
