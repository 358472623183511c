// y = softmax(cap(q k^T * scale) + mask) v for each batch and head, as ONNX's Attention defines it.
//
// Neighbouring heads of q share a head of k and v where those have fewer. The keys are past_k and
// then k. A key is hidden from a query by a mask of false or -inf, by lying past the mask's last
// axis or the batch's key length, or by `causal` or a window. A hidden key has no effect on the
// query, whatever k and v hold there, and a query that sees no key gives zeros.
//
// With q in f32, the keys and values may be in a half type.
//
// A node that was fused from MatMul, Add, Softmax and MatMul has their meaning instead, which
// differs only for infinities and NaN. AttentionForm has the rules. Its operands also broadcast
// along the batch, so that it is fused for every batch size or for none.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include <weft/core/broadcast.hpp>
#include <weft/ops/attention/heads.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

/// Hides the keys after each query's position. With key lengths, the last query is always at the
/// last key.
enum class Causal : std::uint8_t {
  none,
  from_first_key,  ///< The first query is at k's first key. This is ONNX's `is_causal`.
  to_last_key,     ///< The last query is at the last key, as when k is a whole cache.
};

/// What the optional output `scores` holds.
enum class ScoreStage : std::uint8_t { scaled, capped, masked, weights };

namespace detail {

/// What becomes of infinities and NaN.
enum class AttentionForm : std::uint8_t {
  standard,
  /// No key is hidden. The mask is simply added, so -inf does not cancel a score of NaN or +inf,
  /// and a weight of 0 still multiplies its value. A row of scores that has NaN or +inf, or only
  /// -inf, has weights of NaN. Where the input `replaced` is -inf, as the mask then is, a Where has
  /// replaced the score, and the product of q and k does not count.
  written_out,
  /// The same, but weights of NaN become 0.
  nan_weights_zeroed,
};

}  // namespace detail

struct AttentionAttributes {
  Causal causal = Causal::none;
  std::optional<double> scale = {};  ///< By default 1 / sqrt(size).
  double softcap = 0;                ///< If positive, cap(s) is softcap * tanh(s / softcap).
  Index heads = 0;                   ///< Of q. Needed for three axes, as is the next.
  Index kv_heads = 0;
  Index window_before = -1;  ///< Unless -1, how far from its position a query sees.
  Index window_after = -1;
  ScoreStage score_stage = ScoreStage::scaled;
  detail::AttentionForm form = detail::AttentionForm::standard;  ///< Set by fusion.
  /// Also for fusion. Where the input `unpadded` is false, the mask counts as holding this.
  float mask_at_padding = 0;
};

namespace detail {

namespace attention_input {
enum : std::size_t { q, k, v, mask, past_k, past_v, key_lengths, replaced, unpadded };
}
namespace attention_output {
enum : std::size_t { y, present_k, present_v, scores };
}

/// The most keys in a block, which is FlashAttention's Bc. Their scores for one panel of queries
/// stay in L1. The bits of Precision::reproducible depend on it.
inline constexpr Index key_block_size = 128;

constexpr const char* bad_key_length = "a key length is negative, or more than the number of keys";

/// The keys or the values: the past ones, and then the new.
struct Cache {
  std::size_t inputs[2];
  Heads parts[2];

  WEFT_INLINE Cache(const Problem& problem, std::size_t past, std::size_t added, Index heads)
      : inputs{past, added}, parts{{problem.input(past), heads}, {problem.input(added), heads}} {}

  [[nodiscard]] WEFT_INLINE Index size() const { return parts[1].size(); }
  [[nodiscard]] WEFT_INLINE int part_of(Index key) const { return key < parts[0].tokens() ? 0 : 1; }

  /// In the input that holds the key.
  [[nodiscard]] WEFT_INLINE Index offset(Index batch, Index head, Index key, Index i = 0) const {
    const int part = part_of(key);
    return parts[part].offset(batch, head, key - part * parts[0].tokens(), i);
  }
};

/// Whether the scores that were written out had only three axes, of which the first is the batch.
WEFT_INLINE bool is_written_without_heads(const Problem& problem) {
  return problem.attributes<AttentionAttributes>().form != AttentionForm::standard &&
         problem.input(attention_input::q).rank() == 3 &&
         problem.input(attention_input::mask).rank() < 4;
}

/// A valid problem.
struct AttentionShape {
  AttentionAttributes how;
  Index batch;
  Heads q;
  Cache k;
  Cache v;
  Heads mask;  ///< Its columns are the keys.
  Heads replaced;
  Heads unpadded;
  Index kv_heads;
  Index group;  ///< How many heads of q share one of k.
  Index past;
  Index keys;
  double scale;

