// Short ways to read and compare tensors.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include <weft/core/print.hpp>
#include <weft/core/tensor.hpp>
#include <weft/testing/compare.hpp>

#include "catch.hpp"
#include "random.hpp"

using Values = std::vector<double>;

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
