// Makes state of the inputs and outputs that StateOptions binds. They go to the end of the graph's
// lists, and leave the manifest's.
//
// An output that is its input with more after it is a cache. Its node becomes an append_to_cache,
// which copies only what is new:
//
//   present = Concat(past, k)                   ->  present = append_to_cache(k, past)
//   y, present = Attention(q, k, v, past)       ->  the same, and y = attention(q, k, v, past)
//
// A cache may be stored in a half type. Attention reads that as it is, and any other node a cast.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/options.hpp>
#include <weft/graph/segments.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/attention/kv_cache.hpp>
#include <weft/ops/elementwise/cast_like.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

/// The stated ones, and those that go by their names.
WEFT_COLD inline std::vector<StateBinding> bindings_of(const StateOptions& options,
                                                       const Manifest& manifest) {
  std::vector<StateBinding> all = options.bindings;
  if (!options.past_and_present) {
    return all;
  }
  for (const Port& input : manifest.inputs) {
    for (const std::string_view past : {"past_key_values", "past"}) {
      if (!input.name.starts_with(past)) {
        continue;
      }
      const std::string present = "present" + input.name.substr(past.size());
      if (std::ranges::count(manifest.outputs, present, &Port::name) != 0) {
        all.push_back({input.name, present});
        break;
      }
    }
  }
  if (all.size() == options.bindings.size()) {
    fail({"the model has no KV cache: no input named past... has an output named present..."});
  }
  return all;
}

class StateKeeper {
 public:
  /// `types` has one for each value.
  StateKeeper(Graph& graph, ModelInfo& model, std::vector<GraphOutput>& outputs,
              std::vector<DType>& types)
      : graph_{graph}, model_{model}, outputs_{outputs}, types_{types} {}

  WEFT_COLD void run(const StateOptions& options) && {
    const DType type = options.cache_type;
    if (type != DType::none && type != DType::f32 && !is_half(type)) {
      fail({"a cache can be f32, f16 or bf16, but not ", type});
    }
    std::vector<ValueId> narrowed;
    for (const StateBinding& binding : bindings_of(options, model_.manifest)) {
      StateVariable& variable = model_.state.emplace_back();
      variable.past = take_to_end("input", binding.input, model_.manifest.inputs, graph_.inputs);
      variable.present = take_to_end("output", binding.output, model_.manifest.outputs, outputs_);
      outputs_.back().written = Port{binding.output};
      if (!variable.past.shape) {
        fail({"input \"", binding.input, "\" cannot be state, since it has no stated shape"});
      }
      const ValueId past = graph_.inputs.back();
      const Node* append = make_append(past, outputs_.back().source.value);
      variable.is_cache = append != nullptr;
      if (append == nullptr) {
        continue;
      }
      variable.axis = append->attributes_as<CacheAttributes>().axis;
      if (is_half(type) && variable.past.dtype == DType::f32 && find(cast_contract) != nullptr) {
        variable.past.dtype = types_[past] = types_[append->outputs[0]] = type;
        narrowed.insert(narrowed.end(), {past, append->outputs[0]});
      }
    }
    model_.state_capacity = options.capacity;
    if (!narrowed.empty()) {
      std::ranges::sort(narrowed);
      adapt_readers(narrowed, type);
    }
  }

