// Turns a model's checked files into a Graph.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>

#include <weft/core/values.hpp>
#include <weft/io/reader.hpp>
#include <weft/model/onnx_table.hpp>
#include <weft/model/symbols.hpp>

namespace weft::detail {

class GraphBuilder {
 public:
  /// `operators` are the users' own, then the built-in ones.
  static std::shared_ptr<const Graph> build(ModelFiles files, const Limits& limits,
                                            std::span<const Operator> operators,
                                            std::size_t users) {
    auto graph = std::make_shared<Graph>();
    graph->manifest = std::move(files.manifest);
    graph->payload = std::move(files.payload);
    graph->limits = limits;
    GraphBuilder{*graph, operators, users}.add_all();

    check_shapes(*graph);
    return graph;
  }

 private:
  GraphBuilder(Graph& graph, std::span<const Operator> operators, std::size_t users)
      : graph_{graph}, own_{operators.first(users)}, builtin_{operators.subspan(users)} {}

  void add_all() {
    const Manifest& manifest = graph_.manifest;
    for (const Manifest::Weight& weight : manifest.tensors) {
      weights_[weight.name] = view_of(weight);
    }
    for (const Port& input : manifest.inputs) {
      graph_.inputs.push_back(value(input.name));
    }
    for (std::size_t i = 0; i < manifest.nodes.size(); ++i) {
      Node& node = graph_.nodes.emplace_back();
      node.label = describe_node(manifest.nodes[i], i);
      within({node.label}, [&] { translate(manifest.nodes[i], node); });
    }
    for (const Port& output : manifest.outputs) {
      graph_.outputs.push_back(value(output.name));
    }
  }

  InputView view_of(const Manifest::Weight& weight) {
    const std::uint8_t* bytes = graph_.payload.data() + weight.offset;
    if (weight.offset % size_of(weight.desc.dtype()) == 0) {
      return {bytes, weight.desc};
    }
    AnyTensor& copy = graph_.realigned.emplace_back(weight.desc);
    std::memcpy(copy.data(), bytes, static_cast<std::size_t>(weight.desc.bytes()));
    return copy;
  }

  ValueId value(std::string_view name) {
    if (name.empty()) {
      return absent_value;
    }
    const auto [entry, added] = values_.try_emplace(name, graph_.value_count);
    graph_.value_count += added ? 1 : 0;
    return entry->second;
  }

  void translate(const Manifest::Node& source, Node& node) {
    const NamedAttributes named = resolve_tensors(source.attributes);
    const auto own = std::ranges::find_if(
        own_, [&](const Operator& op) { return source.op == op.contract->name; });
    if (own != own_.end()) {
      node.op = *own;
      connect(source, node);
      const bool takes_names = own->contract->attributes == &attribute_type<NamedAttributes>;
      if (!takes_names && !named.values.empty()) {
        fail({"it has attributes, but its contract does not take NamedAttributes"});
      }
      node.attributes = {own->contract->attributes, takes_names ? &named : nullptr};
      return;
    }

    const OnnxOperator& entry = find_onnx_operator(source.op);
    if (source.inputs.size() > entry.most_inputs) {
      fail({"it has ", source.inputs.size(), " inputs, but takes at most ", entry.most_inputs});
    }
    for (const auto& [name, unused] : named.values) {
      if (name.empty() || std::ranges::find(entry.attributes, name) == std::end(entry.attributes)) {
        fail({"unknown attribute \"", name, "\""});
      }
    }
    node.op = *std::ranges::find(builtin_, entry.contract, &Operator::contract);
    connect(source, node);
    node.attributes = entry.read != nullptr ? entry.read(named, node)
                                            : Attributes{entry.contract->attributes, nullptr};
  }

  static const OnnxOperator& find_onnx_operator(std::string_view name) {
    const auto* entry = std::ranges::find(onnx_operators, name, &OnnxOperator::name);
    if (entry == std::end(onnx_operators)) {
      std::string known;
      for (const OnnxOperator& other : onnx_operators) {
        append(known, {known.empty() ? "" : ", ", other.name});
      }
      fail({"unknown operator; weft has ", known});
    }
    return *entry;
  }

  void connect(const Manifest::Node& source, Node& node) {
    const Contract& contract = *node.op.contract;
    check_operand_counts(contract, source.inputs.size(), source.outputs.size());
    node.inputs.resize(parameter_count(contract.inputs), absent_value);
    node.outputs.resize(parameter_count(contract.outputs), absent_value);
    node.constants.resize(node.inputs.size());
    for (std::size_t i = 0; i < source.inputs.size(); ++i) {
      if (const auto weight = weights_.find(source.inputs[i]); weight != weights_.end()) {
        node.constants[i] = std::make_shared<Constant>(weight->second);
      } else {
        node.inputs[i] = value(source.inputs[i]);
      }
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      node.outputs[i] = i < source.outputs.size() ? value(source.outputs[i]) : absent_value;
      if (node.outputs[i] == absent_value && !contract.outputs[i].optional) {
        fail({"output ", contract.outputs[i].name, " is missing"});
      }
    }
  }

  /// A tensor of rank 0 becomes one number, and any other a list.
  NamedAttributes resolve_tensors(NamedAttributes named) {
    for (auto& [name, held] : named.values) {
      const auto* reference = std::get_if<TensorAttribute>(&held);
      if (reference == nullptr) {
        continue;
      }
      const auto weight = weights_.find(reference->tensor);
      if (weight == weights_.end()) {
        fail({"attribute ", name, " names the tensor \"", reference->tensor,
              "\", which does not exist"});
      }
      attribute_bytes_ += weight->second.count() * Index{sizeof(double)};
      check_limit("attribute bytes", attribute_bytes_, "planned_bytes",
                  graph_.limits.planned_bytes);
      held = attribute_from(weight->second);
    }
    return named;
  }

  static NamedAttributes::Value attribute_from(const InputView& tensor) {
    const auto one_or_all = [&](auto list) -> NamedAttributes::Value {
      return tensor.desc().rank() == 0 ? NamedAttributes::Value{list[0]} : std::move(list);
    };
    if (tensor.desc().dtype() == DType::i64) {
      const auto* first = static_cast<const Index*>(tensor.data());
      return one_or_all(std::vector<Index>(first, first + tensor.count()));
    }
    const std::vector<double> numbers = values_of(tensor);
    return is_floating(tensor.desc().dtype())
               ? one_or_all(numbers)
               : one_or_all(std::vector<Index>(numbers.begin(), numbers.end()));
  }

  Graph& graph_;
  std::span<const Operator> own_;
  std::span<const Operator> builtin_;
  std::unordered_map<std::string_view, InputView> weights_;
  std::unordered_map<std::string_view, ValueId> values_;
  Index attribute_bytes_ = 0;
};

}  // namespace weft::detail
