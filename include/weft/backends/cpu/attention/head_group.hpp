// Finds the queries, keys, values and mask of one head of K and V, for both attention kernels.
//
// In grouped-query attention, several neighbouring heads of Q share one head of K and V. The
// kernels stack the queries of all those heads into one matrix, so that they read the KV cache once
// for the group and not once for each head. Its rows go token by token. With two heads to a group:
//
//   row      0  1  2  3  4  5
//   token    0  0  1  1  2  2        row / 2
//   head     0  1  0  1  0  1        row % 2
//
// In this order, a later row never sees earlier keys under a causal mask or a window. So the first
// and the last row of a block tell which keys the whole block needs. Ordinary multi-head attention
// is the case of one head to a group.
//
// The KV cache is read where it is, in up to two tensors: `past_k` and then `k`, and likewise for
// the values. Keys are numbered through both.
//
// Ainslie et al., "GQA: Training Generalized Multi-Query Transformer Models from Multi-Head
// Checkpoints", 2023.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/backends/cpu/attention/block_prefetcher.hpp>
#include <weft/backends/cpu/copy/float_rows.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// What the masks do to a block of scores.
enum class Masked {
  none,  ///< Every row sees every key and nothing is added, so the bias is not needed.
  some,  ///< The bias must be applied.
  all,   ///< No row sees any key, so the block can be skipped.
};

/// The rows of a HeadGroup's matrix of queries.
WEFT_INLINE Index query_rows_of(const AttentionShape& shape) {
  return shape.group * shape.q.tokens();
}

/// A rough cost of the whole problem with no key hidden, for deciding how many threads to use.
WEFT_INLINE double attention_cycles(const AttentionShape& shape) {
  constexpr Index softmax_operations = 16;  // For each score, counted as multiply-adds.
  constexpr int operations_per_cycle = 2 * lanes;
  const double scores = static_cast<double>(shape.batch * shape.q.count) *
                        static_cast<double>(shape.q.tokens()) * static_cast<double>(shape.keys);
  const Index operations_per_score = shape.k.size() + shape.v.size() + softmax_operations;
  return scores * static_cast<double>(operations_per_score) / operations_per_cycle;
}

/// Rows of a tensor that need no copy, because they are evenly spaced rows of FP32. If they are
/// not, `data` is null.
struct RowsInPlace {
  float* data;
  Index stride;
};

/// The same for rows of f16.
struct HalfRows {
  const Float16* data;
  Index stride;
};

/// One head of K and V in one batch, and the heads of Q that share it. Whatever the operands' type
/// and strides, it gives and takes rows of FP32.
class HeadGroup {
 public:
  /// `index` counts the heads of K through all batches.
  WEFT_INLINE HeadGroup(const Call& call, const AttentionShape& shape, Index index)
      : call_{call},
        shape_{shape},
        batch_{index / shape.kv_heads},
        kv_head_{index % shape.kv_heads} {}

  /// The keys that any of these rows may see, before the mask's values are looked at.
  [[nodiscard]] WEFT_INLINE Range visible_keys(Range rows) const {
    const Index begin = keys_visible_to(rows.begin).begin;
    return {begin, keys_visible_to(rows.end() - 1).end() - begin};
  }

  /// The block of keys that starts at `key`, and stops at `end` at the latest. Its size is not
  /// positive when no keys are left. A block that straddles the two tensors of the KV cache has to
  /// be copied, so only Precision::reproducible has those.
  ///
  /// Blocks end at multiples of key_block_size wherever they start. So a row's sums are rounded at
  /// the same keys whichever rows are worked on with it, and the threads do not change the bits.
  [[nodiscard]] WEFT_INLINE Range key_block_at(Index key, Index end) const {
    const Index limit =
        key < shape_.past && !call_.is_reproducible() ? smaller(end, shape_.past) : end;
    const Index next_multiple = key / key_block_size * key_block_size + key_block_size;
    return {key, smaller(limit, next_multiple) - key};
  }

