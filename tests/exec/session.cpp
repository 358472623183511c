// Sessions: results, fusion, the arena, and what repeated runs leave alone.
#include <algorithm>
#include <atomic>
#include <thread>

#include <weft/exec/memory_plan.hpp>
#include <weft/io/writer.hpp>
#include <weft/model.hpp>

#include "allocations.hpp"
#include "guarded.hpp"
#include "soak.hpp"
#include "user_operator.hpp"

using weft::Context;
using weft::Model;

namespace {

const std::filesystem::path mlp_folder = WEFT_SOURCE_DIR "/models/mlp";

Floats golden(const char* name) {
  return Floats{weft::read_npy(mlp_folder / "golden" / name)};
}

/// A graph over x[batch, 8], with the weights w[8, 8], row[8] and column[3, 1].
Model graph_of(std::vector<weft::Manifest::Node> nodes, const std::vector<std::string>& outputs,
               const weft::LoadOptions& options = {}) {
  Random random{1};
  weft::Manifest manifest{.inputs = {{"x", weft::DType::f32, {{"batch", 8}}}},
                          .nodes = std::move(nodes)};
  for (const std::string& name : outputs) {
    manifest.outputs.push_back({name});
  }
  const Floats w = random.tensor({8, 8});
  const Floats row = random.tensor({8});
  const Floats column = random.tensor({3, 1});
  const auto bytes = weft::format_model(manifest, {{"w", w}, {"row", row}, {"column", column}});
  return Model::from_memory(bytes.manifest, bytes.payload, options);
}

/// Checks the fused graph against the unfused one on the reference kernels, and gives its step
/// count.
std::size_t steps_when_fused(const Model& model, Index batch = 3) {
  const Context context;
  Context reference;
  reference.registry().set_priority("reference", 1);
  auto fused = model.prepare(context, {{"batch", 3}});
  auto plain = model.prepare(reference, {{"batch", 3}}, {.fuse = false});
  CHECK(plain.kernels().size() == model.manifest().nodes.size());
  const Floats x = Random{2}.tensor({batch, 8});
  const std::vector<weft::AnyTensor> got = fused.run({x});
  const std::vector<weft::AnyTensor> want = plain.run({x});
  for (std::size_t i = 0; i < got.size(); ++i) {
    check_close(got[i], want[i], {.atol = 1e-5, .rtol = 1e-5});
  }
  return fused.kernels().size();
}

}  // namespace

