// Finds the nodes that run while shapes are worked out: those that a shape operand needs, and those
// that depend on shapes alone.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/graph/graph.hpp>

namespace weft::detail {

WEFT_COLD inline void mark_what_shapes_need(Graph& graph) {
  std::vector<bool> is_needed(graph.value_count);
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    node.decides_shapes =
        std::ranges::any_of(node.outputs, [&](ValueId value) { return is_needed[value]; });
    if (node.decides_shapes) {
      node.for_each_read_of_elements([&](ValueId value) { is_needed[value] = true; });
    }
    for (const auto& [operand, value] : node.shape_operands) {
      is_needed[value] = true;
    }
  }
  for (const ValueId input : graph.inputs) {
    graph.shape_inputs.push_back(is_needed[input]);
  }
}

/// Only a step can write to the caller's tensor, and each result to only one. Any other output is
/// copied there.
WEFT_COLD inline void copy_to_outputs(Graph& graph) {
  std::vector<const Node*> producers(graph.value_count);
  for (const Node& node : graph.nodes) {
    for (const ValueId value : node.outputs) {
      producers[value] = &node;
    }
  }
  std::vector<bool> is_taken(graph.value_count);
  std::vector<Node> copies;
  for (ValueId& output : graph.outputs) {
    const Node* producer = producers[output];
    if (producer != nullptr && producer->is_step() && !is_taken[output]) {
      is_taken[output] = true;
      continue;
    }
    Node& copy = copies.emplace_back(graph.copy_for_output({output}));
    if (producer != nullptr) {
      copy.label = producer->label;
    }
    output = copy.outputs[0];
  }
  for (Node& copy : copies) {
    graph.nodes.push_back(std::move(copy));
  }
}

WEFT_COLD inline void mark_plan_time(Graph& graph) {
  mark_what_shapes_need(graph);
  std::vector<bool> is_plan_time(graph.value_count);
  for (Node& node : graph.nodes) {
    bool reads_a_value = false;
    bool reads_run_time = false;
    node.for_each_read([&](ValueId /*value*/) { reads_a_value = true; });
    node.for_each_read_of_elements([&](ValueId value) { reads_run_time |= !is_plan_time[value]; });
    node.is_plan_time = node.decides_shapes || node.is_shape_only ||
                        (reads_a_value && !reads_run_time && graph.is_pure(node));
    for (const ValueId value : node.outputs) {
      is_plan_time[value] = node.is_plan_time;
    }
    // It reads a weight as it is, so it cannot share one with a step, which may pack it.
    for (NodeInput& input : node.inputs) {
      if (node.is_plan_time && input.constant.use_count() > 1) {
        input.constant = input.constant->viewed_as(input.constant->source().desc());
      }
    }
  }
  copy_to_outputs(graph);
}

}  // namespace weft::detail
