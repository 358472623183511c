// A dry run of building a model's graph, which goes on after a node that is refused.
//
// It reads each node and expands each composition as the builder will, but keeps only the element
// type of each value. So it finds unknown operators, attributes and names, and the types that an
// operator lacks, in subgraphs too and whatever the shapes are. A value whose type is not known is
// not checked, and so one fault is not reported again at every node after it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/formats/obstacles.hpp>
#include <weft/formats/opsets.hpp>
#include <weft/graph/element_types.hpp>
#include <weft/graph/node_forms.hpp>
#include <weft/graph/options.hpp>
#include <weft/io/stored_model.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/context.hpp>
#include <weft/registry/expander.hpp>

namespace weft::detail {

class Survey final : public Expander {
 public:
  Obstacles obstacles;

  /// It reads the weights where they are, and must not outlive them.
  WEFT_COLD Survey(const Families& builtin, const StoredModel& stored, const LoadOptions& options)
      : Expander{builtin, options.context != nullptr ? options.context->registry().operators()
                                                     : std::vector<Operator>{}},
        model_{{}, options.limits, builtin, smaller(options.limits.constant_work, largest_size)} {
    for (std::size_t i = 0; i < stored.weights.size(); ++i) {
      const Manifest::Weight& weight = stored.manifest.tensors[i];
      const InputView view{stored.weights[i].get(), weight.desc};
      define(weight.name, value_for(weight.desc.dtype(), std::make_shared<Constant>(view)));
      allow_for_weight(model_, weight.desc);
    }
  }

  /// For attributes, which may name weights.
  [[nodiscard]] AttributeReader reader_of(const Manifest::Node& node,
                                          std::span<const Value> inputs = {}) {
    return {node, inputs, values_, budget_, true};
  }

  WEFT_COLD void run(const StoredModel& stored) {
    const Manifest& manifest = stored.manifest;
    for (const std::string& problem : stored.problems) {
      obstacles.add_located(problem);
    }
    for (const Port& input : manifest.inputs) {
      if (input.dtype == DType::none && stored.problems.empty()) {
        obstacles.add(
            join({"input \"", abridged(input.name), "\" has none of weft's element types"}));
      }
    }
    visit_graph(manifest.inputs, manifest.nodes, manifest.outputs);
  }

 private:
  WEFT_COLD Value value_for(DType type, SharedConstant elements = nullptr) {
    values_.all.push_back({.constant = std::move(elements)});
    types_.push_back(type);
    return {this, types_.size() - 1};
  }

  /// It may hide a name of the graphs around this one.
  WEFT_COLD void define(const std::string& name, Value value) {
    Value& named = values_.named[name];
    if (named.present() && scopes_[named.number] == depth_) {
      obstacles.add(join({"the name \"", abridged(name), "\" is defined twice"}));
    }
    if (depth_ > 0) {
      hidden_.emplace_back(&named, named);
    }
    // A composition may give a value that has a name already, perhaps in another graph.
    named = value_for(types_[value.number], values_.all[value.number].constant);
    scopes_.resize(types_.size(), depth_);
  }

  [[nodiscard]] WEFT_COLD Value find(const std::string& name) const {
    const auto found = values_.named.find(name);
    return found != values_.named.end() ? found->second : Value{};
  }

  WEFT_COLD void visit_graph(const std::vector<Port>& inputs,
                             const std::vector<Manifest::Node>& nodes,
                             const std::vector<Port>& outputs) {
    for (const Port& input : inputs) {
      define(input.name, value_for(input.is_tensor() ? input.dtype : DType::none));
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      visit_node(nodes[i], i);
    }
    for (const Port& output : outputs) {
      if (!find(output.name).present()) {
        obstacles.add(join({"output \"", abridged(output.name), "\" is not defined"}));
      }
    }
  }

  WEFT_COLD void visit_subgraph(const Manifest::Graph& graph) {
    const std::size_t outside = hidden_.size();
    ++depth_;
    visit_graph(graph.inputs, graph.nodes, graph.outputs);
    --depth_;
    for (; hidden_.size() > outside; hidden_.pop_back()) {
      *hidden_.back().first = hidden_.back().second;
    }
  }

