// The CPU's reductions of tensors past the caches, which take their rows whole and in long tiles.
#include <cmath>
#include <cstdint>
#include <vector>

#include <weft/reduce.hpp>

#include "kernels.hpp"

using weft::Context;

TEST_CASE("Reductions along rows that are past the caches", "[backends]") {
  // One run for each result, several runs, and runs that are cut into chunks.
  for (const weft::Shape& shape :
       {weft::Shape{1, 211, 10'007}, {3, 150, 4'999}, {1, 1, 8'400'001}}) {
    CAPTURE(to_string(shape));
    const Index results = shape[1];
    const Index length = shape[2];
    Floats x(shape);
    std::vector<double> squares(results);
    std::vector<double> sums(results);
    const auto peak_of = [&](Index result) { return (result + 5) * 7919 % (shape[0] * length); };
    float* next = x.data();
    for (Index row = 0; row < shape[0] * results; ++row) {
      const Index result = row % results;
      const Index peak = peak_of(result) - row / results * length;
      for (Index i = 0; i < length; ++i) {
        const float value = i == peak ? 9 : static_cast<float>((row + i) & 3) - 1;
        *next++ = value;
        sums[result] += value;
        squares[result] += value * value;
      }
    }

    const Context context{{.threads = 2}};
    Floats sum({results});
    Floats norm({results});
    weft::Tensor<std::int64_t> place({results});
    weft::reduce_sum(context, x, sum, {.axes = {0, 2}});
    weft::reduce_l2(context, x, norm, {.axes = {0, 2}});
    weft::argmax(context, x, place, {.axes = {0, 2}});
    for (Index i = 0; i < results; ++i) {
      CHECK(sum(i) == static_cast<float>(sums[i]));
      CHECK(norm(i) == static_cast<float>(std::sqrt(squares[i])));
      CHECK(place(i) == peak_of(i));
    }
  }
}
