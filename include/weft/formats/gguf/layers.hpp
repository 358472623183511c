// Adds layers to a graph, with their weights from a GGUF file, in whichever type it has them.
#pragma once

#include <map>
#include <string>
#include <utility>

#include <weft/formats/gguf/file.hpp>
#include <weft/graph/builder.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/quantize/block_matmul.hpp>

#if !defined(WEFT_RUNTIME)
#include <weft/graph/builder_definition.hpp>
#endif

namespace weft {

/// A layer's `name` is that of its tensors without ".weight" or ".bias". Activations are f32.
class GgufLayers {
 public:
  GgufLayers(GraphBuilder& graph, const GgufFile& file) : graph_{graph}, file_{file} {}

  [[nodiscard]] bool has(const std::string& name) const {
    return file_.has_tensor(name + ".weight");
  }

  /// The rows of a table of this shape that `ids` names.
  WEFT_COLD Value embedding(const std::string& name, const Shape& shape, Value ids) {
    const Weight& table = weight(name + ".weight", shape);
    return table.blocks ? graph_.add("block_gather", {ids, table.value},
                                     BlockGatherAttributes{*table.blocks, shape[1]})
                        : in_f32(graph_.add("gather", {table.value, ids}));
  }

  /// x w^T, and the bias if the file has one. The shape is [outputs, inputs].
  WEFT_COLD Value linear(const std::string& name, const Shape& shape, Value x) {
    const Value bias =
        file_.has_tensor(name + ".bias") ? vector(name + ".bias", shape[0]) : Value{};
    const Weight& w = weight(name + ".weight", shape);
    return w.blocks
               ? graph_.add("block_matmul", {x, w.value, bias},
                            BlockMatmulAttributes{*w.blocks, shape[1]})
               : graph_.add("matmul", {x, w.value, bias}, MatmulAttributes{.transpose_b = true});
  }

  /// Over a last axis of this size.
  WEFT_COLD Value rms_norm(const std::string& name, Index size, double epsilon, Value x) {
    return graph_.add("rms_norm", {x, vector(name + ".weight", size)},
                      LayerNormAttributes{.epsilon = static_cast<float>(epsilon)});
  }

  /// By the tensor's whole name.
  WEFT_COLD Value vector(const std::string& name, Index size) {
    const Weight& found = weight(name, {size});
    if (found.blocks) {
      fail({"tensor \"", name, "\" is quantised, but must be reals"});
    }
    return in_f32(found.value);
  }

  /// One that no layer has taken means that the model is not what it was taken for.
  WEFT_COLD void refuse_unused_tensors() const {
    for (const std::string_view name : file_.tensor_names()) {
      if (!taken_.contains(name)) {
        fail({"tensor \"", detail::abridged(name), "\" has no place in the architecture"});
      }
    }
  }

 private:
  struct Weight {
    Value value;
    std::optional<WeightFormat> blocks;
  };

  Value in_f32(Value x) { return graph_.add("cast", {x}, CastAttributes{DType::f32}); }

  WEFT_COLD const Weight& weight(const std::string& name, const Shape& shape) {
    if (file_.shape(name) != shape) {
      fail({"tensor \"", name, "\" is ", file_.shape(name), ", but the metadata make it ", shape});
    }
    const auto [place, is_new] = taken_.try_emplace(name);
    if (is_new) {
      GgufTensor tensor = file_.tensor(name);
      place->second = {graph_.weight(name, tensor.desc, std::move(tensor.elements)), tensor.blocks};
    }
    return place->second;
  }

  GraphBuilder& graph_;
  const GgufFile& file_;
  std::map<std::string, Weight, std::less<>> taken_;
};

}  // namespace weft