  WEFT_COLD void visit_node(const Manifest::Node& node, std::size_t index) {
    std::vector<Value> results;
    const Operator* op = operator_for(node, own(), families());
    const Index newest = newest_opset(node.domain);
    if (newest != 0 && node.opset > newest) {
      obstacles.add(
          join({"opset ", node.opset, " of ", node.domain.empty() ? "ai.onnx" : node.domain,
                " is newer than weft knows: its newest is ", newest}));
    }
    if (op == nullptr) {
      if (known_.empty()) {
        known_ = join({"; this program has ", list_node_operators(families().operators())});
      }
      obstacles.add(node, index, "unknown operator", node.opset == 0 ? known_ : std::string_view{});
    } else if (emitted_ / operators_per_node <= model_.limits.nodes) {
      try {
        results = expand_node(*op, node);
      } catch (const Error& error) {
        obstacles.add(node, index, error.what());
      }
    }
    for (const Manifest::Graph& graph : node.graphs) {
      visit_subgraph(graph);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) {
        const bool is_made = i < results.size() && results[i].present();
        define(node.outputs[i], is_made ? results[i] : value_for(DType::none));
      }
    }
  }

  /// It gives nothing for a node with graphs, which only the builder can read.
  WEFT_COLD std::vector<Value> expand_node(const Operator& op, const Manifest::Node& node) {
    std::vector<Value> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? Value{} : find(name));
      if (!name.empty() && !inputs.back().present()) {
        fail({"it reads \"", abridged(name), "\", which is not defined"});
      }
    }
    if (!node.graphs.empty()) {
      return {};
    }
    Composite use = read_node(*op.contract, node, inputs, reader_of(node, inputs));
    while (use.outputs > 0 && node.outputs[use.outputs - 1].empty()) {
      --use.outputs;
    }
    is_from_onnx_ = node.opset != 0;
    return expand(op, std::move(use), {});
  }

  WEFT_COLD Value constant(const InputView& elements) override {
    return value_for(elements.desc().dtype(), constant_of(AnyTensor{elements}).constant);
  }

  [[nodiscard]] DType type_of(Value value) const override {
    if (value.present() && value.owner != this) {
      fail({"a value is from another builder"});
    }
    return value.present() ? types_[value.number] : DType::none;
  }

  WEFT_COLD std::vector<Value> emit(const Operator& op, const Composite& use,
                                    const std::vector<bool>& wanted) override {
    check_limit("nodes, with those that this one becomes", ++emitted_ / operators_per_node, "nodes",
                model_.limits.nodes);
    const Contract& contract = *op.contract;
    const InputTypes inputs{*this, use};
    check_types(contract, inputs.types);
    // A program that writes its own manifests may also bring a kernel, when it prepares the model.
    if (is_from_onnx_ && !inputs.types.empty()) {
      const TypeSet widened =
          contract.types.widens_halves ? only(DType::f16) | only(DType::bf16) : 0;
      check_type(contract, 0, inputs.types[0], contract.types.with_kernels | widened);
    }
    if (&contract == &same_view) {
      return use.inputs;  // A weight stays one, as it does in the builder.
    }
    std::vector<Value> results;
    while (results.size() < wanted.size()) {
      results.push_back(value_for(inputs.of_output(contract, use, results.size())));
    }
    return results;
  }

  ModelInfo model_;  // Only its limits count.
  Budget budget_{model_};
  Index emitted_ = 0;
  bool is_from_onnx_ = false;  // Of the latest node.
  std::string known_;          // The program's operators, once they have been listed.

  ValueTable values_;
  std::vector<DType> types_;   // For each value.
  std::vector<Index> scopes_;  // For each value that has a name: the depth of its graph.
  Index depth_ = 0;
  /// What the names that subgraphs have defined stood for before, if anything.
  std::vector<std::pair<Value*, Value>> hidden_;
};

}  // namespace weft::detail
