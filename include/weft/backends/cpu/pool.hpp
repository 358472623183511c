// Max and average pooling. All three kernels are made of one loop, which combines a grid of lines.
//
//   channels   channels last: a line is a pixel, and the grid is the window
//   rows       channels first: the rows under a window are combined, and then that row with its
//              own shifted copies
//   planes     channels first and global: a plane's vectors are combined, and then their lanes
#pragma once

#include <cmath>

#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/pool.hpp>
#include <weft/simd/transpose.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

struct Largest {
  static constexpr const char* name = "max_pool";
  static constexpr bool divides = false;
  static constexpr float identity = -INFINITY;
  WEFT_INLINE Vec operator()(Vec a, Vec b) const { return larger_or_nan(a, b); }
};

struct Average {
  static constexpr const char* name = "average_pool";
  static constexpr bool divides = true;
  static constexpr float identity = 0;
  WEFT_INLINE Vec operator()(Vec a, Vec b) const { return a + b; }
};

/// A long sum is made of parts this long.
inline constexpr Index taps_per_part = 256;

/// Combines N vectors from each place in a grid. `fetch(place, i)` loads the i-th.
template <class Combine, int N, class Fetch>
WEFT_INLINE void combine_grid(const float* first, const Extent (&grid)[3], Vec (&totals)[N],
                              const Fetch& fetch) {
  constexpr Combine combine;
  Vec parts[N];
  WEFT_UNROLL
  for (int n = 0; n < N; ++n) {
    totals[n] = parts[n] = splat(Combine::identity);
  }
  Index taken = 0;
  for (Index i = 0; i < grid[0].size; ++i) {
    for (Index j = 0; j < grid[1].size; ++j) {
      const float* line = first + i * grid[0].stride + j * grid[1].stride;
      for (Index k = 0; k < grid[2].size; ++k) {
        WEFT_UNROLL
        for (int n = 0; n < N; ++n) {
          parts[n] = combine(parts[n], fetch(line + k * grid[2].stride, n));
        }
        if (Combine::divides && ++taken % taps_per_part == 0) [[unlikely]] {
          WEFT_UNROLL
          for (int n = 0; n < N; ++n) {
            totals[n] += parts[n];
            parts[n] = splat(0.0F);
          }
        }
      }
    }
  }
  WEFT_UNROLL
  for (int n = 0; n < N; ++n) {
    totals[n] = Combine::divides ? totals[n] + parts[n] : parts[n];
  }
}

/// What an average is divided by: `all` times, if there are any, each result's own factor.
struct Divisors {
  float all = 1;
  const float* each = nullptr;
};

/// to[i] = the combination of first[place + i * step] over a grid's places. `Step` is 0 for any.
template <class Combine, int Step>
WEFT_NOINLINE void combine_lines(const float* first, const Extent (&grid)[3], Index step,
                                 Index length, Divisors divisors, float* to) noexcept {
  const auto combine = [&]<int N>(Index at, int count, Vec(&totals)[N]) WEFT_INLINE_LAMBDA {
    const Index stride = Step == 0 ? step : Step;
    combine_grid<Combine>(
        first + at * stride, grid, totals, [&](const float* place, int n) WEFT_INLINE_LAMBDA {
          const float* from = place + n * lanes * stride;
          return Step == 2 && count == lanes ? load_alternate(from) : gather(from, stride, count);
        });
    WEFT_UNROLL
    for (int n = 0; n < N; ++n, at += lanes) {
      if (Combine::divides && divisors.each != nullptr) {
        totals[n] /= splat(divisors.all) * load(divisors.each + at);
      } else if (Combine::divides && divisors.all != 1) {
        totals[n] /= splat(divisors.all);
      }
      scatter(to + at, 1, totals[n], count);
    }
  };
  Vec one[1];
  if (length < lanes) {
    return combine(0, static_cast<int>(length), one);
  }
  Index at = 0;
  for (Vec four[4]; at + 4 * lanes <= length; at += 4 * lanes) {
    combine(at, lanes, four);
  }
  for (; at < length; at += lanes) {
    combine(smaller(at, length - lanes), lanes, one);
  }
}

struct PoolPlan {
  PoolShape shape;
  Image y;
  Index items;
  int parts;
  Index part_floats;

