// Computes in FP32 the nodes of f16 or bf16 whose fast kernels take only that, such as
// convolutions.
//
//   as written   x --> Conv --> BatchNorm --> Relu --> Flatten
//   widened      x --> Cast --> Conv --> BatchNorm --> Relu --> Cast --> Flatten
//
// The widening carries on through the nodes that a convolutional network has between such nodes, so
// the later passes see what they would in an FP32 model. A value is rounded only for a node that is
// not widened, or as an output. Weights are converted here, once.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include <weft/graph/element_types.hpp>
#include <weft/graph/passes/keep_channels_last.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/registry/context.hpp>

namespace weft::detail {

class HalfWidener {
 public:
  /// Whether a node is to be left for a kernel that the user has brought.
  using Exemption = std::function<bool(const Node& node)>;

  /// `types` has each value's, or none where that is not known. The new values' are appended.
  HalfWidener(const Graph& graph, std::vector<DType>& types, Budget& budget, Exemption is_exempt)
      : graph_{graph},
        cast_{graph.model->families.find(cast_contract)},
        types_{types},
        budget_{budget},
        is_exempt_{std::move(is_exempt)},
        forms_(types.size()) {}

  /// Gives the value that each new one is the wide form of.
  WEFT_COLD std::vector<ValueId> run(std::vector<Node>& nodes) && {
    if (cast_ == nullptr || std::ranges::none_of(nodes, [&](auto& node) { return asks(node); })) {
      return {};
    }
    for (Node& node : nodes) {
      for (const ValueId value : node.outputs) {
        forms_[value].is_plan_time = node.is_plan_time;
      }
      if (asks(node) || follows(node)) {
        add_widened(std::move(node));
        continue;
      }
      if (node.is(shape_contract) && is_made_wide(node.inputs[0])) {
        node.inputs[0].value = forms_[node.inputs[0].value].wide;
      }
      nodes_.push_back(std::move(node));
    }
    drop_unread_roundings();
    nodes = std::move(nodes_);
    return std::move(originals_);
  }

 private:
  /// Of one of the graph's own values.
  struct Forms {
    ValueId wide = absent_value;
    bool is_made_wide = false;  // Whether that is where it comes from, and not a cast of it.
    bool is_plan_time = false;
  };

  [[nodiscard]] DType type_of(const NodeInput& input) const {
    return input.constant != nullptr ? input.constant->operand().desc.dtype() : types_[input.value];
  }

  [[nodiscard]] bool is_made_wide(const NodeInput& input) const {
    return forms_[input.value].is_made_wide;
  }

  /// Another session's kernel may have packed a weight, and let go of its elements.
  [[nodiscard]] bool can_widen(const Node& node) const {
    return !node.decides_shapes && std::ranges::all_of(node.inputs, [&](const NodeInput& input) {
      if (input.constant == nullptr) {
        return !input.present() || type_of(input) != DType::none;
      }
      const Operand weight = input.constant->operand();
      return weight.data != nullptr || weight.desc.count() == 0;
    });
  }

  [[nodiscard]] WEFT_COLD bool asks(const Node& node) const {
    return node.op.contract->types.widens_halves &&
           std::ranges::any_of(node.inputs,
                               [&](auto& input) { return is_half_type(type_of(input)); }) &&
           can_widen(node) && !is_exempt_(node);
  }

  [[nodiscard]] WEFT_COLD bool follows(const Node& node) const {
    return std::ranges::any_of(node.inputs, [&](auto& input) { return is_made_wide(input); }) &&
           !node.op.contract->types.widens_halves && works_on_any_order(node) &&
           is_half_type(types_[node.outputs[0]]) && can_widen(node);
  }

  WEFT_COLD void add_widened(Node node) {
    std::vector<DType> input_types;
    for (NodeInput& input : node.inputs) {
      if (is_half_type(type_of(input))) {
        input = widened(input, node.label);
      }
      input_types.push_back(type_of(input));
    }
    std::vector<Node> roundings;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId value = node.outputs[i];
      // An attribute may ask for a half type, whatever the inputs are.
      if (is_half_type(types_[value]) &&
          !is_half_type(output_type(*node.op.contract, input_types, node.attributes.data(), i))) {
        node.outputs[i] = add_wide_form(value);
        forms_[value].is_made_wide = true;
        roundings.push_back(cast({node.outputs[i]}, value, node.label, node.is_plan_time));
      }
    }
    nodes_.push_back(std::move(node));
    for (Node& rounding : roundings) {
      nodes_.push_back(std::move(rounding));
    }
  }

