// Resizing before opset 11: Resize with only scales, and Upsample, which it replaced.
#pragma once

#include <string_view>
#include <vector>

#include <weft/ops/resample/resize.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// Before opset 9 the scales are an attribute, and before opset 7 they are two.
WEFT_COLD inline Attributes read_upsample(const NodeReader& node) {
  const std::string_view mode = node.text("mode", "nearest");
  ResizeAttributes attributes{
      .mode = chosen<Interpolation>("mode", mode == "bilinear" ? "linear" : mode,
                                    {"nearest", "linear"}),
      .transform = CoordinateTransform::asymmetric,
      .nearest_mode = NearestMode::floor_unless_shrinking};
  for (const double scale : node.numbers("scales")) {
    attributes.scales.push_back(scale);
  }
  if (node.has("height_scale") || node.has("width_scale")) {
    attributes.scales = {1, 1, node.number("height_scale", 1), node.number("width_scale", 1)};
  }
  return attributes;
}

WEFT_COLD inline std::vector<Value> compose_upsample(Composer& graph, const Composite& node) {
  return {graph.add("resize", {node.inputs[0], Value{}, node.inputs[1]}, node.given_attributes)};
}

constexpr Contract resizing_by_scales(const char* name, const NodeForm& form) {
  return {.name = name,
          .inputs = {{"x"}, {.name = "scales", .optional = true}},
          .outputs = {{"y"}},
          .attributes = &attribute_type<ResizeAttributes>,
          .node = form,
          .compose = compose_upsample};
}

WEFT_UNIQUE inline constexpr Contract upsample_contract = resizing_by_scales(
    "upsample", {"Upsample", "height_scale mode scales width_scale", read_upsample});
WEFT_UNIQUE inline constexpr Contract old_resize_contract = resizing_by_scales(
    "Resize", {.op = "Resize", .attributes = "mode", .read = read_upsample, .before_opset = 11});

}  // namespace weft::detail
