// The GPU's cases, for weft and its peers alike. Operands are on the device beforehand, and a run
// is timed by the device's events.
#pragma once

#include <cstdint>
#include <string>

#include "../cases.hpp"
#include "../conv_cases.hpp"

namespace bench {

inline constexpr MatmulCase gpu_matmul_cases[] = {
    {"gpu-matmul/1024x1024x1024", 1024, 1024, 1024},
    {"gpu-matmul/2048x2048x2048", 2048, 2048, 2048},
    {"gpu-matmul/4096x4096x4096", 4096, 4096, 4096},
    {"gpu-matmul-odd/1111x1003x901", 1111, 1003, 901},
    {"gpu-matmul-odd/128x1536x384", 128, 1536, 384},
    {"gpu-matmul-odd/bmm-96x128x128x64", 128, 128, 64, false, 96},
};

inline constexpr std::int64_t gpu_batch = 32;

/// On `rows` x `columns` floats. Its baseline is a copy that reads and writes as many bytes.
struct BandwidthCase {
  const char* name;
  const char* op;
  int tensors;  ///< Of that size, read or written.
  int axis = -1;
  std::int64_t rows = 16384;
  std::int64_t columns = 4096;
};

inline constexpr BandwidthCase bandwidth_cases[] = {
    {"gpu-bandwidth/chain", "evaluate", 4},
    {"gpu-bandwidth/softmax", "softmax", 2},
    {"gpu-bandwidth/layernorm", "layer_norm", 2},
    {"gpu-bandwidth/sum-rows", "reduce_sum", 1},
    {"gpu-bandwidth/sum-columns", "reduce_sum", 1, 0},
};

/// `run()` gives its own time in seconds.
template <class Run, class Right>
void measure_on_device(benchmark::State& state, const Run& run, const Right& right) {
  run();
  if (!right()) {
    state.SkipWithError("wrong result");
    return;
  }
  for ([[maybe_unused]] auto iteration : state) {
    state.SetIterationTime(run());
  }
}

template <class Body>
void add_on_device(const std::string& name, const Body& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime();
}

inline void add_gpu_matmul_cases(void (*body)(benchmark::State&, MatmulData<float>&)) {
  for (const MatmulCase& shape : gpu_matmul_cases) {
    add_on_device(shape.name, [=](benchmark::State& state) {
      MatmulData<float> data{shape};
      body(state, data);
    });
  }
}

inline void add_gpu_conv_cases(void (*body)(benchmark::State&, ConvData&)) {
  for (const ConvCase& shape : conv_cases) {
    add_on_device(std::string{"gpu-"} + shape.family + "/" + shape.name,
                  [=](benchmark::State& state) {
                    ConvData data{shape, false, gpu_batch};
                    body(state, data);
                  });
  }
}

}  // namespace bench
