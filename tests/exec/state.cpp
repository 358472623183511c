// State in sessions, against the same models with a caller who passes the past in.
#include "allocations.hpp"
#include "text_model.hpp"

namespace {

const weft::StateOptions kv_cache{.past_and_present = true};

/// One layer of attention over the tokens so far. `form` is how it keeps them.
weft::Model decoder(const std::string& form, const weft::StateOptions& state = {}) {
  weft::GraphBuilder graph{{.state = state}};
  const auto input = [&](const char* name, const char* tokens) {
    return graph.input(name, weft::DType::f32, {"batch", 2, tokens, 16});
  };
  const weft::Value q = input("x", "tokens");
  const weft::Value past_k = input("past.key", "past");
  const weft::Value past_v = input("past.value", "past");
  const weft::Value k = graph.add("neg", {q});
  const weft::Value v = graph.add("abs", {q});
  std::vector<weft::Value> results;
  if (form == "attention") {
    results = graph.add_all("attention", {q, k, v, {}, past_k, past_v}, {}, 3);
  } else {
    const weft::Value keys = graph.add("concat", {past_k, k}, weft::AxisAttributes{2});
    const weft::Value all_values = graph.add("concat", {past_v, v}, weft::AxisAttributes{-2});
    const weft::Value across = graph.add("permute", {keys}, weft::PermuteAttributes{{0, 1, 3, 2}});
    const weft::Value weights = graph.add("softmax", {graph.add("matmul", {q, across})});
    results = {graph.add("matmul", {weights, all_values}), keys, all_values};
  }
  if (form == "in segments") {  // The result's shape depends on its elements, but never changes.
    const weft::Value none =
        graph.add("count_nonzero", {graph.add("sub", {results[0], results[0]})});
    results[0] = graph.add("expand", {results[0], graph.add("add", {none, graph.integers({1})})});
  }
  graph.output("present.key", results[1]);
  graph.output("y", results[0]);
  graph.output("present.value", results[2]);
  return graph.build();
}

}  // namespace

TEST_CASE("A cache in a session gives what passing the past does", "[model]") {
  const std::string form = GENERATE("attention", "written out", "in segments");
  const bool has_halves = GENERATE(false, true);
  CAPTURE(form, has_halves);
  const weft::Context context;
  auto by_hand = decoder(form).prepare(context);
  weft::StateOptions state = kv_cache;
  state.cache_type = has_halves ? weft::DType::f16 : weft::DType::none;
  auto session = decoder(form, state).prepare(context, {{"tokens", 4}}, {.state_capacity = 150});
  REQUIRE(session.inputs().size() == 1);
  REQUIRE(session.outputs().size() == 1);

  Random random{1};
  for (const Index batch : {2, 1}) {
    weft::AnyTensor keys{Floats({batch, 2, 0, 16})};
    weft::AnyTensor all_values = keys;
    for (const Index tokens : {20, 1, 1, 120, 0, 7, 1}) {
      const Floats x = random.tensor({batch, 2, tokens, 16});
      const auto want = by_hand.run({x, keys, all_values});
      check_close(session.run({x})[0], want[1], {.atol = has_halves ? 3e-3 : 1e-6});
      keys = want[0];
      all_values = want[2];
      CHECK(session.state_length() == keys.desc().size(2));
    }
    CHECK(session.state("past.key").desc().dtype() ==
          (has_halves ? weft::DType::f16 : weft::DType::f32));
    CHECK((has_halves || values(session.state("present.key")) == values(keys)));
    session.reset_state();
    CHECK(session.state_length() == 0);
  }
}

