// The exponential, the logarithm and their relatives, on doubles. C libraries differ in the last
// bit, and one library may differ between processors. These use only the arithmetic of real.hpp.
//
// They are written to be short and not to be fast: each reduces its argument, and sums a Taylor
// series. All are within 8 ULP, and have the special cases of their namesakes in C.
#pragma once

#include <cfloat>
#include <numbers>

#include <weft/maths/real.hpp>

namespace weft::detail::portable {

inline constexpr DoubleDouble wide_ln_2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

/// exp(r) - 1, for |r| <= ln(2) / 2.
WEFT_INLINE Real exp_series(Real r) {
  double factorial = 87'178'291'200;  // Of 14.
  Real sum = 1 / factorial;
  WEFT_UNROLL
  for (int k = 14; k > 2; --k) {
    factorial /= k;
    sum = sum * r + 1 / factorial;
  }
  return r + r * r * sum;
}

/// exp(x) = 2^n (1 + excess)
struct ScaledExp {
  int n;
  Real excess;

  /// `correction` is added to x, which is not NaN.
  explicit ScaledExp(Real x, Real correction = 0) {
    constexpr double ln_2_high = 0x1.62e42feep-1;  // Short enough for n times it to be exact.
    constexpr double ln_2_low = 1.9082149292705877e-10;
    constexpr double saturated = 750;
    const Real bounded = x > saturated ? saturated : x < -saturated ? -saturated : x;
    n = static_cast<int>((bounded * std::numbers::log2e + copysign(0.5, x)).value);
    excess = exp_series(bounded - Real(n) * ln_2_high + (correction - Real(n) * ln_2_low));
  }

  [[nodiscard]] Real whole() const { return std::ldexp((1 + excess).value, n); }
};

WEFT_NOINLINE inline Real exp(Real x) {
  return std::isnan(x.value) ? x : ScaledExp{x}.whole();
}

WEFT_NOINLINE inline Real expm1(Real x) {
  if (x == 0 || !(fabs(x) < 40)) {
    return x == 0 ? x : exp(x) - 1;
  }
  const ScaledExp parts{x};
  const Real two_to_n = std::ldexp(1.0, parts.n);
  return two_to_n * parts.excess + (two_to_n - 1);
}

/// For a positive, finite x = 2^e m, with m from sqrt(1/2) to sqrt(2).
struct SplitLog {
  Real e;
  DoubleDouble log_m;  ///< 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1).

  WEFT_NOINLINE explicit SplitLog(DoubleDouble x) {
    int exponent = 0;
    const bool is_low = std::frexp(x.high.value, &exponent) < std::numbers::sqrt2 / 2;
    exponent -= is_low ? 1 : 0;
    e = exponent;
    const DoubleDouble m{std::ldexp(x.high.value, -exponent), std::ldexp(x.low.value, -exponent)};
    const DoubleDouble s = (m + DoubleDouble{-1}) / (m + DoubleDouble{1});
    const DoubleDouble square = s * s;
    Real tail = 0;
    for (int k = 27; k > 3; k -= 2) {
      tail = (tail + 1.0 / k) * square.high;
    }
    const DoubleDouble third{1.0 / 3, 0x1p-54 / 3};
    log_m = (s + s) * (DoubleDouble{1} + square * (third + DoubleDouble{tail}));
  }

