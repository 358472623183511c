// A model as weft's own operators, connected by numbered values.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/node_label.hpp>
#include <weft/io/manifest.hpp>
#include <weft/registry/constant.hpp>
#include <weft/registry/families.hpp>

namespace weft::detail {

using ValueId = std::size_t;

/// Value 0 is the absent operand, so every operand has a value to look up.
inline constexpr ValueId absent_value = 0;

/// What a node reads: a value, a constant or nothing.
struct NodeInput {
  ValueId value = absent_value;
  SharedConstant constant = nullptr;

  [[nodiscard]] bool present() const { return value != absent_value || constant != nullptr; }
};

/// A constant that owns its elements.
inline NodeInput constant_of(AnyTensor tensor) {
  const auto owner = std::make_shared<AnyTensor>(std::move(tensor));
  return {.constant = std::make_shared<Constant>(*owner, owner)};
}

/// A constant whose elements are yet to be written. Large ones get huge pages, which are much
/// quicker to fill.
inline SharedConstant blank_constant(const TensorDesc& like) {
  const TensorDesc desc{like.dtype(), like.shape()};
  const auto owner = std::make_shared<Buffer>();
  owner->reserve(larger(desc.bytes(), 1));
  return std::make_shared<Constant>(InputView{owner->data(), desc}, owner);
}

struct SegmentedGraph;

/// A branch, or a loop's body. What it reads of the graphs around it are more inputs: of its own,
/// after the declared ones, and of its node, after the operands.
struct Subgraph {
  std::shared_ptr<const SegmentedGraph> graph;
  std::size_t first_capture;  ///< Among the node's inputs.
};

/// A node has every operand that its contract lists. It is one of four kinds:
///   - a view, whose result is its input's memory under another descriptor;
///   - a plan-time node, which depends on shapes alone, and runs when they change;
///   - a step, which runs in every run;
///   - an interpreted node, which runs between segments. Until the graph is cut, it is as a step.
struct Node {
  Operator op;
  Attributes attributes;
  std::vector<NodeInput> inputs;
  std::vector<ValueId> outputs;
  /// Those that are not constant. The others are among the attributes already.
  std::vector<std::pair<const ShapeOperand*, ValueId>> shape_operands;

  NodeLabel label;  ///< The manifest's nodes that it stands for.

  bool is_plan_time = false;
  bool decides_shapes = false;  ///< It runs at plan time because a shape operand needs its result.
  /// A plan-time node whose results' elements nothing reads. It is never computed.
  bool is_shape_only = false;
  /// Its first result's axes, outermost first, unless that is contiguous. A view that has them
  /// refuses shapes for which it would lie otherwise.
  Dims memory_order;
  /// Refuses shapes for which a fused node means something else than the nodes that it stands for.
  void (*guard)(const Problem& problem) = nullptr;

  std::vector<Subgraph> subgraphs;  ///< In the contract's order.

  Node() = default;
  WEFT_NOINLINE Node(const Operator& which, const Attributes& given, std::vector<NodeInput> read,
                     std::vector<ValueId> written = {})
      : op{which},
        attributes{checked_attributes(*op.contract, given)},
        inputs{std::move(read)},
        outputs{std::move(written)} {
    check_operand_counts(*op.contract, inputs.size(), outputs.size());
    inputs.resize(operand_count(op.contract->inputs, inputs.size()));
    outputs.resize(operand_count(op.contract->outputs, outputs.size()), absent_value);
  }

  // Every pass copies and moves nodes. Out of line, the code for that is compiled once.
  WEFT_NOINLINE Node(const Node&) = default;
  WEFT_NOINLINE Node(Node&&) noexcept = default;
  WEFT_NOINLINE Node& operator=(const Node&) = default;
  WEFT_NOINLINE Node& operator=(Node&&) noexcept = default;
  WEFT_NOINLINE ~Node() = default;

  [[nodiscard]] bool is(const Contract& contract) const { return op.contract == &contract; }
  [[nodiscard]] WEFT_NOINLINE bool is_among(
      std::initializer_list<const Contract*> contracts) const {
    return std::ranges::count(contracts, op.contract) != 0;
  }
  [[nodiscard]] bool is_view() const { return op.contract != nullptr && op.contract->is_view; }
  [[nodiscard]] bool is_interpreted() const { return op.contract->interpret != nullptr; }
  [[nodiscard]] bool is_step() const { return !is_view() && !is_plan_time; }

  /// A plan-time node that no shape needs is computed last, once the plan is known to fit.
  [[nodiscard]] bool waits_for_plan() const {
    return is_plan_time && !is_view() && !decides_shapes && !is_shape_only;
  }

