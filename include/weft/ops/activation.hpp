// What an operator can apply to each result before storing it. All of them keep NaN.
#pragma once

#include <cmath>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft {

struct Relu {};

struct Clamp {
  float low = -INFINITY;
  float high = INFINITY;
};

/// One of the structs above, or by default the identity.
class Activation {
 public:
  constexpr Activation() = default;
  constexpr Activation(Relu /*unused*/) : bounds_{.low = 0} {}
  Activation(Clamp bounds) : bounds_{bounds} {
    if (!(bounds.low <= bounds.high)) {
      fail({"Clamp: low must not be above high, and neither may be NaN"});
    }
  }

  /// The bounds that a kernel applies in registers.
  [[nodiscard]] WEFT_INLINE Clamp bounds() const { return bounds_; }
  [[nodiscard]] WEFT_INLINE bool is_identity() const {
    return bounds_.low == -INFINITY && bounds_.high == INFINITY;
  }

  /// The definition.
  double operator()(double x) const {
    if (x < bounds_.low) {
      return bounds_.low;
    }
    return x > bounds_.high ? bounds_.high : x;
  }

 private:
  Clamp bounds_;
};

}  // namespace weft
