// Rotary embedding. A work-item turns one pair, or copies one of the elements that do not turn.
//
// Su et al., "RoFormer: Enhanced Transformer with Rotary Position Embedding", 2021.
#pragma once

#include <vector>

#include <weft/backends/gpu/attention/heads.hpp>
#include <weft/ops/attention/rotary_embedding.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view rotary_code = R"(
#define ANGLE(T) \
  T((HAS_POSITIONS ? (Index)position * T##_ROW : batch * T##_BATCH + token * T##_ROW) + nth * T##_PAIR)

KERNEL(rotate_pairs, GROUP_SIZE) {
  const Index nth = ITEM % HEAD_ITEMS, head = ITEM / HEAD_ITEMS % HEADS;
  const Index token = ITEM / HEAD_ITEMS / HEADS % TOKENS, batch = ITEM / HEAD_ITEMS / HEADS / TOKENS;
  if (batch >= BATCH) {
    return;
  }
  const long position = POSITIONS(batch * POSITIONS_BATCH + token * POSITIONS_TOKEN);
  if (HAS_POSITIONS && (position < 0 || position >= TABLE_ROWS)) {
    BAD_POSITION();
  } else if (nth >= PAIRS) {
    SET_Y(Y_AT(batch, head, token, PAIRS + nth), X(X_AT(batch, head, token, PAIRS + nth)));
  } else {
    const Index i = nth * PAIR_STEP;
    const Real a = X(X_AT(batch, head, token, i)), b = X(X_AT(batch, head, token, i + PARTNER));
    const Real cosine = ANGLE(COS), sine = ANGLE(SIN);
    SET_Y(Y_AT(batch, head, token, i), fma(b, -sine, a * cosine));
    SET_Y(Y_AT(batch, head, token, i + PARTNER), fma(a, sine, b * cosine));
  }
}
)";

inline void describe_rotary_embedding(const Problem& problem, ProgramBuilder& program) {
  const RotaryShape shape{problem};
  const TensorDesc& positions = problem.input(3);
  program.input("X", 0);
  program.input("POSITIONS", 3);
  program.output("Y", 0);
  add_heads(program, "X", shape.x);
  add_heads(program, "Y", shape.y);
  for (const auto& [name, input] : {std::pair{"COS", 1}, {"SIN", 2}}) {
    const TensorDesc& table = problem.input(input);
    program.input(name, input);
    program.number(join({name, "_BATCH"}), table.stride(-3));
    program.number(join({name, "_ROW"}), table.stride(-2));
    program.number(join({name, "_PAIR"}), table.stride(-1));
  }
  if (positions.present()) {
    program.fault("BAD_POSITION", position_outside_tables);
  } else {
    program.define("BAD_POSITION()", {});
  }
  program.number("POSITIONS_BATCH", positions.stride(-2));
  program.number("POSITIONS_TOKEN", positions.stride(-1));
  program.number("TABLE_ROWS", problem.input(1).size(0));

  const Index batch = problem.input(0).size(0);
  const Index head_items = shape.x.size() - shape.pairs;
  program.number("BATCH", batch);
  program.number("HEADS", shape.x.count);
  program.number("TOKENS", shape.x.tokens());
  program.number("HEAD_ITEMS", head_items);
  program.number("PAIRS", shape.pairs);
  program.number("PAIR_STEP", shape.pair_step);
  program.number("PARTNER", shape.partner);
  program.add(rotary_code);
  program.launch("rotate_pairs", batch * shape.x.count * shape.x.tokens() * head_items,
                 program.group_size());
}

inline std::vector<Recipes> rotary_recipes() {
  return {{&rotary_embedding_contract,
           {{"rotary_embedding.any.pairs.gpu", describe_rotary_embedding}}}};
}

}  // namespace weft::detail::gpu
