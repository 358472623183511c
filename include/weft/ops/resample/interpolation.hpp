// The filters that Resize and GridSample interpolate with.
//
// The cubic one is from Keys, "Cubic convolution interpolation for digital image processing", 1981.
#pragma once

#include <cstdint>

#include <weft/core/config.hpp>
#include <weft/core/unfused.hpp>

namespace weft {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

namespace detail {

/// How many elements along one axis a result is made of, unless the filter is stretched.
WEFT_INLINE constexpr int taps_of(Interpolation mode) {
  return mode == Interpolation::nearest ? 1 : mode == Interpolation::linear ? 2 : 4;
}

/// Keys's a, as PyTorch and OpenCV have it.
inline constexpr float usual_cubic_coefficient = -0.75F;

/// The weight of an element at this distance, for a linear or a cubic filter.
WEFT_INLINE double filter_weight(Interpolation mode, double distance, double a) {
  const double d = __builtin_fabs(distance);
  if (mode == Interpolation::linear) {
    return d < 1 ? 1 - d : 0;
  }
  if (d <= 1) {
    return unfused((unfused((a + 2) * d) - (a + 3)) * d * d) + 1;
  }
  return d < 2 ? unfused(a * (d - 1) * (d - 2) * (d - 2)) : 0;
}

/// Where a choice of elements hangs on a number, it is made from the number in FP32, as in the
/// programs that train models.
WEFT_INLINE double in_fp32(double value) {
  // When GCC 12 vectorises two such roundings together, it leaves them out.
  const volatile auto rounded = static_cast<float>(value);
  return rounded;
}

}  // namespace detail
}  // namespace weft
