// Convolutional networks in f16: what is computed in FP32, and where results are rounded.
#include <algorithm>
#include <string>

#include <nlohmann/json.hpp>

#include <weft/conv.hpp>

#include "text_model.hpp"

namespace {

/// With `is_from_onnx`, it is widened as it loads. Otherwise a session does that.
weft::Model model_in_halves(const std::string& text, bool is_from_onnx,
                            const weft::LoadOptions& options = {}) {
  const ModelText files{text};
  nlohmann::json manifest = nlohmann::json::parse(files.manifest);
  if (is_from_onnx) {
    manifest["version"] = 2;
    manifest["opsets"][""] = 22;
  }
  return weft::Model::from_memory(manifest.dump(), files.payload, options);
}

weft::Tensor<weft::Float16> halves_of_three(const weft::Shape& shape) {
  weft::Tensor<weft::Float16> x{shape};
  std::ranges::fill(x, weft::Float16{3.0F});
  return x;
}

}  // namespace

TEST_CASE("A network in f16 is widened once, and then folds and fuses", "[model]") {
  const std::string text = R"(
    a = Conv x:1x8x4x4:f16 w:8x8x1x1:f16:0.5
    b = BatchNormalization a s:8:f16:4 t:8:f16:1 m:8:f16:2 v:8:f16:4 epsilon=0.0
    c = Add b x; d = Relu c; e = Resize d _ _ [1,8,8,8]; f = Conv e w:8x8x1x1:f16:0.5
    p = GlobalAveragePool f; y = Flatten p)";
  const weft::Context context;
  const auto x = halves_of_three({1, 8, 4, 4});
  auto fused = model_in_halves(text, true).prepare(context);
  CHECK(steps_of(fused) == "cast conv resize conv average_pool cast copy");
  check_contains(fused.explain(), "-> f32[1, 8, 8, 8] strides [512, 1, 64, 8]");
  CHECK(values(fused.run({x})[0]) == Values(8, 96));

  const weft::LoadOptions off{
      .fold_constants = false, .fold_batch_norms = false, .widen_halves = false};
  for (const bool is_from_onnx : {false, true}) {
    auto plain = model_in_halves(text, is_from_onnx, off).prepare(context, {}, {.fuse = false});
    CHECK(values(plain.run({x})[0]) == Values(8, 96));
  }
}

TEST_CASE("A widened value is rounded only for what is not widened", "[model]") {
  // 3 * 683 is 2049, which f16 rounds to 2048.
  const std::string text = R"(
    y = Conv x:1x1x1:f16 w:1x1x1:f16:683; y2 = Sub y k:1:f16:2048
    f = Flatten y; y3 = Sub f k:1:f16:2048)";
  const weft::Context context;
  for (const bool is_from_onnx : {false, true}) {
    const auto results =
        model_in_halves(text, is_from_onnx).prepare(context).run({halves_of_three({1, 1, 1})});
    CHECK(results[0].desc().dtype() == weft::DType::f16);
    CHECK(values(results[0]) == Values{2048});
    CHECK(values(results[1]) == Values{1});
    CHECK(values(results[2]) == Values{0});
  }
}

TEST_CASE("What a loop carries is widened, though its type is not known at load", "[model]") {
  const std::string text = R"(
    graph step i c v -> c u; u = Conv v w:1x1x1:f16:2; end
    y = Loop m::i64:3 _ x:1x1x2:f16 body=&step)";
  const weft::Context context;
  auto session = model_in_halves(text, true).prepare(context);
  CHECK(values(session.run({halves_of_three({1, 1, 2})})[0]) == Values{24, 24});
}

TEST_CASE("A user's kernel for f16 is not passed over", "[model]") {
  weft::Context context;
  context.registry().add(
      weft::conv_operator(),
      {.name = "conv.f16.mine",
       .declines = [](const weft::Problem& problem) -> const char* {
         return problem.input(0).dtype() == weft::DType::f16 ? nullptr : "it takes f16 only";
       },
       .run =
           [](const weft::Call& call) noexcept {
             *call.output_data<weft::Float16>(0) = weft::Float16{7.0F};
             return weft::RunStatus{};
           }});
  const std::string text = "y = Conv x:1x1x1:f16 w:1x1x1:f16";
  for (const weft::Model& model :
       {model_in_halves(text, false), model_in_halves(text, true, {.context = &context})}) {
    CHECK(values(model.prepare(context).run({halves_of_three({1, 1, 1})})[0]) == Values{7});
  }
}
