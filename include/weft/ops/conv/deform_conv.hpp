// deform_conv: a convolution whose taps are moved by learned offsets, as ONNX's DeformConv (Dai et
// al., "Deformable convolutional networks", 2017; the mask is from Zhu et al., 2019).
//
//   offsets   [batch, offset_groups * taps * spatial axes, y's sides...]
//   mask      [batch, offset_groups * taps, y's sides...]
//
// `deform_im2col` writes each window out, interpolating linearly with zeros around x, and a
// pointwise convolution does the rest.
#pragma once

#include <cmath>
#include <vector>

#include <weft/ops/conv/conv.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct DeformConvAttributes {
  ConvAttributes conv = {};  ///< Its strides, pads, dilations and groups count.
  Index offset_groups = 1;
};

namespace detail {

/// The same operands, with a convolution's attributes.
inline Problem as_plain_conv(const Problem& problem) {
  return {problem.inputs, problem.outputs, &problem.attributes<DeformConvAttributes>().conv};
}

inline TensorDesc infer_deform_im2col(const Problem& problem, int /*output*/) {
  constexpr const char* op = "deform_conv";
  const TensorDesc& x = problem.input(0);
  const auto& [conv, groups] = problem.attributes<DeformConvAttributes>();
  check_floating(op, x);
  check_window_attributes(op, conv, x);
  if (x.layout() == Layout::nhwc || problem.input(1).layout() == Layout::nhwc || groups < 1 ||
      groups > largest_window_value || x.size(1) % groups != 0) {
    refuse_conv(op, problem, join({"it needs channels first, in ", groups, " offset groups"}));
  }
  const Filters w = checked_filters(op, as_plain_conv(problem), false);
  Index sizes[3];
  find_conv_sizes(as_plain_conv(problem), w, sizes);
  const Index moved_taps = checked_product(groups, w.taps());
  const TensorDesc offsets = image_like(x, checked_product(moved_taps, x.rank() - 2), sizes);
  const TensorDesc mask = image_like(x, moved_taps, sizes);
  if (!can_hold(problem.input(2), offsets) ||
      (problem.input(3).present() && !can_hold(problem.input(3), mask))) {
    fail({op, ": offsets is ", problem.input(2), " and mask is ", problem.input(3),
          ", but they must be ", offsets, " and ", mask});
  }
  return {x.dtype(),
          {x.size(0), checked_product(x.size(1), w.taps()), sizes[0] * sizes[1] * sizes[2]}};
}

WEFT_UNIQUE inline constexpr Contract deform_im2col_contract{
    .name = "deform_im2col",
    .inputs = {{"x"},
               {.name = "w", .access = Access::shape},
               {"offsets"},
               {.name = "mask", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<DeformConvAttributes>,
    .infer = infer_deform_im2col,
    .types = {.inputs = {real_types}, .alike = 0b1101},
};

WEFT_COLD inline Attributes read_deform_conv(const NodeReader& node) {
  return DeformConvAttributes{read_conv_of(node, ConvInput::w), node.integer("offset_group", 1)};
}

WEFT_COLD inline std::vector<Value> compose_deform_conv(Composer& graph, const Composite& node) {
  const Value w = node.inputs[1];
  const Value offsets = node.inputs[2];
  const Value columns = graph.add("deform_im2col", {node.inputs[0], w, offsets, node.inputs[4]},
                                  node.given_attributes);
  const Value filters =
      graph.add("unsqueeze", {graph.add("flatten", {w}, AxisAttributes{1})}, AxesAttributes{{2}});
  const Value flat =
      graph.add("conv", {columns, filters, node.inputs[3]},
                ConvAttributes{.groups = node.attributes<DeformConvAttributes>().conv.groups});
  const Value shape = graph.add("concat",
                                {graph.add("shape", {flat}, ShapeAttributes{0, 2}),
                                 graph.add("shape", {offsets}, ShapeAttributes{2})},
                                AxisAttributes{0});
  return {graph.add("reshape", {flat, shape}, ReshapeAttributes{.zero_is_size = true})};
}

WEFT_UNIQUE inline constexpr Contract deform_conv_contract{
    .name = "deform_conv",
    .inputs = {{"x"},
               {"w"},
               {"offsets"},
               {.name = "bias", .optional = true},
               {.name = "mask", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<DeformConvAttributes>,
    .node = {"DeformConv", "dilations group kernel_shape offset_group pads strides",
             read_deform_conv},
    .compose = compose_deform_conv,
};

namespace reference {

/// One channel of one image at a position, with zeros around it. `plane` is its offset.
inline double interpolated(const Input& pixels, const Image& x, Index plane,
                           const double (&position)[3]) {
  double sum = 0;
  for (int corner = 0; corner < 8; ++corner) {
    double weight = 1;
    Index offset = plane;
    for (int axis = 0; axis < 3 && weight != 0; ++axis) {
      const double index = std::floor(position[axis]) + (corner >> axis & 1);
      const bool is_inside = index >= 0 && index < static_cast<double>(x.along[axis].size);
      weight *= is_inside ? 1 - std::fabs(position[axis] - index) : 0;
      offset += is_inside ? static_cast<Index>(index) * x.along[axis].stride : 0;
    }
    sum += weight != 0 ? weight * pixels[offset] : 0;
  }
  return std::isnan(position[0]) || std::isnan(position[1]) || std::isnan(position[2]) ? NAN : sum;
}

inline RunStatus run_deform_im2col(const Call& call) noexcept {
  const auto& attributes = call.attributes<DeformConvAttributes>();
  const TensorDesc& desc = call.input(0);
  const Image x{desc};
  const Image w{call.input(1)};
  const Image offsets{call.input(2)};
  const Image mask{call.input(3)};
  const Index taps = w.slice().size * w.row().size * w.column().size;
  const Index offset_group_size = x.channel.size / attributes.offset_groups;
  for_each_index(call.output(0), [&](const Dims& index) {
    const Index channel = index[1] / taps;
    const Index moved_tap = channel / offset_group_size * taps + index[1] % taps;
    Index tap[3];
    Index at[3];
    for (Index axis = 2, taps_left = index[1], windows_left = index[2]; axis >= 0; --axis) {
      tap[axis] = taps_left % w.along[axis].size;
      taps_left /= w.along[axis].size;
      at[axis] = windows_left % offsets.along[axis].size;
      windows_left /= offsets.along[axis].size;
    }
    double position[3] = {};
    for (const SpatialAxis axis : spatial_axes) {
      if (const int place = place_of(axis, desc); place >= 0) {
        const Window window =
            Window::of(attributes.conv, desc, axis, x.along[axis].size, w.along[axis].size);
        const Index which = moved_tap * (desc.rank() - 2) + place;
        position[axis] = static_cast<double>(window.source(at[axis], tap[axis])) +
                         Input{call, 2}[offsets.offset(index[0], which, at[0], at[1], at[2])];
      }
    }
    const double factor = Input{call, 3, 1}[mask.offset(index[0], moved_tap, at[0], at[1], at[2])];
    const Index plane = x.offset(index[0], channel, 0, 0, 0);
    set_value_at(desc.dtype(), element_at(call.outputs[0], index), 0,
                 factor * interpolated({call, 0}, x, plane, position));
  });
  return {};
}

inline constexpr Kernel deform_im2col{
    .name = "deform_im2col.any.reference", .backend = "reference", .run = run_deform_im2col};

}  // namespace reference
}  // namespace detail
}  // namespace weft