  WEFT_COLD NodeInput widened(const NodeInput& input, const NodeLabel& label) {
    if (input.constant != nullptr) {
      return {.constant = converted(input.constant)};
    }
    const Forms& forms = forms_[input.value];
    if (forms.wide == absent_value) {
      nodes_.push_back(cast(input, add_wide_form(input.value), label, forms.is_plan_time));
    }
    return {forms.wide};
  }

  /// The uses of one weight share its converted elements.
  WEFT_COLD SharedConstant converted(const SharedConstant& weight) {
    const Operand half = weight->operand();
    auto& [original, wide] = weights_[half.data];
    if (original == nullptr || original->operand().desc != half.desc) {
      budget_.spend("widening weights", 2 * static_cast<double>(half.desc.count()));
      original = weight;
      wide = blank_constant({DType::f32, half.desc.shape()});
      const CastAttributes attributes{DType::f32};
      Operand from[] = {InputView{half.data, half.desc}};
      Operand to[] = {InputView{wide->source().data(), wide_desc(half.desc)}};
      call_once(Context{}, *cast_, &attributes, from, to);
    }
    return wide->viewed_as(wide_desc(half.desc));
  }

  static TensorDesc wide_desc(const TensorDesc& half) {
    return {DType::f32, half.shape(), half.layout()};
  }

  ValueId add_wide_form(ValueId value) {
    forms_[value].wide = types_.size();
    types_.push_back(DType::f32);
    originals_.push_back(value);
    return forms_[value].wide;
  }

  [[nodiscard]] WEFT_COLD Node cast(const NodeInput& from, ValueId to, const NodeLabel& label,
                                    bool is_plan_time) const {
    Node node{*cast_, CastAttributes{types_[to]}, {from}, {to}};
    node.label = label;
    node.is_plan_time = is_plan_time;
    return node;
  }

  WEFT_COLD void drop_unread_roundings() {
    std::vector<bool> is_read = graph_.are_outputs(types_.size());
    for (const Node& node : nodes_) {
      node.for_each_read([&](ValueId value) { is_read[value] = true; });
    }
    std::erase_if(nodes_, [&](const Node& node) {
      const ValueId value = node.outputs.empty() ? absent_value : node.outputs[0];
      return value < forms_.size() && forms_[value].is_made_wide && !is_read[value];
    });
  }

  const Graph& graph_;
  const Operator* cast_;  // Null if the program lacks its family.
  std::vector<DType>& types_;
  Budget& budget_;
  Exemption is_exempt_;
  std::vector<Forms> forms_;
  std::vector<ValueId> originals_;
  std::vector<Node> nodes_;
  std::map<const void*, std::pair<SharedConstant, SharedConstant>> weights_;
};

/// When a model from ONNX is loaded. If the context has changed an operator's kernels, its nodes
/// are left until a session is prepared.
WEFT_COLD inline void widen_halves(Graph& graph, std::vector<DType>& types, const Context* context,
                                   Budget& budget) {
  const auto is_exempt = [&](const Node& node) {
    return context != nullptr && context->registry().has_changed(node.op);
  };
  HalfWidener{graph, types, budget, is_exempt}.run(graph.nodes);
  graph.value_count = types.size();
}

/// When a session is prepared, for the nodes that are left. By now all types are known, and so are
/// the kernels of the user's and of a device.
WEFT_COLD inline void widen_halves(const Graph& graph, Program& program, const Context& context) {
  const auto is_exempt = [&](const Node& node) {
    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
    inputs.reserve(node.inputs.size());
    outputs.reserve(node.outputs.size());
    for (const auto& [value, constant] : node.inputs) {
      inputs.push_back(constant != nullptr ? constant->operand() : program.values[value]);
    }
    for (const ValueId value : node.outputs) {
      outputs.push_back(program.values[value]);
    }
    const Problem problem{inputs, outputs, node.attributes.data()};
    return std::ranges::any_of(context.registry().kernels(node.op), [&](const Kernel& kernel) {
      const std::string_view backend = kernel.backend;
      return backend != "cpu" && backend != "reference" && kernel.unavailable == nullptr &&
             (kernel.declines == nullptr || kernel.declines(problem) == nullptr);
    });
  };
  std::vector<DType> types;
  types.reserve(program.values.size());
  for (const Operand& value : program.values) {
    types.push_back(value.desc.dtype());
  }
  Budget budget{*graph.model};
  for (const ValueId value : HalfWidener{graph, types, budget, is_exempt}.run(program.nodes)) {
    const TensorDesc half = program.values[value].desc;
    program.values.emplace_back(TensorDesc{DType::f32, half.shape(), half.layout()});
  }
}

}  // namespace weft::detail
