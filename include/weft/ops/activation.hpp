// What an operator can apply to each result before storing it.
#pragma once

#include <cmath>
#include <span>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft {

struct Relu {};

struct Clamp {
  float low = -INFINITY;
  float high = INFINITY;
};

/// Any function of one FP32 value. It is handed runs of results while they are still in the L1
/// cache, from any of the context's threads, and replaces each in place.
struct Apply {
  void (*function)(std::span<float> values, const void* argument) noexcept = nullptr;
  const void* argument = nullptr;  ///< It must outlive a plan.
};

/// One of the structs above, or by default the identity. Relu and Clamp keep NaN.
class Activation {
 public:
  constexpr Activation() = default;
  constexpr Activation(Relu /*unused*/) : bounds_{.low = 0} {}
  constexpr Activation(Apply apply) : apply_{apply} {}
  Activation(Clamp bounds) : bounds_{bounds} {
    if (!(bounds.low <= bounds.high)) {
      fail({"Clamp: low must not be above high, and neither may be NaN"});
    }
  }

  /// The bounds that a kernel applies in registers.
  [[nodiscard]] WEFT_INLINE Clamp bounds() const { return bounds_; }
  [[nodiscard]] WEFT_INLINE bool clamps() const {
    return bounds_.low != -INFINITY || bounds_.high != INFINITY;
  }
  [[nodiscard]] WEFT_INLINE bool has_function() const { return apply_.function != nullptr; }
  [[nodiscard]] WEFT_INLINE bool is_identity() const { return !clamps() && !has_function(); }

  WEFT_INLINE void call_function(float* values, Index count) const {
    apply_.function({values, static_cast<std::size_t>(count)}, apply_.argument);
  }

  /// The definition.
  double operator()(double x) const {
    if (has_function()) {
      auto value = static_cast<float>(x);
      call_function(&value, 1);
      return value;
    }
    if (x < bounds_.low) {
      return bounds_.low;
    }
    return x > bounds_.high ? bounds_.high : x;
  }

 private:
  Clamp bounds_;
  Apply apply_;
};

}  // namespace weft