  void keep_only_shapes() { is_plan_time = is_shape_only = true; }

  /// `T` must be the type that the contract names.
  template <class T>
  [[nodiscard]] T& attributes_as() {
    return *attributes.get_if<T>();
  }
  template <class T>
  [[nodiscard]] const T& attributes_as() const {
    return *static_cast<const T*>(attributes.data());
  }

  /// Whether the shape operand at this place among the node's inputs may differ from run to run.
  [[nodiscard]] bool computes_shape_operand(std::size_t position) const {
    return std::ranges::any_of(
        shape_operands, [&](const auto& operand) { return operand.first->position == position; });
  }

  /// Calls `visit(value)` for each value that it reads, as often as it does.
  template <class Visit>
  void for_each_read(const Visit& visit) const {
    for (const NodeInput& input : inputs) {
      if (input.value != absent_value) {
        visit(input.value);
      }
    }
    for (const auto& [operand, value] : shape_operands) {
      visit(value);
    }
  }

  /// The same, without those of which it reads only the shape.
  template <class Visit>
  void for_each_read_of_elements(const Visit& visit) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].value != absent_value && !is_shape_only &&
          parameter_of(op.contract->inputs, i).access != Access::shape) {
        visit(inputs[i].value);
      }
    }
    for (const auto& [operand, value] : shape_operands) {
      visit(value);
    }
  }
};

/// A pass drops a node by leaving an empty one in its place.
WEFT_COLD inline void erase_dropped(std::vector<Node>& nodes) {
  std::erase_if(nodes, [](const Node& node) { return node.op.contract == nullptr; });
}

/// An output that is bound to an input.
struct StateVariable {
  Port past;
  Port present;
  bool is_cache = false;  ///< Whether a run only appends to it.
  int axis = 0;           ///< If so, along this.

  /// A cache like this, but of another length, as it lies in memory that has room for `capacity`.
  [[nodiscard]] TensorDesc cut(const TensorDesc& like, Index length, Index capacity) const {
    const int along = checked_axis("append_to_cache", axis, like);
    Shape shape = like.shape();
    shape[along] = capacity;
    const TensorDesc whole{like.dtype(), shape};
    shape[along] = length;
    return {like.dtype(), shape, whole.strides()};
  }
};

/// What the segments of a model, or of one of its subgraphs, share.
struct ModelInfo {
  Manifest manifest;
  Limits limits;
  Families families;
  Index work_limit = 0;  ///< Limits::constant_work, and what the weights add to it.

  /// Whether nothing can be planned before a run, as when a shape depends on an input's elements.
  bool is_shaped_by_data = false;

  /// Their inputs and outputs are the graph's last, and are not in the manifest.
  std::vector<StateVariable> state = {};
  Index state_capacity = 0;

  [[nodiscard]] Index capacity_for(Index asked) const {
    return asked != 0 ? asked : state_capacity;
  }

  /// Whether symbols, and what is declared of the outputs, are only hints.
  [[nodiscard]] bool has_hints() const { return !manifest.opsets.empty(); }
};

WEFT_COLD inline const Operator& copy_operator(const ModelInfo& model) {
  const Operator* copy = model.families.find("copy");
  if (copy == nullptr) {
    fail({"an output has to be copied, which needs the copy family"});
  }
  return *copy;
}

struct Graph {
  std::shared_ptr<const ModelInfo> model;

  std::size_t value_count = 1;
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  std::vector<Node> nodes = {};  ///< Each after those that it reads from.

  /// For each input, whether its elements decide a shape.
  std::vector<bool> shape_inputs = {};
  /// What the outputs are checked against. It is empty unless they go to the caller's tensors.
  std::vector<Port> declared_outputs = {};

  /// How many of the last outputs go to the session's state.
  [[nodiscard]] std::size_t state_outputs() const {
    return declared_outputs.empty() ? 0 : model->state.size();
  }

  /// Whether weft may run a node when it likes. A user's operator may do more than compute its
  /// result, and has its kernels only in the user's context.
  [[nodiscard]] bool is_pure(const Node& node) const {
    return node.is_view() ||
           (!node.is_interpreted() && model->families.find(*node.op.contract) != nullptr);
  }

  /// A step that copies `from` into a new value, for an output that no other step writes.
  [[nodiscard]] WEFT_COLD Node copy_for_output(NodeInput from) {
    return {copy_operator(*model), {}, {std::move(from)}, {value_count++}};
  }

  /// For each value.
  [[nodiscard]] std::vector<bool> are_outputs(std::size_t count) const {
    std::vector<bool> found(count);
    for (const ValueId output : outputs) {
      found[output] = true;
    }
    return found;
  }
};

}  // namespace weft::detail
