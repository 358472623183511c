// How much accuracy a kernel may trade for speed.
#pragma once

#include <cstdint>

#include <weft/core/config.hpp>

namespace weft {

/// In every mode a result has the same bits on every run and for every thread count.
enum class Precision : std::uint8_t {
  strict,    ///< Plain FP32 multiply-add only.
  standard,  ///< Any method that is as accurate as `strict`.
  fast,      ///< Within 1e-5 by norm.
  /// As `strict`, and with the same bits on every processor, for a row alone or in any batch. Its
  /// number comes last because tuning files hold them, so compare precisions with allows().
  reproducible,
};

/// Whether a method that is only as accurate as `method` may be used when `asked` is.
WEFT_INLINE constexpr bool allows(Precision asked, Precision method) {
  return (asked == Precision::reproducible ? Precision::strict : asked) >=
         (method == Precision::reproducible ? Precision::strict : method);
}

}  // namespace weft
