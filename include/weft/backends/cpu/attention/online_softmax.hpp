// The online softmax, which lets attention take its keys one block at a time.
//
// A softmax subtracts the largest score before it exponentiates, so that nothing overflows. That
// maximum is not known until the last key. So each query keeps three running values:
//
//   m   the largest score so far               running_max
//   l   the sum of exp(score - m)              running_sum
//   O   the sum of exp(score - m) * value      output, a row as long as a value
//
// A block with scores S and values V then updates them:
//
//   m' = max(m, max(S))
//   P  = exp(S - m')                           the block's weights
//   l' = l * exp(m - m') + sum(P)
//   O' = O * exp(m - m') + P V
//
// The factor exp(m - m') corrects all the earlier terms at once. After the last block, O / l is
// the result. This file does the update up to the product P V, in two layouts: with a query in
// each lane, for blocks.hpp, and with a key in each lane, for decode.hpp. Both keep the order of
// ops/attention/attention_in_order.hpp.
//
// Milakov and Gimelshein, "Online normalizer calculation for softmax", 2018.
#pragma once

#include <cfloat>

#include <weft/backends/cpu/attention/written_out.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/simd/exp.hpp>

namespace weft::detail::WEFT_TARGET {

/// Where m starts. With -inf, a hidden key before the first visible one would get a weight of
/// exp(-inf - -inf), which is NaN.
inline constexpr float initial_running_max = -FLT_MAX;

/// 1 / l. For a query that saw no key it is 0, or NaN as from a softmax that is written out.
WEFT_INLINE Vec softmax_normaliser(const Vecs<1>& running_sum, AttentionForm form) {
  const float without_keys = form == AttentionForm::written_out ? NAN : 0;
  return where(running_sum == 0, without_keys, 1 / running_sum)[0];
}

/// O / l. Adding 0 gives a sum that underflowed the sign that any hidden key after it would.
WEFT_INLINE Vec normalised(Vec output, Vec normaliser) {
  return (output + splat(0)) * normaliser;
}

/// The update with a query in each lane, for one vector of queries. It overwrites S with P, updates
/// m and l, and gives the factors that O needs. `scores` has a row for each key, `Stride` apart,
/// with room up to a multiple of four.
template <Index Stride>
WEFT_NOINLINE WEFT_FLATTEN void update_softmax_columns(float* scores, Index keys,
                                                       float* running_max, float* running_sum,
                                                       float* corrections) noexcept {
  // Four keys at a time make four independent chains of operations, which the processor overlaps.
  // Hidden keys fill up the last four.
  using FourKeys = Vecs<4>;
  const auto scores_from = [&](Index key) {
    return FourKeys::from([&](int i) { return load(scores + (key + i) * Stride); });
  };
  for (Index key = keys; key % 4 != 0; ++key) {
    store(scores + key * Stride, splat(-INFINITY));
  }

  // m' = max(m, max(S))
  FourKeys maxima = load(running_max);
  for (Index key = 0; key < keys; key += 4) {
    maxima = at_least(maxima, scores_from(key));
  }
  const Vec new_max = at_least(at_least(maxima[0], maxima[1]), at_least(maxima[2], maxima[3]));

  // P = exp(S - m')
  FourKeys sums = 0;
  for (Index key = 0; key < keys; key += 4) {
    const FourKeys weights = exp_of_nonpositive(scores_from(key) - new_max);
    sums += weights;
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      store(scores + (key + i) * Stride, weights[i]);
    }
  }

  // l' = l * exp(m - m') + sum(P). This pairing is the same whichever key came first.
  const Vec block_sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  const Vec correction = exp_of_nonpositive(load(running_max) - new_max);
  store(running_max, new_max);
  store(running_sum, multiply_add(load(running_sum), correction, block_sum));
  store(corrections, correction);
}

/// The running values of all a HeadGroup's queries, for scores that have a key in each lane. It
/// points into the workspace, so its const functions change the values.
struct SoftmaxRows {
  Index rows;
  Index output_stride;
  float* output;
  float* running_max;  ///< A vector for each row, with m in every lane.
  float* running_sum;  ///< The same for l.

