// The cases that weft runs beside a plain copy, and beside a hand-written lambda.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

/// FP32, and larger than the caches.
struct BandwidthCase {
  std::string name;
  const char* op;
  std::vector<std::vector<std::int64_t>> inputs;
  std::vector<std::int64_t> axes;  ///< To reduce, or to permute.
  std::int64_t results;

  /// Read and written.
  [[nodiscard]] std::int64_t bytes() const {
    std::int64_t elements = results;
    for (const auto& shape : inputs) {
      std::int64_t count = 1;
      for (const std::int64_t size : shape) {
        count *= size;
      }
      elements += count;
    }
    return 4 * elements;
  }
};

inline std::vector<BandwidthCase> bandwidth_cases() {
  constexpr std::int64_t side = 4096;
  constexpr std::int64_t all = side * side;
  return {{"add", "add", {{side, side}, {side, side}}, {}, all},
          {"mul-short-rows", "mul", {{all / 3, 3}, {3}}, {}, all / 3 * 3},
          {"sum-rows", "reduce_sum", {{side, side}}, {1}, side},
          {"sum-columns", "reduce_sum", {{side, side}}, {0}, side},
          {"max-rows", "reduce_max", {{side, side}}, {1}, side},
          {"mean-nhw", "reduce_mean", {{32, 64, 90, 90}}, {0, 2, 3}, 64},
          {"l2-rows", "reduce_l2", {{side, side}}, {1}, side},
          {"argmax-rows", "argmax", {{side, side}}, {1}, 2 * side},
          {"transpose-4096", "permute", {{side, side}}, {1, 0}, all},
          {"transpose-4001x4100", "permute", {{4001, 4100}}, {1, 0}, 4001 * 4100},
          {"nchw-to-nhwc", "permute", {{32, 64, 90, 90}}, {0, 2, 3, 1}, 32 * 64 * 90 * 90}};
}

inline constexpr const char* four_steps = "MUL(RELU(ADD(MUL(v0, v1), v2)), v0)";

/// Sizes for L2, for L3 and for memory.
inline constexpr std::int64_t expression_sizes[] = {1 << 14, 1 << 20, 1 << 24};

inline std::string expression_case(std::int64_t size) {
  return "expression/four-steps-" + std::to_string(size);
}

}  // namespace bench
