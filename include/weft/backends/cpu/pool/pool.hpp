// Max and average pooling. Three of the kernels are named for what is contiguous, and are made of
// the loop in lines.hpp, which combines a grid of lines element by element.
//
//   channels   For channels last. A line is one pixel's channels, and the grid is the window.
//   rows       For channels first. Pooling is separable, so it takes two passes: the rows under a
//              window are combined into one, and then that row with shifted copies of itself.
//   planes     For global pooling with channels first. A plane's vectors are combined into one,
//              and then the lanes of that vector.
//
// The fourth, in strips.hpp, is for channels first with many channels and short rows. bytes.hpp
// has the one for u8 and i8.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/pool/bytes.hpp>
#include <weft/backends/cpu/pool/lines.hpp>
#include <weft/backends/cpu/pool/plan.hpp>
#include <weft/backends/cpu/pool/strips.hpp>

namespace weft::detail::WEFT_TARGET {

enum class PoolLayout { channels, strips, rows, planes };

/// The kernel for channels last. An item is one row of output pixels.
template <class Pooling>
void pool_channels(const Call& call, const PoolPlan& plan, Range items, float* /*workspace*/) {
  const Image& y = plan.y;
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index row = item % y.row().size;
    const Index slice = item / y.row().size % y.slice().size;
    const Index image = item / y.row().size / y.slice().size;
    const float* corner = call.input_data<float>(0) + image * plan.shape.x.batch.stride;
    const Extent slices = plan.grid_along(slice_axis, slice, corner);
    const Extent rows = plan.grid_along(row_axis, row, corner);
    for (Index column = 0; column < y.column().size;) {
      const float* first = corner;
      const Extent columns = plan.grid_along(column_axis, column, first);
      const Extent pixels =
          plan.outputs_sharing_grid(column_axis, column, y.column().size - column);
      combine_lines<Pooling>(
          {.first = first,
           .grid = {slices, rows, columns},
           .length = y.channel.size,
           .lines = pixels,
           .to = call.output_data<float>(0) + y.offset(image, 0, slice, row, column),
           .to_stride = y.column().stride,
           .divisor = plan.divisor(slice_axis, slice) * plan.divisor(row_axis, row) *
                      plan.divisor(column_axis, column)});
      column += pixels.size;
    }
  }
}

/// pool_rows() for Precision::reproducible, which takes each window whole, as pool_channels() does.
template <class Pooling>
WEFT_NOINLINE void pool_rows_in_order(const Call& call, const PoolPlan& plan, Range items) {
  const Image& y = plan.y;
  for (Index line = 0; line < items.size * y.slice().size * y.row().size; ++line) {
    const Index row = line % y.row().size;
    const Index slice = line / y.row().size % y.slice().size;
    const Index item = items.begin + line / y.row().size / y.slice().size;
    const Index image = item / y.channel.size;
    const Index channel = item % y.channel.size;
    const float* corner = call.input_data<float>(0) + plan.shape.x.offset(image, channel, 0, 0, 0);
    const Extent slices = plan.grid_along(slice_axis, slice, corner);
    const Extent rows = plan.grid_along(row_axis, row, corner);
    for (Index column = 0; column < y.column().size;) {
      const float* first = corner;
      const Extent columns = plan.grid_along(column_axis, column, first);
      const Extent pixels =
          plan.outputs_sharing_grid(column_axis, column, y.column().size - column);
      combine_lines<Pooling>(
          {.first = first,
           .grid = {slices, rows, columns},
           .step = pixels.stride,
           .length = pixels.size,
           .lines = {1, 0},
           .to = call.output_data<float>(0) + y.offset(image, channel, slice, row, column),
           .to_stride = 0,
           .divisor = plan.divisor(slice_axis, slice) * plan.divisor(row_axis, row) *
                      plan.divisor(column_axis, column)});
      column += pixels.size;
    }
  }
}

/// The buffer between the two passes of pool_rows(): a few rows with their padding.
struct PaddedRows {
  Index floats;  ///< In each row.
  Index count;

