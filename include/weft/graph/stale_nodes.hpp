// Which nodes new shapes concern. When a decoder's cache grows by a token, that is a few nodes in
// each layer, and only those are inferred and planned again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include <weft/graph/graph.hpp>

namespace weft::detail {

/// Tell it of the inputs, and then of the results of each stale node in turn. At first all are.
class StaleNodes {
 public:
  WEFT_COLD StaleNodes(std::span<const Node> nodes, std::size_t value_count)
      : is_stale_(nodes.size(), 1), known_(value_count), first_reader_(value_count + 1) {
    for (const Node& node : nodes) {
      node.for_each_read([&](ValueId value) { ++first_reader_[value]; });
    }
    std::partial_sum(first_reader_.begin(), first_reader_.end(), first_reader_.begin());
    readers_.resize(first_reader_.back());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      nodes[i].for_each_read([&](ValueId value) { readers_[--first_reader_[value]] = i; });
    }
  }

  [[nodiscard]] bool has(std::size_t node) const { return is_stale_[node] != 0; }
  void add(std::size_t node) { is_stale_[node] = 1; }
  void add_all() { std::ranges::fill(is_stale_, 1); }

  /// Once all that depends on them is up to date. After a failure they stay as they are.
  void clear() { std::ranges::fill(is_stale_, 0); }

  void note_inputs(const Graph& graph, std::span<const Operand> values) {
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      note(graph.inputs[i], values[graph.inputs[i]].desc, graph.shape_inputs[i]);
    }
  }

  /// A plan-time result may have other elements now, and a view another address.
  void note_results(const Node& node, std::span<const Operand> values) {
    for (const ValueId value : node.outputs) {
      note(value, values[value].desc, !node.is_step());
    }
  }

 private:
  void note(ValueId value, const TensorDesc& desc, bool has_changed_otherwise) {
    if (has_changed_otherwise || desc != known_[value]) {
      known_[value] = desc;
      for (std::size_t i = first_reader_[value]; i < first_reader_[value + 1]; ++i) {
        add(readers_[i]);
      }
    }
  }

  std::vector<std::uint8_t> is_stale_;
  std::vector<TensorDesc> known_;          // For each value: what its readers were told of.
  std::vector<std::size_t> first_reader_;  // For each value: where its part of the next begins.
  std::vector<std::size_t> readers_;
};

}  // namespace weft::detail
