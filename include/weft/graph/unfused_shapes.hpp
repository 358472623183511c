// The shapes of a graph as it was written, which is what says whether they are valid.
#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <weft/graph/inference.hpp>
#include <weft/graph/stale_nodes.hpp>
#include <weft/graph/symbols.hpp>

namespace weft::detail {

class UnfusedShapes {
 public:
  WEFT_COLD explicit UnfusedShapes(const Graph& graph)
      : graph_{graph},
        inference_{graph.value_count, *graph.model},
        stale_{graph.nodes, graph.value_count} {
    for (const Node& node : graph.nodes) {
      copies_.push_back(node.shape_operands.empty() ? nullptr : std::make_unique<Node>(node));
    }
  }

  /// Refuses inputs for which the shapes do not work out. `inputs` may go on with other tensors.
  WEFT_NOINLINE void infer(std::span<Operand* const> inputs, Sizes& sizes, Budget& budget) try {
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      inference_.values[graph_.inputs[i]] = *inputs[i];
    }
    stale_.note_inputs(graph_, values());
    for (passed_ = 0; passed_ < graph_.nodes.size(); ++passed_) {
      if (stale_.has(passed_)) {
        const Node& node = graph_.nodes[passed_];
        copies_[passed_] == nullptr ? inference_.infer_as_it_is(node, budget)
                                    : inference_.infer(*copies_[passed_], budget);
        stale_.note_results(node, values());
      }
    }
    stale_.clear();
    for (std::size_t i = 0; i < graph_.declared_outputs.size(); ++i) {
      match_port("output", graph_.declared_outputs[i], values()[graph_.outputs[i]].desc, sizes);
    }
  } catch (const Error& error) {
    std::string given;
    for (const auto& [symbol, size] : sizes) {
      if (size >= 0) {
        append(given, {given.empty() ? "with " : ", ", symbol, " = ", size});
      }
    }
    fail({given, given.empty() ? "" : ": ", error.what()});
  }

  /// How many nodes took their inputs in the latest infer().
  [[nodiscard]] std::size_t passed() const { return passed_; }

  [[nodiscard]] std::span<const Operand> values() const { return inference_.values; }

  /// For the passes to work on.
  [[nodiscard]] WEFT_COLD Program program() const {
    Program program{{}, inference_.values};
    for (Operand& value : program.values) {
      value.data = nullptr;
    }
    program.nodes.reserve(graph_.nodes.size());
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      program.nodes.push_back(copies_[i] == nullptr ? graph_.nodes[i] : *copies_[i]);
    }
    return program;
  }

 private:
  const Graph& graph_;
  std::vector<std::unique_ptr<Node>> copies_;  // Of those whose attributes shape operands change.
  Inference inference_;
  StaleNodes stale_;
  std::size_t passed_ = 0;
};

/// 1, a length that a waveform could have, and a few of the sizes that the inputs and the weights
/// have. Trying one costs a pass over the graph.
WEFT_COLD inline std::set<Index> likely_sizes(const Manifest& manifest) {
  std::set<Index> sizes{1, 1 << 16};
  const auto add = [&](Index size) {
    if (size > 1 && sizes.size() <= 16) {
      sizes.insert(size);
    }
  };
  for (const Port& input : manifest.inputs) {
    std::ranges::for_each(*input.shape, add, &Dimension::size);
  }
  for (const Manifest::Weight& weight : manifest.tensors) {
    std::ranges::for_each(weight.desc.shape(), add);
  }
  return sizes;
}

/// Inferring a value takes about as long as copying this many elements one by one.
inline constexpr double work_per_value = 100;

/// The check at load. A lone batch symbol works at 1, or else is tied to another size.
/// Other symbols, and those that are hints, have no sizes that are sure to work, so those models
/// are checked when they are given some. A refusal is for the size that got farthest.
WEFT_COLD inline void check_shapes(const Graph& graph) {
  const Manifest& manifest = graph.model->manifest;
  const Sizes ones = all_symbols(manifest, 1);
  if (ones.size() > (graph.model->has_hints() ? 0U : 1U) ||
      ones.size() != batch_symbols(manifest).size()) {
    return;
  }
  Budget budget{*graph.model};
  UnfusedShapes shapes{graph};
  std::vector<Operand> inputs(manifest.inputs.size());
  std::vector<Operand*> addresses(inputs.size());
  std::exception_ptr refusal;
  std::size_t farthest = 0;
  for (const Index size : likely_sizes(manifest)) {
    if (size > 1 && !budget.try_spend(work_per_value * static_cast<double>(graph.value_count))) {
      return;  // A large graph is checked when it is prepared.
    }
    Sizes sizes = all_symbols(manifest, size);
    try {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        inputs[i] = describe_input(manifest.inputs[i], sizes);
        addresses[i] = &inputs[i];
      }
      return shapes.infer(addresses, sizes, budget);
    } catch (const Error&) {
      if (ones.empty()) {
        throw;
      }
      if (refusal == nullptr || shapes.passed() > farthest) {
        refusal = std::current_exception();
        farthest = shapes.passed();
      }
    }
  }
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return node.op.contract->demands_sizes; })) {
    std::rethrow_exception(refusal);
  }
}

}  // namespace weft::detail
