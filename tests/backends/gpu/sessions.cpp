// Models that are partitioned between a device and the CPU.
#include "device.hpp"
#include "special_values.hpp"
#include "text_model.hpp"

namespace {

/// The operator of each step, with a star for those on the device, and the transfers.
std::string itinerary(weft::Session& session, const weft::InputView& x) {
  std::string text;
  for (const weft::Profile::Step& step : weft::profile(session, {x}, 0).steps) {
    weft::detail::append(text,
                         {text.empty() ? "" : " ", step.op, step.backend == "gpu" ? "*" : ""});
    if (step.backend == "transfer") {
      weft::detail::append(text, {":", step.bytes_read + step.bytes_written});
    }
  }
  return text;
}

void check_against_cpu(const weft::Model& model, weft::Session& session, const Floats& x) {
  const weft::Context cpu;
  const std::vector<weft::AnyTensor> want = model.prepare(cpu, {}, {.fuse = false}).run({x});
  const std::vector<weft::AnyTensor> got = session.run({x});
  for (std::size_t i = 0; i < want.size(); ++i) {
    check_close(got[i], want[i], {.atol = 1e-4, .rtol = 1e-4});
  }
}

const std::string mixed_graph = R"(
  a = MatMul x w:8x6; b = Relu a; c = Pad b [0,1,0,1]; d = Add c x; y = Softmax d; y2 = Pad b [0,0,0,1])";

void leave_to_the_cpu(weft::Context& context, const char* name) {
  const weft::Operator op = weft::find_operator(context, name);
  for (const weft::Kernel& kernel : context.registry().kernels(op, "gpu")) {
    context.registry().remove(op, kernel.name);
  }
}

}  // namespace

TEST_CASE("The CPU takes what the device does not claim, and each value crosses once", "[gpu]") {
  const weft::Model model = text_model(mixed_graph, {"batch", 8});
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  leave_to_the_cpu(context, "pad");
  auto session = model.prepare(context, {{"batch", 5}});
  const Floats x = Random{1}.tensor({5, 8});
  CHECK(itinerary(session, x) ==
        "upload:160 matmul* download:120 pad upload:160 add* softmax* pad download:160");
  check_contains(to_string(weft::profile(session, {x}, 0)),
                 test_device(DeviceMode::general)->name());
  for (const Index batch : {5, 1, 0, 300, 5}) {
    check_against_cpu(model, session, Random{2}.tensor({batch, 8}));
  }

  context.registry().set_priority("cpu", 2);
  auto on_cpu = model.prepare(context, {{"batch", 5}});
  CHECK(itinerary(on_cpu, x) == "matmul pad add softmax pad");
}

TEST_CASE("A session's inputs and outputs may be on the device", "[gpu]") {
  const weft::Model model = text_model(mixed_graph, {"batch", 8});
  const auto& device = test_device(DeviceMode::general);
  weft::Context context;
  weft::gpu::install(context, device);
  leave_to_the_cpu(context, "pad");
  auto session = model.prepare(context, {{"batch", 5}});
  const Floats x = Random{1}.tensor({5, 8});
  const std::vector<weft::AnyTensor> want = session.run({x});

  const weft::gpu::Tensor<float> x_there{device, x};
  weft::gpu::Tensor<float> y{device, {5, 8}};
  weft::gpu::Tensor<float> y2{device, {5, 7}};
  session.run({x_there}, {y, y2});
  CHECK(same_bits(y.download(), want[0]));
  CHECK(same_bits(y2.download(), want[1]));
  CHECK(itinerary(session, x_there).starts_with("matmul* download"));

  weft::gpu::Tensor<float> wide{device, {5, 9}};
  CHECK_REFUSED("can have no gaps", session.run({x}, {y, wide.view().slice(1, 0, 7)}));
  const weft::Context cpu;
  CHECK_REFUSED("on a device, but the context has none", model.prepare(cpu).run({x_there}));
}

TEST_CASE("A device reads a session's state, and writes it", "[gpu]") {
  const ModelText files{
      "y1 = Concat xp:px8 x:nx8 axis=0; s = Softmax y1; t = ReduceSum s [0] keepdims=0;"
      "y2 = Add xs:8 t; y = Neg y2",
      {}};
  const weft::Model model = weft::Model::from_memory(
      files.manifest, files.payload,
      {.state = {.bindings = {{"xp", "y1"}, {"xs", "y2"}}, .capacity = 20}});
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  if (GENERATE(false, true)) {  // The cache, which is the device's, then goes there and back.
    leave_to_the_cpu(context, "append_to_cache");
  }
  const weft::Context cpu;
  auto session = model.prepare(context);
  auto on_cpu = model.prepare(cpu);
  Random random{1};
  for (const Index rows : {3, 1, 1, 9}) {
    const Floats x = random.tensor({rows, 8});
    check_close(session.run({x})[0], on_cpu.run({x})[0], {.rtol = 1e-5});
    CHECK(values(session.state("xp")) == values(on_cpu.state("xp")));
  }
  check_contains(session.explain(), ".gpu");
}

TEST_CASE("What follows from the shapes goes to the device once for each plan", "[gpu]") {
  const weft::Model model =
      text_model("s = Shape x end=1; rows = Slice w:9x8 [0] s; y = Add x rows", {"batch", 8});
  const OnDevice context{DeviceMode::general};
  auto session = model.prepare(context);
  for (const Index batch : {5, 5, 2, 9}) {
    const Floats x = Random{1}.tensor({batch, 8});
    check_against_cpu(model, session, x);
    CHECK(itinerary(session, x) ==
          weft::detail::join({"upload:", 32 * batch, " add* download:", 32 * batch}));
  }
}

