// Weights in blocks: quantising them, what products promise, their packed form, and refusals.
#include <cmath>
#include <cstdint>
#include <cstring>

#include <weft/operators.hpp>

#include "../../backends/held_weights.hpp"
#include "kernels.hpp"
#include "samples.hpp"

namespace blocks {

Floats random_matrix(Index rows, Index columns, float centre = 0) {
  Random random{static_cast<unsigned>(rows + columns)};
  Floats matrix({rows, columns});
  for (float& value : matrix) {
    value = centre + random.real();
  }
  return matrix;
}

Floats as_reals(const weft::QuantizedWeights& w) {
  Floats reals({w.rows(), w.depth()});
  weft::dequantize_weights(w, reals);
  return reals;
}

/// The kernel's packed form stands in for the weights, and gives them back.
void check_round_trip(const weft::Operator& op, const weft::Kernel& kernel, const Sample& sample,
                      std::size_t& packed_bytes) {
  TallyingAllocator memory;
  const auto constant = weft::detail::copy_constant(sample.inputs[1], &memory);
  const weft::Context context;
  weft::detail::PlannedCall step{context, op, sample.attributes};
  std::ranges::copy(sample.inputs, step.call().inputs.begin());
  step.call().outputs[0] = sample.outputs[0];
  step.set_constant(1, constant);
  if (weft::detail::reason_against(kernel, step.call()) != nullptr) {
    return;
  }
  step.plan(kernel);
  if (step.call().packed != nullptr) {
    CHECK(constant->operand().data == nullptr);
    CHECK(same_bits({constant->plain(step.call()), constant->operand().desc}, sample.inputs[1]));
    packed_bytes += kernel.packing->bytes(step.call());
  }
}

}  // namespace blocks

TEST_CASE("Quantised weights are within a step of the reals, for every width and granularity",
          "[ops]") {
  using enum weft::Granularity;
  for (int bits = 2; bits <= 8; ++bits) {
    for (const weft::Granularity granularity : {tensor, channel, block}) {
      for (const bool zero_points : {false, true}) {
        CAPTURE(bits, static_cast<int>(granularity), zero_points);
        const Floats w = blocks::random_matrix(5, 70, zero_points ? 1 : 0);
        const auto type = bits % 2 == 0 ? weft::DType::f32 : weft::DType::f16;
        const Floats back =
            blocks::as_reals(weft::quantize_weights(w, {bits, granularity, 16, zero_points, type}));
        // The weights span 2. Without a zero point, one end may be a whole step past the last
        // level.
        const double step = 2.0 / ((1 << bits) - (zero_points ? 1 : 0));
        check_close(back, w, {.atol = (zero_points ? 0.5 : 1) * step * 1.01 + (bits % 2) * 1e-3});
        CHECK_FALSE(same_bits(back, w));
      }
    }
  }
}

TEST_CASE("Finer scales keep small weights that a coarser one rounds away", "[ops]") {
  Floats w = filled({2, 32}, 0.25F);
  w(0, 0) = 64;
  const auto last_of_rows = [&](weft::Granularity granularity) {
    const Floats back =
        blocks::as_reals(weft::quantize_weights(w, {.granularity = granularity, .block_size = 16}));
    return Values{back(0, 31), back(1, 31)};
  };
  CHECK(last_of_rows(weft::Granularity::tensor) == Values{0, 0});
  CHECK(last_of_rows(weft::Granularity::channel) == Values{0, 0.25});
  CHECK(last_of_rows(weft::Granularity::block) == Values{0.25, 0.25});
  CHECK(values(blocks::as_reals(weft::quantize_weights(Floats({1, 3})))) == Values{0, 0, 0});
}

TEST_CASE("Int8 activations are rounded as defined, and FP32 ones are not", "[ops]") {
  Floats a({1, 64});
  a(0, 0) = 127;
  a(0, 1) = 2.5F;    // A tie, on levels that are 1 apart.
  a(0, 40) = 0.25F;  // The largest of another run.
  const weft::QuantizedWeights w = weft::quantize_weights(filled({1, 64}, 1));
  for (const auto activations : {weft::BlockActivations::int8, weft::BlockActivations::fp32}) {
    for_each_kernel(weft::block_matmul_operator(), [&](const weft::Context& context) {
      Floats y({1, 1});
      weft::block_matmul(context, a, w, y, {activations});
      check_close(y,
                  Floats({1, 1}, {activations == weft::BlockActivations::int8 ? 129.25F : 129.75F}),
                  {.rtol = 1e-6});
    });
  }
}

