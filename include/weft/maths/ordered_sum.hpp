// The orders in which Precision::reproducible adds up floats. They depend only on each term's place
// in the sum: not on the width of a vector, and not on how many terms follow. So zeros after the
// last term, such as masked padding gives, change nothing.
#pragma once

#include <weft/core/integer.hpp>
#include <weft/maths/lane.hpp>

namespace weft::detail::maths {

/// A dot product is cut into blocks of this many terms. Each block is one chain of fused
/// multiply-adds from 0, and the blocks' sums are added in order.
inline constexpr Index ordered_depth = 512;

/// `a(k)` and `b(k)` give the factors. N is Lane or, for f64, portable::Real, which fuses nothing.
template <class N = Lane, class A, class B>
N ordered_dot(Index depth, const A& a, const B& b) {
  N total;
  for (Index first = 0; first < depth; first += ordered_depth) {
    N block;
    for (Index k = first; k < smaller(depth, first + ordered_depth); ++k) {
      block = multiply_add(N{a(k)}, N{b(k)}, block);
    }
    total = first == 0 ? block : total + block;
  }
  return total;
}

/// Any other sum is cut into segments, whose sums are added in order, in double. Within a segment,
/// term i goes to virtual lane i % 16, and the upper half of the lanes is then added to the lower
/// until one is left. That is one vector of AVX-512, two of AVX2 or four of NEON.
inline constexpr int virtual_lanes = 16;
inline constexpr Index ordered_segment = Index{64} * virtual_lanes;

/// The elements that are summed or normalised together. `at(i)` gives one.
/// simd/ordered_lines.hpp has the same for vectors.
template <class At>
struct ScalarLine {
  Index length;
  At at;

  /// The sum of `term(element)`.
  template <class Term>
  [[nodiscard]] Lane sum(const Term& term) const {
    double total = 0;
    for (Index first = 0; first < length; first += ordered_segment) {
      Lane sums[virtual_lanes];
      for (Index i = first; i < smaller(length, first + ordered_segment); ++i) {
        sums[i % virtual_lanes] += term(Lane{at(i)});
      }
      for (int half = virtual_lanes / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; ++lane) {
          sums[lane] += sums[half + lane];
        }
      }
      total += sums[0].value;
    }
    return total;
  }
};

template <class At>
ScalarLine(Index, At) -> ScalarLine<At>;

}  // namespace weft::detail::maths
