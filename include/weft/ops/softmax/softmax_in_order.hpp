// Softmax in FP32, in the order of Precision::reproducible. The reference and the kernels share
// this code, and differ only in their Line: see maths/ordered_sum.hpp.
#pragma once

#include <weft/maths/elementary.hpp>
#include <weft/maths/exp_of_nonpositive.hpp>
#include <weft/maths/ordered_sum.hpp>

namespace weft::detail {

/// log(sum(exp(x - largest))). Each maximum adds exactly 1, which would round away terms below
/// 2^-24. For the logarithm those terms matter, so the maxima are counted apart.
template <maths::Lanes V, class Line>
WEFT_INLINE V ordered_log_of_sum(const Line& line, const V& largest) {
  const V maxima =
      line.sum([&](const V& x) WEFT_INLINE_LAMBDA { return where(x - largest == 0, 1, 0); });
  const V others = line.sum([&](const V& x) WEFT_INLINE_LAMBDA {
    return where(x - largest == 0, 0, maths::exp_of_nonpositive(x - largest));
  });
  return log_of_one_plus(maxima - 1 + others);
}

}  // namespace weft::detail
