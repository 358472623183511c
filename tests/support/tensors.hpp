// Seeded data, and short ways to read and compare tensors.
#pragma once

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include <weft/core/print.hpp>
#include <weft/core/tensor.hpp>
#include <weft/testing/compare.hpp>

#include "catch.hpp"

using Floats = weft::Tensor<float>;
using Values = std::vector<double>;
using weft::Index;

class Random {
 public:
  explicit Random(unsigned seed) : engine_{seed} {}

  /// From `least` to `most`, inclusive. Not a standard distribution, which differs by library.
  Index between(Index least, Index most) {
    return least + static_cast<Index>(engine_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(Index n) { return between(1, n) == 1; }
  Index among(std::initializer_list<Index> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// In [-1, 1], with every bit of the mantissa in use.
  float real() {
    return static_cast<float>(static_cast<double>(between(0, Index{1} << 40)) * 0x1p-39 - 1);
  }

  Floats tensor(const weft::Shape& shape, weft::Layout layout = weft::Layout::plain) {
    Floats values{shape, layout};
    for (float& value : values) {
      value = real();
    }
    return values;
  }

 private:
  std::mt19937_64 engine_;
};

inline Floats filled(const weft::Shape& shape, float value) {
  Floats tensor{shape};
  std::fill(tensor.begin(), tensor.end(), value);
  return tensor;
}

inline Values values(const weft::InputView& tensor) {
  return weft::detail::values_of(tensor);
}

inline bool same_bits(const weft::InputView& a, const weft::InputView& b) {
  const weft::AnyTensor first{a};
  const weft::AnyTensor second{b};
  return first.desc().same_elements(second.desc()) &&
         std::memcmp(first.data(), second.data(), static_cast<std::size_t>(a.desc().bytes())) == 0;
}

inline void check_close(const weft::InputView& got, const weft::InputView& want,
                        weft::testing::Tolerance tolerance = {}) {
  const weft::testing::Report report = weft::testing::compare(got, want, tolerance);
  INFO(to_string(report));
  CHECK(report.ok());
}
