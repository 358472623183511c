// Devices, their tensors and caches, and calls and plans that run on them.
#include "device.hpp"

#include <iostream>
#include <set>
#include <thread>

#include "folder.hpp"
#include "tensors.hpp"

namespace {

namespace gpu = weft::gpu;

}  // namespace

TEST_CASE("docs/guide/gpu.md", "[gpu]") {
  const Floats a = Random{1}.tensor({40, 30});
  const Floats b = Random{2}.tensor({30, 20});
  Floats c({40, 20});
  Floats want({40, 20});
  weft::matmul(a, b, want);

  weft::Context context;
  const auto [device, message] = weft::gpu::install(context);
  std::clog << message << '\n';    // "using NVIDIA H100 (GPU; ...)", or "using the CPU: ..."
  weft::matmul(context, a, b, c);  // Copies a and b over, and c back.

  REQUIRE(device != nullptr);
  check_contains(message, device->profile().name);
  check_close(c, want, {.atol = 1e-5});

  const weft::gpu::Tensor<float> a_there{device, a};
  const weft::gpu::Tensor<float> b_there{device, b};
  weft::gpu::Tensor<float> c_there{device, {40, 20}};
  weft::matmul(context, a_there, b_there, c_there);  // Queued: neither copies nor waits.
  weft::relu(context, c_there, c_there);
  c_there.download(c);

  weft::relu(want, want);
  check_close(c, want, {.atol = 1e-5});

  const auto describe = [](const weft::Problem& problem, weft::gpu::ProgramBuilder& program) {
    program.input("X", 0);
    program.output("Y", 0);
    program.number("COUNT", problem.output(0).count());
    program.add("KERNEL(negate, 256) { if (ITEM < COUNT) SET_Y(ITEM, -X(ITEM)); }");
    program.launch("negate", problem.output(0).count());
  };
  const auto declines = [](const weft::Problem& problem, const weft::gpu::DeviceProfile&) {
    const bool is_plain = problem.input(0).contiguous() && problem.output(0).contiguous();
    return is_plain ? nullptr : "it takes contiguous tensors";
  };
  weft::gpu::add_kernel(context, find_operator(context, "neg"), {"neg.mine", describe, declines});

  weft::Plan plan = weft::plan(context, find_operator(context, "neg"), {c.desc()});
  CHECK(plan.kernel() == "neg.mine");
  check_contains(plan.explain(), device->name());
  plan.run(c_there, c);
  weft::neg(want, want);
  check_close(c, want, {.atol = 1e-5});
}

TEST_CASE("No device is no obstacle", "[gpu]") {
  const gpu::DeviceProfile real = gpu::devices().at(0);
  CHECK(real.local_memory_bytes >= 1024);
  CHECK(real.vector_width >= 1);

  weft::Context context;
  const auto [device, message] = gpu::install(context, {.device = "no such thing"});
  CHECK(device == nullptr);
  check_contains(message, "using the CPU: no OpenCL device has");
  CHECK_FALSE(weft::plan(context, weft::softmax_operator(), {Floats({4}).desc()})
                  .kernel()
                  .ends_with("gpu"));
  CHECK_REFUSED("there is no device for a tensor", gpu::Tensor<float>{device, {4}});
  gpu::install(context, test_device());
  CHECK_REFUSED("a context has one device", gpu::install(context, test_device()));
}