  WEFT_INLINE SoftmaxRows(const AttentionShape& shape, Carver& memory)
      : rows{query_rows_of(shape)},
        output_stride{round_up(shape.v.size(), lanes)},
        output{memory.take(rows * output_stride)},
        running_max{memory.take(rows * lanes)},
        running_sum{memory.take(rows * lanes)} {}

  /// The state before any key.
  WEFT_INLINE void reset() const {
    fill_vectors(output, rows * output_stride, 0);
    fill_vectors(running_max, rows * lanes, initial_running_max);
    fill_vectors(running_sum, rows * lanes, 0);
  }

  /// The update for one row. It overwrites S with P, updates m and l, and gives the factor that O
  /// needs. `scores` has room up to a whole number of vectors.
  WEFT_INLINE float update(Index row, float* scores, Index keys) const {
    Vec new_max = max_of(row);
    for_each_vector(keys, [&](Index key, int count) WEFT_INLINE_LAMBDA {
      if (count < lanes) {  // Hidden keys fill up the last vector.
        store(scores + key, keep_first(load(scores + key), count, splat(-INFINITY)));
      }
      new_max = at_least(new_max, load(scores + key));
    });
    new_max = across_lanes(new_max, [](Vec a, Vec b) { return at_least(a, b); });

    for (Index key = 0; key < keys; key += lanes) {
      store(scores + key, exp_of_nonpositive(load(scores + key) - new_max));
    }
    FourFloats sums{};
    for (Index key = 0; key < keys; key += 4) {
      sums += read<FourFloats>(scores + key);
    }
    const Vec block_sum = splat((sums[0] + sums[2]) + (sums[1] + sums[3]));
    const Vec correction = exp_of_nonpositive(max_of(row) - new_max);
    store(running_max + row * lanes, new_max);
    store(running_sum + row * lanes, multiply_add(sum_of(row), correction, block_sum));
    return same_bits<NativeFloats>(correction)[0];
  }

  /// Takes in what the same queries got from other keys. Once both have been rescaled to the same
  /// maximum, their l and O simply add. That changes `other` too.
  WEFT_INLINE void merge(const SoftmaxRows& other) const {
    for (Index row = 0; row < rows; ++row) {
      const Vec new_max = at_least(max_of(row), other.max_of(row));
      raise_max(row, new_max);
      other.raise_max(row, new_max);
      store(running_sum + row * lanes, sum_of(row) + other.sum_of(row));
    }
    for (Index i = 0; i < rows * output_stride; i += lanes) {
      store(output + i, load(output + i) + load(other.output + i));
    }
  }

  /// y = O / l
  WEFT_NOINLINE WEFT_FLATTEN void finish(const HeadGroup& group) const noexcept {
    for (Index row = 0; row < rows; ++row) {
      const Vec normaliser = softmax_normaliser(sum_of(row), group.shape().how.form);
      for (Index i = row * output_stride, end = i + output_stride; i < end; i += lanes) {
        store(output + i, normalised(load(output + i), normaliser));
      }
    }
    zero_nan_weights(group, rows, {running_sum, lanes}, output, output_stride);
    group.write_output({0, rows}, {output, output_stride});
  }

 private:
  [[nodiscard]] WEFT_INLINE Vec max_of(Index row) const { return load(running_max + row * lanes); }
  [[nodiscard]] WEFT_INLINE Vec sum_of(Index row) const { return load(running_sum + row * lanes); }

  /// Replaces m by m', which is no smaller, and corrects l and O by exp(m - m').
  WEFT_INLINE void raise_max(Index row, Vec new_max) const {
    const Vec correction = exp_of_nonpositive(max_of(row) - new_max);
    store(running_max + row * lanes, new_max);
    store(running_sum + row * lanes, sum_of(row) * correction);
    for (Index i = row * output_stride, end = i + output_stride; i < end; i += lanes) {
      store(output + i, load(output + i) * correction);
    }
  }
};

}  // namespace weft::detail::WEFT_TARGET
