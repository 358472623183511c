// Norms over windows, and undoing a max pool: results known by hand, and refusals.
#include <weft/operators.hpp>
#include <weft/ops/pool/family.hpp>

#include "kernels.hpp"

TEST_CASE("Norms over windows by hand", "[ops]") {
  const auto norms = [](double p) {
    Floats y({1, 1, 2});
    weft::call(weft::Context{}, "lp_pool", {Floats({1, 1, 3}, {3, -4, 0})}, {y},
               weft::LpPoolAttributes{{.kernel = {2}}, p});
    return values(y);
  };
  CHECK(norms(1) == Values{7, 4});
  CHECK(norms(2) == Values{5, 4});
  CHECK_REFUSED("lp_pool: p must be positive", norms(0));
}

TEST_CASE("Undoing a max pool by hand", "[ops]") {
  const auto unpooled = [](Index second_place) {
    Floats y = filled({1, 1, 4}, 99);
    weft::call(weft::Context{}, "max_unpool",
               {Floats({1, 1, 2}, {5, 6}), weft::Tensor<Index>({1, 1, 2}, {1, second_place})}, {y},
               weft::MaxUnpoolAttributes{.kernel = {2}, .strides = {2}});
    return values(y);
  };
  CHECK(unpooled(2) == Values{0, 5, 6, 0});
  CHECK(unpooled(1) == Values{0, 6, 0, 0});
  CHECK_REFUSED("indices[0, 0, 1] is 4, but y is f32[1, 1, 4]", unpooled(4));
}