  WEFT_INLINE explicit AttentionShape(const Problem& problem)
      : how{problem.attributes<AttentionAttributes>()},
        batch{problem.input(attention_input::q).size(0)},
        q{problem.input(attention_input::q), how.heads},
        k{problem, attention_input::past_k, attention_input::k, how.kv_heads},
        v{problem, attention_input::past_v, attention_input::v, how.kv_heads},
        kv_heads{k.parts[1].count},
        group{q.count / kv_heads},
        past{k.parts[0].tokens()},
        keys{past + k.parts[1].tokens()},
        scale{how.scale.value_or(1 / std::sqrt(static_cast<double>(larger(q.size(), 1))))} {
    const bool is_headless = is_written_without_heads(problem);
    lay_over_scores(problem.input(attention_input::mask), is_headless, mask);
    lay_over_scores(problem.input(attention_input::replaced), is_headless, replaced);
    lay_over_scores(problem.input(attention_input::unpadded), is_headless, unpadded);
    for (const Index size :
         {problem.input(attention_input::k).size(0), problem.input(attention_input::v).size(0),
          problem.input(attention_input::mask).size(is_headless ? -3 : -4)}) {
      batch = !hides_keys() && batch == 1 ? size : batch;
    }
    if (keys == 0) {
      how.form = AttentionForm::standard;  // A sum of no values is 0 in every form.
    }
  }

  WEFT_INLINE void lay_over_scores(const TensorDesc& given, bool is_headless, Heads& heads) const {
    heads.batch_stride = given.stride(is_headless ? -3 : -4);
    heads.head_stride = is_headless ? 0 : given.stride(-3);
    heads.matrix = {q.tokens(), given.size(-1) == 1 ? keys : given.size(-1), given.stride(-2),
                    given.stride(-1)};
  }

  /// Whether a key with a mask of -inf has no effect at all.
  [[nodiscard]] WEFT_INLINE bool hides_keys() const { return how.form == AttentionForm::standard; }

  /// The scale is applied to q if it shrinks, and to the scores if it grows, so that no value on
  /// the way is larger than it has to be. The other of these two is 1.
  [[nodiscard]] WEFT_INLINE double query_scale() const {
    return scale >= -1 && scale <= 1 ? scale : 1;
  }
  [[nodiscard]] WEFT_INLINE double score_scale() const {
    return scale >= -1 && scale <= 1 ? 1 : scale;
  }

  /// How many of a batch's keys count, or -1 if its key length is out of range.
  [[nodiscard]] WEFT_INLINE Index length(const Problem& call, Index b) const {
    const TensorDesc& lengths = call.input(attention_input::key_lengths);
    const Index found =
        lengths.present()
            ? call.input_data<Index>(attention_input::key_lengths)[b * lengths.stride(0)]
            : keys;
    return found < 0 || found > keys ? -1 : found;
  }

  /// The keys that a query sees, but for the mask's values. Later queries see no earlier ones.
  [[nodiscard]] WEFT_INLINE Range visible(const Problem& call, Index b, Index query) const {
    const Index count = length(call, b);
    const bool at_end =
        how.causal == Causal::to_last_key || call.input(attention_input::key_lengths).present();
    const Index position = query + (at_end ? count - q.tokens() : past);
    const Index after = how.causal == Causal::none ? how.window_after : 0;
    const Index last = after < 0 ? count : position + smaller(after, largest_size);
    const Index end = larger(0, smaller(last + 1, smaller(count, mask.size())));
    const Index first =
        how.window_before < 0 ? 0 : position - smaller(how.window_before, largest_size);
    const Index begin = smaller(larger(first, 0), end);
    return {begin, end - begin};
  }

