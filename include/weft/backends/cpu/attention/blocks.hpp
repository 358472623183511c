// FlashAttention for many queries, as in a prompt or an encoder. attention.hpp has the outline, and
// online_softmax.hpp explains m, l and O.
//
// Each lane of a vector holds a different query, so the softmax never has to combine lanes. For
// that, both products are computed transposed, on one panel of NR queries at a time:
//
//   S^T (keys x NR)         = K   (keys x head size)   x  Q^T (head size x NR)
//   O^T (head size x NR)   += V^T (head size x keys)   x  P^T (keys x NR)
//
// A matrix that is NR wide is just what matmul's micro-kernel wants as its packed panel of B. So Q
// is packed once, P^T is used as the first product left it, and K is read where it is. Only V has
// to be transposed, and one block of it serves all the panels of a block of queries. Both products
// are in panel_product.hpp.
#pragma once

#include <weft/backends/cpu/attention/online_softmax.hpp>
#include <weft/backends/cpu/attention/panel_product.hpp>
#include <weft/backends/cpu/attention/scores.hpp>

namespace weft::detail::WEFT_TARGET {

/// The most queries in a block, which is FlashAttention's Br. They share the cost of fetching and
/// transposing each block of keys and values.
inline constexpr Index query_block_size = 256;

/// Attends for one block of queries at a time, in one thread's share of the workspace.
class BlocksWorker {
 public:
  WEFT_INLINE BlocksWorker(const AttentionShape& shape, Carver& memory)
      : shape_{shape},
        key_size_{shape.k.size()},
        value_size_{shape.v.size()},
        padded_size_{round_up(larger(key_size_, value_size_), lanes)},
        most_rows_{smaller(query_block_size, round_up(query_rows_of(shape), queries_per_panel))},
        queries_{memory.take(most_rows_ * key_size_)},
        output_{memory.take(most_rows_ * value_size_)},
        running_max_{memory.take(most_rows_)},
        running_sum_{memory.take(most_rows_)},
        scores_{memory.take(key_block_size * queries_per_panel)},
        transposed_values_{memory.take(value_size_ * transposed_value_stride)},
        bias_{memory.take(queries_per_panel * key_block_size)},
        key_buffer_{memory.take(key_block_size * padded_size_)},
        value_buffer_{memory.take(key_block_size * padded_size_)},
        scratch_{memory.take(key_block_size * larger(padded_size_, queries_per_panel))} {}

  /// Computes these rows of y, of which there are at most query_block_size.
  WEFT_NOINLINE void attend(const HeadGroup& group, Range rows) const noexcept {
    // `first` counts from the start of the block, and `panel` from the start of the group.
    const auto for_each_panel = [&](const auto& visit) WEFT_INLINE_LAMBDA {
      for (Index first = 0; first < rows.size; first += queries_per_panel) {
        visit(first, Range{rows.begin + first, smaller(queries_per_panel, rows.size - first)});
      }
    };
    for_each_panel([&](Index first, Range panel) { start_panel(group, first, panel); });
    const Range visible = group.visible_keys(rows);
    for (Range keys = group.key_block_at(visible.begin, visible.end()); keys.size > 0;
         keys = group.key_block_at(keys.end(), visible.end())) {
      KeyBlock block{keys, group.read_cache(shape_.k, keys, key_buffer_),
                     group.read_cache(shape_.v, keys, value_buffer_)};
      for_each_panel([&](Index first, Range panel) { add_key_block(group, first, panel, block); });
    }
    for_each_panel([&](Index first, Range panel) { finish_panel(group, first, panel); });
  }

 private:
  /// Not a power of two, so that the rows of V^T spread over the cache's sets.
  static constexpr Index transposed_value_stride = key_block_size + 16;

  /// A block of the KV cache.
  struct KeyBlock {
    Range keys;
    FloatRows k;
    FloatRows v;
    bool is_v_transposed = false;  ///< Whether transposed_values_ holds all of `v`.
    bool is_k_known_finite = false;
    bool is_v_known_finite = false;
  };

  /// Whether all of a block's keys or values are finite. `is_known` saves looking again.
  WEFT_INLINE static bool is_finite(FloatRows rows, Range keys, Index size, bool& is_known) {
    is_known = is_known || !has_non_finite(rows, keys.size, round_up(size, lanes));
    return is_known;
  }

  /// Whether a block that is wholly masked for a panel has no effect on it.
  WEFT_INLINE bool can_skip(Index first, Range panel, KeyBlock& block) const {
    if (shape_.hides_keys()) {
      return true;
    }
    return is_finite(block.k, block.keys, key_size_, block.is_k_known_finite) &&
           is_finite(block.v, block.keys, value_size_, block.is_v_known_finite) &&
           !has_non_finite({queries_ + first * key_size_, queries_per_panel}, key_size_,
                           round_up(panel.size, lanes));
  }

