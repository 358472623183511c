// What a GraphBuilder holds: a graph so far, and the manifest that describes it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/element_types.hpp>
#include <weft/graph/node_forms.hpp>
#include <weft/graph/passes.hpp>
#include <weft/graph/passes/choose_logits.hpp>
#include <weft/graph/passes/keep_state.hpp>
#include <weft/graph/scope.hpp>
#include <weft/graph/segments.hpp>
#include <weft/graph/unfused_shapes.hpp>
#include <weft/ops/random/attributes.hpp>
#include <weft/registry/expander.hpp>

namespace weft::detail {

class GraphAssembler final : public Expander {
 public:
  /// `outer` is for a subgraph.
  WEFT_COLD GraphAssembler(const Families& builtin, const LoadOptions& options,
                           Scope* outer = nullptr)
      : Expander{builtin, options.context != nullptr ? options.context->registry().operators()
                                                     : std::vector<Operator>{}},
        options_{options},
        model_{new ModelInfo{
            {}, options.limits, builtin, smaller(options.limits.constant_work, largest_size)}},
        graph_{model_},
        scope_{graph_, outer},
        budgets_{std::make_shared<LoadBudgets>(*model_)} {}

  WEFT_COLD Value input(Port port) {
    const auto is_wrong = [](const Dimension& size) {
      return size.symbol.empty() && size.size < 0;
    };
    if (port.dtype == DType::none || (port.shape && (port.shape->size() > max_rank ||
                                                     std::ranges::any_of(*port.shape, is_wrong)))) {
      fail({"input \"", port.name, "\" is ", port, "; it needs a type, at most ", max_rank,
            " axes, and no negative size"});
    }
    model_->is_shaped_by_data = model_->is_shaped_by_data || !port.shape || !port.is_tensor();
    const Value value =
        scope_.add_input(port.name, port.is_tensor(), port.is_tensor() ? port.dtype : DType::none);
    manifest().inputs.push_back(std::move(port));
    return value;
  }

  WEFT_COLD static void check_weight(const TensorDesc& desc) {
    if (!desc.present() || desc.on_device()) {
      fail({"a constant needs elements that the host can read, but is ", desc});
    }
  }

  WEFT_COLD Value weight(std::string name, const SharedConstant& constant, bool is_named) {
    const TensorDesc desc = constant->operand().desc;
    const Value value = scope_.add({.constant = constant});
    if (is_named) {
      scope_.define(name, value);
    }
    manifest().tensors.push_back({std::move(name), {desc.dtype(), desc.shape()}});
    allow_for_weight(*model_, desc);
    return value;
  }

  /// For compositions, whose constants earn no budget.
  WEFT_COLD Value constant(const InputView& elements) override {
    return scope_.add(constant_of(AnyTensor{elements}));
  }

  [[nodiscard]] DType type_of(Value value) const override { return scope_.type_of(value); }

  [[nodiscard]] Value find(const std::string& name) { return scope_.find(name); }

  WEFT_COLD std::vector<Value> add_operator(std::string_view op, const std::vector<Value>& inputs,
                                            const Attributes& attributes, std::size_t outputs) {
    begin_node({std::string{op}, {}, {}});
    try {
      return add_all(op, inputs, attributes, outputs);
    } catch (const Error& error) {
      refuse_node(error);
    }
  }

  WEFT_COLD void add_node(Manifest::Node given) {
    const Manifest::Node& node = begin_node(std::move(given));
    try {
      const Operator& op = find_node_operator(node, own(), families());
      std::vector<Value> inputs;
      inputs.reserve(node.inputs.size());
      for (const std::string& name : node.inputs) {
        inputs.push_back(name.empty() ? Value{} : find(name));
      }
      scope_.find_weights_of(node);
      Composite use =
          read_node(*op.contract, node, inputs, {node, inputs, scope_.values(), budgets_->reading});
      std::vector<bool> wanted;
      wanted.reserve(node.outputs.size());
      for (const std::string& name : node.outputs) {
        wanted.push_back(!name.empty());
      }
      while (op.contract->compose != nullptr && use.outputs > 0 && !wanted[use.outputs - 1]) {
        --use.outputs;
      }
      const std::vector<Value> results = expand(op, std::move(use), wanted);
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (wanted[i]) {
          scope_.define(node.outputs[i], results[i]);
        }
      }
    } catch (const Error& error) {
      refuse_node(error);
    }
  }