  /// Where the rows of q or y are, from `first_row` on.
  [[nodiscard]] WEFT_INLINE RowsInPlace queries_in_place(Index first_row) const {
    return rows_in_place(call_.inputs[attention_input::q], shape_.q, first_row);
  }
  [[nodiscard]] WEFT_INLINE RowsInPlace output_in_place(Index first_row) const {
    const Operand& y = call_.outputs[attention_output::y];
    return rows_in_place(y, {y.desc, shape_.q.count}, first_row);
  }

  /// Copies rows of Q.
  WEFT_INLINE void read_queries(Range rows, float* to, Index stride) const {
    read_stacked_rows(attention_input::q, shape_.q, rows, {0, shape_.q.size()}, to, stride);
  }

  /// Multiplies whole vectors of a copy of Q by its share of the scale, which costs less than
  /// scaling every score.
  WEFT_INLINE void scale_queries(float* queries, Index count) const {
    const Vec scale = splat(static_cast<float>(shape_.query_scale()));
    for (Index i = 0; i < count; i += lanes) {
      store(queries + i, load(queries + i) * scale);
    }
  }

  /// Copies finished rows to their heads and tokens in y.
  WEFT_INLINE void write_output(Range rows, FloatRows from) const {
    const Operand& y = call_.outputs[attention_output::y];
    const Heads heads{y.desc, shape_.q.count};
    const auto write_head = [&](Index first_row, Index offset,
                                const Matrix& matrix) WEFT_INLINE_LAMBDA {
      write_rows({from.data + first_row * from.stride, from.stride * shape_.group}, y, offset,
                 matrix);
    };
    for_each_query_head(heads, rows, {0, heads.size()}, write_head);
  }

  /// A block of keys or values, as rows of FP32 that can be read in whole vectors. If the KV cache
  /// already has such rows, nothing is copied. Otherwise they are converted into `buffer`.
  WEFT_INLINE FloatRows read_cache(const Cache& cache, Range keys, float* buffer) const {
    const Index padded_size = round_up(cache.size(), lanes);
    if (padded_size != cache.size()) {
      fill_vectors(buffer, keys.size * padded_size, 0);
    } else if (const void* first = cache_in_place(cache, keys, DType::f32)) {
      return {static_cast<const float*>(first),
              cache.parts[cache.part_of(keys.begin)].matrix.row_stride};
    }
    for (Index key = keys.begin; key < keys.end();) {
      const int part = cache.part_of(key);
      Matrix matrix = cache.parts[part].matrix;
      matrix.rows = (part == 0 ? smaller(keys.end(), shape_.past) : keys.end()) - key;
      read_rows(call_.inputs[cache.inputs[part]], cache.offset(batch_, kv_head_, key), matrix,
                buffer + (key - keys.begin) * padded_size, padded_size);
      key += matrix.rows;
    }
    return {buffer, padded_size};
  }

  /// The same block, if the KV cache has it as rows of f16 that are whole vectors and 16 bytes.
  [[nodiscard]] WEFT_INLINE HalfRows halves_in_place(const Cache& cache, Range keys) const {
    const void* first =
        cache.size() % larger(lanes, 8) == 0 ? cache_in_place(cache, keys, DType::f16) : nullptr;
    return {static_cast<const Float16*>(first),
            cache.parts[cache.part_of(keys.begin)].matrix.row_stride};
  }

  [[nodiscard]] WEFT_INLINE BlockPrefetcher prefetcher(const Cache& cache, Range keys) const {
    const int part = cache.part_of(keys.begin);
    const Operand& tensor = call_.inputs[cache.inputs[part]];
    const Index bytes = size_of(tensor.desc.dtype());
    return {advanced_bytes(tensor.data, cache.offset(batch_, kv_head_, keys.begin) * bytes),
            keys.size, cache.size() * bytes, cache.parts[part].matrix.row_stride * bytes};
  }