TEST_CASE("A cache grows where it is, and a step allocates nothing", "[model]") {
  const std::string form = GENERATE("attention", "written out");
  const weft::Context context{{.threads = 2}};
  weft::StateOptions state = kv_cache;
  state.cache_type = GENERATE(weft::DType::f32, weft::DType::f16);
  state.capacity = 700;
  auto session = decoder(form, state).prepare(context, {{"batch", 1}, {"tokens", 30}});
  Floats prompt = Random{1}.tensor({1, 2, 30, 16});
  const Floats token = Random{2}.tensor({1, 2, 1, 16});
  Floats y({1, 2, 1, 16});
  session.run({Floats{prompt}}, {prompt});
  const void* first = session.state("past.key").data();
  CHECK(count_allocations([&] {
          while (session.state_length() < 700) {
            session.run({token}, {y});
          }
        }) == 0);
  CHECK(session.state("past.key").data() == first);
  // Nothing reads the whole cache but attention.
  CHECK((form == "attention" ||
         steps_of(session) == "neg abs append_to_cache append_to_cache attention"));
}

TEST_CASE("A cache can be cut back, and a refused run leaves it as it was", "[model]") {
  const weft::Context context;
  const weft::Model model = decoder("written out", kv_cache);
  auto session = model.prepare(context, {}, {.state_capacity = 10});
  Random random{1};
  const Floats next = random.tensor({1, 2, 3, 16});
  session.run({random.tensor({1, 2, 6, 16})});
  const auto want = session.run({next});

  CHECK_REFUSED(
      "the cache \"past.key\" is full: it would have a length of 12, but its capacity is 10",
      session.run({next}));
  CHECK_REFUSED("cannot follow", session.run({random.tensor({2, 2, 1, 16})}));
  CHECK_REFUSED("cannot be cut back to 10: its length is 9", session.truncate_state(10));
  session.truncate_state(6);
  session.release_memory();
  static_cast<void>(session.output_descs({next}));
  CHECK(session.state_length() == 6);
  CHECK(same_bits(session.run({next})[0], want[0]));

  CHECK_REFUSED("no state named \"x\"", session.state("x"));
  CHECK_REFUSED("state_capacity must say", model.prepare(context));
  CHECK_REFUSED("bytes of state", model.prepare(context, {}, {.state_capacity = Index{1} << 40}));
}

TEST_CASE("State that is replaced starts as zeros, and survives a fault", "[model]") {
  weft::GraphBuilder graph{{.state = {.bindings = {{"sum", "new sum"}}}}};
  const weft::Value sum = graph.input("sum", weft::DType::f32, {"batch"});
  const weft::Value index = graph.input("index", weft::DType::i64, {"batch"});
  const weft::Value table = graph.constant(Floats({3}, {1, 10, 100}));
  graph.output("new sum", graph.add("add", {sum, graph.add("gather", {table, index})}));
  graph.output("before", sum);
  const weft::Context context;
  auto session = graph.build().prepare(context);
  using Indices = weft::Tensor<Index>;
  CHECK(values(session.run({Indices({2}, {0, 1})})[0]) == Values{0, 0});
  CHECK_REFUSED("indices[1] is 3", session.run({Indices({2}, {0, 3})}));
  CHECK(values(session.run({Indices({2}, {2, 1})})[0]) == Values{1, 10});
  CHECK(values(session.state("sum")) == Values{101, 20});
  CHECK_REFUSED("\"sum\" cannot be cut back", session.truncate_state(0));
  session.reset_state();
  CHECK(values(session.run_values({Indices({1}, {0})})[0].tensor()) == Values{0});
}

TEST_CASE("A wrong binding is refused by name", "[model]") {
  const auto bind = [](const char* input, const char* output) {
    return decoder("attention", {.bindings = {{"past.key", "present.key"}, {input, output}}});
  };
  CHECK_REFUSED("no input \"past\"", bind("past", "present.value"));
  CHECK_REFUSED("no output \"present.key\"", bind("past.value", "present.key"));
  CHECK_REFUSED("a cache can be f32, f16 or bf16, but not i8",
                decoder("attention", {.past_and_present = true, .cache_type = weft::DType::i8}));
}