TEST_CASE("Tiles follow the device's profile and the product's shape", "[gpu]") {
  using namespace weft::detail::gpu;
  const DeviceProfile card{.compute_units = 132, .local_memory_bytes = 48 << 10};
  CHECK(best_tiles({1, 4096, 4096, 4096}, card, false) == large_tiles);
  CHECK(best_tiles({1, 64, 100'000, 576}, card, false) == wide_tiles);
  CHECK(best_tiles({1, 512, 512, 512}, card, false) == small_tiles);
  CHECK(best_tiles({1, 20, 20, 20}, card, false) == local_tiles);
  CHECK(best_tiles({1, 1, 4096, 4096}, card, false) == naive_tiles);
  CHECK(best_tiles({1, 4096, 4096, 4096}, {.local_memory_bytes = 32 << 10}, true) == wide_tiles);
  CHECK(best_tiles({1, 512, 512, 512}, {.is_gpu = false, .vector_width = 8}, false).width == 8);
}

TEST_CASE("The host never reads a device's tensor by mistake", "[gpu]") {
  const OnDevice context{DeviceMode::general};
  const Floats x = Random{1}.tensor({6, 5});
  gpu::Tensor<float> there{context.device, x.view().permute({1, 0})};
  Floats back({6, 5});
  there.download(back.view().permute({1, 0}));
  CHECK(same_bits(back, x));

  const auto column = there.view().slice(1, 2, 3);
  CHECK_REFUSED("the host cannot read f32[5, 1] strides [6, 1] on a device", values(column));
  CHECK_REFUSED("download it first", Floats{there});
  CHECK_REFUSED("download it first", there.view().at({0, 0}));
  CHECK_REFUSED("a tensor is on a device", weft::relu(there, there));
  CHECK_REFUSED("but got f32[6, 5]", there.upload(x));
  const weft::Context cpu;
  CHECK_REFUSED(
      "on a device, but the plan is for",
      weft::plan(cpu, weft::softmax_operator(), {Floats({5, 6}).desc()}).run(there, there));
  CHECK_REFUSED("overlaps",
                weft::relu(context, there.view().slice(0, 0, 4), there.view().slice(0, 1, 5)));
  gpu::Tensor<float> elsewhere{test_device(), x};
  CHECK_REFUSED("a tensor is not on the device in use", weft::relu(context, elsewhere, elsewhere));
}

TEST_CASE("The host's tensors may have any strides, and their gaps stay", "[gpu]") {
  const OnDevice context{DeviceMode::general};
  const Floats a = Random{1}.tensor({9, 7});
  const Floats b = Random{2}.tensor({7, 5});
  Floats got = filled({9, 12}, 3);
  Floats want = got;
  const auto multiply = [&](const weft::Context& where, Floats& c) {
    weft::matmul(where, a.view().slice(0, 8, -1, -1), b, c.view().slice(1, 1, 11, 2),
                 {.beta = 2, .activation = weft::Gelu{}});
  };
  multiply(context, got);
  multiply({}, want);
  check_close(got, want, {.atol = 1e-5});

  weft::Plan plan =
      weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, b), {.bias = filled({5}, 1)});
  CHECK(plan.kernel().ends_with("gpu"));
  Floats planned({9, 5});
  Floats plain({9, 5});
  plan.run(a, planned);
  weft::matmul(a, b, plain, {.bias = filled({5}, 1)});
  check_close(planned, plain, {.atol = 1e-5});
}

TEST_CASE("Concat and split take a hundred parts on the device", "[gpu]") {
  const OnDevice context{DeviceMode::general};

  // The parts differ in width, some are empty, and the widest are transposed.
  std::vector<Floats> sources;
  sources.reserve(100);
  std::vector<weft::InputView> parts;
  Index columns = 0;
  for (unsigned i = 0; i < 100; ++i) {
    const Index width = i % 5 == 4 ? 33 : i % 5;
    const bool is_transposed = width == 33;
    const Floats& source = sources.emplace_back(
        Random{i}.tensor(is_transposed ? weft::Shape{width, 9} : weft::Shape{9, width}));
    parts.emplace_back(is_transposed ? source.view().permute({1, 0}) : source.view());
    columns += width;
  }
  Floats want({9, columns});
  weft::concat(parts, want, {.axis = 1});

  SECTION("from and to the host's tensors") {
    Floats got = filled(want.shape(), -7);
    weft::concat(context, parts, got, {.axis = 1});
    CHECK(same_bits(got, want));

    std::vector<Floats> back;
    back.reserve(parts.size());
    for (const weft::InputView& part : parts) {
      back.push_back(filled(part.shape(), -7));
    }
    weft::split(context, got, back, {.axis = 1});
    for (std::size_t i = 0; i < parts.size(); ++i) {
      CHECK(values(back[i]) == values(parts[i]));
    }
  }

  SECTION("from and to the device's, which only its kernels can take") {
    const gpu::Tensor<float> whole{context.device, want};
    std::vector<gpu::Tensor<float>> there;
    there.reserve(parts.size());
    for (const weft::InputView& part : parts) {
      there.emplace_back(context.device, filled(part.shape(), -7));
    }
    weft::split(context, whole, there, {.axis = 1});
    for (std::size_t i = 0; i < parts.size(); ++i) {
      CHECK(values(there[i].download()) == values(parts[i]));
    }

    gpu::Tensor<float> gathered{context.device, filled(want.shape(), -7)};
    weft::concat(context, there, gathered, {.axis = 1});
    CHECK(same_bits(gathered.download(), want));
  }
}

TEST_CASE("A long list of parts needs one build, even where sizes are compiled in", "[gpu]") {
  std::vector<weft::detail::Operand> parts;
  for (Index size = 1; size <= 100; ++size) {
    parts.emplace_back(weft::TensorDesc{weft::DType::f32, {size}});
  }
  weft::detail::Operand whole{weft::TensorDesc{weft::DType::f32, {5050}}};
  const weft::AxisAttributes first_axis;
  const weft::Problem problem{parts, {&whole, 1}, &first_axis};
  gpu::ProgramBuilder builder{problem, test_device()->profile(),
                              gpu::ProgramBuilder::Fixes::shapes};
  weft::detail::gpu::describe_concat(problem, builder);

  std::set<std::string> texts;
  for (const weft::detail::gpu::Program& program : builder.programs()) {
    texts.insert(program.text);
  }
  CHECK(builder.programs().size() == 100);
  CHECK(texts.size() == 1);
}

TEST_CASE("Buffers and programs are used again, from any thread", "[gpu]") {
  const OnDevice context;
  const Floats x = Random{1}.tensor({33, 100});
  Floats want{x.shape()};
  weft::softmax(context, x, want);
  const gpu::Device::Statistics before = context.device->statistics();
  CHECK(context.device->nanoseconds_for([&] { weft::softmax(context, x, want); }) > 0);
  CHECK(context.device->statistics().pool_bytes == before.pool_bytes);

  std::atomic<int> right{0};
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      for (int i = 0; i < 20; ++i) {
        Floats y{x.shape()};
        weft::softmax(context, x, y);
        right += same_bits(y, want) ? 1 : 0;
      }
    }};
  }
  std::ranges::for_each(threads, &std::thread::join);
  CHECK(right == 80);
  CHECK(context.device->statistics().compiled_programs == before.compiled_programs);
}

