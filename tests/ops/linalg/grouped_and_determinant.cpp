// Grouped products and determinants: results known by hand, and refusals.
#include <cmath>
#include <cstdint>

#include "kernels.hpp"

TEST_CASE("A grouped product takes each row's own matrices", "[ops]") {
  const weft::Context context;
  const Floats a({1, 2}, {1, 2});
  const Floats b({2, 2, 1}, {1, 1, 10, 100});
  weft::Tensor<std::int32_t> groups({1, 2}, {1, 0});
  Floats c({1, 2, 1});
  weft::call(context, "grouped_matmul", {a, b, groups, Floats({2, 1}, {4, 5})}, {c});
  CHECK(values(c) == Values{215, 7});
  groups(0, 1) = -1;
  CHECK_REFUSED("groups[0, 1] is -1", weft::call(context, "grouped_matmul", {a, b, groups}, {c}));
}

TEST_CASE("Determinants that need a pivot, are 0, or have NaN behind a column of zeros", "[ops]") {
  const weft::Context context;
  Floats y({3});
  const Floats x({3, 2, 2}, {0, 2, 3, 0, 1, 2, 2, 4, 0, NAN, 0, 1});
  weft::call(context, "determinant", {x}, {y});
  check_close(y, Floats({3}, {-6, 0, NAN}));
  CHECK_REFUSED("determinant: it takes square matrices, but x is f32[3, 1, 2]",
                weft::call(context, "determinant", {Floats({3, 1, 2})}, {y}));
}
