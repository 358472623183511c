// The fused multiply-add, exactly, on a processor that need not have one.
//
// Rounding a wider result again can differ from rounding once, if the first rounding lands on a tie
// of the second. Rounding to odd first prevents that: it sets the last bit of any result that is
// not exact, so only true ties look like ties.
//
// Boldo and Melquiond, "Emulation of a FMA and correctly-rounded sums: proved algorithms using
// rounding to odd", 2008.
#pragma once

#include <cstdint>

#include <weft/maths/real.hpp>

namespace weft::detail::portable {

/// It is static so that each instruction set has a copy of its own.
WEFT_NOINLINE static inline double sum_rounded_to_odd(double a, double b) {
  const auto [sum, error] = exact_sum(a, b);
  auto bits = __builtin_bit_cast(std::uint64_t, sum.value);
  if (isfinite(sum) && error != 0 && bits % 2 == 0) {
    bits = (error > 0) == (sum > 0) ? bits + 1 : bits - 1;
  }
  return __builtin_bit_cast(double, bits);
}

/// a * b + c, for any floats.
WEFT_INLINE float fused_multiply_add(float a, float b, float c) {
  // A double holds the product exactly, so it does not matter if the compiler fuses it.
  const double product = double{a} * b;
  const double sum = product + c;
  // A tie between two floats has 25 bits at most, which leaves 28 zeros.
  const bool may_be_tie = __builtin_bit_cast(std::uint64_t, sum) % (1U << 28) == 0;
  return static_cast<float>(may_be_tie ? sum_rounded_to_odd(product, c) : sum);
}

/// For doubles whose product is far from overflow and underflow, or else is not finite.
inline Real fused_multiply_add(Real a, Real b, Real c) {
  const DoubleDouble product = exact_product(a, b);
  const auto [sum, error] = exact_sum(product.high, c);
  return isfinite(sum) ? sum + sum_rounded_to_odd(error.value, product.low.value) : sum;
}

}  // namespace weft::detail::portable