  [[nodiscard]] DoubleDouble whole() const { return DoubleDouble{e} * wide_ln_2 + log_m; }
};

WEFT_INLINE bool has_finite_log(Real x) {
  return x > 0 && isfinite(x);
}

WEFT_INLINE Real special_log(Real x) {
  return x == 0 ? -HUGE_VAL : x < 0 ? NAN : x;
}

inline Real log(Real x) {
  return has_finite_log(x) ? SplitLog{{x}}.whole().high : special_log(x);
}

inline Real log2(Real x) {
  if (!has_finite_log(x)) {
    return special_log(x);
  }
  const SplitLog parts{{x}};
  return (DoubleDouble{parts.e} + parts.log_m / wide_ln_2).high;
}

inline Real log1p(Real x) {
  if (fabs(x) < 0x1p-54) {
    return x;
  }
  return has_finite_log(1 + x) ? SplitLog{exact_sum(1, x)}.whole().high : special_log(1 + x);
}

WEFT_NOINLINE inline Real pow(Real x, Real y) {
  const bool is_whole = std::floor(y.value) == y;
  if (y == 0 || x == 1 || (x == -1 && !isfinite(y) && is_whole)) {
    return 1;
  }
  if (x < 0 && isfinite(x) && !is_whole) {
    return NAN;
  }
  const bool is_odd = is_whole && std::floor(y.value / 2) * 2 != y;
  const Real sign = is_odd ? x : 1;
  if (const Real rough = y * log(fabs(x)); rough == 0 || !(fabs(rough) < 750)) {
    return copysign(exp(rough), sign);
  }
  const auto [high, low] = DoubleDouble{y} * SplitLog{{fabs(x)}}.whole();
  return copysign(ScaledExp{high, low}.whole(), sign);
}

inline Real tanh(Real x) {
  const Real m = expm1(-2 * fabs(x));
  return copysign(m / (m + 2), x);
}

inline Real cosh(Real x) {
  const Real root = exp(fabs(x) / 2);  // The square may overflow where half of it does not.
  return fabs(x) > 700 ? root / 2 * root : (exp(x) + exp(-x)) / 2;
}

inline Real sinh(Real x) {
  return fabs(x) > 700 ? copysign(cosh(x), x) : (expm1(x) - expm1(-x)) / 2;
}

/// From here on, x^2 + 1 rounds to x^2.
inline constexpr double hyperbolic_limit = 0x1p28;

inline Real asinh(Real x) {
  const Real size = fabs(x);
  return copysign(size > hyperbolic_limit ? log(size) + wide_ln_2.high
                                          : log1p(size + x * x / (sqrt(x * x + 1) + 1)),
                  x);
}

inline Real acosh(Real x) {
  if (x < 1) {
    return NAN;
  }
  return x > hyperbolic_limit ? log(x) + wide_ln_2.high : log1p(x - 1 + sqrt((x - 1) * (x + 1)));
}

inline Real atanh(Real x) {
  return copysign(log1p(2 * fabs(x) / (1 - fabs(x))) / 2, x);
}

/// exp(-x^2) / sqrt(pi), for |x| up to 28.
inline Real gaussian(Real x) {
  const auto [high, low] = exact_product(x, x);
  return ScaledExp{-high, -low}.whole() * std::numbers::inv_sqrtpi;
}

/// Below it erf's series converges quickly, and from it on erfc's continued fraction does.
inline constexpr double erf_series_limit = 0.625;

/// 2 gaussian(x) (x + 2 x^3 / 3 + 4 x^5 / 15 + ...)
inline Real erf_series(Real x) {
  Real sum = 1;
  for (int k = 31; k > 1; k -= 2) {
    sum = 1 + sum * (2 * x * x) / k;
  }
  return x * (2 * gaussian(x) * sum);
}

/// gaussian(x) / (x + (1/2) / (x + (2/2) / (x + (3/2) / ...))), from its far end.
inline Real erfc_fraction(Real x) {
  if (!(x < 28)) {
    return x > 0 ? 0 : x;
  }
  Real denominator = x;
  for (auto k = static_cast<int>((12 + 200 / (x * x)).value); k > 0; --k) {
    denominator = x + 0.5 * k / denominator;
  }
  return gaussian(x) / denominator;
}

inline Real erf(Real x) {
  return fabs(x) < erf_series_limit ? erf_series(x) : copysign(1 - erfc_fraction(fabs(x)), x);
}

inline Real erfc(Real x) {
  return x < erf_series_limit ? 1 - erf(x) : erfc_fraction(x);
}

}  // namespace weft::detail::portable