TEST_CASE("Programs are kept on disk, and a damaged one is built again", "[gpu]") {
  const TemporaryFolder folder;
  const auto builds = [](const std::filesystem::path& cache) {
    weft::Context context;
    const auto device = gpu::install(context, {.cache_folder = cache}).device;
    REQUIRE(device != nullptr);
    Floats x({2}, {-1, 2});
    weft::relu(context, x, x);
    CHECK(values(x) == Values{0, 2});
    CHECK(device->statistics().compiled_programs + device->statistics().loaded_programs == 1);
    return device->statistics().compiled_programs == 1;
  };
  CHECK(builds(folder.path));
  CHECK_FALSE(builds(folder.path));
  REQUIRE(folder.entries() == 1);

  const std::filesystem::path file = *std::filesystem::directory_iterator{folder.path};
  const std::string sound = weft::detail::read_file(file);
  const auto flipped = [&](std::size_t place) {
    std::string bytes = sound;
    bytes[place] ^= 1;
    return bytes;
  };
  // The first byte is the device's name.
  for (const std::string& damaged :
       {flipped(0), flipped(sound.size() - 9), sound.substr(0, sound.size() - 1), std::string{}}) {
    folder.write(file.filename(), damaged);
    CHECK(builds(folder.path));
  }
  CHECK_FALSE(builds(folder.path));
  CHECK(builds(file / "not a folder"));
}

