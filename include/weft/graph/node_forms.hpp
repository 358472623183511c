// Finds the operator that a model's node names, and reads the node as its contract says.
#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/graph/attribute_reader.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/families.hpp>

namespace weft::detail {

/// Whether a name is among some that have spaces between them.
WEFT_COLD inline bool is_listed(std::string_view names, std::string_view name) {
  while (!names.empty()) {
    const std::string_view first = names.substr(0, names.find(' '));
    if (first == name) {
      return true;
    }
    names.remove_prefix(std::min<std::size_t>(first.size() + 1, names.size()));
  }
  return false;
}

WEFT_COLD inline bool takes_attribute(const NodeForm& form, const Manifest::Node& node,
                                      std::string_view name) {
  // Opset 1 gave most operators consumed_inputs, a hint about memory.
  return is_listed(form.attributes, name) ||
         (node.opset != 0 && (name == "consumed_inputs" || is_listed(form.onnx_attributes, name)));
}

/// A node that is not from ONNX may leave its domain out.
WEFT_COLD inline bool is_of_domain(const Manifest::Node& node, const NodeForm& form) {
  return node.domain == form.domain || (node.domain.empty() && node.opset == 0);
}

/// Some exporters raise a model's opset and leave its nodes as they were. So an attribute that only
/// the older form has chooses that form too.
WEFT_COLD inline bool has_older_form(const Manifest::Node& node, const NodeForm& older,
                                     const NodeForm& newest) {
  bool is_older = node.opset < older.before_opset;
  for (const auto& [name, held] : node.attributes.values) {
    is_older =
        is_older || (is_listed(older.attributes, name) && !takes_attribute(newest, node, name));
  }
  return node.opset != 0 && is_older;
}

/// Null if there is none. A user's operator comes before a built-in one. It may go by its
/// contract's name, and is of any domain unless it names one.
WEFT_COLD inline const Operator* operator_for(const Manifest::Node& node,
                                              std::span<const Operator> own,
                                              const Families& builtin) {
  for (const Operator& op : own) {
    const NodeForm& form = op.contract->node;
    if (node.op == (form.op != nullptr ? form.op : op.contract->name) &&
        (*form.domain == '\0' || is_of_domain(node, form))) {
      return &op;
    }
  }
  const Operator* newest = nullptr;
  const Operator* older = nullptr;
  for (const Operator* op : builtin.for_node(node.op)) {
    if (const NodeForm& form = op->contract->node; is_of_domain(node, form)) {
      const Operator*& first = form.before_opset != 0 ? older : newest;
      first = first == nullptr ? op : first;
    }
  }
  const bool is_older = newest != nullptr && older != nullptr &&
                        has_older_form(node, older->contract->node, newest->contract->node);
  return is_older ? older : newest;
}

WEFT_COLD inline std::string list_node_operators(std::span<const Operator> builtin) {
  std::set<std::string> sorted;
  for (const Operator& op : builtin) {
    if (op.contract->node.op != nullptr) {
      sorted.insert(op.contract->node.op);
    }
  }
  std::string known;
  for (const std::string& name : sorted) {
    append(known, {known.empty() ? "" : ", ", name});
  }
  return known;
}

WEFT_COLD inline const Operator& find_node_operator(const Manifest::Node& node,
                                                    std::span<const Operator> own,
                                                    const Families& builtin) {
  const Operator* op = operator_for(node, own, builtin);
  if (op == nullptr) {
    fail({"unknown operator; this program has ", list_node_operators(builtin.operators())});
  }
  return *op;
}

/// How many inputs a node may have.
constexpr std::size_t most_node_inputs(const Contract& contract) {
  const std::size_t listed =
      parameter_count(contract.inputs) + parameter_count(contract.shape_operands);
  return std::min<std::size_t>(contract.node.most_inputs,
                               repeats(contract.inputs) ? SIZE_MAX : listed);
}

WEFT_COLD inline Attributes read_attributes(const Contract& contract, const Manifest::Node& node,
                                            const AttributeReader& reader) {
  if (contract.attributes == &attribute_type<NamedAttributes> && contract.node.read == nullptr) {
    return reader.all();
  }
  for (const auto& [name, held] : node.attributes.values) {
    if (!takes_attribute(contract.node, node, name)) {
      fail({"unknown attribute \"", abridged(name), "\""});
    }
  }
  return contract.node.read != nullptr ? contract.node.read(reader) : Attributes{};
}

/// Older opsets have most shape operands as attributes of the same name.
WEFT_COLD inline void read_shape_operand(const Contract& contract, const ShapeOperand& operand,
                                         const AttributeReader& reader, Attributes& attributes) {
  if (is_listed(contract.node.onnx_attributes, operand.name) && reader.has(operand.name)) {
    const std::vector<Index> list = reader.integers(operand.name);
    attributes = checked_attributes(contract, attributes);
    apply_shape_operand(operand, TensorView<const Index>{list.data(), Shape{std::ssize(list)}},
                        attributes);
  } else if (operand.is_required) {
    fail({"input ", operand.name, " is missing"});
  }
}

/// Takes the shape operands out from among a node's inputs.
WEFT_COLD inline Composite read_node(const Contract& contract, const Manifest::Node& node,
                                     std::span<const Value> inputs, const AttributeReader& reader) {
  if (inputs.size() > most_node_inputs(contract)) {
    fail({"it has ", inputs.size(), " inputs, but takes at most ", most_node_inputs(contract)});
  }
  if (node.outputs.size() > contract.node.most_outputs) {
    fail({"it has ", node.outputs.size(), " outputs, but gives at most ",
          contract.node.most_outputs});
  }
  Composite use{{}, {}, node.outputs.size(), read_attributes(contract, node, reader)};
  const std::size_t shape_operands = parameter_count(contract.shape_operands);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::size_t next = use.shape_operands.size();
    const bool is_shape_operand =
        next < shape_operands && contract.shape_operands[next].position == i;
    (is_shape_operand ? use.shape_operands : use.inputs).push_back(inputs[i]);
  }
  use.shape_operands.resize(shape_operands);
  for (std::size_t i = 0; i < shape_operands; ++i) {
    if (!use.shape_operands[i].present()) {
      read_shape_operand(contract, contract.shape_operands[i], reader, use.given_attributes);
    }
  }
  return use;
}

}  // namespace weft::detail
