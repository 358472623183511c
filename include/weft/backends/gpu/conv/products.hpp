// Convolution as a matrix product for each group of channels:
//
//   y[filter, pixel] = sum over k of w[filter, k] * windows[k, pixel]
//
// where k counts the input channels and the taps, and column `pixel` of `windows` holds all that
// lies under that pixel's window. The kernels differ in where that matrix comes from.
//
//   im2col          a first launch writes it out
//   implicit GEMM   it is never stored: each element is looked up in x as the product fetches it
//   pointwise       for a 1x1 kernel without padding, x is that matrix already
//   transposed      implicit GEMM, with a product for each phase of the stride
#pragma once

#include <weft/backends/gpu/conv/operands.hpp>
#include <weft/backends/gpu/gemm/product.hpp>

namespace weft::detail::gpu {

/// k follows x's memory: it counts the input channels fastest if they are last, and else the taps.
inline constexpr std::string_view window_code = R"(
INLINE Real window_at(OPERANDS, Index group, Index pixel, Index k) {
  const Index input = X_CHANNEL == 1 ? k % INPUTS : k / TAPS;
  const Index tap = X_CHANNEL == 1 ? k / INPUTS : k % TAPS;
  return pixel_or_zero(GIVEN, input_under(GIVEN, OUTPUT_AT(pixel, 0), TAP_AT(tap), group * INPUTS + input));
}

INLINE void epilogue(OPERANDS, Index group, Index filter, Index pixel, Real sum) {
  store_output(GIVEN, OUTPUT_AT(pixel, group * FILTERS + filter), sum);
}
)";

inline constexpr std::string_view im2col_code = R"(
KERNEL(write_windows, GROUP_SIZE) {
  const Index pixels = IMAGES * Y_AREA, line = ITEM / pixels;
  if (line < GROUPS * INPUTS * TAPS) {
    SET_WINDOWS(ITEM, window_at(GIVEN, line / (INPUTS * TAPS), ITEM % pixels, line % (INPUTS * TAPS)));
  }
}
)";

/// With a stride of s, an output of a transposed convolution meets only every s-th tap. Along an
/// axis, write output o as o + PAD = q * PHASES + phase: it meets the taps phase + t * PHASES. So
/// the outputs of one phase make a dense product over their own taps, with no work spent on zeros.
/// The product's batch counts the groups and, within each, the phases.
inline constexpr std::string_view transposed_code = R"(
#define ALL_PHASES (PHASES_0 * PHASES_1 * PHASES_2)
#define PHASE_TAPS (PHASE_TAPS_0 * PHASE_TAPS_1 * PHASE_TAPS_2)
#define PHASE_OF(batch) position_in((batch) % ALL_PHASES, 0, PHASES_0, PHASES_1, PHASES_2)
#define EACH_AXIS(f) {f(0), f(1), f(2)}

// The tap that depth k stands for, with the input channel as its channel. It may be past the last.
INLINE Position tap_of(OPERANDS, Index batch, Index k) {
  const Position phase = PHASE_OF(batch);
  const Position t = position_in(k % PHASE_TAPS, 0, PHASE_TAPS_0, PHASE_TAPS_1, PHASE_TAPS_2);
#define TAP(axis) (phase.at[axis] + t.at[axis] * PHASES_##axis)
  const Position tap = {0, k / PHASE_TAPS, EACH_AXIS(TAP)};
  return tap;
}
#define EXISTS(tap) (tap.at[0] < TAPS_0 && tap.at[1] < TAPS_1 && tap.at[2] < TAPS_2)

INLINE Position output_of(OPERANDS, Index batch, Index pixel, Index filter) {
  const Position phase = PHASE_OF(batch), q = position_in(pixel, 0, PIXELS_0, PIXELS_1, PIXELS_2);
#define OUTPUT(axis) (q.at[axis] * PHASES_##axis + phase.at[axis] - PAD_##axis % PHASES_##axis)
  const Position output = {q.image, batch / ALL_PHASES * FILTERS + filter, EACH_AXIS(OUTPUT)};
  return output;
}

INLINE Real A_AT(OPERANDS, Index batch, Index filter, Index k) {
  const Position tap = tap_of(GIVEN, batch, k);
  return EXISTS(tap) ? WEIGHT(batch / ALL_PHASES, filter, tap.channel, tap) : 0;
}

