// The two products of decode.hpp: a few rows times a block of the KV cache, read where it is.
//
// Both add their terms in the order that blocks.hpp does, so a query gets the same bits from either
// kernel. For the scores, that is one chain along the head, with a key in each lane. The keys are
// therefore transposed on their way in, 16 bytes of each at a time:
//
//     key 0   a0 a1 a2 a3 | a4 ...           step 0   a0 b0 c0 d0
//     key 1   b0 b1 b2 b3 | b4 ...    -->    step 1   a1 b1 c1 d1
//     key 2   c0 c1 c2 c3 | c4 ...           step 2   a2 b2 c2 d2
//     key 3   d0 d1 d2 d3 | d4 ...           step 3   a3 b3 c3 d3
//
// Each key and value is used once, so bandwidth is the limit. Each product prefetches what the
// other reads next: the block's values, or the next block's keys.
#pragma once

#include <weft/backends/cpu/attention/head_group.hpp>
#include <weft/simd/microkernels/gemm.hpp>
#include <weft/simd/transpose.hpp>

namespace weft::detail::WEFT_TARGET {

/// The vectors of a value that are weighed at once.
inline constexpr int weighed_vectors = 4;

/// The most queries that share one reading of a block. Their sums fill the registers.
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
  BlockPrefetcher next;
  const float* corrections = nullptr;  ///< For O: one for each row.

  [[nodiscard]] WEFT_INLINE DecodeProduct from_query(Index row) const {
    return {rows + row * size,
            scores + row * key_block_size,
            cache,
            cache_stride,
            keys,
            size,
            next,
            advanced(corrections, row)};
  }
};

/// S = Q K^T, for a multiple of lanes_of<T> keys.
template <int Rows, class T>
WEFT_NOINLINE void score_rows(const DecodeProduct<T>& given) noexcept {
  using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, float>;
  constexpr int keys_at_once = lanes_of<T>;
  constexpr int vectors = keys_at_once / lanes;
  constexpr int steps = 16 / sizeof(T);
  const DecodeProduct<T> product = given;  // The compiler knows that no store changes this copy.
  const Index stride = product.cache_stride;
  BlockPrefetcher next = product.next;
  for (Index key = 0; key < product.keys; key += keys_at_once) {
    const auto* first = reinterpret_cast<const Bits*>(product.cache + key * stride);
    Vecs<Rows* vectors> sums = 0;
    for (Index i = 0; i < product.size; i += steps) {
      next.keep_up_with(keys_at_once * 16);
      alignas(Vec) Bits transposed[steps * keys_at_once];
      transpose_to_vectors(as_computed(first + i), stride, transposed, keys_at_once);
      WEFT_UNROLL
      for (int step = 0; step < steps; ++step) {
        const auto k = Vecs<vectors>::from([&](int v) {
          return load_as<float>(reinterpret_cast<const T*>(transposed) + step * keys_at_once +
                                v * lanes);
        });
        sums = sums.from([&](int n) {
          const Vec q = splat(product.rows[n / vectors * product.size + i + step]);
          return multiply_add(q, k[n % vectors], sums[n]);
        });
      }
    }
    WEFT_UNROLL
    for (int n = 0; n < Rows * vectors; ++n) {
      store(product.scores + n / vectors * key_block_size + key + n % vectors * lanes, sums[n]);
    }
  }
}

/// O = O * corrections + P V
template <int Rows, class T>
WEFT_NOINLINE void weigh_rows(const DecodeProduct<T>& given) noexcept {
  constexpr int vectors = weighed_vectors;
  const DecodeProduct<T> product = given;
  BlockPrefetcher next = product.next;
  for (Index first = 0; first < product.size; first += vectors * lanes) {
    // Past the end of the head, its last vector is computed again.
    const auto column = [&](int v) WEFT_INLINE_LAMBDA {
      return smaller(first + v * lanes, product.size - lanes);
    };
    Vec sums[Rows * vectors];
    WEFT_UNROLL
    for (Vec& sum : sums) {
      sum = splat(0);
    }
    const T* value = product.cache;
    for (Index key = 0; key < product.keys; ++key, value = advanced(value, product.cache_stride)) {
      next.keep_up_with(sizeof(T) * vectors * lanes);
      WEFT_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const Vec elements = load_as<float>(value + column(v));
        WEFT_UNROLL
        for (int row = 0; row < Rows; ++row) {
          Vec& sum = sums[row * vectors + v];
          sum = Reals<float>::multiply_accumulate(splat(product.scores[row * key_block_size + key]),
                                                  elements, sum);
        }
      }
    }
    const auto place_of = [&](int n) WEFT_INLINE_LAMBDA {
      return product.rows + n / vectors * product.size + column(n % vectors);
    };
    WEFT_UNROLL
    for (int n = 0; n < Rows * vectors; ++n) {
      sums[n] = multiply_add(load(place_of(n)), splat(product.corrections[n / vectors]), sums[n]);
    }
    WEFT_UNROLL
    for (int n = 0; n < Rows * vectors; ++n) {
      store(place_of(n), sums[n]);
    }
  }
}

/// Either product for `queries` rows, `Rows` at a time and then fewer.
template <bool is_scores, int Rows = queries_per_reading, class T>
WEFT_INLINE void multiply_queries(DecodeProduct<T> product, Index queries) {
  for (; queries >= Rows; queries -= Rows, product = product.from_query(Rows)) {
    is_scores ? score_rows<Rows>(product) : weigh_rows<Rows>(product);
  }
  if constexpr (Rows > 1) {
    multiply_queries<is_scores, Rows - 1>(product, queries);
  }
}

/// S = Q K^T for any number of keys. Those that are left over are copied to `spare`, which has room
/// for lanes_of<T> keys.
template <class T>
WEFT_NOINLINE void score_keys(DecodeProduct<T> product, Index queries, T* spare) noexcept {
  const Index left_over = product.keys % lanes_of<T>;
  product.keys -= left_over;
  multiply_queries<true>(product, queries);
  if (left_over > 0) {
    const Index row_bytes = product.size * sizeof(T);
    for (Index key = 0; key < left_over; ++key) {
      __builtin_memcpy(spare + key * product.size,
                       product.cache + (product.keys + key) * product.cache_stride, row_bytes);
    }
    __builtin_memset(spare + left_over * product.size, 0, (lanes_of<T> - left_over) * row_bytes);
    multiply_queries<true>(DecodeProduct<T>{product.rows, product.scores + product.keys, spare,
                                            product.size, lanes_of<T>, product.size, product.next},
                           queries);
  }
}

}  // namespace weft::detail::WEFT_TARGET
