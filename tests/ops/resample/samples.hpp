// Random problems for resizing, and for sampling at points and in regions.
#pragma once

#include <cmath>

#include <weft/ops/resample/family.hpp>

#include "../random_images.hpp"
#include "../sample_registry.hpp"

/// An FP32 weight and its product each round once, and the weights' magnitudes add up to little
/// more than 1 along each axis. The values are up to 3, or else 1.
inline void tolerate_interpolation(Sample& s) {
  s.tolerance.atol = (s.integers ? 3 : 1) * 8 * 0x1p-23;
}

inline void resize_sample(Sample& s) {
  Random& random = s.random;
  weft::ResizeAttributes attributes{
      .mode = static_cast<weft::Interpolation>(random.between(0, s.large ? 1 : 2)),
      .transform = static_cast<weft::CoordinateTransform>(random.between(0, 6)),
      .nearest_mode = static_cast<weft::NearestMode>(random.between(0, 4)),
      .antialias = random.one_in(3)};
  const weft::Layout layout = random_layout(s);
  const int rank = random_rank(s);
  const bool by_scales = random.one_in(2);
  // With this transform, the last position may lie so far out that the weights inside cancel.
  attributes.exclude_outside =
      random.one_in(3) && attributes.transform != weft::CoordinateTransform::tf_half_pixel_for_nn;
  weft::Shape sides;
  for (int side = 0; side < rank; ++side) {
    const Index most = rank == 1 ? 70 : rank == 3 ? 3 : side == 0 ? 6 : 34;
    sides.push_back(s.large ? 75 : random.between(1, most));
    const double scales[] = {0.125, 0.3, 0.5, 0.7, 1, 1.5, 2, 2, 2.6};
    const double scale = scales[random.between(s.large ? 5 : 0, 8)];
    attributes.axes.push_back(side + (layout == weft::Layout::nhwc ? 1 : 2));
    if (by_scales) {
      attributes.scales.push_back(scale);
    } else {
      attributes.sizes.push_back(static_cast<Index>(scale * static_cast<double>(sides[side])) + 1);
    }
  }
  for (int i = 0; i < 2 * rank; ++i) {
    attributes.roi.push_back((i < rank ? 0.2 : 0.8) + (s.large ? 0.2 : 0.25) * random.real());
  }
  s.attributes = attributes;
  const Index channels = s.large ? 9 : s.edge(layout == weft::Layout::nhwc && rank < 3 ? 33 : 3);
  s.add_input(image_shape(layout, s.large ? 1 : random.between(1, 2), channels, sides), layout);
  s.add_inferred_output();
  if (attributes.mode != weft::Interpolation::nearest) {
    tolerate_interpolation(s);
  }
}

inline void grid_sample_sample(Sample& s) {
  Random& random = s.random;
  const auto mode = static_cast<weft::Interpolation>(s.large ? 1 : random.between(0, 2));
  s.attributes = weft::GridSampleAttributes{
      mode, static_cast<weft::GridPadding>(random.between(0, 2)), random.one_in(2)};
  const weft::Layout layout = random_layout(s);
  const Index batch = random.between(1, 2);
  const Index channels = s.large ? 35 : s.edge(65);
  s.add_input(image_shape(layout, batch, channels, {random.between(1, 9), random.between(1, 12)}),
              layout);
  const weft::Shape points{batch, s.large ? 11 : s.edge(3),
                           s.large ? 131 : s.edge(channels < 9 ? 129 : 9), 2};
  // Eighths put many points on the edges of pixels, and midway between them.
  s.add_values({weft::DType::f32, points}, [&]() -> double {
    const double special[] = {NAN, HUGE_VAL, -HUGE_VAL, 1e30, -3e6, 1e5};
    return random.one_in(60) ? special[random.between(0, 5)]
           : s.integers      ? static_cast<double>(random.between(-20, 20)) / 8
                             : 1.5 * random.real();
  });
  s.add_inferred_output();
  if (mode != weft::Interpolation::nearest) {
    tolerate_interpolation(s);
  }
}

inline void affine_grid_sample(Sample& s) {
  weft::Dims size{s.edge(2), 3, s.edge(5), s.edge(5)};
  if (s.random.one_in(2)) {
    size.push_back(s.edge(4));
  }
  s.attributes = weft::AffineGridAttributes{size, s.random.one_in(2)};
  s.add_input({size[0], size.rank() - 2, size.rank() - 1});
  s.add_inferred_output();
}

/// Some corners are outside x, reversed, very far away or not finite.
inline double some_corner(Sample& s) {
  const double special[] = {NAN, HUGE_VAL, 1e30, -1e30, -900, 900};
  return s.random.one_in(30) ? special[s.random.between(0, 5)]
         : s.integers        ? static_cast<double>(s.random.between(-2, 14))
                             : s.random.around(6, 9);
}

inline void roi_align_sample(Sample& s) {
  Random& random = s.random;
  s.attributes = weft::RoiAlignAttributes{
      .output_height = s.large ? 7 : random.between(1, 3),
      .output_width = s.large ? 7 : random.between(1, 5),
      .spatial_scale = random.one_in(2) ? 1 : 0.7F,
      .sampling_ratio = random.between(0, 2),
      .half_pixel = random.one_in(2),
      .pooling = !s.large && random.one_in(8) ? weft::RoiPooling::max : weft::RoiPooling::average};
  const weft::Layout layout = random_layout(s);
  const Index batch = random.between(1, 2);
  const Index regions = s.large ? 23 : s.edge(3);
  const weft::Shape sides{random.between(1, 12), random.between(1, 14)};
  s.add_input(image_shape(layout, batch, s.large ? 35 : s.edge(65), sides), layout);
  s.add_values({weft::DType::f32, {regions, 4}}, [&] { return some_corner(s); });
  s.add_values({weft::DType::i64, {regions}},
               [&] { return static_cast<double>(random.between(0, batch - 1)); });
  s.add_inferred_output();
  tolerate_interpolation(s);
}

inline void max_roi_pool_sample(Sample& s) {
  s.attributes = weft::MaxRoiPoolAttributes{s.random.between(1, 3), s.random.between(1, 3), 0.5F};
  const weft::Layout layout = random_layout(s);
  s.add_input(image_shape(layout, 2, s.edge(3), {5, 7}), layout);
  // Any of these can be a batch index.
  s.add_values({weft::DType::f32, {s.edge(3), 5}}, [&] { return s.random.around(1, 0.99); });
  s.add_inferred_output();
}

inline const bool resample_samples = register_samples({
    {.op = "resize", .make = resize_sample, .small = 400, .large = 4},
    {.op = "grid_sample", .make = grid_sample_sample, .small = 300, .large = 3},
    {.op = "affine_grid", .make = affine_grid_sample, .small = 40, .large = 0},
    {.op = "roi_align", .make = roi_align_sample, .small = 200, .large = 3},
    {.op = "max_roi_pool", .make = max_roi_pool_sample, .small = 40, .large = 0},
});