  /// Merges the mask, the causal rule, the windows and the key lengths into one bias: what to add
  /// to each score, or -inf for a hidden key. Its rows are key_block_size apart. `bias` is
  /// complete only if the result is Masked::some.
  WEFT_INLINE Masked read_bias(Range rows, Range keys, float* bias) const {
    const bool all_keys_visible = keys_visible_to(rows.end() - 1).begin <= keys.begin &&
                                  keys_visible_to(rows.begin).end() >= keys.end();
    if (all_keys_visible && !call_.input(attention_input::mask).present()) {
      return Masked::none;
    }
    // A padding mask is the same for every row, so one row may show that no bias is needed.
    const bool rows_are_alike = all_keys_visible && shape_.mask.matrix.row_stride == 0 &&
                                (shape_.group == 1 || shape_.mask.head_stride == 0);
    const Masked first_row =
        rows_are_alike ? fill_bias({rows.begin, 1}, keys, all_keys_visible, bias) : Masked::some;
    return first_row == Masked::some ? fill_bias(rows, keys, all_keys_visible, bias) : first_row;
  }

  /// One row of the input `replaced`, which is present, over a block of keys.
  WEFT_INLINE void read_replaced(Index row, Range keys, float* to) const {
    read_stacked_rows(attention_input::replaced, shape_.replaced, {row, 1}, keys, to,
                      key_block_size);
  }
  [[nodiscard]] WEFT_INLINE bool has_replaced() const {
    return call_.input(attention_input::replaced).present();
  }

  /// Some elements of one key's value.
  WEFT_INLINE void read_value(Index key, Range columns, float* to) const {
    const int part = shape_.v.part_of(key);
    read_rows(call_.inputs[shape_.v.inputs[part]],
              shape_.v.offset(batch_, kv_head_, key, columns.begin),
              {1, columns.size, 0, shape_.v.parts[part].matrix.column_stride}, to, 0);
  }

  [[nodiscard]] WEFT_INLINE const AttentionShape& shape() const { return shape_; }

 private:
  /// A block's first element, if it is contiguous rows of this type in one tensor. Otherwise null.
  [[nodiscard]] WEFT_INLINE const void* cache_in_place(const Cache& cache, Range keys,
                                                       DType type) const {
    const int part = cache.part_of(keys.begin);
    const Operand& from = call_.inputs[cache.inputs[part]];
    const bool suits = from.desc.dtype() == type && cache.parts[part].matrix.column_stride == 1 &&
                       part == cache.part_of(keys.end() - 1);
    return suits ? advanced_bytes(from.data,
                                  cache.offset(batch_, kv_head_, keys.begin) * size_of(type))
                 : nullptr;
  }

  WEFT_NOINLINE WEFT_FLATTEN Masked fill_bias(Range rows, Range keys, bool all_keys_visible,
                                              float* to) const noexcept {
    const DType mask_type = call_.input(attention_input::mask).dtype();
    if (mask_type != DType::none) {
      read_stacked_rows(attention_input::mask, shape_.mask, rows, keys, to, key_block_size);
    }
    if (call_.input(attention_input::unpadded).present()) {
      overwrite_padding(rows.size, keys, to);
    }
    if (mask_type == DType::boolean || !all_keys_visible) {
      hide_keys(rows, keys, mask_type, to);
    }
    return effect_of(to, rows.size, keys.size);
  }

  /// Turns the mask, if there is one, into a bias that is -inf for the keys that a row cannot see.
  WEFT_INLINE void hide_keys(Range rows, Range keys, DType mask_type, float* to) const {
    const Vecs<1> hidden = -INFINITY;
    for (Index row = 0; row < rows.size; ++row, to += key_block_size) {
      // The row sees the block's keys from `begin` to `end`.
      const Range visible = keys_visible_to(rows.begin + row);
      const auto begin =
          static_cast<int>(smaller(larger(visible.begin - keys.begin, 0), key_block_size));
      const auto end = static_cast<int>(smaller(larger(visible.end() - keys.begin, 0), keys.size));
      for (int key = 0; key < keys.size; key += lanes) {
        Vecs<1> bias = mask_type == DType::none ? splat(0) : load(to + key);
        if (mask_type == DType::boolean) {
          bias = where(bias == 0, hidden, 0);
        }
        if (key < begin || key + lanes > end) {
          bias = keep_first(bias[0], end - key, hidden[0]);    // Hides the keys from `end` on.
          bias = keep_first(hidden[0], begin - key, bias[0]);  // Hides those before `begin`.
        }
        store(to + key, bias[0]);
      }
    }
  }

