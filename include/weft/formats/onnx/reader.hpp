// Copies an ONNX file into a StoredModel. It knows no operator, and leaves the graph as ONNX has
// it.
//
//   bytes --> messages --> nodes, ports and found tensors --> the limits --> the weights' elements
//
// So a file that is damaged, or past a limit, is refused before any weight takes memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/formats/onnx/attribute.hpp>
#include <weft/formats/onnx/external_data.hpp>
#include <weft/formats/onnx/other_files.hpp>
#include <weft/formats/onnx/ports.hpp>
#include <weft/formats/onnx/weights.hpp>
#include <weft/io/manifest_check.hpp>
#include <weft/io/stored_model.hpp>

namespace weft::detail {
namespace onnx {

// NOLINTBEGIN(misc-no-recursion): Limits::manifest_depth bounds the nesting of graphs
class ModelCopier {
 public:
  WEFT_COLD ModelCopier(const FileBytes& file, const ExternalData& external, const Limits& limits,
                        bool map_weights)
      : file_{file}, tally_{limits}, external_{external, tally_.limits, map_weights} {}

  WEFT_COLD StoredModel copy() {
    const Message model = open_model();
    Manifest& manifest = stored_.manifest;
    manifest.opsets = read_opsets(model, ModelProto::opset_import);
    manifest.opsets.try_emplace("", 1);
    for (const std::string_view item : model.items(ModelProto::functions)) {
      const Message function = model.open(item);
      uncalled_[{read_domain(function, FunctionProto::domain),
                 read_op(function, FunctionProto::name, FunctionProto::overload)}] = item;
    }
    read_main_graph(model.child(ModelProto::graph));
    while (manifest.functions.size() < called_.size()) {  // Each may call more.
      manifest.functions.push_back(read_function(model.open(called_[manifest.functions.size()])));
    }

    weights_.name_attributes(manifest);
    weights_.list(manifest, std::ssize(file_.bytes()) + external_.bytes(), tally_.limits);
    check_node_count(manifest, tally_.limits);
    check_names(manifest);
    stored_.weights = weights_.read(tensors_);
    file_.give_back(file_.bytes());
    external_.give_back();
    return std::move(stored_);
  }

 private:
  /// From this IR version on, a model must import its opsets.
  static constexpr Index first_ir_with_opsets = 3;

  /// By name. Of two with one name, the later counts.
  using Initializers = std::map<std::string, FoundTensor>;

  WEFT_COLD Message open_model() {
    try {
      Message model{file_.bytes(), tally_};
      if (!model.has(ModelProto::graph)) {
        fail({"it has no graph"});
      }
      // They follow the graph, and a file that is cut between the two still parses.
      if (model.integer(ModelProto::ir_version) >= first_ir_with_opsets &&
          !model.has(ModelProto::opset_import)) {
        fail({"it imports no opset, and may be truncated"});
      }
      return model;
    } catch (const Error& error) {
      const char* other = what_else(file_.bytes());
      fail({"not a valid ONNX model: ", other != nullptr ? other : error.what()});
    }
  }

  WEFT_COLD static std::string read_domain(const Message& owner, FieldNumber field) {
    const std::string domain = owner.name(field);
    return domain == "ai.onnx" ? "" : domain;
  }

  WEFT_COLD static std::string read_op(const Message& owner, FieldNumber op, FieldNumber overload) {
    return join({owner.name(op), owner.bytes(overload).empty() ? "" : ":", owner.name(overload)});
  }

  WEFT_COLD static Opsets read_opsets(const Message& owner, FieldNumber field) {
    Opsets opsets;
    for (const std::string_view item : owner.items(field)) {
      const Message opset = owner.open(item);
      Index& version = opsets[read_domain(opset, OperatorSetIdProto::domain)];
      version = larger(version, opset.integer(OperatorSetIdProto::version));
    }
    return opsets;
  }