  /// Packs a panel's Q^T, and sets its m, l and O to the state before any key.
  WEFT_NOINLINE void start_panel(const HeadGroup& group, Index first, Range panel) const noexcept {
    const RowsInPlace in_place = group.queries_in_place(panel.begin);
    FloatRows rows{in_place.data, in_place.stride};
    if (in_place.data == nullptr) {
      rows = {scratch_, padded_size_};
      group.read_queries(panel, scratch_, padded_size_);
    }
    float* queries = queries_ + first * key_size_;
    if (panel.size < queries_per_panel) {  // Queries of zeros fill it up.
      fill_vectors(queries, key_size_ * queries_per_panel, 0);
    }
    transpose_rows(rows, panel.size, key_size_, queries, queries_per_panel);
    group.scale_queries(queries, key_size_ * queries_per_panel);
    fill_vectors(output_ + first * value_size_, queries_per_panel * value_size_, 0);
    fill_vectors(running_max_ + first, queries_per_panel, initial_running_max);
    fill_vectors(running_sum_ + first, queries_per_panel, 0);
  }

  /// The body of FlashAttention's inner loop, for one panel of queries.
  WEFT_NOINLINE void add_key_block(const HeadGroup& group, Index first, Range panel,
                                   KeyBlock& block) const noexcept {
    // Under a causal mask or a window, the panel may see only some of the block's keys, or none.
    const Range visible = group.visible_keys(panel);
    const Index first_key = larger(visible.begin, block.keys.begin);
    const Range keys{first_key, smaller(visible.end(), block.keys.end()) - first_key};
    Masked masked = keys.size > 0 ? group.read_bias(panel, keys, bias_) : Masked::all;
    if (masked == Masked::all) {
      if (can_skip(first, panel, block)) {
        return;
      }
      masked = mask_every_key(panel.size, bias_);
    }
    const Index skipped_keys = first_key - block.keys.begin;
    const Index width = round_up(panel.size, lanes);

    // S^T = K Q^T + bias^T
    const FloatRows k = block.k.from_row(skipped_keys);
    multiply_panel({keys.size, key_size_, k, queries_ + first * key_size_, scores_}, width);
    if (masked == Masked::some) {
      if (!shape_.hides_keys() && has_non_finite({scores_, queries_per_panel}, keys.size, width)) {
        keep_non_finite_scores(group, panel, keys, scores_,
                               {panel.size, keys.size, 1, queries_per_panel}, bias_);
      }
      fill_vectors(bias_ + panel.size * key_block_size, (width - panel.size) * key_block_size, 0);
      transpose_rows({bias_, key_block_size}, width, keys.size, scratch_, queries_per_panel);
    }
    apply_cap_and_bias(scores_, masked == Masked::some ? scratch_ : nullptr, keys.size, width,
                       queries_per_panel, shape_);

    // P^T = exp(S^T - m)
    float corrections[queries_per_panel];
    for (Index query = 0; query < width; query += lanes) {
      update_softmax_columns<queries_per_panel>(scores_ + query, keys.size,
                                                running_max_ + first + query,
                                                running_sum_ + first + query, corrections + query);
    }

    // O^T = O^T * corrections + V^T P^T. The first panel that needs V^T makes it for the others,
    // unless it has to take non-finite values out. That copy is right for this panel alone.
    const bool takes_out_non_finite =
        masked == Masked::some && shape_.hides_keys() &&
        !is_finite(block.v, block.keys, value_size_, block.is_v_known_finite);
    if (takes_out_non_finite || !block.is_v_transposed) {
      const FloatRows values =
          takes_out_non_finite
              ? finite_part(block.v, block.keys.size, round_up(value_size_, lanes), scratch_)
              : block.v;
      transpose_values(values, block.keys.size);
      block.is_v_transposed = !takes_out_non_finite;
    }
    float* output = output_ + first * value_size_;
    const FloatRows transposed{transposed_values_ + skipped_keys, transposed_value_stride};
    multiply_panel({value_size_, keys.size, transposed, scores_, output, corrections}, width);
    if (takes_out_non_finite) {
      add_non_finite_part(block.v.from_row(skipped_keys), bias_, scores_,
                          {panel.size, keys.size, 1, queries_per_panel}, output,
                          {panel.size, value_size_, 1, queries_per_panel});
    }
  }

