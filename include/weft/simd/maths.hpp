// Vector maths for FP32, right for every input: subnormal, infinite and NaN too. Each polynomial is
// a minimax fit over the range that its function reduces to. docs/elementwise.md has the error
// bounds, and the tests read them from there.
#pragma once

#include <cmath>

#include <weft/simd/float_parts.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr float ln_2 = 0.693147181F;
inline constexpr float log2_e = 1.44269504F;

/// Unlike at_least() and at_most(), these two keep a NaN of either operand.
template <int N>
WEFT_INLINE Vecs<N> maximum(const Vecs<N>& a, const VecsOrNumber<N>& b) {
  return where(is_nan(b), b, at_least(a, b));
}

template <int N>
WEFT_INLINE Vecs<N> minimum(const Vecs<N>& a, const VecsOrNumber<N>& b) {
  return where(is_nan(b), b, at_most(a, b));
}

template <int N>
WEFT_INLINE Vecs<N> reciprocal(const Vecs<N>& x) {
  return 1 / x;
}

/// From 2^23 on every float is whole. Below that, adding 2^23 rounds.
template <int N>
WEFT_INLINE Vecs<N> floor(const Vecs<N>& x) {
  const Vecs<N> size = abs(x);
  const Vecs<N> near = where(size < 0x1p23F, size + 0x1p23F - 0x1p23F, size) ^ sign_bit(x);
  return where(near > x, near - 1, near);
}

template <int N>
WEFT_INLINE Vecs<N> ceil(const Vecs<N>& x) {
  return -floor(-x);
}

/// (exp(r) - 1) / r, for |r| <= ln(2) / 2.
template <int N>
WEFT_INLINE Vecs<N> exp_slope(const Vecs<N>& r) {
  return polynomial(r, 1, 0.49999997F, 0.166665465F, 0.041667439F, 0.00836625881F, 0.00138702209F);
}

/// exp(x) for x <= 89. With n = round(x / ln 2) and r = x - n ln 2, it is 2^n exp(r).
template <int N>
WEFT_INLINE Vecs<N> exp_up_to_89(Vecs<N> x) {
  x = at_least(x, -105);
  const Vecs<N> n = multiply_add(x, log2_e, rounder) - rounder;
  // ln 2 in two parts. The first is short enough for its product with n to be exact.
  const Vecs<N> r = multiply_add(n, 2.12194440e-4F, multiply_add(n, -0.693359375F, x));
  return times_two_to(multiply_add(exp_slope(r), r, 1), n);
}

template <int N>
WEFT_INLINE Vecs<N> exp(const Vecs<N>& x) {
  return exp_up_to_89(at_most(x, 89));
}

/// exp(x) - 1 as 2^n (exp(r) - 1) + (2^n - 1), for |x| <= 20. With ln 2 in one part, it is
/// accurate only for x below about 1, and its callers are insensitive to it above that.
template <int N>
WEFT_INLINE Vecs<N> exp_minus_one(const Vecs<N>& x) {
  const Vecs<N> shifted = multiply_add(x, log2_e, rounder + 127);
  const Vecs<N> r = multiply_add(shifted - (rounder + 127), -ln_2, x);
  const Vecs<N> scale = low_bits_as_exponent(shifted);
  return multiply_add(scale * r, exp_slope(r), scale - 1);
}

/// log(1 + f) for the fraction of a Decomposed.
template <int N>
WEFT_INLINE Vecs<N> log_of_fraction(const Vecs<N>& f) {
  const Vecs<N> p =
      polynomial(f, -0.499999881F, 0.333333254F, -0.250016093F, 0.200020045F, -0.166084111F,
                 0.141808525F, -0.132480651F, 0.129129604F, -0.0761909634F);
  return multiply_add(f * f, p, f);
}

template <int N>
WEFT_INLINE Vecs<N> log(const Vecs<N>& x) {
  const auto [exponent, fraction] = decompose(x);
  return multiply_add(exponent, ln_2, log_of_fraction(fraction));
}

/// For x >= 0. What 1 + x loses by rounding is added back through the logarithm's slope.
template <int N>
WEFT_INLINE Vecs<N> log_of_one_plus(const Vecs<N>& x) {
  const Vecs<N> sum = x + 1;
  return log(sum) + (x - (sum - 1)) / sum;
}

template <int N>
WEFT_INLINE Vecs<N> log2(const Vecs<N>& x) {
  const auto [exponent, fraction] = decompose(x);
  return multiply_add(log_of_fraction(fraction), log2_e, exponent);
}

/// With m = exp(2|x|) - 1, it is m / (m + 2).
template <int N>
WEFT_INLINE Vecs<N> tanh(const Vecs<N>& x) {
  const Vecs<N> size = abs(x);
  const Vecs<N> m = exp_minus_one(at_most(size + size, 20));
  return (m / (m + 2)) ^ sign_bit(x);
}

/// 1 - exp(|x| p(|x|)), where p is a fit of log(erfc(x)) / x. From 4 on it rounds to 1.
template <int N>
WEFT_INLINE Vecs<N> erf(const Vecs<N>& x) {
  const Vecs<N> size = at_most(abs(x), 4);
  const Vecs<N> p = polynomial(size, -1.12837923F, -0.636615157F, -0.102829069F, 0.0193783231F,
                               -0.00030428468F, -0.00116792589F, 0.000347245543F, -3.55901429e-05F);
  return abs(exp_minus_one(size * p)) ^ sign_bit(x);
}