TEST_CASE("A failed build or allocation has the driver's words", "[gpu]") {
  OnDevice context;
  const auto broken = [](const weft::Problem& /*problem*/, gpu::ProgramBuilder& program) {
    program.add("KERNEL(broken, 1) { not_declared; }");
    program.launch("broken", 1, 1);
  };
  gpu::add_kernel(context, weft::softmax_operator(), {"softmax.broken", broken});
  Floats x({4});
  CHECK_REFUSED("softmax.broken: the device could not build a kernel",
                weft::softmax(context, x, x));
  CHECK_REFUSED("not_declared", weft::softmax(context, x, x));
  CHECK_REFUSED("in one buffer): CL_", gpu::Tensor<float>{context.device, {Index{1} << 46}});
}

TEST_CASE("A fault in the data is reported from the device", "[gpu]") {
  const OnDevice context{DeviceMode::general};
  using Integers = weft::Tensor<std::int32_t>;
  Integers y({2});
  CHECK_REFUSED("divided by zero",
                weft::div(context, Integers({2}, {7, 1}), Integers({2}, {2, 0}), y));
  CHECK_REFUSED("divided by -1",
                weft::div(context, Integers({2}, {7, INT32_MIN}), Integers({2}, {2, -1}), y));
  weft::div(context, Integers({2}, {7, -9}), Integers({2}, {2, 4}), y);
  CHECK(values(y) == Values{3, -2});
}

TEST_CASE("Another scalar needs no other program", "[gpu]") {
  const OnDevice context;
  const Floats a({1, 1}, {3});
  Floats c({1, 1});
  weft::matmul(context, a, a, c, {.alpha = 2});
  const Index before = context.device->statistics().compiled_programs;
  weft::matmul(context, a, a, c, {.alpha = 5});
  CHECK(c(0, 0) == 45);
  CHECK(context.device->statistics().compiled_programs == before);
}

