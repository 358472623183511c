// col2im: adds each window's elements back to the image that im2col took them from, as ONNX's
// Col2Im. x is [batch, channels * taps, windows], and y is [batch, channels, image...]. Reals are
// summed in double, and integers wrap.
#pragma once

#include <cstdint>

#include <weft/ops/conv/window.hpp>
#include <weft/registry/integer_list.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct Col2imAttributes {
  Dims image = {};  ///< The spatial sizes of y, of which there may be up to six.
  Dims kernel = {};
  Dims strides = {};
  Dims pads = {};
  Dims dilations = {};
};

namespace detail {

inline Window col2im_window(const Col2imAttributes& attributes, int side) {
  const Index before = entry(attributes.pads, side, 0);
  const Index after = entry(attributes.pads, attributes.image.rank() + side, 0);
  return {attributes.kernel[side], entry(attributes.strides, side, 1),
          entry(attributes.dilations, side, 1), before, before + attributes.image[side] + after};
}

inline TensorDesc infer_col2im(const Problem& problem, int /*output*/) {
  constexpr const char* op = "col2im";
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<Col2imAttributes>();
  const int sides = attributes.image.rank();
  if (x.rank() != 3 || sides == 0 || attributes.kernel.rank() != sides) {
    fail({op, ": x needs three axes, and the image as many as the kernel: x is ", x, ", image is ",
          attributes.image, ", kernel is ", attributes.kernel});
  }
  check_list(op, "image", attributes.image, sides, 1);
  check_list(op, "kernel", attributes.kernel, sides, 1);
  check_list(op, "strides", attributes.strides, sides, 1);
  check_list(op, "dilations", attributes.dilations, sides, 1);
  check_list(op, "pads", attributes.pads, 2 * sides, 0);
  Index taps = 1;
  Index windows = 1;
  Shape shape{x.size(0), 0};
  for (int side = 0; side < sides; ++side) {
    const Window window = col2im_window(attributes, side);
    taps = checked_product(taps, window.taps);
    windows = checked_product(windows, window.span() > window.padded_size ? 0 : window.outputs());
    shape.push_back(attributes.image[side]);
  }
  if (windows == 0 || x.size(1) % taps != 0 || x.size(2) != windows) {
    fail({op, ": x is ", x, ", but the image has ", windows, " windows of ", taps, " taps"});
  }
  shape[1] = x.size(1) / taps;
  return {x.dtype(), shape};
}

WEFT_COLD inline Attributes read_col2im(const NodeReader& node) {
  return Col2imAttributes{.strides = node.dims("strides"),
                          .pads = node.dims("pads"),
                          .dilations = node.dims("dilations")};
}

WEFT_UNIQUE inline constexpr Contract col2im_contract{
    .name = "col2im",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<Col2imAttributes>,
    .infer = infer_col2im,
    .node = {"Col2Im", "dilations pads strides", read_col2im},
    .shape_operands = {{"image_shape", 1, set_dims<Col2imAttributes, &Col2imAttributes::image>,
                        true},
                       {"block_shape", 2, set_dims<Col2imAttributes, &Col2imAttributes::kernel>,
                        true}},
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(0).size(1)); },
    .types = {{all_types}},
};

namespace reference {

/// The element of x that one tap adds to this element of y, or null if no window has it there.
inline const std::byte* folded_element(const Call& call, const Dims& index, const Dims& tap) {
  Dims source{index[0], index[1], 0};
  for (int side = 0; side < tap.rank(); ++side) {
    const Window window = col2im_window(call.attributes<Col2imAttributes>(), side);
    const Index start = index[2 + side] - window.source(0, tap[side]);
    if (start < 0 || start % window.stride != 0 || start / window.stride >= window.outputs()) {
      return nullptr;
    }
    source[1] = source[1] * window.taps + tap[side];
    source[2] = source[2] * window.outputs() + start / window.stride;
  }
  return element_at(call.inputs[0], source);
}

inline RunStatus run_col2im(const Call& call) noexcept {
  const DType type = call.input(0).dtype();
  const TensorDesc taps{DType::u8, call.attributes<Col2imAttributes>().kernel};
  for_each_index(call.output(0), [&](const Dims& index) {
    double real_sum = 0;
    std::uint64_t integer_sum = 0;
    for_each_index(taps, [&](const Dims& tap) {
      if (const std::byte* element = folded_element(call, index, tap)) {
        real_sum += value_at(type, element, 0);
        integer_sum += is_floating(type) ? 0 : integer_at(type, element, 0);
      }
    });
    std::byte* result = element_at(call.outputs[0], index);
    if (is_floating(type)) {
      set_value_at(type, result, 0, real_sum);
    } else {
      const auto sum = static_cast<Index>(integer_sum);
      set_integer_at(type, result, 0, type == DType::boolean ? smaller(sum, 1) : sum);
    }
  });
  return {};
}

inline constexpr Kernel col2im{
    .name = "col2im.any.reference", .backend = "reference", .run = run_col2im};

}  // namespace reference
}  // namespace detail
}  // namespace weft
