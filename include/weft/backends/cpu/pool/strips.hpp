// Pooling of short rows with channels first. Such a row would leave lanes empty, and a stride would
// need shuffles. So a vector of channels is transposed, in strips of rows that stay in L1, and each
// pixel becomes one vector. The window is then taken in two passes:
//
//     planes of x --transpose--> strip --down--> a padded row --across--> results --transpose--> y
#pragma once

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/pool/lines.hpp>
#include <weft/backends/cpu/pool/plan.hpp>

namespace weft::detail::WEFT_TARGET {

/// The buffers in the workspace, in order.
struct PoolStripLayout {
  /// What the strip of x and its results may take together.
  static constexpr Index most_of_l1_pixels = 7000 / lanes;

  Index rows;     ///< Of results, in one strip. If not even one fits, this is 0 or less.
  Index columns;  ///< Of results, with the spare ones that a pass computes after the last.
  Index input_pixels;
  Index padded_pixels;
  Index result_pixels;

  WEFT_INLINE explicit PoolStripLayout(const PoolShape& shape)
      : columns{round_up(shape.outputs[column_axis], pooled_vectors)} {
    const Window& down = shape.windows[row_axis];
    const Window& across = shape.windows[column_axis];
    const Index width = shape.x.column().size;
    const Index input_rows = most_of_l1_pixels / (width + divide_up(columns, down.stride));
    const bool holds_all = input_rows >= shape.x.row().size;
    rows = holds_all ? input_rows : (input_rows - down.span() + down.stride) / down.stride;
    rows = smaller(rows, shape.outputs[row_axis]);
    input_pixels = smaller(input_rows, shape.x.row().size) * width;
    padded_pixels = larger(across.pad_before + width, across.reach(columns));
    result_pixels = rows * columns;
  }