  WEFT_INLINE explicit PaddedRows(const PoolShape& shape) {
    constexpr Index l1_budget_floats = 2048;
    const Window& across = shape.windows[column_axis];
    const Index written = across.pad_before + shape.x.column().size;
    const Index read = across.reach(shape.outputs[column_axis]);
    floats = round_up(larger(written, read), 16);
    count = smaller(shape.outputs[row_axis], divide_up(l1_budget_floats, floats));
  }
};

/// The kernel for channels first. An item is one channel of an image. The workspace has the
/// PaddedRows, and then each output column's factor of the divisor.
template <class Pooling>
void pool_rows(const Call& call, const PoolPlan& plan, Range items, float* workspace) {
  if (call.is_reproducible()) {
    return pool_rows_in_order<Pooling>(call, plan, items);
  }
  const Image& x = plan.shape.x;
  const Image& y = plan.y;
  const Window& across = plan.shape.windows[column_axis];
  const PaddedRows padded{plan.shape};
  float* factors = workspace + padded.count * padded.floats;
  // The padding is written once. The first pass overwrites only what lies between.
  for (Index i = 0; i < padded.count * padded.floats; i += lanes) {
    store(workspace + i, splat(Pooling::identity));
  }
  for (Index column = 0; Pooling::divides && column < round_up(y.column().size, lanes); ++column) {
    factors[column] = plan.divisor(column_axis, smaller(column, y.column().size - 1));
  }
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index image = item / y.channel.size;
    const Index channel = item % y.channel.size;
    for (Index slice = 0; slice < y.slice().size; ++slice) {
      for (Index row = 0; row < y.row().size;) {
        const float* first = call.input_data<float>(0) + x.offset(image, channel, 0, 0, 0);
        const Extent slices = plan.grid_along(slice_axis, slice, first);
        const Extent taps = plan.grid_along(row_axis, row, first);
        const Extent rows =
            plan.outputs_sharing_grid(row_axis, row, smaller(padded.count, y.row().size - row));
        // Down the window, from x into the padded rows.
        combine_lines<Pooling>({.first = first,
                                .grid = {{1, 0}, slices, taps},
                                .length = x.column().size,
                                .lines = rows,
                                .to = workspace + across.pad_before,
                                .to_stride = padded.floats});
        // Across the window, from the padded rows into y.
        combine_lines<Pooling>(
            {.first = workspace,
             .grid = {{1, 0}, {1, 0}, {across.taps, across.dilation}},
             .step = across.stride,
             .length = y.column().size,
             .lines = {rows.size, padded.floats},
             .to = call.output_data<float>(0) + y.offset(image, channel, slice, row, 0),
             .to_stride = y.row().stride,
             .divisor = plan.divisor(slice_axis, slice) * plan.divisor(row_axis, row),
             .factors = factors});
        row += rows.size;
      }
    }
  }
}

/// The kernel for global pooling with channels first. An item is one channel of an image.
template <class Pooling>
void pool_planes(const Call& call, const PoolPlan& plan, Range items, float* /*workspace*/) {
  constexpr Pooling combine;
  const Image& x = plan.shape.x;
  const Index area = x.slice().size * x.row().size * x.column().size;
  // A line is two vectors, for two independent accumulators. What is left over comes after.
  const Extent pairs[] = {{1, 0}, {1, 0}, {area / (2 * lanes), 2 * lanes}};
  Index image = items.begin / x.channel.size;
  Index channel = items.begin % x.channel.size;
  for (Index item = 0; item < items.size; ++item) {
    const float* plane = call.input_data<float>(0) + x.offset(image, channel, 0, 0, 0);
    Vec totals[2];
    combine_grid<Pooling>(plane, pairs, totals,
                          [](const float* line, int n) { return load(line + n * lanes); });
    for (Index at = pairs[2].size * 2 * lanes; at < area; at += lanes) {
      const int count = static_cast<int>(smaller(lanes, area - at));
      totals[1] = combine(
          totals[1], keep_first(load_first(plane + at, count), count, splat(Pooling::identity)));
    }
    const Vec total = across_lanes(combine(totals[0], totals[1]), combine);
    store_first(call.output_data<float>(0) + plan.y.offset(image, channel, 0, 0, 0),
                Pooling::divides ? divide(total, splat(static_cast<float>(area))) : total, 1);
    if (++channel == x.channel.size) {
      channel = 0;
      ++image;
    }
  }
}

