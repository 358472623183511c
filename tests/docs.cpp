// The code that the docs show, apart from the examples. python/test_docs.py holds the two
// together.
#include <iostream>

#include <weft/generate.hpp>
#include <weft/gguf.hpp>
#include <weft/io/writer.hpp>
#include <weft/map.hpp>
#include <weft/model.hpp>

#include "folder.hpp"
#include "gguf_writer.hpp"
#include "tensors.hpp"
#include "user_compositions.hpp"

namespace {

constexpr weft::Contract negate_contract{
    .name = "Negate",
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .infer = [](const weft::Problem& problem, int /*output*/) {
      const weft::TensorDesc& x = problem.input(0);
      if (x.dtype() != weft::DType::f32 || x.rank() != 1) {
        weft::fail({"Negate: x must be an f32 vector, but is ", x});
      }
      return weft::TensorDesc{x.dtype(), x.shape()};
    }};

weft::RunStatus negate(const weft::Call& call) noexcept {
  const auto x = call.input_view<float>(0);
  const auto y = call.output_view<float>(0);
  for (weft::Index i = 0; i < x.count(); ++i) {
    y(i) = -x(i);
  }
  return {};
}

constexpr weft::Kernel negate_kernels[] = {{.name = "Negate.f32.plain", .run = negate}};

}  // namespace

TEST_CASE("docs/guide/language-models.md", "[docs]") {
  const TemporaryFolder folder;
  folder.write("model.gguf", small_llama());
  const std::filesystem::path path = folder.path / "model.gguf";
  const std::vector<weft::Index> prompt{3, 1, 4};
  const weft::Index end_of_text = -1;

  const weft::Context context{{.threads = 2}};
  const weft::Model model = weft::load_gguf(path);
  weft::Generator generator{context, model, {.context_length = 256}};
  generator.feed(prompt);
  generator.generate(20, {.temperature = 0.7, .top_p = 0.9, .seed = 1}, [&](weft::Index token) {
    std::cout << token << ' ';
    return token != end_of_text;
  });
  CHECK(generator.length() == 23);

  const weft::LoadOptions options{.state = {.bindings = {{"past", "present"}}}};
  weft::GraphBuilder graph{options};
  const weft::Value x = graph.input("x", weft::DType::f32, {"tokens"});
  const weft::Value all = graph.add("concat", {graph.input("past", weft::DType::f32, {"past"}), x});
  graph.output("present", all);
  graph.output("sum", graph.add("reduce_sum", {all}));
  const weft::Model running_sum = graph.build();
  const Floats first({2}, {1, 2});
  const Floats next({1}, {10});

  weft::Session session = running_sum.prepare(context, {}, {.state_capacity = 100});
  session.run({first});
  session.run({next});  // It sees what both runs gave it.
  session.truncate_state(2);
  CHECK(values(session.run({next})[0]) == Values{13});
}

TEST_CASE("docs/guide/quantisation.md", "[docs]") {
  const weft::Context context;
  const Floats w = filled({3, 64}, 0.5F);
  const Floats a = filled({1, 64}, 2);
  Floats y({1, 3});

  const weft::QuantizedWeights q = weft::quantize_weights(w, {.bits = 4, .block_size = 32});
  const weft::PackedBlockWeights packed = weft::pack_block_matmul(context, q);
  weft::Plan layer = weft::plan_block_matmul(context, a.desc(), packed);
  layer.run(a, y);
  check_close(y, filled({1, 3}, 64), {.rtol = 1e-6});

  const weft::Tensor<std::int64_t> tokens({2}, {2, 0});
  weft::Tensor<float> rows({2, 64});
  weft::block_gather(q, tokens, rows);
  CHECK(values(rows) == Values(128, 0.5));

  const weft::Tensor<std::uint8_t> bytes({3 * 2 * 18});
  const auto from_file = weft::QuantizedWeights::from_gguf("output.weight", "Q4_0", {3, 64}, bytes);
  CHECK(from_file.rows() == 3);

  const weft::Tensor<std::uint8_t> pixels({1, 1, 1, 2}, {3, 5});
  const weft::Tensor<std::int8_t> filters({1, 1, 1, 1}, {4});
  const weft::Tensor<std::uint8_t> x_zero({1}, {1});
  const weft::Tensor<std::uint8_t> y_zero({1}, {10});
  const Floats x_scale({1}, {0.5});
  const Floats w_scales({1}, {0.25});
  const Floats y_scale({1}, {0.125});
  weft::Tensor<std::uint8_t> result({1, 1, 1, 2});
  const weft::Requantization scales{
      .x = {x_scale, x_zero}, .w = {w_scales}, .y = {y_scale, y_zero}};
  weft::Plan conv = weft::plan_quantized_conv(context, pixels.desc(), filters, scales);
  conv.run(pixels, result);
  CHECK(values(result) == Values{18, 26});
}

