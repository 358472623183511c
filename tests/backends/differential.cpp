// Every listed kernel of every operator against its reference. Nothing here names a kernel, so a
// new one is tested as soon as it is listed, and a new operator fails until it has samples.
#include "differential.hpp"

#include <cstdlib>

TEST_CASE("Every kernel agrees with its reference, in the same bits on any threads",
          "[backends][emulated]") {
  const weft::Operator op = GENERATE(from_range(weft::operators(weft::Context{})));
  // An emulator is too slow for the large samples.
  const bool small_only =
      std::getenv("WEFT_TEST_SMALL") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  const unsigned types = op.contract == weft::matmul_operator().contract ? 2 : 1;
  check_operator(op, types * (small_only ? 150 : 500), small_only ? 0 : 24);
}