  /// Narrows a grid and its first place to the taps of an output along one axis.
  WEFT_INLINE Extent taps(int axis, Index output, const float*& first) const {
    const Range taps = shape.taps(axis, output);
    const Window& window = shape.windows[axis];
    const Index stride = shape.x.along[axis].stride;
    first += taps.size == 0 ? 0 : window.source(output, taps.begin) * stride;
    return {taps.size, taps.size <= 1 ? 0 : window.dilation * stride};
  }

  [[nodiscard]] WEFT_INLINE float divisor(int axis, Index output) const {
    return static_cast<float>(shape.divisor(axis, output));
  }
};

enum class PoolWalk { channels, rows, planes };

/// An item is a row of pixels.
template <class Combine>
void pool_channels(const Call& call, const PoolPlan& plan, Range items, float* /*workspace*/) {
  const Image& y = plan.y;
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index row = item % y.row().size;
    const Index slice = item / y.row().size % y.slice().size;
    const Index image = item / y.row().size / y.slice().size;
    const float* corner = call.input_data<float>(0) + image * plan.shape.x.batch.stride;
    Extent grid[] = {plan.taps(0, slice, corner), plan.taps(1, row, corner), {}};
    const float divisor = plan.divisor(0, slice) * plan.divisor(1, row);
    for (Index column = 0; column < y.column().size; ++column) {
      const float* first = corner;
      grid[2] = plan.taps(2, column, first);
      combine_lines<Combine, 1>(
          first, grid, 1, y.channel.size, {divisor * plan.divisor(2, column)},
          call.output_data<float>(0) + y.offset(image, 0, slice, row, column));
    }
  }
}

WEFT_INLINE Index padded_row_floats(const PoolShape& shape) {
  const Window& across = shape.windows[column_axis];
  return round_up(larger(across.padded_size, across.reach(shape.outputs[column_axis])), 16);
}

/// An item is one channel of an image.
template <class Combine>
void pool_rows(const Call& call, const PoolPlan& plan, Range items, float* workspace) {
  const Image& x = plan.shape.x;
  const Image& y = plan.y;
  const Window& across = plan.shape.windows[column_axis];
  const Index padded = padded_row_floats(plan.shape);
  float* divisors = workspace + padded;
  for (Index i = 0; i < padded; ++i) {
    workspace[i] = Combine::identity;
  }
  for (Index column = 0; column < round_up(y.column().size, lanes); ++column) {
    divisors[column] = plan.divisor(2, smaller(column, y.column().size - 1));
  }
  const auto combine_across = across.stride == 1   ? combine_lines<Combine, 1>
                              : across.stride == 2 ? combine_lines<Combine, 2>
                                                   : combine_lines<Combine, 0>;
  const Extent shifts[] = {{1, 0}, {1, 0}, {across.taps, across.dilation}};
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index image = item / y.channel.size;
    const Index channel = item % y.channel.size;
    for (Index slice = 0; slice < y.slice().size; ++slice) {
      for (Index row = 0; row < y.row().size; ++row) {
        const float* first = call.input_data<float>(0) + x.offset(image, channel, 0, 0, 0);
        const Extent grid[] = {{1, 0}, plan.taps(0, slice, first), plan.taps(1, row, first)};
        combine_lines<Combine, 1>(first, grid, 1, x.column().size, {},
                                  workspace + across.pad_before);
        combine_across(workspace, shifts, across.stride, y.column().size,
                       {plan.divisor(0, slice) * plan.divisor(1, row), divisors},
                       call.output_data<float>(0) + y.offset(image, channel, slice, row, 0));
      }
    }
  }
}

