// What the operators of optimised transformers come to, once the passes have run.
#include <string>

#include "text_model.hpp"

TEST_CASE("An optimised transformer's layer has no steps but its arithmetic", "[model]") {
  const auto steps = [](const std::string& text) {
    weft::Context context;
    return steps_of(text_model(text, {2, 3, 8}).prepare(context));
  };
  CHECK(steps("y = com.microsoft/Attention x w:8x24 b:24 num_heads=2") ==
        "matmul matmul matmul attention");
  CHECK(steps("y = com.microsoft/Attention x w:8x24 b:24 _ x2:2x2x2x5x4 num_heads=2") ==
        "matmul matmul matmul attention");
  CHECK(steps("a = MatMul x w:8x8; y = SkipLayerNormalization a x g:8 h:8 b:8") ==
        "matmul layer_norm");
  CHECK(steps("a = MatMul x w:8x8; y = FastGelu a b:8") == "matmul");
}
