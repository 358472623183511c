// Exporters write grouped-query attention by repeating each head of k and v for the heads of q that
// share it: [batch, heads, 1, tokens, size] is expanded along its third axis, and then reshaped.
// That copies the whole KV cache several times over, for every token. Attention shares heads by
// itself, so this gives it k and v as they were.
//
// It comes after drop_copies, which has made views of all the reshapes and transposes in between.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/graph/passes/recognise_attention.hpp>

namespace weft::detail {

/// Whether `repeated`, which is a view of a copy of `expanded`, only joins its heads and repeats.
inline bool joins_repeats(const TensorDesc& expanded, const TensorDesc& repeated,
                          const TensorDesc& q) {
  return expanded.rank() == 5 && expanded.count() != 0 && expanded.stride(2) == 0 &&
         repeated.contiguous() && q.rank() == 4 &&
         repeated.shape() ==
             Shape{expanded.size(0), q.size(1), expanded.size(3), expanded.size(4)} &&
         repeated.count() == expanded.count();
}

inline TensorDesc infer_shared_heads(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  if (!joins_repeats(x, problem.input(1), problem.input(2))) {
    fail({"attention: ", problem.input(1), " does not repeat the heads of ", x});
  }
  return {x.dtype(),
          {x.size(0), x.size(1), x.size(3), x.size(4)},
          Strides{x.stride(0), x.stride(1), x.stride(3), x.stride(4)}};
}

WEFT_UNIQUE inline constexpr Contract shared_heads_view{
    .name = "shared_heads",
    .inputs = {{"expanded"},
               {.name = "repeated", .access = Access::shape},
               {.name = "q", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer = infer_shared_heads,
    .is_view = true,
};

WEFT_COLD inline void share_heads(const Graph& graph, Program& program) {
  std::vector<Operand>& values = program.values;
  // For each value, the copy whose result it views, and how many steps read that result.
  std::vector<Node*> copies(values.size());
  std::vector<int> readers(values.size());
  const auto count_read = [&](ValueId value) {
    ++readers[copies[value] != nullptr ? copies[value]->outputs[0] : absent_value];
  };
  for (Node& node : program.nodes) {
    if (node.is_view()) {
      copies[node.outputs[0]] = copies[node.inputs[0].value];
    } else {
      node.for_each_read_of_elements(count_read);
      copies[node.outputs[0]] =
          node.is(copy_contract) && node.is_step() && node.memory_order.rank() == 0 ? &node
                                                                                    : nullptr;
    }
  }
  std::ranges::for_each(graph.outputs, count_read);

  std::vector<std::pair<const Node*, Node>> views;  // Each with the attention that it goes before.
  for (Node& node : program.nodes) {
    const auto is_repeated = [&](std::size_t input) {
      const Node* copy = copies[node.inputs[input].value];
      return copy != nullptr && readers[copy->outputs[0]] == 1 &&
             joins_repeats(values[copy->inputs[0].value].desc,
                           values[node.inputs[input].value].desc,
                           values[node.inputs[attention_input::q].value].desc);
    };
    const auto heads_of = [&](std::size_t input) {
      return values[copies[node.inputs[input].value]->inputs[0].value].desc.size(1);
    };
    if (!node.is(attention_contract) || !node.is_step() || node.guard == nullptr ||
        !is_repeated(attention_input::k) || !is_repeated(attention_input::v) ||
        heads_of(attention_input::k) != heads_of(attention_input::v)) {
      continue;
    }
    for (const std::size_t input : {attention_input::k, attention_input::v}) {
      Node& copy = *copies[node.inputs[input].value];
      copy.keep_only_shapes();
      Node view{{&shared_heads_view},
                {},
                {copy.inputs[0], node.inputs[input], node.inputs[attention_input::q]},
                {values.size()}};
      node.inputs[input] = {values.size()};
      values.push_back(NodeProblem{view, values}.infer(0));
      views.emplace_back(&node, std::move(view));
    }
    node.guard = guard_attention_mask;
  }

  std::vector<Node> merged;
  auto view = views.begin();
  for (Node& node : program.nodes) {
    for (; view != views.end() && view->first == &node; ++view) {
      merged.push_back(std::move(view->second));
    }
    merged.push_back(std::move(node));
  }
  program.nodes = std::move(merged);
}

}  // namespace weft::detail