/// An item is one channel of an image.
template <class Combine>
void pool_planes(const Call& call, const PoolPlan& plan, Range items, float* /*workspace*/) {
  constexpr Combine combine;
  const Image& x = plan.shape.x;
  const Index area = x.slice().size * x.row().size * x.column().size;
  const Extent pairs[] = {{1, 0}, {1, 0}, {area / (2 * lanes), 2 * lanes}};
  Index image = items.begin / x.channel.size;
  Index channel = items.begin % x.channel.size;
  for (Index item = 0; item < items.size; ++item) {
    const float* plane = call.input_data<float>(0) + x.offset(image, channel, 0, 0, 0);
    Vec totals[2];
    combine_grid<Combine>(plane, pairs, totals,
                          [](const float* place, int n) { return load(place + n * lanes); });
    for (Index at = pairs[2].size * 2 * lanes; at < area; at += lanes) {
      const int count = static_cast<int>(smaller(lanes, area - at));
      totals[1] = combine(
          totals[1], keep_first(load_first(plane + at, count), count, splat(Combine::identity)));
    }
    const Vec total = across_lanes(combine(totals[0], totals[1]), combine);
    store_first(call.output_data<float>(0) + plan.y.offset(image, channel, 0, 0, 0),
                Combine::divides ? total / splat(static_cast<float>(area)) : total, 1);
    if (++channel == x.channel.size) {
      channel = 0;
      ++image;
    }
  }
}

WEFT_INLINE bool is_contiguous(Extent axis) {
  return axis.size == 1 || (axis.size > 1 && axis.stride == 1);
}

template <PoolWalk walk>
const char* declines_pool(const Problem& problem) {
  if (problem.outputs.size() > 1 && problem.output(1).present()) {
    return "it gives no indices";
  }
  const PoolShape shape{problem};
  const Image& x = shape.x;
  const Image y{problem.output(0), problem.input(0).layout()};
  if (walk == PoolWalk::channels) {
    return x.channel.stride == 1 && y.channel.stride == 1 ? unless_f32(problem)
                                                          : "the channels are not contiguous";
  }
  if (walk == PoolWalk::rows) {
    return is_contiguous(x.column()) && is_contiguous(y.column()) ? unless_f32(problem)
                                                                  : "the rows are not contiguous";
  }
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = shape.windows[axis];
    if (window.taps != x.along[axis].size || window.padded_size != window.taps) {
      return "the window is not the whole image";
    }
  }
  return x.pixels().size >= 0 && is_contiguous(joined(x.slice(), x.pixels()))
             ? unless_f32(problem)
             : "the planes are not contiguous";
}

template <PoolWalk walk>
void plan_pool(const Problem& problem, KernelPlan& plan) {
  const PoolShape shape{problem};
  const Image y{problem.output(0), problem.input(0).layout()};
  const Index items =
      y.batch.size * (walk == PoolWalk::channels ? y.slice().size * y.row().size : y.channel.size);
  double cycles = static_cast<double>(problem.output(0).count()) * 2 / lanes;
  for (const Window& window : shape.windows) {
    cycles *= static_cast<double>(window.taps);
  }
  const int parts = parts_for(plan.threads, items, cycles);
  const Index floats =
      walk == PoolWalk::rows ? padded_row_floats(shape) + round_up(y.column().size, 16) : 0;
  plan.emplace<PoolPlan>(shape, y, items, parts, floats);
  plan.workspace_bytes = parts * floats * sizeof(float);
}

template <auto pool>
RunStatus run_pool(const Call& call) noexcept {
  const auto& plan = call.plan.state<PoolPlan>();
  if (call.output(0).count() > 0) {
    parallel_for(call.executor, plan.parts, plan.items, [&](Index begin, Index end, int part) {
      pool(call, plan, {begin, end - begin},
           reinterpret_cast<float*>(call.workspace) + part * plan.part_floats);
    });
  }
  return {};
}

template <class Combine, PoolWalk walk>
inline constexpr KernelName pool_name =
    cpu_name(Combine::name, walk == PoolWalk::channels ? ".f32.channels"
                            : walk == PoolWalk::rows   ? ".f32.rows"
                                                       : ".f32.planes");

template <class Combine, PoolWalk walk, auto pool>
constexpr Kernel pool_kernel() {
  return cpu_kernel(
      pool_name<Combine, walk>,
      {.declines = declines_pool<walk>, .plan = plan_pool<walk>, .run = run_pool<pool>});
}

template <class Combine>
inline constexpr std::array pool_kernels{
    pool_kernel<Combine, PoolWalk::channels, pool_channels<Combine>>(),
    pool_kernel<Combine, PoolWalk::planes, pool_planes<Combine>>(),
    pool_kernel<Combine, PoolWalk::rows, pool_rows<Combine>>()};

inline constexpr auto max_pool_kernels = pool_kernels<Largest>;
inline constexpr auto average_pool_kernels = pool_kernels<Average>;

}  // namespace weft::detail::WEFT_TARGET
