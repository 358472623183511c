// Convolution: cases worked by hand, its fused forms, and what its planner promises.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "allocations.hpp"
#include "kernels.hpp"

namespace {

using weft::Context;
using weft::ConvAlgorithm;
using weft::Layout;

Floats image(Random& random, Layout layout, Index batch, Index channels, Index side) {
  return random.tensor(layout == Layout::nhwc ? weft::Shape{batch, side, side, channels}
                                              : weft::Shape{batch, channels, side, side},
                       layout);
}

/// A kernel and an algorithm that reach one of Winograd's forms.
struct WinogradCase {
  Index rows;
  Index columns;
  Index stride;
  ConvAlgorithm algorithm;
  Index most_inputs = 8192;  ///< A deeper layer is declined.
};

/// Between them they have every count of points, and the most that two axes may have.
const std::vector<WinogradCase> winograd_cases = {
    {3, 3, 1, ConvAlgorithm::winograd_2x2},      {5, 5, 1, ConvAlgorithm::winograd_2x2},
    {2, 2, 1, ConvAlgorithm::winograd_4x4},      {3, 3, 1, ConvAlgorithm::winograd_4x4},
    {3, 3, 2, ConvAlgorithm::winograd_4x4},      {3, 3, 1, ConvAlgorithm::winograd_lean},
    {3, 3, 2, ConvAlgorithm::winograd_2x2},      {5, 5, 1, ConvAlgorithm::winograd_3x3, 2048},
    {5, 5, 1, ConvAlgorithm::winograd_4x4, 512}, {7, 7, 2, ConvAlgorithm::winograd_4x4, 512},
    {1, 5, 1, ConvAlgorithm::winograd_1x6},      {11, 1, 1, ConvAlgorithm::winograd_4x4, 4096}};

struct Learned {
  Floats scale;
  Floats bias;
  Floats mean;
  Floats variance;

  Learned(Random& random, Index channels)
      : scale{random.tensor({channels})},
        bias{random.tensor({channels})},
        mean{random.tensor({channels})},
        variance{random.tensor({channels})} {
    for (float& value : variance) {
      value += 2;
    }
  }

  [[nodiscard]] weft::BatchNorm norm() const { return {scale, bias, mean, variance, 0.5F}; }
};

/// A dense copy of a tensor that has one channel, with that channel repeated.
Floats repeat_channel(const Floats& one, Index channels) {
  const weft::Shape& shape = one.shape();
  const Index area = shape[2] * shape[3];
  Floats all({shape[0], channels, shape[2], shape[3]});
  for (Index plane = 0; plane < shape[0] * channels; ++plane) {
    std::copy_n(one.data() + plane / channels * area, area, all.data() + plane * area);
  }
  return all;
}

std::string algorithm_of(const weft::Plan& plan) {
  const std::string_view name = plan.kernel().substr(plan.kernel().find("f32.") + 4);
  return std::string{name.substr(0, name.find('.'))};
}

}  // namespace

