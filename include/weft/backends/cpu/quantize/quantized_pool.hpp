// The kernel of quantized_average_pool, on the loops of pool/bytes.hpp.
#pragma once

#include <weft/backends/cpu/pool/bytes.hpp>
#include <weft/backends/cpu/quantize/byte_rounding.hpp>
#include <weft/ops/quantize/quantized_pool.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_NOINLINE WEFT_FLATTEN inline void average_byte_rows(const Call& call, Range items) {
  using In = QuantizedPoolInput;
  const ByteRounding rounding{call, In::y_scale, {}};
  const std::uint8_t flip = flip_of(call.input(In::x).dtype());
  const std::uint32_t zero_point = zero_point_of(call, In::x_zero) ^ flip;
  const float x_scale = scale_of(call, In::x_scale);
  const float y_scale = scale_of(call, In::y_scale);
  pool_byte_rows(call, items, [&](const ByteWindow& window) {
    Words sums[4] = {};
    window.for_each_tap([&](Bytes given) {
      std::uint8_t tap[byte_lanes];
      write(tap, given ^ flip);
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        sums[i] += load_unsigned<1>(tap + i * lanes) - zero_point;
      }
    });
    const Vec factor = splat(x_scale / (y_scale * window.divisor));
    return rounding.round<false>({to_floats(sums[0]) * factor, to_floats(sums[1]) * factor,
                                  to_floats(sums[2]) * factor, to_floats(sums[3]) * factor});
  });
}

inline const char* declines_byte_average(const Problem& problem) {
  double taps = 1;
  for (const Window& window : PoolShape{problem}.windows) {
    taps *= static_cast<double>(window.taps);
  }
  return taps > 0x1p23 ? "a window's sum might not fit in 32 bits" : nullptr;
}

inline constexpr KernelName byte_average_name = cpu_name("quantized_average_pool.i8.channels");

inline constexpr Kernel quantized_average_pool_kernels[] = {
    exact_kernel(byte_average_name, {.declines = declines_byte_average,
                                     .plan = plan_byte_pool,
                                     .run = run_byte_pool<average_byte_rows>})};

}  // namespace weft::detail::WEFT_TARGET
