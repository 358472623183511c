// The benchmarks' shapes and data, for weft and its peers alike. Cases are named as in
// tests/cases/workloads.py, which has the same shapes as ONNX models.
#pragma once

#include <cmath>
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

using Floats = std::vector<float, CacheAligned<float>>;

inline Floats normal_values(std::int64_t count, unsigned seed) {
  std::mt19937 engine{seed};
  std::normal_distribution<float> normal;
  Floats values(static_cast<std::size_t>(count));
  for (float& value : values) {
    value = normal(engine);
  }
  return values;
}

struct MatmulCase {
  const char* name;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool constant_b = true;  ///< Then anyone may pack it beforehand.
  std::int64_t batch = 1;
};

inline constexpr MatmulCase matmul_cases[] = {
    {"matmul-tiny/1x32x16", 1, 32, 16},
    {"matmul-tiny/16x16x16", 16, 16, 16},
    {"matmul-tiny/64x64x64", 64, 64, 64},
    {"matmul/1x3072x768", 1, 3072, 768},
    {"matmul/8x3072x768", 8, 3072, 768},
    {"matmul/4096x4x256", 4096, 4, 256},
    {"matmul/3136x64x576", 3136, 64, 576},
    {"matmul/64x64x16384-dynamic", 64, 64, 16384, false},
    {"matmul/257x255x253-dynamic", 257, 255, 253, false},
    {"matmul/bmm-12x128x128x32", 128, 128, 32, false, 12},
    {"matmul-large/128x1536x384", 128, 1536, 384},
    {"matmul-large/512x512x512", 512, 512, 512},
    {"matmul-large/1024x1024x1024-dynamic", 1024, 1024, 1024, false},
    {"matmul-large/2048x2048x2048", 2048, 2048, 2048},
};

/// Row-major operands.
struct MatmulData : MatmulCase {
  Floats a = normal_values(batch * m * k, 1);
  Floats b = normal_values(batch * k * n, 2);
  Floats c = Floats(static_cast<std::size_t>(batch * m * n), NAN);

  /// Compares elements spread over all of c with sums in double.
  [[nodiscard]] bool right() const {
    const std::int64_t count = batch * m * n;
    for (std::int64_t at = count - 1; at >= 0; at -= count / 509 + 1) {
      double sum = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        sum += double{a[at / n * k + i]} * b[(at / (m * n) * k + i) * n + at % n];
      }
      if (!(std::abs(c[at] - sum) <= 1e-4 * std::sqrt(k))) {
        return false;
      }
    }
    return true;
  }
};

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

template <class Run>
void measure(benchmark::State& state, const MatmulData& data, const Run& run) {
  measure(
      state, run, [&] { return data.right(); },
      2.0 * static_cast<double>(data.batch * data.m * data.n * data.k));
}

template <class Body>
void add(const std::string& name, const Body& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime();
}

/// Registers `body(state, data)` for each matmul case. A library with several ways to do a case
/// registers each, with a `way` such as "#packed".
template <class Body>
void add_matmul_cases(const Body& body, const std::string& way = "", bool constant_b_only = false) {
  for (const MatmulCase& shape : matmul_cases) {
    if (shape.constant_b || !constant_b_only) {
      add(shape.name + way, [=](benchmark::State& state) {
        MatmulData data{shape};
        body(state, data);
      });
    }
  }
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
