// Sessions whose shapes change: with the data, or from run to run.
#include "allocations.hpp"
#include "text_model.hpp"

namespace {

/// Takes the rows of a dense layer up to the largest of x's first column.
constexpr const char* first_rows =
    "c = Gather x i::i64:0 axis=1; n = ArgMax c; a = MatMul x w:8x8; b = Add a bias:8; r = Relu b;"
    "s = Slice r [0] n; e = Exp s; y = Neg e";

Floats rows_with_largest_at(Index row) {
  Floats x = Random{static_cast<unsigned>(row)}.tensor({6, 8});
  x(row, 0) = 100;
  return x;
}

/// Counts how often the context's softmax is planned.
struct CountingPlans : weft::Context {
  static inline int plans = 0;

  CountingPlans() {
    weft::Kernel kernel = weft::softmax_operator().kernels.back();
    kernel.name = "softmax.counted";
    kernel.plan = [](const weft::Problem& /*problem*/, weft::KernelPlan& /*plan*/) { ++plans; };
    registry().add(weft::softmax_operator(), kernel);
  }
};

}  // namespace

TEST_CASE("A shape that depends on data costs only a boundary", "[model]") {
  const weft::Context context{{.threads = 2}};
  auto session = text_model(first_rows, {6, 8}).prepare(context);
  auto whole = text_model(
                   "c = Gather x i::i64:0 axis=1; a = MatMul x w:8x8; b = Add a bias:8;"
                   "r = Relu b; e = Exp r; y = Neg e",
                   {6, 8})
                   .prepare(context);
  for (const Index row : {5, 2, 0, 2, 4}) {
    const Floats x = rows_with_largest_at(row);
    const auto got = session.run({x});
    REQUIRE(got[0].shape() == weft::Shape{row, 8});
    CHECK(session.output_descs({x})[0] == got[0].desc());
    CHECK(same_bits(got[0], whole.run({x})[0].view().slice(0, 0, row)));
    CHECK(steps_of(session) == "gather argmax matmul evaluate");
  }
  check_contains(session.explain(), "a new segment");

  for (const Index row : {3, 5, 2}) {
    const Floats x = rows_with_largest_at(row);
    Floats y({row, 8});
    CHECK(count_allocations([&] { session.run({x}, {y}); }) == 0);
  }
}

TEST_CASE("What decides a shape is fused, too", "[model]") {
  const weft::Context context;
  auto session = text_model(
                     "a = MatMul x w:8x8; r = Relu a; m = ReduceSum r [1] keepdims=0;"
                     "n = ArgMax m; y = Slice r [0] n; y2 = Identity n; y3 = Neg m",
                     {6, 8})
                     .prepare(context);
  const auto got = session.run({Random{3}.tensor({6, 8})});
  CHECK(steps_of(session).starts_with("matmul reduce_sum argmax "));
  const Values sums = values(got[2]);
  const auto largest = std::ranges::min_element(sums) - sums.begin();
  CHECK(values(got[1]) == Values{static_cast<double>(largest)});
  CHECK(got[0].shape() == weft::Shape{largest, 8});
}

TEST_CASE("Values cross any number of boundaries, with shapes among them", "[model]") {
  const weft::Context context;
  auto session = text_model(
                     "n = ArgMax x; a = Slice x [0] n; m = ArgMax a; b = Slice x m n;"
                     "k = Shape b; whole = Shape x; c = Slice x k whole; j = ArgMin c;"
                     "y = Slice c [0] j; y2 = Concat n m k whole axis=0",
                     {"length"})
                     .prepare(context);
  const auto got = session.run({Floats({8}, {1, 7, 2, 3, 9, 4, 0, 5})});
  CHECK(values(got[0]) == Values{3, 9, 4});
  CHECK(values(got[1]) == Values{4, 1, 3, 8});
  const auto again = session.run({Floats({5}, {6, 8, 5, 9, 1})});
  CHECK(values(again[0]) == Values{5, 9});
  CHECK(values(again[1]) == Values{3, 1, 2, 5});
}