/// Up to here, pi in three floats leaves an accurate remainder.
inline constexpr float largest_near_angle = 0x1p17F;

/// Replaces the results for the angles past that by the C library's.
WEFT_NOINLINE inline void redo_far_angles(const float* x, float* y, int count, bool is_cosine) {
  for (int i = 0; i < count; ++i) {
    if (__builtin_fabsf(x[i]) > largest_near_angle) {
      y[i] = is_cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
    }
  }
}

/// sin(x) = +-sin(x - n pi) for the nearest whole n, and cos(x) likewise for the nearest n + 1/2.
template <bool is_cosine, int N>
WEFT_INLINE Vecs<N> sine_or_cosine(const Vecs<N>& x) {
  constexpr float per_pi = 0.318309886F;
  const Vecs<N> size = abs(x);
  const Vecs<N> shifted =
      is_cosine ? multiply_add(size, per_pi, 0.5F) + rounder : multiply_add(size, per_pi, rounder);
  const Vecs<N> n = is_cosine ? shifted - rounder - 0.5F : shifted - rounder;
  Vecs<N> r = exact_multiply_add(n, -0x1.921fb6p1F, size);
  r = exact_multiply_add(n, 0x1.777a5cp-24F, r);
  r = multiply_add(n, 0x1.ee59dap-49F, r);

  const Vecs<N> s = r * r;
  const Vecs<N> p = polynomial(s, -0.166666672F, 0.00833335053F, -0.000198430935F, 2.76270384e-06F,
                               -2.55020698e-08F);
  Vecs<N> y = multiply_add(r * s, p, r) ^ parity_as_sign(shifted);
  y = is_cosine ? y : y ^ sign_bit(x);
  if (all(size <= largest_near_angle)) [[likely]] {
    return y;
  }
  float angles[N * lanes];
  float results[N * lanes];
  WEFT_UNROLL
  for (int i = 0; i < N; ++i) {
    store(angles + i * lanes, x[i]);
    store(results + i * lanes, y[i]);
  }
  redo_far_angles(angles, results, N * lanes, is_cosine);
  return Vecs<N>::from([&](int i) { return load(results + i * lanes); });
}

template <int N>
WEFT_INLINE Vecs<N> sin(const Vecs<N>& x) {
  return sine_or_cosine<false>(x);
}

template <int N>
WEFT_INLINE Vecs<N> cos(const Vecs<N>& x) {
  return sine_or_cosine<true>(x);
}

/// 2^(y log2 x). That product may be 150 and must be right to 2^-25, so it is taken in double.
template <int N>
WEFT_INLINE Vecs<N> power_of_decomposed(const Decomposed<N>& x, const Vecs<N>& y) {
  constexpr double slope[] = {1.4426950408687007,  -0.7213475208687935,  0.4808983613932531,
                              -0.3606736748148524, 0.28853729370358266,  -0.24045316680320591,
                              0.20617535266978437, -0.18030056319659518, 0.15876986567335635,
                              -0.1431569503517213, 0.14474851446371595,  -0.1428371069878568,
                              0.07736785157896231};
  Doubles f[2 * N];
  Doubles t[2 * N];
  WEFT_UNROLL
  for (int i = 0; i < 2 * N; ++i) {
    f[i] = widen(x.fraction[i / 2], i % 2);
    t[i] = splat_as<double>(slope[12]);
  }
  WEFT_UNROLL
  for (int k = 11; k >= 0; --k) {
    WEFT_UNROLL
    for (int i = 0; i < 2 * N; ++i) {
      t[i] = multiply_add(t[i], f[i], splat_as<double>(slope[k]));
    }
  }
  WEFT_UNROLL
  for (int i = 0; i < 2 * N; ++i) {
    t[i] = multiply_add(t[i], f[i], widen(x.exponent[i / 2], i % 2)) * widen(y[i / 2], i % 2);
  }
  const auto rough = Vecs<N>::from([&](int i) { return narrow(t[2 * i], t[2 * i + 1]); });
  const Vecs<N> n = at_most(at_least(rough, -160), 160) + rounder - rounder;
  Vecs<N> r = Vecs<N>::from(
      [&](int i) { return narrow(t[2 * i] - widen(n[i], 0), t[2 * i + 1] - widen(n[i], 1)); });
  r = at_most(at_least(r, -1), 1);  // It is more only where n was clamped.
  return times_two_to(polynomial(r, 1, 0.693147182F, 0.240226477F, 0.0555035993F, 0.00961850584F,
                                 0.00133908063F, 0.000153264729F),
                      n);
}

/// With the special cases of C's pow.
template <int N>
WEFT_INLINE Vecs<N> pow(const Vecs<N>& x, const VecsOrNumber<N>& y) {
  const Vecs<N> size = abs(x);
  const Vecs<N> power = power_of_decomposed(decompose(size), y);
  if (all(x > 0 && power > 0)) [[likely]] {
    return power;
  }
  const Masks<N> is_whole = floor(y) == y;
  const Masks<N> is_odd = is_whole && floor(y * 0.5F) * 2 != y;
  const Masks<N> is_one = y == 0 || x == 1 || (size == 1 && is_whole);
  const Vecs<N> signed_power = where(is_one, 1, power) ^ where(is_odd, sign_bit(x), 0);
  return where(x < 0 && size < INFINITY && !is_whole, NAN, signed_power);
}

}  // namespace weft::detail::WEFT_TARGET