  [[nodiscard]] WEFT_INLINE RunStatus check_lengths(const Problem& call) const {
    for (Index b = 0; b < call.input(attention_input::key_lengths).count(); ++b) {
      if (length(call, b) < 0) {
        return {bad_key_length};
      }
    }
    return {};
  }
};

WEFT_INLINE bool has_half_keys(const Problem& problem) {
  return problem.input(attention_input::q).dtype() == DType::f32 &&
         is_half(problem.input(attention_input::k).dtype());
}

inline void check_attention_factors(const Problem& problem, const AttentionAttributes& how) {
  using namespace attention_input;
  const auto in = [&](std::size_t i) -> const TensorDesc& { return problem.input(i); };
  check_floating("attention", in(q));
  if (!has_half_keys(problem)) {
    check_same_dtype("attention", "k", in(k), in(q));
  }
  check_same_dtype("attention", "v", in(v), in(k));
  const Heads queries = checked_heads("attention", "q", in(q), "heads", how.heads);
  const Heads keys = checked_heads("attention", "k", in(k), "kv_heads", how.kv_heads);
  const Heads values = checked_heads("attention", "v", in(v), "kv_heads", how.kv_heads);
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) {
      fail({"attention: ", rule, ": q is ", in(q), ", k is ", in(k), ", v is ", in(v)});
    }
  };
  require(queries.size() == keys.size(), "the heads of q and k differ in size");
  require(keys.count == values.count && keys.tokens() == values.tokens(),
          "k and v differ in heads or tokens");
  require(keys.count > 0 && queries.count % keys.count == 0,
          "the number of k's heads does not divide q's");
  const bool broadcasts = how.form != AttentionForm::standard && !in(past_k).present();
  const Index batch = broadcasts ? AttentionShape{problem}.batch : in(q).size(0);
  for (const std::size_t i : {q, k, v}) {
    require(in(i).size(0) == batch || (broadcasts && in(i).size(0) == 1), "batch sizes differ");
  }

  if (in(past_k).present() || in(past_v).present()) {
    const auto past = [&](const Heads& added) {
      return TensorDesc{in(k).dtype(),
                        {in(q).size(0), added.count, in(past_k).size(2), added.size()}};
    };
    if (!can_hold(in(past_k), past(keys)) || !can_hold(in(past_v), past(values))) {
      fail({"attention: past_k and past_v are ", in(past_k), " and ", in(past_v), ", but must be ",
            past(keys), " and ", past(values)});
    }
  }
}

inline void check_attention_masks(const Problem& problem, const AttentionShape& shape) {
  using namespace attention_input;
  const TensorDesc& given = problem.input(mask);
  const Shape full{shape.batch, shape.q.count, shape.q.tokens(), shape.keys};
  const bool fits_f32 = is_floating(given.dtype()) && given.dtype() != DType::f64;
  if (given.dtype() != DType::boolean && !fits_f32) {
    check_same_dtype("attention", "a mask that is not bool, f32, f16 or bf16", given,
                     problem.input(q));
  }
  const Index keys = smaller(shape.keys, shape.mask.size());
  const bool is_headless = is_written_without_heads(problem);
  if (!broadcasts_to(given.shape(), is_headless ? Shape{full[0], full[2], keys}
                                                : Shape{full[0], full[1], full[2], keys})) {
    fail({"attention: mask is ", given, ", which does not broadcast to ", full});
  }
  const TensorDesc& lengths = problem.input(key_lengths);
  if (lengths.present() && !can_hold(lengths, {DType::i64, {shape.batch}})) {
    fail({"attention: key_lengths is ", lengths, ", not i64[", shape.batch, "]"});
  }
  if (lengths.present() && problem.input(past_k).present()) {
    fail({"attention: key_lengths cannot be given together with past_k"});
  }
  if (shape.how.window_before < -1 || shape.how.window_after < -1) {
    fail({"attention: a window must be -1 or more, but they are ", shape.how.window_before, " and ",
          shape.how.window_after});
  }
}

inline void check_attention_form(const Problem& problem, const AttentionShape& shape) {
  using namespace attention_input;
  const TensorDesc& given = problem.input(mask);
  const bool hides_by_position = shape.how.causal != Causal::none || shape.how.window_before >= 0 ||
                                 shape.how.window_after >= 0 ||
                                 problem.input(key_lengths).present() ||
                                 shape.mask.size() < shape.keys;
  if (!shape.hides_keys() && (hides_by_position || given.dtype() == DType::boolean)) {
    fail({"attention: a written-out form can only add a mask to all the scores"});
  }
  if (const TensorDesc& where = problem.input(replaced);
      where.present() &&
      (where.dtype() != given.dtype() || !broadcasts_to(where.shape(), given.shape()))) {
    fail({"attention: replaced is ", where, ", but the mask is ", given});
  }
  if (const TensorDesc& keys = problem.input(unpadded);
      keys.present() && (keys.dtype() != DType::boolean || !given.present() ||
                         !broadcasts_to(keys.shape(), {shape.batch, 1, 1, shape.mask.size()}))) {
    fail({"attention: unpadded is ", keys, ", but the mask is ", given});
  }
}

