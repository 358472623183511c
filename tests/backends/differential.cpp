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
  const SampleMaker maker = sample_maker(op);
  check_operator(op, small_only ? maker.small * 3 / 10 : maker.small, small_only ? 0 : maker.large);
}
