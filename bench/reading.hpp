// How fast one core reads.
#pragma once

#include <weft/simd/vec.hpp>

#include "measure.hpp"

namespace bench {

/// Adds up an array in four streams, which is how a core reads fastest.
inline void read(benchmark::State& state, std::int64_t bytes) {
  using namespace weft::detail::WEFT_TARGET;
  constexpr int streams = 4;
  // A few more cache lines keep the streams out of each other's sets.
  const std::int64_t each = bytes / 4 / streams / 32 * 32 + 320;
  const Floats ones(static_cast<std::size_t>(streams * each), 1.0F);
  double total = 0;
  const auto run = [&] {
    Vec sums[2 * streams] = {};
    for (std::int64_t at = 0; at < each; at += std::int64_t{2} * lanes) {
      WEFT_UNROLL
      for (int i = 0; i < 2 * streams; ++i) {
        sums[i] += load(ones.data() + i / 2 * each + at + std::int64_t{i % 2} * lanes);
      }
    }
    total = 0;
    for (const Vec& sum : sums) {
      total += sum_of_lanes(sum);
    }
    benchmark::DoNotOptimize(&total);
  };
  measure(state, run, [&] { return total == static_cast<double>(ones.size()); });
  state.SetBytesProcessed(state.iterations() * 4 * streams * each);
}

}  // namespace bench
