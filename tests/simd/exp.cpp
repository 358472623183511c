// Sweeps exp against the bound that it states. `weft-tests "[full-sweep]"` tries every input.
#include <bit>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

#include <weft/platform/isa.hpp>

#include "catch.hpp"
#include "probe.hpp"

namespace {

std::vector<ExpProbe*> runnable_probes() {
#if defined(__aarch64__)
  return {for_neon::probe_exp};
#else
  std::vector<ExpProbe*> probes{for_sse2::probe_exp, for_avx2::probe_exp, for_avx512::probe_exp};
  probes.resize(static_cast<std::size_t>(std::min(weft::processor_isa(), weft::Isa::avx512)));
  return probes;
#endif
}

/// Every `step`-th float from -0 down to -inf.
void sweep(std::uint32_t step) {
  for (ExpProbe* probe : runnable_probes()) {
    constexpr auto last = std::bit_cast<std::uint32_t>(-INFINITY);
    std::vector<float> x(4096);
    std::vector<float> y(x.size());
    double bound = 0;
    double worst = 0;
    for (std::uint64_t bits = 0x8000'0000; bits <= last;) {
      for (float& value : x) {
        value =
            std::bit_cast<float>(static_cast<std::uint32_t>(std::min<std::uint64_t>(bits, last)));
        bits += step;
      }
      bound = probe(x.data(), y.data(), x.size());
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double want = std::exp(double{x[i]});
        if (want >= 0x1p-126 || y[i] != 0) {
          const double error =
              std::abs(y[i] - want) / std::ldexp(1, std::max(std::ilogb(want), -126) - 23);
          worst = error <= worst ? worst : std::isnan(error) ? INFINITY : error;
        }
      }
    }
    std::cout << "exp: worst error " << worst << " ULP\n";
    CHECK(worst <= bound);
  }
}

}  // namespace

TEST_CASE("exp keeps its bound on a sample of all inputs", "[simd]") {
  sweep(1021);
}

TEST_CASE("exp keeps its bound on all inputs", "[.full-sweep]") {
  sweep(1);
}

TEST_CASE("exp is exact at its ends, and keeps NaN", "[simd][emulated]") {
  for (ExpProbe* probe : runnable_probes()) {
    const float x[16] = {0, -0.0F, -INFINITY, -3e38F, NAN, -NAN};
    float y[16];
    probe(x, y, 16);
    CHECK(std::vector(y, y + 4) == std::vector<float>{1, 1, 0, 0});
    CHECK((std::isnan(y[4]) && std::isnan(y[5])));
  }
}