INLINE Real B_AT(OPERANDS, Index batch, Index pixel, Index k) {
  const Position tap = tap_of(GIVEN, batch, k), output = output_of(GIVEN, batch, pixel, 0);
  // An output that falls between two inputs reads from -1, which is padding.
#define DISTANCE(axis) (output.at[axis] + PAD_##axis - tap.at[axis] * DILATION_##axis)
#define INPUT(axis) (DISTANCE(axis) % WINDOW_STRIDE_##axis == 0 ? DISTANCE(axis) / WINDOW_STRIDE_##axis : -1)
  const Position position = {output.image, batch / ALL_PHASES * INPUTS + tap.channel, EACH_AXIS(INPUT)};
  return EXISTS(tap) ? pixel_or_zero(GIVEN, position) : 0;
}

INLINE void epilogue(OPERANDS, Index batch, Index filter, Index pixel, Real sum) {
  const Position output = output_of(GIVEN, batch, pixel, filter);
  if (IS_IN(Y, output)) {
    store_output(GIVEN, output, sum);
  }
}
)";

/// Makes the filters factor A, with their depth in the order of window_at(), and adds the epilogue.
inline ProductSize add_filters(ProgramBuilder& program, const ConvShape& shape) {
  const Filters& w = shape.w;
  const bool inputs_last = shape.x.channel.stride == 1;
  Loop<1> depth = strided(inputs_last ? 1 : w.input.size, w.input.stride);
  for (const Extent taps : w.along) {
    depth.add(taps.size, {taps.stride});
  }
  depth.add(inputs_last ? w.input.size : 1, {w.input.stride});
  add_factor(program, "A", "W", strided(w.group.size, w.group.stride),
             strided(w.output.size, w.output.stride), depth);
  program.add(window_code);
  return {w.group.size, w.output.size, pixels_of(shape.y), depth.count()};
}

inline void describe_implicit_gemm(const Problem& /*problem*/, ProgramBuilder& program) {
  const ConvShape shape = add_conv_operands(program);
  add_computed_factor(program, "B", shape.x.channel.stride == 1);
  program.define("B_AT", {"window_at"});
  add_best_product(program, add_filters(program, shape));
}

inline const char* unless_pointwise(const ConvShape& shape) {
  for (int axis = 0; axis < 3; ++axis) {
    if (shape.windows[axis].taps != 1 ||
        shape.windows[axis].padded_size != shape.x.along[axis].size) {
      return "the kernel is not 1x1 without padding";
    }
  }
  return nullptr;
}

inline void describe_pointwise(const Problem& /*problem*/, ProgramBuilder& program) {
  const ConvShape shape = add_conv_operands(program);
  const Image& x = shape.x;
  Loop<1> pixels = strided(x.batch.size, x.batch.stride);
  for (int axis = 0; axis < 3; ++axis) {
    pixels.add(shape.y.along[axis].size, {x.along[axis].stride * shape.windows[axis].stride});
  }
  add_factor(program, "B", "X", strided(shape.w.group.size, shape.w.input.size * x.channel.stride),
             pixels, strided(shape.w.input.size, x.channel.stride));
  add_best_product(program, add_filters(program, shape));
}

inline void describe_im2col(const Problem& /*problem*/, ProgramBuilder& program) {
  const ProductSize size = add_filters(program, add_conv_operands(program));
  program.scratch("WINDOWS", DType::f32, {size.batch, size.depth, size.columns});
  program.add(im2col_code);
  program.launch("write_windows", size.batch * size.depth * size.columns, program.group_size());
  add_factor(program, "B", "WINDOWS", strided(size.batch, size.depth * size.columns),
             strided(size.columns, 1), strided(size.depth, size.columns));
  add_best_product(program, size);
}

inline void describe_transposed(const Problem& /*problem*/, ProgramBuilder& program) {
  const ConvShape shape = add_conv_operands(program, true);
  ProductSize size{shape.w.group.size, shape.w.output.size, shape.y.batch.size, shape.w.input.size};
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = shape.windows[axis];
    const Index outputs = shape.y.along[axis].size;
    const Index phases = window.dilation == 1 && window.stride <= outputs ? window.stride : 1;
    const Index pixels = divide_up(outputs + window.pad_before % phases, phases);
    program.number(join({"PHASES_", axis}), phases);
    program.number(join({"PHASE_TAPS_", axis}), divide_up(window.taps, phases));
    program.number(join({"PIXELS_", axis}), pixels);
    // The code does not use this one. It makes Index wide enough for every position.
    program.number(join({"REACH_", axis}), window.pad_before + outputs + window.span());
    size.batch *= phases;
    size.columns *= pixels;
    size.depth *= divide_up(window.taps, phases);
  }
  add_computed_factor(program, "A", true);
  add_computed_factor(program, "B", false);
  program.add(transposed_code);
  add_best_product(program, size);
}

}  // namespace weft::detail::gpu
