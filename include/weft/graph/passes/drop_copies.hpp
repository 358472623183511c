// Turns a copy or a transpose into a view, if the view is contiguous anyway or its readers take its
// strides at full speed. Attention writes in the order that a transpose after it asks for.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <weft/graph/rewriter.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/einsum/views.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

class CopyDropper {
 public:
  CopyDropper(const Graph& graph, Program& program)
      : graph_{graph},
        program_{program},
        are_outputs_{graph.are_outputs(program.values.size())},
        readers_(program.values.size()),
        orders_(program.values.size()) {
    for (Node& node : program.nodes) {
      node.for_each_read_of_elements([&](ValueId value) { readers_[value].push_back(&node); });
    }
  }

  WEFT_COLD void run() {
    for (Node& node : program_.nodes) {
      const ValueId result = node.outputs[0];
      if (node.is_step() && !are_outputs_[result]) {
        if (node.is(attention_contract) && readers_[result].size() == 1 &&
            readers_[result][0]->is(permute_contract)) {
          node.memory_order = axes_of(*readers_[result][0]);
        }
        if (node.is(copy_contract) || node.is(permute_contract)) {
          make_view_if_free(node);
        }
      }
      for (const ValueId value : node.outputs) {
        if (value != absent_value && !are_outputs_[value]) {
          orders_[value] = order_of(node, value);
        }
      }
    }
  }

 private:
  /// A dense tensor's axes, outermost first. None if its strides could be anything.
  using Order = std::optional<Dims>;

  [[nodiscard]] Dims plain_order(ValueId value) const {
    Dims order;
    while (order.rank() < program_.values[value].desc.rank()) {
      order.push_back(order.rank());
    }
    return order;
  }

  /// For each axis of a copy's or a permute's result, the input's.
  [[nodiscard]] Dims axes_of(const Node& node) const {
    Dims axes = plain_order(node.outputs[0]);
    Operand input = program_.values[node.outputs[0]];  // Only its rank counts.
    for (int axis = 0; node.attributes.data() != nullptr && axis < axes.rank(); ++axis) {
      axes[axis] = permuted_axis({{&input, 1}, {}, node.attributes.data()}, axis);
    }
    return axes;
  }

  [[nodiscard]] Order order_as_view(const Node& node) const {
    Order order = orders_[node.inputs[0].value];
    const Dims axes = axes_of(node);
    for (int place = 0; order && place < axes.rank(); ++place) {
      (*order)[place] = std::ranges::find(axes, (*order)[place]) - axes.begin();
    }
    return order;
  }

  [[nodiscard]] Order order_of(const Node& node, ValueId value) const {
    if (node.is(same_view) || node.is(permuted_view)) {
      return order_as_view(node);
    }
    if (node.is_view()) {
      // weft's other views keep a contiguous input contiguous. A user's may do anything.
      const ValueId input = node.inputs[0].value;
      if (node.is(expand_view) || node.is(einsum_permute_view) ||
          graph_.model->families.find(*node.op.contract) == nullptr ||
          orders_[input] != plain_order(input)) {
        return {};
      }
    }
    return value == node.outputs[0] && node.memory_order.rank() != 0 ? node.memory_order
                                                                     : plain_order(value);
  }

  void make_view_if_free(Node& node) const {
    const ValueId result = node.outputs[0];
    const Order order = order_as_view(node);
    const Dims wanted = node.memory_order.rank() != 0 ? node.memory_order : plain_order(result);
    const auto takes_strides = [&](const Node* reader) {
      const bool has_lines = order && order->rank() > 1 && order->end()[-1] >= order->rank() - 2;
      const bool is_factor = reader->is(matmul_contract) && reader->inputs[2].value != result &&
                             reader->inputs[3].value != result;
      return (is_factor && has_lines) || reader->is(attention_contract) ||
             reader->is(copy_contract) || reader->is(permute_contract);
    };
    if (order == wanted || std::ranges::all_of(readers_[result], takes_strides)) {
      node.op = {node.is(copy_contract) ? &same_view : &permuted_view};
      node.memory_order = {};
    }
  }

  const Graph& graph_;
  Program& program_;
  std::vector<bool> are_outputs_;
  std::vector<std::vector<const Node*>> readers_;  // Of its elements.
  std::vector<Order> orders_;
};

}  // namespace weft::detail
