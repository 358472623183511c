// What weft asks of a driver, and how it follows the answers.
#include <weft/generate.hpp>
#include <weft/gguf.hpp>

#include "device.hpp"
#include "gguf_writer.hpp"
#include "mock_driver.hpp"
#include "text_model.hpp"

namespace drivers {
namespace {

/// A context with a device of its own, whose kernels are all made through the mock.
struct OnNewDevice : weft::Context {
  OnNewDevice() { weft::gpu::install(*this, weft::gpu::open({.cache_folder = ""})); }
};

std::string chosen_name(const std::string& wanted = {}) {
  using namespace weft::detail::gpu;
  return choose_device(find_devices(), wanted).profile.name;
}

}  // namespace

TEST_CASE("A discrete GPU comes first, whatever the others' compute units", "[gpu]") {
  MockDriver driver;
  driver.devices = {{.name = "many cores", .type = CL_DEVICE_TYPE_CPU, .compute_units = 128},
                    {.name = "built in",
                     .shares_memory = CL_TRUE,
                     .compute_units = 96,
                     .memory_bytes = 32UL << 30},
                    {.name = "small card", .compute_units = 60, .memory_bytes = 4UL << 30},
                    {.name = "large card", .compute_units = 20, .memory_bytes = 8UL << 30}};
  CHECK(chosen_name("cores") == "many cores");
  CHECK_REFUSED("no OpenCL device has \"tpu\" in its name; there are many cores",
                chosen_name("tpu"));
  for (; !driver.devices.empty(); driver.devices.pop_back()) {
    CHECK(chosen_name() == driver.devices.back().name);
  }
  CHECK_REFUSED("there is no OpenCL driver", weft::detail::gpu::choose_device({}, ""));
}

TEST_CASE("A device that cannot build or run the kernels is passed over", "[gpu]") {
  MockDriver driver;
  driver.devices = {{.name = "embedded", .has_compiler = CL_FALSE},
                    {.name = "tiny", .group_size = 8},
                    {.name = "mobile", .shares_memory = CL_TRUE, .group_size = 64}};
  CHECK(chosen_name() == "mobile");

  driver.devices.pop_back();
  weft::Context context;
  const auto [device, message] = weft::gpu::install(context, {.device = ""});
  CHECK(device == nullptr);
  check_contains(message, "using the CPU: embedded (GPU; ");
  check_contains(message, ") has no compiler; tiny (GPU; ");
  check_contains(message, ") has no work-groups of 16 items");
}

TEST_CASE("The library is found under each system's name for it", "[gpu]") {
  using weft::detail::gpu::open_opencl;
  int library = 0;
  for (const std::string only : {"libOpenCL.so.1", "libOpenCL.so", "OpenCL.dll",
                                 "/System/Library/Frameworks/OpenCL.framework/OpenCL"}) {
    CHECK(open_opencl([&](const char* name) { return name == only ? &library : nullptr; }) ==
          &library);
  }
  CHECK_REFUSED("there is no OpenCL driver: none of libOpenCL.so.1, ",
                open_opencl([](const char* /*name*/) { return nullptr; }));
}

TEST_CASE("A kernel takes a smaller group if the driver says so, or else gives way", "[gpu]") {
  const weft::Model model = text_model("a = Conv x w:3x2x3x3; y = Softmax a", {1, 2, 9, 9});
  const Floats x = Random{1}.tensor({1, 2, 9, 9});
  const weft::Context cpu;
  const weft::AnyTensor want = model.prepare(cpu).run({x})[0];

  // Direct convolution has groups of 16 x 16 items, and no others.
  const auto [most_items, conv] =
      GENERATE(std::pair{256, "conv.f32.direct.gpu"}, std::pair{48, "conv.f32.implicit_gemm.gpu"},
               std::pair{1, ""});
  CAPTURE(most_items);
  MockDriver driver;
  driver.kernel_group = most_items;
  const OnNewDevice context;
  auto session = model.prepare(context);
  check_close(session.run({x})[0], want, {.atol = 1e-5});
  if (most_items > 1) {
    CHECK(session.kernels().front() == conv);
    CHECK(session.kernels().back() == "softmax.any.teams.gpu");
  } else {
    CHECK(driver.launches.empty());
    check_contains(session.explain(), "gpu: its work-groups are too large for the driver");
    Floats negated{x.shape()};
    weft::neg(context, x, negated);
    CHECK(negated(0, 0, 0, 0) == -x(0, 0, 0, 0));
  }
}

TEST_CASE("Constant weights are packed once, for all runs, shapes and sessions", "[gpu]") {
  const auto [text, op, kernel, packs] = GENERATE(
      std::tuple{"y = Conv x w:4x3x3x3", "conv", "conv.f32.winograd_4x4.gpu", "transform_filters"},
      std::tuple{"y = MatMul x w:6x20", "matmul", "matmul.any.vectors.gpu", "pack"});
  const weft::Model model = text_model(text, {"batch", 3, 6, 6});
  MockDriver driver;
  weft::Context context;
  weft::gpu::install(context, weft::gpu::open({.cache_folder = "", .specialise = false}));
  context.registry().force(weft::find_operator(context, op), kernel);
  const weft::Context cpu;
  weft::Session sessions[] = {model.prepare(context), model.prepare(context)};
  for (const Index batch : {1, 2, 2, 3}) {
    const Floats x = Random{1}.tensor({batch, 3, 6, 6});
    check_close(sessions[batch % 2].run({x})[0], model.prepare(cpu).run({x})[0], {.atol = 1e-4});
  }
  CHECK(driver.launches[packs] == 1);
  CHECK(driver.launches["multiply"] == 4);
}

TEST_CASE("A KV cache stays on the device", "[gpu]") {
  const ModelText files{"y1 = Concat xp:px8 x:nx8 axis=0; y = ReduceSum y1 [0] keepdims=0", {}};
  const weft::Model model = weft::Model::from_memory(
      files.manifest, files.payload, {.state = {.bindings = {{"xp", "y1"}}, .capacity = 50}});
  const OnDevice context{DeviceMode::general};
  auto session = model.prepare(context);
  session.run({filled({40, 8}, 1)});
  MockDriver driver;
  CHECK(values(session.run({filled({1, 8}, 2)})[0]) == Values(8, 42));
  CHECK(driver.bytes_written == 8 * sizeof(float));
  CHECK(driver.bytes_read == 8 * sizeof(float));
}

TEST_CASE("A language model's step sends a token, and fetches its logits", "[gpu]") {
  const std::string bytes = small_llama();
  const weft::Model model = weft::load_gguf(weft::GgufFile{std::as_bytes(std::span{bytes})},
                                            {.block_activations = weft::BlockActivations::fp32});
  const OnDevice context{DeviceMode::general};
  const weft::Context cpu;
  weft::Generator generator{context, model, {.context_length = 40}};
  weft::Generator on_cpu{cpu, model, {.context_length = 40}};
  const auto feed_both = [&](const std::vector<Index>& tokens) {
    generator.feed(tokens);
    on_cpu.feed(tokens);
    check_close(weft::TensorView<const float>{generator.logits().data(), {50}},
                weft::TensorView<const float>{on_cpu.logits().data(), {50}}, {.atol = 5e-3});
  };
  feed_both({3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3});
  feed_both({8});
  for (const std::string_view kernel : generator.session().kernels()) {
    CAPTURE(kernel);
    CHECK(kernel.ends_with(".gpu"));
  }

  // Three inputs of one integer; and each of three gathers clears its fault, and reads it.
  MockDriver driver;
  feed_both({4});
  CHECK(driver.bytes_written == 3 * sizeof(Index) + 3 * sizeof(cl_int));
  CHECK(driver.bytes_read == 50 * sizeof(float) + 3 * sizeof(cl_int));
}

}  // namespace drivers
