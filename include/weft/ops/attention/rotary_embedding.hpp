// Turns pairs (a, b) of each head's elements into (a cos - b sin, a sin + b cos), as ONNX's
// RotaryEmbedding defines it. With positions, i64[batch, token], the tables cos and sin are
// [position, pair]; without, they are [batch, token, pair]. Batch and token may broadcast.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/ops/attention/heads.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

struct RotaryAttributes {
  bool interleaved = false;  ///< Whether a pair is neighbours, and not half the rotated size apart.
  Index heads = 0;           ///< Needed if x is [batch, token, head * size].
  Index rotated = 0;         ///< How many of a head's first elements turn, or 0 for all.
  /// Whether as many turn as the tables have angles for. Without `heads`, those are a whole head.
  bool fits_tables = false;
};

namespace detail {

/// With `heads` and `rotated` as `fits_tables` makes them.
WEFT_INLINE RotaryAttributes rotary_attributes(const Problem& problem) {
  RotaryAttributes how = problem.attributes<RotaryAttributes>();
  if (how.fits_tables) {
    const TensorDesc& x = problem.input(0);
    how.rotated = 2 * problem.input(1).size(-1);
    how.heads = how.heads == 0 && x.rank() == 3 ? x.size(2) / larger(how.rotated, 1) : how.heads;
  }
  return how;
}

/// A valid problem.
struct RotaryShape {
  Heads x;
  Heads y;
  Index pairs;
  Index pair_step;  ///< From one pair's a to the next one's.
  Index partner;    ///< From a to b.

  WEFT_INLINE explicit RotaryShape(const Problem& problem) {
    const RotaryAttributes how = rotary_attributes(problem);
    x = {problem.input(0), how.heads};
    y = {problem.output(0), how.heads};
    pairs = (how.rotated == 0 ? x.size() : how.rotated) / 2;
    pair_step = how.interleaved ? 2 : 1;
    partner = how.interleaved ? 1 : pairs;
  }
};

inline constexpr const char* position_outside_tables = "a position is outside the tables";

/// Sets where a token's row starts in cos and in sin.
WEFT_INLINE RunStatus find_angles(const Problem& call, Index b, Index token, Index (&starts)[2]) {
  const TensorDesc& positions = call.input(3);
  for (std::size_t i = 0; i < 2; ++i) {
    const TensorDesc& table = call.input(1 + i);
    if (!positions.present()) {
      starts[i] = b * table.stride(-3) + token * table.stride(-2);
      continue;
    }
    const Index position = call.input_data<Index>(3)[last_two_axes(positions).offset(b, token)];
    if (position < 0 || position >= table.size(0)) {
      return {position_outside_tables};
    }
    starts[i] = position * table.stride(0);
  }
  return {};
}

inline TensorDesc infer_rotary_embedding(const Problem& problem, int /*output*/) {
  constexpr const char* op = "rotary_embedding";
  const RotaryAttributes how = rotary_attributes(problem);
  const TensorDesc& x = problem.input(0);
  const TensorDesc& cos = problem.input(1);
  const TensorDesc& sin = problem.input(2);
  const TensorDesc& positions = problem.input(3);
  check_floating(op, x);
  check_same_dtype(op, "cos", cos, x);
  check_same_dtype(op, "sin", sin, x);
  const Heads heads = checked_heads(op, "x", x, "heads", how.heads);
  const Index rotated = how.rotated == 0 ? heads.size() : how.rotated;
  if (rotated < 0 || rotated > heads.size() || rotated % 2 != 0) {
    fail({op, ": it cannot turn ", rotated, " of each head's ", heads.size(),
          " elements in pairs: x is ", x});
  }
  const Shape tokens{x.size(0), heads.tokens()};
  if (positions.present() &&
      (positions.dtype() != DType::i64 || !broadcasts_to(positions.shape(), tokens))) {
    fail({op, ": positions is ", positions, ", not i64", tokens});
  }
  const Shape table = positions.present() ? Shape{cos.size(0), rotated / 2}
                                          : Shape{tokens[0], tokens[1], rotated / 2};
  if (cos.shape() != sin.shape() || cos.rank() < 2 || cos.size(-1) != rotated / 2 ||
      !broadcasts_to(cos.shape(), table)) {
    fail({op, ": cos and sin are ", cos, " and ", sin, ", but must be ", table, ": x is ", x});
  }
  return {x.dtype(), x.shape()};
}

WEFT_COLD inline Attributes read_rotary_embedding(const NodeReader& node) {
  return RotaryAttributes{.interleaved = node.flag("interleaved"),
                          .heads = node.integer("num_heads", 0),
                          .rotated = node.integer("rotary_embedding_dim", 0)};
}

WEFT_COLD inline std::string locate_bad_position(const Problem& problem) {
  const Index rows = problem.input(1).size(0);
  const IndexRange allowed{0, rows - 1};
  const BadIndex bad{"positions", problem.inputs[3], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but axis 0 of cos and sin has size ", rows}) : "";
}

WEFT_UNIQUE inline constexpr Contract rotary_embedding_contract{
    .name = "rotary_embedding",
    .inputs = {{.name = "x", .in_place = true},
               {"cos"},
               {"sin"},
               {.name = "positions", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RotaryAttributes>,
    .infer = infer_rotary_embedding,
    .node = {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim",
             read_rotary_embedding},
    .types = {.inputs = {real_types, 0, 0, only(DType::i64)}, .alike = 0b111},
    .locate_fault = locate_bad_position,
};

}  // namespace detail
}  // namespace weft