TEST_CASE("A kernel that serves only some batches has its workspace ready", "[model]") {
  Context context;
  weft::Kernel hungry = weft::matmul_operator().kernels.back();
  hungry.name = "hungry";
  hungry.declines = [](const weft::Problem& problem) {
    return problem.input(0).size(0) > 37 ? "too tall" : nullptr;
  };
  hungry.plan = [](const weft::Problem& problem, weft::KernelPlan& plan) {
    plan.workspace_bytes = problem.input(0).size(0) * 1000;
  };
  context.registry().add(weft::matmul_operator(), hungry);
  CHECK(Model::load(mlp_folder).prepare(context, {{"batch", 100}}).workspace_bytes() == 37'000);
}

TEST_CASE("The MLP gives its golden results for every batch, and allocates nothing",
          "[model][emulated]") {
  const bool fuse = GENERATE(true, false);
  const Floats x = golden("x.npy");
  const Floats want_logits = golden("logits.npy");
  const Floats want_probabilities = golden("probabilities.npy");
  const Index most = x.shape()[0];
  const Context context;
  auto session = Model::load(mlp_folder).prepare(context, {{"batch", most}}, {.fuse = fuse});
  CHECK(session.arena_bytes() ==
        static_cast<std::size_t>(most) * 32 * sizeof(float) * (fuse ? 1 : 2));

  for (Index batch = 0; batch <= most; ++batch) {
    CAPTURE(batch);
    Floats logits = filled({batch, 4}, NAN);
    Floats probabilities = filled({batch, 4}, NAN);
    const auto rows = x.view().slice(0, 0, batch);
    CHECK(count_allocations([&] { session.run({rows}, {logits, probabilities}); }) == 0);
    check_close(logits, want_logits.view().slice(0, 0, batch), {1e-5, 1e-5});
    check_close(probabilities, want_probabilities.view().slice(0, 0, batch), {1e-5, 1e-5});
    REQUIRE(session.kernels().size() == (fuse ? 3 : 4));
    if (batch > 0 && weft::processor_isa() != weft::Isa::portable) {
      CHECK(session.kernels()[0].starts_with(batch == 1 ? "matmul.f32.row" : "matmul.f32.tiled"));
      CHECK(session.kernels().back().starts_with(batch == 1 ? "softmax.f32.short_rows"
                                                            : "softmax.f32.tiny_rows"));
    }
  }
}

TEST_CASE("The MLP has the held-out accuracy that its manifest claims", "[model]") {
  const Context context;
  const Values logits = values(Model::load(mlp_folder).prepare(context).run({golden("x.npy")})[0]);
  const Values digits = values(weft::read_npy(mlp_folder / "golden/digits.npy"));
  double right = 0;
  for (std::size_t row = 0; row < digits.size(); ++row) {
    const double* scores = &logits[row * 4];
    right +=
        static_cast<double>(std::max_element(scores, scores + 4) - scores) == digits[row] ? 1 : 0;
  }
  const auto manifest =
      nlohmann::json::parse(weft::detail::read_file(mlp_folder / "manifest.json"));
  const double accuracy = right / static_cast<double>(digits.size());
  CHECK(std::abs(accuracy - manifest["training"]["held_out_accuracy"].get<double>()) < 1e-4);
  CHECK(accuracy > 0.95);
}

TEST_CASE("Repeated runs leave the weights, the canaries and the results as they were", "[model]") {
  const Model model = Model::load(mlp_folder);
  GuardedAllocator allocator;
  const Context context{{.threads = 2, .allocator = &allocator}};
  const bool fuse = GENERATE(true, false);
  auto session = model.prepare(context, {{"batch", 1501}}, {.fuse = fuse});
  REQUIRE(allocator.live_blocks() == 1);
  const Floats x = Random{1}.tensor({1501, 16});
  const std::vector<weft::AnyTensor> first = session.run({x});

  Random random{2};
  for (int run = 0; run < 100; ++run) {
    const Index batch = run == 0 ? 1501 : random.between(2, 1501);
    const weft::Shape shape{batch, 4};
    const GuardedTensor logits{{weft::DType::f32, shape, random_strides(random, shape, false)},
                               true};
    const GuardedTensor probabilities{{weft::DType::f32, shape}, run % 2 == 0};
    session.run({x.view().slice(0, 0, batch)}, {logits.view, probabilities.view});
    CHECK(same_bits(logits.view, first[0].view().slice(0, 0, batch)));
    // Odd strides choose another softmax kernel, and those may differ on subnormal results.
    check_close(probabilities.view, first[1].view().slice(0, 0, batch),
                {.atol = 0x1p-126, .rtol = 1e-5});
    CHECK(logits.pages.written() == batch * 4);
    CHECK(probabilities.pages.written() == batch * 4);
  }
  CHECK(allocator.intact());
  CHECK(same_bits(model.prepare(context, {{"batch", 1501}}, {.fuse = fuse}).run({x})[0], first[0]));
}

TEST_CASE("Sessions share a model's weights, and run at once", "[model]") {
  const Model model = Model::load(mlp_folder);
  const Context context{{.threads = 2}};
  const Floats x = Random{1}.tensor({1200, 16});
  const std::vector<weft::AnyTensor> want = Model::load(mlp_folder).prepare(context).run({x});
  std::atomic<int> right{0};
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      auto session = model.prepare(context, {{"batch", 1200}});
      for (int i = 0; i < 25; ++i) {
        right += same_bits(session.run({x})[1], want[1]) ? 1 : 0;
      }
    }};
  }
  std::ranges::for_each(threads, &std::thread::join);
  CHECK(right == 100);
}

TEST_CASE("Eight threads run one model, with no allocation and no changed bit", "[model]") {
  const Soak result = soak(mlp_folder, 8, 200, [] {});
  CHECK(result.runs == 1600);
  CHECK(result.changed == 0);
  CHECK(result.allocations == 0);
}

