// Turns a model's checked files into a Graph.
#pragma once

#include <algorithm>
#include <iterator>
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
      Node node;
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

  /// A value or a weight.
  struct Source {
    ValueId value = absent_value;
    InputView weight = {};
  };

  Source source_of(std::string_view name) {
    const auto weight = weights_.find(name);
    return weight != weights_.end() ? Source{.weight = weight->second} : Source{value(name)};
  }

  void translate(const Manifest::Node& given, Node node) {
    NamedAttributes named = resolve_tensors(given.attributes);
    std::vector<Source> inputs;
    std::vector<ValueId> outputs;
    std::ranges::transform(given.inputs, std::back_inserter(inputs),
                           [&](const auto& name) { return source_of(name); });
    std::ranges::transform(given.outputs, std::back_inserter(outputs),
                           [&](const auto& name) { return value(name); });

    const auto own = std::ranges::find_if(
        own_, [&](const Operator& op) { return given.op == op.contract->name; });
    if (own != own_.end()) {
      const bool takes_names = own->contract->attributes == &attribute_type<NamedAttributes>;
      if (!takes_names && !named.values.empty()) {
        fail({"it has attributes, but its contract does not take NamedAttributes"});
      }
      node.op = *own;
      node.attributes = {own->contract->attributes, takes_names ? &named : nullptr};
      add_node(node, inputs, outputs);
      return;
    }

    const OnnxOperator& entry = find_onnx_operator(given.op);
    if (inputs.size() > entry.most_inputs) {
      fail({"it has ", inputs.size(), " inputs, but takes at most ", entry.most_inputs});
    }
    for (const auto& [name, unused] : named.values) {
      if (!entry.takes(name)) {
        fail({"unknown attribute \"", name, "\""});
      }
    }
    node.op.contract = entry.contract;
    node.late = take_settings(entry, inputs, named);
    node.share.outputs = std::ssize(outputs);
    const auto add = [&](std::span<const Source> some_inputs,
                         std::span<const ValueId> some_outputs) {
      Node& added = add_node(node, some_inputs, some_outputs);
      added.attributes = entry.read != nullptr && node.late == nullptr
                             ? entry.read(named, added)
                             : Attributes{entry.contract->attributes, nullptr};
      added.op = *std::ranges::find(builtin_, added.op.contract, &Operator::contract);
    };
    if (entry.most_inputs == any_number) {
      combine_inputs(*entry.contract, inputs, add);
    }
    std::span<const ValueId> rest{outputs};
    for (; entry.contract == &split_contract && rest.size() > max_operands;
         node.share.first += max_operands) {
      add(inputs, rest.first(max_operands));
      rest = rest.subspan(max_operands);
    }
    add(inputs, rest);
  }

  /// Moves the inputs that are settings to the attributes. Null unless some are not weights.
  std::shared_ptr<const LateAttributes> take_settings(const OnnxOperator& entry,
                                                      std::vector<Source>& inputs,
                                                      NamedAttributes& named) {
    LateAttributes late{entry.read, {}, {}};
    std::vector<Source> operands;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string name{i < std::size(entry.settings) ? entry.settings[i] : ""};
      if (name.empty()) {
        operands.push_back(inputs[i]);
      } else if (inputs[i].weight.desc().present()) {
        count_attribute(inputs[i].weight);
        named.values[name] = read_setting(name, inputs[i].weight);
      } else if (std::ranges::find(graph_.inputs, inputs[i].value) != graph_.inputs.end()) {
        late.settings.emplace_back(name, inputs[i].value);
      } else if (inputs[i].value != absent_value) {
        fail({"input ", name, " must be a weight or an input of the model, not a node's result"});
      }
    }
    inputs = operands;
    if (late.settings.empty()) {
      return nullptr;
    }
    graph_.is_shaped_by_inputs = true;
    late.named = named;
    return std::make_shared<LateAttributes>(std::move(late));
  }

  /// For an operator of any number of inputs: adds a tree of nodes until one can take the rest.
  template <class Add>
  void combine_inputs(const Contract& contract, std::vector<Source>& inputs, const Add& add) {
    const std::size_t most = parameter_count(contract.inputs);
    if (inputs.size() == 1 && most == 2) {
      inputs.push_back(inputs[0]);  // The larger of x and x.
    }
    while (inputs.size() > most) {
      std::vector<Source> fewer;
      std::span<const Source> rest{inputs};
      for (; rest.size() >= most; rest = rest.subspan(most)) {
        const ValueId result = graph_.value_count++;
        add(rest.first(most), {&result, 1});
        fewer.push_back({result});
      }
      fewer.insert(fewer.end(), rest.begin(), rest.end());
      inputs = fewer;
    }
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

  Node& add_node(const Node& like, std::span<const Source> inputs,
                 std::span<const ValueId> outputs) {
    Node& node = graph_.nodes.emplace_back(like);
    const Contract& contract = *node.op.contract;
    check_operand_counts(contract, inputs.size(), outputs.size());
    for (const auto& [input, weight] : inputs) {
      node.inputs.push_back(input);
      node.constants.push_back(weight.desc().present() ? std::make_shared<Constant>(weight)
                                                       : nullptr);
    }
    node.inputs.resize(parameter_count(contract.inputs), absent_value);
    node.constants.resize(node.inputs.size());
    node.outputs.assign(outputs.begin(), outputs.end());
    node.outputs.resize(parameter_count(contract.outputs), absent_value);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == absent_value && !contract.outputs[i].optional) {
        fail({"output ", contract.outputs[i].name, " is missing"});
      }
    }
    return node;
  }

  void count_attribute(const InputView& tensor) {
    attribute_bytes_ += tensor.count() * Index{sizeof(double)};
    check_limit("attribute bytes", attribute_bytes_, "planned_bytes", graph_.limits.planned_bytes);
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
      count_attribute(weight->second);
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
