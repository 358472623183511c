// Random problems for the operators on images: one to three spatial axes, in either layout.
#pragma once

#include <cmath>

#include "sample.hpp"

inline weft::Shape image_shape(weft::Layout layout, Index count, Index channels,
                               const weft::Shape& sides) {
  weft::Shape shape =
      layout == weft::Layout::nhwc ? weft::Shape{count} : weft::Shape{count, channels};
  for (const Index side : sides) {
    shape.push_back(side);
  }
  return layout == weft::Layout::nhwc ? followed_by(shape, {channels}) : shape;
}

/// Adds an output of the shape that the contract gives. Other tests hold the contracts to ONNX's.
inline void add_inferred_output(Sample& s, const weft::Contract& contract, int output = 0) {
  std::vector<weft::detail::Operand> inputs(weft::detail::max_operands);
  std::ranges::copy(s.inputs, inputs.begin());
  const std::span listed{inputs.data(), weft::detail::parameter_count(contract.inputs)};
  const weft::TensorDesc desc = contract.infer({listed, {}, s.attributes.data()}, output);
  s.add_output(desc.shape(), desc.layout(), desc.dtype());
}

struct WindowLimits {
  Index side = 0;      ///< Of every axis of the kernel, or 0 for any.
  bool dense = false;  ///< Whether strides and dilations are 1.
  Index most_pad = 3;
  Index spare = 11;  ///< How much longer than need be the last axis may be.
};

/// Fills in a window's attributes, and gives the kernel's sides and those of an image that it fits.
template <class Attributes>
std::pair<weft::Shape, weft::Shape> random_window(Sample& s, Attributes& attributes, int rank,
                                                  const WindowLimits& limits) {
  Random& random = s.random;
  attributes.padding = static_cast<weft::Padding>(random.among({0, 0, 0, 1, 2}));
  const bool padded = attributes.padding == weft::Padding::given && !random.one_in(4);
  weft::Shape kernel;
  weft::Shape image;
  weft::Dims ends;
  for (int axis = 0; axis < rank; ++axis) {
    kernel.push_back(limits.side > 0 ? limits.side : random.among({1, 2, 3, 3, rank < 3 ? 5 : 2}));
    attributes.strides.push_back(limits.dense ? 1 : random.among({1, 1, 2, 2, 3}));
    attributes.dilations.push_back(limits.dense ? 1 : random.among({1, 1, 1, 2}));
    const Index most =
        padded ? std::min(limits.most_pad, kernel[axis] - 1 + limits.most_pad / 3) : 0;
    const Index before = random.between(0, most);
    ends.push_back(random.between(0, most));
    if (padded) {
      attributes.pads.push_back(before);
    }
    const Index span = (kernel[axis] - 1) * attributes.dilations[axis] + 1;
    const Index spare = rank == 1          ? 4 * limits.spare
                        : axis + 1 == rank ? limits.spare
                        : rank == 2        ? 9
                                           : 2;
    image.push_back(std::max<Index>(span - before - ends[axis], limits.most_pad < 3 ? span : 1) +
                    (s.large ? limits.spare : random.between(0, spare)));
  }
  for (const Index pad : padded ? ends : weft::Dims{}) {
    attributes.pads.push_back(pad);
  }
  return {kernel, image};
}

inline int random_rank(Sample& s) {
  return s.large ? 2 : static_cast<int>(s.random.among({1, 2, 2, 2, 2, 3}));
}

inline weft::Layout random_layout(Sample& s) {
  return static_cast<weft::Layout>(s.random.among({0, 1, 2, 2}));
}

