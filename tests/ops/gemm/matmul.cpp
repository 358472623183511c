// Matrix products: results known by hand, and refusals.
#include <cmath>
#include <cstdint>

#include "kernels.hpp"

using weft::Context;
using weft::Tensor;

TEST_CASE("Matmul by hand", "[ops][emulated]") {
  for_each_kernel(weft::matmul_operator(), [](Context& context) {
    const Floats a({2, 3}, {1, 2, 3, 4, 5, 6});
    const Floats b({3, 2}, {7, -8, 9, -10, 11, -12});
    Floats c({2, 2});
    weft::matmul(context, a, b, c);
    CHECK(values(c) == Values{58, -64, 139, -154});
    weft::matmul(context, a, b, c, {.bias = Floats({2}, {1, 100}), .activation = weft::Relu{}});
    CHECK(values(c) == Values{59, 36, 140, 0});
    weft::call(context, "matmul", {b, a, Floats({2, 1}, {1, 2})}, {c},
               weft::MatmulAttributes{true, true, 2, 0, 10, weft::Clamp{-200, 200}});
    CHECK(values(c) == Values{126, 200, -108, -200});
  });
}

TEST_CASE("alpha, beta, a residual and a function, by hand", "[ops][emulated]") {
  for_each_kernel(weft::matmul_operator(), [](Context& context) {
    const Floats a({2, 1}, {1, 2});
    const Floats b({1, 2}, {3, 4});
    Floats c({2, 2}, {10, 20, 30, 40});
    weft::matmul(context, a, b, c, {.alpha = 2, .beta = -1, .bias = Floats({2}, {100, 200})});
    CHECK(values(c) == Values{96, 188, 82, 176});
    weft::matmul(context, a, b, c, {.residual = c});
    CHECK(values(c) == Values{99, 192, 88, 184});

    const float divisor = 4;
    const auto divide = [](std::span<float> results, const void* by) noexcept {
      for (float& result : results) {
        result /= *static_cast<const float*>(by);
      }
    };
    weft::Plan plan =
        weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, b),
                          {.residual = a, .activation = weft::Apply{divide, &divisor}});
    plan.run({a, Floats({2, 1}, {1, 0})}, c);
    CHECK(values(c) == Values{1, 1.25, 1.5, 2});
  });
}

TEST_CASE("An empty sum gives the bias, and a bias scaled by 0 is not read", "[ops]") {
  for_each_kernel(weft::matmul_operator(), [](Context& context) {
    Floats c = filled({1, 3}, NAN);
    weft::matmul(context, Floats({1, 0}), Floats({0, 3}), c, {.bias = Floats({3}, {1, 2, 3})});
    CHECK(values(c) == Values{1, 2, 3});
    weft::call(context, "matmul", {filled({1, 1}, 2), filled({1, 3}, 3), filled({3}, NAN)}, {c},
               weft::MatmulAttributes{.bias_scale = 0});
    CHECK(values(c) == Values{6, 6, 6});
  });
}

TEMPLATE_TEST_CASE("Half types add up in FP32, and round once", "[ops]", weft::Float16,
                   weft::BFloat16) {
  // In its own type, this sum would stop growing at 256 or 2048.
  constexpr Index depth = 4096;
  Tensor<TestType> ones({2, depth});
  std::fill(ones.begin(), ones.end(), 1.0);
  for_each_kernel(weft::matmul_operator(), [&](Context& context) {
    Tensor<TestType> c({2, 2});
    weft::matmul(context, ones, ones.view().permute({1, 0}), c,
                 {.bias = Tensor<TestType>({2}, {0, -depth})});
    CHECK(values(c) == Values{depth, 0, depth, 0});
  });
}

