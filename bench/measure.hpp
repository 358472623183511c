// How weft and its peers alike are timed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace bench {

/// Aligned as every library here would have it.
template <class T>
struct CacheAligned {
  using value_type = T;
  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{64}));
  }
  void deallocate(T* memory, std::size_t /*count*/) {
    ::operator delete(memory, std::align_val_t{64});
  }
  bool operator==(const CacheAligned&) const = default;
};

template <class T>
using Aligned = std::vector<T, CacheAligned<T>>;
using Floats = Aligned<float>;

inline Floats normal_values(std::int64_t count, unsigned seed) {
  std::mt19937 engine{seed};
  std::normal_distribution<float> normal;
  Floats values(static_cast<std::size_t>(count));
  for (float& value : values) {
    value = normal(engine);
  }
  return values;
}

/// Runs once, asks `right()`, and only then times. `flops` is for one run.
template <class Run, class Right>
void measure(benchmark::State& state, const Run& run, const Right& right, double flops = 0) {
  run();
  if (!right()) {
    state.SkipWithError("wrong result");
    return;
  }
  for ([[maybe_unused]] auto iteration : state) {
    run();
    benchmark::ClobberMemory();
  }
  if (flops > 0) {
    state.counters["FLOP/s"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
  }
}

template <class Body>
void add(const std::string& name, const Body& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime();
}

inline int run_all(int argc, char** argv, const std::string& version) {
  benchmark::AddCustomContext("version", version);
  benchmark::AddCustomContext("compiler", __VERSION__);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

}  // namespace bench
