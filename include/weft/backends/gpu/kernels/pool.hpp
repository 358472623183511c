// Pooling, with a work-item for each output.
#pragma once

#include <vector>

#include <weft/backends/gpu/kernels/images.hpp>
#include <weft/ops/definition.hpp>
#include <weft/ops/pool.hpp>

namespace weft::detail::gpu {

/// Each row of taps is summed apart, so that a large window's sum is made of short ones.
inline constexpr std::string_view pool_code = R"(
KERNEL(pool, 256) {
  if (ITEM >= OUTPUTS) {
    return;
  }
  const Place output = nth_output(GIVEN, ITEM);
  Real total = 0, largest = LOWEST;
  Index count = 0, place = -1;
  for (Index row = 0; row < TAPS_0 * TAPS_1; ++row) {
    Real sum = 0;
    for (Index column = 0; column < TAPS_2; ++column) {
      const Place tap = {0, 0, {row / TAPS_1, row % TAPS_1, column}};
      const Place p = under_tap(GIVEN, output, tap, output.channel);
      count += COUNTS_PADDING ? p.at[0] + PAD_0 < PADDED_0 && p.at[1] + PAD_1 < PADDED_1 && p.at[2] + PAD_2 < PADDED_2
                              : IS_IN(X, p);
      if (IS_IN(X, p)) {
        const Real x = X(OFFSET(X, p));
        sum += x;
        if (place < 0 || (!isnan(largest) && !(x <= largest))) {
          largest = x;
          place = COLUMN_MAJOR ? (p.at[2] * X_SIZE_1 + p.at[1]) * X_SIZE_0 + p.at[0]
                               : (p.at[0] * X_SIZE_1 + p.at[1]) * X_SIZE_2 + p.at[2];
        }
      }
    }
    total += sum;
  }
  SET_Y(OFFSET(Y, output), IS_MAX ? largest : total / count);
#if IS_MAX
  if (HAS_INDICES) {
    const Index plane = output.image * Y_CHANNELS + output.channel;
    SET_INDICES(OFFSET(INDICES, output), place < 0 ? -1 : plane * X_SIZE_0 * X_SIZE_1 * X_SIZE_2 + place);
  }
#endif
}
)";

template <bool is_max>
void describe_pool(const Problem& problem, Source& source) {
  const PoolShape shape{problem};
  const TensorDesc& x = problem.input(0);
  add_windows(source, shape.x, {problem.output(0), x.layout()}, shape.windows);
  if (is_max) {
    source.output("INDICES", 1);
    add_image(source, "INDICES", {problem.output(1), x.layout()});
  }
  source.define("IS_MAX", {is_max});
  source.number("COUNTS_PADDING", shape.count_padding);
  source.number("COLUMN_MAJOR", problem.attributes<PoolAttributes>().column_major_indices);
  source.real("LOWEST",
              is_floating(x.dtype()) ? -HUGE_VAL : static_cast<double>(lowest_of(x.dtype())));
  source.add(pool_code);
  source.launch("pool", problem.output(0).count());
}

inline std::vector<Recipes> pool_recipes() {
  return {{&max_pool_contract, {{"max_pool.any.windows.gpu", describe_pool<true>}}},
          {&average_pool_contract, {{"average_pool.any.windows.gpu", describe_pool<false>}}}};
}

}  // namespace weft::detail::gpu
