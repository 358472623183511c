// A weight is held once: as it was given, or in a packed form that can give it back.
#include <string_view>

#include <weft/conv.hpp>
#include <weft/matmul.hpp>

#include "../backends/held_weights.hpp"

TEST_CASE("A convolution's packed filters are their only copy, and give them back exactly",
          "[registry]") {
  struct Layer {
    const char* algorithm;
    weft::Shape w;
    weft::ConvAttributes attributes;
    double most_extra;
    bool is_transposed = false;
  };
  const Layer layers[] = {{"winograd_4x4", {37, 45, 3, 3}, {}, 0.3},
                          {"winograd_4x4", {70, 9, 3, 3}, {.groups = 2}, 0.3},
                          {"winograd_4x4", {37, 45, 3, 3}, {.strides = {2, 2}}, 0.1},
                          {"winograd_4x4", {37, 45, 2, 2}, {}, 0.1},
                          {"winograd_2x2", {37, 45, 3, 3}, {}, 0.3},
                          {"winograd_2x2", {19, 21, 5, 5}, {}, 0.35},
                          {"winograd_4x4", {19, 21, 5, 5}, {}, 0.35},
                          {"winograd_3x3", {19, 21, 7, 7}, {.strides = {2, 2}}, 0.35},
                          {"winograd_1x6", {19, 21, 1, 11}, {}, 0.35},
                          {"winograd_4x4", {21, 19, 3, 3}, {}, 0.3, true},
                          {"winograd_4x4", {21, 19, 6, 6}, {.strides = {2, 2}}, 0.3, true},
                          {"winograd_lean", {37, 45, 3, 3}, {}, 0},
                          {"im2col", {37, 45, 3, 3}, {}, 0}};
  for (const Layer& layer : layers) {
    const weft::Operator op =
        layer.is_transposed ? weft::conv_transpose_operator() : weft::conv_operator();
    const Index channels = layer.is_transposed ? layer.w[0] : layer.w[1] * layer.attributes.groups;
    const std::string name = weft::detail::join({".", layer.algorithm, "."});
    int checked = 0;
    for (const weft::Kernel& kernel : op.kernels) {
      if (kernel.unavailable == nullptr &&
          std::string_view{kernel.name}.find(name) != std::string_view::npos) {
        check_held_once(op, kernel, layer.attributes, {weft::DType::f32, {1, channels, 12, 12}},
                        {weft::DType::f32, layer.w}, layer.most_extra);
        ++checked;
      }
    }
    CHECK((checked > 0 || weft::processor_isa() == weft::Isa::portable));
  }
}

TEST_CASE("Weights that were packed ahead make way for the form that is used", "[registry]") {
  // It only copies, and says so.
  static constexpr weft::Packing copying{
      .input = 1,
      .bytes = [](const weft::Problem& problem) -> weft::ByteCount {
        return problem.input(1).bytes();
      },
      .pack =
          [](const weft::Problem& problem, void* to) {
            std::memcpy(to, problem.input_data<void>(1), problem.input(1).bytes());
          },
      .only_moves = true};
  TallyingAllocator memory;
  const weft::Context context{{.allocator = &memory}};
  const Floats b = Random{1}.tensor({64, 64});
  const weft::MatmulWeights weights = weft::pack_matmul(context, b);
  const weft::MatmulAttributes attributes;
  weft::detail::Operand inputs[] = {{}, weights.constant()->operand()};
  const void* packed = weights.constant()->packed(copying, {inputs, {}, &attributes});
  CHECK(same_bits({packed, b.desc()}, b));
  CHECK(memory.held == static_cast<std::size_t>(b.desc().bytes()));
}
