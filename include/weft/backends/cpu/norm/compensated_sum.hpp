// A compensated sum, whose rounding error does not grow with the number of terms.
//
// Kahan's method recovers what each addition rounds away, and adds it to the next term. That costs
// four operations a term. Here the terms are first added up plainly in short blocks, and only each
// block's sum goes through Kahan's step. So the inner loop has one addition, and the error is about
// that of one block.
//
// Kahan, "Further remarks on reducing truncation errors", 1965.
#pragma once

#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// How many terms each lane adds up plainly.
inline constexpr Index terms_per_sum_block = 64;

/// A sum in each lane of V. Add the terms to `block`, and call end_block() after every
/// terms_per_sum_block of them. The sum is `total + block`.
template <class V>
struct CompensatedSum {
  V block = splat(-0.0F);  // Unlike +0, the compiler can drop this from the first addition.
  V total = splat(0);

  /// Kahan's step. What rounding keeps out of the total stays behind, and starts the next block.
  /// An infinite total leaves nothing behind: subtracting it would make the sum NaN.
  WEFT_INLINE void end_block() {
    const V new_total = total + block;
    block = where(abs(new_total) < INFINITY, block - (new_total - total), 0);
    total = new_total;
  }
};

}  // namespace weft::detail::WEFT_TARGET