  /// Makes V^T a cache line's worth of keys at a time, so that it uses each line whole, of V too.
  WEFT_INLINE void transpose_values(FloatRows values, Index keys) const {
    constexpr Index keys_at_once = 16;
    for (Index key = 0; key < keys; key += keys_at_once) {
      // The last keys overlap those before, since fewer than a vector would be moved one by one.
      const Index first = larger(0, smaller(key, keys - lanes));
      transpose_rows(values.from_row(first), smaller(keys_at_once, keys - first), value_size_,
                     transposed_values_ + first, transposed_value_stride);
    }
  }

  /// y = O / l, transposed back into rows.
  WEFT_NOINLINE void finish_panel(const HeadGroup& group, Index first, Range panel) const noexcept {
    const Index width = round_up(panel.size, lanes);
    float* output = output_ + first * value_size_;
    for (Index query = 0; query < width; query += lanes) {
      const Vec normaliser =
          softmax_normaliser(load(running_sum_ + first + query), shape_.how.form);
      for (Index i = query, end = value_size_ * queries_per_panel; i < end;
           i += queries_per_panel) {
        store(output + i, normalised(load(output + i), normaliser));
      }
    }
    const RowsInPlace in_place = group.output_in_place(panel.begin);
    const auto rows = in_place.data != nullptr ? in_place : RowsInPlace{scratch_, padded_size_};
    transpose_rows({output, queries_per_panel}, value_size_, panel.size, rows.data, rows.stride);
    zero_nan_weights(group, panel.size, {running_sum_ + first, 1}, rows.data, rows.stride);
    if (in_place.data == nullptr) {
      group.write_output(panel, {scratch_, padded_size_});
    }
  }

  const AttentionShape& shape_;
  Index key_size_;     ///< The head size of Q and K.
  Index value_size_;   ///< The head size of V and y.
  Index padded_size_;  ///< The larger of the two, in whole vectors.
  Index most_rows_;

  // For the whole block of queries, one panel after another.
  float* queries_;  ///< Q^T, already scaled.
  float* output_;   ///< O^T.
  float* running_max_;
  float* running_sum_;

  // For one block of keys.
  float* scores_;             ///< One panel's S^T, and then its P^T.
  float* transposed_values_;  ///< V^T.
  float* bias_;               ///< One panel's, not transposed.
  float* key_buffer_;         ///< K, if it cannot be read where it is.
  float* value_buffer_;       ///< V, likewise.
  float* scratch_;            ///< Whatever is on its way into or out of a transposition.
};

/// Divides the work among threads. A task is one block of one HeadGroup's queries, against all the
/// keys that it sees, so tasks share no results.
struct BlocksPlan {
  /// With this many tasks each, the threads finish close together.
  static constexpr int tasks_per_thread = 8;

  AttentionShape shape;
  Index rows;  ///< Of each HeadGroup.
  Index block_rows = query_block_size;
  int parts = 1;
  Index part_bytes = 0;

  WEFT_INLINE BlocksPlan(const Problem& problem, int threads)
      : shape{problem}, rows{query_rows_of(shape)} {
    const Index groups = shape.batch * shape.kv_heads;
    const Index panels = groups * divide_up(rows, queries_per_panel);
    parts = parts_for(threads, panels, attention_cycles(shape));
    while (parts > 1 && block_rows > queries_per_panel &&
           groups * blocks_per_group() < tasks_per_thread * parts) {
      block_rows /= 2;
    }
    Carver measure{nullptr};
    static_cast<void>(BlocksWorker{shape, measure});
    part_bytes = measure.bytes();
  }

  [[nodiscard]] WEFT_INLINE Index blocks_per_group() const { return divide_up(rows, block_rows); }
  [[nodiscard]] WEFT_INLINE Index workspace_bytes() const { return parts * part_bytes; }

  /// Takes the blocks from both ends alternately: first, last, second, and so on. A causal mask
  /// gives later queries more keys, and in this order consecutive tasks even out.
  [[nodiscard]] WEFT_INLINE Index block_for(Index task) const {
    const Index i = task % blocks_per_group();
    return i % 2 == 0 ? i / 2 : blocks_per_group() - 1 - i / 2;
  }

  WEFT_INLINE void run(const Call& call) const {
    const auto run_part = [&](Index begin, Index end, int part) {
      Carver memory{call.workspace + part * part_bytes};
      const BlocksWorker worker{shape, memory};
      for (Index task = begin; task < end; ++task) {
        const Index first_row = block_for(task) * block_rows;
        const HeadGroup group{call, shape, task / blocks_per_group()};
        worker.attend(group, {first_row, smaller(block_rows, rows - first_row)});
      }
    };
    parallel_for(call.executor, parts, shape.batch * shape.kv_heads * blocks_per_group(), run_part);
  }
};

}  // namespace weft::detail::WEFT_TARGET
