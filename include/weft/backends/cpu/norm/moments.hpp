// The mean and the variance of lines, by the corrected two-pass algorithm:
//
//   estimate   = mean(x)                                        first pass
//   correction = mean(x - estimate)                             second pass
//   variance   = mean((x - estimate)^2) - correction^2          second pass
//
// The correction would be 0 in exact arithmetic. It measures the rounding error of the estimate, so
// data far from zero costs no accuracy. The one-pass formula mean(x^2) - mean(x)^2 would lose it.
//
// Chan, Golub and LeVeque, "Algorithms for computing the sample variance: analysis and
// recommendations", 1983.
#pragma once

#include <weft/backends/cpu/norm/tile_batch.hpp>
#include <weft/ops/norm/layer_norm.hpp>

namespace weft::detail::WEFT_TARGET {

/// For each line of a batch. The mean is estimate + correction. They are kept apart, because adding
/// them would round the correction away.
template <Norm kind, class Tile>
struct Moments {
  PerTile<Tile> estimates;
  PerTile<Tile> corrections;
  PerTile<Tile> variances;

  /// RMS norm takes the mean to be 0, and so needs only one pass.
  template <class T>
  WEFT_INLINE Moments(const Lines<T>& in, const TileBatch<Tile>& batch) {
    using Values = typename Tile::Values;
    const Vec length = splat(static_cast<float>(batch.first.length));
    if constexpr (kind == Norm::rms) {
      for (const Tile& tile : batch) {
        CompensatedSum<Values> squares;
        const auto add_squares = [&](const auto& at) WEFT_INLINE_LAMBDA {
          const Values values = at.pad_tail(at.read(in), 0);
          squares.block = multiply_add(values, values, squares.block);
        };
        tile.for_each_position(add_squares, squares);
        estimates.set(tile, 0);
        corrections.set(tile, 0);
        variances.set(tile, tile.total(squares) / length);
      }
    } else {
      for (const Tile& tile : batch) {
        CompensatedSum<Values> sum;
        const auto add = [&](const auto& at)
                             WEFT_INLINE_LAMBDA { sum.block += at.pad_tail(at.read(in), 0); };
        tile.for_each_position(add, sum);
        estimates.set(tile, tile.total(sum) / length);
      }
      for (const Tile& tile : batch) {
        const Values estimate = tile.broadcast(estimates[tile]);
        CompensatedSum<Values> deviations;
        CompensatedSum<Values> squares;
        const auto add_moments = [&](const auto& at) WEFT_INLINE_LAMBDA {
          at.prefetch_input(in);
          const Values deviation = at.pad_tail(at.read(in) - estimate, 0);
          deviations.block += deviation;
          squares.block = multiply_add(deviation, deviation, squares.block);
        };
        tile.for_each_position(add_moments, deviations, squares);
        const auto correction = tile.total(deviations) / length;
        const auto variance =
            multiply_add(splat(0) - correction, correction, tile.total(squares) / length);
        corrections.set(tile, correction);
        // Rounding could leave the variance of a constant line just below zero.
        variances.set(tile, at_least(variance, splat(0)));
      }
    }
  }
};

}  // namespace weft::detail::WEFT_TARGET
