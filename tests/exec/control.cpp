// Branches, loops, sequences and optionals, and how a run is stopped.
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>

#include "allocations.hpp"
#include "text_model.hpp"

namespace {

using weft::AnyValue;

/// The outputs for one FP32 input, x.
std::vector<weft::AnyTensor> run_text(const std::string& text, const Floats& x,
                                      const weft::LoadOptions& options = {}) {
  const weft::Context context;
  const std::vector<weft::Dimension> shape(x.shape().begin(), x.shape().end());
  return text_model(text, shape, options).prepare(context).run({x});
}

void check_is(const weft::InputView& got, const weft::Shape& shape,
              std::initializer_list<float> elements) {
  REQUIRE(got.shape() == shape);
  check_close(got, Floats(shape, elements), {});
}

constexpr const char* endless = "graph b i c v -> c w; w = Neg v; end; y = Loop _ _ x body=&b";

}  // namespace

TEST_CASE("If runs only the branch that its condition chooses", "[model]") {
  const weft::Context context;
  // The second branch does not take a vector of 3.
  auto session = text_model(
                     "s = ReduceSum x keepdims=0; c = Greater s 0; n = Neg x;"
                     "graph t -> a; a = Concat x n axis=0; end;"
                     "graph e -> b; m = MatMul x w:2x1:f32:3,4; b = Relu m; end;"
                     "r = If c then_branch=&t else_branch=&e; y = Add r 1",
                     {"n"})
                     .prepare(context);
  for (int round = 0; round < 2; ++round) {
    check_is(session.run({Floats({3}, {1, 2, 3})})[0], {6}, {2, 3, 4, 0, -1, -2});
    check_is(session.run({Floats({2}, {-5, 4})})[0], {1}, {2});
    CHECK_REFUSED("node 3 (If): else_branch: ", session.run({Floats({3}, {-1, -2, -3})}));
  }
  session.run({Floats({2}, {-5, 4})});
  check_contains(session.explain(), "node 3 (If): else_branch: node 0 (MatMul) + node 1 (Relu)");
}

TEST_CASE("A branch may give what is around it, a weight, or one value twice", "[model]") {
  const auto got = run_text(
      "graph t -> x k a a; k = Identity w:2:f32:7,8; a = Neg x; end; graph e -> x x x x; end;"
      "y0 y1 y2 y3 = If c::bool:1 then_branch=&t else_branch=&e",
      Floats({2}, {1, 2}));
  check_is(got[0], {2}, {1, 2});
  check_is(got[1], {2}, {7, 8});
  check_is(got[2], {2}, {-1, -2});
  check_is(got[3], {2}, {-1, -2});
}

TEST_CASE("Loop carries values whose shapes change, and stacks the others", "[model]") {
  const std::string body =
      "graph b i c v -> d w f; f = Cast i to=1; u = Mul x f; w = Concat v u axis=0;"
      "d = Less i two::i64:2; end;";
  const Floats x({1}, {10});
  const auto run = [&](const char* operands) {
    return run_text(body + "y y2 = Loop " + operands + " x body=&b", x);
  };
  for (const char* ends_by_condition : {"m::i64:9 c::bool:1", "_ c::bool:1", "_ _"}) {
    const auto got = run(ends_by_condition);
    check_is(got[0], {4}, {10, 0, 10, 20});
    check_is(got[1], {3}, {0, 1, 2});
  }
  check_is(run("m::i64:2 c::bool:1")[1], {2}, {0, 1});
  check_is(run("m::i64:5 _")[1], {5}, {0, 1, 2, 3, 4});
  for (const char* never : {"m::i64:0 _", "m::i64:-1 c::bool:1", "m::i64:3 c::bool:0"}) {
    const auto got = run(never);
    check_is(got[0], {1}, {10});
    check_is(got[1], {0}, {});
  }
}

TEST_CASE("Carried values may change places, and loops may nest", "[model]") {
  const Floats x({1}, {1});
  const auto fibonacci =
      run_text("graph f i c a b -> c b s; s = Add a b; end; y y2 = Loop m::i64:9 _ x x body=&f", x);
  check_is(fibonacci[0], {1}, {55});
  check_is(fibonacci[1], {1}, {89});
  // The inner loop runs i times, and reads x from two graphs out.
  const auto nested = run_text(
      "graph outer i c v -> c w; graph inner j d a -> d b; b = Add a x; end;"
      "w = Loop i _ v body=&inner; end; y = Loop m::i64:5 _ x body=&outer",
      x);
  check_is(nested[0], {1}, {11});
}

TEST_CASE("A loop's body is fused and planned once, and its iterations allocate nothing",
          "[model]") {
  const weft::Context context;
  const auto allocations_for = [&](const std::string& count) {
    auto session = text_model(
                       "graph b i c v -> c w; m = MatMul v k:8x8; a = Add m x; w = Tanh a; end;"
                       "y = Loop m::i64:" +
                           count + " _ x body=&b",
                       {2, 8})
                       .prepare(context);
    const Floats x = Random{1}.tensor({2, 8});
    Floats y({2, 8});
    session.run({x}, {y});
    session.run({x}, {y});
    CHECK(steps_of(session) == "matmul copy");
    return count_allocations([&] { session.run({x}, {y}); });
  };
  CHECK(allocations_for("1000") == allocations_for("10"));
}

