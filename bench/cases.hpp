// Matmul's shapes and data, for weft and its peers alike. Cases are named as in
// tests/cases/workloads.py, which has the same shapes as ONNX models.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include <weft/core/half.hpp>

#include "measure.hpp"
#include "sweep_cases.hpp"

namespace bench {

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

inline constexpr MatmulCase f64_cases[] = {
    {"matmul-types/f64-512x512x512", 512, 512, 512},
    {"matmul-types/f64-32x32x16384", 32, 32, 16384},
};

inline constexpr MatmulCase f16_cases[] = {
    {"matmul-types/f16-1x3072x768", 1, 3072, 768},
    {"matmul-types/f16-128x1536x384", 128, 1536, 384},
};

inline constexpr MatmulCase int8_cases[] = {
    {"matmul-types/int8-1x3072x768", 1, 3072, 768},
    {"matmul-types/int8-512x512x512", 512, 512, 512},
};

/// Signed bytes keep to seven bits, so that peers whose products saturate give exact results too.
template <class T>
Aligned<T> values_of_type(std::int64_t count, unsigned seed) {
  Aligned<T> values;
  for (const float value : normal_values(count, seed)) {
    if constexpr (std::is_integral_v<T>) {
      const int byte = static_cast<int>(std::abs(value) * 1e5F) % 256;
      values.push_back(static_cast<T>(std::is_signed_v<T> ? byte / 2 - 64 : byte));
    } else {
      values.push_back(value);
    }
  }
  return values;
}

/// Row-major operands, named by b's type.
template <class B>
struct MatmulData : MatmulCase {
  static constexpr bool integers = std::is_integral_v<B>;
  using A = std::conditional_t<integers, std::uint8_t, B>;
  using C = std::conditional_t<integers, std::int32_t, B>;

  Aligned<A> a = values_of_type<A>(batch * m * k, 1);
  Aligned<B> b = values_of_type<B>(batch * k * n, 2);
  Aligned<C> c = Aligned<C>(static_cast<std::size_t>(batch * m * n), C{0});

  /// Compares elements spread over all of a result with sums in double.
  template <class Result>
  [[nodiscard]] bool right(const Result& result) const {
    const std::int64_t count = batch * m * n;
    const double atol = integers ? 0 : 1e-4 * std::sqrt(k);
    const double rtol = sizeof(B) == 2 ? 0x1p-10 : 0;
    for (std::int64_t at = count - 1; at >= 0; at -= count / 509 + 1) {
      double sum = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        sum += 1.0 * a[at / n * k + i] * b[(at / (m * n) * k + i) * n + at % n];
      }
      if (!(std::abs(result[at] - sum) <= atol + rtol * std::abs(sum))) {
        return false;
      }
    }
    return true;
  }

  template <class Run, class Result = Aligned<C>>
  void measure(benchmark::State& state, const Run& run, const Result* result = nullptr) const {
    bench::measure(
        state, run, [&] { return result == nullptr ? right(c) : right(*result); },
        2.0 * static_cast<double>(batch * m * n * k));
  }
};

template <class B>
constexpr std::span<const MatmulCase> cases_for() {
  if constexpr (std::is_same_v<B, float>) {
    return matmul_cases;
  } else if constexpr (std::is_same_v<B, double>) {
    return f64_cases;
  } else if constexpr (std::is_same_v<B, weft::Float16>) {
    return f16_cases;
  } else {
    return int8_cases;
  }
}

/// Registers `body(state, data)` for each case of B's type. A library with several ways to do a
/// case registers each, with a `way` such as "#packed".
template <class B>
void add_matmul_cases(void (*body)(benchmark::State&, MatmulData<B>&), const std::string& way = "",
                      bool constant_b_only = false) {
  const auto add_case = [&](const std::string& name, const MatmulCase& shape) {
    if (shape.constant_b || !constant_b_only) {
      add(name + way, [=](benchmark::State& state) {
        MatmulData<B> data{shape};
        body(state, data);
      });
    }
  };
  for (const MatmulCase& shape : cases_for<B>()) {
    add_case(shape.name, shape);
  }
  if constexpr (std::is_same_v<B, float>) {
    for (const auto& [name, sizes] : swept_cases("sweep-matmul/")) {
      add_case(name, {"", sizes[0], sizes[1], sizes[2], !name.ends_with("-dynamic")});
    }
  }
}

}  // namespace bench