TEST_CASE("A session refuses wrong tensors with what it expected, and goes on working", "[model]") {
  const Context context;
  const Model model = Model::load(mlp_folder);
  CHECK_REFUSED("no input of the model has the symbol \"rows\"; x is f32[batch, 16]",
                model.prepare(context, {{"rows", 2}}));
  auto session = model.prepare(context, {{"batch", 2}});
  CHECK(to_string(session.inputs().at(0)) == "f32[batch, 16]");
  CHECK(session.outputs().at(1).name == "probabilities");

  Floats x({2, 16});
  Floats logits = filled({2, 4}, 7);
  Floats other = filled({2, 4}, 7);
  Floats tall({3, 4});
  CHECK_REFUSED("input \"x\" is f32[2, 15], but the model declares f32[batch, 16]",
                session.run({Floats({2, 15})}, {logits, other}));
  CHECK_REFUSED("input \"x\" is f64[2, 16]",
                session.run({weft::Tensor<double>({2, 16})}, {logits, other}));
  CHECK_REFUSED("input \"x\" is f32[16]", session.run({Floats({16})}, {logits, other}));
  CHECK_REFUSED("got 2 inputs, but the model has 1: x", session.run({x, x}, {logits, other}));
  CHECK_REFUSED("got 1 outputs, but the model has 2: logits, probabilities",
                session.run({x}, {logits}));
  CHECK_REFUSED("output \"probabilities\" is f32[3, 4], but the result is f32[2, 4]",
                session.run({x}, {logits, tall}));
  CHECK_REFUSED("output \"logits\" is missing", session.run({x}, {weft::OutputView{}, other}));
  CHECK_REFUSED("output \"probabilities\" overlaps \"logits\"", session.run({x}, {logits, logits}));
  CHECK_REFUSED("output \"logits\" overlaps \"x\"",
                session.run({x}, {x.view().slice(1, 0, 4), other}));
  CHECK_REFUSED("overlaps itself",
                session.run({x}, {logits, other.view().slice(0, 0, 1).broadcast({2, 4})}));
  CHECK(same_bits(logits, filled({2, 4}, 7)));
  CHECK(same_bits(other, filled({2, 4}, 7)));

  weft::Session moved = std::move(session);
  moved.run({x}, {logits, other});
  CHECK(same_bits(other, model.prepare(context).run({x})[1]));
}

TEST_CASE("A run on the same tensors as the last sees all that has changed since", "[model]") {
  const Context context;
  auto session = Model::load(mlp_folder).prepare(context, {{"batch", 2}});
  const Floats rows = golden("x.npy");
  const Floats want = golden("probabilities.npy");
  Floats x({1, 16});
  Floats logits({1, 4});
  Floats probabilities({1, 4});
  Index row = 0;
  // The second run of each pair repeats the first's addresses, with other elements.
  const auto check_two_runs = [&] {
    for (const Index end = row + 2; row < end; ++row) {
      std::copy_n(&rows(row, 0), 16, x.data());
      session.run({x}, {logits, probabilities});
      check_close(probabilities, want.view().slice(0, row, row + 1), {.atol = 1e-5, .rtol = 1e-5});
    }
    row %= 4;
  };
  check_two_runs();

  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK_REFUSED("overlaps", session.run({x}, {logits, logits}));
  }
  check_two_runs();
  CHECK_REFUSED("f32[2, 8]", session.run({x.view().reshape({2, 8})}, {logits, probabilities}));
  check_two_runs();
  CHECK_REFUSED("outputs", session.run({x}, {logits}));
  check_two_runs();

  Floats elsewhere({1, 4});
  session.run({x}, {logits, elsewhere});
  CHECK(same_bits(elsewhere, probabilities));
  check_two_runs();
  session.output_descs({rows.view().slice(0, 0, 1)});
  session.run({rows.view().slice(0, 0, 1)}, {logits, probabilities});
  check_close(probabilities, want.view().slice(0, 0, 1), {.atol = 1e-5, .rtol = 1e-5});
  check_two_runs();
  session.run({rows.view().slice(0, 0, 2)});
  check_two_runs();
  session.release_memory();
  check_two_runs();

  std::atomic<bool> cancelled{true};
  session.stop_when({.cancelled = &cancelled});
  CHECK_REFUSED("cancelled", session.run({x}, {logits, probabilities}));
  cancelled = false;
  check_two_runs();
  cancelled = true;
  CHECK_REFUSED("cancelled", session.run({x}, {logits, probabilities}));
}

