// The two products of decode.hpp: a few rows times a block of the KV cache, read where it is.
//
// Each key and value is used once, so bandwidth is the limit, and a core fetches faster from
// several sequential streams than from one. The block is therefore cut into four runs of keys,
// which are read side by side, each key whole:
//
//     keys          0  1  2 | 3  4  5 | 6  7  8 | 9 10 11 | 12
//     first step    ^         ^         ^         ^         left over
//     second step      ^         ^         ^         ^
//
// In FP32 the hardware prefetcher follows these streams by itself, and prefetch instructions only
// slow it. Streams of f16 are half as long, and gain from prefetching the next block.
#pragma once

#include <weft/backends/cpu/attention/head_group.hpp>

namespace weft::detail::WEFT_TARGET {

/// Four is also how many vectors can have their lanes added at once.
inline constexpr int cache_streams = 4;

/// The most queries that share one reading of a block. With a vector for each query and stream,
/// they fill the registers.
inline constexpr int queries_per_reading = vector_registers == 32 ? 4 : 3;

/// Some queries, and one block of keys or values, whose elements are T.
template <class T>
struct DecodeProduct {
  float* rows;    ///< Of Q or of O, one after another.
  float* scores;  ///< S or P, whose rows are key_block_size apart.
  const T* cache;
  Index cache_stride;
  Index keys;
  Index size;  ///< Of a head, in whole vectors.

  [[nodiscard]] WEFT_INLINE DecodeProduct from_query(Index row) const {
    return {rows + row * size, scores + row * key_block_size, cache, cache_stride, keys, size};
  }

  /// A vector of one key or value.
  [[nodiscard]] WEFT_INLINE Vec read(Index key, Index i) const {
    if constexpr (sizeof(T) == 2) {
      prefetch<2>(cache, (key + key_block_size) * cache_stride + i);
    }
    return load_as<float>(cache + key * cache_stride + i);
  }
};

/// S = Q K^T. The first stream has the keys in `steps`, and each other's are `gap` further on.
template <int Rows, class T>
WEFT_NOINLINE void score_streams(const DecodeProduct<T>& given, Range steps, Index gap) noexcept {
  const DecodeProduct<T> product = given;  // The compiler knows that no store changes this copy.
  const auto add = [](Vec a, Vec b) { return a + b; };
  for (Index key = steps.begin; key < steps.end(); ++key) {
    Vec sums[Rows][cache_streams];
    WEFT_UNROLL
    for (int n = 0; n < Rows * cache_streams; ++n) {
      sums[n / cache_streams][n % cache_streams] = splat(0);
    }
    for (Index i = 0; i < product.size; i += lanes) {
      WEFT_UNROLL
      for (int stream = 0; stream < cache_streams; ++stream) {
        const Vec k = product.read(key + stream * gap, i);
        WEFT_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vec q = load(product.rows + row * product.size + i);
          sums[row][stream] = multiply_add(q, k, sums[row][stream]);
        }
      }
    }
    WEFT_UNROLL
    for (int row = 0; row < Rows; ++row) {
      float totals[cache_streams];
      store_four(totals, across_lanes(sums[row], add, lanes));
      WEFT_UNROLL
      for (int stream = 0; stream < cache_streams; ++stream) {
        product.scores[row * key_block_size + key + stream * gap] = totals[stream];
      }
    }
  }
}

/// O += P V for the same keys.
template <int Rows, int Streams, class T>
WEFT_NOINLINE void weigh_streams(const DecodeProduct<T>& given, Range steps, Index gap) noexcept {
  const DecodeProduct<T> product = given;
  for (Index key = steps.begin; key < steps.end(); ++key) {
    Vec weights[Streams][Rows];
    WEFT_UNROLL
    for (int n = 0; n < Rows * Streams; ++n) {
      const Index at = n % Rows * key_block_size + key + n / Rows * gap;
      weights[n / Rows][n % Rows] = splat(product.scores[at]);
    }
    for (Index i = 0; i < product.size; i += lanes) {
      Vec sums[Rows];
      WEFT_UNROLL
      for (int stream = 0; stream < Streams; ++stream) {
        const Vec v = product.read(key + stream * gap, i);
        WEFT_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vec weight = weights[stream][row];
          sums[row] = stream == 0 ? weight * v : multiply_add(weight, v, sums[row]);
        }
      }
      WEFT_UNROLL
      for (int row = 0; row < Rows; ++row) {
        float* output = product.rows + row * product.size + i;
        store(output, load(output) + sums[row]);
      }
    }
  }
}

/// S = Q K^T for `queries` rows, `Rows` at a time and then fewer.
template <int Rows = queries_per_reading, class T>
WEFT_INLINE void score_keys(DecodeProduct<T> product, Index queries) {
  const Index gap = product.keys / cache_streams;
  for (; queries >= Rows; queries -= Rows, product = product.from_query(Rows)) {
    score_streams<Rows>(product, {0, gap}, gap);
    // With no gap, all the streams read the same key.
    score_streams<Rows>(product, {gap * cache_streams, product.keys % cache_streams}, 0);
  }
  if constexpr (Rows > 1) {
    score_keys<Rows - 1>(product, queries);
  }
}

/// O += P V, likewise.
template <int Rows = queries_per_reading, class T>
WEFT_INLINE void weigh_values(DecodeProduct<T> product, Index queries) {
  const Index gap = product.keys / cache_streams;
  const Range left_over{gap * cache_streams, product.keys % cache_streams};
  for (; queries >= Rows; queries -= Rows, product = product.from_query(Rows)) {
    weigh_streams<Rows, cache_streams>(product, {0, gap}, gap);
    for (int row = 0; left_over.size > 0 && row < Rows; ++row) {
      weigh_streams<1, 1>(product.from_query(row), left_over, 0);
    }
  }
  if constexpr (Rows > 1) {
    weigh_values<Rows - 1>(product, queries);
  }
}

}  // namespace weft::detail::WEFT_TARGET
