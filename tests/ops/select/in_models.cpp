// What the operators that index and select cost in a model.
#include "text_model.hpp"

TEST_CASE("A scatter, and a tile that repeats nothing, take their input's place", "[model]") {
  const weft::Context context;
  const weft::Model model = text_model(
      "a = Abs x; t = Tile a [1,1]; s = ScatterND t i:1x1:i64:2 u:1x16:f32:-1; y = Neg s", {4, 16});
  auto session = model.prepare(context);
  CHECK(session.arena_bytes() == 256);
  const Values y = values(session.run({filled({4, 16}, -3)})[0]);
  CHECK(y[31] == -3);
  CHECK(y[32] == 1);
}

TEST_CASE("Expanded indices are not written out", "[model]") {
  const weft::Context context;
  const weft::Model model = text_model(
      "i = ArgMax x axis=1; e = Expand i [4,16]; y = GatherElements x e axis=0", {4, 16});
  CHECK(steps_of(model.prepare(context)) == "argmax gather_elements");
}

TEST_CASE("The places that a constant mask has are found at load", "[model]") {
  const weft::Context context;
  auto session = text_model("y = Compress x c:3:bool:1,0,1", {3}).prepare(context);
  CHECK(steps_of(session) == "gather");
  CHECK(values(session.run({Floats({3}, {4, 5, 6})})[0]) == Values{4, 6});
}