TEST_CASE("Dense, bias and ReLU fuse into one step", "[model]") {
  const Model model = graph_of(
      {{"MatMul", {"x", "w"}, {"a"}}, {"Add", {"row", "a"}, {"b"}}, {"Relu", {"b"}, {"y"}}}, {"y"});
  CHECK(steps_when_fused(model) == 1);
  const Context context;
  CHECK(model.prepare(context).arena_bytes() == 0);
  check_contains(model.prepare(context).explain(),
                 "node 0 (MatMul) + node 1 (Add) + node 2 (Relu): matmul(");
  CHECK(steps_when_fused(graph_of({{"Gemm", {"x", "w"}, {"a"}, {{{"beta", 0.0}, {"alpha", 2.0}}}},
                                   {"Add", {"a", "row"}, {"y"}}},
                                  {"y"})) == 1);
}

TEST_CASE("Fusion keeps what must be kept", "[model]") {
  const weft::Manifest::Node dense{"MatMul", {"x", "w"}, {"a"}};
  const weft::Manifest::Node relu{"Relu", {"a"}, {"b"}};
  SECTION("a value that the user reads") {
    CHECK(steps_when_fused(graph_of({dense, relu}, {"a", "b"})) == 2);
  }
  SECTION("a value that another node reads") {
    CHECK(steps_when_fused(graph_of({dense, relu, {"Add", {"a", "b"}, {"y"}}}, {"y"})) == 2);
    CHECK(steps_when_fused(graph_of({dense, {"Add", {"a", "a"}, {"y"}}}, {"y"})) == 2);
  }
  SECTION("the order of ReLU and bias") {
    CHECK(steps_when_fused(graph_of({dense, relu, {"Add", {"b", "row"}, {"y"}}}, {"y"})) == 2);
  }
  SECTION("a first bias beside a second") {
    CHECK(steps_when_fused(graph_of(
              {{"Gemm", {"x", "w", "row"}, {"a"}}, {"Add", {"a", "row"}, {"y"}}}, {"y"})) == 1);
  }
  SECTION("an addition that stretches the result") {
    CHECK(steps_when_fused(graph_of({dense, {"Add", {"a", "column"}, {"y"}}}, {"y"}), 1) == 2);
  }
}

TEST_CASE("Random graphs give the same results fused, in their arena, as unfused", "[model]") {
  int shorter = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Random random{seed};
    std::vector<std::string> names{"x"};
    std::vector<weft::Manifest::Node> nodes;
    for (int i = 0; i < 10; ++i) {
      const auto pick = [&] {
        return random.one_in(3) ? names[random.between(0, i)] : names.back();
      };
      const std::vector<std::string> result{"v" + std::to_string(i)};
      const weft::Manifest::Node choices[] = {
          {"MatMul", {pick(), "w"}, result}, {"MatMul", {pick(), "w"}, result},
          {"Add", {pick(), "row"}, result},  {"Add", {pick(), pick()}, result},
          {"Relu", {pick()}, result},        {"Softmax", {pick()}, result}};
      nodes.push_back(choices[random.between(0, 5)]);
      names.push_back(result[0]);
    }
    const Model model = graph_of(nodes, {names[random.between(1, 9)], names[10]});
    shorter += steps_when_fused(model, random.between(1, 20)) < nodes.size() ? 1 : 0;
  }
  CHECK(shorter > 20);
}

TEST_CASE("Values that are alive together never share memory, and a chain reuses it", "[model]") {
  Random random{1};
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<weft::detail::Node> nodes(30);
    std::vector<Index> bytes{0};
    std::vector<std::size_t> last_use{0};
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (int input = 0; input < 2; ++input) {
        const auto value = static_cast<std::size_t>(
            random.between(std::max<Index>(0, std::ssize(bytes) - 6), std::ssize(bytes) - 1));
        nodes[i].inputs.push_back({value});
        last_use[value] = i;
      }
      nodes[i].outputs = {bytes.size()};
      bytes.push_back(random.between(0, 1000));
      last_use.push_back(i);
    }
    const weft::detail::MemoryPlan plan = weft::detail::MemoryPlanner{nodes, bytes}.plan(INT64_MAX);
    bool sound = true;
    for (std::size_t a = 1; a < bytes.size(); ++a) {
      const Index start = plan.placements[a].offset;
      sound = sound && start % 64 == 0 && start + bytes[a] <= plan.arena_bytes;
      for (std::size_t b = a + 1; b - 1 <= last_use[a]; ++b) {
        const Index other = plan.placements[b].offset;
        sound = sound && std::min(start + bytes[a], other + bytes[b]) <= std::max(start, other);
      }
    }
    CHECK(sound);
    CHECK(plan.arena_bytes < 9000);
  }
}