TEST_CASE("Scan takes any axes and directions", "[model]") {
  const Floats x({2, 3}, {1, 2, 3, 10, 20, 30});
  const auto run = [&](const std::string& state, const std::string& attributes) {
    return run_text("graph b h r -> g g; g = Add h r; end; y y2 = Scan " + state +
                        " x body=&b num_scan_inputs=1 " + attributes,
                    x);
  };
  const auto rows = run("h:3:f32:0", "");
  check_is(rows[0], {3}, {11, 22, 33});
  check_is(rows[1], {2, 3}, {1, 2, 3, 11, 22, 33});
  check_is(run("h:2:f32:0", "scan_input_axes=[-1]")[1], {3, 2}, {1, 10, 3, 30, 6, 60});
  check_is(run("h:2:f32:0",
               "scan_input_axes=[1] scan_output_axes=[-1] scan_input_directions=[1] "
               "scan_output_directions=[1]")[1],
           {2, 3}, {6, 5, 3, 60, 50, 30});
  CHECK_REFUSED("axis 2 is out of range", run("h:2:f32:0", "scan_input_axes=[2]"));
  CHECK_REFUSED("directions for 2", run("h:2:f32:0", "scan_input_axes=[0,1]"));
}

TEST_CASE("Changing a sequence leaves the one that it came from", "[model]") {
  const auto got = run_text(
      "e = SequenceEmpty; s = SequenceInsert e x; t = SequenceInsert s x; n = Neg x;"
      "z = Mul x 0; a = SequenceInsert t n; b = SequenceInsert t z; c = SequenceErase a p::i64:0;"
      "y0 = ConcatFromSequence t axis=0; y1 = ConcatFromSequence a axis=0;"
      "y2 = ConcatFromSequence b axis=-1 new_axis=1; y3 = ConcatFromSequence c axis=0",
      Floats({1}, {5}));
  check_is(got[0], {2}, {5, 5});
  check_is(got[1], {3}, {5, 5, -5});
  check_is(got[2], {1, 3}, {5, 5, 0});
  check_is(got[3], {2}, {5, -5});
}

TEST_CASE("A sequence that a loop builds keeps each iteration's tensor", "[model]") {
  const auto got = run_text(
      "graph b i c s -> c t; f = Cast i to=1; v = Add x f; t = SequenceInsert s v; end;"
      "e = SequenceEmpty; l = Loop m::i64:500 _ e body=&b; y = ConcatFromSequence l axis=0",
      Floats({1}, {1}));
  Floats want({500});
  std::iota(want.begin(), want.end(), 1.0F);
  check_close(got[0], want, {});
}

TEST_CASE("A model may take and give sequences and optionals", "[model]") {
  weft::GraphBuilder graph;
  const weft::Value list =
      graph.input({.name = "list", .dtype = weft::DType::f32, .is_sequence = true});
  const weft::Value maybe =
      graph.input({.name = "maybe", .dtype = weft::DType::f32, .is_optional = true});
  const weft::Value first = graph.add("sequence_at", {list, graph.scalar(Index{0})});
  graph.output(weft::Port{.name = "longer", .is_sequence = true},
               graph.add("sequence_insert", {list, graph.add("neg", {first})}));
  graph.output("is_there", graph.add("optional_has_element", {maybe}));
  graph.output(weft::Port{.name = "same", .is_optional = true}, graph.add("identity", {maybe}));
  const weft::Context context;
  auto session = graph.build().prepare(context);

  const Floats x({2}, {1, 2});
  const AnyValue given = AnyValue::sequence_of({x, Floats({1}, {3})});
  const std::vector<AnyValue> without = session.run_values({given, {}});
  const std::vector<AnyValue> with = session.run_values({given, x});
  REQUIRE(without[0].sequence().size() == 3);
  check_is(without[0].sequence()[1].tensor(), {1}, {3});
  check_is(without[0].sequence()[2].tensor(), {2}, {-1, -2});
  CHECK(!without[1].tensor().as<bool>()());
  CHECK(!without[2].has_value());
  CHECK(with[1].tensor().as<bool>()());
  check_is(with[2].tensor(), {2}, {1, 2});
  CHECK(with[2].tensor().data() != x.data());
  CHECK(given.sequence().size() == 2);

  CHECK_REFUSED("input \"list\" is f32[2], but the model declares sequence of f32",
                session.run_values({x, x}));
  CHECK_REFUSED("position 0 is out of range for a sequence of 0",
                session.run_values({AnyValue::sequence_of({}), x}));
  CHECK_REFUSED("needs run_values()", session.run({x, x}));

  auto plain = text_model("y = Neg x", {2}).prepare(context);
  check_is(plain.run_values({x})[0].tensor(), {2}, {-1, -2});
  check_is(plain.run({x})[0], {2}, {-1, -2});
}