WEFT_NOINLINE inline const char* declines_pool(PoolLayout layout, const Problem& problem) {
  if (problem.outputs.size() > 1 && problem.output(1).present()) {
    return "it gives no indices";
  }
  const PoolShape shape{problem};
  const Image& x = shape.x;
  const Image y{problem.output(0), problem.input(0).layout()};
  if (layout == PoolLayout::channels) {
    return x.channel.stride == 1 && y.channel.stride == 1 ? unless_f32(problem)
                                                          : "the channels are not contiguous";
  }
  if (layout == PoolLayout::strips) {
    const char* reason = declines_pool_strips(shape, y);
    return reason != nullptr ? reason : unless_f32(problem);
  }
  if (layout == PoolLayout::rows) {
    const Index padded_columns = shape.windows[column_axis].reach(y.column().size);
    if (padded_columns > 4 * x.column().size + 1024) {
      return "a padded row would be mostly padding";
    }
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

WEFT_NOINLINE inline void plan_pool(PoolLayout layout, const Problem& problem, KernelPlan& plan) {
  const PoolShape shape{problem};
  const Image y{problem.output(0), problem.input(0).layout()};
  Index items_per_image = y.channel.size;
  Index floats = 0;
  if (layout == PoolLayout::channels) {
    items_per_image = y.slice().size * y.row().size;
  } else if (layout == PoolLayout::strips) {
    items_per_image = divide_up(y.channel.size, lanes);
    floats = PoolStripLayout{shape}.floats();
  } else if (layout == PoolLayout::rows) {
    const PaddedRows padded{shape};
    floats = padded.count * padded.floats + round_up(y.column().size, 16);
  }
  const Index items = y.batch.size * items_per_image;
  // About two cycles for each tap of each vector of outputs.
  double cycles = static_cast<double>(problem.output(0).count()) * 2 / lanes;
  for (const Window& window : shape.windows) {
    cycles *= static_cast<double>(window.taps);
  }
  const int parts = parts_for(plan.threads, items, cycles);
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

constexpr const char* pool_name_suffix(PoolLayout layout) {
  if (layout == PoolLayout::channels) {
    return ".f32.channels";
  }
  if (layout == PoolLayout::strips) {
    return ".f32.strips";
  }
  return layout == PoolLayout::rows ? ".f32.rows" : ".f32.planes";
}

template <class Pooling, PoolLayout layout>
inline constexpr KernelName pool_name = cpu_name(Pooling::name, pool_name_suffix(layout));

template <class Pooling, PoolLayout layout, auto pool>
constexpr Kernel pool_kernel() {
  constexpr bool keeps_order = layout == PoolLayout::channels || layout == PoolLayout::rows;
  return (keeps_order ? exact_kernel : cpu_kernel)(
      pool_name<Pooling, layout>,
      {.declines = [](const Problem& problem) { return declines_pool(layout, problem); },
       .plan = [](const Problem& problem, KernelPlan& plan) { plan_pool(layout, problem, plan); },
       .run = run_pool<pool>});
}

template <class Pooling>
inline constexpr std::array pool_kernels{
    pool_kernel<Pooling, PoolLayout::channels, pool_channels<Pooling>>(),
    pool_kernel<Pooling, PoolLayout::planes, pool_planes<Pooling>>(),
    pool_kernel<Pooling, PoolLayout::strips, pool_strips<Pooling>>(),
    pool_kernel<Pooling, PoolLayout::rows, pool_rows<Pooling>>()};

inline constexpr auto max_pool_kernels =
    pool_kernels<MaxPooling> + std::array{byte_max_pool_kernel};
inline constexpr auto average_pool_kernels = pool_kernels<AveragePooling>;

}  // namespace weft::detail::WEFT_TARGET
