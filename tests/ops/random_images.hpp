// Random images and windows: one to three spatial axes, in either layout.
#pragma once

#include <algorithm>
#include <utility>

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

inline weft::Shape random_image(Sample& s, weft::Layout layout) {
  weft::Shape sides;
  for (int rank = random_rank(s); sides.rank() < rank;) {
    sides.push_back(s.large ? 47 : s.edge(rank == 1 ? 520 : rank == 2 ? 17 : 5));
  }
  const Index batch = s.large ? 2 : s.edge(2);
  return image_shape(layout, batch, s.large ? 51 : s.edge(70), sides);
}
