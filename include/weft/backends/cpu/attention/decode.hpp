// FlashAttention for a few queries, as in generating one token. attention.hpp has the outline, and
// online_softmax.hpp explains m, l and O.
//
// The time goes into reading the KV cache. So both products, in decode_products.hpp, read it where
// it is, and fetch it once for all the heads of Q that share it. There are
// too few queries to fill a vector, so the lanes of S hold keys:
//
//   S (queries x keys)        = the dot product of each row of Q with each row of K
//   O (queries x head size)  += P (queries x keys)  x  V (keys x head size)
//
// A few heads would leave threads idle, so a long KV cache is split along its keys. Each split gets
// its own m, l and O, and they are merged at the end:
//
//   keys   |-- split 0 --|-- split 1 --|-- split 2 --|
//             m, l, O       m, l, O       m, l, O       ->  merge  ->  y = O / l
//
// The splits depend on the batch and on the number of keys, so Precision::reproducible has none.
//
// Dao, Haziza, Massa and Sizov, "Flash-Decoding for long-context inference", 2023.
#pragma once

#include <weft/backends/cpu/attention/decode_products.hpp>
#include <weft/backends/cpu/attention/online_softmax.hpp>
#include <weft/backends/cpu/attention/scores.hpp>

namespace weft::detail::WEFT_TARGET {

/// This kernel takes groups with fewer queries than this. From here on, blocks.hpp is as fast.
inline constexpr Index decode_row_limit = 16;

/// Attends to one split of the keys at a time, in one thread's share of the workspace.
class DecodeWorker {
 public:
  WEFT_INLINE DecodeWorker(const AttentionShape& shape, Carver& memory)
      : shape_{shape},
        rows_{0, query_rows_of(shape)},
        padded_key_size_{round_up(shape.k.size(), lanes)},
        queries_{memory.take(rows_.size * padded_key_size_)},
        scores_{memory.take(rows_.size * key_block_size)},
        bias_{memory.take(rows_.size * key_block_size)},
        spare_{memory.take(
            larger(lanes * padded_key_size_, key_block_size * round_up(shape.v.size(), lanes)))},
        cache_buffer_{memory.take(key_block_size *
                                  larger(padded_key_size_, round_up(shape.v.size(), lanes)))} {}

  /// Sets `softmax` to what all the group's queries get from the keys in `split`.
  WEFT_NOINLINE void attend(const HeadGroup& group, Range split,
                            const SoftmaxRows& softmax) const noexcept {
    fill_vectors(queries_, rows_.size * padded_key_size_, 0);
    group.read_queries(rows_, queries_, padded_key_size_);
    group.scale_queries(queries_, rows_.size * padded_key_size_);
    fill_vectors(scores_, rows_.size * key_block_size, 0);  // They are read in whole vectors.
    softmax.reset();
    const Range visible = group.visible_keys(rows_);
    const Index end = smaller(visible.end(), split.end());
    for (Range keys = group.key_block_at(larger(visible.begin, split.begin), end); keys.size > 0;
         keys = group.key_block_at(keys.end(), end)) {
      const Masked masked = group.read_bias(rows_, keys, bias_);
      if (masked != Masked::all) {
        add_key_block(group, keys, masked, softmax);
      } else if (!can_skip(group, keys)) {
        add_key_block(group, keys, mask_every_key(rows_.size, bias_), softmax);
      }
    }
  }

 private:
  /// Whether a block that is wholly masked has no effect.
  [[nodiscard]] WEFT_INLINE bool can_skip(const HeadGroup& group, Range keys) const {
    const auto is_finite = [&](const Cache& cache) WEFT_INLINE_LAMBDA {
      return !has_non_finite(group.read_cache(cache, keys, cache_buffer_), keys.size,
                             round_up(cache.size(), lanes));
    };
    return shape_.hides_keys() ||
           (!has_non_finite({queries_, padded_key_size_}, rows_.size, padded_key_size_) &&
            is_finite(shape_.k) && is_finite(shape_.v));
  }