TEST_CASE("The device keeps the promises on long sums and extreme values", "[gpu]") {
  OnDevice context;
  const Floats tenths = filled({4, 1, 65'536}, 0.1F);
  Floats sums({4, 1, 1});
  for (const char* kernel : {"matmul.any.registers_64x64.gpu", "matmul.any.vectors.gpu"}) {
    context.registry().force(weft::matmul_operator(), kernel);
    weft::matmul(context, tenths, filled({65'536, 1}, 1), sums);
    check_close(sums, filled(sums.shape(), 6553.6F), {.rtol = 1e-5});
  }
  weft::global_average_pool(context, tenths, sums);
  check_close(sums, filled(sums.shape(), 0.1F), {.rtol = 2e-5});
  weft::conv(context, tenths, filled({1, 1, 65'536}, 1), sums);
  check_close(sums, filled(sums.shape(), 6553.6F), {.rtol = 2e-5});

  Floats pair({2});
  weft::reduce_l2(context, Floats({2, 2}, {3e20F, 4e20F, 3e-25F, 4e-25F}), pair, {.axes = {1}});
  check_close(pair, Floats({2}, {5e20F, 5e-25F}), {.rtol = 1e-6});

  weft::Tensor<weft::Float16> halves({2});
  weft::cast(context, weft::Tensor<double>({2}, {1 + 0x1p-11 + 1e-9, 65'519.999'999'9}), halves);
  CHECK(values(halves) == Values{1 + 0x1p-10, 65'504});

  weft::pow(context, filled({2}, -1), weft::Tensor<Index>({2}, {16'777'217, 2}), pair);
  CHECK(values(pair) == Values{-1, 1});

  Floats pixel = filled({1, 1, 1, 1}, 0);
  weft::max_pool(context, filled(pixel.shape(), 7), pixel,
                 {.kernel = {65'536, 65'536}, .pads = {65'535, 65'535, 0, 0}});
  CHECK(pixel(0, 0, 0, 0) == 7);
}

// Identical channels are the worst case for a running sum: its rounding errors all go the same way.
TEST_CASE("The device's Winograd is within 2e-5 by norm when every channel is the same", "[gpu]") {
  // On a CPU's driver these two modes choose the vector tiles and those in local memory.
  const auto [mode, channels] =
      GENERATE(std::pair{DeviceMode::specialised, 779}, std::pair{DeviceMode::general, 256},
               std::pair{DeviceMode::general, 779}, std::pair{DeviceMode::general, 8192});
  CAPTURE(mode, channels);
  Random random{8};
  const Floats one_x = random.tensor({1, 1, 10, 10});
  const Floats one_w = random.tensor({4, 1, 3, 3});
  Floats want({1, 4, 8, 8});
  weft::Context reference;
  reference.registry().set_priority("reference", 1);
  weft::conv(reference, one_x, one_w, want);
  for (float& value : want) {
    value *= static_cast<float>(channels);
  }

  OnDevice context{mode};
  context.registry().force(weft::conv_operator(), "conv.f32.winograd_4x4.gpu");
  Floats got{want.desc()};
  weft::conv(context, one_x.view().broadcast({1, channels, 10, 10}),
             one_w.view().broadcast({4, channels, 3, 3}), got);
  CHECK(weft::testing::compare(got, want).error_by_norm < 2e-5);

  CHECK_REFUSED("too many input channels",
                weft::conv(context, one_x.view().broadcast({1, 8193, 10, 10}),
                           one_w.view().broadcast({4, 8193, 3, 3}), got));
}

TEST_CASE("matmul_source() gives a whole program with the caller's tiles", "[gpu]") {
  static constexpr gpu::Tiles tiles{
      .rows = 24, .columns = 32, .depth = 4, .item_rows = 3, .item_columns = 4, .width = 2};
  const Floats a = Random{1}.tensor({50, 21});
  const Floats b = Random{2}.tensor({21, 40});
  const std::string text = gpu::matmul_source(a.desc(), b.desc(), tiles);
  check_contains(text, "// Launch multiply as 6 groups of 64 items.");
  CHECK_REFUSED("64x64x16/5x4x4, but an item's rows and columns must divide a group's",
                gpu::matmul_source(a.desc(), b.desc(), {.item_rows = 5}));
  CHECK_REFUSED("inner sizes differ", gpu::matmul_source(a.desc(), a.desc()));

  // As a user's own OpenCL code would run it, with the arguments that docs/guide/gpu.md lists.
  using namespace weft::detail::gpu;
  const FoundDevice found = choose_device(find_devices(), gpu::Options{}.device);
  const auto context =
      create({"open"}, cl().CreateContext, nullptr, 1, &found.id, nullptr, nullptr);
  BufferPool pool{context.get(), found.profile};
  Compiler compiler{context.get(), found, {}};
  Queue queue{context.get(), found.id};
  Floats got({50, 40});
  std::vector<BufferPool::Location> places(6);
  for (const auto& [place, tensor] : {std::pair{0, &a}, {1, &b}, {5, &got}}) {
    places[place] = *pool.find(pool.take(tensor->desc().bytes()));
    queue.write(tensor->data(), places[place], tensor->desc().bytes());
  }
  queue.launch(compiler.kernel(text, "multiply"), nullptr, places, 6, 64);
  queue.read(places[5], got.data(), got.desc().bytes());
  Floats want({50, 40});
  weft::matmul(a, b, want);
  check_close(got, want, {.atol = 1e-5});
}
