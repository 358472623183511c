// The circular functions and their inverses on doubles, in the manner of portable_exp.hpp.
#pragma once

#include <cstdint>

#include <weft/maths/real.hpp>

namespace weft::detail::portable {

inline constexpr DoubleDouble wide_half_pi{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54};

/// The 32 bits of 2 / pi that follow the first `skipped` after its point. Before it are zeros.
inline std::uint64_t bits_of_two_over_pi(int skipped) {
  static constexpr std::uint32_t words[] = {
      0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB,
      0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
      0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B,
      0xBDF9283B, 0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7,
      0x4F463F66, 0x9E5FEA2D, 0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1,
      0x1F8D5D08, 0x56033046, 0xFC7B6BAB};
  const auto word = [](int i) -> std::uint64_t { return i < 0 ? 0 : words[i]; };
  const std::uint64_t both = word(skipped >> 5) << 32 | word((skipped >> 5) + 1);
  return both << (skipped & 31) >> 32;
}

/// A finite x >= 0 as whole quarter turns, modulo 4, and an angle from -pi/4 to pi/4.
///
/// x is an integer times a power of two. Earlier bits of 2 / pi would only add whole turns, so that
/// integer is multiplied by a window of 192 of them: Payne and Hanek, "Radian reduction for
/// trigonometric functions", 1983.
struct ReducedAngle {
  unsigned quarters = 0;
  Real angle;

  explicit ReducedAngle(Real x) : angle{x} {
    if (x < wide_half_pi.high / 2) {
      return;
    }
    constexpr int limbs = 6;
    constexpr std::uint64_t limb_mask = 0xFFFF'FFFF;
    int exponent = 0;
    const auto integer = static_cast<std::uint64_t>(std::frexp(x.value, &exponent) * 0x1p53);
    // The quarter turns in fixed point, with two bits before the point. Limb 0 is the highest.
    std::uint64_t turns[limbs];
    std::uint64_t carry = 0;
    for (int i = limbs - 1; i >= 0; --i) {
      const std::uint64_t window = bits_of_two_over_pi(exponent - 55 + 32 * i);
      const std::uint64_t low = window * (integer & limb_mask) + (carry & limb_mask);
      carry = window * (integer >> 32) + (carry >> 32) + (low >> 32);
      turns[i] = low & limb_mask;
    }
    quarters = static_cast<unsigned>((turns[0] + (1U << 29)) >> 30);
    DoubleDouble fraction{-1.0 * quarters};
    Real unit = 0x1p-30;
    for (const std::uint64_t limb : turns) {
      fraction = fraction + DoubleDouble{unit * static_cast<double>(limb)};
      unit = unit * 0x1p-32;
    }
    angle = (fraction * wide_half_pi).high;
  }

  /// The sine of x plus some more quarter turns.
  [[nodiscard]] Real sine(unsigned more) const {
    const bool is_cosine = (quarters + more) % 2 == 1;
    Real sum = 1;
    for (int k = is_cosine ? 18 : 19; k > 1; k -= 2) {
      sum = 1 - sum * (angle * angle) / (k * (k - 1));
    }
    const Real size = is_cosine ? sum : angle * sum;
    return (quarters + more) % 4 < 2 ? size : -size;
  }
};

/// Of |x| plus some quarter turns. It is static so that each instruction set has a copy of its own.
WEFT_NOINLINE WEFT_FLATTEN static inline Real sine_after(Real x, unsigned quarters) {
  return isfinite(x) ? ReducedAngle{fabs(x)}.sine(quarters) : NAN;
}

inline Real sin(Real x) {
  return sine_after(x, 0) * copysign(1, x);
}

inline Real cos(Real x) {
  return sine_after(x, 1);
}

inline Real tan(Real x) {
  return sin(x) / cos(x);
}

/// Halving the angle twice leaves a tangent below 1/5, for the series t - t^3 / 3 + t^5 / 5 - ...
inline Real atan(Real x) {
  if (fabs(x) < 0x1p-27) {
    return x;
  }
  Real t = fabs(x) > 1 ? 1 / fabs(x) : fabs(x);
  for (int i = 0; i < 2; ++i) {
    t = t / (1 + sqrt(1 + t * t));
  }
  Real sum = 0;
  for (int k = 25; k > 1; k -= 2) {
    sum = (1.0 / k - sum) * (t * t);
  }
  const Real angle = 4 * (t - t * sum);
  return copysign(fabs(x) > 1 ? wide_half_pi.high - angle + wide_half_pi.low : angle, x);
}

inline Real asin(Real x) {
  return atan(x / sqrt((1 - x) * (1 + x)));
}

inline Real acos(Real x) {
  return 2 * atan(sqrt((1 - x) / (1 + x)));
}

}  // namespace weft::detail::portable
