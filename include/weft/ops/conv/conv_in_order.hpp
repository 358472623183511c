// A convolution's sum in FP32, in the order of Precision::reproducible.
//
// The input channels are cut into blocks. A block is one chain of fused multiply-adds from 0, tap
// by tap and within each tap channel by channel, in which padding is 0. The blocks' sums are added
// in order. A transposed convolution takes only the taps that reach an output, from last to first.
#pragma once

#include <weft/maths/ordered_sum.hpp>
#include <weft/ops/conv/conv.hpp>

namespace weft::detail {

/// Cuts a sum over input channels and taps into blocks of about `kc` products, each with all the
/// taps of some channels. This gives the number of channels in each block but the last.
WEFT_INLINE Index inputs_per_block(Index inputs, Index taps, Index kc) {
  const Index blocks = larger(1, (inputs * taps + kc / 2 - 1) / kc);  // Rounded to the nearest.
  const Index each = larger(1, divide_up(inputs, blocks));
  return blocks > 1 && each > maths::virtual_lanes ? round_up(each, maths::virtual_lanes) : each;
}

namespace reference {

/// The taps of one output along one axis, and the positions in x that they see.
struct TapsOfOutput {
  Index count = 0;
  Index first_tap = 0;
  Index tap_step = 1;
  Index first_position = 0;
  Index position_step = 0;

  TapsOfOutput(const Window& window, Index output, bool transposed) {
    if (!transposed) {
      count = window.taps;
      first_position = window.source(output, 0);
      position_step = window.dilation;
      return;
    }
    for (Index tap = 0; tap < window.taps; ++tap) {
      if (const Index distance = output - window.source(0, tap); distance % window.stride == 0) {
        ++count;
        first_tap = tap;
        first_position = distance / window.stride;
      }
    }
    tap_step = -window.period();
    position_step = window.shift();
  }
};

/// For one output, from the first channel of its group and its own filter.
inline maths::Lane ordered_window_sum(const ConvShape& shape, bool transposed, const float* x,
                                      const float* w, const Index (&at)[3]) {
  const TapsOfOutput along[] = {{shape.windows[0], at[0], transposed},
                                {shape.windows[1], at[1], transposed},
                                {shape.windows[2], at[2], transposed}};
  const Index taps = along[0].count * along[1].count * along[2].count;
  const Index inputs = shape.w.input.size;
  const Index block_inputs = inputs_per_block(inputs, taps, maths::ordered_depth);
  maths::Lane total;
  for (Index first = 0; first < inputs; first += block_inputs) {
    maths::Lane block;
    for (Index tap = 0; tap < taps; ++tap) {
      const Index numbers[] = {tap / along[2].count / along[1].count,
                               tap / along[2].count % along[1].count, tap % along[2].count};
      bool is_inside = true;
      Index pixel = 0;
      Index weight = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const TapsOfOutput& of = along[axis];
        const Index position = of.first_position + numbers[axis] * of.position_step;
        is_inside = is_inside && position >= 0 && position < shape.x.along[axis].size;
        pixel += is_inside ? position * shape.x.along[axis].stride : 0;
        weight += (of.first_tap + numbers[axis] * of.tap_step) * shape.w.along[axis].stride;
      }
      for (Index input = first; input < smaller(inputs, first + block_inputs); ++input) {
        const maths::Lane value = is_inside ? x[pixel + input * shape.x.channel.stride] : 0;
        block = multiply_add(value, w[weight + input * shape.w.input.stride], block);
      }
    }
    total = first == 0 ? block : total + block;
  }
  return total;
}

}  // namespace reference
}  // namespace weft::detail
