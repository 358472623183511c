// The values of a graph that is being built, and their names.
//
// A subgraph has a scope of its own. When it reads a name from around it, a weight is simply
// shared, and any other value is captured: it becomes one more input of the subgraph.
#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/attribute_reader.hpp>

namespace weft::detail {

class Scope {
 public:
  Scope(Graph& graph, Scope* outer) : graph_{graph}, outer_{outer} {}

  [[nodiscard]] const ValueTable& values() const { return values_; }

  /// The outer graph's values that are this one's later inputs.
  [[nodiscard]] std::span<const NodeInput> captures() const { return captures_; }

  /// A constant has a type of its own.
  Value add(NodeInput source, DType type = DType::none) {
    types_.resize(values_.all.size());
    types_.push_back(source.constant != nullptr ? source.constant->operand().desc.dtype() : type);
    values_.all.push_back(std::move(source));
    return {this, values_.all.size() - 1};
  }

  [[nodiscard]] const NodeInput& source_of(Value value) const {
    static const NodeInput absent;
    if (value.present() && (value.owner != this || value.number >= values_.all.size())) {
      fail({"a value is from another builder"});
    }
    return value.present() ? values_.all[value.number] : absent;
  }

  /// None if it is not known.
  [[nodiscard]] DType type_of(Value value) const {
    return source_of(value).present() ? types_[value.number] : DType::none;
  }

  /// For each of the graph's values.
  [[nodiscard]] WEFT_COLD std::vector<DType> value_types() const {
    std::vector<DType> types(graph_.value_count);
    for (std::size_t i = 0; i < types_.size(); ++i) {
      if (const ValueId value = values_.all[i].value; value != absent_value) {
        types[value] = types_[i];
      }
    }
    return types;
  }

  /// A subgraph's own name hides one from around it.
  WEFT_COLD Value define(const std::string& name, Value value) {
    if (outer_names_.erase(name) != 0) {
      values_.named.erase(name);
    }
    if (name.empty() || !values_.named.emplace(name, value).second) {
      fail({"the name \"", name, name.empty() ? "\" is empty" : "\" is defined twice"});
    }
    return value;
  }

  WEFT_COLD Value add_input(const std::string& name, bool is_tensor, DType type = DType::none) {
    const Value value = define(name, add({graph_.value_count}, type));
    if (!is_tensor) {
      allow_any_kind(graph_.value_count);
    }
    graph_.inputs.push_back(graph_.value_count++);
    return value;
  }

  WEFT_COLD Value find(const std::string& name) {
    if (const auto found = values_.named.find(name); found != values_.named.end()) {
      return found->second;
    }
    if (outer_ == nullptr) {
      fail({"no input, weight or earlier node's output is named \"", name, "\""});
    }
    const Value outside = outer_->find(name);
    const NodeInput around = outer_->source_of(outside);
    if (around.constant == nullptr) {
      captures_.push_back(around);
    }
    const Value value = around.constant != nullptr
                            ? define(name, add(around))
                            : add_input(name, false, outer_->type_of(outside));
    outer_names_.insert(name);
    return value;
  }

  /// Brings in the weights that a subgraph's node names in its attributes.
  WEFT_COLD void find_weights_of(const Manifest::Node& node) {
    for (const auto& [name, held] : node.attributes.values) {
      if (const auto* weight = std::get_if<TensorAttribute>(&held); weight && outer_ != nullptr) {
        find(weight->tensor);
      }
    }
  }

  /// For a value that may be a sequence, or nothing.
  void allow_any_kind(ValueId value) { of_any_kind_.insert(value); }
  [[nodiscard]] bool is_of_any_kind(ValueId value) const { return of_any_kind_.contains(value); }

  /// Takes a name back, unless it is of one of the first `kept` values.
  WEFT_COLD void forget(const std::string& name, std::size_t kept) {
    const auto found = values_.named.find(name);
    if (found != values_.named.end() && found->second.number >= kept) {
      values_.named.erase(found);
    }
  }

  /// So that a weight goes when the last node that reads it has.
  void clear() { values_.all.clear(); }

 private:
  Graph& graph_;
  Scope* outer_;
  ValueTable values_;
  std::vector<DType> types_;  // For each value.
  std::set<ValueId> of_any_kind_;
  std::set<std::string> outer_names_;
  std::vector<NodeInput> captures_;
};

}  // namespace weft::detail