TEST_CASE("docs/reference/matmul.md", "[docs]") {
  const weft::Context context;
  const Floats a({1, 2}, {2, 4});
  const Floats b({2, 2}, {1, -2, 0, 0.5});
  Floats c({1, 2});

  const auto soft_sign = [](std::span<float> results, const void* /*argument*/) noexcept {
    for (float& x : results) {
      x /= 1 + std::abs(x);
    }
  };
  weft::matmul(a, b, c, {.alpha = 0.5, .activation = weft::Apply{soft_sign}});
  CHECK(values(c) == Values{0.5, -0.5});

  const weft::Tensor<float> scales({2}, {0.01F, 0.02F});  // One for each column.
  weft::Tensor<std::int8_t> narrow(b.shape());
  weft::quantize(b, scales, narrow, {.axis = 1});

  const weft::MatmulWeights weights = weft::pack_matmul(context, narrow);
  weft::Plan dense = weft::plan_matmul(context, a.desc(), weights, {.b_scale = scales});
  dense.run(a, c);
  check_close(c, Floats({1, 2}, {2, -2}), {.atol = 1e-6});
}

TEST_CASE("docs/guide/tuning.md", "[docs]") {
  const TemporaryFolder folder;
  const auto file = folder.path / "tuning.json";
  const auto model = weft::Model::load(WEFT_SOURCE_DIR "/models/mlp");
  const Floats x({1, 16});

  weft::Context context;
  auto session = model.prepare(context, model.sizes_of({x}));
  weft::save_tuning(file, weft::tune(session, {x}));

  // In later runs of the program, before preparing:
  if (const std::string note = weft::load_tuning(context, file); !note.empty()) {
    std::cerr << note << '\n';
  }
  check_contains(model.prepare(context).explain(), "chosen by tuning");
}

TEST_CASE("docs/guide/tensors.md", "[docs]") {
  weft::Tensor<float> tensor({2, 3}, {1, 2, 3, 4, 5, 6});
  auto transposed = tensor.view().permute({1, 0});    // f32[3, 2] strides [1, 3]
  auto last_two = tensor.view().slice(1, 1, 3);       // f32[2, 2] strides [3, 1]
  auto stacked = tensor.view().broadcast({4, 2, 3});  // f32[4, 2, 3] strides [0, 3, 1]
  weft::Tensor<float> copy{transposed};               // f32[3, 2]

  CHECK(to_string(transposed.desc()) == "f32[3, 2] strides [1, 3]");
  CHECK(to_string(last_two.desc()) == "f32[2, 2] strides [3, 1]");
  CHECK(to_string(stacked.desc()) == "f32[4, 2, 3] strides [0, 3, 1]");
  CHECK(to_string(copy.desc()) == "f32[3, 2]");
}

TEST_CASE("docs/guide/operators.md", "[docs]") {
  const weft::Context context{{.threads = 2}};
  const weft::Tensor<float> x({1, 56, 56, 3}, weft::Layout::nhwc);
  const weft::Tensor<float> w({8, 3, 3, 3});
  auto conv = weft::plan_conv(context, x.desc(), w, {.strides = {2, 2}, .pads = {1, 1, 1, 1}});
  weft::Tensor<float> y{conv.output()};  // f32[1, 28, 28, 8] nhwc
  conv.run(x, y);

  CHECK(to_string(y.desc()) == "f32[1, 28, 28, 8] nhwc");
}

TEST_CASE("docs/reference/convolution.md", "[docs]") {
  const weft::Context context;
  const Floats scale = filled({64}, 1);
  const Floats bias = filled({64}, 3);
  const Floats mean = filled({64}, 0);
  const Floats variance = filled({64}, 1);

  const weft::Tensor<float> x({1, 28, 28, 64}, weft::Layout::nhwc);
  const weft::Tensor<float> w({64, 64, 3, 3});
  auto block = weft::plan_conv(context, x.desc(), w,
                               {.pads = {1, 1, 1, 1},
                                .batch_norm = {scale, bias, mean, variance},
                                .residual = x,
                                .activation = weft::Relu{}});
  weft::Tensor<float> y{block.output()};
  block.run({x, x}, y);  // The input, and then the residual.

  check_close(y, filled({1, 28, 28, 64}, 3));
}

TEST_CASE("docs/internals/extending.md and docs/guide/models.md", "[docs]") {
  const TemporaryFolder temporary;
  const std::filesystem::path folder = temporary.path;
  const Floats x({2}, {1, -2});
  Floats y({2});

  weft::Context context;
  context.registry().add({&negate_contract, negate_kernels});
  weft::call(context, "Negate", {x}, {y});
  CHECK(values(y) == Values{-1, 2});

  const weft::Tensor<float> w({2, 1}, {3, 4});
  const weft::Manifest manifest{.inputs = {{"x", weft::DType::f32, {{"batch", 2}}}},
                                .outputs = {{"y"}},
                                .nodes = {{"MatMul", {"x", "w"}, {"y"}}}};
  weft::write_model(folder, manifest, {{"w", w}});

  const auto model = weft::Model::load(folder, {.context = &context});
  CHECK(values(model.prepare(context).run({x.view().reshape({1, 2})})[0]) == Values{-5});
}

TEST_CASE("docs/internals/extending.md: compositions", "[docs]") {
  weft::Context context;
  const Floats x({2}, {0, 100});
  Floats y({2});

  context.registry().add({&gate_contract});
  weft::call(context, "gate", {x}, {y}, GateAttributes{.gain = 2});
  check_close(y, Floats({2}, {0, 200}), {.rtol = 1e-6});
}

