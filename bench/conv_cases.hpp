// Convolution's shapes and data, for weft and its peers alike. Each layer has a bias and a ReLU.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "measure.hpp"
#include "sweep_cases.hpp"

namespace bench {

struct ConvCase {
  const char* family;
  const char* name;
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t side;
  std::int64_t taps;
  std::int64_t stride = 1;
  std::int64_t groups = 1;
  bool transposed = false;

  [[nodiscard]] std::int64_t pad() const { return transposed ? (taps - stride) / 2 : taps / 2; }
  [[nodiscard]] std::int64_t output_side() const {
    return transposed ? side * stride : (side - 1) / stride + 1;
  }
};

/// The first family is that of tests/cases/workloads.py, and the second is in corpus.py.
inline constexpr ConvCase conv_cases[] = {
    {"conv", "stem-7x7", 3, 64, 224, 7, 2},
    {"conv", "3x3-64-56", 64, 64, 56, 3},
    {"conv", "3x3-128-28", 128, 128, 28, 3},
    {"conv", "3x3-256-14", 256, 256, 14, 3},
    {"conv", "3x3-512-7", 512, 512, 7, 3},
    {"conv", "3x3-stride2", 64, 128, 56, 3, 2},
    {"conv", "1x1-256-64", 256, 64, 56, 1},
    {"conv", "grouped-32", 128, 128, 56, 3, 1, 32},
    {"conv", "depthwise-144", 144, 144, 56, 3, 1, 144},
    {"conv", "transposed-4x4", 128, 64, 32, 4, 2, 1, true},
    {"conv-odd", "3x3-67-75-53", 67, 75, 53, 3},
    {"conv-odd", "3x3-stride2-45-90-57", 45, 90, 57, 3, 2},
    {"conv-odd", "1x1-250-61-55", 250, 61, 55, 1},
    {"conv-odd", "5x5-48-64-35", 48, 64, 35, 5},
    {"conv-odd", "5x5-30-3-101", 30, 3, 101, 5},
    {"conv-odd", "grouped-25-125-51", 125, 125, 51, 3, 1, 25},
    {"conv-odd", "depthwise-5x5-237-29", 237, 237, 29, 5, 1, 237},
    {"conv-odd", "depthwise-stride2-99-111", 99, 99, 111, 3, 2, 99},
};

/// Images, and weights in ONNX's order.
struct ConvData : ConvCase {
  bool channels_last;
  std::int64_t batch = 1;
  Floats x = normal_values(batch * inputs * side * side, 1);
  Floats w = normal_values(outputs * inputs / groups * taps * taps, 2);
  Floats bias = normal_values(outputs, 3);
  Floats y = Floats(static_cast<std::size_t>(batch * outputs * output_side() * output_side()));

  /// `finish()` follows a run, untimed, if something is left to do before y has the result.
  template <class Run, class Finish>
  void measure(benchmark::State& state, const Run& run, const Finish& finish) const {
    const std::int64_t sweeps = transposed ? side : output_side();
    bench::measure(
        state, run, [&] { return finish(), right(); },
        2.0 * static_cast<double>(sweeps * sweeps * std::ssize(w)));
  }

  /// Compares elements spread over all of y with sums in double.
  [[nodiscard]] bool right() const {
    const std::int64_t width = output_side();
    const double atol = 1e-4 * std::sqrt(std::ssize(w) / outputs);
    for (std::int64_t at = std::ssize(y) - 1; at >= 0; at -= std::ssize(y) / 509 + 1) {
      const std::int64_t output = channels_last ? at % outputs : at / (width * width) % outputs;
      const std::int64_t pixel = (channels_last ? at / outputs : at) % (width * width);
      if (!(std::abs(y[at] - result(at / (outputs * width * width), output, pixel / width,
                                    pixel % width)) <= atol)) {
        return false;
      }
    }
    return true;
  }

 private:
  [[nodiscard]] std::int64_t source(std::int64_t output, std::int64_t tap) const {
    const std::int64_t distance = output + pad() - tap;
    const std::int64_t found = !transposed              ? output * stride + tap - pad()
                               : distance % stride == 0 ? distance / stride
                                                        : -1;
    return found < side ? found : -1;
  }

  [[nodiscard]] double result(std::int64_t image, std::int64_t output, std::int64_t row,
                              std::int64_t column) const {
    const std::int64_t each = inputs / groups;
    double sum = bias[output];
    for (std::int64_t k = 0; k < each * taps * taps; ++k) {
      const std::int64_t i = k / (taps * taps);
      const std::int64_t top = source(row, k / taps % taps);
      const std::int64_t left = source(column, k % taps);
      const std::int64_t input = output / (outputs / groups) * each + i;
      const std::int64_t filter = transposed ? i * outputs + output : output * each + i;
      if (top >= 0 && left >= 0) {
        const std::int64_t pixel = top * side + left;
        sum += 1.0 * w[filter * taps * taps + k % (taps * taps)] *
               x[image * inputs * side * side +
                 (channels_last ? pixel * inputs + input : input * side * side + pixel)];
      }
    }
    return std::fmax(sum, 0);
  }
};

/// Registers `body(state, data)` for each case, as FAMILY/NAME and as FAMILY-nhwc/NAME.
template <class Body>
void add_conv_cases(const Body& body, const std::string& way = "") {
  const auto add_case = [&](const std::string& name, const ConvCase& shape, bool channels_last) {
    add(name + way, [=](benchmark::State& state) {
      ConvData data{shape, channels_last};
      body(state, data);
    });
  };
  for (const bool channels_last : {false, true}) {
    for (const ConvCase& shape : conv_cases) {
      add_case(shape.family + std::string{channels_last ? "-nhwc/" : "/"} + shape.name, shape,
               channels_last);
    }
  }
  // The names are TAPSxTAPS-INPUTS-OUTPUTS-SIDE-sSTRIDE, and TAPSxTAPS-CHANNELS-SIDE-sSTRIDE.
  for (const auto& [name, n] : swept_cases("sweep-conv/")) {
    add_case(name, {"", "", n[2], n[3], n[4], n[0], n[5]}, false);
  }
  for (const auto& [name, n] : swept_cases("sweep-depthwise/")) {
    add_case(name, {"", "", n[2], n[2], n[3], n[0], n[4], n[2]}, false);
  }
}

}  // namespace bench