  WEFT_COLD void output(Port port, Value value) {
    const NodeInput& result = scope_.source_of(value);
    if (port.name.empty() || !result.present() ||
        output_names_.emplace(port.name, value).first->second.number != value.number) {
      fail({"output \"", port.name, "\" needs a value, and a name that no other output has"});
    }
    add_output(result, port.is_tensor() ? std::optional{port} : std::nullopt);
    manifest().outputs.push_back(std::move(port));
  }

  /// Nothing may be added afterwards.
  WEFT_COLD SegmentedGraph finish(Manifest about) {
    if (outputs_.empty()) {
      fail({"the model has no outputs"});
    }
    manifest().payload = std::move(about.payload);
    manifest().labels = std::move(about.labels);
    manifest().golden = std::move(about.golden);
    if (!about.tensors.empty()) {
      manifest().tensors = std::move(about.tensors);
    }
    manifest().opsets = std::move(about.opsets);
    manifest().overridable = std::move(about.overridable);
    for (GraphOutput& output : outputs_) {
      if (output.written && model_->has_hints()) {
        output.written = Port{output.written->name};
      }
    }
    const ValueId rows = add_logits_to_keep();
    std::vector<DType> types = take_types();
    StateKeeper{graph_, *model_, outputs_, types}.run(options_.state);
    run_load_passes(types);
    if (rows != absent_value) {
      const auto logits = std::ranges::find(manifest().outputs, "logits", &Port::name);
      choose_logits(graph_, outputs_[logits - manifest().outputs.begin()], rows);
    }
    SegmentedGraph whole = Segmenter{std::move(graph_), outputs_}.split();
    const Graph& first = whole.segments[0].graph;
    model_->is_shaped_by_data = model_->is_shaped_by_data || whole.segments.size() > 1 ||
                                !std::ranges::all_of(manifest().outputs, &Port::is_tensor) ||
                                std::ranges::count(first.shape_inputs, true) > 0;
    if (!model_->is_shaped_by_data && model_->state.empty()) {
      check_shapes(first);
    }
    return whole;
  }

 private:
  Manifest& manifest() { return model_->manifest; }
  std::size_t node_count() { return manifest().nodes.size() + extra_nodes_; }

  WEFT_COLD void add_output(NodeInput source, std::optional<Port> written) {
    source = for_one_use(source);
    if (written && source.constant != nullptr) {
      graph_.nodes.push_back(graph_.copy_for_output(source));
      source = {graph_.nodes.back().outputs[0]};
    }
    if (source.constant == nullptr) {
      graph_.outputs.push_back(source.value);
    }
    outputs_.push_back({std::move(source), std::move(written)});
  }

  /// Gives that input, if LoadOptions::choose_logits asks for it and the model has none.
  WEFT_COLD ValueId add_logits_to_keep() {
    if (!options_.choose_logits ||
        std::ranges::count(manifest().inputs, logits_to_keep, &Port::name) != 0) {
      return absent_value;
    }
    const auto logits = std::ranges::find(manifest().outputs, "logits", &Port::name);
    if (logits == manifest().outputs.end() || !logits->is_tensor()) {
      fail({"the model has no output named \"logits\""});
    }
    if (logits->shape && logits->shape->size() >= 2) {
      logits->shape->end()[-2] = logits_to_keep;
    }
    input({logits_to_keep, DType::i64, std::vector<Dimension>{logits_to_keep}});
    return graph_.inputs.back();
  }

  /// Of each value. The scope lets go of the weights, so that a pass can free those it replaces.
  WEFT_COLD std::vector<DType> take_types() {
    std::vector<DType> types = scope_.value_types();
    scope_.clear();
    return types;
  }

