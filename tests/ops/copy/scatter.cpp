// The scatters and gather_elements: results known by hand, faults and refusals.
#include <cmath>
#include <cstdint>

#include <weft/operators.hpp>

#include "../counting.hpp"
#include "kernels.hpp"

using weft::Context;
using Indices = weft::Tensor<Index>;

TEST_CASE("gather_elements by hand", "[ops]") {
  for_each_kernel(weft::gather_elements_operator(), [](Context& context) {
    const Floats x = counting({2, 3});
    Floats y({2, 2});
    weft::gather_elements(context, x, Indices({2, 2}, {2, 0, -2, 1}), y, {.axis = 1});
    CHECK(values(y) == Values{2, 0, 4, 4});
    weft::gather_elements(context, x, Indices({2, 2}, {1, 0, 0, -1}), y);
    CHECK(values(y) == Values{3, 1, 0, 4});
    CHECK_REFUSED("indices[1, 0] is 2, but axis 0 of x has size 2",
                  weft::gather_elements(context, x, Indices({2, 2}, {0, 0, 2, 0}), y));
  });
}

TEST_CASE("A scatter combines the updates of one element in order, also in place", "[ops]") {
  for_each_kernel(weft::scatter_elements_operator(), [](Context& context) {
    using enum weft::ScatterReduction;
    const auto scattered = [&](weft::ScatterReduction reduction, float first = 5) {
      Floats x({3}, {1, 2, 3});
      weft::scatter_elements(context, x, Indices({3}, {2, 0, -1}), Floats({3}, {first, -1, 4}), x,
                             {.reduction = reduction});
      return values(x);
    };
    CHECK(scattered(none) == Values{-1, 2, 4});
    CHECK(scattered(add) == Values{0, 2, 12});
    CHECK(scattered(mul) == Values{-1, 2, 60});
    CHECK(scattered(maximum) == Values{1, 2, 5});
    CHECK(scattered(minimum) == Values{-1, 2, 3});
    CHECK(std::isnan(scattered(maximum, NAN)[2]));
    CHECK(std::isnan(scattered(minimum, NAN)[2]));
  });
}

TEST_CASE("A scatter's mean of integers rounds down, and does not overflow", "[ops]") {
  Indices x({3}, {INT64_MAX, -1, INT64_MIN});
  weft::scatter_elements(x, Indices({3}, {0, 1, 0}), Indices({3}, {INT64_MAX, -2, INT64_MAX - 1}),
                         x, {.reduction = weft::ScatterReduction::mean});
  CHECK(x(0) == INT64_MAX - 1);
  CHECK(x(1) == -2);
  CHECK(x(2) == INT64_MIN);
}

TEST_CASE("scatter_nd by hand", "[ops]") {
  for_each_kernel(weft::scatter_nd_operator(), [](Context& context) {
    const Floats x = counting({3, 2});
    Floats y({3, 2});
    weft::scatter_nd(context, x, Indices({2, 1}, {-1, 0}), Floats({2, 2}, {6, 7, 8, 9}), y);
    CHECK(values(y) == Values{8, 9, 2, 3, 6, 7});
    weft::scatter_nd(context, x, Indices({2}, {1, 1}), Floats(weft::Shape{}), y);
    CHECK(values(y) == Values{0, 1, 2, 0, 4, 5});
    // An empty row names all of x.
    weft::scatter_nd(context, x, Indices({0}), x, y, {.reduction = weft::ScatterReduction::add});
    CHECK(values(y) == Values{0, 2, 4, 6, 8, 10});
    for (const Index wrong : {Index{2}, Index{-3}, Index{INT64_MIN}, Index{INT64_MAX}}) {
      CHECK_REFUSED(weft::detail::join({"indices[0, 1] is ", wrong, ", but axis 1"}),
                    weft::scatter_nd(context, x, Indices({1, 2}, {0, wrong}), Floats({1}), y));
    }
  });
}

TEST_CASE("tensor_scatter wraps around only if it is circular", "[ops]") {
  const weft::Operator op = weft::find_operator(Context{}, "tensor_scatter");
  for_each_kernel(op, [&](Context& context) {
    Floats cache({2, 3});
    const Floats updates({2, 2}, {1, 2, 3, 4});
    const Indices starts({2}, {1, 2});
    weft::call(context, op, {cache, updates, starts}, {cache},
               weft::TensorScatterAttributes{1, true});
    CHECK(values(cache) == Values{0, 1, 2, 4, 0, 3});
    CHECK_REFUSED("starts[1] is 2, but can be 0 to 1",
                  weft::call(context, op, {cache, updates, starts}, {cache},
                             weft::TensorScatterAttributes{1}));
  });
}

TEST_CASE("The scatters refuse operands that do not fit", "[ops]") {
  Floats x({2, 3});
  CHECK_REFUSED("lie within x on every axis but 1, but are i64[3, 1] for f32[2, 3]",
                weft::scatter_elements(x, Indices({3, 1}), Floats({3, 1}), x, {.axis = 1}));
  CHECK_REFUSED("scatter_elements: updates is f32[2, 2], but x and indices call for [2, 1]",
                weft::scatter_elements(x, Indices({2, 1}), Floats({2, 2}), x));
  CHECK_REFUSED("scatter_nd: updates is f32[1], but x and indices call for [1, 3]",
                weft::scatter_nd(x, Indices({1, 1}), Floats({1}), x));
  CHECK_REFUSED("overlaps updates", weft::scatter_nd(x, Indices({2, 1}), x, x));
}
