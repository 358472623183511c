// How much accuracy a kernel may trade for speed.
#pragma once

#include <cstdint>

namespace weft {

/// In every mode a result has the same bits on every run and for every thread count.
enum class Precision : std::uint8_t {
  strict,    ///< Plain FP32 multiply-add only.
  standard,  ///< Any method that is as accurate as `strict`.
  fast,      ///< Within 1e-5 by norm.
};

}  // namespace weft
