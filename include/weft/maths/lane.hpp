// One float with the arithmetic of one lane of a vector, on a processor with a fused multiply-add.
// The references compute with it for Precision::reproducible, and so define the kernels' bits.
#pragma once

#include <cstdint>

#include <weft/maths/float_parts.hpp>
#include <weft/maths/fused.hpp>

namespace weft::detail::maths {

/// What comparing two Lanes gives.
struct Truth {
  bool holds;

  WEFT_INLINE friend Truth operator&&(Truth a, Truth b) { return {a.holds && b.holds}; }
  WEFT_INLINE friend Truth operator||(Truth a, Truth b) { return {a.holds || b.holds}; }
  WEFT_INLINE friend Truth operator!(Truth a) { return {!a.holds}; }
  WEFT_INLINE friend bool all(Truth a) { return a.holds; }
};

struct Lane {
  using Kind = FloatLanes;

  float value = 0;

  Lane() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  WEFT_INLINE Lane(Number given) : value{static_cast<float>(given)} {}
  WEFT_INLINE explicit operator double() const { return value; }

  WEFT_INLINE friend Lane operator+(Lane a, Lane b) { return a.value + b.value; }
  WEFT_INLINE friend Lane operator-(Lane a, Lane b) { return a.value - b.value; }
  WEFT_INLINE friend Lane operator*(Lane a, Lane b) { return unfused(a.value * b.value); }
  WEFT_INLINE friend Lane operator/(Lane a, Lane b) { return unfused(a.value / b.value); }
  WEFT_INLINE friend Lane operator-(Lane x) { return -x.value; }
  WEFT_INLINE Lane& operator+=(Lane other) { return *this = *this + other; }
  WEFT_INLINE friend Lane sqrt(Lane x) { return __builtin_sqrtf(x.value); }
  WEFT_INLINE friend Lane multiply_add(Lane a, Lane b, Lane c) {
    return portable::fused_multiply_add(a.value, b.value, c.value);
  }
  /// For where the product must be exact, even in vectors whose multiply_add() rounds it.
  WEFT_INLINE friend Lane exact_multiply_add(Lane a, float b, Lane c) {
    return multiply_add(a, b, c);
  }

  WEFT_INLINE friend Truth operator==(Lane a, Lane b) { return {a.value == b.value}; }
  WEFT_INLINE friend Truth operator!=(Lane a, Lane b) { return {a.value != b.value}; }
  WEFT_INLINE friend Truth operator<(Lane a, Lane b) { return {a.value < b.value}; }
  WEFT_INLINE friend Truth operator<=(Lane a, Lane b) { return {a.value <= b.value}; }
  WEFT_INLINE friend Truth operator>(Lane a, Lane b) { return b < a; }
  WEFT_INLINE friend Truth operator>=(Lane a, Lane b) { return b <= a; }
  WEFT_INLINE friend Truth is_nan(Lane x) { return {__builtin_isnan(x.value) != 0}; }

  /// These two give x if the operands are equal, or if either is NaN.
  WEFT_INLINE friend Lane at_least(Lane x, Lane low) { return x.value < low.value ? low : x; }
  WEFT_INLINE friend Lane at_most(Lane x, Lane high) { return high.value < x.value ? high : x; }

  [[nodiscard]] WEFT_INLINE std::uint32_t bits() const {
    return __builtin_bit_cast(std::uint32_t, value);
  }
  template <class Change>
  [[nodiscard]] WEFT_INLINE Lane with_bits(const Change& change) const {
    return __builtin_bit_cast(float, std::uint32_t{change(bits())});
  }
  WEFT_INLINE friend Lane operator&(Lane a, Lane b) {
    return __builtin_bit_cast(float, a.bits() & b.bits());
  }
  WEFT_INLINE friend Lane operator^(Lane a, Lane b) {
    return __builtin_bit_cast(float, a.bits() ^ b.bits());
  }
  /// The sign and the exponent field, as one signed integer.
  WEFT_INLINE friend Lane high_bits_as_number(Lane x) {
    return static_cast<std::int32_t>(x.bits()) >> 23;
  }

  /// `change(x, y)` for the floats of each lane, where vectors have no faster way.
  template <class Change>
  WEFT_INLINE friend Lane lane_by_lane(Lane x, Lane y, const Change& change) {
    return change(x.value, y.value);
  }
};

WEFT_INLINE Lane where(Truth truth, Lane a, Lane b) {
  return truth.holds ? a : b;
}

/// A Lane in double precision.
struct WideLane {
  portable::Real real;

  WEFT_INLINE WideLane(double given) : real{given} {}
  WEFT_INLINE friend WideLane operator-(WideLane a, WideLane b) { return (a.real - b.real).value; }
  WEFT_INLINE friend WideLane operator*(WideLane a, WideLane b) { return (a.real * b.real).value; }
  WEFT_INLINE friend WideLane multiply_add(WideLane a, WideLane b, WideLane c) {
    return fused_multiply_add(a.real, b.real, c.real).value;
  }
  WEFT_INLINE friend Lane narrowed(WideLane x) { return x.real.value; }
};

WEFT_INLINE WideLane widened(Lane x) {
  return x.value;
}

}  // namespace weft::detail::maths
