// Reads quantised weights from their blocks, as they are stored. It is WeightRow, of
// ops/quantize/weight_format.hpp, in OpenCL C.
#pragma once

#include <string>

#include <weft/backends/gpu/recipe.hpp>
#include <weft/ops/quantize/weight_format.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view weights_code = R"(
// `block` is the offset of a block's first byte.
#define BYTE(at) ((int)*W_ADDRESS(block + (at) * W_STEP))
#define FIELD(at, i, bits, run) \
  (BYTE((at) + (i) / (run) / (8 / (bits)) * (run) + (i) % (run)) >> ((i) / (run) % (8 / (bits)) * (bits)) & ((1 << (bits)) - 1))
#define FLOAT_AT(at) as_float(BYTE(at) | BYTE((at) + 1) << 8 | BYTE((at) + 2) << 16 | (uint)BYTE((at) + 3) << 24)
#define HALF_AT(at) half_from(BYTE(at) | BYTE((at) + 1) << 8)

INLINE float half_from(ushort bits) {
  return vload_half(0, (const half*)&bits);
}

// A run of weights that share a scale. Each is (its code - zero_point) * scale + offset.
typedef struct {
  Index block;
  int first;  // Its place in the block.
  float scale, offset, zero_point;
} Run;

// The scale (0) or the minimum (1) of the 32 weights from i on, in Q4_K and Q5_K.
INLINE int six_bits(OPERANDS, Index block, int i, int which) {
  const int part = i / 32, shared = BYTE(4 + 4 * which + part % 4);
  return part < 4 ? shared & 63 : FIELD(12, 4 * which + part % 4, 4, 4) + 16 * (shared >> 6);
}

// The run from depth k on, in a row of w.
INLINE Run run_at(OPERANDS, Index row, Index k) {
  const Index block = row * W_ROW + k / BLOCK_ELEMENTS * BLOCK_BYTES * W_STEP;
  const int i = k % BLOCK_ELEMENTS;
  Run run = {block, i, 0, -0.0f, ZERO_CODE};
#if IS_Q6_K
  run.scale = HALF_AT(208) * (char)BYTE(192 + i / 16);
#elif HAS_SIX_BIT_SCALES
  run.scale = HALF_AT(0) * six_bits(GIVEN, block, i, 0);
  run.offset = -HALF_AT(2) * six_bits(GIVEN, block, i, 1);
#else
  run.scale = SCALE_BYTES == 2 ? HALF_AT(0) : FLOAT_AT(0);
  run.offset = HAS_OFFSET ? HALF_AT(2) : run.offset;
  run.zero_point = ZERO_POINT_BYTES == 0 ? ZERO_CODE : ZERO_POINT_BYTES == 1 ? BYTE(SCALE_BYTES) : FLOAT_AT(SCALE_BYTES);
#endif
  return run;
}

INLINE float weight_in(OPERANDS, Run run, int nth) {
  const Index block = run.block;
  const int i = run.first + nth;
  int code = FIELD(LOW_AT, i, LOW_BITS, LOW_RUN) ^ CODE_FLIP;
#if HIGH_BITS > 0
  code += 16 * FIELD(HIGH_AT, i, HIGH_BITS, HIGH_RUN);
#endif
  return fma(code - run.zero_point, run.scale, run.offset);
}
)";

/// Gives the code the second input as W, with run_at() and weight_in(). A scale holds for RUN
/// weights.
inline void add_block_weights(ProgramBuilder& program, const WeightFormat& format) {
  using enum WeightEncoding;
  const BlockLayout layout = layout_of(format);
  const bool is_linear = format.encoding == linear;
  program.input("W", 1);
  program.number("W_ROW", program.problem().input(1).stride(0));
  program.number("W_STEP", program.problem().input(1).stride(1));
  program.define("BLOCK_ELEMENTS", {layout.elements});
  program.define("BLOCK_BYTES", {layout.bytes});
  program.define("RUN", {layout.group});
  for (const auto& [name, field] : {std::pair{"LOW", layout.low}, {"HIGH", layout.high}}) {
    program.define(join({name, "_AT"}), {field.at});
    program.define(join({name, "_BITS"}), {field.bits});
    program.define(join({name, "_RUN"}), {field.run});
  }
  program.define("ZERO_CODE", {layout.zero});
  program.define("CODE_FLIP", {layout.are_signed ? 128 : 0});
  program.define("SCALE_BYTES", {is_linear ? size_of(format.scale_type) : 2});
  program.define("ZERO_POINT_BYTES", {is_linear ? size_of(format.zero_point_type) : 0});
  program.define("HAS_OFFSET", {layout.shift == Shift::offset});
  program.define("HAS_SIX_BIT_SCALES", {format.encoding == q4_k || format.encoding == q5_k});
  program.define("IS_Q6_K", {format.encoding == q6_k});
  program.add(weights_code);
}

}  // namespace weft::detail::gpu