  /// Whether a bias is all zeros, all -inf, or neither. It stops at the first row that differs.
  WEFT_INLINE static Masked effect_of(const float* bias, Index rows, Index keys) {
    const Masked effect = *bias == 0 ? Masked::none : Masked::all;
    const Vec expected = splat(effect == Masked::none ? 0 : -INFINITY);
    // A zero may have either sign.
    const std::uint32_t compared_bits = effect == Masked::none ? 0x7FFF'FFFF : 0xFFFF'FFFF;
    for (Index row = 0; row < rows; ++row, bias += key_block_size) {
      Words differences{};
      for_each_vector(keys, [&](Index key, int count) WEFT_INLINE_LAMBDA {
        const Vec loaded = load(bias + key);
        const Vec found = count == lanes ? loaded : keep_first(loaded, count, expected);
        differences |= same_bits<Words>(found ^ expected);
      });
      if (any_bit(differences & compared_bits)) {
        return Masked::some;
      }
    }
    return effect;
  }

  WEFT_INLINE void overwrite_padding(Index rows, Range keys, float* mask) const {
    float unpadded[key_block_size] = {};
    read_stacked_rows(attention_input::unpadded, shape_.unpadded, {0, 1}, keys, unpadded,
                      key_block_size);
    for (Index key = 0; key < keys.size; key += lanes) {
      const Masks<1> is_padding = Vecs<1>{load(unpadded + key)} == 0;
      for (Index at = key; at < rows * key_block_size; at += key_block_size) {
        store(mask + at,
              where(is_padding, shape_.how.mask_at_padding, Vecs<1>{load(mask + at)})[0]);
      }
    }
  }

  [[nodiscard]] WEFT_INLINE RowsInPlace rows_in_place(const Operand& tensor, const Heads& heads,
                                                      Index first_row) const {
    if (shape_.group > 1 || tensor.desc.dtype() != DType::f32 || heads.matrix.column_stride != 1) {
      return {nullptr, 0};
    }
    return {static_cast<float*>(tensor.data) + heads.offset(batch_, kv_head_, first_row),
            heads.matrix.row_stride};
  }

  [[nodiscard]] WEFT_INLINE Range keys_visible_to(Index row) const {
    const Index token = shape_.group == 1 ? row : row / shape_.group;  // Division is slow.
    return shape_.visible(call_, batch_, token);
  }

  /// Among some stacked rows, those of one head of Q form a strided matrix in q, in y and in the
  /// mask. This calls `visit(first_row, offset, matrix)` for each head. `first_row` counts from the
  /// start of `rows`, and `offset` is where the matrix starts in the tensor that `heads` describes.
  template <class Visit>
  WEFT_INLINE void for_each_query_head(const Heads& heads, Range rows, Range columns,
                                       const Visit& visit) const {
    const Index group_size = shape_.group;
    for (Index first_row = 0; first_row < smaller(group_size, rows.size); ++first_row) {
      const Index row = rows.begin + first_row;
      const Index head = kv_head_ * group_size + row % group_size;
      const Index token = row / group_size;
      const Index tokens = divide_up(rows.size - first_row, group_size);
      visit(first_row, heads.offset(batch_, head, token, columns.begin),
            Matrix{tokens, columns.size, heads.matrix.row_stride, heads.matrix.column_stride});
    }
  }

  /// Copies rows of q or of the mask into the stacked order.
  WEFT_INLINE void read_stacked_rows(std::size_t input, const Heads& heads, Range rows,
                                     Range columns, float* to, Index stride) const {
    const auto read_head = [&](Index first_row, Index offset, const Matrix& matrix)
                               WEFT_INLINE_LAMBDA {
                                 read_rows(call_.inputs[input], offset, matrix,
                                           to + first_row * stride, stride * shape_.group);
                               };
    for_each_query_head(heads, rows, columns, read_head);
  }

  const Call& call_;
  const AttentionShape& shape_;
  Index batch_;
  Index kv_head_;
};

}  // namespace weft::detail::WEFT_TARGET
