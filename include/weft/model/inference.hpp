// Works out each value's descriptor, node by node. Early nodes are run on the way, because the
// settings of later ones may be among their results.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <weft/model/graph.hpp>
#include <weft/registry/launch.hpp>

namespace weft::detail {

/// Nodes, and their values' descriptors for some inputs. Those are absent while a model is loaded.
struct Program {
  std::vector<Node> nodes;
  std::vector<Operand> values;
};

/// The same elements, with the axes lying in memory in this order.
inline TensorDesc in_memory_order(const TensorDesc& desc, const Dims& order) {
  Strides strides = desc.shape();
  Index stride = 1;
  for (int place = order.rank() - 1; place >= 0; --place) {
    const int axis = checked_axis("layout", order[place], desc);
    strides[axis] = stride;
    stride *= larger(desc.size(axis), 1);
  }
  return {desc.dtype(), desc.shape(), strides};
}

/// A node's inputs, as its contract sees them.
class NodeProblem {
 public:
  NodeProblem(const Node& node, std::span<const Operand> values)
      : node_{node}, problem_{{inputs_, node.inputs.size()}, {}, node.attributes.data()} {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const auto& [value, constant] = node.inputs[i];
      inputs_[i] = constant != nullptr ? constant->operand() : values[value];
    }
  }
  NodeProblem(const NodeProblem&) = delete;
  NodeProblem& operator=(const NodeProblem&) = delete;

  /// A view comes with its input's address.
  [[nodiscard]] Operand infer(std::size_t output) const {
    Operand result = infer_output(*node_.op.contract, problem_, output);
    if (node_.guard != nullptr) {
      node_.guard(problem_);
    }
    if (output == 0 && node_.memory_order.rank() != 0) {
      result.desc = in_memory_order(result.desc, node_.memory_order);
    }
    result.data = node_.is_view ? inputs_[0].data : nullptr;
    return result;
  }

  /// Into the addresses that its outputs have among `values`.
  void run(const Context& context, std::span<const Operand> values) {
    Operand outputs[max_operands];
    for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
      outputs[i] = values[node_.outputs[i]];
    }
    for (Operand& input : problem_.inputs) {
      input.is_constant = false;  // Nothing is packed for one run.
    }
    call_once(context, node_.op, problem_.attribute_data, problem_.inputs,
              {outputs, node_.outputs.size()});
  }

 private:
  const Node& node_;
  Operand inputs_[max_operands];
  Problem problem_;
};

/// It allocates only if an early result is larger than it has ever been.
class Inference {
 public:
  std::vector<Operand> values;  ///< Early ones have their elements.

  Inference(std::size_t count, const Limits& limits, Allocator* allocator = nullptr)
      : values(count), limit_{smaller(limits.planned_bytes, largest_size)} {
    buffers_.reserve(count);
    while (buffers_.size() < count) {
      buffers_.emplace_back(allocator);
    }
  }

  [[nodiscard]] Index early_bytes() const { return early_bytes_; }

  /// The values that the node reads have been set.
  void infer(Node& node) {
    within({node.label}, [&] {
      for (const auto& [setting, value] : node.settings) {
        node.apply(*setting, {values[value].data, values[value].desc});
      }
      NodeProblem problem{node, values};
      const bool runs = node.is_early && !node.is_view;
      for (std::size_t i = 0; i < node.outputs.size(); ++i) {
        if (const ValueId value = node.outputs[i]; value != absent_value) {
          values[value] = problem.infer(i);
          values[value].data = runs ? room_for(value) : values[value].data;
        }
      }
      if (runs) {
        problem.run(*context_, values);
      }
    });
  }

 private:
  void* room_for(ValueId value) {
    Buffer& buffer = buffers_[value];
    const Index growth = larger(0, values[value].desc.bytes() - static_cast<Index>(buffer.size()));
    check_limit("planned bytes", early_bytes_ + growth, "planned_bytes", limit_);
    buffer.reserve(values[value].desc.bytes());
    early_bytes_ += growth;
    return buffer.data();
  }

  Index limit_;
  Index early_bytes_ = 0;
  std::vector<Buffer> buffers_;
  std::unique_ptr<Context> context_ = std::make_unique<Context>();
};

}  // namespace weft::detail
