// Lets a step read past a reshape that changes nothing, or past one that splits axes and a second
// that joins them again. Exporters leave both in the middle of attention.
#pragma once

#include <utility>

#include <weft/graph/rewriter.hpp>
#include <weft/graph/signature.hpp>

namespace weft::detail {

/// Nothing reads its result. It is there to refuse shapes for which the reshapes are not idle.
WEFT_UNIQUE inline constexpr Contract same_shape_view{
    .name = "same_shape",
    .inputs = {{.name = "before", .access = Access::shape}, {.name = "after", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer = [](const Problem& problem, int /*output*/) {
          if (problem.input(0).shape() != problem.input(1).shape()) {
            fail({"reshape: it makes ", problem.input(1), " of ", problem.input(0)});
          }
          return problem.input(1);
        },
    .is_view = true,
};

/// What a value is a reshape of, or nothing.
WEFT_COLD inline NodeInput before_reshape(const Rewriter& rewriter, const NodeInput& value) {
  const Node* view = rewriter.producer(value);
  const Node* copy = view != nullptr && view->is(reshape_view) ? rewriter.producer(view->inputs[0]) : nullptr;
  return copy != nullptr && copy->is(copy_contract) ? NodeInput{copy->inputs[0].value} : NodeInput{};
}

WEFT_COLD inline void skip_idle_reshapes(Rewriter& rewriter, Node& node) {
  for (std::size_t i = 0; i < node.inputs.size() && !repeats(node.op.contract->inputs); ++i) {
    const NodeInput after = node.inputs[i];
    const TensorDesc wanted = rewriter.desc(after);
    NodeInput before = before_reshape(rewriter, after);
    // A signature tells that two shapes are equal only if what lies between has all their axes.
    if (before.present() && rewriter.desc(before).shape() != wanted.shape() &&
        shared_ends(wanted, rewriter.desc(before)) + 1 == 1U << wanted.rank()) {
      before = before_reshape(rewriter, before);
    }
    if (before.present() && wanted.count() != 0 && rewriter.desc(before).shape() == wanted.shape()) {
      Node check{{&same_shape_view}, {}, {before, after}};
      check.keep_only_shapes();
      rewriter.prepare(std::move(check));
      Node direct = node;
      direct.inputs[i] = before;
      rewriter.replace(node, std::move(direct));
    }
  }
}

}  // namespace weft::detail