TEST_CASE("With int8 activations a row has the same bits alone and among many, and keeps its NaN",
          "[ops]") {
  const weft::Context context;
  for (const bool zero_points : {false, true}) {
    const auto w = weft::pack_block_matmul(
        context, weft::quantize_weights(blocks::random_matrix(70, 300),
                                        {.bits = 5, .zero_points = zero_points}));
    Floats a = blocks::random_matrix(9, 300);
    a(3, 299) = NAN;
    a(5, 7) = -INFINITY;
    Floats all({9, 70});
    weft::plan_block_matmul(context, a.desc(), w).run(a, all);
    for (Index row = 0; row < 9; ++row) {
      const weft::TensorView<float> one{&a(row, 0), {1, 300}};
      Floats alone({1, 70});
      weft::plan_block_matmul(context, one.desc(), w).run(one, alone);
      const auto nans = std::ranges::count_if(alone, [](float value) { return std::isnan(value); });
      CHECK(nans == (row == 3 || row == 5 ? 70 : 0));
      check_close(alone, weft::TensorView<float>{&all(row, 0), {1, 70}});
    }
  }
}

TEST_CASE("Packed blocks and bytes are their weights' only copy, and come back exactly", "[ops]") {
  for (const weft::Operator& op : {weft::block_matmul_operator(), weft::quantized_conv_operator(),
                                   weft::quantized_matmul_operator()}) {
    for (const weft::Kernel& kernel : runnable_kernels(op)) {
      CAPTURE(kernel.name);
      std::size_t packed_bytes = 0;
      for (unsigned seed = 0; kernel.packing != nullptr && seed < 64; ++seed) {
        Sample sample{seed, false};
        sample_maker(op).make(sample);
        blocks::check_round_trip(op, kernel, sample, packed_bytes);
      }
      CHECK((packed_bytes > 0) == (kernel.packing != nullptr));
    }
  }
}

TEST_CASE("Whole panels of blocks are packed into as many bytes as they came in", "[ops]") {
  for (const auto& layout : weft::detail::gguf_layouts) {
    const weft::Tensor<std::uint8_t> bytes({128, layout.row_bytes(512)});
    const auto w = weft::QuantizedWeights::from_gguf("w", layout.name, {128, 512}, bytes);
    TallyingAllocator memory;
    const weft::Context context{{.allocator = &memory}};
    const weft::PackedBlockWeights packed = weft::pack_block_matmul(context, w);
    CHECK(memory.held == static_cast<std::size_t>(bytes.count()));
  }
}

TEST_CASE("Bad quantised weights are refused by the tensor's name", "[ops]") {
  weft::Tensor<std::uint8_t> bytes({2, 2 * 18});
  const auto open = [&](const char* type, const weft::Shape& shape) {
    return weft::QuantizedWeights::from_gguf("blk.0.ffn", type, shape, bytes);
  };
  const weft::QuantizedWeights w = open("Q4_0", {2, 64});
  CHECK_REFUSED("tensor \"blk.0.ffn\": its type is \"IQ1_S\"; weft has Q4_0",
                open("IQ1_S", {2, 64}));
  CHECK_REFUSED("tensor \"blk.0.ffn\": it is u8[2, 36], but [2, 64] in its format takes u8[2, 68]",
                open("Q8_0", {2, 64}));
  CHECK_REFUSED("a row of 50 weights is no whole number of the blocks of gguf:q4_0",
                open("Q4_0", {2, 50}));

  Floats y({1, 2});
  CHECK_REFUSED("a is f32[1, 63], but must be f32, with rows of 64",
                weft::block_matmul(Floats({1, 63}), w, y));
  Floats row({1, 64});
  CHECK_REFUSED("indices[0] is 2, but w has 2 rows",
                weft::block_gather(w, weft::Tensor<std::int64_t>({1}, {2}), row));

  bytes(1, 18 + 1) = 0x7C;  // Infinity, as an f16.
  CHECK_REFUSED("tensor \"blk.0.ffn\": block 1 of row 1 is damaged", open("Q4_0", {2, 64}));

  CHECK_REFUSED("w[0, 1] is not finite", weft::quantize_weights(Floats({1, 2}, {0, NAN})));
  CHECK_REFUSED("bits is 9", weft::quantize_weights(y, {.bits = 9}));
  CHECK_REFUSED("block_size is 24", weft::quantize_weights(y, {.block_size = 24}));
  CHECK_REFUSED("too large for scales of f16",
                weft::quantize_weights(filled({1, 2}, 1e9F), {.scale_type = weft::DType::f16}));
}