  WEFT_COLD void run_load_passes(std::vector<DType>& types) {
    // A program that writes its own manifests may bring a kernel for halves when it prepares them.
    const auto is_from_onnx = [](const Manifest::Node& node) { return node.opset != 0; };
    if (options_.widen_halves && std::ranges::any_of(manifest().nodes, is_from_onnx)) {
      widen_halves(graph_, types, options_.context, budgets_->rewriting);
    }
    run_passes(graph_, types, options_, *budgets_);
  }

  /// Gives the node its subgraphs, which the latest of the manifest's nodes has.
  WEFT_COLD void add_subgraphs(Node& node, Arity arity) {
    const std::vector<Manifest::Graph>& given = manifest().nodes.back().graphs;
    for (const SubgraphForm& form : node.op.contract->subgraphs) {
      if (form.name == nullptr) {
        break;
      }
      const auto graph = std::ranges::find(given, form.name, &Manifest::Graph::attribute);
      if (graph == given.end()) {
        fail({"it needs a graph as its ", form.name});
      }
      const Arity wanted = form.arity(arity, node.attributes.data());
      if (graph->inputs.size() != wanted.inputs || graph->outputs.size() != wanted.outputs) {
        fail({form.name, " has ", graph->inputs.size(), " inputs and ", graph->outputs.size(),
              " outputs, but needs ", wanted.inputs, " and ", wanted.outputs});
      }
      within({form.name}, [&] { add_subgraph(node, *graph); });
    }
  }

  WEFT_COLD void add_subgraph(Node& node, const Manifest::Graph& graph) {
    check_limit("nested subgraphs", depth_ + 1, "manifest_depth", model_->limits.manifest_depth);
    GraphAssembler inner{families(), options_, &scope_};
    inner.depth_ = depth_ + 1;
    inner.budgets_ = budgets_;
    inner.extra_nodes_ = node_count();
    inner.model_->work_limit = model_->work_limit;
    inner.model_->is_shaped_by_data = true;
    for (const Port& port : graph.inputs) {
      inner.scope_.add_input(port.name, false);
    }
    for (const Manifest::Node& inner_node : graph.nodes) {
      inner.add_node(inner_node);
    }
    for (const Port& port : graph.outputs) {
      inner.add_output(inner.scope_.source_of(inner.find(port.name)), std::nullopt);
    }
    inner.manifest().inputs = graph.inputs;
    inner.manifest().outputs = graph.outputs;
    const std::span<const NodeInput> captures = inner.scope_.captures();
    extra_nodes_ += inner.node_count() - node_count() + captures.size() / operators_per_node;
    std::vector<DType> types = inner.take_types();
    inner.run_load_passes(types);
    node.subgraphs.push_back({std::make_shared<SegmentedGraph>(
                                  Segmenter{std::move(inner.graph_), inner.outputs_}.split()),
                              node.inputs.size()});
    node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  }

  /// Each use of a constant gets one of its own, which it may pack in its own way.
  static NodeInput for_one_use(const NodeInput& input) {
    const SharedConstant& shared = input.constant;
    return {input.value, shared == nullptr ? nullptr : shared->viewed_as(shared->source().desc())};
  }

  WEFT_COLD const Manifest::Node& begin_node(Manifest::Node node) {
    before_node_ = {graph_.nodes.size(), scope_.values().all.size(), extra_nodes_};
    return manifest().nodes.emplace_back(std::move(node));
  }

  /// Takes back all that the latest node added.
  [[noreturn]] WEFT_COLD void refuse_node(const Error& error) {
    const Manifest::Node node = std::move(manifest().nodes.back());
    manifest().nodes.pop_back();
    graph_.nodes.resize(before_node_.nodes);
    extra_nodes_ = before_node_.extra_nodes;
    for (const std::string& name : node.outputs) {
      scope_.forget(name, before_node_.values);
    }
    fail({describe_node(node, manifest().nodes.size()), ": ", error.what()});
  }