TEST_CASE("Convolution by hand", "[backends][emulated]") {
  for_each_kernel(weft::conv_operator(), [](Context& context) {
    const Floats x({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
    const Floats w({1, 1, 2, 2}, {1, 10, 100, 1000});
    Floats y({1, 1, 2, 2});
    weft::conv(context, x, w, y);
    CHECK(values(y) == Values{5421, 6532, 8754, 9865});
    weft::conv(context, x, w, y,
               {.bias = Floats({1}, {0.5F}), .strides = {2, 2}, .pads = {1, 0, 0, 1}});
    CHECK(values(y) == Values{2100.5, 300.5, 8754.5, 906.5});
    weft::conv(context, x, w, y, {.strides = {2, 2}, .padding = weft::Padding::same_upper});
    CHECK(values(y) == Values{5421, 603, 87, 9});
    weft::conv(context, x, w, y, {.strides = {2, 2}, .padding = weft::Padding::same_lower});
    CHECK(values(y) == Values{1000, 3200, 7040, 9865});
    weft::conv(context, x, w, y, {.pads = {0, 0, 1, 1}, .dilations = {2, 2}});
    CHECK(values(y) == Values{9731, 802, 64, 5});
  });
}

TEST_CASE("NCHW agrees with NHWC", "[backends]") {
  Random random{1};
  const Floats x = random.tensor({2, 6, 9, 7});
  const Floats w = random.tensor({20, 3, 3, 3});
  const weft::ConvOptions options{.pads = {1, 1, 1, 1}, .groups = 2};
  Floats first({2, 20, 9, 7}, weft::Layout::nchw);
  Floats last({2, 9, 7, 20}, weft::Layout::nhwc);
  weft::conv(x, w, first, options);
  weft::conv(Floats{x.view().permute({0, 2, 3, 1}, weft::Layout::nhwc)}, w, last, options);
  check_close(last.view().permute({0, 3, 1, 2}), first, {.atol = 2 * 27 * 0x1p-23});
}

TEST_CASE("Transposed convolution by hand", "[backends][emulated]") {
  for_each_kernel(weft::conv_transpose_operator(), [](Context& context) {
    const Floats x({1, 1, 3}, {1, 2, 3});
    const Floats w({1, 1, 2}, {1, 10});
    const auto check = [&](const weft::ConvOptions& options, const Values& want) {
      Floats y({1, 1, want.size()});
      weft::conv_transpose(context, x, w, y, options);
      CHECK(values(y) == want);
    };
    check({.strides = {2}}, {1, 10, 2, 20, 3, 30});
    check({.strides = {2}, .output_shape = {5}}, {10, 2, 20, 3, 30});
    check({.bias = Floats({1}, {0.5F}), .strides = {3}, .pads = {1, 0}, .output_padding = {2}},
          {10.5, 0.5, 2.5, 20.5, 0.5, 3.5, 30.5, 0.5, 0.5});
    check({}, {1, 12, 23, 30});
    check({.strides = {2}, .dilations = {2}}, {1, 0, 12, 0, 23, 0, 30});
    check({.padding = weft::Padding::same_upper}, {1, 12, 23});
    check({.padding = weft::Padding::same_lower}, {12, 23, 30});
  });
}

TEST_CASE("Transposed convolution is the adjoint of convolution", "[backends]") {
  Random random{2};
  const Floats x = random.tensor({1, 6, 5, 12, 9});
  const Floats w = random.tensor({4, 3, 2, 3, 4});
  weft::ConvOptions options{
      .strides = {1, 3, 2}, .pads = {1, 0, 2, 0, 1, 1}, .dilations = {2, 2, 1}, .groups = 2};
  Floats y({1, 4, 4, 3, 5});
  weft::conv(x, w, y, options);
  const Floats other = random.tensor(y.shape());
  Floats back{x.shape()};
  options.output_padding = {0, 2, 0};
  weft::conv_transpose(other, w, back, options);
  const double forwards = std::inner_product(y.begin(), y.end(), other.begin(), 0.0);
  CHECK(std::abs(forwards - std::inner_product(x.begin(), x.end(), back.begin(), 0.0)) < 1e-4);
  CHECK(std::abs(forwards) > 1);
}

TEST_CASE("A fused convolution is its steps in turn, even onto its own residual", "[backends]") {
  const Layout layout = GENERATE(Layout::nchw, Layout::nhwc);
  const bool transposed = GENERATE(false, true);
  const auto [side, groups] = GENERATE(std::pair{1, 1}, std::pair{3, 2}, std::pair{3, 18});
  CAPTURE(layout, transposed, side, groups);
  Random random{3};
  const Floats x = image(random, layout, 2, 18, 19);
  const Floats w = random.tensor({18, 18 / groups, side, side});
  const Floats bias = random.tensor({18});
  const Floats residual = image(random, layout, 2, 18, 19);
  const Learned before{random, 18};
  const Learned after{random, 18};
  weft::ConvOptions options{.bias = bias, .groups = groups, .padding = weft::Padding::same_upper};

  Floats want{x.desc()};
  transposed ? weft::conv_transpose(x, w, want, options) : weft::conv(x, w, want, options);
  weft::batch_norm(want, before.norm(), want);
  std::ranges::transform(want, residual, want.begin(),
                         [](float a, float b) { return std::fmax(a + b, 0.0F); });
  weft::batch_norm(want, after.norm(), want);

  options.batch_norm = before.norm();
  options.activation = weft::Relu{};
  options.batch_norm_after = after.norm();
  const auto op = transposed ? weft::conv_transpose_operator() : weft::conv_operator();
  for_each_kernel(op, [&](Context& context) {
    Floats y{residual};
    options.residual = y;
    transposed ? weft::conv_transpose(context, x, w, y, options)
               : weft::conv(context, x, w, y, options);
    check_close(y, want, {.atol = 5e-5});

    weft::Plan plan = transposed ? weft::plan_conv_transpose(context, x.desc(), w, options)
                                 : weft::plan_conv(context, x.desc(), w, options);
    Floats planned{plan.output()};
    CHECK(count_allocations([&] { plan.run({x, residual}, planned); }) == 0);
    CHECK(same_bits(planned, y));
  });
}

TEST_CASE("Winograd is within 2e-5 by norm, on offset and badly scaled data too", "[backends]") {
  const auto [rows, columns, stride, algorithm, most_inputs] = GENERATE(from_range(winograd_cases));
  const auto [offset, spread] =
      GENERATE(std::pair{0.0F, 0}, std::pair{5.0F, 0}, std::pair{0.0F, 12});
  CAPTURE(rows, columns, stride, algorithm, offset, spread);
  Random random{4};
  Floats x = random.tensor({1, 160, 12, 12});
  for (float& value : x) {
    value = std::ldexp(value + offset, static_cast<int>(random.between(-spread, spread)));
  }
  const Floats w = random.tensor({4, 160, rows, columns});
  const Context context;
  weft::ConvOptions options{.strides = {stride, stride}, .algorithm = algorithm};
  weft::Plan plan = weft::plan_conv(context, x.desc(), w, options);
  Floats got{plan.output()};
  plan.run(x, got);
  Floats want{plan.output()};
  Context reference;
  reference.registry().set_priority("reference", 1);
  weft::conv(reference, x, w, want, {.strides = options.strides});
  const double error = weft::testing::compare(got, want).error_by_norm;
  CHECK(error > 0);
  CHECK(error < 2e-5);
}

// Identical channels are the worst case for a running sum, because its rounding errors all go the
// same way. 767 is the longest sum that GEMM's own blocking would leave whole.
TEST_CASE("Winograd is within 2e-5 by norm when every channel is the same", "[backends]") {
  const auto [rows, columns, stride, algorithm, most_inputs] = GENERATE(from_range(winograd_cases));
  const Index channels = std::min<Index>(most_inputs, GENERATE(128, 256, 512, 767, 779, 8192));
  CAPTURE(rows, columns, stride, algorithm, channels);
  Random random{8};
  const Floats one_x = random.tensor({1, 1, rows + 7 * stride, columns + 7 * stride});
  const Floats one_w = random.tensor({4, 1, rows, columns});

  Context reference;
  reference.registry().set_priority("reference", 1);
  Floats want({1, 4, 8, 8});
  weft::conv(reference, one_x, one_w, want, {.strides = {stride, stride}});
  for (float& value : want) {
    value *= static_cast<float>(channels);
  }

  Floats got{want.desc()};
  weft::conv(repeat_channel(one_x, channels), repeat_channel(one_w, channels), got,
             {.strides = {stride, stride}, .algorithm = algorithm});
  CHECK(weft::testing::compare(got, want).error_by_norm < 2e-5);
}

TEST_CASE("Winograd declines a layer that is too deep for its error bound", "[backends]") {
  const auto [rows, columns, stride, algorithm, most_inputs] = GENERATE(from_range(winograd_cases));
  CAPTURE(rows, columns, stride, algorithm);
  const Context context;
  const weft::TensorDesc x{weft::DType::f32, {1, most_inputs + 1, 12, 12}};
  const Floats w({1, most_inputs + 1, rows, columns});
  const weft::ConvOptions options{.strides = {stride, stride}, .algorithm = algorithm};
  CHECK_REFUSED("too many input channels", weft::plan_conv(context, x, w, options));
}

TEST_CASE("A NaN reaches the outputs that see it, and with Winograd no farther than their tiles",
          "[backends]") {
  Floats x = filled({1, 2, 14, 14}, 1);
  x(0, 1, 6, 7) = NAN;
  const Floats w = filled({3, 2, 3, 3}, 1);
  for_each_kernel(weft::conv_operator(), [&](Context& context) {
    weft::Plan plan = weft::plan_conv(context, x.desc(), w, {.activation = weft::Relu{}});
    const std::string algorithm = algorithm_of(plan);
    const Index tile = algorithm == "winograd_2x2"         ? 2
                       : algorithm == "winograd_3x3"       ? 3
                       : algorithm.starts_with("winograd") ? 4
                                                           : 1;
    Floats y{plan.output()};
    plan.run(x, y);
    const auto near = [](Index output, Index input, Index side) {
      return output / side * side <= input && input < output / side * side + side + 2;
    };
    int wrong = 0;
    for (Index i = 0; i < y.count(); ++i) {
      const auto within = [&](Index side) {
        return near(i / 12 % 12, 6, side) && near(i % 12, 7, side);
      };
      wrong += std::isnan(y.data()[i]) ? !within(tile) : within(1);
    }
    CHECK(wrong == 0);
  });
}

TEST_CASE("With subfilters and a dilation, a NaN still goes no farther than its tiles",
          "[backends]") {
  constexpr Index side = 6;
  constexpr Index taps = 11;  // They make subfilters of 4, 4 and 3, and the last skips a point.
  constexpr Index dilation = 3;
  const Context context;
  const Floats w = filled({1, 1, taps}, 1);
  weft::Plan plan =
      weft::plan_conv(context, {weft::DType::f32, {1, 1, 84}}, w,
                      {.dilations = {dilation}, .algorithm = ConvAlgorithm::winograd_1x6});
  Floats y{plan.output()};
  int wrong = 0;
  for (Index pixel = 0; pixel < 84; ++pixel) {
    Floats x = filled({1, 1, 84}, 1);
    x(0, 0, pixel) = NAN;
    plan.run(x, y);
    const auto sees = [&](Index first, Index outputs) {
      const Index distance = pixel - first;
      return distance >= 0 && distance % dilation == 0 && distance / dilation < outputs + taps - 1;
    };
    for (Index i = 0; i < y.count(); ++i) {
      const Index first_of_tile = i - i / dilation % side * dilation;
      wrong += std::isnan(y.data()[i]) ? !sees(first_of_tile, side) : sees(i, 1);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("The planner picks the algorithm that suits a layer", "[backends]") {
  const Context context;
  const auto chosen = [&](Layout layout, Index inputs, Index outputs, Index taps,
                          Index groups = 1) {
    const weft::TensorDesc x{
        weft::DType::f32,
        layout == Layout::nhwc ? weft::Shape{1, 40, 40, inputs} : weft::Shape{1, inputs, 40, 40},
        layout};
    return algorithm_of(weft::plan_conv(context, x, Floats({outputs, inputs / groups, taps, taps}),
                                        {.groups = groups, .padding = weft::Padding::same_upper}));
  };
  CHECK(chosen(Layout::nchw, 64, 64, 3) == "winograd_4x4");
  CHECK(chosen(Layout::nhwc, 64, 64, 5) == "winograd_4x4");
  CHECK(chosen(Layout::nhwc, 1, 64, 3) == "implicit_gemm");
  CHECK(chosen(Layout::nhwc, 96, 64, 1) == "pointwise");
  CHECK(chosen(Layout::nhwc, 96, 96, 3, 96) == "depthwise");
  CHECK(chosen(Layout::nchw, 96, 96, 7, 96) == "depthwise");
  CHECK(chosen(Layout::nhwc, 96, 96, 3, 32) == "direct");
  CHECK(chosen(Layout::nchw, 32, 3, 3) == "direct");
  // SSE2 multiplies so slowly that the filters arrive in time.
  const weft::Plan late =
      weft::plan_conv(context, {weft::DType::f32, {1, 400, 9, 9}}, Floats({400, 400, 3, 3}));
  CHECK(algorithm_of(late) == (late.kernel().ends_with("sse2") ? "winograd_2x2" : "winograd_lean"));
  if (late.kernel().find(".avx") != std::string_view::npos) {
    CHECK(chosen(Layout::nhwc, 3, 64, 3) == "implicit_gemm");
  }
}

TEST_CASE("The caller can force an algorithm, switch Winograd off, and ask why", "[backends]") {
  const Floats x({1, 64, 24, 24});
  const Floats w({64, 64, 3, 3});
  const Context context;
  const Context strict{{.precision = weft::Precision::strict}};
  const weft::Plan usual = weft::plan_conv(context, x.desc(), w);
  check_contains(usual.explain(), std::string{usual.kernel()} + ": chosen; about ");
  check_contains(usual.explain(), "KiB of workspace");
  check_contains(usual.explain(), "the kernel is not 1x1");
  CHECK(algorithm_of(usual).starts_with("winograd"));

  const weft::Plan off = weft::plan_conv(context, x.desc(), w, {.winograd = false});
  check_contains(off.explain(), "Winograd is switched off");
  CHECK_FALSE(algorithm_of(off).starts_with("winograd"));
  CHECK_FALSE(algorithm_of(weft::plan_conv(strict, x.desc(), w)).starts_with("winograd"));
  CHECK(algorithm_of(weft::plan_conv(context, x.desc(), w, {.algorithm = ConvAlgorithm::im2col})) ==
        "im2col");
  CHECK_REFUSED("a group has more than one input or output channel",
                weft::plan_conv(context, x.desc(), w, {.algorithm = ConvAlgorithm::depthwise}));
}

TEST_CASE("The workspace keeps to its limit on any threads, and the bits stay", "[backends]") {
  Random random{5};
  const Floats x = image(random, Layout::nchw, 1, 24, 30);
  const Floats w = random.tensor({40, 24, 3, 3});
  const Context one;
  const Context three{{.threads = 3}};
  for (const ConvAlgorithm algorithm : {ConvAlgorithm::direct, ConvAlgorithm::implicit_gemm,
                                        ConvAlgorithm::im2col, ConvAlgorithm::winograd_4x4}) {
    CAPTURE(algorithm);
    weft::Plan free = weft::plan_conv(one, x.desc(), w, {.algorithm = algorithm});
    Floats want{free.output()};
    free.run(x, want);
    for (const std::size_t limit : {free.workspace_bytes() / 2, 2 * free.workspace_bytes()}) {
      weft::Plan plan =
          weft::plan_conv(three, x.desc(), w, {.algorithm = algorithm, .workspace_limit = limit});
      CHECK(plan.workspace_bytes() <= limit);
      Floats got{plan.output()};
      plan.run(x, got);
      CHECK(same_bits(got, want));
    }
    CHECK_REFUSED(
        "more workspace than the limit",
        weft::plan_conv(one, x.desc(), w, {.algorithm = algorithm, .workspace_limit = 64}));
  }
  CHECK(weft::plan_conv(three, x.desc(), w, {.workspace_limit = 0}).workspace_bytes() == 0);
}

TEST_CASE("The workspace does not grow with the batch or the image", "[backends]") {
  const Floats w({48, 48, 3, 3});
  for_each_kernel(weft::conv_operator(), [&](Context& context) {
    const auto bytes = [&](Index batch, Index side) {
      return weft::plan_conv(context, {weft::DType::f32, {batch, 48, side, side}}, w)
          .workspace_bytes();
    };
    const std::size_t small = bytes(1, 9);
    CHECK(bytes(1000, 9) == small);
    CHECK(bytes(1000, 60) == bytes(1, 60));
    CHECK(bytes(1, 100'000) < 2 << 20);
  });
}

TEST_CASE("Long signals and wide images are cut into regions without seams", "[backends]") {
  const Layout layout = GENERATE(Layout::nchw, Layout::nhwc);
  const auto [taps, groups] = GENERATE(std::pair{1, 1}, std::pair{3, 1}, std::pair{3, 17});
  Random random{6};
  const Index width = 131;
  const Floats x = random.tensor(
      layout == Layout::nhwc ? weft::Shape{1, 3, width, 17} : weft::Shape{1, 17, 3, width}, layout);
  const Floats w = random.tensor({17, 17 / groups, taps, taps});
  weft::ConvOptions options{.groups = groups, .padding = weft::Padding::same_lower};
  Floats want{x.desc()};
  weft::conv(x, w, want, options);
  options.workspace_limit = 40'000;
  for_each_kernel(weft::conv_operator(), [&](Context& context) {
    Floats got{x.desc()};
    weft::plan_conv(context, x.desc(), w, options).run(x, got);
    check_close(got, want, {.atol = 5e-5});
  });
}

TEST_CASE("Depthwise layers of many channels are divided at whole tiles", "[backends]") {
  const Layout layout = GENERATE(Layout::nchw, Layout::nhwc);
  const Index channels = GENERATE(67, 515, 1043);
  Random random{7};
  const Floats x = image(random, layout, 1, channels, 3);
  const Floats w = random.tensor({channels, 1, 3, 3});
  weft::ConvOptions options{.pads = {1, 1, 1, 1}, .groups = channels};
  Context reference;
  reference.registry().set_priority("reference", 1);
  Floats want{x.desc()};
  weft::conv(reference, x, w, want, options);
  options.algorithm = ConvAlgorithm::depthwise;
  Floats got{x.desc()};
  weft::conv(x, w, got, options);
  check_close(got, want, {.atol = 13 * 0x1p-23});
}

TEST_CASE("Depthwise layers are exact for each run of taps and each micro-tile", "[backends]") {
  const Layout layout = GENERATE(Layout::nchw, Layout::nhwc);
  const Index taps = GENERATE(3, 4, 5, 7);
  const Index stride = GENERATE(1, 2);
  // The widest takes several strips, which wrap around the ring of rows.
  const Index columns = GENERATE(5, 7, 8, 33);
  CAPTURE(layout, taps, stride, columns);
  constexpr Index channels = 19;
  Random random{9};
  const Index width = columns * stride;
  Floats x(layout == Layout::nhwc ? weft::Shape{1, 19, width, channels}
                                  : weft::Shape{1, channels, 19, width},
           layout);
  Floats w({channels, 1, taps, taps});
  const auto small_integer = [&] { return static_cast<float>(random.between(-4, 4)); };
  std::ranges::generate(x, small_integer);
  std::ranges::generate(w, small_integer);
  weft::ConvOptions options{
      .strides = {stride, stride}, .groups = channels, .padding = weft::Padding::same_upper};
  Context reference;
  reference.registry().set_priority("reference", 1);
  weft::Plan plain = weft::plan_conv(reference, x.desc(), w, options);
  Floats want{plain.output()};
  plain.run(x, want);

  const Context context;
  options.algorithm = ConvAlgorithm::depthwise;
  weft::Plan plan = weft::plan_conv(context, x.desc(), w, options);
  CHECK(algorithm_of(plain) == "reference");
  CHECK(algorithm_of(plan) == "depthwise");
  Floats got{plan.output()};
  plan.run(x, got);
  CHECK(values(got) == values(want));
}

TEST_CASE("A depthwise stride that is never taken costs no workspace", "[backends]") {
  const Context context;
  const Floats x = filled({1, 16, 3, 3}, 1);
  const Floats w = filled({16, 1, 3, 3}, 2);
  weft::Plan plan = weft::plan_conv(
      context, x.desc(), w,
      {.strides = {1 << 30, 1 << 30}, .groups = 16, .algorithm = ConvAlgorithm::depthwise});
  CHECK(plan.workspace_bytes() < 1 << 16);
  Floats y{plan.output()};
  plan.run(x, y);
  CHECK(values(y) == Values(16, 18));
}
