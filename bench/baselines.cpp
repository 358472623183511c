// What the `bandwidth` and `expression` cases are measured against: a copy of as many bytes as the
// case reads and writes, and the expression as a lambda, compiled for this processor. One row
// times quantised weights is measured against only reading them.
#include <algorithm>
#include <cstring>

#include <weft/map.hpp>

#include "block_cases.hpp"
#include "measure.hpp"
#include "reading.hpp"
#include "tensor_cases.hpp"

namespace {

void copy(benchmark::State& state, std::int64_t bytes) {
  const bench::Floats from(static_cast<std::size_t>(bytes / 8), 1);
  bench::Floats to(from.size());
  bench::measure(
      state, [&] { std::memcpy(to.data(), from.data(), from.size() * sizeof(float)); },
      [&] { return to == from; });
}

void lambda(benchmark::State& state, std::int64_t size) {
  bench::Floats a(static_cast<std::size_t>(size), 2);
  bench::Floats b(a.size(), 3);
  bench::Floats c(a.size(), -1);
  bench::Floats y(a.size());
  const auto view = [&](bench::Floats& values) {
    return weft::TensorView<float>{values.data(), {size}};
  };
  const weft::InputView inputs[] = {view(a), view(b), view(c)};
  const weft::OutputView output = view(y);
  const weft::Context context;
  const auto steps = [](auto v0, auto v1, auto v2) { return relu(v0 * v1 + v2) * v0; };
  bench::measure(
      state, [&] { weft::map(context, steps, inputs, output); },
      [&] { return std::ranges::count(y, 10.0F) == size; });
}

}  // namespace

int main(int argc, char** argv) {
  for (const bench::BandwidthCase& which : bench::bandwidth_cases()) {
    bench::add("bandwidth/" + which.name,
               [=](benchmark::State& state) { copy(state, which.bytes()); });
  }
  for (const std::int64_t size : bench::expression_sizes) {
    bench::add(bench::expression_case(size), [=](benchmark::State& state) { lambda(state, size); });
  }
  for (const bench::BlockCase& which : bench::block_cases()) {
    if (which.name.starts_with("blocks-one-row/")) {
      bench::add(which.name,
                 [=](benchmark::State& state) { bench::read(state, which.weight_bytes()); });
    }
  }
  return bench::run_all(argc, argv, "(memcpy, weft::map, reading)");
}
