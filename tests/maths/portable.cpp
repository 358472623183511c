// The arithmetic that stands in for the C library and for FMA, against those.
#include <bit>
#include <cmath>
#include <random>

#include <weft/maths/fused.hpp>
#include <weft/maths/portable_circular.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/simd/wide_vecs.hpp>

#include "catch.hpp"

namespace {

namespace portable = weft::detail::portable;

constexpr double special_doubles[] = {0,        -0.0,      1,     -1,       0.5,       -0.5,
                                      2,        -2,        3,     -3,       710.2,     -710.2,
                                      0x1p1023, 0x1p-1074, -1e30, HUGE_VAL, -HUGE_VAL, NAN};

/// Infinite unless NaN meets NaN, and zeros and infinities have the same sign.
double ulp_between(double got, double want) {
  if (std::isnan(got) || std::isnan(want)) {
    return std::isnan(got) && std::isnan(want) ? 0 : HUGE_VAL;
  }
  const auto distance =
      std::bit_cast<std::int64_t>(std::abs(got)) - std::bit_cast<std::int64_t>(std::abs(want));
  return std::signbit(got) == std::signbit(want) ? static_cast<double>(std::abs(distance))
                                                 : HUGE_VAL;
}

/// Of every size, but mostly near 1.
double some_double(std::mt19937_64& bits) {
  const auto fraction = std::bit_cast<double>(bits() >> 12 | std::bit_cast<std::uint64_t>(1.0));
  const int reach = bits() % 4 == 0 ? 1023 : 10;
  const int exponent = static_cast<int>(bits() % (2 * reach + 1)) - reach;
  return std::ldexp(bits() % 2 == 0 ? fraction : -fraction, exponent);
}

}  // namespace

TEST_CASE("The portable functions of doubles are within 8 ULP of the C library's", "[maths]") {
  struct Row {
    const char* name;
    portable::Real (*ours)(portable::Real);
    double (*theirs)(double);
  };
  const Row rows[] = {{"exp", portable::exp, ::exp},       {"expm1", portable::expm1, ::expm1},
                      {"log", portable::log, ::log},       {"log2", portable::log2, ::log2},
                      {"log1p", portable::log1p, ::log1p}, {"sinh", portable::sinh, ::sinh},
                      {"cosh", portable::cosh, ::cosh},    {"tanh", portable::tanh, ::tanh},
                      {"asinh", portable::asinh, ::asinh}, {"acosh", portable::acosh, ::acosh},
                      {"atanh", portable::atanh, ::atanh}, {"erf", portable::erf, ::erf},
                      {"erfc", portable::erfc, ::erfc},    {"sin", portable::sin, ::sin},
                      {"cos", portable::cos, ::cos},       {"tan", portable::tan, ::tan},
                      {"asin", portable::asin, ::asin},    {"acos", portable::acos, ::acos},
                      {"atan", portable::atan, ::atan}};
  for (const auto& [name, ours, theirs] : rows) {
    std::mt19937_64 bits{1};
    double worst = 0;
    double worst_x = 0;
    for (std::size_t i = 0; i < 20'000; ++i) {
      const double x = i < std::size(special_doubles) ? special_doubles[i] : some_double(bits);
      if (const double error = ulp_between(ours(x).value, theirs(x)); error > worst) {
        worst = error;
        worst_x = x;
      }
    }
    INFO(name << " at " << worst_x);
    CHECK(worst <= 8);
  }
  // This is the double that comes closest to a multiple of pi / 2.
  const double hardest = std::ldexp(6'381'956'970'095'103.0, 797);
  CHECK(ulp_between(portable::cos(hardest).value, -4.687165924254628e-19) <= 8);
}

TEST_CASE("The portable power is within 8 ULP of the C library's", "[maths]") {
  const auto check_power = [](double x, double y) {
    if (ulp_between(portable::pow(x, y).value, std::pow(x, y)) > 8) {
      FAIL_CHECK(x << " to the " << y << " is not " << portable::pow(x, y).value);
    }
  };
  for (const double x : special_doubles) {
    for (const double y : special_doubles) {
      check_power(x, y);
    }
  }
  std::mt19937_64 bits{2};
  for (int i = 0; i < 20'000; ++i) {
    const double x = some_double(bits);
    const double y = (static_cast<double>(bits() % 1500) - 750) / std::log(std::abs(x));
    check_power(x, x < 0 ? std::round(y) : y);
  }
}

TEST_CASE("The emulated multiply-add rounds once, also next to a tie", "[maths]") {
  namespace target = weft::detail::WEFT_TARGET;
  std::mt19937_64 bits{3};
  const auto any_float = [&] { return std::bit_cast<float>(static_cast<std::uint32_t>(bits())); };
  int wrong = 0;
  int wrong_by_way_of_double = 0;
  for (int i = 0; i < 200'000; ++i) {
    float a = any_float();
    float b = any_float();
    float c = any_float();
    if (i % 2 == 0) {
      // A product that is a hair less than half of the addend's last place. Some are subnormal.
      c = i % 8 == 0 ? std::ldexp(static_cast<float>(bits() % 0x80'0001), -149) : c;
      const float hair = std::ldexp(static_cast<float>(bits() % 100), -23);
      const int place = std::isnormal(c) ? std::ilogb(c) - 24 : -150;
      a = std::ldexp(1 + hair, place / 2);
      b = std::ldexp(bits() % 2 == 0 ? 1 - hair : hair - 1, place - place / 2);
    }
    const auto differs = [want = std::fma(a, b, c)](float got) {
      return std::bit_cast<std::uint32_t>(got) != std::bit_cast<std::uint32_t>(want) &&
             !(std::isnan(got) && std::isnan(want));
    };
    float vector[target::lanes];
    target::store(vector,
                  target::fused_multiply_add(target::splat(a), target::splat(b), target::splat(c)));
    wrong += differs(portable::fused_multiply_add(a, b, c)) || differs(vector[i % target::lanes])
                 ? 1
                 : 0;
    wrong_by_way_of_double += differs(static_cast<float>(double{a} * b + c)) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(wrong_by_way_of_double > 10'000);

  for (int i = 0; i < 100'000; ++i) {
    const auto moderate = [&] { return std::ldexp(static_cast<double>(bits() >> 11), -53); };
    const double a = moderate();
    const double b = moderate();
    const double c =
        i % 2 == 0 ? -a * b : std::ldexp(moderate(), static_cast<int>(bits() % 120) - 60);
    wrong += fused_multiply_add(portable::Real{a}, b, c).value != std::fma(a, b, c) ? 1 : 0;
  }
  CHECK(wrong == 0);
}
