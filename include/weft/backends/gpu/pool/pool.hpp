// Max pooling and average pooling, with a work-item for each output. The loops are clipped to the
// image beforehand, so a window costs nothing for the part of it that is padding.
#pragma once

#include <vector>

#include <weft/backends/gpu/conv/images.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/pool/pool.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view pool_code = R"(
// The range of taps along an axis that fall in [low, high), if tap 0 falls on `first`.
INLINE long2 taps_within(long first, long low, long high, long taps, long dilation) {
  return min(DIVIDE_UP(max((long2)(low, high) - first, 0L), dilation), taps);
}
#define INSIDE(axis) taps_within(corner.at[axis], 0, X_SIZE_##axis, TAPS_##axis, DILATION_##axis)
#define PADDED(axis) \
  taps_within(corner.at[axis], -PAD_##axis, PADDED_##axis - PAD_##axis, TAPS_##axis, DILATION_##axis)
#define COUNT(taps) (Real)(taps.y - taps.x)
#define FOR_TAPS(axis) for (tap.at[axis] = INSIDE(axis).x; tap.at[axis] < INSIDE(axis).y; ++tap.at[axis])

KERNEL(pool, GROUP_SIZE) {
  if (ITEM >= OUTPUTS) {
    return;
  }
  Position tap = {0};
  const Position output = nth_output(GIVEN, ITEM), corner = input_under(GIVEN, output, tap, 0);
  Sum sum = {0};
  Real largest = LOWEST;
  Index count = 0, argmax = -1;
  FOR_TAPS(0) FOR_TAPS(1) FOR_TAPS(2) {
    const Position p = input_under(GIVEN, output, tap, output.channel);
    const Real x = X(OFFSET(X, p));
    ADD_PRODUCT(sum, count, x, 1);
    ++count;
    // The first of equal values wins, and so does the first NaN.
    if (argmax < 0 || (!isnan(largest) && !(x <= largest))) {
      largest = x;
      argmax = COLUMN_MAJOR ? (p.at[2] * X_SIZE_1 + p.at[1]) * X_SIZE_0 + p.at[0]
                            : (p.at[0] * X_SIZE_1 + p.at[1]) * X_SIZE_2 + p.at[2];
    }
  }
  const Real divisor = COUNTS_PADDING ? COUNT(PADDED(0)) * COUNT(PADDED(1)) * COUNT(PADDED(2)) : count;
  SET_Y(OFFSET(Y, output), IS_MAX ? largest : TOTAL_OF(sum) / divisor);
#if IS_MAX
  if (HAS_INDICES) {
    const Index plane = output.image * Y_CHANNELS + output.channel;
    SET_INDICES(OFFSET(INDICES, output), argmax < 0 ? -1 : plane * X_SIZE_0 * X_SIZE_1 * X_SIZE_2 + argmax);
  }
#endif
}
)";

template <bool is_max>
void describe_pool(const Problem& problem, ProgramBuilder& program) {
  const PoolShape shape{problem};
  const TensorDesc& x = problem.input(0);
  add_windows(program, shape.x, {problem.output(0), x.layout()}, shape.windows);
  if (is_max) {
    program.output("INDICES", 1);
    add_image(program, "INDICES", {problem.output(1), x.layout()});
  }
  program.define("IS_MAX", {is_max});
  program.number("COUNTS_PADDING", shape.count_padding);
  program.number("COLUMN_MAJOR", problem.attributes<PoolAttributes>().column_major_indices);
  program.real("LOWEST",
               is_floating(x.dtype()) ? -HUGE_VAL : static_cast<double>(lowest_of(x.dtype())));
  program.add(pool_code);
  program.launch("pool", problem.output(0).count(), program.group_size());
}

inline std::vector<Recipes> pool_recipes() {
  return {{&max_pool_contract, {{"max_pool.any.windows.gpu", describe_pool<true>}}},
          {&average_pool_contract, {{"average_pool.any.windows.gpu", describe_pool<false>}}}};
}

}  // namespace weft::detail::gpu
