// Settles which of a stored model's tensors are weights, and under what names.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include <weft/core/transform.hpp>
#include <weft/formats/nested_nodes.hpp>
#include <weft/io/manifest_check.hpp>
#include <weft/io/stored_model.hpp>

namespace weft::detail {

/// For each name of a tensor, its place in the manifest.
using WeightPlaces = std::unordered_map<std::string, std::size_t>;

WEFT_COLD inline WeightPlaces places_of_weights(const Manifest& manifest) {
  WeightPlaces places;
  places.reserve(manifest.tensors.size());
  for (std::size_t i = 0; i < manifest.tensors.size(); ++i) {
    if (!places.emplace(manifest.tensors[i].name, i).second) {
      fail({"the name \"", abridged(manifest.tensors[i].name), "\" is defined twice"});
    }
  }
  return places;
}

/// For each tensor, how many operands, attributes and outputs name it.
WEFT_COLD inline std::vector<Index> count_uses(Manifest& manifest, const WeightPlaces& places) {
  std::vector<Index> uses(manifest.tensors.size());
  const auto use = [&](const std::string& name) {
    if (const auto found = places.find(name); found != places.end()) {
      ++uses[found->second];
    }
  };
  for (const Manifest::Node* node : nested_nodes(manifest.nodes)) {
    for (const std::string& name : node->inputs) {
      use(name);
    }
    for (const auto& [name, value] : node->attributes.values) {
      if (const auto* attribute = std::get_if<TensorAttribute>(&value)) {
        use(attribute->tensor);
      }
    }
    for (const Manifest::Graph& graph : node->graphs) {
      for (const Port& output : graph.outputs) {
        use(output.name);
      }
    }
  }
  for (const Port& output : manifest.outputs) {
    use(output.name);
  }
  return uses;
}

/// Makes an input of a weight, and gives that one's place.
WEFT_COLD inline std::size_t override_weight(Manifest& manifest, const WeightPlaces& places,
                                             const std::string& name) {
  std::string possible;
  for (const Port& port : manifest.overridable) {
    if (const auto place = places.find(name); port.name == name && place != places.end()) {
      manifest.inputs.push_back(port);
      manifest.inputs.back().dtype = manifest.tensors[place->second].desc.dtype();
      manifest.golden.clear();  // They lack this input.
      return place->second;
    }
  }
  for (const Port& port : manifest.overridable) {
    append(possible, {possible.empty() ? "" : ", ", abridged(port.name)});
  }
  fail({"\"", name, "\" is not a weight that an input may override; the model has ",
        possible.empty() ? "none" : possible});
}

/// The tensor of a Constant that has nothing else, or null.
WEFT_COLD inline const TensorAttribute* tensor_of_constant(const Manifest::Node& node) {
  const auto& attributes = node.attributes.values;
  const bool is_plain = is_constant_node(node) && node.inputs.empty() && node.outputs.size() == 1 &&
                        node.graphs.empty() && attributes.size() == 1 &&
                        attributes.begin()->first == "value";
  return is_plain ? std::get_if<TensorAttribute>(&attributes.begin()->second) : nullptr;
}

/// Exporters write about as many Constants as other nodes. A tensor that only such a node reads
/// takes its name and its place.
WEFT_COLD inline void absorb_constants(Manifest& manifest, const WeightPlaces& places,
                                       const std::vector<Index>& uses) {
  std::vector<Manifest::Node> others;
  others.reserve(manifest.nodes.size());
  for (Manifest::Node& node : manifest.nodes) {
    const TensorAttribute* value = tensor_of_constant(node);
    const auto place = value != nullptr ? places.find(value->tensor) : places.end();
    if (place != places.end() && uses[place->second] == 1) {
      manifest.tensors[place->second].name = node.outputs[0];
    } else {
      others.push_back(std::move(node));
    }
  }
  manifest.nodes = std::move(others);
}

/// A GatherBlockQuantized needs its table's sizes when it is read. So a Reshape that makes the
/// table of another weight, as in a model whose embeddings are tied, becomes a weight with the same
/// bytes.
WEFT_COLD inline void absorb_reshaped_tables(StoredModel& stored) {
  Manifest& manifest = stored.manifest;
  std::unordered_set<std::string> tables;
  for (const Manifest::Node& node : manifest.nodes) {
    if (node.op == "GatherBlockQuantized" && !node.inputs.empty()) {
      tables.insert(node.inputs[0]);
    }
  }
  const WeightPlaces places = tables.empty() ? WeightPlaces{} : places_of_weights(manifest);
  std::erase_if(manifest.nodes, [&](const Manifest::Node& node) {
    if (node.op != "Reshape" || !node.domain.empty() || node.inputs.size() != 2 ||
        node.outputs.size() != 1 || tables.erase(node.outputs[0]) == 0 ||
        !places.contains(node.inputs[0]) || !places.contains(node.inputs[1])) {
      return false;
    }
    const std::size_t data = places.at(node.inputs[0]);
    const std::size_t sizes = places.at(node.inputs[1]);
    if (manifest.tensors[sizes].desc != TensorDesc{DType::i64, {2}}) {
      return false;
    }
    const auto* size = reinterpret_cast<const Index*>(stored.weights[sizes].get());
    const TensorDesc table = within({"tensor \"", abridged(node.outputs[0]), "\""}, [&] {
      return reshaped(manifest.tensors[data].desc, {size[0], size[1]}, Layout::plain);
    });
    manifest.tensors.push_back({node.outputs[0], table});
    stored.weights.push_back(stored.weights[data]);
    return true;
  });
}

/// The overridden ones become inputs, and those that nothing reads are let go.
WEFT_COLD inline void settle_weights(StoredModel& stored,
                                     const std::vector<std::string>& overridden) {
  Manifest& manifest = stored.manifest;
  const WeightPlaces places = places_of_weights(manifest);
  std::vector<Index> uses = count_uses(manifest, places);
  for (const std::string& name : overridden) {
    uses[override_weight(manifest, places, name)] = 0;
  }
  absorb_constants(manifest, places, uses);

  std::size_t kept = 0;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] > 0) {
      std::swap(manifest.tensors[kept], manifest.tensors[i]);
      std::swap(stored.weights[kept], stored.weights[i]);
      ++kept;
    }
  }
  manifest.tensors.resize(kept);
  stored.weights.resize(kept);
  absorb_reshaped_tables(stored);
}

}  // namespace weft::detail
