// col2im and deformable convolution: results known by hand, and refusals.
#include <cmath>

#include <weft/operators.hpp>
#include <weft/ops/conv/family.hpp>

#include "kernels.hpp"

TEST_CASE("Adding windows back to an image by hand", "[ops]") {
  const auto image = [](Index length) {
    Floats y({1, 1, length});
    weft::call(weft::Context{}, "col2im", {Floats({1, 2, 2}, {1, 2, 10, 20})}, {y},
               weft::Col2imAttributes{.image = {length}, .kernel = {2}});
    return values(y);
  };
  CHECK(image(3) == Values{1, 12, 20});
  CHECK_REFUSED("the image has 3 windows of 2 taps", image(4));
}

TEST_CASE("Deformable convolution by hand", "[ops]") {
  const auto convolved = [](const Floats& offsets) {
    Floats y({1, 1, 3});
    weft::call(weft::Context{}, "deform_conv",
               {Floats({1, 1, 3}, {4, 8, 16}), Floats({1, 1, 1}, {2}), offsets}, {y});
    return values(y);
  };
  CHECK(convolved(Floats({1, 1, 3}, {0.5, -INFINITY, 0.75})) == Values{12, 0, 8});
  CHECK_REFUSED("they must be f32[1, 1, 3]", convolved(Floats({1, 2, 3})));
}
