// What one core can do at best, to read the other figures against. Built for this machine.
#include <cstring>

#include <weft/simd/vec.hpp>

#include "measure.hpp"
#include "reading.hpp"

namespace {

using namespace weft::detail::WEFT_TARGET;

void multiply_add_rate(benchmark::State& state) {
  constexpr int chains = 12;  // More than the units times their latency.
  constexpr int steps = 10'000;
  const bench::Floats seeds = bench::normal_values(chains + 1, 1);
  Vec total = splat(0);
  const auto run = [&] {
    Vec sums[chains];
    WEFT_UNROLL
    for (int i = 0; i < chains; ++i) {
      sums[i] = splat(seeds[i]);
    }
    const Vec term = splat(seeds[chains]);
    for (int step = 0; step < steps; ++step) {
      WEFT_UNROLL
      for (Vec& sum : sums) {
        sum = multiply_add(term, term, sum);
      }
    }
    WEFT_UNROLL
    for (const Vec& sum : sums) {
      total += sum;
    }
    benchmark::DoNotOptimize(&total);
  };
  bench::measure(
      state, run, [&] { return xsimd::all(total > splat(0)); }, 2.0 * lanes * chains * steps);
}

void add_copy(const char* name, std::int64_t bytes) {
  bench::add(name, [=](benchmark::State& state) {
    const bench::Floats from = bench::normal_values(bytes / 4, 1);
    bench::Floats to(from.size());
    bench::measure(
        state, [&] { std::memcpy(to.data(), from.data(), static_cast<std::size_t>(bytes)); },
        [&] { return to == from; });
    state.SetBytesProcessed(state.iterations() * 2 * bytes);
  });
}

void add_read(const char* name, std::int64_t bytes) {
  bench::add(name, [=](benchmark::State& state) { bench::read(state, bytes); });
}

}  // namespace

int main(int argc, char** argv) {
  bench::add("ceiling/multiply-add", multiply_add_rate);
  add_copy("ceiling/copy-512KiB", 512 << 10);
  add_copy("ceiling/copy-64MiB", 64 << 20);
  add_read("ceiling/read-256KiB", 256 << 10);
  add_read("ceiling/read-4MiB", 4 << 20);
  add_read("ceiling/read-64MiB", 64 << 20);
  return bench::run_all(argc, argv, isa_name(isa));
}
