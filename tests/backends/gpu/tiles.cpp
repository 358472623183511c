// The space of tiles, and tuning's search of it.
#include "device.hpp"
#include "folder.hpp"
#include "text_model.hpp"

namespace tiles {
namespace {

using namespace weft::detail::gpu;

const weft::Model& product_model() {
  static const weft::Model model = text_model("y = MatMul x w:70x45", {37, 70});
  return model;
}

void check_product(weft::Session& session) {
  const Floats x = Random{1}.tensor({37, 70});
  const weft::Context cpu;
  check_close(session.run({x})[0], product_model().prepare(cpu).run({x})[0], {.atol = 1e-4});
}

/// The model's session, with this kernel as its tuned choice.
weft::Session prepare_with(weft::Context& context, const std::string& kernel) {
  weft::detail::Operand inputs[5] = {weft::TensorDesc{weft::DType::f32, {37, 70}},
                                     weft::TensorDesc{weft::DType::f32, {70, 45}}};
  weft::detail::Operand output{weft::TensorDesc{weft::DType::f32, {37, 45}}};
  const weft::Problem problem{inputs, {&output, 1}, nullptr, weft::Precision::standard};
  context.registry().prefer(weft::detail::problem_key(weft::detail::matmul_contract, problem,
                                                      context.registry().device()->name()),
                            kernel);
  return product_model().prepare(context);
}

}  // namespace

TEST_CASE("Tiles anywhere in the space give the right product, and keep their names", "[gpu]") {
  Random random{3};
  for (Tiles tiles :
       {large_tiles, small_tiles, local_tiles, naive_tiles, vector_tiles({}, false)}) {
    OnDevice context{DeviceMode::general};
    for (std::size_t trial = 0; trial <= extra_programs(); ++trial) {
      for (int step = 0; step < 5; ++step) {
        std::vector<Tiles> next = neighbours_of(tiles);
        std::erase_if(next, [](const Tiles& some) { return !fits(some, {}, false); });
        tiles = next.at(random.between(0, std::ssize(next) - 1));
      }
      const std::string name = "matmul.any.naive.gpu:" + name_of(tiles);
      CAPTURE(name);
      CHECK(tiles_named(name_of(tiles)) == tiles);
      weft::Session session = prepare_with(context, name);
      CHECK(session.kernels().front() == name);
      check_contains(session.explain(), name + ": chosen by tuning");
      check_product(session);
    }
  }
}

TEST_CASE("Stored tiles that are not in the space, or do not fit, are passed over", "[gpu]") {
  OnDevice context{DeviceMode::small_groups};
  const std::string usual{product_model().prepare(context).kernels().front()};
  for (const char* tiles : {"", "64x64", "8x8x4/0x4x4", "-8x8x4/4x4x4", "8x8x12/4x4x4",
                            "8x8x4/4x4x4 ", "99999999999999999999x8x4/4x4x4", "64x64x16/4x4x4"}) {
    CAPTURE(tiles);
    CHECK(prepare_with(context, usual + ":" + tiles).kernels().front() == usual);
  }
}

TEST_CASE("Tuning searches the tiles, and a file keeps what it found", "[gpu]") {
  // With one kernel to start from, and small groups, there are few programs to build.
  OnDevice context{DeviceMode::small_groups};
  const std::string start = "matmul.any.naive.gpu";
  context.registry().force(weft::matmul_operator(), start);
  weft::Session session = product_model().prepare(context);
  const Index before = context.device->statistics().compiled_programs;
  std::vector<weft::TunedChoice> choices = weft::tune(session, {Floats({37, 70})}, 0.002);
  REQUIRE(choices.size() == 1);
  CHECK(choices[0].usual_kernel == start);
  CHECK(choices[0].kernel.starts_with(start));
  CHECK(context.device->statistics().compiled_programs - before >= 3);
  check_product(session);

  const TemporaryFolder folder;
  choices[0].kernel = start + ":2x16x0/2x2x1";  // Whichever was fastest here.
  weft::save_tuning(folder.path / "tuning.json", choices);
  OnDevice later{DeviceMode::small_groups};
  CHECK(weft::load_tuning(later, folder.path / "tuning.json").empty());
  CHECK(product_model().prepare(later).kernels().front() == choices[0].kernel);
  weft::Context cpu;
  CHECK(weft::load_tuning(cpu, folder.path / "tuning.json").empty());
}

}  // namespace tiles
