// Choosing elements by their values: results known by hand, faults and refusals.
#include <cmath>
#include <cstdint>

#include <weft/operators.hpp>

#include "kernels.hpp"

using weft::Context;
using Indices = weft::Tensor<Index>;

TEST_CASE("top_k puts the lower index first, NaN above all, and -0 level with 0", "[ops]") {
  for_each_kernel(weft::top_k_operator(), [](Context& context) {
    const Floats x({7}, {-0.0F, 2, -NAN, 0, INFINITY, 2, NAN});
    Floats best({7});
    Indices where({7});
    weft::top_k(context, x, best, where, {.k = 7});
    CHECK(values(where) == Values{2, 6, 4, 1, 5, 0, 3});
    weft::top_k(context, x, best, where, {.k = 7, .largest = false});
    CHECK(values(where) == Values{0, 3, 1, 5, 4, 2, 6});
    CHECK(std::signbit(best(0)));
    CHECK(best(2) == 2);
    CHECK_REFUSED("top_k: k is 8, but can be 0 to the size of axis 0 of f32[7]",
                  weft::top_k(context, x, best, where, {.k = 8}));
  });
}

TEST_CASE("top_k tells apart integers that a double does not", "[ops]") {
  Indices best({1});
  Indices where({1});
  weft::top_k(Indices({3}, {INT64_MAX - 1, INT64_MAX, INT64_MIN}), best, where, {});
  CHECK(where(0) == 1);
}

TEST_CASE("nonzero by hand", "[ops]") {
  const weft::Operator op = weft::locate_nonzero_operator();
  for_each_kernel(op, [&](Context& context) {
    const Floats x({2, 3}, {0, NAN, -0.0F, 1e-40F, 0, -2});
    const Indices places = weft::nonzero(context, x);
    CHECK(places.desc().shape() == weft::Shape{2, 3});
    CHECK(values(places) == Values{0, 1, 1, 1, 0, 2});
    for (const Index count : {2, 4}) {
      Indices wrong({2, count});
      CHECK_REFUSED("count is not the number that there are",
                    weft::call(context, op, {x}, {wrong}, weft::CountAttributes{count}));
    }
  });
  CHECK(weft::nonzero(filled(weft::Shape{}, 1)).desc().shape() == weft::Shape{0, 1});
}

TEST_CASE("non_max_suppression by hand", "[ops]") {
  for_each_kernel(weft::keep_boxes_operator(), [](Context& context) {
    // Box 1 is half of box 0, with its corners the other way round. Box 2 is far from both.
    const Floats boxes({1, 3, 4}, {0, 0, 2, 2, 2, 1, 0, 0, 5, 5, 6, 6});
    const Floats scores({1, 2, 3}, {3, 2, 1, 1, 2, 2});
    const auto kept = [&](const weft::SuppressionOptions& options) {
      return values(weft::non_max_suppression(context, boxes, scores, options));
    };
    CHECK(kept({.iou_threshold = 0.4F}) == Values{0, 0, 0, 0, 0, 2, 0, 1, 1, 0, 1, 2});
    CHECK(kept({.score_threshold = 1}) == Values{0, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1, 2});
    CHECK(kept({.most_per_class = 1}) == Values{0, 0, 0, 0, 1, 1});
    CHECK(kept({.score_threshold = 3}).empty());
    CHECK_REFUSED("iou_threshold is not between 0 and 1", kept({.iou_threshold = NAN}));
    CHECK_REFUSED("but boxes is f32[1, 2, 3]", weft::non_max_suppression(context, scores, scores));
  });
}

TEST_CASE("unique takes every NaN as one number, and both zeros as one", "[ops]") {
  const Floats x({5}, {NAN, 0, -NAN, -1, -0.0F});
  Floats y({3});
  Indices firsts({3});
  Indices groups({5});
  Indices sizes({3});
  weft::call(Context{}, "unique", {x}, {y, firsts, groups, sizes});
  CHECK(values(firsts) == Values{3, 1, 0});
  CHECK(values(groups) == Values{2, 1, 2, 0, 1});
  CHECK(values(sizes) == Values{1, 2, 2});
}