  /// The body of FlashAttention's inner loop.
  WEFT_NOINLINE WEFT_FLATTEN void add_key_block(const HeadGroup& group, Range keys, Masked masked,
                                                const SoftmaxRows& softmax) const noexcept {
    // S = Q K^T + bias
    const auto score = [&]<class T>(const T* k, Index stride) WEFT_INLINE_LAMBDA {
      score_keys(DecodeProduct<T>{queries_, scores_, k, stride, keys.size, padded_key_size_,
                                  group.prefetcher(shape_.v, keys)},
                 rows_.size, reinterpret_cast<T*>(spare_));
    };
    if (const HalfRows halves = group.halves_in_place(shape_.k, keys); halves.data != nullptr) {
      score(halves.data, halves.stride);
    } else {
      const FloatRows k = group.read_cache(shape_.k, keys, cache_buffer_);
      score(k.data, k.stride);
    }
    if (masked == Masked::some && !shape_.hides_keys() &&
        has_non_finite({scores_, key_block_size}, rows_.size, round_up(keys.size, lanes))) {
      keep_non_finite_scores(group, rows_, keys, scores_,
                             {rows_.size, keys.size, key_block_size, 1}, bias_);
    }
    apply_cap_and_bias(scores_, masked == Masked::some ? bias_ : nullptr, rows_.size, keys.size,
                       key_block_size, shape_);

    // P = exp(S - m)
    float corrections[decode_row_limit];
    for (Index row = 0; row < rows_.size; ++row) {
      corrections[row] = softmax.update(row, scores_ + row * key_block_size, keys.size);
    }

    // O = O * corrections + P V
    const Index size = softmax.output_stride;
    const auto weigh = [&]<class T>(const T* v, Index stride) WEFT_INLINE_LAMBDA {
      multiply_queries<false>(
          DecodeProduct<T>{softmax.output, scores_, v, stride, keys.size, size,
                           group.prefetcher(shape_.k, group.key_block_at(keys.end(), shape_.keys)),
                           corrections},
          rows_.size);
    };
    const bool hides_some = masked == Masked::some && shape_.hides_keys();
    if (const HalfRows halves = group.halves_in_place(shape_.v, keys);
        halves.data != nullptr && !hides_some) {
      return weigh(halves.data, halves.stride);
    }
    const FloatRows v = group.read_cache(shape_.v, keys, cache_buffer_);
    const bool takes_out_non_finite = hides_some && has_non_finite(v, keys.size, size);
    const FloatRows finite = takes_out_non_finite ? finite_part(v, keys.size, size, spare_) : v;
    weigh(finite.data, finite.stride);
    if (takes_out_non_finite) {
      add_non_finite_part(v, bias_, scores_, {rows_.size, keys.size, key_block_size, 1},
                          softmax.output, {rows_.size, shape_.v.size(), size, 1});
    }
  }

  const AttentionShape& shape_;
  Range rows_;             ///< All of a HeadGroup's.
  Index padded_key_size_;  ///< The head size of Q and K, in whole vectors.
  float* queries_;         ///< Q, already scaled.
  float* scores_;          ///< One block's S, and then its P.
  float* bias_;
  float* spare_;         ///< The keys that are left over, and then any finite part of the values.
  float* cache_buffer_;  ///< One block's K and then its V, if they cannot be read where they are.
};

/// Divides the work among threads. A task is one split of one HeadGroup's keys. The splits depend
/// on the shapes alone and are merged in order, so the number of threads does not change the bits.
///
/// The workspace has a SoftmaxRows for each task, if the keys may be split. After those, each
/// thread has a SoftmaxRows and a DecodeWorker of its own.
struct DecodePlan {
  /// Splitting never makes more tasks than this.
  static constexpr Index most_split_tasks = 32;
  /// Merging a split of this many keys costs a hundredth of computing it.
  static constexpr Index shortest_split = 4 * key_block_size;
  /// Waiting for the KV cache takes a few times as long as the arithmetic.
  static constexpr double memory_slowdown = 4;

  AttentionShape shape;
  Index groups;
  Index split_size;
  Index splits;  ///< Of each group.
  int parts;
  Index softmax_bytes = 0;
  Index part_bytes = 0;

  WEFT_INLINE DecodePlan(const Problem& problem, int threads)
      : shape{problem},
        groups{shape.batch * shape.kv_heads},
        split_size{split_size_for(
            shape.keys, problem.is_reproducible() ? 1 : larger(1, most_split_tasks / groups))},
        splits{larger(1, divide_up(shape.keys, split_size))},
        parts{parts_for(threads, groups * splits, memory_slowdown * attention_cycles(shape))} {
    Carver measure{nullptr};
    static_cast<void>(SoftmaxRows{shape, measure});
    softmax_bytes = measure.bytes();
    static_cast<void>(DecodeWorker{shape, measure});
    part_bytes = measure.bytes();
  }

  WEFT_INLINE static Index split_size_for(Index keys, Index most_splits) {
    return round_up(larger(shortest_split, divide_up(keys, most_splits)), key_block_size);
  }

  [[nodiscard]] WEFT_INLINE Index split_results_bytes() const {
    return shape.keys > shortest_split ? most_split_tasks * softmax_bytes : 0;
  }
  [[nodiscard]] WEFT_INLINE Index workspace_bytes() const {
    return split_results_bytes() + parts * part_bytes;
  }

  WEFT_INLINE void run(const Call& call) const {
    const auto result_of = [&](Index task) WEFT_INLINE_LAMBDA {
      Carver memory{call.workspace + task * softmax_bytes};
      return SoftmaxRows{shape, memory};
    };
    parallel_for(call.executor, parts, groups * splits, [&](Index begin, Index end, int part) {
      Carver memory{call.workspace + split_results_bytes() + part * part_bytes};
      const SoftmaxRows unsplit{shape, memory};
      const DecodeWorker worker{shape, memory};
      for (Index task = begin; task < end; ++task) {
        const HeadGroup group{call, shape, task / splits};
        const Range split{task % splits * split_size, split_size};
        worker.attend(group, split, splits == 1 ? unsplit : result_of(task));
        if (splits == 1) {
          unsplit.finish(group);
        }
      }
    });
    if (splits <= 1) {
      return;
    }
    for (Index group = 0; group < groups; ++group) {
      const SoftmaxRows merged = result_of(group * splits);
      for (Index split = 1; split < splits; ++split) {
        merged.merge(result_of(group * splits + split));
      }
      merged.finish({call, shape, group});
    }
  }
};

}  // namespace weft::detail::WEFT_TARGET