  /// A vector of strings, which may be a classifier's classes, becomes a Constant node.
  WEFT_COLD void read_main_graph(const Message& graph) {
    Manifest& manifest = stored_.manifest;
    manifest.nodes = read_nodes(graph, GraphProto::node);
    manifest.outputs = read_outputs(graph);
    Initializers initializers = find_initializers(graph);
    for (const std::string_view item : graph.items(GraphProto::input)) {
      auto [port, lack] = read_port(graph.open(item), tally_);
      weights_.note_name(port.name, false);
      const auto initializer = initializers.find(port.name);
      if (initializer == initializers.end()) {
        note_lack(join({"input \"", abridged(port.name), "\""}), lack);
        manifest.inputs.push_back(std::move(port));
      } else if (lack.empty() && initializer->second.lack.empty()) {
        weights_.note_name(port.name, true);
        manifest.overridable.push_back(std::move(port));
      }
    }
    for (auto& [name, tensor] : initializers) {
      if (!weights_.is_read(name)) {
        continue;
      }
      const std::string where = join({"tensor \"", abridged(name), "\""});
      if (tensor.holder && tensor.list == TensorProto::string_data) {
        auto [texts, lack] = attributes_.copy_texts(*tensor.holder, tensor.list, "value_strings");
        note_lack(where, lack);
        manifest.nodes.push_back({"Constant", {}, {name}});
        manifest.nodes.back().attributes.values.emplace("value_strings", std::move(texts));
      } else {
        note_lack(where, tensor.lack);
        weights_.add_initializer(name, std::move(tensor));
      }
    }
  }

  /// Its initialisers become Constant nodes, and are none of its inputs.
  WEFT_COLD Manifest::Graph read_subgraph(const Message& graph, std::string attribute) {
    Manifest::Graph subgraph{std::move(attribute)};
    std::vector<Manifest::Node> nodes = read_nodes(graph, GraphProto::node);
    subgraph.outputs = read_outputs(graph);
    Initializers initializers = find_initializers(graph);
    for (const std::string_view item : graph.items(GraphProto::input)) {
      Port port = read_port(graph.open(item), tally_).port;
      weights_.note_name(port.name, false);
      if (!initializers.contains(port.name)) {
        subgraph.inputs.push_back(std::move(port));
      }
    }
    for (auto& [name, tensor] : initializers) {
      if (weights_.is_read(name)) {
        auto [value, lack] = attributes_.as_weight("value", std::move(tensor));
        note_lack(join({"tensor \"", abridged(name), "\""}), lack);
        subgraph.nodes.push_back({"Constant", {}, {name}});
        subgraph.nodes.back().attributes.values.emplace("value", std::move(value));
      }
    }
    for (Manifest::Node& node : nodes) {
      subgraph.nodes.push_back(std::move(node));
    }
    return subgraph;
  }

  WEFT_COLD std::vector<Port> read_outputs(const Message& graph) {
    std::vector<Port> outputs;
    for (const std::string_view item : graph.items(GraphProto::output)) {
      outputs.push_back(read_port(graph.open(item), tally_).port);
      weights_.note_name(outputs.back().name, true);
    }
    return outputs;
  }

  WEFT_COLD Initializers find_initializers(const Message& graph) const {
    Initializers found;
    for (const FieldNumber field : {GraphProto::initializer, GraphProto::sparse_initializer}) {
      const bool is_sparse = field == GraphProto::sparse_initializer;
      for (const std::string_view item : graph.items(field)) {
        const Message tensor = graph.open(item);
        const std::string name =
            is_sparse ? tensor.child(SparseTensorProto::values).name(TensorProto::name)
                      : tensor.name(TensorProto::name);
        found[name] = within({"tensor \"", abridged(name), "\""}, [&] {
          return is_sparse ? tensors_.find_sparse(tensor) : tensors_.find(tensor);
        });
      }
    }
    return found;
  }

  WEFT_COLD Manifest::Function read_function(const Message& proto) {
    Manifest::Function function{read_op(proto, FunctionProto::name, FunctionProto::overload),
                                read_domain(proto, FunctionProto::domain),
                                read_values(proto, FunctionProto::input, false),
                                read_values(proto, FunctionProto::output, true)};
    const std::string where = join({"function \"", abridged(function.op), "\""});
    within({where}, [&] {
      for (const std::string_view item : proto.items(FunctionProto::attribute_proto)) {
        read_attribute(proto.open(item), function.defaults, where);
      }
      function.nodes = read_nodes(proto, FunctionProto::node);
    });
    function.opsets = read_opsets(proto, FunctionProto::opset_import);
    return function;
  }

  WEFT_COLD std::vector<Manifest::Node> read_nodes(const Message& owner, FieldNumber field) {
    std::vector<Manifest::Node> nodes;
    for (const std::string_view item : owner.items(field)) {
      nodes.push_back(read_node(owner.open(item), nodes.size()));
    }
    return nodes;
  }