TEST_CASE("A model that is shaped by data refuses before it writes", "[model]") {
  const weft::Context context;
  auto session = text_model(first_rows, {6, 8}).prepare(context);
  Floats y = filled({3, 8}, 7);
  CHECK_REFUSED("output \"y\" is f32[3, 8], but the result is f32[2, 8]",
                session.run({rows_with_largest_at(2)}, {y}));
  CHECK(same_bits(y, filled({3, 8}, 7)));
  session.run({rows_with_largest_at(3)}, {y});
  CHECK(same_bits(y, session.run({rows_with_largest_at(3)})[0]));

  auto faulty = text_model("i = Cast x to=7; n = Gather t:2:i64:1,2 i; y = Slice w:4 [0] n", {1})
                    .prepare(context);
  Floats two({2});
  CHECK_FALSE(faulty.try_run({filled({1}, 5)}, {two}).ok());
  CHECK_REFUSED("node 1 (Gather): gather.", faulty.run({filled({1}, 5)}));
  CHECK(faulty.try_run({filled({1}, 1)}, {two}).ok());
}

TEST_CASE("The limit on planned bytes is for all segments together", "[model]") {
  const weft::Context context;
  const auto run = [&](Index limit) {
    text_model("a = Exp x; n = ArgMax a; y = Slice a [0] n", {1000},
               {.limits = {.planned_bytes = limit}})
        .prepare(context)
        .run({[] {
          Floats x({1000});
          x(999) = 1;
          return x;
        }()});
  };
  CHECK_REFUSED("Limits::planned_bytes", run(6000));
  CHECK_NOTHROW(run(9000));
}

TEST_CASE("Nothing is planned again for the same shapes", "[model]") {
  const CountingPlans context;
  const bool is_shaped_by_data = GENERATE(false, true);
  auto session =
      text_model(is_shaped_by_data ? "a = Softmax x; n = ArgMax a; s = Slice x [0] n; y = Softmax s"
                                   : "y = Softmax x",
                 {4})
          .prepare(context);
  const Floats x({4}, {1, 2, 3, 0});
  auto results = session.run({x});
  REQUIRE(CountingPlans::plans > 0);
  CountingPlans::plans = 0;
  session.run({x});
  session.output_descs({x});
  session.run({x}, results);
  CHECK(CountingPlans::plans == 0);
  session.run({Floats({4}, {1, 2, 3, 4})});
  CHECK(CountingPlans::plans == (is_shaped_by_data ? 1 : 0));
}

TEST_CASE("A result has the bits that a fresh session gives, whatever ran before", "[model]") {
  // Each has a fusion that holds only while some size is 1.
  const std::string text =
      GENERATE("m = ReduceMean x [0]; a = Add x m; y = LayerNormalization a s:8",
               "m = ReduceMean x [1]; a = Add x m; y = LayerNormalization a s:8",
               "m = ReduceMean x [0]; a = MatMul m w:8x8; b = Add a x; c = Sigmoid b; y = Mul c x",
               "k = Transpose x perm=[0,2,1]; s = MatMul x k; m = ReduceMax s [1]; t = Add s m;"
               "p = Softmax t; y = MatMul p x",
               "m = ReduceMean x [0]; e = Exp m; a = Add x e; c = ReduceMax x [0,2] keepdims=0;"
               "i = ArgMax c; n = Add i [1]; s = Slice a [0] n [1]; y = LayerNormalization s g:8");
  CAPTURE(text);
  const weft::Context context;
  const weft::Model model = text_model(text, {"batch", "length", 8});
  Random random{5};
  for (const Index prepared : {1, 3}) {
    const weft::Sizes sizes{{"batch", prepared}, {"length", prepared}};
    auto session = model.prepare(context, sizes);
    for (int run = 0; run < 20; ++run) {
      const Floats x = random.tensor({random.between(1, 3), random.one_in(2) ? 1 : 11, 8});
      auto fresh = model.prepare(context, sizes);
      CHECK(same_bits(session.run({x})[0], fresh.run({x})[0]));
      CHECK(session.kernels() == fresh.kernels());
    }
  }
}

TEST_CASE("Going back and forth between two fusions allocates nothing", "[model]") {
  const weft::Context context;
  auto session =
      text_model("m = ReduceMean x [0]; a = Add x m; y = LayerNormalization a s:8", {"batch", 8})
          .prepare(context);
  const Floats x = Random{1}.tensor({4, 8});
  Floats y({4, 8});
  session.run({x}, {y});
  for (const Index batch : {1, 3, 1, 2, 4}) {
    const auto rows = x.view().slice(0, 0, batch);
    const auto results = y.view().slice(0, 0, batch);
    CHECK(count_allocations([&] { session.run({rows}, {results}); }) == 0);
    CHECK(steps_of(session) ==
          (batch == 1 ? "reduce_mean layer_norm" : "reduce_mean add layer_norm"));
  }
}

