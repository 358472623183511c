// Turns a copy, a transpose, a slice, a split or a gather of one index into a view, if the view
// lies as the result would have, or if its readers take its strides at full speed. Attention writes
// in the order that a transpose after it asks for.
//
// It follows every value's strides through the graph. They are those of the shapes at hand, and for
// others a view may refuse, so that the graph is fused again.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/graph/passes/keep_channels_last.hpp>
#include <weft/graph/signature.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/attention/kv_cache.hpp>
#include <weft/ops/attention/rotary_embedding.hpp>
#include <weft/ops/copy/scatter.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/shape/part_views.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

class CopyDropper {
 public:
  CopyDropper(const Graph& graph, Program& program, bool are_ports_dense)
      : families_{graph.model->families},
        values_{program.values},
        nodes_{program.nodes},
        are_outputs_{graph.are_outputs(values_.size())},
        readers_(values_.size()),
        has_any_strides_(values_.size()) {
    for (const Node& node : nodes_) {
      node.for_each_read_of_elements([&](ValueId value) { readers_[value].push_back(&node); });
    }
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const ValueId port : *ports) {
        const TensorDesc& desc = values_[port].desc;
        values_[port].desc = {desc.dtype(), desc.shape(), desc.layout()};
        has_any_strides_[port] = !are_ports_dense;
      }
    }
  }

  WEFT_COLD void run() {
    std::vector<Node> result;
    result.reserve(nodes_.size());
    for (Node& node : nodes_) {
      if (node.is(attention_contract)) {
        write_for_transpose(node);
      }
      follow(node);
      std::vector<Node> views = node.is_step() ? views_for(node) : std::vector<Node>{};
      if (views.empty() || !std::ranges::all_of(views, [&](Node& view) { return is_free(view); })) {
        result.push_back(std::move(node));
        continue;
      }
      for (Node& view : views) {
        follow(view);
        result.push_back(std::move(view));
      }
    }
    nodes_ = std::move(result);
  }

 private:
  /// A chain of more views than this keeps its copy, so that the pass takes linear time.
  static constexpr int most_views = 16;

  /// Sets the strides of a node's first result.
  WEFT_COLD void follow(const Node& node) {
    TensorDesc& desc = values_[node.outputs[0]].desc;
    if (node.is_view()) {
      has_any_strides_[node.outputs[0]] = has_any_strides_[node.inputs[0].value];
      desc = NodeProblem{node, values_}.infer(0).desc;
    } else if (node.memory_order.rank() != 0) {
      desc = in_memory_order(desc, node.memory_order);
    }
  }

  WEFT_COLD void write_for_transpose(Node& attention) {
    const ValueId result = attention.outputs[0];
    if (!attention.is_step() || are_outputs_[result] || readers_[result].size() != 1 ||
        !readers_[result][0]->is(permute_contract)) {
      return;
    }
    const Problem transpose{{&values_[result], 1}, {}, readers_[result][0]->attributes.data()};
    while (attention.memory_order.rank() < values_[result].desc.rank()) {
      attention.memory_order.push_back(permuted_axis(transpose, attention.memory_order.rank()));
    }
  }

  /// One for each of a node's results, or none if it has no such form.
  WEFT_COLD std::vector<Node> views_for(Node& node) const {
    std::vector<Node> views;
    const auto add = [&](const Contract& contract, const Attributes& attributes, ValueId result) {
      Node& view = views.emplace_back(Operator{&contract}, attributes, std::vector{node.inputs[0]},
                                      std::vector{result});
      view.shape_operands = node.shape_operands;
      view.label = node.label;
      view.memory_order = result == node.outputs[0] ? node.memory_order : Dims{};
    };
    if (node.inputs.empty() || node.inputs[0].value == absent_value) {
      return views;
    }
    if (node.is(copy_contract) || node.is(permute_contract)) {
      add(node.is(copy_contract) ? same_view : permuted_view, node.attributes, node.outputs[0]);
    } else if (node.is(slice_contract) && has_unit_steps(node)) {
      add(slice_view, node.attributes, node.outputs[0]);
    } else if (node.is(gather_contract)) {
      if (const auto selection = selection_of(node, values_[node.inputs[0].value].desc)) {
        add(select_view, *selection, node.outputs[0]);
      }
    } else if (node.is(split_contract) && node.outputs.size() <= most_views) {
      for (SplitAttributes part = node.attributes_as<SplitAttributes>();
           const ValueId result : node.outputs) {
        if (result != absent_value) {
          add(split_view, part, result);
        }
        ++part.first;
      }
    }
    return views;
  }

  /// If that is only because it lies as the result would have, the view is told to see to it.
  WEFT_COLD bool is_free(Node& view) {
    const ValueId result = view.outputs[0];
    if (are_outputs_[result]) {
      return false;
    }
    const TensorDesc written = values_[result].desc;
    Dims order = std::exchange(view.memory_order, {});
    const TensorDesc viewed = NodeProblem{view, values_}.infer(0).desc;
    are_strides_known_ = !has_any_strides_[view.inputs[0].value];
    views_left_ = most_views;
    if (readers_take(result, viewed)) {
      return true;
    }
    if (!are_strides_known_ || !viewed.same_elements(written)) {
      return false;
    }
    while (order.rank() < written.rank()) {
      order.push_back(order.rank());
    }
    view.memory_order = order;
    return true;
  }

  WEFT_COLD bool readers_take(ValueId value, const TensorDesc& viewed) {
    const TensorDesc written = std::exchange(values_[value].desc, viewed);
    const bool all_do = std::ranges::all_of(
        readers_[value], [&](const Node* reader) { return takes(*reader, value); });
    values_[value].desc = written;
    return all_do;
  }

  WEFT_COLD bool takes(const Node& reader, ValueId value) {
    if (reader.is(attention_contract) || reader.is(copy_contract) || reader.is(permute_contract) ||
        reader.is(slice_contract) || reader.is(split_contract)) {
      return true;
    }
    if (reader.is_among({&append_to_cache_contract, &rotary_embedding_contract})) {
      return are_strides_known_ && values_[value].desc.stride(-1) == 1;
    }
    if (reader.is(gather_elements_contract) || reader.is(scatter_elements_contract)) {
      // Indices that are broadcast are faster than their copy.
      return reader.inputs[1].value == value &&
             std::ranges::count(reader.inputs, value, &NodeInput::value) == 1;
    }
    if (!are_strides_known_) {
      return false;
    }
    if (reader.is_view()) {
      return passes_on(reader);
    }
    const TensorDesc& desc = values_[value].desc;
    const auto is_line = [&](int axis, Index shortest) {
      return desc.stride(axis) == 1 && desc.size(axis) >= shortest;
    };
    if (reader.is(gather_contract)) {
      return reader.inputs[1].value != value && selection_of(reader, desc);
    }
    if (multiplies_matrices(reader)) {
      const bool is_factor = reader.inputs[2].value != value && reader.inputs[3].value != value;
      return is_line(-1, 2) || (is_factor && is_line(-2, 2));
    }
    if (is_convolution(reader)) {
      return reader.inputs[1].value != value &&
             (is_line(1, shortest_line) || is_line(-1, shortest_line));
    }
    const bool has_channels_last = reader.memory_order.rank() != 0;
    return (works_on_any_order(reader) || normalises(reader)) &&
           (has_channels_last
                ? desc.rank() == reader.memory_order.rank() && is_line(1, shortest_line)
                : is_line(-1, shortest_line));
  }

  /// A user's view may need anything.
  WEFT_COLD bool passes_on(const Node& view) {
    if (--views_left_ < 0 || families_.find(*view.op.contract) == nullptr) {
      return false;
    }
    try {
      return readers_take(view.outputs[0], NodeProblem{view, values_}.infer(0).desc);
    } catch (const Error&) {
      return false;  // A reshape that these strides do not allow.
    }
  }

  const Families& families_;
  std::vector<Operand>& values_;
  std::vector<Node>& nodes_;

  // For each value.
  std::vector<bool> are_outputs_;
  std::vector<std::vector<const Node*>> readers_;  // Of its elements.
  std::vector<bool> has_any_strides_;              // As a tensor of the caller's may.

  // Of the view that is being tried.
  bool are_strides_known_ = true;
  int views_left_ = 0;
};

}  // namespace weft::detail
