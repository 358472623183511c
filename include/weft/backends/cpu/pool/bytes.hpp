// Pools bytes, a vector of channels at a time. It is fast with channels last, and takes any
// strides.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/pool/plan.hpp>
#include <weft/simd/bytes.hpp>

namespace weft::detail::WEFT_TARGET {

/// The taps inside x of one output pixel's window, for up to a vector of channels.
struct ByteWindow {
  const std::uint8_t* first;
  Extent grid[3];
  Index channel_stride;
  int channels;
  float divisor;

  template <class Visit>
  WEFT_INLINE void for_each_tap(const Visit& visit) const {
    for (Index i = 0; i < grid[0].size; ++i) {
      for (Index j = 0; j < grid[1].size; ++j) {
        const std::uint8_t* row = first + i * grid[0].stride + j * grid[1].stride;
        for (Index k = 0; k < grid[2].size; ++k) {
          visit(gather_bytes(row + k * grid[2].stride, channel_stride, channels));
        }
      }
    }
  }
};

/// `pool(window)` gives a window's results. An item is one row of output pixels.
template <class Pool>
WEFT_INLINE void pool_byte_rows(const Call& call, Range items, const Pool& pool) {
  const auto& plan = call.plan.state<PoolPlan>();
  const Image y = plan.y;
  const Index channel_stride = plan.shape.x.channel.stride;
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index row = item % y.row().size;
    const Index slice = item / y.row().size % y.slice().size;
    const Index image = item / y.row().size / y.slice().size;
    const auto* corner = call.input_data<std::uint8_t>(0) + image * plan.shape.x.batch.stride;
    std::uint8_t* line = call.output_data<std::uint8_t>(0) + y.offset(image, 0, slice, row, 0);
    const Extent slices = plan.grid_along(slice_axis, slice, corner);
    const Extent rows = plan.grid_along(row_axis, row, corner);
    const float outer_divisor = plan.divisor(slice_axis, slice) * plan.divisor(row_axis, row);
    for (Index column = 0; column < y.column().size;) {
      const std::uint8_t* first = corner;
      const Extent columns = plan.grid_along(column_axis, column, first);
      const Extent pixels =
          plan.outputs_sharing_grid(column_axis, column, y.column().size - column);
      const float divisor = outer_divisor * plan.divisor(column_axis, column);
      for (Index i = 0; i < pixels.size; ++i, ++column) {
        for (Index channel = 0; channel < y.channel.size; channel += byte_lanes) {
          const int count = static_cast<int>(smaller(byte_lanes, y.channel.size - channel));
          const Bytes results =
              pool(ByteWindow{first + i * pixels.stride + channel * channel_stride,
                              {slices, rows, columns},
                              channel_stride,
                              count,
                              divisor});
          scatter_bytes(line + column * y.column().stride + channel * y.channel.stride,
                        y.channel.stride, results, count);
        }
      }
    }
  }
}

WEFT_NOINLINE inline void plan_byte_pool(const Problem& problem, KernelPlan& plan) {
  const PoolShape shape{problem};
  const Image y{problem.output(0), problem.input(0).layout()};
  const Index items =
      problem.output(0).count() == 0 ? 0 : y.batch.size * y.slice().size * y.row().size;
  // About a cycle for each tap of as many outputs as a vector has floats.
  double cycles = static_cast<double>(problem.output(0).count()) / lanes;
  for (const Window& window : shape.windows) {
    cycles *= static_cast<double>(window.taps);
  }
  plan.emplace<PoolPlan>(shape, y, items, parts_for(plan.threads, items, cycles), 0);
}

template <void (*pool_rows)(const Call& call, Range items)>
RunStatus run_byte_pool(const Call& call) noexcept {
  const auto& plan = call.plan.state<PoolPlan>();
  parallel_for(call.executor, plan.parts, plan.items, [&](Index begin, Index end, int /*part*/) {
    pool_rows(call, {begin, end - begin});
  });
  return {};
}

WEFT_NOINLINE WEFT_FLATTEN inline void max_pool_byte_rows(const Call& call, Range items) {
  const std::uint8_t flip = flip_of(call.input(0).dtype());
  pool_byte_rows(call, items, [flip](const ByteWindow& window) {
    Bytes largest{};
    window.for_each_tap([&](Bytes given) {
      const Bytes tap = given ^ flip;
      largest = tap > largest ? tap : largest;
    });
    return largest ^ flip;
  });
}

inline const char* declines_byte_max_pool(const Problem& problem) {
  if (size_of(problem.input(0).dtype()) != 1) {
    return for_other_types;
  }
  return problem.output(1).present() ? "it gives no indices" : nullptr;
}

inline constexpr KernelName byte_max_pool_name = cpu_name("max_pool.i8.channels");

inline constexpr Kernel byte_max_pool_kernel =
    exact_kernel(byte_max_pool_name, {.declines = declines_byte_max_pool,
                                      .plan = plan_byte_pool,
                                      .run = run_byte_pool<max_pool_byte_rows>});

}  // namespace weft::detail::WEFT_TARGET
