// Random draws: the generator's published answers, seeds, and refusals.
#include <cmath>
#include <cstdint>

#include <weft/operators.hpp>
#include <weft/ops/random/family.hpp>

#include "text_model.hpp"

TEST_CASE("Threefry gives its known answers", "[ops]") {
  const auto bits = [](std::uint64_t key, std::uint64_t counter) {
    const auto [first, second] = weft::detail::random_words(key, counter);
    return std::uint64_t{first} << 32 | second;
  };
  CHECK(bits(0, 0) == 0x6B20'0159'99BA'4EFE);
  CHECK(bits(0x0370'7344'1319'8A2E, 0x85A3'08D3'243F'6A88) == 0xC492'3A9C'483D'F7A0);
}

TEST_CASE("Draws are the same in every run, folded or not, and change with the seed", "[ops]") {
  const weft::Context context;
  const auto draws = [&](const weft::LoadOptions& options) {
    const char* text = "a = RandomNormal shape=[50]; b = RandomNormalLike x; y = Sub a b";
    weft::Session session = text_model(text, {{50}}, options).prepare(context);
    const Floats x({50});
    Floats first({50});
    Floats second({50});
    session.run({x}, {first});
    session.run({x}, {second});
    CHECK(values(first) == values(second));
    return values(first);
  };
  CHECK(draws({}) != Values(50, 0));
  CHECK(draws({}) == draws({.fold_constants = false}));
  CHECK(draws({}) != draws({.seed = 1}));
}

TEST_CASE("Draws past the budget for constants are left to the runs", "[ops]") {
  const weft::Context context;
  const auto steps = [&](Index budget) {
    const weft::LoadOptions options{.limits = {.constant_work = budget}};
    const char* text = "a = RandomUniform shape=[1000]; y = Add a x";
    return steps_of(text_model(text, {{1}}, options).prepare(context));
  };
  CHECK(steps(100'000) == "add");
  CHECK(steps(10'000) == "random add");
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
