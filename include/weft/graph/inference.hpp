// Works out each value's descriptor, node by node. The nodes whose results are the shape operands
// of later ones are run on the way.
#pragma once

#include <span>
#include <vector>

#include <weft/graph/budget.hpp>
#include <weft/graph/graph.hpp>
#include <weft/registry/launch.hpp>

namespace weft::detail {

/// Nodes, and their values' descriptors for some inputs. Those are absent while a model is loaded.
struct Program {
  std::vector<Node> nodes;
  std::vector<Operand> values;
  std::span<const DType> types = {};  ///< What is known of the values until then.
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

/// An address that is not known yet stays null.
WEFT_INLINE void* offset_by(void* address, Index bytes) {
  return address == nullptr ? nullptr : static_cast<std::byte*>(address) + bytes;
}

/// A node's operands, as its contract sees them.
class NodeProblem {
 public:
  NodeProblem() = default;
  NodeProblem(const Node& node, std::span<const Operand> values) { set(node, values); }
  NodeProblem(const NodeProblem&) = delete;
  NodeProblem& operator=(const NodeProblem&) = delete;

  /// It allocates only for a node with more operands than any before.
  WEFT_NOINLINE void set(const Node& node, std::span<const Operand> values) {
    node_ = &node;
    if (const std::size_t count = node.inputs.size() + node.outputs.size();
        operands_.size() < count) {
      operands_.resize(count);
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const auto& [value, constant] = node.inputs[i];
      operands_[i] = constant != nullptr ? constant->operand() : values[value];
    }
    problem_ = {{operands_.data(), node.inputs.size()}, {}, node.attributes.data()};
  }

  /// A view comes with its input's address.
  [[nodiscard]] WEFT_NOINLINE Operand infer(std::size_t output) const {
    Operand result = infer_output(*node_->op.contract, problem_, output);
    if (node_->guard != nullptr) {
      node_->guard(problem_);
    }
    if (output == 0 && node_->memory_order.rank() != 0) {
      const TensorDesc ordered = in_memory_order(result.desc, node_->memory_order);
      if (!node_->is_view()) {
        result.desc = ordered;
      } else if (ordered.count() != 0 && !ordered.same_elements(result.desc)) {
        fail({"a view is ", result.desc, ", but its readers need ", ordered});
      }
    }
    result.data = node_->is_view() ? offset_by(operands_[0].data, view_offset()) : nullptr;
    return result;
  }

  /// In bytes. The node's result has been inferred.
  [[nodiscard]] Index view_offset() const {
    const auto offset = node_->op.contract->view_offset;
    return offset == nullptr ? 0 : offset(problem_) * size_of(problem_.input(0).dtype());
  }

  /// Sets its outputs' places among `values`.
  void infer_outputs(std::span<Operand> values) const {
    for (std::size_t i = 0; i < node_->outputs.size(); ++i) {
      if (const ValueId value = node_->outputs[i]; value != absent_value) {
        values[value] = infer(i);
      }
    }
  }

  /// Its outputs' descriptors are among `values`.
  [[nodiscard]] double work(std::span<const Operand> values) {
    return work_of(*node_->op.contract,
                   {problem_.inputs, outputs_among(values), problem_.attribute_data});
  }

  /// Into the addresses that its outputs have among `values`.
  void run(const Context& context, std::span<const Operand> values) {
    for (Operand& input : problem_.inputs) {
      input.is_constant = false;  // Nothing is packed for one run.
    }
    call_once(context, node_->op, problem_.attribute_data, problem_.inputs, outputs_among(values));
  }

 private:
  WEFT_NOINLINE std::span<Operand> outputs_among(std::span<const Operand> values) {
    const std::span outputs{operands_.data() + node_->inputs.size(), node_->outputs.size()};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = values[node_->outputs[i]];
    }
    return outputs;
  }

  const Node* node_ = nullptr;
  std::vector<Operand> operands_;  // The inputs, and then the outputs.
  Problem problem_;
};

/// It allocates only if a plan-time result is larger than it has ever been.
class Inference {
 public:
  std::vector<Operand> values;  ///< Plan-time ones have their elements, once they are computed.

  WEFT_COLD Inference(std::size_t count, const ModelInfo& model, Allocator* allocator = nullptr,
                      Precision precision = Precision::standard)
      : values(count),
        limit_{smaller(model.limits.planned_bytes, largest_size)},
        has_budget_{!model.is_shaped_by_data},
        allocator_{allocator},
        context_{{.precision = precision}} {
    buffers_.reserve(count);
    while (buffers_.size() < count) {
      buffers_.emplace_back(allocator);
    }
  }

  /// The memory of the plan-time values.
  [[nodiscard]] Index bytes() const { return bytes_; }

  WEFT_COLD void release_memory() {
    for (Buffer& buffer : buffers_) {
      buffer = Buffer{allocator_};
    }
    bytes_ = 0;
  }

  /// What computing a plan-time value would add to that.
  [[nodiscard]] Index growth_for(ValueId value) const {
    return larger(0, values[value].desc.bytes() - static_cast<Index>(buffers_[value].size()));
  }

  /// The values that the node reads have been set. It is computed only if it decides shapes. In a
  /// model that is shaped by data, that is part of a run, and takes nothing from the budget.
  WEFT_NOINLINE void infer(Node& node, Budget& budget) {
    for (const auto& operand : node.shape_operands) {
      const Operand& given = values[operand.second];
      within({node.label}, [&] {
        apply_shape_operand(*operand.first, {given.data, given.desc}, node.attributes);
      });
    }
    infer_as_it_is(node, budget);
  }

  /// The same for a node that has no shape operands, or has them among its attributes already.
  WEFT_NOINLINE void infer_as_it_is(const Node& node, Budget& budget) {
    within({node.label}, [&] {
      problem_.set(node, values);
      problem_.infer_outputs(values);
      if (node.decides_shapes && !node.is_view()) {
        budget.spend("working out shapes", has_budget_ ? problem_.work(values) : 0);
        run(node);
      }
    });
  }

  /// Of the node that was inferred last.
  [[nodiscard]] Index view_offset() const { return problem_.view_offset(); }

  /// For the other plan-time nodes, which wait until the whole plan is known to fit its limit.
  void compute(const Node& node) {
    problem_.set(node, values);
    within({node.label}, [&] { run(node); });
  }

 private:
  WEFT_NOINLINE void run(const Node& node) {
    for (const ValueId value : node.outputs) {
      if (value != absent_value) {
        const Index growth = growth_for(value);
        check_limit("planned bytes", bytes_ + growth, "planned_bytes", limit_);
        buffers_[value].reserve(values[value].desc.bytes());
        bytes_ += growth;
        values[value].data = buffers_[value].data();
      }
    }
    problem_.run(context_, values);
  }

  Index limit_;
  bool has_budget_;
  Allocator* allocator_;
  Index bytes_ = 0;
  std::vector<Buffer> buffers_;
  NodeProblem problem_;
  Context context_;
};

}  // namespace weft::detail
