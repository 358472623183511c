// The sums of maths/ordered_sum.hpp, on vectors. Each of these two has ScalarLine's interface, and
// gives its bits.
#pragma once

#include <utility>

#include <weft/maths/ordered_sum.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Adds the upper half of N vectors to the lower, until one is left.
template <int N>
WEFT_INLINE Vec fold_vectors(const Vecs<N>& v) {
  if constexpr (N == 1) {
    return v[0];
  } else {
    return fold_vectors(Vecs<N / 2>::from([&](int i) { return v[i] + v[N / 2 + i]; }));
  }
}

/// The same for the lanes of one.
template <class V, int... Lane>
WEFT_INLINE float fold_lanes(V v, std::integer_sequence<int, Lane...> /*half*/) {
  constexpr int half = sizeof...(Lane);
  if constexpr (half == 1) {
    return v[0] + v[1];
  } else {
    return fold_lanes(
        __builtin_shufflevector(v, v, Lane...) + __builtin_shufflevector(v, v, (half + Lane)...),
        std::make_integer_sequence<int, half / 2>{});
  }
}

/// One line, along which the vectors run. `at(i, count)` gives `count` elements from the i-th on.
template <class At>
struct RowLine {
  Index length;
  At at;

  /// It is in every lane.
  template <class Term>
  [[nodiscard]] WEFT_INLINE Vecs<1> sum(const Term& term) const {
    using Sums = Vecs<maths::virtual_lanes / lanes>;
    double total = 0;
    for (Index i = 0; i < length;) {
      Sums sums = 0;
      const Index end = smaller(length, i + maths::ordered_segment);
      for (; i + maths::virtual_lanes <= end; i += maths::virtual_lanes) {
        sums += Sums::from(
            [&](int v) WEFT_INLINE_LAMBDA { return term(Vecs<1>{at(i + v * lanes, lanes)})[0]; });
      }
      if (i < end) {
        sums += Sums::from([&](int v) WEFT_INLINE_LAMBDA {
          const auto count = static_cast<int>(smaller(lanes, end - i - v * lanes));
          return count > 0 ? keep_first(term(Vecs<1>{at(i + v * lanes, count)})[0], count, splat(0))
                           : splat(0);
        });
        i = end;
      }
      total += fold_lanes(same_bits<NativeFloats>(fold_vectors(sums)),
                          std::make_integer_sequence<int, lanes / 2>{});
    }
    return total;
  }
};

template <class At>
RowLine(Index, At) -> RowLine<At>;

/// Lines up to this long are best gathered into ColumnLines, even if they are rows.
inline constexpr Index longest_gathered_line = lanes / 2;

/// A line in each lane. `at(i)` gives the i-th elements of them all.
template <class At>
struct ColumnLines {
  Index length;
  At at;

  template <class Term>
  [[nodiscard]] WEFT_INLINE Vecs<1> sum(const Term& term) const {
    using Sums = Vecs<maths::virtual_lanes>;
    WideVecs<1> total = 0;
    for (Index first = 0; first < length; first += maths::ordered_segment) {
      Sums sums = 0;
      const Index end = smaller(length, first + maths::ordered_segment);
      for (Index i = first; i < end; i += maths::virtual_lanes) {
        WEFT_UNROLL
        for (int lane = 0; lane < maths::virtual_lanes; ++lane) {
          if (i + lane < end) {
            sums.of[lane] += term(Vecs<1>{at(i + lane)})[0];
          }
        }
      }
      total = total + widened(Vecs<1>{fold_vectors(sums)});
    }
    return narrowed(total);
  }
};

template <class At>
ColumnLines(Index, At) -> ColumnLines<At>;

}  // namespace weft::detail::WEFT_TARGET
