// Random problems for pooling.
#pragma once

#include <weft/ops/pool/family.hpp>

#include "../random_images.hpp"
#include "../sample_registry.hpp"

/// Sets the attributes, and gives the shape and the layout of an x that suits them.
inline std::pair<weft::Shape, weft::Layout> add_pool_window(Sample& s) {
  Random& random = s.random;
  weft::PoolAttributes attributes{.ceil_mode = random.one_in(2), .count_padding = random.one_in(2)};
  const bool global = s.seed % 3 == 0;
  auto [kernel, image] =
      random_window(s, attributes, random_rank(s),
                    {.side = s.large ? 3 : 0, .dense = s.large, .most_pad = 2, .spare = 36});
  attributes.kernel = kernel;
  s.attributes = global ? weft::PoolAttributes{} : attributes;
  const weft::Layout layout = random_layout(s);
  const Index channels = s.large
                             ? (global ? 181 : 19)
                             : s.edge(layout == weft::Layout::nhwc ? 70 : s.random.among({4, 35}));
  return {image_shape(layout, 2, channels, image), layout};
}

template <bool is_max>
void pool_sample(Sample& s) {
  const auto [shape, layout] = add_pool_window(s);
  const weft::DType bytes = s.seed % 2 == 0 ? weft::DType::u8 : weft::DType::i8;
  s.add_input(is_max && s.seed % 5 == 0 ? bytes : weft::DType::f32, shape, layout);
  s.add_inferred_output();
  // An average's own rounding, and that of sums no larger than the number of their terms.
  s.tolerance = {.atol = is_max || s.integers ? 0 : 8 * 0x1p-23, .rtol = is_max ? 0 : 0x1p-23};
}

inline void lp_pool_sample(Sample& s) {
  weft::LpPoolAttributes attributes{.window = {.ceil_mode = s.random.one_in(2)},
                                    .p = static_cast<double>(s.random.between(1, 3))};
  const auto [kernel, image] =
      random_window(s, attributes.window, random_rank(s), {.most_pad = 2, .spare = 3});
  attributes.window.kernel = kernel;
  s.attributes = attributes;
  const weft::Layout layout = random_layout(s);
  s.add_input(image_shape(layout, 2, s.edge(3), image), layout);
  s.add_inferred_output();
}

inline void max_unpool_sample(Sample& s) {
  const weft::Shape shape{s.edge(2), s.edge(3), s.random.between(1, 4), s.random.between(1, 4)};
  s.attributes = weft::MaxUnpoolAttributes{.kernel = {2, 2}, .strides = {2, 2}};
  s.add_input(shape);
  const Index places = 4 * s.inputs[0].count();
  s.add_values({weft::DType::i64, shape},
               [&] { return static_cast<double>(s.random.between(0, places - 1)); });
  s.add_inferred_output();
}

inline const bool pool_samples = register_samples({
    {.op = "max_pool", .make = pool_sample<true>},
    {.op = "average_pool", .make = pool_sample<false>},
    {.op = "lp_pool", .make = lp_pool_sample, .small = 40, .large = 0},
    {.op = "max_unpool", .make = max_unpool_sample, .small = 40, .large = 0},
});