inline TensorDesc infer_attention(const Problem& problem, int output) {
  const auto& how = problem.attributes<AttentionAttributes>();
  check_attention_factors(problem, how);
  const AttentionShape shape{problem};
  check_attention_masks(problem, shape);
  check_attention_form(problem, shape);
  if (!std::isfinite(shape.scale) || !std::isfinite(how.softcap) || how.softcap < 0) {
    fail({"attention: scale and softcap must be finite, and softcap not negative"});
  }
  if (has_half_keys(problem) &&
      (output == attention_output::present_k || output == attention_output::present_v)) {
    fail({"attention: present_k and present_v need k to have the element type of q"});
  }
  const TensorDesc& q = problem.input(attention_input::q);
  const Shape shapes[] = {
      q.rank() == 4
          ? Shape{shape.batch, shape.q.count, shape.q.tokens(), shape.v.size()}
          : Shape{shape.batch, shape.q.tokens(), checked_product(shape.q.count, shape.v.size())},
      {shape.batch, shape.kv_heads, shape.keys, shape.k.size()},
      {shape.batch, shape.kv_heads, shape.keys, shape.v.size()},
      {shape.batch, shape.q.count, shape.q.tokens(), shape.keys}};
  return {q.dtype(), shapes[output]};
}

/// `softmax_precision` is not heeded: the softmax is in FP32, or in f64 for f64.
WEFT_COLD inline Attributes read_attention(const NodeReader& node) {
  constexpr const char* stage = "qk_matmul_output_mode";
  return AttentionAttributes{
      .causal = node.flag("is_causal") ? Causal::from_first_key : Causal::none,
      .scale = node.has("scale") ? std::optional{node.number("scale", 0)} : std::nullopt,
      .softcap = node.number("softcap", 0),
      .heads = node.integer("q_num_heads", 0),
      .kv_heads = node.integer("kv_num_heads", 0),
      .window_before = node.integer("left_window_size", -1),
      .window_after = node.integer("right_window_size", -1),
      .score_stage = numbered(stage, node.integer(stage, 0), ScoreStage::weights)};
}

/// Each result weighs a value for every key, and each key's score is a dot product.
WEFT_COLD inline double attention_cost(const Problem& problem) {
  const AttentionShape shape{problem};
  return static_cast<double>(shape.keys) * static_cast<double>(1 + shape.q.size());
}

WEFT_COLD inline std::string locate_bad_key_length(const Problem& problem) {
  const Index keys = AttentionShape{problem}.keys;
  const IndexRange allowed{0, keys};
  const BadIndex bad{"key_lengths", problem.inputs[attention_input::key_lengths], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but the number of keys is ", keys}) : "";
}

WEFT_UNIQUE inline constexpr Contract attention_contract{
    .name = "attention",
    .inputs = {{"q"},
               {"k"},
               {"v"},
               {.name = "mask", .optional = true},
               {.name = "past_k", .optional = true},
               {.name = "past_v", .optional = true},
               {.name = "key_lengths", .optional = true},
               {.name = "replaced", .optional = true, .is_in_tuning_key = false},
               {.name = "unpadded", .optional = true, .is_in_tuning_key = false}},
    .outputs = {{"y"},
                {.name = "present_k", .optional = true},
                {.name = "present_v", .optional = true},
                {.name = "scores", .optional = true}},
    .attributes = &attribute_type<AttentionAttributes>,
    .infer = infer_attention,
    .node = {"Attention",
             "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
             "right_window_size scale softcap softmax_precision",
             read_attention, attention_input::replaced},
    .cost = attention_cost,
    .types = {.inputs = {real_types, 0, 0, real_types | only(DType::boolean)},
              .alike = 0b110110,
              .result = [](const void* /*attributes*/, const DType* inputs) { return inputs[0]; }},
    .locate_fault = locate_bad_key_length,
};

}  // namespace detail
}  // namespace weft
