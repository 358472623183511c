// Products with GGUF's quantised weights: their shapes and data, for weft and for ggml alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include <weft/ops/quantize/weight_format.hpp>

#include "measure.hpp"
#include "setup.hpp"

namespace bench {

struct BlockCase {
  std::string name;
  weft::WeightFormat format;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;

  [[nodiscard]] weft::detail::BlockLayout layout() const { return weft::detail::layout_of(format); }
  [[nodiscard]] std::int64_t weight_bytes() const { return n * layout().row_bytes(k); }
};

/// Each shape in each type. A depth is rounded up to the type's blocks.
inline std::vector<BlockCase> block_cases() {
  std::vector<BlockCase> cases;
  std::mt19937 engine{static_cast<unsigned>(std::stoul(setting("BENCH_SEED", "0")))};
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine() % (high - low + 1));
  };
  for (const auto& layout : weft::detail::gguf_layouts) {
    const std::string type{layout.name.substr(layout.name.find(':') + 1)};
    const auto add = [&](const char* family, std::int64_t m, std::int64_t n, std::int64_t about) {
      const std::int64_t k = weft::detail::round_up(about, layout.elements);
      cases.push_back({weft::detail::join({family, "/", type, "-", m, "x", n, "x", k}),
                       {weft::detail::gguf_encoding_named(type)},
                       m,
                       n,
                       k});
    };
    add("blocks-512-rows", 512, 576, 576);
    add("blocks-512-rows", 512, 960, 2560);
    add("blocks-512-rows", 512, 3072, 1024);
    add("blocks-512-rows", 512, 4096, 4096);
    // 2^28 weights are several times any cache.
    add("blocks-one-row", 1, 262'144, 1024);
    add("blocks-one-row", 1, 65'536, 4096);
    for (int i = 0; i < 3; ++i) {
      const auto m =
          static_cast<std::int64_t>(std::exp2(static_cast<double>(between(0, 900)) / 100));
      const std::int64_t n = 8 * between(72, 512);  // ggml's fastest kernels need whole eights.
      add("blocks-random", m, n, between(576, 4096));
    }
  }
  return cases;
}

struct BlockData : BlockCase {
  Floats a = normal_values(m * k, 1);
  Aligned<std::uint8_t> w = random_blocks();
  Floats y = Floats(static_cast<std::size_t>(m * n));

  /// Compares results spread over all of y with sums in double. Rounding activations to int8 moves
  /// a sum by about half a percent of its terms' norm.
  [[nodiscard]] bool right(const float* results) const {
    for (std::int64_t at = m * n - 1; at >= 0; at -= m * n / 101 + 1) {
      const weft::detail::WeightRow row{format, &w[at % n * layout().row_bytes(k)], 1};
      double sum = 0;
      double squares = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        const double term = a[at / n * k + i] * row[i];
        sum += term;
        squares += term * term;
      }
      if (!(std::abs(results[at] - sum) <= 0.04 * std::sqrt(squares))) {
        return false;
      }
    }
    return true;
  }

  template <class Run>
  void measure(benchmark::State& state, const Run& run, const float* results) const {
    bench::measure(
        state, run, [&] { return right(results); }, 2.0 * static_cast<double>(m * n * k));
    state.SetBytesProcessed(state.iterations() * weight_bytes());
  }

 private:
  /// Any bits are valid but for those of the scales in f16.
  [[nodiscard]] Aligned<std::uint8_t> random_blocks() const {
    Aligned<std::uint8_t> bytes(static_cast<std::size_t>(weight_bytes() + 8));
    std::mt19937_64 engine{2};
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      const std::uint64_t bits = engine();
      std::memcpy(&bytes[at], &bits, sizeof bits);
    }
    const weft::detail::BlockLayout block = layout();
    const bool has_two = block.shift == weft::detail::Shift::offset;
    const weft::Float16 scales[] = {0.01, block.elements == 32 ? -0.1 : 0.1};
    const std::int64_t first = format.encoding == weft::WeightEncoding::q6_k ? block.bytes - 2 : 0;
    for (std::int64_t at = first; at < weight_bytes(); at += block.bytes) {
      std::memcpy(&bytes[at], scales, has_two ? 4 : 2);
    }
    return bytes;
  }
};

/// Registers `body(state, data)` for each case.
inline void add_block_cases(void (*body)(benchmark::State&, BlockData&),
                            const std::string& way = "") {
  for (const BlockCase& which : block_cases()) {
    add(which.name + way, [=](benchmark::State& state) {
      BlockData data{which};
      body(state, data);
    });
  }
}

}  // namespace bench
