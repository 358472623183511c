// Attention, y = softmax(scale * q k' + mask) v, without ever storing the matrix of scores.
//
// A work-group takes ROWS queries of one head, usually 16, and streams over the keys 16 at a time.
// For each query it keeps an online softmax: the largest score so far, and the sum of the weights
// and of the weighted values, both relative to that score. When a block brings a larger score, both
// sums are rescaled.
//
// Work-item 16 * row + lane has two jobs in each block:
//
//                    lane: a key              lane: every 16th element of the result
//                  +--------------+          +--------------+
//   row: a query   |    scores    |   then   | accumulators |
//                  +--------------+          +--------------+
//
// The keys and values are those of the KV cache followed by the new ones. In grouped-query
// attention, several heads of q share one of k and v.
//
// Milakov and Gimelshein, "Online normalizer calculation for softmax", 2018.
// Dao et al., "FlashAttention: Fast and Memory-Efficient Exact Attention with IO-Awareness", 2022.
#pragma once

#include <bit>
#include <string>
#include <vector>

#include <weft/backends/gpu/attention/heads.hpp>
#include <weft/backends/gpu/copy/copy.hpp>
#include <weft/ops/attention/attention.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view attention_code = R"(
// Element i of a key or a value, from the KV cache or from the new ones.
#define KV_AT(X, key, i) \
  ((key) < PAST ? PAST_##X(PAST_##X##_AT(batch, kv_head, key, i)) \
                : X(X##_AT(batch, kv_head, (key) - PAST, i)))

// The range of the `count` keys that a query sees by its position, before the mask is read. Neither
// end of it moves back from one query to the next.
INLINE long2 visible(OPERANDS, Index count, Index query) {
  const long position = query + (AT_END ? count - QUERIES : PAST);
  const long window_end = WINDOW_AFTER < 0 ? count : position + WINDOW_AFTER + 1;
  const long end = clamp(window_end, 0L, (long)min(count, MASK_KEYS));
  const long window_begin = WINDOW_BEFORE < 0 ? 0 : position - WINDOW_BEFORE;
  return (long2)(clamp(window_begin, 0L, end), end);
}

#define BIAS_OF_BOOL(is_seen) ((is_seen) != 0 ? 0 : -INFINITY)

// The weight of a hidden key. Its value is not read, since 0 times a NaN there would not be 0.
#define HIDDEN -1
#define WEIGHT_OF(score, largest) ((score) == -INFINITY ? 0 : exp((score) - (largest)))

#define ROWS (GROUP_SIZE / 16)

KERNEL(attend, GROUP_SIZE) {
  // Each row is padded by one element, which spreads a column over the banks.
  __local Real queries[ROWS][HEAD_ROOM + 1], keys[16][HEAD_ROOM + 1];
  __local Real scores[ROWS][17], weights[ROWS][17];
  const int row = ITEM_IN_GROUP / 16, lane = ITEM_IN_GROUP % 16;
  const Index blocks = DIVIDE_UP(QUERIES, ROWS);
  const Index first_query = GROUP % blocks * ROWS, query = min(first_query + row, QUERIES - 1);
  const Index head = GROUP / blocks % HEADS, kv_head = head / HEADS_PER_KV_HEAD;
  const Index batch = GROUP / blocks / HEADS;
  const long given = HAS_LENGTHS ? (long)LENGTHS(batch * LENGTHS_STRIDE) : KEYS;
  const Index count = given < 0 || given > KEYS ? (BAD_LENGTH(), 0) : given;
  const long2 seen = visible(GIVEN, count, query);
  for (int i = lane; i < HEAD_SIZE; i += 16) {
    queries[row][i] = Q(Q_AT(batch, head, query, i)) * QUERY_SCALE;
  }

  Real largest = -INFINITY, total = 0, accumulators[HEAD_ROOM / 16];
  UNROLL for (int n = 0; n < HEAD_ROOM / 16; ++n) {
    accumulators[n] = 0;
  }
  const Index end = visible(GIVEN, count, min(first_query + ROWS - 1, QUERIES - 1)).y;
  for (Index first = visible(GIVEN, count, first_query).x; first < end; first += 16) {
    ALWAYS_UNROLL for (int round = 0; round < 16 / ROWS; ++round) {
      const int nth = round * ROWS + row;
      for (int i = lane; i < HEAD_SIZE; i += 16) {
        keys[nth][i] = first + nth < end ? KV_AT(K, first + nth, i) : 0;
      }
    }
    BARRIER;

    // Each item scores one query against one key. A bias of -infinity hides the key, unless the
    // node was fused from operators that would only have added it.
    const Index key = first + lane;
    Real bias = -INFINITY, score = 0;
    bool is_hidden = true, is_replaced = true;
    if (key >= seen.x && key < seen.y) {
      bias = MASK(MASK_AT(batch, head, query, key));
      bias = HAS_PADDING && !UNPADDED(UNPADDED_AT(batch, 0, 0, key)) ? MASK_AT_PADDING : bias;
      bias = !MASK_IS_BOOL ? bias : BIAS_OF_BOOL(bias);
      is_hidden = HIDES_KEYS && bias == -INFINITY;
      is_replaced = is_hidden || (Real)REPLACED(REPLACED_AT(batch, head, query, key)) == -INFINITY;
    }
    for (int i = 0; i < HEAD_SIZE; ++i) {
      score = fma(queries[row][i], keys[lane][i], score);
    }
    score = SOFTCAP > 0 ? SOFTCAP * tanh(score * SCORE_SCALE / SOFTCAP) : score * SCORE_SCALE;
    score = is_replaced ? bias : score + bias;
    scores[row][lane] = score;
    BARRIER;

    // The scores become weights, relative to the largest so far.
    const Real previous_largest = largest;
    for (int j = 0; j < 16; ++j) {
      largest = fmax(largest, scores[row][j]);
    }
    weights[row][lane] = is_hidden ? HIDDEN : WEIGHT_OF(score, largest);
    BARRIER;

    // Each item sums its own elements of this block's weighted values.
    Real block_total = 0, block_sums[HEAD_ROOM / 16];
    UNROLL for (int n = 0; n < HEAD_ROOM / 16; ++n) {
      block_sums[n] = 0;
    }
    for (int j = 0; j < 16; ++j) {
      const Real weight = weights[row][j];
      if (weight != HIDDEN) {
        block_total += weight;
        UNROLL for (int n = 0; n < HEAD_ROOM / 16; ++n) {
          const int i = n * 16 + lane;
          block_sums[n] = fma(weight, i < VALUE_SIZE ? KV_AT(V, first + j, i) : 0, block_sums[n]);
        }
      }
    }

    // The earlier sums are brought to the new largest score, and the block joins them.
    const Real rescale = previous_largest == largest ? 1 : exp(previous_largest - largest);
    total = fma(total, rescale, block_total);
    UNROLL for (int n = 0; n < HEAD_ROOM / 16; ++n) {
      accumulators[n] = fma(accumulators[n], rescale, block_sums[n]);
    }
  }

  // Weights of 0, in the place of NaN, still multiply the values.
  const bool has_zero_weights = HIDES_KEYS ? total == 0 : ZEROES_NAN && !(total > 0);
  const Index keys_to_zero = has_zero_weights && !HIDES_KEYS ? KEYS : 0;
  UNROLL for (int n = 0; n < HEAD_ROOM / 16; ++n) {
    const int i = n * 16 + lane;
    Real zeroed = 0;
    for (Index key = 0; key < keys_to_zero; ++key) {
      zeroed = fma((Real)0, i < VALUE_SIZE ? KV_AT(V, key, i) : 0, zeroed);
    }
    if (i < VALUE_SIZE && first_query + row < QUERIES) {
      SET_Y(Y_AT(batch, head, query, i), has_zero_weights ? zeroed : accumulators[n] / total);
    }
  }
}
)";

/// Room for a head of q, k or v. It is rounded up so that a general program serves several sizes.
inline Index room_for_head(const AttentionShape& shape) {
  return round_up(larger(1, larger(shape.q.size(), shape.v.size())), 32);
}

/// Gives the code the past and the new keys, or values. If output `present` is wanted, it also
/// launches the copies that join the two there.
inline void add_cache(ProgramBuilder& program, const AttentionShape& shape, const std::string& name,
                      const Cache& cache, std::size_t present) {
  const bool copies = program.problem().output(present).present();
  const Heads to{program.problem().output(present), 0};
  if (copies) {
    program.output("PRESENT_" + name, present);
  }
  for (const int part : {0, 1}) {
    const std::string from_name = part == 0 ? "PAST_" + name : name;
    const Heads& from = cache.parts[part];
    program.input(from_name, cache.inputs[part]);
    add_heads(program, from_name, from);
    if (copies) {
      add_copy(program, {from_name,
                         "PRESENT_" + name,
                         {{shape.batch, {from.batch_stride, to.batch_stride}},
                          {shape.kv_heads, {from.head_stride, to.head_stride}},
                          {from.tokens(), {from.matrix.row_stride, to.matrix.row_stride}},
                          {cache.size(), {from.matrix.column_stride, to.matrix.column_stride}}},
                         0,
                         part * shape.past * to.matrix.row_stride});
    }
  }
}

inline void describe_attention(const Problem& problem, ProgramBuilder& program) {
  using namespace attention_input;
  const AttentionShape shape{problem};
  const bool has_lengths = problem.input(key_lengths).present();
  program.input("Q", q);
  program.input("MASK", mask);
  program.input("REPLACED", replaced);
  program.input("UNPADDED", unpadded);
  program.input("LENGTHS", key_lengths);
  program.output("Y", attention_output::y);
  add_heads(program, "Q", shape.q);
  add_heads(program, "MASK", shape.mask);
  add_heads(program, "REPLACED", shape.replaced);
  add_heads(program, "UNPADDED", shape.unpadded);
  add_heads(program, "Y", {problem.output(0), shape.q.count});
  add_cache(program, shape, "K", shape.k, attention_output::present_k);
  add_cache(program, shape, "V", shape.v, attention_output::present_v);
  if (has_lengths) {
    program.fault("BAD_LENGTH", bad_key_length);
  } else {
    program.define("BAD_LENGTH()", {"0"});
  }
  program.define("HEAD_ROOM", {room_for_head(shape)});
  program.number("HEAD_SIZE", shape.q.size());
  program.number("VALUE_SIZE", shape.v.size());
  program.number("QUERIES", larger(shape.q.tokens(), 1));
  program.number("KEYS", shape.keys);
  program.number("PAST", shape.past);
  program.number("HEADS", larger(shape.q.count, 1));
  program.number("HEADS_PER_KV_HEAD", larger(shape.group, 1));
  program.number("MASK_KEYS", shape.mask.size());
  program.number("MASK_IS_BOOL", problem.input(mask).dtype() == DType::boolean);
  program.number("HAS_PADDING", problem.input(unpadded).present());
  program.real("MASK_AT_PADDING", shape.how.mask_at_padding);
  program.number("LENGTHS_STRIDE", problem.input(key_lengths).stride(0));
  program.number("AT_END", has_lengths || shape.how.causal == Causal::to_last_key);
  program.integer("WINDOW_BEFORE", smaller(shape.how.window_before, largest_size));
  program.integer("WINDOW_AFTER", shape.how.causal == Causal::none
                                      ? smaller(shape.how.window_after, largest_size)
                                      : 0);
  program.number("HIDES_KEYS", shape.hides_keys());
  program.number("ZEROES_NAN", shape.how.form == AttentionForm::nan_weights_zeroed);
  program.real("QUERY_SCALE", shape.query_scale());
  program.real("SCORE_SCALE", shape.score_scale());
  program.real("SOFTCAP", shape.how.softcap);
  program.add(attention_code);
  const Index items = program.group_size();
  const Index groups = shape.batch * shape.q.count * divide_up(shape.q.tokens(), items / 16);
  program.launch("attend", groups * items, items);
}

inline const char* declines_attention(const Problem& problem, const DeviceProfile& device) {
  if (problem.output(attention_output::scores).present()) {
    return "it stores no scores";
  }
  const Index room = room_for_head(AttentionShape{problem});
  const Index elements = 2 * 16 * ((room + 1) + 17);  // The four arrays in local memory.
  const Index bytes = elements * (has_f64(problem) ? 8 : 4);
  return room > 512 || bytes > device.local_memory_bytes
             ? "its heads are too large for local memory"
             : nullptr;
}

inline std::vector<Recipes> attention_recipes() {
  return {{&attention_contract,
           {{"attention.any.streaming.gpu", describe_attention, declines_attention}}}};
}

}  // namespace weft::detail::gpu
