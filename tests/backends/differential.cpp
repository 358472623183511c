// Every listed kernel of every operator against its reference. Nothing here names a kernel, so a
// new one is tested as soon as it is listed, and a new operator fails until it has samples.
#include "differential.hpp"

#include <cstdlib>

namespace {

/// The operators are in two halves that take about as long, for ctest to run side by side.
void check_operators(bool products) {
  // An emulator is too slow for the large samples, and only those have threads to find races in.
  // NOLINTBEGIN(concurrency-mt-unsafe)
  const bool small_only = std::getenv("WEFT_TEST_SMALL") != nullptr;
  const bool large_only = std::getenv("WEFT_TEST_LARGE") != nullptr;
  // NOLINTEND(concurrency-mt-unsafe)
  for (const weft::Operator& op : weft::operators(weft::Context{})) {
    const std::string_view name = op.contract->name;
    if ((name.starts_with("matmul") || name.starts_with("conv")) == products) {
      const SampleMaker maker = sample_maker(op);
      check_operator(op, small_only ? maker.small * 3 / 10 : maker.small,
                     small_only ? 0 : maker.large, large_only ? maker.small : 0);
    }
  }
}

}  // namespace

TEST_CASE("Every product kernel agrees with its reference, in the same bits on any threads",
          "[product-samples][emulated]") {
  check_operators(true);
}

TEST_CASE("Every other kernel agrees with its reference, in the same bits on any threads",
          "[samples][emulated]") {
  check_operators(false);
}
