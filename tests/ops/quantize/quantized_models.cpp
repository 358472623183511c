// The operators on bytes: results known by hand, extremes, and refusals.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include <weft/operators.hpp>
#include <weft/ops/quantize/family.hpp>

#include "kernels.hpp"

namespace bytes {

using U8 = weft::Tensor<std::uint8_t>;
using I8 = weft::Tensor<std::int8_t>;
using I32 = weft::Tensor<std::int32_t>;

template <class T>
weft::Tensor<T> all(const weft::Shape& shape, T value) {
  weft::Tensor<T> tensor{shape};
  std::ranges::fill(tensor, value);
  return tensor;
}

}  // namespace bytes

TEST_CASE("A product of bytes by hand, as reals and as bytes", "[ops]") {
  using namespace bytes;
  // Less their zero points, x is (2, -10) and the columns of w are (1, 2) and (-4, 0).
  const U8 x({1, 2}, {12, 0});
  const I8 w({2, 2}, {1, -3, 2, 1});
  const U8 x_zero({1}, {10});
  const I8 w_zero({2}, {0, 1});
  const I32 bias({2}, {13, 1});
  const Floats half({1}, {0.5});
  const Floats w_scale({2}, {1, 4});
  const Floats residual({1, 2}, {100, 1});
  for_each_kernel(weft::quantized_matmul_operator(), [&](const weft::Context& context) {
    weft::Requantization by{{half, x_zero}, {w_scale, w_zero}, {}, bias, residual};
    Floats reals({1, 2});
    weft::quantized_matmul(context, x, w, reals, by);
    CHECK(values(reals) == Values{-5 * 0.5 + 100, -7 * 2 + 1});

    // -2.5 is a tie, and goes to the even -2 before the odd zero point is added.
    const Floats one({1}, {1});
    const I8 y_zero({1}, {-119});
    by = {by.x, by.w, {one, y_zero}, bias};
    I8 y({1, 2});
    weft::plan_quantized_matmul(context, x.desc(), w, by).run(x, y);
    CHECK(values(y) == Values{-121, -128});
    weft::quantized_matmul(context, x, w, y, by, {.activation = weft::Clamp{-3, 6}});
    CHECK(values(y) == Values{-121, -122});
  });
}

TEST_CASE("Sums of the most extreme bytes never saturate, however deep", "[ops]") {
  using namespace bytes;
  for (const Index groups : {1, 2000}) {
    const U8 x = all<std::uint8_t>({1, 2000, 2, 2}, 255);
    const I8 w = all<std::int8_t>({groups == 1 ? 20 : groups, 2000 / groups, 2, 2}, -128);
    int accepted = 0;
    for (const weft::Kernel& kernel : runnable_kernels(weft::quantized_conv_operator())) {
      if (groups == 1 &&
          std::string_view{kernel.name}.find("depthwise") != std::string_view::npos) {
        continue;
      }
      CAPTURE(kernel.name, groups);
      weft::Context context;
      context.registry().force(weft::quantized_conv_operator(), kernel.name);
      I32 y({1, w.shape()[0], 1, 1});
      weft::plan_quantized_conv(context, x.desc(), w, {}, {.groups = groups}).run(x, y);
      CHECK(values(y) == Values(y.count(), -128.0 * 255 * 4 * static_cast<double>(w.shape()[1])));
      ++accepted;
    }
    CHECK(accepted > 0);
  }
}

TEST_CASE("A scale that is not finite gives bytes as quantising its products would", "[ops]") {
  using namespace bytes;
  const I8 x({1, 1}, {1});
  const I8 w({1, 4}, {1, 0, -1, 1});
  const Floats w_scale({4}, {INFINITY, INFINITY, INFINITY, NAN});
  const Floats one({1}, {1});
  const U8 zero({1}, {7});
  for_each_kernel(weft::quantized_matmul_operator(), [&](const weft::Context& context) {
    U8 y({1, 4});
    weft::quantized_matmul(context, x, w, y, {.w = {w_scale}, .y = {one, zero}});
    CHECK(values(y) == Values{255, 7, 0, 7});
  });
}

TEST_CASE("Sums and averages of bytes by hand", "[ops]") {
  using namespace bytes;
  const U8 a({1, 1, 4}, {0, 11, 13, 255});
  const I8 b({1}, {-4});
  const U8 ten({1}, {10});
  const Floats half({1}, {0.5});
  const Floats one({1}, {1});
  for_each_kernel(weft::quantized_add_operator(), [&](const weft::Context& context) {
    U8 y({1, 1, 4});
    weft::quantized_add(context, a, b, y, {{half, ten}, {one}, {one, ten}});
    CHECK(values(y) == Values{1, 6, 8, 128});
    weft::quantized_add(context, a, {}, y, {{one, ten}, {}, {half, ten}, weft::Relu{}});
    CHECK(values(y) == Values{10, 12, 16, 255});
  });
  for_each_kernel(weft::quantized_average_pool_operator(), [&](const weft::Context& context) {
    U8 y({1, 1, 3});
    weft::quantized_average_pool(
        context, a, y, {one, ten}, {one, ten},
        {.kernel = {2}, .strides = {2}, .pads = {1, 1}, .count_padding = true});
    CHECK(values(y) == Values{5, 12, 132});
  });
}

