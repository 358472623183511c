// Arithmetic on doubles that has the same bits with every compiler and on every processor.
//
// Dekker, "A floating-point technique for extending the available precision", 1971.
#pragma once

#include <cmath>
#include <compare>

#include <weft/core/unfused.hpp>

namespace weft::detail::portable {

/// A double whose every operation is rounded by itself.
struct Real {
  double value = 0;

  Real() = default;
  WEFT_INLINE constexpr Real(double given) : value{given} {}
  WEFT_INLINE explicit operator double() const { return value; }

  WEFT_INLINE friend Real operator+(Real a, Real b) { return a.value + b.value; }
  WEFT_INLINE friend Real operator-(Real a, Real b) { return a.value - b.value; }
  WEFT_INLINE friend Real operator*(Real a, Real b) { return unfused(a.value * b.value); }
  /// A division by a power of two becomes a product.
  WEFT_INLINE friend Real operator/(Real a, Real b) { return unfused(a.value / b.value); }
  WEFT_INLINE friend Real operator-(Real x) { return -x.value; }
  /// Unlike a Lane's, it rounds twice.
  WEFT_INLINE friend Real multiply_add(Real a, Real b, Real c) { return a * b + c; }
  WEFT_INLINE friend auto operator<=>(const Real& a, const Real& b) = default;
};

// IEEE 754 leaves the C library no choice in these.

WEFT_INLINE Real fabs(Real x) {
  return std::fabs(x.value);
}

WEFT_INLINE Real sqrt(Real x) {
  return std::sqrt(x.value);
}

WEFT_INLINE Real copysign(Real size, Real sign) {
  return std::copysign(size.value, sign.value);
}

WEFT_INLINE bool isfinite(Real x) {
  return __builtin_isfinite(x.value) != 0;
}

/// A number of about 106 bits: the nearest double, and what that lacks.
struct DoubleDouble {
  Real high;
  Real low = 0;
};

/// Knuth's TwoSum.
WEFT_INLINE DoubleDouble exact_sum(Real a, Real b) {
  const Real sum = a + b;
  const Real from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// Each factor is split into halves, whose products are exact. Both must be below 2^995.
inline DoubleDouble exact_product(Real a, Real b) {
  const auto halves_of = [](Real x) -> DoubleDouble {
    const Real scaled = x * (0x1p27 + 1);
    const Real high = scaled - (scaled - x);
    return {high, x - high};
  };
  const auto [a_high, a_low] = halves_of(a);
  const auto [b_high, b_low] = halves_of(b);
  const Real product = a * b;
  return {product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low};
}

inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const auto [high, low] = exact_sum(a.high, b.high);
  return exact_sum(high, low + (a.low + b.low));
}

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const auto [high, low] = exact_product(a.high, b.high);
  return exact_sum(high, low + (a.high * b.low + a.low * b.high));
}

inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const Real estimate = a.high / b.high;
  const DoubleDouble remainder = a + b * DoubleDouble{-estimate};
  return exact_sum(estimate, remainder.high / b.high);
}

}  // namespace weft::detail::portable
