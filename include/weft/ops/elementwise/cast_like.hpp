// cast_like: a cast to the element type of another tensor.
//
// That type is usually known as the graph is built, and then this is an ordinary cast. It is not
// known of what a loop carries, or a branch or a sequence gives. `late_cast` waits for the shapes.
#pragma once

#include <vector>

#include <weft/ops/elementwise/elementwise_reference.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_COLD inline std::vector<Value> compose_cast_like(Composer& graph, const Composite& node) {
  const DType type = graph.type_of(node.inputs[1]);
  if (type == DType::none) {
    return {graph.add("late_cast", node.inputs)};
  }
  return {graph.add("cast", {node.inputs[0]}, CastAttributes{type})};
}

WEFT_UNIQUE inline constexpr Contract cast_like_contract{
    .name = "cast_like",
    .inputs = {{"x"}, {"like"}},
    .outputs = {{"y"}},
    .node = {"CastLike", "round_mode saturate"},
    .compose = compose_cast_like,
};

WEFT_UNIQUE inline constexpr Contract late_cast_contract{
    .name = "late_cast",
    .inputs = {{"x"}, {.name = "like", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer =
        [](const Problem& problem, int /*output*/) {
          return TensorDesc{problem.input(1).dtype(), problem.input(0).shape(),
                            problem.input(0).layout()};
        },
    .types = {.inputs = {all_types}, .alike = 0b10},
};

namespace reference {

inline RunStatus run_late_cast(const Call& call) noexcept {
  Call without_like = call;
  without_like.inputs = call.inputs.first(1);
  return run_cast(without_like);
}

inline constexpr Kernel late_cast{
    .name = "late_cast.any.reference", .backend = "reference", .run = run_late_cast};

}  // namespace reference
}  // namespace weft::detail
