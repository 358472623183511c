// Convolution by its definition, for groups with too few channels to make a matrix product of.
//
//   depthwise   one input channel in each group; a work-item for each output
//   direct      few filters in each group; a work-group stages its input in local memory
#pragma once

#include <weft/backends/gpu/conv/operands.hpp>

namespace weft::detail::gpu {

/// Nothing is staged: neighbouring work-items find the pixels that they share in the cache.
inline constexpr std::string_view depthwise_code = R"(
KERNEL(convolve, GROUP_SIZE) {
  if (ITEM < OUTPUTS) {
    const Position output = nth_output(GIVEN, ITEM);
    const Index group = output.channel / FILTERS;
    Sum sum = {0};
    for (Index i = 0; i < TAPS; ++i) {
      const Position tap = TAP_AT(i);
      ADD_PRODUCT(sum, i, pixel_or_zero(GIVEN, input_under(GIVEN, output, tap, group)),
                  WEIGHT(group, output.channel % FILTERS, 0, tap));
    }
    store_output(GIVEN, output, TOTAL_OF(sum));
  }
}
)";

inline const char* unless_depthwise(const ConvShape& shape) {
  return shape.w.input.size == 1 ? nullptr : "a group has more than one input channel";
}

inline void describe_depthwise(const Problem& problem, ProgramBuilder& program) {
  add_conv_operands(program);
  program.add(depthwise_code);
  program.launch("convolve", problem.output(0).count(), program.group_size());
}

/// A work-group computes 16 x 16 output pixels for ITEM_FILTERS filters, one pixel in each item.
/// The input under all those windows is a patch. As many channels' patches as fit are staged at a
/// time.
inline constexpr std::string_view direct_conv_code = R"(
#define PATCH_ROWS (15 * WINDOW_STRIDE_1 + SPAN_1)
#define PATCH_COLUMNS (15 * WINDOW_STRIDE_2 + SPAN_2)
#define PATCH (PATCH_ROWS * PATCH_COLUMNS)

// An item's n-th filter. Past the last it repeats that one, and the result is dropped.
#define FILTER(n) min(first_filter + (n), FILTERS - 1)

KERNEL(convolve, 256) {
  __local Real patches[PATCH_ROOM];
  const Index filter_blocks = DIVIDE_UP(FILTERS, ITEM_FILTERS);
  const Index first_filter = GROUP % filter_blocks * ITEM_FILTERS;
  const Index group = GROUP / filter_blocks % GROUPS;
  Position corner = position_in(GROUP / filter_blocks / GROUPS, 0, Y_SIZE_0,
                                DIVIDE_UP(Y_SIZE_1, 16), DIVIDE_UP(Y_SIZE_2, 16));
  corner.at[1] *= 16;
  corner.at[2] *= 16;
  const int row = ITEM_IN_GROUP / 16, column = ITEM_IN_GROUP % 16;
  Real totals[ITEM_FILTERS] = {0};
  for (Index first = 0; first < INPUTS; first += PATCH_ROOM / PATCH) {
    const int inputs = min(PATCH_ROOM / PATCH, INPUTS - first);
    for (int i = ITEM_IN_GROUP; i < inputs * PATCH; i += 256) {
      Position position = input_under(GIVEN, corner, TAP_AT(0), group * INPUTS + first + i / PATCH);
      position.at[1] += i % PATCH / PATCH_COLUMNS;
      position.at[2] += i % PATCH_COLUMNS;
      patches[i] = pixel_or_zero(GIVEN, position);
    }
    BARRIER;
    Real accumulators[ITEM_FILTERS] = {0};
    for (int input = 0; input < inputs; ++input) {
      for (Index i = 0; i < TAPS; ++i) {
        const Position tap = TAP_AT(i);
        const Real x = patches[input * PATCH + (row * WINDOW_STRIDE_1 + tap.at[1] * DILATION_1) * PATCH_COLUMNS +
                               column * WINDOW_STRIDE_2 + tap.at[2] * DILATION_2];
        UNROLL for (int n = 0; n < ITEM_FILTERS; ++n) {
          if (n < FILTERS) {
            accumulators[n] = fma(x, WEIGHT(group, FILTER(n), first + input, tap), accumulators[n]);
          }
        }
      }
    }
    UNROLL for (int n = 0; n < ITEM_FILTERS; ++n) {
      totals[n] += accumulators[n];
    }
    BARRIER;
  }
  UNROLL for (int n = 0; n < ITEM_FILTERS; ++n) {
    const Position output = {corner.image, group * FILTERS + first_filter + n,
                             {corner.at[0], corner.at[1] + row, corner.at[2] + column}};
    if (first_filter + n < FILTERS && IS_IN(Y, output)) {
      store_output(GIVEN, output, totals[n]);
    }
  }
}
)";

/// In floats: half the local memory that OpenCL promises.
inline constexpr Index patch_room = 4096;

/// The accumulators of one work-item.
inline constexpr Index item_filters = 8;

inline const char* unless_patch_fits(const ConvShape& shape) {
  const Index rows = shape.rows().reach(16);
  const bool fits = shape.slices().taps == 1 && rows <= patch_room &&
                    shape.columns().reach(16) <= patch_room / rows;
  return fits ? nullptr : "the kernel has three dimensions, or reaches too far for local memory";
}

inline const char* unless_few_filters(const ConvShape& shape) {
  return shape.w.output.size <= 2 * item_filters ? nullptr
                                                 : "a group has filters enough for a product";
}

inline void describe_direct_conv(const Problem& /*problem*/, ProgramBuilder& program) {
  const ConvShape shape = add_conv_operands(program);
  const Image& y = shape.y;
  program.define("PATCH_ROOM", {patch_room});
  program.define("ITEM_FILTERS", {item_filters});
  program.add(direct_conv_code);
  const Index pixels =
      y.batch.size * y.slice().size * round_up(y.row().size, 16) * round_up(y.column().size, 16);
  const Index filter_blocks = shape.w.group.size * divide_up(shape.w.output.size, item_filters);
  program.launch("convolve", pixels * filter_blocks);
}

}  // namespace weft::detail::gpu
