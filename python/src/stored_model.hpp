// A model as its files have it. Sessions are built from it, and it is what they are pickled with.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/stl/set.h>

#include <weft/io/writer.hpp>

#include "gil.hpp"
#include "options.hpp"

namespace bindings {

struct StoredModel {
  std::filesystem::path path;  ///< For messages. It is empty if the model came from memory.
  weft::detail::StoredModel stored;
};

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

/// `(name, dtype, shape, is_sequence, is_optional)` for each.
inline nb::list list_ports(const std::vector<weft::Port>& ports) {
  nb::list listed;
  for (const weft::Port& port : ports) {
    nb::list shape;
    for (const auto& [size, symbol] : port.shape.value_or(std::vector<weft::Dimension>{})) {
      shape.append(symbol.empty() ? nb::cast(size) : nb::cast(symbol));
    }
    listed.append(nb::make_tuple(
        port.name, port.dtype == weft::DType::none ? nb::none() : nb::cast(to_string(port.dtype)),
        port.shape ? nb::object{nb::tuple{shape}} : nb::none(), port.is_sequence,
        port.is_optional));
  }
  return listed;
}

/// The contents of a model folder's two files.
inline nb::tuple to_parts(const StoredModel& model, const weft::LoadOptions& options) {
  const weft::Manifest& manifest = model.stored.manifest;
  const auto& weights = model.stored.weights;
  std::map<std::string, weft::InputView> tensors;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    tensors[manifest.tensors[i].name] = {weights[i].get(), manifest.tensors[i].desc};
  }
  const weft::ModelBytes bytes =
      without_gil([&] { return weft::format_model(manifest, tensors, options.limits); });
  return nb::make_tuple(bytes.manifest, nb::bytes{bytes.payload.data(), bytes.payload.size()});
}

/// The values that ONNX Runtime gives as a dictionary for each row.
inline std::set<std::string> zipped_values(const StoredModel& model) {
  std::set<std::string> zipped;
  for (const weft::Manifest::Node& node : model.stored.manifest.nodes) {
    const bool renames = node.op == "Identity" && !node.inputs.empty();
    if (node.op == "ZipMap" || (renames && zipped.contains(node.inputs[0]))) {
      zipped.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return zipped;
}

inline bool has_string_classes(const StoredModel& model) {
  return std::ranges::any_of(model.stored.manifest.nodes, [](const weft::Manifest::Node& node) {
    return node.attributes.values.contains("classlabels_strings") ||
           node.attributes.values.contains("value_strings");
  });
}

inline void bind_stored_model(nb::module_& module) {
  using weft::LoadOptions;
  const auto from_path = [](const std::filesystem::path& path, const LoadOptions& options) {
    return StoredModel{path, weft::detail::read_stored(path, options.limits)};
  };
  const auto from_onnx = [](const nb::bytes& file, const LoadOptions& options) {
    return StoredModel{{}, weft::detail::read_stored_onnx(span_of(file), options.limits)};
  };
  const auto from_parts = [](const std::string& manifest, const nb::bytes& payload,
                             const LoadOptions& options) {
    return StoredModel{{}, weft::detail::read_model(manifest, span_of(payload), options.limits)};
  };
  const nb::call_guard<Released> released;
  nb::class_<StoredModel>(module, "StoredModel")
      .def_static("from_path", from_path, released)
      .def_static("from_onnx", from_onnx, released)
      .def_static("from_parts", from_parts, released)
      .def("to_parts", &to_parts)
      .def("overridable",
           [](const StoredModel& self) { return list_ports(self.stored.manifest.overridable); })
      .def("zipped_values", &zipped_values)
      .def("has_string_classes", &has_string_classes);
}

}  // namespace bindings