TEST_CASE("A model with workspace allocates nothing for any smaller batch", "[model]") {
  Random random{1};
  const Floats w = random.tensor({20, 3, 3, 3});
  const Floats scale = random.tensor({12});
  const weft::Manifest manifest{
      .inputs = {{"x", weft::DType::f32, {{"batch", 3, "side", "side"}}}},
      .outputs = {{"y"}, {"mean"}},
      .nodes = {{"Conv", {"x", "w"}, {"a"}, {{{"auto_pad", "SAME_UPPER"}}}},
                {"Relu", {"a"}, {"b"}},
                {"MatMul", {"b", "b"}, {"c"}},
                {"LayerNormalization", {"c", "scale", ""}, {"y", "mean"}}}};
  const auto bytes = weft::format_model(manifest, {{"w", w}, {"scale", scale}});
  const Model model = Model::from_memory(bytes.manifest, bytes.payload);
  const Context context{{.threads = GENERATE(3, 16)}};
  CHECK_REFUSED(
      "with batch = 1, side = 5: node 3 (LayerNormalization): layer_norm: scale is f32[12]",
      model.prepare(context, {{"batch", 1}, {"side", 5}}));
  auto session = model.prepare(context, {{"batch", 21}, {"side", 12}});
  CHECK(session.kernels().size() == 3);
  CHECK(session.workspace_bytes() > 0);
  for (Index batch = 1; batch <= 21; ++batch) {
    const Floats x = random.tensor({batch, 3, 12, 12});
    Floats y({batch, 20, 12, 12});
    Floats mean({batch, 20, 12, 1});
    CHECK(count_allocations([&] { session.run({x}, {y, mean}); }) == 0);
  }
  CHECK_REFUSED("and side is 12", session.run({Floats({1, 3, 12, 11})}));
}

TEST_CASE("The workspace for a batch serves every smaller one, however threads divide them",
          "[model]") {
  const Floats w({40, 16, 3, 3});
  const auto bytes =
      weft::format_model({.inputs = {{"x", weft::DType::f32, {{"batch", 16, 12, 12}}}},
                          .outputs = {{"y"}},
                          .nodes = {{"Conv", {"x", "w"}, {"y"}}}},
                         {{"w", w}});
  const Model model = Model::from_memory(bytes.manifest, bytes.payload);
  const Context context{{.threads = 16}};
  for (Index most = 1; most <= 12; ++most) {
    auto session = model.prepare(context, {{"batch", most}});
    const std::size_t reserved = session.workspace_bytes();
    for (Index batch = 1; batch < most; ++batch) {
      session.output_descs({Floats({batch, 16, 12, 12})});
    }
    CHECK(session.workspace_bytes() == reserved);
  }
  const Floats last({1, 16, 12, 12}, weft::Layout::nhwc);
  auto session = model.prepare(context);
  CHECK_REFUSED("\"x\" is f32[1, 16, 12, 12] nhwc, but a model takes", session.run({last}));
}

TEST_CASE("A symbol may be tied to a weight's size", "[model]") {
  const Floats w({3, 2}, {1, 2, 3, 4, 5, 6});
  const auto bytes = weft::format_model({.inputs = {{"x", weft::DType::f32, {{"n"}}}},
                                         .outputs = {{"y"}},
                                         .nodes = {{"MatMul", {"x", "w"}, {"y"}}}},
                                        {{"w", w}});
  const Context context;
  auto session = Model::from_memory(bytes.manifest, bytes.payload).prepare(context, {{"n", 3}});
  std::vector<weft::AnyTensor> results = session.run({filled({3}, 1)});
  session.run({filled({3}, 2)}, results);
  CHECK(values(results[0]) == Values{18, 24});
}