TEST_CASE("Every segment is tuned", "[model]") {
  weft::Context context;
  weft::Kernel second = weft::softmax_operator().kernels.back();
  for (const char* name : {"softmax.one", "softmax.other"}) {
    second.name = name;
    second.backend = "cpu";
    context.registry().add(weft::softmax_operator(), second);
  }
  auto session = text_model("a = Softmax x; n = ArgMax a; s = Slice x [0] n; y = Softmax s", {4})
                     .prepare(context);
  const Floats x({4}, {1, 2, 3, 0});
  const auto before = session.run({x});
  const auto choices = weft::tune(session, {x}, 0);
  CHECK(std::ranges::count(choices, "softmax.other", &weft::TunedChoice::usual_kernel) == 2);
  CHECK(same_bits(session.run({x})[0], before[0]));
}

TEST_CASE("A session gives its memory back, and then takes only what a run needs", "[model]") {
  const weft::Context context;
  const char* text = GENERATE("a = MatMul x w:8x8; b = Softmax a; y = MatMul b w:8x8",
                              "a = MatMul x w:8x8; b = Softmax a; s = SequenceConstruct b;"
                              "c = SequenceAt s p::i64:0; y = MatMul c w:8x8");
  auto session = text_model(text, {"n", 8}).prepare(context);
  const Floats small = Random{1}.tensor({1, 8});
  const auto want = session.run({small});
  const std::size_t for_small = session.arena_bytes();
  session.run({Random{2}.tensor({4096, 8})});
  CHECK(session.arena_bytes() > 100 * for_small);
  session.release_memory();
  CHECK(session.arena_bytes() + session.workspace_bytes() == 0);
  CHECK(same_bits(session.run({small})[0], want[0]));
  CHECK(session.arena_bytes() == for_small);
}

TEST_CASE("A model is not refused for sizes that no one gave it", "[model]") {
  const weft::Context context;
  const weft::Model model = text_model(
      "u = Unsqueeze x [0,1]; c = Conv u w:4x1x10 strides=[5]; y = Conv c v:2x4x3", {"samples"});
  CHECK(model.prepare(context).run({Floats({400})})[0].shape() == weft::Shape{1, 2, 77});
  CHECK_REFUSED("with samples = 12", model.prepare(context, {{"samples", 12}}));
}

TEST_CASE("In a model with opsets, symbols and the outputs' declarations are hints", "[model]") {
  const auto build = [](const weft::Opsets& opsets) {
    weft::GraphBuilder graph;
    const weft::Value a = graph.input("a", weft::DType::f32, {"n"});
    const weft::Value b = graph.input("b", weft::DType::f32, {"n"});
    graph.output({"y", weft::DType::f32, {{"n"}}}, graph.add("concat", {a, b}));
    return graph.build({.opsets = opsets});
  };
  const weft::Context context;
  const Floats two({2});
  const Floats three({3});
  const weft::Model model = build({{"", 23}});
  CHECK(model.prepare(context, model.sizes_of({two, three})).run({two, three})[0].count() == 5);
  CHECK_REFUSED("n is 2", build({}).sizes_of({two, three}));
}

TEST_CASE("An input need not declare its shape", "[model]") {
  weft::GraphBuilder graph;
  graph.output("y", graph.add("neg", {graph.input({.name = "x", .dtype = weft::DType::f32})}));
  const weft::Context context;
  auto session = graph.build().prepare(context);
  for (const weft::Shape& shape : {weft::Shape{}, weft::Shape{2, 3}, weft::Shape{4}}) {
    CHECK(session.run({Floats{shape}})[0].shape() == shape);
  }
}

TEST_CASE("A run takes containers of typed tensors", "[model]") {
  const weft::Context context;
  auto session = text_model("y = Neg x", {2}).prepare(context);
  const std::vector<Floats> inputs{Floats({2}, {1, 2})};
  std::vector<Floats> outputs{Floats({2})};
  session.run(inputs, outputs);
  CHECK(values(outputs[0]) == Values{-1, -2});
  CHECK(same_bits(session.run(inputs)[0], outputs[0]));
}