TEST_CASE("Sessions share the device's copy of their weights", "[gpu]") {
  const weft::Model model = text_model("y = MatMul x w:700x700", {1, 700});
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  const auto first = model.prepare(context);
  const Index before = test_device(DeviceMode::general)->statistics().pool_bytes;
  const auto second = model.prepare(context);
  CHECK(test_device(DeviceMode::general)->statistics().pool_bytes - before < 100'000);
}

TEST_CASE("Names from a file never reach a device's source", "[gpu]") {
  weft::Context context;
  weft::gpu::install(context, test_device());
  const auto programs_after = [&](const std::string& name) {
    const std::string text = weft::detail::join(
        {name, " = Softmax x; b", name, " = Tanh ", name, "; y", name, " = Add x b", name});
    const weft::Model model = text_model(text, {name, 8});
    const Floats x = Random{1}.tensor({3, 8});
    auto session = model.prepare(context, model.sizes_of({x}));
    check_against_cpu(model, session, x);
    check_contains(itinerary(session, x), "softmax* evaluate*");
    return test_device()->statistics().compiled_programs;
  };
  const Index before = programs_after("a");
  CHECK(programs_after("*/}#error\\n__kernel") == before);
}

TEST_CASE("Random graphs give the CPU's results, however they are partitioned", "[gpu]") {
  const char* const operators[] = {"matmul", "add", "tanh", "softmax", "permute", "copy"};
  for (unsigned seed = 0; seed < 40; ++seed) {
    Random random{seed};
    std::string text = "v0 = Identity x";
    for (int i = 0; i < 10; ++i) {
      const auto pick = [&] {
        return weft::detail::join({" v", random.one_in(3) ? random.between(0, i) : i});
      };
      const std::string choices[] = {"MatMul" + pick() + " w:6x6",
                                     "Add" + pick() + pick(),
                                     "Tanh" + pick(),
                                     "Softmax" + pick(),
                                     "Transpose" + pick() + " perm=[0,2,1]",
                                     "Reshape" + pick() + " [-1,6,6]"};
      text += weft::detail::join({"; v", i + 1, " = ", choices[random.between(0, 5)]});
    }
    text += weft::detail::join({"; y = Identity v10; y2 = Tanh v", random.between(0, 9)});
    CAPTURE(seed, text);
    weft::Context context{{.check_nan = seed % 8 == 7}};
    weft::gpu::install(context, test_device(DeviceMode::general));
    for (const char* name : operators) {
      if (random.one_in(2)) {
        leave_to_the_cpu(context, name);
      }
    }
    const weft::Model model = text_model(text, {"batch", 6, 6});
    auto session = model.prepare(context, {{"batch", 3}}, {.fuse_chains = false});
    for (const Index batch : {3, 1, 7}) {
      check_against_cpu(model, session, random.tensor({batch, 6, 6}));
    }
  }
}

TEST_CASE("Tuning times the device's kernels, and is kept apart from the CPU's", "[gpu]") {
  const weft::Model model = text_model("a = Tanh x; y = ReduceSum a [1]", {30, 200});
  const Floats x = Random{1}.tensor({30, 200});
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  auto session = model.prepare(context);
  std::vector<weft::TunedChoice> choices = weft::tune(session, {x}, 0.002);
  REQUIRE(choices.size() == 1);
  CHECK(choices[0].nanoseconds > 0);
  check_against_cpu(model, session, x);

  choices[0].kernel = "reduce_sum.any.multi_stage.gpu";
  weft::use_tuning(context, choices);
  CHECK(model.prepare(context).kernels().back() == choices[0].kernel);
  const weft::Context cpu;
  auto on_cpu = model.prepare(cpu);
  for (const weft::TunedChoice& choice : weft::tune(on_cpu, {x}, 0.002)) {
    CHECK(choice.key != choices[0].key);
  }
}

TEST_CASE("A session whose shapes keep changing stops building programs", "[gpu]") {
  const weft::Model model = text_model("a = Softmax x; y = Tanh a", {"batch", 19});
  const OnDevice context;
  const auto programs = [&] { return context.device->statistics().compiled_programs; };
  const Index before = programs();
  auto session = model.prepare(context);
  for (Index batch = 1; batch <= 20; ++batch) {
    const Floats x = Random{1}.tensor({batch, 19});
    check_against_cpu(model, session, x);
    if (batch == 5) {  // A program for all shapes gives the bits of one for this shape alone.
      CHECK(same_bits(session.run({x})[0], model.prepare(context, {{"batch", 5}}).run({x})[0]));
    }
  }
  CHECK(programs() - before <= 2 * (3 + 1 + 1));
}

TEST_CASE("Fused steps give the written-out graph's NaN on a device too", "[gpu]") {
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  for (const auto& cases : {attention_cases(17, 40, "f32", "-3"), activation_cases()}) {
    for (const FusionCase& given : cases) {
      check_fusion(context, given, 12);
    }
  }
  const ModelText files{attention_cases(17, 40, "f32", "-3")[9].text};
  const auto session = weft::Model::from_memory(files.manifest, files.payload).prepare(context);
  CHECK(session.kernels().back() == "attention.any.streaming.gpu");
}

TEST_CASE("A key length on a device is named when it is out of range", "[gpu]") {
  weft::Context context;
  weft::gpu::install(context, test_device(DeviceMode::general));
  const ModelText files{"y = Attention x:2x1x3x4 x x _ _ _ xn:2:i64"};
  auto session = weft::Model::from_memory(files.manifest, files.payload).prepare(context);
  CHECK_REFUSED(
      "gpu: a key length is negative, or more than the number of keys: key_lengths[1] is 4, but "
      "the number of keys is 3",
      session.run({Floats({2, 1, 3, 4}), weft::Tensor<Index>({2}, {3, 4})}));
}
