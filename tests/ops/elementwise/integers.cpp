// Remainders, bits and the whole range of every integer type, on cases that can be worked by hand.
#include <cmath>
#include <cstdint>

#include "kernels.hpp"

TEST_CASE("mod has the divisor's sign, and fmod the dividend's", "[ops]") {
  const weft::Tensor<std::int32_t> a({5}, {7, -7, 7, -7, INT32_MIN});
  const weft::Tensor<std::int32_t> b({5}, {3, 3, -3, -3, -1});
  weft::Tensor<std::int32_t> rest({5});
  for_each_kernel(weft::mod_operator(), [&](weft::Context& context) {
    weft::mod(context, a, b, rest);
    CHECK(values(rest) == Values{1, 2, -2, -1, 0});
    CHECK_REFUSED("an integer is divided by zero", weft::mod(context, a, 0, rest));
    Floats y({5});
    weft::mod(context, Floats({5}, {-0.0F, 4, -1, 1, 0x1p100F}),
              Floats({5}, {2, -2, INFINITY, INFINITY, 3}), y);
    CHECK(same_bits(y, Floats({5}, {0, -0.0F, INFINITY, 1, 1})));
  });
  weft::fmod(a, b, rest);
  CHECK(values(rest) == Values{1, -1, 1, -1, 0});
}

TEST_CASE("A shift that is out of range leaves only the sign", "[ops]") {
  const weft::Tensor<std::int8_t> x({6}, {-5, -5, -5, 5, 5, 65});
  const weft::Tensor<std::int8_t> places({6}, {1, 8, -1, 64, -128, 1});
  weft::Tensor<std::int8_t> y({6});
  for_each_kernel(weft::shift_right_operator(), [&](weft::Context& context) {
    weft::shift_right(context, x, places, y);
    CHECK(values(y) == Values{-3, -1, -1, 0, 0, 32});
  });
  for_each_kernel(weft::shift_left_operator(), [&](weft::Context& context) {
    weft::shift_left(context, x, places, y);
    CHECK(values(y) == Values{-10, 0, 0, 0, 0, -126});
  });
}

TEST_CASE("The functions on bits refuse reals", "[ops]") {
  Floats x({2});
  CHECK_REFUSED("bitwise_not: it takes integers, but got f32[2]", weft::bitwise_not(x, x));
  CHECK_REFUSED("shift_left takes integers", weft::parse_expression("shift_left(v0, 1)"));
  weft::Tensor<double> wide({2});
  CHECK_REFUSED(
      "bit_cast: the types must have one size",
      weft::call(weft::Context{}, "bit_cast", {x}, {wide}, weft::CastAttributes{weft::DType::f64}));
}

TEST_CASE("The upper half of u64 is not negative", "[ops]") {
  using Longs = weft::Tensor<std::uint64_t>;
  const Longs x({2}, {0, UINT64_MAX});
  Longs y({2});
  weft::div(x, UINT64_MAX, y);
  CHECK(values(y) == Values{0, 1});
  weft::pow(x, UINT64_MAX, y);
  CHECK(same_bits(y, x));
  weft::pow(Longs({2}, {1, UINT64_MAX}), weft::Tensor<std::int8_t>({1}, {-1}), y);
  CHECK(values(y) == Values{1, 0});
  weft::minimum(x, UINT64_MAX - 1, y);
  CHECK(y(1) == UINT64_MAX - 1);
  CHECK_FALSE(weft::testing::compare(y, x).ok());
  CHECK_REFUSED("the number given as b is not a value of u64", weft::add(x, -1, y));

  Longs cast({4});
  weft::cast(Floats({4}, {-1, 0x1.8p63F, 0x1p64F, NAN}), cast);
  CHECK(same_bits(cast, Longs({4}, {0, 3ULL << 62, UINT64_MAX, 0})));
  Floats nearest({1});  // By way of a double this would be a tie, and go down.
  weft::cast(Longs({1}, {(1ULL << 63) + (1ULL << 39) + 1}), nearest);
  CHECK(nearest(0) == 0x1.000002p63F);

  Longs framed({3});
  weft::pad(x, framed, {.before = {1}, .after = {0}, .value = 0x1p63});
  CHECK(framed(0) == 1ULL << 63);
}