/// Each kind of layer that has an algorithm of its own comes up in turn.
template <bool transposed>
void conv_sample(Sample& s) {
  enum Kind { three_by_three, one_by_one, depthwise, deep, square, any };
  Random& random = s.random;
  const auto kind = static_cast<Kind>(std::min<unsigned>(s.seed % (s.large ? 3 : 8), any));
  const bool is_deep = kind == deep || (!s.large && kind < depthwise && random.one_in(8));
  const Index groups = kind == depthwise ? (s.large ? 37 : std::max<Index>(1, s.edge(34)))
                       : is_deep         ? 1
                                         : random.among({1, 1, 1, 2, s.large ? 1 : 5});
  Index inputs = s.large ? random.between(9, 12) * (kind == one_by_one ? 9 : 1) : s.edge(9);
  Index outputs =
      s.large || random.one_in(8) ? random.between(33, 40) : s.edge(groups > 2 ? 5 : 17);
  if (kind == depthwise) {
    inputs = outputs = 1;
  } else if (is_deep) {
    inputs = kind == deep ? random.between(90, 140) : random.between(770, 790);
    outputs = s.edge(kind == deep ? 9 : 4);
    s.may_broadcast = false;  // Winograd rounds even integers: see its cost in docs/convolution.md.
  }
  const int rank = kind == three_by_three || kind == deep || kind == square ? 2 : random_rank(s);
  weft::ConvAttributes attributes{.groups = groups, .activation = s.activation()};
  // Winograd's other forms, as the side and the stride that give them.
  constexpr Index forms[][2] = {{2, 1}, {5, 1}, {transposed ? 4 : 3, 2}};
  const auto [side, stride] = forms[random.between(0, 2)];
  const auto [kernel, image] =
      random_window(s, attributes, rank,
                    {.side = kind == square                                 ? side
                             : kind == one_by_one                           ? 1
                             : kind == three_by_three || is_deep || s.large ? 3
                                                                            : 0,
                     .dense = s.large || kind == three_by_three || kind == square ||
                              (kind != any && random.one_in(2)),
                     .spare = is_deep      ? 1
                              : s.large    ? 14
                              : transposed ? 6
                                           : 19});
  if (kind == square) {
    attributes.strides = {stride, stride};
  }
  for (int axis = 0; transposed && axis < rank; ++axis) {
    attributes.output_padding.push_back(random.between(0, attributes.strides[axis] - 1));
    if (attributes.pads.rank() > 0) {  // So that an output is left.
      const Index whole = (image[axis] - 1) * attributes.strides[axis] + kernel[axis];
      attributes.pads[axis] %= whole;
      attributes.pads[axis + rank] %= whole - attributes.pads[axis];
    }
  }
  if (random.one_in(4)) {
    attributes.workspace_limit = random.among({0, 4, 12, 32, 100}) * 1024;
  }
  s.attributes = attributes;

  const weft::Layout layout = random_layout(s);
  const auto w_layout = random.one_in(5) ? weft::Layout::nhwc : weft::Layout::plain;
  s.add_input(image_shape(layout, is_deep ? 1 : random.among({1, 1, 1, 2}), groups * inputs, image),
              layout);
  s.add_input(transposed ? image_shape(w_layout, groups * inputs, outputs, kernel)
                         : image_shape(w_layout, groups * outputs, inputs, kernel),
              w_layout);
  add_inferred_output(
      s, *(transposed ? weft::conv_transpose_operator() : weft::conv_operator()).contract);
  random.one_in(3) ? void(s.inputs.emplace_back()) : s.add_input({groups * outputs});
  random.one_in(4) ? s.add_input(s.outputs[0].shape(), layout) : void(s.inputs.emplace_back());
  const bool scales = random.one_in(4);
  for (int i = 0; scales && i < 2; ++i) {
    s.add_input({groups * outputs});
  }
  const Index depth = s.inputs[1].count() / std::max<Index>(groups * outputs, 1);
  s.tolerate_sums_of(depth);
  // The promised 2e-5, of a typical sum of products and its addends, here for every element.
  const double typical = std::sqrt(depth + 2) * (s.integers ? 4 : 1.0 / 3);
  s.winograd_tolerance.atol = 2e-5 * typical * (scales && s.integers ? 3 : 1);
}

inline void im2col_sample(Sample& s) {
  weft::Im2colAttributes attributes;
  const auto [kernel, image] = random_window(
      s, attributes, random_rank(s), {.side = s.large ? 3 : 0, .dense = s.large, .spare = 25});
  attributes.kernel = kernel;
  s.attributes = attributes;
  const weft::Layout layout = random_layout(s);
  s.add_input(image_shape(layout, s.random.between(1, 2), s.large ? 11 : s.edge(9), image), layout);
  add_inferred_output(s, *weft::im2col_operator().contract);
}

template <bool is_max>
void pool_sample(Sample& s) {
  Random& random = s.random;
  weft::PoolAttributes attributes{.ceil_mode = random.one_in(2), .count_padding = random.one_in(2)};
  const bool global = s.seed % 3 == 0;
  auto [kernel, image] =
      random_window(s, attributes, random_rank(s),
                    {.side = s.large ? 3 : 0, .dense = s.large, .most_pad = 2, .spare = 36});
  attributes.kernel = kernel;
  s.attributes = global ? weft::PoolAttributes{} : attributes;
  const weft::Layout layout = random_layout(s);
  const Index channels =
      s.large ? (global ? 181 : 19) : s.edge(layout == weft::Layout::nhwc ? 70 : 4);
  s.add_input(image_shape(layout, 2, channels, image), layout);
  add_inferred_output(
      s, *(is_max ? weft::max_pool_operator() : weft::average_pool_operator()).contract);
  // An average's own rounding, and that of sums no larger than the number of their terms.
  s.tolerance = {.atol = is_max || s.integers ? 0 : 8 * 0x1p-23, .rtol = is_max ? 0 : 0x1p-23};
}

inline weft::Shape random_image(Sample& s, weft::Layout layout) {
  weft::Shape sides;
  for (int rank = random_rank(s); sides.rank() < rank;) {
    sides.push_back(s.large ? 47 : s.edge(rank == 1 ? 520 : rank == 2 ? 17 : 5));
  }
  return image_shape(layout, s.large ? 2 : s.edge(2), s.large ? 51 : s.edge(70), sides);
}

inline void reorder_sample(Sample& s) {
  const weft::Layout layout = random_layout(s);
  s.add_input(random_image(s, layout), layout);
  add_inferred_output(s, *weft::reorder_operator().contract);
}

inline void batch_norm_sample(Sample& s) {
  const weft::Layout layout = random_layout(s);
  const bool is_matrix = layout == weft::Layout::plain && !s.large && s.random.one_in(2);
  const weft::Shape shape =
      is_matrix ? weft::Shape{s.edge(9), s.edge(70)} : random_image(s, layout);
  const weft::Shape channels{shape[layout == weft::Layout::nhwc ? shape.rank() - 1 : 1]};
  s.add_input(shape, layout);
  for (int i = 0; i < 3; ++i) {
    s.add_input(channels);
  }
  s.add_values({weft::DType::f32, channels},
               [&] { return s.integers ? 3.75 : 2 + s.random.real(); });
  s.add_output(shape, layout);
  s.attributes = weft::BatchNormAttributes{0.25F, s.activation()};
  s.tolerate_sums_of(2);
}