TEST_CASE("A manifest may name a user's operator", "[model]") {
  const std::vector<weft::Manifest::Node> nodes{
      {"Relu", {"x"}, {"a"}}, {"Scale", {"a"}, {"y"}, {{{"factor", Index{3}}}}, "triple"}};
  CHECK_REFUSED("unknown operator", graph_of(nodes, {"y"}));
  Context context;
  context.registry().add(scale_operator);
  auto session = graph_of(nodes, {"y"}, {.context = &context}).prepare(context);
  Floats y({1, 8});
  session.run({filled({1, 8}, 2)}, {y});
  CHECK(values(y) == Values(8, 6));
  CHECK_REFUSED("node \"triple\" (Scale): Scale.f32.plain: x is infinite",
                session.run({filled({1, 8}, INFINITY)}, {y}));
  CHECK_FALSE(session.try_run({filled({1, 8}, INFINITY)}, {y}).ok());
}

TEST_CASE("The NaN check names the first node and kernel to produce one", "[model]") {
  const Context context{{.check_nan = true}};
  auto session =
      graph_of({{"Relu", {"x"}, {"a"}}, {"Softmax", {"a"}, {"b"}}, {"Relu", {"b"}, {"y"}}}, {"y"})
          .prepare(context);
  CHECK_NOTHROW(session.run({filled({1, 8}, 1)}));
  CHECK_REFUSED("node 1 (Softmax): softmax.f32.", session.run({filled({1, 8}, INFINITY)}));
}

TEST_CASE("Axes that come with the inputs are read in every run", "[model]") {
  const auto bytes = weft::format_model(
      {.inputs = {{"x", weft::DType::f32, {{2, 2}}}, {"axes", weft::DType::i64, {{1}}}},
       .outputs = {{"y"}},
       .nodes = {{"ReduceSum", {"x", "axes"}, {"y"}, {{{"keepdims", Index{0}}}}}}},
      {});
  const Context context;
  auto session = Model::from_memory(bytes.manifest, bytes.payload).prepare(context);
  CHECK(session.kernels().empty());
  const Floats x({2, 2}, {1, 2, 3, 4});
  Floats y({2});
  weft::Tensor<Index> axes({1}, {0});
  session.run({x, axes}, {y});
  CHECK(values(y) == Values{4, 6});
  axes(0) = -1;
  session.run({x, axes}, {y});
  CHECK(values(y) == Values{3, 7});
  axes(0) = 2;
  CHECK_REFUSED("(ReduceSum): reduce_sum: axis 2 is out of range", session.run({x, axes}, {y}));
}

TEST_CASE("Wrong attributes and shape operands of a node are refused at load", "[model]") {
  CHECK_REFUSED("input axes: it must be a list of i64 or i32, but is f32[8]",
                graph_of({{"ReduceSum", {"x", "row"}, {"y"}}}, {"y"}));
  CHECK_REFUSED("training_mode must be a weight that is false",
                graph_of({{"Dropout", {"x", "", "row"}, {"y"}}}, {"y"}));
  CHECK_REFUSED("input starts is missing", graph_of({{"Slice", {"x"}, {"y"}}}, {"y"}));
  CHECK_REFUSED("axis is missing", graph_of({{"Concat", {"x"}, {"y"}}}, {"y"}));
  CHECK_REFUSED("not one of weft's element types", graph_of({{"Cast", {"x"}, {"y"}}}, {"y"}));
}

TEST_CASE("Smaller batches of element-wise nodes, reductions and copies allocate nothing",
          "[model]") {
  const Model model = graph_of({{"Mul", {"x", "row"}, {"a"}},
                                {"Transpose", {"a"}, {"b"}},
                                {"LogSoftmax", {"b"}, {"c"}},
                                {"Concat", {"c", "b"}, {"d"}, {{{"axis", Index{1}}}}},
                                {"ReduceMean", {"d"}, {"y"}}},
                               {"y"});
  const Context context{{.threads = 2}};
  auto session = model.prepare(context, {{"batch", 20'000}});
  const Floats x = Random{1}.tensor({20'000, 8});
  Floats y({1, 1});
  for (const Index batch : {1, 7, 300, 4097, 19'999}) {
    const auto some = x.view().slice(0, 0, batch);
    CHECK(count_allocations([&] { session.run({some}, {y}); }) == 0);
  }
}
