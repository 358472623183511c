// The 16-bit floating-point element types. They only store: arithmetic on them is FP32's.
#pragma once

#include <bit>
#include <cstdint>

#include <weft/core/config.hpp>

namespace weft {

/// Converts from a double to the nearest value, ties to even, and to a float exactly.
template <int FractionBits>
struct Half {
  std::uint16_t bits;

  Half() = default;

  WEFT_INLINE Half(double value) : bits{static_cast<std::uint16_t>(encode(value))} {}

  WEFT_INLINE operator float() const {
    const std::uint64_t size = bits & 0x7FFFU;
    const std::uint64_t wide = size << dropped_bits;
    const auto normal =
        __builtin_bit_cast(double, size >= infinity ? wide | 0x7FFULL << 52 : wide + rebias);
    const double value = size >> FractionBits == 0 ? static_cast<double>(size) * least : normal;
    return static_cast<float>(bits == size ? value : -value);
  }

 private:
  static constexpr int dropped_bits = 52 - FractionBits;
  static constexpr std::uint64_t bias = (1 << (14 - FractionBits)) - 1;
  static constexpr std::uint64_t infinity = (2 * bias + 1) << FractionBits;
  /// The difference between a double's exponent field and this type's.
  static constexpr std::uint64_t rebias = (1023 - bias) << 52;
  static constexpr double least = std::bit_cast<double>((1024 - bias - FractionBits) << 52);

  WEFT_INLINE static std::uint64_t encode(double value) {
    const auto all = __builtin_bit_cast(std::uint64_t, value);
    const std::uint64_t sign = all >> 63 << 15;
    const std::uint64_t size = all << 1 >> 1;
    if (size > 0x7FFULL << 52) {
      return sign | infinity | 1U << (FractionBits - 1);
    }
    // A subnormal result loses one more bit for each step that its exponent is below the least.
    const std::uint64_t below = size >> 52 > 1023 - bias ? 0 : 1024 - bias - (size >> 52);
    if (below > FractionBits + 1) {
      return sign;
    }
    const std::uint64_t exact = below == 0 ? size - rebias : size << 12 >> 12 | 1ULL << 52;
    const std::uint64_t shift = dropped_bits + below;
    const std::uint64_t rounded =
        (exact + (1ULL << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
    return sign | (rounded < infinity ? rounded : infinity);
  }
};

/// IEEE 754's binary16.
using Float16 = Half<10>;

/// The upper half of a float.
using BFloat16 = Half<7>;

}  // namespace weft
