// A thread's floating-point mode: the direction of rounding, and whether subnormals become 0.
#pragma once

#include <cfenv>

#include <weft/core/config.hpp>

namespace weft::detail {

/// Rounds to nearest and keeps subnormal numbers for as long as it lasts, and then restores the
/// mode that it found.
class DefaultFloatingPointMode {
 public:
  DefaultFloatingPointMode() {
    std::fegetenv(&found_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPointMode(const DefaultFloatingPointMode&) = delete;
  DefaultFloatingPointMode& operator=(const DefaultFloatingPointMode&) = delete;
  ~DefaultFloatingPointMode() { std::fesetenv(&found_); }

 private:
  std::fenv_t found_;
};

}  // namespace weft::detail