  WEFT_COLD Manifest::Node read_node(const Message& proto, std::size_t index) {
    Manifest::Node node{.op = read_op(proto, NodeProto::op_type, NodeProto::overload),
                        .inputs = read_values(proto, NodeProto::input, true),
                        .outputs = read_values(proto, NodeProto::output, false),
                        .name = proto.name(NodeProto::name),
                        .domain = read_domain(proto, NodeProto::domain)};
    if (node.op.empty()) {
      fail({"node ", index, " has no operator"});
    }
    if (const auto function = uncalled_.extract({node.domain, node.op})) {
      called_.push_back(function.mapped());
    }
    for (const std::string_view item : proto.items(NodeProto::attribute)) {
      const std::string where = describe_node(node, index);
      try {
        add_attribute(proto.open(item), node, where);
      } catch (const Error& error) {
        fail({where, ": ", error.what()});
      }
    }
    return node;
  }

  WEFT_COLD void add_attribute(const Message& attribute, Manifest::Node& node,
                               const std::string& where) {
    if (!attribute.bytes(AttributeProto::ref_attr_name).empty()) {
      node.references[attribute.name(AttributeProto::name)] =
          attribute.name(AttributeProto::ref_attr_name);
    } else if (field_of(attribute) == AttributeProto::g) {
      node.graphs.push_back(
          read_subgraph(attribute.child(AttributeProto::g), attribute.name(AttributeProto::name)));
    } else {
      read_attribute(attribute, node.attributes, where);
    }
  }

  WEFT_COLD void read_attribute(const Message& attribute, NamedAttributes& attributes,
                                const std::string& where) {
    const std::string name = attribute.name(AttributeProto::name);
    const std::string which = join({"attribute ", abridged(name)});
    if (attributes.values.contains(name)) {
      fail({which, " is given twice"});
    }
    auto [value, lack] = within({which}, [&] { return attributes_.copy(attribute, name); });
    note_lack(join({where, ": ", which}), lack);
    attributes.values.emplace(name, std::move(value));
  }

  WEFT_COLD std::vector<std::string> read_values(const Message& owner, FieldNumber field,
                                                 bool are_read) {
    std::vector<std::string> names = owner.names(field);
    for (const std::string& name : names) {
      weights_.note_name(name, are_read && !name.empty());
    }
    return names;
  }

  WEFT_COLD void note_lack(const std::string& where, const std::string& lack) {
    if (!lack.empty()) {
      stored_.problems.push_back(join({where, ": ", lack}));
      tally_.add_text(std::ssize(stored_.problems.back()));
    }
  }

  const FileBytes& file_;
  Tally tally_;
  ExternalFiles external_;
  TensorReader tensors_{file_, external_};
  WeightTable weights_;
  AttributeCopier attributes_{tensors_, weights_, tally_};
  StoredModel stored_;
  // Only the functions that are called are read. These are their messages, by domain and name.
  std::map<std::pair<std::string, std::string>, std::string_view> uncalled_;
  std::vector<std::string_view> called_;
};
// NOLINTEND(misc-no-recursion)

WEFT_COLD inline void check_file_size(Index bytes, const Limits& limits) {
  check_limit("file bytes", bytes, "payload_bytes", limits.payload_bytes);
  if (bytes > INT32_MAX) {
    fail({"not a valid ONNX model: it has ", bytes,
          " bytes, and protobuf allows less than 2 GiB; larger models keep external data"});
  }
}

}  // namespace onnx

WEFT_COLD inline StoredModel read_onnx(std::span<const std::byte> bytes,
                                       const ExternalData& external, const Limits& limits,
                                       bool map_weights = true) {
  onnx::check_file_size(std::ssize(bytes), limits);
  return onnx::ModelCopier{FileBytes{bytes}, external, limits, map_weights}.copy();
}

/// External data is found beside the path as it is given. In a model cache that is a symbolic link,
/// and what it leads to has another name, in another folder.
WEFT_COLD inline StoredModel read_onnx(const std::filesystem::path& path, const Limits& limits,
                                       bool map_weights = true) {
  const Index bytes = size_of_file(path);
  onnx::check_file_size(bytes, limits);
  const FileBytes file{path, bytes, map_weights};
  const ExternalData external{.folder = path.parent_path()};
  return onnx::ModelCopier{file, external, limits, map_weights}.copy();
}

}  // namespace weft::detail
