// center_crop_pad: crops x, or pads it with zeros, to a shape, equally at both ends of an axis. An
// odd element is taken from the far end, or added there.
#pragma once

#include <vector>

#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_COLD inline Attributes read_center_crop_pad(const NodeReader& node) {
  return AxesAttributes{node.dims("axes")};
}

WEFT_COLD inline std::vector<Value> compose_center_crop_pad(Composer& graph,
                                                            const Composite& node) {
  const Value x = node.inputs[0];
  const Dims& listed = node.attributes<AxesAttributes>().axes;
  const Value axes = graph.integers({listed.begin(), listed.end()});
  Value sizes = graph.add("shape", {x});
  if (listed.rank() != 0) {
    sizes = graph.add("gather", {sizes, axes});
  }
  // The reshape refuses one size for several axes, which the subtraction would broadcast.
  const Value wanted = graph.add(
      "reshape", {graph.add("cast_like", {node.inputs[1], sizes}), graph.add("shape", {sizes})});
  const Value growth = graph.add("sub", {wanted, sizes});
  const Value before = graph.add("div", {growth, graph.scalar(Index{2})});
  const Value after = graph.add("sub", {growth, before});
  return {graph.add("pad", {x, {}, graph.add("concat", {before, after}), axes})};
}

WEFT_UNIQUE inline constexpr Contract center_crop_pad_contract{
    .name = "center_crop_pad",
    .inputs = {{"x"}, {"shape"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AxesAttributes>,
    .node = {"CenterCropPad", "axes", read_center_crop_pad},
    .compose = compose_center_crop_pad,
};

}  // namespace weft::detail
