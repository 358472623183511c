// The 16-bit types, against their definition.
#include <cmath>

#include <weft/core/half.hpp>

#include "catch.hpp"

TEST_CASE("Known half values", "[core]") {
  CHECK(weft::Float16{1}.bits == 0x3C00);
  CHECK(weft::Float16{-65504}.bits == 0xFBFF);
  CHECK(weft::Float16{0x1p-24}.bits == 1);
  CHECK(weft::Float16{65519.99}.bits == 0x7BFF);
  CHECK(weft::Float16{65520}.bits == 0x7C00);
  CHECK(weft::Float16{-1e-300}.bits == 0x8000);
  CHECK(weft::BFloat16{-2.5}.bits == 0xC020);
  CHECK(weft::BFloat16{0x1p-133}.bits == 1);
  CHECK(static_cast<float>(weft::BFloat16{1e300}) == INFINITY);
  CHECK(std::isnan(static_cast<float>(weft::Float16{NAN})));
}

TEMPLATE_TEST_CASE("Between any two half values, a number goes to the nearer or the even one",
                   "[core]", weft::Float16, weft::BFloat16) {
  int wrong = 0;
  TestType high{0};
  for (TestType low{0}; ++high.bits, std::isfinite(static_cast<float>(high)); low = high) {
    const double middle = (double{low} + double{high}) / 2;
    const bool right = TestType{double{low}}.bits == low.bits &&
                       TestType{std::nextafter(middle, 0)}.bits == low.bits &&
                       TestType{middle}.bits == (low.bits % 2 == 0 ? low : high).bits &&
                       TestType{std::nextafter(middle, INFINITY)}.bits == high.bits;
    wrong += right ? 0 : 1;
  }
  CHECK(high.bits == TestType{INFINITY}.bits);
  CHECK(wrong == 0);
}
