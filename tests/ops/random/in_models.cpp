// Random nodes in a model: seeds, and folding.
#include "text_model.hpp"

TEST_CASE("Draws are the same in every run, folded or not, and change with the seed", "[model]") {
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

TEST_CASE("Draws past the budget for constants are left to the runs", "[model]") {
  const weft::Context context;
  const auto steps = [&](Index budget) {
    const weft::LoadOptions options{.limits = {.constant_work = budget}};
    const char* text = "a = RandomUniform shape=[1000]; y = Add a x";
    return steps_of(text_model(text, {{1}}, options).prepare(context));
  };
  CHECK(steps(100'000) == "add");
  CHECK(steps(10'000) == "random add");
}
