// Sweeps the vector maths against the bounds in docs/reference/elementwise.md, on every instruction
// set that this machine has. `weft-tests "[full-sweep]"` tries all 2^32 inputs.
#include <bit>
#include <cmath>
#include <fstream>
#include <functional>
#include <iostream>
#include <numeric>
#include <sstream>
#include <utility>

#include "kernels.hpp"

namespace {

struct Bound {
  std::string function;
  double ulp = 0;
  double least = 0;  ///< A smaller result is held to this one's ULP.
};

/// The rows of the table that follows the heading.
std::vector<Bound> documented_bounds() {
  std::ifstream page{WEFT_SOURCE_DIR "/docs/reference/elementwise.md"};
  std::vector<Bound> bounds;
  bool is_inside = false;
  for (std::string line; std::getline(page, line);) {
    is_inside = line.starts_with("#") ? line == "## Error bounds" : is_inside;
    if (is_inside && line.starts_with("| `")) {
      std::ranges::replace_if(
          line, [](char c) { return c == '|' || c == '`'; }, ' ');
      Bound& bound = bounds.emplace_back();
      std::istringstream{line} >> bound.function >> bound.ulp >> bound.least;
    }
  }
  REQUIRE(bounds.size() == 41);
  return bounds;
}

/// Infinity counts as the value after the largest.
double bounded(double value) {
  return value < -0x1p128 ? -0x1p128 : value > 0x1p128 ? 0x1p128 : value;
}

/// The number of a float's last places in 1, at this size.
double places_per_unit(double want, double least) {
  const double size = std::max({std::abs(bounded(want)), least, 0x1p-126});
  return std::bit_cast<double>((2 * 1023 + 23 - (std::bit_cast<std::uint64_t>(size) >> 52)) << 52);
}

/// In ULP, or `so_far` if that is more. A NaN must meet a NaN. Errors are compared by their bits,
/// which keep their order, so that the compiler can vectorise the loop.
double worst_error(const float* got, const double* want, const double* places, Index count,
                   double so_far) {
  auto worst = std::bit_cast<std::int64_t>(so_far);
  for (Index i = 0; i < count; ++i) {
    const double error = std::abs(bounded(got[i]) - bounded(want[i])) * places[i];
    const bool are_both_nan = std::isnan(got[i]) && std::isnan(want[i]);
    worst = std::max(worst, are_both_nan ? 0 : std::bit_cast<std::int64_t>(std::abs(error)));
  }
  return std::bit_cast<double>(worst);
}

/// Spreads the powers of x over all floats and a little beyond. Half of them are whole.
float exponent_for(float x) {
  const std::uint32_t mixed = std::bit_cast<std::uint32_t>(x) * 2'654'435'761U;
  const float exponent =
      (static_cast<float>(mixed >> 8) * 0x1p-24F * 290 - 155) / std::log2(std::abs(x));
  return (mixed >> 7 & 1) == 0 ? exponent : std::round(exponent);
}

bool have_same_bits(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

/// Every `step`-th bit pattern.
void sweep(const Bound& bound, std::uint64_t step) {
  const weft::Context context{{.threads = weft::all_threads}};
  const weft::Operator op = weft::find_operator(context, bound.function);
  std::vector<weft::Kernel> kernels = runnable_kernels(op);
  kernels.pop_back();
  constexpr Index block = 1 << 15;
  const bool is_binary = bound.function == "pow";
  const auto apply = [&](const weft::Context& in, const auto& x, const auto& y,
                         const weft::OutputView& to) {
    is_binary ? weft::call(in, op, {x, y}, {to}) : weft::call(in, op, {x}, {to});
  };

  std::vector<double> worst(kernels.size());
  Floats x({block});
  Floats y({block});
  Floats got({block});
  Floats reproducible({block});
  weft::Context reference{{.precision = weft::Precision::reproducible}};
  reference.registry().set_priority("reference", 1);
  Index others = 0;  // Results for which a kernel with FMA has other bits than those.
  weft::Tensor<double> wide_x({block});
  weft::Tensor<double> wide_y({block});
  weft::Tensor<double> want({block});
  std::vector<double> places(block);
  for (std::uint64_t bits = 0; bits < 1ULL << 32;) {
    for (float& value : x) {
      value = std::bit_cast<float>(static_cast<std::uint32_t>(std::exchange(bits, bits + step)));
    }
    if (is_binary) {
      std::ranges::transform(x, y.begin(), exponent_for);
      weft::cast(y, wide_y);
    }
    weft::cast(x, wide_x);
    apply(context, wide_x, wide_y, want);
    std::ranges::transform(want, places.begin(),
                           [&](double value) { return places_per_unit(value, bound.least); });
    if (step > 1) {
      apply(reference, x, y, reproducible);
    }
    for (std::size_t k = 0; k < kernels.size(); ++k) {
      weft::Context forced;
      forced.registry().force(op, kernels[k].name);
      apply(forced, x, y, got);
      if (weft::detail::fuses(kernels[k].isa)) {
        if (k == 0 &&
            step == 1) {  // The reference would take hours, so the first kernel stands in.
          weft::copy(got, reproducible);
        }
        others += std::inner_product(got.begin(), got.end(), reproducible.begin(), 0, std::plus{},
                                     [](float a, float b) { return have_same_bits(a, b) ? 0 : 1; });
      }
      worst[k] = worst_error(got.data(), want.data(), places.data(), block, worst[k]);
    }
  }
  INFO(bound.function);
  CHECK(others == 0);
  for (std::size_t k = 0; k < kernels.size(); ++k) {
    std::cout << kernels[k].name << ": worst error " << worst[k] << " ULP\n" << std::flush;
    INFO(kernels[k].name);
    CHECK(worst[k] <= bound.ulp);
  }
}

}  // namespace

TEST_CASE("Vector maths keeps its bounds on a sample of all inputs", "[simd][long]") {
  for (const Bound& bound : documented_bounds()) {
    sweep(bound, 16'381);
  }
}

TEST_CASE("Vector maths keeps its bounds on all inputs", "[.full-sweep]") {
  for (const Bound& bound : documented_bounds()) {
    DYNAMIC_SECTION(bound.function) {
      sweep(bound, 1);
    }
  }
}

TEST_CASE("Special values give what the C library gives, with their signs", "[simd][emulated]") {
  const Floats special({16}, {0, -0.0F, INFINITY, -INFINITY, NAN, 1, -1, 0.5, -0.5, 2, -2, 3, -3,
                              0x1p-149F, 0x1p24F + 2, -0x1p127F});
  const weft::InputView column = special.view().reshape({16, 1});
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  for (const char* name :
       {"abs",  "neg",  "floor", "ceil",  "sqrt",  "reciprocal", "exp",   "log",   "log2",
        "sin",  "cos",  "tanh",  "erf",   "pow",   "tan",        "asin",  "acos",  "atan",
        "sinh", "cosh", "asinh", "acosh", "atanh", "expm1",      "log1p", "round", "sign"}) {
    const weft::Operator op = weft::find_operator(reference, name);
    const bool is_binary = std::string_view{name} == "pow";
    const auto inputs =
        is_binary ? std::vector<weft::InputView>{column, special} : std::vector{column};
    Floats want({16, is_binary ? 16 : 1});
    Floats got{want.desc()};
    weft::call(reference, op, inputs, {want});
    for_each_kernel(op, [&](weft::Context& context) {
      weft::call(context, op, inputs, {got});
      check_close(got, want, {.rtol = 0x1p-21});
      CHECK(std::ranges::equal(got, want, [](float a, float b) {
        const bool is_exact = b == 0 || std::abs(b) == 1;
        return !is_exact || std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
      }));
    });
  }
}

TEST_CASE("An element gets the same bits in a loop's body and in its tail", "[simd]") {
  Floats x = Random{1}.tensor({256, 1});
  weft::mul(x, 12, x);
  for (const Bound& bound : documented_bounds()) {
    const weft::Operator op = weft::find_operator(weft::Context{}, bound.function);
    for_each_kernel(op, [&](weft::Context& context) {
      const weft::FunctionAttributes exponent{{{}, 3}};
      Floats together{x.desc()};
      Floats alone{x.desc()};
      weft::call(context, op, {x}, {together}, exponent);
      for (Index i = 0; i < 256; ++i) {
        weft::call(context, op, {x.view().slice(0, i, i + 1)}, {alone.view().slice(0, i, i + 1)},
                   exponent);
      }
      check_close(alone, together);
    });
  }
}