 private:
  /// Takes a port out of the manifest, and moves what goes with it to the end of its list.
  template <class T>
  WEFT_COLD static Port take_to_end(const char* kind, const std::string& name,
                                    std::vector<Port>& ports, std::vector<T>& list) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end() || !port->is_tensor()) {
      fail(
          {"state: the model has no ", kind, " \"", name, "\" that is a tensor and not yet bound"});
    }
    const auto entry = list.begin() + (port - ports.begin());
    std::rotate(entry, entry + 1, list.end());
    Port taken = std::move(*port);
    ports.erase(port);
    return taken;
  }

  [[nodiscard]] const Operator* find(const Contract& contract) const {
    return model_.families.find(contract);
  }

  ValueId add_value(DType type) {
    types_.push_back(type);
    return graph_.value_count++;
  }

  [[nodiscard]] WEFT_COLD std::vector<Node>::iterator producer_of(ValueId value) const {
    return std::ranges::find_if(graph_.nodes, [&](const Node& node) {
      return value != absent_value && std::ranges::count(node.outputs, value) != 0;
    });
  }

  [[nodiscard]] WEFT_COLD int readers_of(ValueId value) const {
    auto count = static_cast<int>(std::ranges::count(graph_.outputs, value));
    for (const Node& node : graph_.nodes) {
      node.for_each_read_of_elements([&](ValueId read) { count += read == value ? 1 : 0; });
    }
    return count;
  }

  /// Gives the node that appends to `past`, or null if `present` is anything else.
  WEFT_COLD const Node* make_append(ValueId past, ValueId present) {
    auto node = producer_of(present);
    const Operator* append = find(append_to_cache_contract);
    if (node == graph_.nodes.end() || append == nullptr ||
        std::ranges::count(graph_.outputs, present) != 1) {
      return nullptr;
    }
    if (node->is(append_to_cache_contract)) {
      // With `starts` it may overwrite some of the past, which nothing else must then need.
      const bool is_safe = !node->inputs[cache_input::starts].present() || readers_of(past) == 1;
      return node->inputs[cache_input::past].value == past && is_safe ? &*node : nullptr;
    }
    if (node->is(concat_contract) && node->inputs[0].value == past &&
        std::ranges::count_if(node->inputs, &NodeInput::present) == 2 &&
        node->inputs[1].present()) {
      const CacheAttributes attributes{node->attributes_as<AxisAttributes>().axis};
      Node replacement{*append, attributes, {node->inputs[1], {past}}, {present}};
      replacement.label = node->label;
      return &(*node = std::move(replacement));
    }
    const std::size_t of_values =
        node->is(attention_contract) && node->outputs[attention_output::present_v] == present ? 1
                                                                                              : 0;
    if (!node->is(attention_contract) ||
        node->outputs[attention_output::present_k + of_values] != present ||
        node->inputs[attention_input::past_k + of_values].value != past) {
      return nullptr;
    }
    node->outputs[attention_output::present_k + of_values] = absent_value;
    Node view{{&split_heads_view},
              SplitHeadsAttributes{node->attributes_as<AttentionAttributes>().kv_heads},
              {node->inputs[attention_input::k + of_values]},
              {add_value(types_[present])}};
    Node added{*append, {}, {{view.outputs[0]}, {past}}, {present}};
    view.label = added.label = node->label;
    node = graph_.nodes.insert(node, std::move(view));
    return &*graph_.nodes.insert(node + 1, std::move(added));
  }

  /// `narrowed` is sorted.
  WEFT_COLD void adapt_readers(const std::vector<ValueId>& narrowed, DType half) {
    const auto is_narrowed = [&](const NodeInput& input) {
      return std::ranges::binary_search(narrowed, input.value);
    };
    std::vector<Node> nodes;
    for (Node& node : graph_.nodes) {
      const auto convert = [&](NodeInput& input, DType type) {
        const NodeInput from = std::exchange(input, {add_value(type)});
        nodes.emplace_back(*find(cast_contract), CastAttributes{type}, std::vector{from},
                           std::vector{input.value});
        nodes.back().label = node.label;
      };
      const bool attends = node.is(attention_contract) &&
                           std::ranges::any_of(node.inputs, is_narrowed) &&
                           node.outputs[attention_output::present_k] == absent_value &&
                           node.outputs[attention_output::present_v] == absent_value;
      const bool appends = node.is(append_to_cache_contract) && is_narrowed({node.outputs[0]});
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        using namespace attention_input;
        NodeInput& input = node.inputs[i];
        if (attends && (i == k || i == v || i == past_k || i == past_v)) {
          if (input.present() && !is_narrowed(input)) {
            convert(input, half);
          }
          continue;
        }
        const bool needs_only_sizes =
            !node.is(late_cast_contract) &&
            parameter_of(node.op.contract->inputs, i).access == Access::shape;
        if (is_narrowed(input) && !needs_only_sizes && (!appends || i != cache_input::past)) {
          convert(input, DType::f32);
        }
      }
      nodes.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes);
  }

  Graph& graph_;
  ModelInfo& model_;
  std::vector<GraphOutput>& outputs_;
  std::vector<DType>& types_;
};

}  // namespace weft::detail