TEMPLATE_TEST_CASE("Every half value passes through a product as it is", "[ops]", weft::Float16,
                   weft::BFloat16) {
  Tensor<TestType> all({1, 1 << 16});
  for (Index i = 0; i < all.count(); ++i) {
    all(0, i).bits = static_cast<std::uint16_t>(i);
  }
  for_each_kernel(weft::matmul_operator(), [&](Context& context) {
    Tensor<TestType> c(all.shape());
    weft::matmul(context, Tensor<TestType>({1, 1}, {1}), all, c);
    check_close(c, all);
  });
}

TEST_CASE("Matmul names the rule and the shapes, and writes nothing", "[ops]") {
  Floats c = filled({4, 8}, 7);
  const Floats a({4, 16});
  const Floats b({16, 8});
  CHECK(refusal_of([&] {
          weft::matmul(a, Floats({32, 8}), c);
        }) == "matmul: inner sizes differ: a is f32[4, 16], b is f32[32, 8]");
  CHECK_REFUSED("output c is f32[4, 8], but the result is f32[4, 9]",
                weft::matmul(a, Floats({16, 9}), c));
  CHECK_REFUSED("batch axes do not broadcast",
                weft::matmul(Floats({2, 4, 16}), Floats({3, 16, 8}), c));
  CHECK_REFUSED("bias is f32[4]", weft::matmul(a, b, c, {.bias = Floats({4})}));
  CHECK_REFUSED(
      "element types differ, and only an f32 a goes with an f16, bf16 or i8 b: a is f32[4, 16], b "
      "is f64[16, 8]",
      weft::matmul(a, weft::Tensor<double>({16, 8}), c));
  CHECK_REFUSED("no axes", weft::matmul(Floats{weft::Shape{}}, b, c));
  CHECK_REFUSED("input b is missing", weft::matmul(a, {}, c));
  CHECK_REFUSED("output c is absent", weft::matmul(a, b, {}));
  CHECK_REFUSED("low must not be above high",
                weft::matmul(a, b, c, {.activation = weft::Clamp{1, 0}}));
  CHECK(same_bits(c, filled({4, 8}, 7)));
}

TEST_CASE("A product of wide integers is exact, and wraps", "[ops]") {
  constexpr std::int64_t large = (std::int64_t{1} << 60) + 1;
  const Tensor<std::int64_t> a({2, 2}, {large, 1, -3, 2});
  const Tensor<std::int64_t> b({2}, {17, 5});
  Tensor<std::int64_t> c({2});
  weft::matmul(a, b, c, {.bias = b});
  CHECK(c.data()[0] == large + 16 + 5 + 17);
  CHECK(c.data()[1] == -51 + 10 + 5);
  CHECK_REFUSED("cannot be scaled or activated", weft::matmul(a, b, c, {.alpha = 2}));
}

TEST_CASE("Matmul refuses types and options that do not go together", "[ops]") {
  const Floats a({2, 2});
  const Tensor<std::int8_t> bytes({2, 2});
  Floats c({2, 2});
  Tensor<double> wide({2, 2});
  Tensor<std::int32_t> sums({2, 2});
  const weft::Apply nothing{[](std::span<float> /*unused*/, const void* /*unused*/) noexcept {}};
  CHECK_REFUSED("matmul_integer takes u8 and i8", weft::matmul(bytes, bytes, sums));
  CHECK_REFUSED("an i8 b needs b_scale", weft::matmul(a, bytes, c));
  CHECK_REFUSED("no other takes it", weft::matmul(a, a, c, {.b_scale = Floats({2})}));
  CHECK_REFUSED("or a row of 2", weft::matmul(a, bytes, c, {.b_scale = Floats({3})}));
  CHECK_REFUSED("beta makes c the residual", weft::matmul(a, a, c, {.beta = 1, .residual = a}));
  CHECK_REFUSED("overlaps residual", weft::matmul(a, a, c, {.residual = c.view().permute({1, 0})}));
  CHECK_REFUSED("would round the results", weft::matmul(Tensor<double>{wide}, Tensor<double>{wide},
                                                        wide, {.activation = nothing}));
}
