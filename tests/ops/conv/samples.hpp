// Random problems for convolution and im2col.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/ops/conv/family.hpp>

#include "../random_images.hpp"
#include "../sample_registry.hpp"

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
  }
  // A signal under a kernel that is long enough for Winograd to split it.
  const bool is_signal = s.seed % (s.large ? 6 : 16) == (s.large ? 0 : 7);
  const bool is_plane = kind == three_by_three || kind == deep || kind == square;
  const int rank = is_signal ? 1 : is_plane ? 2 : random_rank(s);
  weft::ConvAttributes attributes{.groups = groups, .activation = s.activation()};
  // Winograd's other forms, as the side and the stride that give them.
  constexpr Index forms[][2] = {{2, 1}, {5, 1}, {7, 1}, {transposed ? 4 : 3, 2}, {5, 2}, {7, 2}};
  const auto [side, stride] = forms[random.between(0, 5)];
  // Depthwise convolution has micro-kernels for dense rows of these lengths, at stride 1 and 2.
  const Index run =
      kind == depthwise && rank < 3 && s.seed / 8 % 2 == 0 ? random.among({3, 5, 7}) : 0;
  const auto [kernel, image] =
      random_window(s, attributes, rank,
                    {.side = is_signal                                      ? random.between(4, 19)
                             : kind == square                               ? side
                             : run > 0                                      ? run
                             : kind == one_by_one                           ? 1
                             : kind == three_by_three || is_deep || s.large ? 3
                                                                            : 0,
                     .dense = s.large || run > 0 || kind == three_by_three || kind == square ||
                              (kind != any && random.one_in(2)),
                     .spare = is_deep      ? 1
                              : s.large    ? (is_signal ? 500 : 14)
                              : transposed ? 6
                                           : 19});
  if (kind == square) {
    attributes.strides = {stride, stride};
  } else if (run > 0 && !s.large) {
    attributes.strides[rank - 1] = random.between(1, 2);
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
  s.add_inferred_output();
  random.one_in(3) ? void(s.inputs.emplace_back()) : s.add_input({groups * outputs});
  random.one_in(4) ? s.add_input(s.outputs[0].shape(), layout) : void(s.inputs.emplace_back());
  const bool scales = random.one_in(4);
  for (int i = 0; scales && i < 2; ++i) {
    s.add_input({groups * outputs});
  }
  const Index depth = s.inputs[1].count() / std::max<Index>(groups * outputs, 1);
  s.tolerate_sums_of(depth);
  // The promised 2e-5, of a typical sum of products and its addends, here for every element. If
  // x and w both repeat one channel, the sum grows as the channels do, and not as their root.
  const int x_channel = layout == weft::Layout::nhwc ? -1 : 1;
  const int w_channel = transposed ? 0 : w_layout == weft::Layout::nhwc ? -1 : 1;
  const bool channels_repeat =
      s.inputs[0].desc().stride(x_channel) == 0 && s.inputs[1].desc().stride(w_channel) == 0;
  const double typical =
      std::sqrt(depth * (channels_repeat ? inputs : 1) + 2) * (s.integers ? 4 : 1.0 / 3);
  s.winograd_tolerance.atol = 2e-5 * typical * (scales && s.integers ? 3 : 1);
}

inline void im2col_sample(Sample& s) {
  weft::Im2colAttributes attributes;
  const auto [kernel, image] = random_window(
      s, attributes, random_rank(s), {.side = s.large ? 3 : 0, .dense = s.large, .spare = 25});
  attributes.kernel = kernel;
  s.attributes = attributes;
  const weft::Layout layout = random_layout(s);
  const Index batch = s.random.between(1, 2);
  s.add_input(image_shape(layout, batch, s.large ? 11 : s.edge(9), image), layout);
  s.add_inferred_output();
}

inline void col2im_sample(Sample& s) {
  const Index rows = s.random.between(2, 6);
  const Index columns = s.random.between(3, 7);
  s.attributes = weft::Col2imAttributes{
      .image = {rows, columns}, .kernel = {2, 3}, .strides = {2, 1}, .pads = {0, 1, 0, 0}};
  s.add_input({s.edge(2), 6 * s.edge(3), rows / 2 * (columns - 1)});
  s.add_inferred_output();
}

inline void deform_im2col_sample(Sample& s) {
  const Index groups = s.random.between(1, 2);
  const Index batch = s.edge(2);
  s.attributes =
      weft::DeformConvAttributes{.conv = {.pads = {1, 0, 0, 1}}, .offset_groups = groups};
  s.add_input({batch, 4, 3, 5});
  s.add_input({3, 4, 2, 2});
  s.add_input({batch, 8 * groups, 3, 5}, weft::Layout::plain, 3);
  if (s.random.one_in(2)) {
    s.add_input({batch, 4 * groups, 3, 5});
  }
  s.add_inferred_output();
}

inline const bool conv_samples = register_samples({
    {.op = "conv", .make = conv_sample<false>},
    {.op = "conv_transpose", .make = conv_sample<true>},
    {.op = "im2col", .make = im2col_sample},
    {.op = "col2im", .make = col2im_sample, .small = 40, .large = 0},
    {.op = "deform_im2col", .make = deform_im2col_sample, .small = 40, .large = 0},
});
