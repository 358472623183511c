// The copies that ONNX's first opset spelt in ways of its own.
#pragma once

#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// Its `pads` are named `paddings`.
WEFT_COLD inline Attributes read_first_pad(const NodeReader& node) {
  Attributes attributes = read_pad(node);
  const std::vector<Index> pads = node.integers(node.has("pads") ? "pads" : "paddings");
  set_pads(TensorView<const Index>{pads.data(), Shape{std::ssize(pads)}}, attributes);
  return attributes;
}

WEFT_COLD inline std::vector<Value> compose_first_pad(Composer& graph, const Composite& node) {
  return {graph.add("pad", node.inputs, node.given_attributes)};
}

WEFT_UNIQUE inline constexpr Contract first_pad_contract{
    .name = "Pad",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PadAttributes>,
    .node = {.op = "Pad",
             .attributes = "mode paddings pads value",
             .read = read_first_pad,
             .before_opset = 2},
    .compose = compose_first_pad,
};

/// The parts' sizes are an attribute, or an input of x's own type.
WEFT_COLD inline Attributes read_first_split(const NodeReader& node) {
  Attributes attributes = read_split(node);
  const std::vector<Index> sizes = node.integers("split");
  set_part_sizes(TensorView<const Index>{sizes.data(), Shape{std::ssize(sizes)}}, attributes);
  return attributes;
}

WEFT_COLD inline std::vector<Value> compose_first_split(Composer& graph, const Composite& node) {
  std::vector<Value> inputs = node.inputs;
  if (inputs[1].present()) {
    inputs[1] = graph.add("cast", {inputs[1]}, CastAttributes{DType::i64});
  }
  return graph.add_all("split", inputs, node.given_attributes, node.outputs);
}

WEFT_UNIQUE inline constexpr Contract first_split_contract{
    .name = "Split",
    .inputs = {{"x"}, {.name = "split", .optional = true}},
    .outputs = {{.name = "y", .repeats = true}},
    .attributes = &attribute_type<SplitAttributes>,
    .node = {.op = "Split",
             .attributes = "axis split",
             .read = read_first_split,
             .before_opset = 2},
    .compose = compose_first_split,
};

/// It repeats one axis. Both that and the number of times may be of x's own type.
WEFT_COLD inline std::vector<Value> compose_first_tile(Composer& graph, const Composite& node) {
  const Value x = node.inputs[0];
  const Value ones =
      graph.add("expand", {graph.scalar(Index{1}), graph.add("shape", {graph.add("shape", {x})})});
  const auto as_list = [&](Value number) {
    return graph.add("reshape", {graph.add("cast_like", {number, ones}), graph.integers({1})});
  };
  const Value times =
      graph.add("scatter_elements", {ones, as_list(node.inputs[2]), as_list(node.inputs[1])});
  return {graph.add("tile", {x, times})};
}

WEFT_UNIQUE inline constexpr Contract first_tile_contract{
    .name = "Tile",
    .inputs = {{"x"}, {"tiles"}, {"axis"}},
    .outputs = {{"y"}},
    .node = {.op = "Tile", .before_opset = 6},
    .compose = compose_first_tile,
};

}  // namespace weft::detail