  WEFT_COLD std::vector<Value> emit(const Operator& op, const Composite& use,
                                    const std::vector<bool>& wanted) override {
    count_against_limits(*op.contract, use);
    if (op.contract == &same_view) {
      // A segment takes only tensors, and the passes know a weight only if a node reads it
      // directly.
      const NodeInput source = scope_.source_of(use.inputs[0]);
      if (source.constant != nullptr || scope_.is_of_any_kind(source.value)) {
        return {scope_.add(source, type_of(use.inputs[0]))};
      }
    }
    if (op.contract == &cast_contract && type_of(use.inputs[0]) != DType::none &&
        type_of(use.inputs[0]) == use.attributes<CastAttributes>().type) {
      return {scope_.add(scope_.source_of(use.inputs[0]), type_of(use.inputs[0]))};
    }
    const bool is_interpreted = op.contract->interpret != nullptr;
    std::vector<NodeInput> inputs;
    inputs.reserve(use.inputs.size());
    for (const Value value : use.inputs) {
      inputs.push_back(for_one_use(scope_.source_of(value)));
    }
    const InputTypes types{*this, use};
    std::vector<ValueId> outputs(wanted.size(), absent_value);
    std::vector<Value> results(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] || is_interpreted) {
        outputs[i] = graph_.value_count++;
        results[i] = scope_.add({outputs[i]}, types.of_output(*op.contract, use, i));
      }
      if (is_interpreted) {
        scope_.allow_any_kind(outputs[i]);
      }
    }
    Node node{op, use.given_attributes, std::move(inputs), std::move(outputs)};
    if (auto* draws = node.attributes.get_if<RandomAttributes>()) {
      // A node from GraphBuilder::add() has no names, and goes by its number.
      const std::vector<std::string>& names = manifest().nodes.back().outputs;
      settle_seed(*draws, names.empty() ? join({node.outputs[0]}) : names[0], options_.seed);
    }
    for (std::size_t i = 0; i < use.shape_operands.size(); ++i) {
      const ShapeOperand& operand = op.contract->shape_operands[i];
      if (const NodeInput& given = scope_.source_of(use.shape_operands[i]);
          given.constant != nullptr) {
        apply_shape_operand(operand, given.constant->source(), node.attributes);
      } else if (given.present()) {
        node.shape_operands.emplace_back(&operand, given.value);
      }
    }
    std::size_t given = use.inputs.size();
    while (given > 0 && !use.inputs[given - 1].present()) {
      --given;
    }
    add_subgraphs(node, {given, use.outputs});
    node.label = {manifest(), manifest().nodes.size() - 1};
    graph_.nodes.push_back(std::move(node));
    return results;
  }

  /// So that one node of a small file cannot stand for a huge graph.
  WEFT_COLD void count_against_limits(const Contract& contract, const Composite& use) {
    extra_nodes_ += graph_.nodes.size() - before_node_.nodes >= operators_per_node ? 1 : 0;
    if (repeats(contract.inputs)) {
      extra_nodes_ += (use.inputs.size() - 1) / operators_per_node;
    }
    check_limit("nodes, with those that this one becomes", static_cast<Index>(node_count()),
                "nodes", model_->limits.nodes);
    if (repeats(contract.outputs)) {  // Inferring each output may go through all of them.
      const auto parts = static_cast<double>(use.outputs);
      budgets_->reading.spend("parts", parts * parts / operators_per_node);
    }
  }

  LoadOptions options_;
  std::shared_ptr<ModelInfo> model_;
  Graph graph_;
  Scope scope_;
  std::shared_ptr<LoadBudgets> budgets_;
  std::vector<GraphOutput> outputs_;
  std::unordered_map<std::string, Value> output_names_;  // One value may be listed twice.
  std::size_t extra_nodes_ = 0;
  Index depth_ = 0;  // Among subgraphs.

  struct {
    std::size_t nodes = 0;
    std::size_t values = 0;
    std::size_t extra_nodes = 0;
  } before_node_;
};

}  // namespace weft::detail
