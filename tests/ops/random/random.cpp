// Random draws: the generator's published answers, and refusals.
#include <cmath>
#include <cstdint>

#include <weft/operators.hpp>
#include <weft/ops/random/family.hpp>

#include "tensors.hpp"

TEST_CASE("Threefry gives its known answers", "[ops]") {
  const auto bits = [](std::uint64_t key, std::uint64_t counter) {
    const auto [first, second] = weft::detail::random_words(key, counter);
    return std::uint64_t{first} << 32 | second;
  };
  CHECK(bits(0, 0) == 0x6B20'0159'99BA'4EFE);
  CHECK(bits(0x0370'7344'1319'8A2E, 0x85A3'08D3'243F'6A88) == 0xC492'3A9C'483D'F7A0);
}

TEST_CASE("Random operators refuse integers, and logits that give no distribution", "[ops]") {
  const weft::Context context;
  weft::Tensor<std::int32_t> y({1, 1});
  CHECK_REFUSED("random: it makes f32, f64, f16 or bf16", weft::call(context, "random", {y}, {y}));
  for (const float logit : {NAN, INFINITY, -INFINITY}) {
    CHECK_REFUSED("a row of logits has NaN or +inf, or only -inf",
                  weft::call(context, "multinomial", {Floats({1, 2}, {-INFINITY, logit})}, {y}));
  }
}
