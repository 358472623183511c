// What the passes that fuse nodes share. A pass looks back from one node, and offers another that
// gives the same result. Nodes that nothing reads any more are then dropped, so a value that
// another node or the user reads is never fused away. A node of which only the shape is still read
// stays, but is not computed.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/graph/inference.hpp>
#include <weft/ops/elementwise/elementwise.hpp>

namespace weft::detail {

/// The number in a floating-point constant that has only one.
inline std::optional<double> number_in(const NodeInput& source) {
  if (source.constant == nullptr) {
    return {};
  }
  const Operand held = source.constant->operand();
  return held.desc.count() == 1 && is_floating(held.desc.dtype())
             ? std::optional{value_at(held.desc.dtype(), held.data, 0)}
             : std::nullopt;
}

/// Of a binary function. A builder may give it a number among its attributes in an operand's place.
inline bool has_both_operands(const Node& node) {
  return node.inputs[0].present() && node.inputs[1].present();
}

/// Which function a node applies, if it is one of weft's.
inline std::optional<Function> function_of(const Node& node) {
  const Contract& contract = *node.op.contract;
  // A user's operator has its kernels in a context, and none here.
  if (contract.attributes == &attribute_type<FunctionAttributes> && !node.op.kernels.empty()) {
    for (int i = 0; i < function_count; ++i) {
      if (std::string_view{contract.name} == function_table[i].name) {
        return static_cast<Function>(i);
      }
    }
  }
  return {};
}

class Rewriter {
 public:
  using Pass = void (*)(Rewriter& rewriter, Node& node);

  Rewriter(const Graph& graph, Program& program, Budget& budget)
      : graph_{graph}, program_{program}, budget_{budget} {}

  /// Calls `pass` for each step in order.
  WEFT_COLD void run(Pass pass) {
    producers_.assign(program_.values.size(), nullptr);
    readers_.assign(program_.values.size(), 0);
    all_readers_.assign(program_.values.size(), 0);
    for (const Node& node : program_.nodes) {
      count_reads(node);
    }
    for (const ValueId output : graph_.outputs) {
      ++readers_[output];
    }
    for (Node& node : program_.nodes) {
      if (node.is_step()) {
        pass(*this, node);
        forget_prepared();
      }
      note_producer(node);
    }
    if (has_replaced_) {
      close_gaps();
    }
  }

  [[nodiscard]] TensorDesc desc(const NodeInput& source) const {
    return source.constant != nullptr ? source.constant->operand().desc
                                      : program_.values[source.value].desc;
  }

  /// While a model is loaded it is none for a value whose type only a run can tell.
  [[nodiscard]] DType type_of(const NodeInput& source) const {
    return source.constant == nullptr && source.value < program_.types.size()
               ? program_.types[source.value]
               : desc(source).dtype();
  }

  /// Whether its contract takes a node whose inputs' descriptors are all known.
  [[nodiscard]] WEFT_COLD bool is_valid(const Node& node) const {
    try {
      return NodeProblem{node, program_.values}.infer(0).desc.present();
    } catch (const Error&) {
      return false;
    }
  }

  /// The step or view whose only result this is, or null.
  [[nodiscard]] Node* producer(const NodeInput& source) const { return producers_[source.value]; }

  /// How often its elements are read.
  [[nodiscard]] int readers_of(const NodeInput& source) const { return readers_[source.value]; }

  /// Its producer, if the result's elements are read only once.
  [[nodiscard]] Node* sole_producer(const NodeInput& source) const {
    return readers_[source.value] == 1 ? producer(source) : nullptr;
  }

  [[nodiscard]] Node* sole_producer(const NodeInput& source, const Contract& contract) const {
    Node* node = sole_producer(source);
    return node != nullptr && node->is(contract) ? node : nullptr;
  }

  /// It has no kernels if the program lacks the operator's family, and then replaces nothing.
  [[nodiscard]] WEFT_COLD Node make(const Contract& contract, const Attributes& attributes,
                                    std::vector<NodeInput> inputs) const {
    const Operator* op = graph_.model->families.find(contract);
    return {op != nullptr ? *op : Operator{&contract}, attributes, std::move(inputs)};
  }

  /// Whether the pass may go through a constant's elements, to read them or to make others.
  bool can_afford(const NodeInput& source) {
    return budget_.try_spend(2 * static_cast<double>(desc(source).count()));
  }