TEST_CASE("Operators on bytes refuse scales and types that do not fit", "[ops]") {
  using namespace bytes;
  const weft::Context context;
  const U8 x({1, 2});
  const I8 w({2, 3});
  const Floats one({1});
  const Floats two({2});
  const U8 zero({1});
  Floats reals({1, 3});
  U8 y({1, 3});
  CHECK_REFUSED("b_scale is f32[2], but must be f32, with one value or one for each of 3 channels",
                weft::quantized_matmul(context, x, w, reals, {.w = {two}}));
  CHECK_REFUSED("b_zero_point is u8[1], but must be i8",
                weft::quantized_matmul(context, x, w, reals, {.w = {one, zero}}));
  CHECK_REFUSED("needs y_scale, and a y_zero_point",
                weft::quantized_matmul(context, x, w, y, {.w = {one}, .y = {one}}));
  CHECK_REFUSED(
      "both must be f32",
      weft::quantized_matmul(context, x, w, y, {.w = {one}, .y = {one, zero}, .residual = reals}));
  CHECK_REFUSED(
      "the only activation of bytes is a clamp",
      weft::quantized_add(
          context, y, {}, y,
          {{one}, {}, {one, zero}, weft::Apply{[](std::span<float>, const void*) noexcept {}}}));
  CHECK_REFUSED("must be u8 or i8, but are f32[1, 3]",
                weft::quantized_matmul(context, reals, I8({3, 3}), reals, {.w = {one}}));
}

TEST_CASE("Quantising rounds the true quotient, also next to every tie", "[ops]") {
  Random random{3};
  for (int trial = 0; trial < 300; ++trial) {
    const float drawn =
        std::ldexp(1.5F + random.real() / 2, static_cast<int>(random.between(-70, 70)));
    const Floats scale({1}, {trial == 0 ? std::nextafter(2.0F, 0.0F) : drawn});
    Floats x({3 * 256});
    for (Index i = 0; i < x.count(); ++i) {
      const Index level = i / 3 - 128;
      const float tie = (static_cast<float>(level) + 0.5F) * *scale.data();
      x.data()[i] = i % 3 == 0 ? tie : std::nextafter(tie, i % 3 == 1 ? INFINITY : -INFINITY);
    }
    Values want;
    for (const float value : x) {
      want.push_back(std::fmin(std::nearbyint(value / *scale.data()), 127));
    }
    for_each_kernel(weft::quantize_operator(), [&](const weft::Context& context) {
      bytes::I8 y(x.shape());
      weft::quantize(context, x, scale, y);
      CHECK(values(y) == want);
    });
  }
}

TEST_CASE("An integer convolution pads with the zero point", "[ops]") {
  const auto sums = [](const weft::InputView& x_zero_point) {
    weft::Tensor<std::int32_t> y({1, 1, 2});
    weft::call(weft::Context{}, "conv_integer",
               {weft::Tensor<std::uint8_t>({1, 1, 2}, {255, 0}),
                weft::Tensor<std::int8_t>({1, 1, 2}, {-128, 127}), x_zero_point},
               {y}, weft::ConvAttributes{.pads = {1, 0}});
    return values(y);
  };
  CHECK(sums(weft::Tensor<std::uint8_t>({1}, {5})) == Values{250 * 127, -250 * 128 - 5 * 127});
  CHECK_REFUSED("x_zero_point is i8[1]", sums(weft::Tensor<std::int8_t>({1})));
}

TEST_CASE("Packed blocks by hand", "[ops]") {
  weft::Tensor<std::uint8_t> block({18});
  std::ranges::fill(block, 0x99);
  block.data()[0] = 0x00;  // The scale is 2.
  block.data()[1] = 0x40;
  const auto unpacked = [&](const char* format, Index count) {
    Floats y({count});
    weft::call(weft::Context{}, "dequantize_packed", {block}, {y},
               weft::DequantizePackedAttributes{format, {count}});
    return values(y);
  };
  CHECK(unpacked("gguf:q4_0", 32) == Values(32, 2));
  CHECK_REFUSED("whole blocks of 32", unpacked("gguf:q4_0", 16));
  CHECK_REFUSED("x is u8[18], but [64] in gguf:q4_0 is u8[36]", unpacked("gguf:q4_0", 64));
  CHECK_REFUSED("format is \"gguf:iq1_s\"; weft has", unpacked("gguf:iq1_s", 256));
}
