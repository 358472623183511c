// Runs the nodes whose inputs are all constant, once, and makes constants of their results.
#pragma once

#include <algorithm>
#include <vector>

#include <weft/graph/inference.hpp>

namespace weft::detail {

class ConstantFolder {
 public:
  ConstantFolder(Graph& graph, Budget& budget)
      : graph_{graph},
        are_outputs_{graph.are_outputs(graph.value_count)},
        values_(graph.value_count),
        known_(graph.value_count),
        budget_{budget} {}

  /// A user's operator is left to run, and so is a node that is past the budget or `is_spared`.
  WEFT_COLD void run(bool (*is_spared)(const Node& node) = nullptr) {
    for (Node& node : graph_.nodes) {
      within({node.label}, [&] {
        take_known(node);
        bool is_constant = graph_.is_pure(node) && !node.is_shape_only &&
                           (is_spared == nullptr || !is_spared(node));
        node.for_each_read([&](ValueId /*unused*/) { is_constant = false; });
        const auto is_output = [&](ValueId value) { return are_outputs_[value]; };
        if (is_constant && std::ranges::none_of(node.outputs, is_output) && try_fold(node)) {
          node = {};
        }
      });
    }
    erase_dropped(graph_.nodes);
  }

 private:
  void take_known(Node& node) const {
    for (NodeInput& input : node.inputs) {
      if (const SharedConstant& known = known_[input.value]) {
        input = {.constant = known->viewed_as(known->source().desc())};
      }
    }
    std::erase_if(node.shape_operands, [&](const auto& operand) {
      const SharedConstant& known = known_[operand.second];
      if (known != nullptr) {
        apply_shape_operand(*operand.first, known->source(), node.attributes);
      }
      return known != nullptr;
    });
  }

  bool try_fold(const Node& node) {
    NodeProblem problem{node, values_};
    if (node.is_view()) {
      known_[node.outputs[0]] = node.inputs[0].constant->viewed_as(problem.infer(0).desc);
      return true;
    }
    problem.infer_outputs(values_);
    if (!budget_.try_spend(problem.work(values_))) {
      return false;
    }
    for (const ValueId value : node.outputs) {
      if (value != absent_value) {
        known_[value] = blank_constant(values_[value].desc);
        values_[value] = known_[value]->source();
      }
    }
    problem.run(context_, values_);
    return true;
  }

  Graph& graph_;
  std::vector<bool> are_outputs_;
  std::vector<Operand> values_;
  std::vector<SharedConstant> known_;
  Budget& budget_;
  // Sessions of every precision share the results.
  Context context_{{.precision = Precision::reproducible}};
};

}  // namespace weft::detail
