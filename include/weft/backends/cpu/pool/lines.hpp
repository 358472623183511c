// The loop that most pooling kernels are made of. It takes a grid of input lines, up to three
// dimensions of them, and combines them element by element into one line of maxima or averages:
//
//     line 0 of the grid    a0 a1 a2 a3 ...
//     line 1 of the grid    b0 b1 b2 b3 ...
//     results               max(a0, b0)  max(a1, b1) ...
//
// pool.hpp says what the lines and the grid are for each layout.
#pragma once

#include <cmath>

#include <weft/ops/pool/pool.hpp>
#include <weft/simd/transpose.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

// The two ways to combine. `identity` changes no result, and so also serves as padding.

struct MaxPooling {
  static constexpr const char* name = "max_pool";
  static constexpr bool divides = false;
  static constexpr float identity = -INFINITY;
  WEFT_INLINE Vec operator()(Vec a, Vec b) const {
    if constexpr (isa == Isa::avx512) {
      return larger_or_nan(a, b);
    } else {
      // Without mask registers this is cheaper than a blend. A true comparison's bits are a NaN.
      const auto values = same_bits<NativeFloats>(b);
      return at_least(a, b) |
             same_bits<Vec>(values != values);  // NOLINT(misc-redundant-expression)
    }
  }
};

struct AveragePooling {
  static constexpr const char* name = "average_pool";
  static constexpr bool divides = true;
  static constexpr float identity = 0;
  WEFT_INLINE Vec operator()(Vec a, Vec b) const { return a + b; }
};

/// How many vectors the loops combine at once, so that they have independent accumulators.
inline constexpr int pooled_vectors = 4;

/// Combines N vectors from each line of a grid. `fetch(line, n)` loads the n-th.
template <class Pooling, int N, class Fetch>
WEFT_INLINE void combine_grid(const float* first, const Extent (&grid)[3], Vec (&totals)[N],
                              const Fetch& fetch) {
  constexpr Pooling combine;
  Vec accumulators[N];
  WEFT_UNROLL
  for (int n = 0; n < N; ++n) {
    totals[n] = accumulators[n] = splat(Pooling::identity);
  }
  Index taken = 0;
  for (Index i = 0; i < grid[0].size; ++i) {
    for (Index j = 0; j < grid[1].size; ++j) {
      const float* row = first + i * grid[0].stride + j * grid[1].stride;
      for (Index k = 0; k < grid[2].size; ++k) {
        WEFT_UNROLL
        for (int n = 0; n < N; ++n) {
          accumulators[n] = combine(accumulators[n], fetch(row + k * grid[2].stride, n));
        }
        if (Pooling::divides && ++taken % taps_per_partial_sum == 0) [[unlikely]] {
          WEFT_UNROLL
          for (int n = 0; n < N; ++n) {
            totals[n] += accumulators[n];
            accumulators[n] = splat(0.0F);
          }
        }
      }
    }
  }
  WEFT_UNROLL
  for (int n = 0; n < N; ++n) {
    totals[n] = Pooling::divides ? totals[n] + accumulators[n] : accumulators[n];
  }
}

/// Some lines of results. Result i of a line combines element i * step of each line of the grid.
struct PoolLineArgs {
  const float* first;  ///< The first line of the grid, for the first line of results.
  Extent grid[3];
  Index step = 1;
  Index length;  ///< Of a line of results.
  Extent lines;  ///< How many lines of results there are, and how far the grid moves for each.
  float* to;
  Index to_stride;
  float divisor = 1;               ///< What an average's sums are divided by.
  const float* factors = nullptr;  ///< If set, result i is divided by divisor * factors[i].

  /// A vector of results, from its totals.
  template <class Pooling>
  [[nodiscard]] WEFT_INLINE Vec finish(Vec totals, Index column) const {
    if (Pooling::divides && factors != nullptr) {
      return divide(totals, splat(divisor) * load(factors + column));
    }
    return Pooling::divides && divisor != 1 ? divide(totals, splat(divisor)) : totals;
  }
};

/// Computes four vectors at a time, going along a line and on into the next, so that even short
/// lines have four independent accumulators. A line's last vector overlaps the one before it, and
/// the very last is repeated to make up the four. `FixedStep` is the step, or 0 for the general
/// case, which also takes lines that are shorter than a vector.
template <class Pooling, int FixedStep>
WEFT_NOINLINE void combine_lines_by(const PoolLineArgs& shared) noexcept {
  constexpr int vectors = pooled_vectors;
  const PoolLineArgs args = shared;  // A copy, which the compiler knows the stores cannot change.
  const Index step = FixedStep == 0 ? args.step : FixedStep;
  const int count = FixedStep == 0 ? static_cast<int>(smaller(args.length, lanes)) : lanes;
  const Index last_column = args.length - count;
  Index line = 0;
  Index next = 0;  // The column at which the next vector begins.
  for (bool done = false; !done;) {
    Index from[vectors];
    Index column[vectors];
    float* to[vectors];
    WEFT_UNROLL
    for (int n = 0; n < vectors; ++n) {
      from[n] = line * args.lines.stride + next * step;
      to[n] = args.to + line * args.to_stride + next;
      column[n] = next;
      if (next < last_column) {
        next = smaller(next + lanes, last_column);
      } else if (line + 1 < args.lines.size) {
        ++line;
        next = 0;
      } else {
        done = true;
      }
    }
    Vec totals[vectors];
    const auto fetch = [&](const float* grid_line, int n) WEFT_INLINE_LAMBDA {
      const float* first = grid_line + from[n];
      return FixedStep == 2 ? load_alternate(first) : gather(first, step, count);
    };
    combine_grid<Pooling>(args.first, args.grid, totals, fetch);
    WEFT_UNROLL
    for (int n = 0; n < vectors; ++n) {
      scatter(to[n], 1, args.finish<Pooling>(totals[n], column[n]), count);
    }
  }
}

inline constexpr int long_line_block = pooled_vectors * lanes;

/// For long lines at a step of 1. A block of neighbouring vectors needs only one address, and a
/// line's last block overlaps the one before it.
template <class Pooling>
WEFT_NOINLINE void combine_long_lines(const PoolLineArgs& shared) noexcept {
  const PoolLineArgs args = shared;  // A copy, which the compiler knows the stores cannot change.
  for (Index line = 0; line < args.lines.size; ++line) {
    cover<long_line_block>(args.length, [&](Index column) WEFT_INLINE_LAMBDA {
      Vec totals[pooled_vectors];
      combine_grid<Pooling>(args.first + line * args.lines.stride + column, args.grid, totals,
                            [](const float* first, int n) { return load(first + n * lanes); });
      WEFT_UNROLL
      for (int n = 0; n < pooled_vectors; ++n) {
        const Index at = column + n * lanes;
        store(args.to + line * args.to_stride + at, args.finish<Pooling>(totals[n], at));
      }
    });
  }
}

/// Picks the loop that was compiled for this step and length.
template <class Pooling>
WEFT_INLINE void combine_lines(const PoolLineArgs& args) {
  // The overlap may add up to a third to the work.
  if (args.step == 1 && 3 * round_up(args.length, long_line_block) <= 4 * args.length &&
      args.length >= long_line_block) {
    return combine_long_lines<Pooling>(args);
  }
  if (args.length < lanes || args.step > 2) {
    return combine_lines_by<Pooling, 0>(args);
  }
  return args.step == 1 ? combine_lines_by<Pooling, 1>(args) : combine_lines_by<Pooling, 2>(args);
}

}  // namespace weft::detail::WEFT_TARGET