  /// Adds a node that the next replace() needs before it, and gives its result.
  NodeInput prepare(Node node) {
    node.outputs[0] = program_.values.size();
    program_.values.emplace_back();
    producers_.push_back(nullptr);
    readers_.push_back(0);
    all_readers_.push_back(0);
    return {prepared_.emplace_back(std::move(node)).outputs[0]};
  }

  [[nodiscard]] std::size_t prepared_count() const { return prepared_.size(); }

  /// Takes back all but the first few of those.
  void forget_prepared(std::size_t kept = 0) { prepared_.resize(kept); }

  /// Puts `fused` in the node's place, unless its contract refuses or gives another shape.
  WEFT_COLD bool replace(Node& node, Node fused) {
    std::vector<Node> prepared = std::exchange(prepared_, {});
    fused.outputs[0] = node.outputs[0];
    if (!fits(prepared, fused)) {
      return false;
    }
    for (Node& added : prepared) {
      added.label = node.label;
      count_reads(added);
      note_producer(added_.emplace_back(Added{&node, std::move(added)}).node);
    }
    count_reads(fused);
    fused.label = drop(node);
    node = std::move(fused);
    has_replaced_ = true;
    return true;
  }

 private:
  struct Added {
    const Node* before;
    Node node;
  };

  void count_reads(const Node& node, int change = 1) {
    node.for_each_read([&](ValueId value) { all_readers_[value] += change; });
    node.for_each_read_of_elements([&](ValueId value) { readers_[value] += change; });
  }

  void note_producer(Node& node) {
    if (node.op.contract != nullptr && !node.is_plan_time &&
        std::count(node.outputs.begin() + 1, node.outputs.end(), absent_value) ==
            std::ssize(node.outputs) - 1) {
      producers_[node.outputs[0]] = &node;
    }
  }

  /// Takes the dropped nodes out, and puts the added ones in.
  WEFT_COLD void close_gaps() {
    std::vector<Node>& nodes = program_.nodes;
    if (!added_.empty()) {
      std::vector<Node> merged;
      merged.reserve(nodes.size() + added_.size());
      for (Node& node : nodes) {
        for (; !added_.empty() && added_.front().before == &node; added_.pop_front()) {
          merged.push_back(std::move(added_.front().node));
        }
        merged.push_back(std::move(node));
      }
      nodes = std::move(merged);
    }
    erase_dropped(nodes);
  }

  bool fits(std::span<const Node> prepared, const Node& fused) {
    const auto can_run = [](const Node& node) {
      return node.is_view() || !node.op.kernels.empty();
    };
    if (!can_run(fused) || !std::ranges::all_of(prepared, can_run)) {
      return false;
    }
    std::vector<Operand>& values = program_.values;
    const TensorDesc& wanted = values[fused.outputs[0]].desc;
    if (!wanted.present()) {
      return true;
    }
    try {
      for (const Node& added : prepared) {
        values[added.outputs[0]] = NodeProblem{added, values}.infer(0);
      }
      return can_hold(wanted, NodeProblem{fused, values}.infer(0).desc);
    } catch (const Error&) {
      return false;
    }
  }

  /// With it go the nodes that only it needed. It gives the label for them all.
  NodeLabel drop(Node& last) {
    NodeLabel label;
    for (std::vector<Node*> left{&last}; !left.empty();) {
      Node& node = *left.back();
      left.pop_back();
      label.include(node.label);
      count_reads(node, -1);
      node.for_each_read_of_elements([&](ValueId value) {
        if (readers_[value] == 0 && producers_[value] != nullptr) {
          left.push_back(std::exchange(producers_[value], nullptr));
        }
      });
      if (&node != &last && all_readers_[node.outputs[0]] > 0) {
        node.keep_only_shapes();
        count_reads(node);
      } else {
        node = {};
      }
    }
    return label;
  }

  const Graph& graph_;
  Program& program_;
  Budget& budget_;
  bool has_replaced_ = false;
  std::deque<Added> added_;  // Nodes stay where they are until the pass has ended.
  std::vector<Node> prepared_;
  std::vector<Node*> producers_;  // For each value, as are the next.
  std::vector<int> readers_;      // Of its elements.
  std::vector<int> all_readers_;  // Those, and those of its shape.
};

}  // namespace weft::detail