  /// After the pixels comes each column's factor of the divisor.
  [[nodiscard]] WEFT_INLINE Index floats() const {
    return round_up((input_pixels + padded_pixels + result_pixels) * lanes + columns, 16);
  }
};

inline const char* declines_pool_strips(const PoolShape& shape, const Image& y) {
  const Image& x = shape.x;
  const Window& down = shape.windows[row_axis];
  const Window& across = shape.windows[column_axis];
  if (x.channel.size < lanes || x.column().size < pooled_vectors) {
    return "there are too few channels or columns";
  }
  if (x.slice().size != 1 || y.slice().size != 1 || shape.windows[slice_axis].taps != 1) {
    return "the image has three dimensions";
  }
  if (!is_contiguous(x.pixels()) || !is_contiguous(y.pixels())) {
    return "the planes are not contiguous";
  }
  if (down.dilation != 1 || larger(down.taps, across.taps) > taps_per_partial_sum) {
    return "the window is too long, or its rows are dilated";
  }
  // Neighbouring strips transpose the rows that they share twice, which one row would not repay.
  const PoolStripLayout layout{shape};
  const bool fits = layout.rows >= smaller(2, y.row().size) &&
                    layout.padded_pixels <= PoolStripLayout::most_of_l1_pixels;
  return fits ? nullptr : "the rows are too long";
}

/// Combines one or more taps, for pixels that are `step` floats apart.
template <class Pooling>
WEFT_INLINE void combine_taps(const float* first, Extent taps, Index step,
                              Vec (&totals)[pooled_vectors]) {
  constexpr Pooling combine;
  WEFT_UNROLL
  for (int i = 0; i < pooled_vectors; ++i) {
    totals[i] = load(first + i * step);
  }
  for (Index tap = 1; tap < taps.size; ++tap) {
    first = as_computed(first + taps.stride);
    WEFT_UNROLL
    for (int i = 0; i < pooled_vectors; ++i) {
      totals[i] = combine(totals[i], load(first + i * step));
    }
  }
}

struct PoolStripBuffers {
  float* input;
  float* padded;
  float* results;
  float* factors;
};

/// Pools some rows of outputs, from a transposed strip of x that begins at row `top`.
template <class Pooling>
WEFT_NOINLINE void pool_strip(const PoolPlan& plan, Range rows, Index top,
                              const PoolStripBuffers& buffers) noexcept {
  // Copies, which the compiler knows the stores cannot change.
  const auto [input, padded, results, factors] = buffers;
  const Window across = plan.shape.windows[column_axis];
  const Index width = plan.shape.x.column().size;
  const Index columns = plan.y.column().size;
  float* unpadded = padded + across.pad_before * lanes;
  for (Index row = rows.begin; row < rows.end(); ++row) {
    const Range taps = plan.shape.taps(row_axis, row);
    const Index first_row = plan.shape.windows[row_axis].source(row, taps.begin) - top;
    const float* from = input + first_row * width * lanes;
    cover<pooled_vectors>(width, [&](Index column) WEFT_INLINE_LAMBDA {
      Vec totals[pooled_vectors];
      combine_taps<Pooling>(from + column * lanes, {taps.size, width * lanes}, lanes, totals);
      WEFT_UNROLL
      for (int i = 0; i < pooled_vectors; ++i) {
        store(unpadded + (column + i) * lanes, totals[i]);
      }
    });

    // The spare results at the end of this row are overwritten by the next.
    float* to = results + (row - rows.begin) * columns * lanes;
    const Vec divisor = splat(Pooling::divides ? plan.divisor(row_axis, row) : 1);
    for (Index column = 0; column < columns; column += pooled_vectors) {
      Vec totals[pooled_vectors];
      combine_taps<Pooling>(padded + column * across.stride * lanes,
                            {across.taps, across.dilation * lanes}, across.stride * lanes, totals);
      WEFT_UNROLL
      for (int i = 0; i < pooled_vectors; ++i) {
        if constexpr (Pooling::divides) {
          totals[i] = divide(totals[i], divisor * splat(factors[column + i]));
        }
        store(to + (column + i) * lanes, totals[i]);
      }
    }
  }
}

/// The kernel. An item is one vector of an image's channels.
template <class Pooling>
void pool_strips(const Call& call, const PoolPlan& plan, Range items, float* workspace) {
  const Image& x = plan.shape.x;
  const Image& y = plan.y;
  const Window& down = plan.shape.windows[row_axis];
  const PoolStripLayout layout{plan.shape};
  float* padded = workspace + layout.input_pixels * lanes;
  float* results = padded + layout.padded_pixels * lanes;
  float* factors = results + layout.result_pixels * lanes;
  // The padding is written once. The pass down the window overwrites only what lies between.
  for (Index pixel = 0; pixel < layout.padded_pixels; ++pixel) {
    store(padded + pixel * lanes, splat(Pooling::identity));
  }
  for (Index column = 0; Pooling::divides && column < layout.columns; ++column) {
    factors[column] = plan.divisor(column_axis, smaller(column, y.column().size - 1));
  }

  const Index vectors = divide_up(x.channel.size, lanes);
  for (Index item = items.begin; item < items.end(); ++item) {
    const Index image = item / vectors;
    const Index channel = item % vectors * lanes;
    // The last vector moves back over channels of the one before, but does not store those again.
    const Index overlap = larger(0, channel + lanes - x.channel.size);
    for (Index row = 0; row < y.row().size; row += layout.rows) {
      const Range rows{row, smaller(layout.rows, y.row().size - row)};
      const Index top = larger(0, down.source(row, 0));
      const Index bottom = smaller(x.row().size, down.source(row, 0) + down.reach(rows.size));
      copy_rows(call.input_data<float>(0) + x.offset(image, channel - overlap, 0, top, 0),
                {(bottom - top) * x.column().size, lanes, 1, x.channel.stride}, workspace, lanes);
      pool_strip<Pooling>(plan, rows, top, {workspace, padded, results, factors});
      copy_rows(results + overlap, {lanes - overlap, rows.size * y.column().size, 1, lanes},
                call.output_data<float>(0) + y.offset(image, channel, 0, row, 0), y.channel.stride);
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
