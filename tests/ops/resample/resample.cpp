// Resizing, and sampling at points and in regions: results known by hand, and refusals.
#include <cmath>
#include <cstdint>

#include <weft/resample.hpp>

#include "kernels.hpp"

using weft::Context;

TEST_CASE("Resizing by hand", "[ops]") {
  using enum weft::Interpolation;
  using enum weft::CoordinateTransform;
  for_each_kernel(weft::resize_operator(), [](Context& context) {
    const auto resized = [&](const Floats& x, Index size,
                             const weft::ResizeAttributes& attributes) {
      Floats y = filled({size}, NAN);
      weft::resize(context, x, y, attributes);
      return values(y);
    };
    const Floats pair({2}, {0, 8});
    CHECK(resized(pair, 4, {}) == Values{0, 0, 8, 8});
    CHECK(resized(pair, 4, {.mode = linear}) == Values{0, 2, 6, 8});
    CHECK(resized(pair, 4, {.mode = linear, .transform = asymmetric}) == Values{0, 4, 8, 8});
    CHECK(resized(pair, 5, {.mode = linear, .transform = align_corners}) == Values{0, 2, 4, 6, 8});
    CHECK(resized(pair, 4, {.mode = cubic}) == Values{-0.84375, 1.8125, 6.1875, 8.84375});

    const Floats spike({4}, {0, 8, 0, 0});
    CHECK(resized(spike, 2, {.mode = linear}) == Values{4, 0});
    CHECK(resized(spike, 2, {.mode = linear, .antialias = true}) == Values{3, 1});
    CHECK(resized(filled({10}, 1), 7, {.scales = {0.7F}}) == Values(7, 1));
  });
}

TEST_CASE("Resizing rounds and saturates integers, and extrapolates", "[ops]") {
  using Pixels = weft::Tensor<std::uint8_t>;
  Pixels y({4});
  weft::resize(Pixels({2}, {0, 255}), y, {.mode = weft::Interpolation::cubic});
  CHECK(values(y) == Values{0, 58, 197, 255});
  weft::resize(Pixels({3}, {0, 10, 20}), y,
               {.mode = weft::Interpolation::linear,
                .transform = weft::CoordinateTransform::tf_crop_and_resize,
                .roi = {0.5, 1.25},
                .extrapolation_value = 99});
  CHECK(values(y) == Values{10, 15, 20, 99});
}

TEST_CASE("Sampling at points by hand", "[ops]") {
  using enum weft::GridPadding;
  for_each_kernel(weft::grid_sample_operator(), [](Context& context) {
    const Floats x({1, 1, 2, 2}, {1, 2, 3, 4});
    const auto at = [&](float across, float down, const weft::GridSampleAttributes& attributes) {
      Floats y = filled({1, 1, 1, 1}, 99);
      weft::grid_sample(context, x, Floats({1, 1, 1, 2}, {across, down}), y, attributes);
      return values(y)[0];
    };
    CHECK(at(0, 0, {}) == 2.5);
    CHECK(at(1, -1, {}) == 0.5);
    CHECK(at(1, -1, {.align_corners = true}) == 2);
    CHECK(at(0, 0.5, {.mode = weft::Interpolation::nearest}) == 3);
    CHECK(at(INFINITY, 0, {}) == 0);
    CHECK(at(INFINITY, 0, {.padding = border}) == 3);
    CHECK(at(2.5, -0.5, {.padding = reflection}) == 1);
    CHECK(std::isnan(at(INFINITY, 0, {.padding = reflection})));
    CHECK(std::isnan(at(NAN, 9, {})));
  });
}

TEST_CASE("Aligning regions by hand", "[ops]") {
  for_each_kernel(weft::roi_align_operator(), [](Context& context) {
    const Floats x({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
    const auto bins = [&](float right, Index image) {
      Floats y = filled({1, 1, 1, 2}, 99);
      weft::roi_align(context, x, Floats({1, 4}, {0, 0, right, 2}),
                      weft::Tensor<Index>({1}, {image}), y, {.output_width = 2});
      return values(y);
    };
    CHECK(bins(4, 0) == Values{3.5, 5.5});
    CHECK(bins(16, 0) == Values{3, 0});  // Five of the first bin's eight columns touch x.
    CHECK(bins(0x1p100F, 0) == Values{24 * 0x1p-99, 0});
    CHECK(std::isnan(bins(INFINITY, 0)[0]));
    CHECK_REFUSED("batch_indices[0] is 1, but x has a batch of 1", bins(4, 1));
  });
}

TEST_CASE("Resampling refuses what it cannot mean", "[ops]") {
  const Floats x({1, 1, 2, 2});
  Floats y({1, 1, 4, 4});
  CHECK_REFUSED("either sizes or scales for 4 axes", weft::resize(x, y, {.scales = {2, 2}}));
  CHECK_REFUSED("but entry 2 is not so", weft::resize(x, y, {.scales = {1, 1, NAN, 2}}));
  CHECK_REFUSED("overflows", weft::resize(x, y, {.scales = {1, 1, 1e30, 2}}));
  CHECK_REFUSED("twice", weft::resize(x, y, {.axes = {3, -1}, .sizes = {4, 4}}));
  CHECK_REFUSED("has nothing to make", weft::resize(Floats({1, 1, 0, 2}), y));
  CHECK_REFUSED("a real coordinate for each", weft::grid_sample(x, Floats({1, 4, 4, 3}), y));
  const weft::Tensor<Index> images({1});
  CHECK_REFUSED("a row of 4 numbers", weft::roi_align(x, Floats({1, 5}), images, y, {}));
  CHECK_REFUSED("sampling_ratio is 1000",
                weft::roi_align(x, Floats({1, 4}), images, y, {.sampling_ratio = 1000}));
}