TEST_CASE("Wrong control flow is refused with its cause", "[model]") {
  const auto [text, cause] = GENERATE(Catch::Generators::table<std::string, std::string>(
      {{"y = If c::bool:1", "it needs a graph as its then_branch"},
       {"graph b i -> i; end; y = Loop _ _ x body=&b",
        "body has 1 inputs and 1 outputs, but needs 3 and 2"},
       {"graph b i c v -> c v; end; y = Loop x _ x body=&b", "the trip count must be one integer"},
       {"graph b i c v -> v v; end; y = Loop _ _ x body=&b",
        "the condition must be one bool, but is f32[2]"},
       {"graph b i c v -> c w w; w = Concat v x axis=0; end; y y2 = Loop m::i64:2 _ x body=&b",
        "a scan output was f32[4] in the first iteration, and is now f32[6]"},
       {"s = SequenceConstruct x; y = Neg s", "node 1 (Neg): an input is a sequence of 1 tensors"},
       {"y = SequenceLength x", "input sequence: it must be a sequence, but is f32[2]"},
       {"s = SequenceConstruct x [1]; y = SequenceLength s", "a sequence has one element type"},
       {"s = SplitToSequence x [1,2]; y = SequenceLength s", "do not add up"},
       {"s = SequenceConstruct x w:2x2; y = ConcatFromSequence s axis=0",
        "cannot join f32[2] and f32[2, 2]"},
       {"o = Optional; y = OptionalGetElement o", "its input holds nothing"}}));
  CHECK_REFUSED(cause, run_text(text, Floats({2})));
  CHECK_REFUSED("runs only in a model", weft::call(weft::Context{}, "sequence_empty", {}, {}));
}

TEST_CASE("What a loop gathers counts against the limit on memory", "[model]") {
  const std::string text =
      GENERATE("graph b i c -> c x; end; y = Loop _ _ body=&b",
               "graph b i c v -> c w; w = Concat v v axis=0; end; y = Loop _ _ x body=&b",
               "graph b i c s -> c t; t = SequenceInsert s x; end; e = SequenceEmpty;"
               "l = Loop _ _ e body=&b; y = SequenceLength l",
               "s = SplitToSequence w:1000000000x0; y = SequenceLength s");
  CHECK_REFUSED("Limits::planned_bytes",
                run_text(text, Floats({64}), {.limits = {.planned_bytes = 1 << 20}}));
}

TEST_CASE("A run ends at its deadline or when it is cancelled, and can be made again", "[model]") {
  const weft::Context context;
  const Floats x({2}, {1, 2});
  Floats y({2});
  auto looping = text_model(endless, {2}).prepare(context);
  looping.stop_when({.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{5}});
  CHECK_REFUSED("the run passed its deadline", looping.run({x}));

  std::atomic<bool> cancelled{false};
  looping.stop_when({.cancelled = &cancelled});
  std::thread other{[&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
    cancelled = true;
  }};
  const weft::RunStatus status = looping.try_run({x}, {y});
  other.join();
  CHECK(std::string{status.fault} == "the run was cancelled");

  for (const char* text :
       {"y = Neg x", "graph b i c v -> c w; w = Neg v; end; y = Loop m::i64:3 _ x body=&b"}) {
    auto session = text_model(text, {2}).prepare(context);
    session.stop_when({.cancelled = &cancelled});
    cancelled = true;
    CHECK_REFUSED("the run was cancelled", session.run({x}, {y}));
    cancelled = false;
    check_is(session.run({x})[0], {2}, {-1, -2});
  }

  int polls = 0;
  looping.stop_when({.poll = [&] { return ++polls == 100; }});
  CHECK_REFUSED("the run was cancelled", looping.run({x}));
  CHECK(polls == 100);
}

TEST_CASE("A fault in a loop's data is a status, and says where it was", "[model]") {
  const weft::Context context;
  auto session =
      text_model("graph b i c -> c g; g = Gather x i; end; y = Loop m::i64:3 _ body=&b", {"n"})
          .prepare(context);
  Floats y({3});
  CHECK(!session.try_run({Floats({2})}, {y}).ok());
  CHECK_REFUSED("node 0 (Loop): body: node 0 (Gather): gather", session.run({Floats({2})}, {y}));
  session.run({Floats({3}, {4, 5, 6})}, {y});
  check_is(y, {3}, {4, 5, 6});
}

TEST_CASE("Profiling and tuning reach the steps in a loop", "[model]") {
  const weft::Context context;
  auto session =
      text_model("graph b i c v -> c w; w = MatMul v k:32x32; end; y = Loop m::i64:4 _ x body=&b",
                 {1, 32})
          .prepare(context);
  const Floats x = Random{1}.tensor({1, 32});
  const auto before = session.run({x});
  const weft::Profile profile = weft::profile(session, {x}, 0);
  REQUIRE(profile.steps.size() == 2);
  CHECK(profile.steps[0].op == "matmul");
  check_contains(weft::tune(session, {x}, 0).at(0).problem, "matmul(a: f32[1, 32]");
  CHECK(same_bits(session.run({x})[0], before[0]));
}
