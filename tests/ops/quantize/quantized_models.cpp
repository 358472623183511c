// The operators of quantised models that have only references: results known by hand, and refusals.
#include <algorithm>
#include <cstdint>

#include <weft/operators.hpp>
#include <weft/ops/quantize/family.hpp>

#include "kernels.hpp"

TEST_CASE("An integer convolution pads with the zero point", "[ops]") {
  const auto sums = [](const weft::InputView& x_zero_point) {
    weft::Tensor<std::int32_t> y({1, 1, 2});
    weft::call(weft::Context{}, "conv_integer",
               {weft::Tensor<std::uint8_t>({1, 1, 2}, {255, 0}),
                weft::Tensor<std::int8_t>({1, 1, 2}, {-128, 127}), x_zero_point},
               {y}, weft::ConvAttributes{.pads = {1, 0}});
    return values(y);
  };
  CHECK(sums(weft::Tensor<std::uint8_t>({1}, {5})) == Values{250 * 127, -250 * 128 - 5 * 127});
  CHECK_REFUSED("x_zero_point is i8[1]", sums(weft::Tensor<std::int8_t>({1})));
}

TEST_CASE("Packed blocks by hand", "[ops]") {
  weft::Tensor<std::uint8_t> block({18});
  std::ranges::fill(block, 0x99);
  block.data()[0] = 0x00;  // The scale is 2.
  block.data()[1] = 0x40;
  const auto unpacked = [&](const char* format, Index count) {
    Floats y({count});
    weft::call(weft::Context{}, "dequantize_packed", {block}, {y},
               weft::DequantizePackedAttributes{format, {count}});
    return values(y);
  };
  CHECK(unpacked("gguf:q4_0", 32) == Values(32, 2));
  CHECK_REFUSED("whole blocks of 32", unpacked("gguf:q4_0", 16));
  CHECK_REFUSED("x is u8[18], but [64] in gguf:q4_0 is u8[36]", unpacked("gguf:q4_0", 64));
  CHECK_REFUSED("format is \"gguf:iq1_s\"; weft has", unpacked("gguf:iq1_s", 256));
}