TEST_CASE("docs/reference/elementwise.md", "[docs]") {
  const weft::Tensor<float> x({2, 3}, {1, 2, 3, 4, 5, 6});
  const weft::Tensor<float> mean({3}, {2, 3, 4});
  weft::Tensor<float> y({2, 3});

  weft::sub(x, mean, y);    // Broadcasts.
  weft::clamp(y, 0, 6, y);  // In place, with numbers as operands.
  CHECK(values(y) == Values{0, 0, 0, 2, 2, 2});

  weft::map([](auto a, auto b) { return relu(a - b) * 2; }, {x, mean}, y);
  CHECK(values(y) == Values{0, 0, 0, 4, 4, 4});

  const weft::Expression text = weft::parse_expression("MUL(ADD(v0, v1), 2.0f)");
  weft::evaluate(text, {x, mean}, y);
  CHECK(values(y) == Values{6, 10, 14, 12, 16, 20});

  using weft::Term;
  const weft::Expression steps{{weft::Function::add, {Term::input(0), Term::input(1)}},
                               {weft::Function::mul, {Term::result(0), Term::result(0)}}};
  weft::evaluate(steps, {x, mean}, y);
  CHECK(y(0, 1) == 25);
}

TEST_CASE("docs/reference/reductions.md", "[docs]") {
  const weft::Tensor<float> x({2, 3}, {1, 2, 3, 4, 5, 6});
  weft::Tensor<float> sums({2});
  weft::reduce_sum(x, sums, {.axes = {1}});  // 6, 15
  CHECK(values(sums) == Values{6, 15});

  weft::Tensor<float> framed({2, 5});
  weft::pad(x, framed, {.before = {0, 1}, .after = {0, 1}, .mode = weft::PadMode::edge});
  CHECK(values(framed) == Values{1, 1, 2, 3, 3, 4, 4, 5, 6, 6});

  const weft::Context context;
  weft::Tensor<weft::Index> sizes({2});
  weft::call(context, "shape", {x}, {sizes});  // 2, 3
  CHECK(values(sizes) == Values{2, 3});

  weft::Tensor<weft::Index> evens({3});
  weft::call(context, "range", {}, {evens}, weft::RangeAttributes{.limit = 6, .step = 2});
  CHECK(values(evens) == Values{0, 2, 4});
}

TEST_CASE("docs/reference/attention.md", "[docs]") {
  const Floats q = filled({1, 8, 1, 64}, 1);
  const Floats k = filled({1, 2, 1, 64}, 0);
  const Floats v = filled({1, 2, 1, 64}, 8);
  Floats y{q.shape()};
  Index length = 3;

  weft::Tensor<float> keys({1, 2, 4096, 64});  // Two heads, with room for 4,096 tokens.
  weft::Tensor<float> cached_values({1, 2, 4096, 64});

  weft::copy(k, keys.view().slice(2, length, length + 1));
  weft::copy(v, cached_values.view().slice(2, length, length + 1));
  ++length;
  weft::attention(q, keys.view().slice(2, 0, length), cached_values.view().slice(2, 0, length), y,
                  {.causal = weft::Causal::to_last_key});
  check_close(y, filled(y.shape(), 2));
}

TEST_CASE("docs/reference/trees.md", "[docs]") {
  using Test = weft::Trees::Test;
  const weft::Forest forest = weft::make_forest({
      .nodes = {{.test = Test::less, .feature = 1, .threshold = 0.5, .if_true = 1, .if_false = 2},
                {.first = 0, .count = 1},  // Leaves, each with a run of votes.
                {.first = 1, .count = 1}},
      .roots = {0},
      .votes = {{.weight = -1}, {.weight = 3}},
  });
  const weft::Tensor<float> rows({2, 2}, {9, 0, 9, 1});
  weft::Tensor<float> scores({2, 1});
  weft::tree_ensemble(forest, rows, scores);  // -1, 3
  CHECK(values(scores) == Values{-1, 3});
}

TEST_CASE("docs/guide/control.md", "[docs]") {
  weft::GraphBuilder graph;
  const weft::Port list{.name = "list", .dtype = weft::DType::f32, .is_sequence = true};
  graph.output(list, graph.input(list));
  const weft::Context context;
  weft::Session session = graph.build().prepare(context);

  const weft::Tensor<float> a({2}, {1, 2});
  const weft::Tensor<float> b({1}, {3});
  const std::vector<weft::AnyValue> results =
      session.run_values({weft::AnyValue::sequence_of({a, b})});
  const std::span<const weft::AnyValue> tensors = results[0].sequence();
  const weft::InputView last = tensors.back().tensor();
  CHECK(values(last) == Values{3});

  std::atomic<bool> cancelled{false};  // Any thread, or a signal handler, may set it.
  session.stop_when({.cancelled = &cancelled,
                     .deadline = std::chrono::steady_clock::now() + std::chrono::seconds{60}});
  CHECK(session.run_values(results)[0].sequence().size() == 2);
}
