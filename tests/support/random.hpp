// Seeded numbers and tensors.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include <weft/core/tensor.hpp>
#include <weft/core/unfused.hpp>

using Floats = weft::Tensor<float>;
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

  double around(double centre, double reach) {
    return centre + weft::detail::unfused(reach * real());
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
