// The reductions and scans that could overflow on the way, on cases that can be worked by hand.
#include <cmath>
#include <numbers>

#include "kernels.hpp"

TEST_CASE("reduce_log_sum_exp neither overflows nor loses a special value", "[ops]") {
  // Long enough for several blocks and chunks, of which the first have only -inf.
  constexpr Index length = 20'000;
  Floats rows = filled({16, length}, -INFINITY);
  const float ends[][2] = {
      {1000, 1000}, {-1000, -1000}, {INFINITY, INFINITY}, {NAN, INFINITY}, {-3e38F, 3e38F}};
  Floats want = filled({16}, -INFINITY);
  for (Index row = 0; row < std::ssize(ends); ++row) {
    rows(row, length / 2) = ends[row][0];
    rows(row, length - 1) = ends[row][1];
    want(row) = row == 3 ? NAN : ends[row][1] + std::numbers::ln2_v<float>;
  }
  Floats columns({length, 16});
  weft::permute(rows, columns);
  for_each_kernel(weft::reduce_log_sum_exp_operator(), [&](weft::Context& context) {
    Floats y({16});
    weft::reduce_log_sum_exp(context, rows, y, {.axes = {1}});
    check_close(y, want, {.rtol = 0x1p-23});
    weft::reduce_log_sum_exp(context, columns, y, {.axes = {0}});
    check_close(y, want, {.rtol = 0x1p-23});
  });
}

TEST_CASE("A product may leave FP32's range on the way", "[ops]") {
  const Floats x({5}, {0x1p100F, 0x1p100F, 0x1p-120F, -3, 0x1p-80F});
  for_each_kernel(weft::reduce_prod_operator(), [&](weft::Context& context) {
    Floats y({1});
    weft::reduce_prod(context, x, y);
    CHECK(y(0) == -3);
  });
}

TEST_CASE("log_cumsum_exp keeps each prefix's special values", "[ops]") {
  const Floats x({6}, {-INFINITY, 1000, 1000, INFINITY, INFINITY, NAN});
  Floats y({6});
  weft::call(weft::Context{}, "log_cumsum_exp", {x}, {y});
  check_close(y, Floats({6}, {-INFINITY, 1000, 1000.6931472F, INFINITY, INFINITY, NAN}));
  weft::Tensor<Index> whole({1});
  CHECK_REFUSED("log_cumsum_exp: it takes f32",
                weft::call(weft::Context{}, "log_cumsum_exp", {whole}, {whole}));
}
