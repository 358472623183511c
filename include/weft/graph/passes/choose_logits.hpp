// For LoadOptions::choose_logits. A prompt needs only its last token's logits, and in a small model
// the others would be a fifth of its arithmetic.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/graph/segments.hpp>

namespace weft::detail {

inline constexpr const char* logits_to_keep = "logits_to_keep";

/// Makes `logits` only the rows that `rows` names. If a product gives them, it gets only those.
WEFT_COLD inline void choose_logits(Graph& graph, GraphOutput& logits, ValueId rows) {
  const Operator* gather = graph.model->families.find(gather_contract);
  if (gather == nullptr) {
    fail({"choosing logits needs the copy family"});
  }
  const auto rows_of = [&](const NodeInput& source) {
    return Node{*gather, AxisAttributes{-2}, {source, {rows}}, {graph.value_count++}};
  };
  const ValueId all = logits.source.value;
  logits.written = Port{logits.written->name};
  auto uses = std::ranges::count(graph.outputs, all);
  auto product = graph.nodes.end();
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    node->for_each_read([&](ValueId value) { uses += value == all ? 1 : 0; });
    product = std::ranges::count(node->outputs, all) != 0 ? node : product;
  }
  const auto is_row_by_row = [](const Node& node) {
    const auto is_constant_of_rank = [&](std::size_t input, int rank) {
      return node.inputs[input].constant != nullptr &&
             node.inputs[input].constant->operand().desc.rank() == rank;
    };
    return (node.is(block_matmul_contract) ||
            (node.is(matmul_contract) && !node.attributes_as<MatmulAttributes>().transpose_a)) &&
           is_constant_of_rank(1, 2) && (!node.inputs[2].present() || is_constant_of_rank(2, 1)) &&
           !node.inputs[3].present();
  };
  if (product != graph.nodes.end() && uses == 1 && is_row_by_row(*product)) {
    Node chosen = rows_of(product->inputs[0]);
    chosen.label = product->label;
    product->inputs[0] = {chosen.outputs[0]};
    graph.nodes.insert(product, std::move(chosen));
    return;
  }
  graph.nodes.push_back(rows_of(logits.source));
  logits.source = {graph.nodes.back().outputs[0]};
}

}  // namespace weft::detail
