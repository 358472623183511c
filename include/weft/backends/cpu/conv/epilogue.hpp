// The epilogue turns a region's sums into results while they are still in the cache:
//
//   y = activation(sums + bias + residual) * scale + shift
//
// An activation is a clamp, which is done in registers, or a function that is called on whole
// lines. A micro-kernel that can write straight into y does the steps up to the clamp itself, and
// activate_and_scale() does the rest. Otherwise it leaves its sums in the workspace, and
// run_epilogue() does everything.
#pragma once

#include <weft/backends/cpu/conv/costs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Sums in the workspace, with either their channels or their columns contiguous.
struct StagedSums {
  float* data;
  PixelAxes strides;
  Index floats;  ///< The size of their buffer. With a residual, a spare one of this size follows.
};

/// The workspace for StagedSums, with the spare buffer.
WEFT_INLINE Index workspace_for_sums(const Conv& conv, Index floats) {
  return conv.has_residual ? 2 * floats : floats;
}

/// Whether a micro-kernel with channels in its lanes can write straight into y. For that, y and the
/// residual must each be a matrix of pixels by channels. It adds the addends to the first block
/// of the depth, so for Precision::reproducible that must be the only one.
WEFT_INLINE bool finishes_in_microkernel(const Conv& conv) {
  const auto is_matrix = [](const Image& image) {
    const bool pixels_are_evenly_spaced = image.pixels().size >= 0;
    return image.channel.stride == 1 && pixels_are_evenly_spaced;
  };
  const bool is_out_of_order = conv.precision == Precision::reproducible &&
                               (conv.has_bias || conv.has_residual) &&
                               conv.w.input.size > gemm_block_inputs(conv.w);
  return !is_out_of_order && is_matrix(conv.y) && (!conv.has_residual || is_matrix(conv.residual));
}

template <class Float>
struct PixelView {
  Float* first = nullptr;
  PixelAxes strides = {};
};

/// One sweep over a region: to = clamp(from + bias + residual) * scale + shift. Whatever is null is
/// left out. `from`, `to` and the residual are contiguous along the same axis.
struct EpiloguePass {
  PixelAxes counts;
  PixelView<const float> from;
  PixelView<float> to;
  const float* bias = nullptr;
  PixelView<const float> residual = {};
  Clamp bounds = {};
  const float* scale = nullptr;
  const float* shift = nullptr;
};

/// Calls `visit(channel, row, column, length)` for each line that is contiguous in all operands: a
/// pixel's channels, or else a row or a whole plane of one channel.
template <class Visit>
WEFT_INLINE void for_each_line(const EpiloguePass& pass, bool channels_last, const Visit& visit) {
  const PixelAxes counts = pass.counts;
  if (channels_last) {
    for (Index row = 0; row < counts.row; ++row) {
      for (Index column = 0; column < counts.column; ++column) {
        visit(0, row, column, counts.channel);
      }
    }
    return;
  }
  const bool rows_are_adjacent =
      pass.from.strides.row == counts.column && pass.to.strides.row == counts.column &&
      (pass.residual.first == nullptr || pass.residual.strides.row == counts.column);
  const Index rows_per_line = rows_are_adjacent ? counts.row : 1;
  for (Index channel = 0; channel < counts.channel; ++channel) {
    for (Index row = 0; row < counts.row; row += rows_per_line) {
      visit(channel, row, 0, rows_per_line * counts.column);
    }
  }
}

template <bool channels_last, bool adds_residual, bool scales>
WEFT_NOINLINE void run_pass_as(const EpiloguePass& shared) noexcept {
  const EpiloguePass pass = shared;  // A copy, which the compiler knows the stores cannot change.
  const Vec low = splat(pass.bounds.low);
  const Vec high = splat(pass.bounds.high);
  const auto finish_line = [&](Index c, Index h, Index w, Index length) WEFT_INLINE_LAMBDA {
    const float* from = pass.from.first + pass.from.strides.offset(c, h, w);
    const float* residual = advanced(pass.residual.first, pass.residual.strides.offset(c, h, w));
    float* to = pass.to.first + pass.to.strides.offset(c, h, w);
    for_each_vector(length, [&](Index i, int count) WEFT_INLINE_LAMBDA {
      const auto per_channel = [&](const float* values) WEFT_INLINE_LAMBDA {
        return channels_last ? gather(values + i, 1, count) : splat(values[c]);
      };
      Vec value = gather(from + i, 1, count);
      if (pass.bias != nullptr) {
        value += per_channel(pass.bias);
      }
      if constexpr (adds_residual) {
        value += gather(residual + i, 1, count);
      }
      value = clamp_between(value, low, high);
      if constexpr (scales) {
        value = multiply_add(value, per_channel(pass.scale), per_channel(pass.shift));
      }
      scatter(to + i, 1, value, count);
    });
  };
  for_each_line(pass, channels_last, finish_line);
}

template <bool channels_last>
WEFT_INLINE void run_pass_along(const EpiloguePass& pass) {
  if (pass.residual.first != nullptr) {
    return pass.scale != nullptr ? run_pass_as<channels_last, true, true>(pass)
                                 : run_pass_as<channels_last, true, false>(pass);
  }
  return pass.scale != nullptr ? run_pass_as<channels_last, false, true>(pass)
                               : run_pass_as<channels_last, false, false>(pass);
}

/// Picks the loop that was compiled for this layout and these steps.
WEFT_INLINE void run_pass(const EpiloguePass& pass, bool channels_last) {
  if (channels_last) {
    run_pass_along<true>(pass);
  } else {
    run_pass_along<false>(pass);
  }
}

/// The steps after the clamp: the activation's function, and then the scale and the shift. They are
/// done in place on a region of one image, which may be in y or in the workspace.
WEFT_NOINLINE inline void activate_and_scale(const Conv& conv, const ConvData& data,
                                             const OutputRegion& region, PixelView<float> values,
                                             bool channels_last) noexcept {
  const Range channels = channels_of(conv, region);
  EpiloguePass pass{.counts = {channels.size, region.rows.size, region.columns.size},
                    .from = {values.first, values.strides},
                    .to = values};
  if (conv.activation.has_function()) {
    // The function treats all channels alike, so pixels that have no gaps make one long channel.
    EpiloguePass lines = pass;
    const bool are_pixels_dense = channels_last && values.strides.column == channels.size;
    if (are_pixels_dense) {
      lines.counts = {1, region.rows.size, region.columns.size * channels.size};
    }
    for_each_line(lines, channels_last && !are_pixels_dense,
                  [&](Index c, Index h, Index w, Index length) {
                    conv.activation.call_function(values.first + values.strides.offset(c, h, w),
                                                  length, conv.precision);
                  });
  }
  if (conv.has_scale) {
    pass.scale = data.scale + channels.begin;
    pass.shift = data.shift + channels.begin;
    run_pass(pass, channels_last);
  }
}

WEFT_INLINE PixelView<float> region_in_y(const Conv& conv, const ConvData& data,
                                         const OutputRegion& region) {
  return {data.y + offset_of(conv.y, region, channels_of(conv, region).begin), strides_of(conv.y)};
}

/// A pass without a residual or a scale, from channels last to planes. It transposes four channels
/// of a vector of pixels at a time, so there must be at least that many of each.
WEFT_NOINLINE inline void run_transposing_pass(const EpiloguePass& shared) noexcept {
  const EpiloguePass pass = shared;  // A copy, which the compiler knows the stores cannot change.
  const Vec low = splat(pass.bounds.low);
  const Vec high = splat(pass.bounds.high);
  const Index plane_stride = pass.to.strides.channel;
  const Index pixel_stride = pass.from.strides.column;
  cover<4>(pass.counts.channel, [&](Index channel) WEFT_INLINE_LAMBDA {
    Vec bias[4];
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      bias[i] = splat(pass.bias == nullptr ? -0.0F : pass.bias[channel + i]);
    }
    for (Index row = 0; row < pass.counts.row; ++row) {
      const float* from = pass.from.first + pass.from.strides.offset(channel, row, 0);
      float* to = pass.to.first + pass.to.strides.offset(channel, row, 0);
      cover<lanes>(pass.counts.column, [&](Index column) WEFT_INLINE_LAMBDA {
        float sums[4 * lanes];
        transpose_to_vectors(from + column * pixel_stride, pixel_stride, sums, lanes);
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          float* result = to + i * plane_stride + column;
          prefetch(result, 4 * plane_stride);
          store(result, clamp_between(load(sums + i * lanes) + bias[i], low, high));
        }
      });
    }
  });
}

/// Does the whole epilogue for a region of one image, and stores the results in y. The residual and
/// y are used where they lie if they are contiguous along the same axis as the sums. Otherwise they
/// go through a copy.
WEFT_NOINLINE inline void run_epilogue(const Conv& conv, const ConvData& data,
                                       const OutputRegion& region,
                                       const StagedSums& staged) noexcept {
  const Range channels = channels_of(conv, region);
  const PixelAxes counts{channels.size, region.rows.size, region.columns.size};
  bool channels_last = staged.strides.channel == 1;
  const auto is_laid_out_like_sums = [&](const Image& image) {
    return (channels_last ? image.channel : image.column()).stride == 1;
  };
  PixelView<float> sums{staged.data, staged.strides};
  float* spare = staged.data + staged.floats;
  if (conv.has_residual && !is_laid_out_like_sums(conv.residual)) {
    // y most likely has the residual's layout, so transposing the sums spares transposing both.
    channels_last = !channels_last;
    const PixelAxes transposed = channels_last
                                     ? PixelAxes{1, counts.column * counts.channel, counts.channel}
                                     : PixelAxes{counts.row * counts.column, counts.column, 1};
    copy_pixels(counts, sums.first, sums.strides, spare, transposed);
    sums = {spare, transposed};
    spare = staged.data;
  }

  const PixelView<float> y = region_in_y(conv, data, region);
  EpiloguePass pass{.counts = counts,
                    .from = {sums.first, sums.strides},
                    .to = is_laid_out_like_sums(conv.y) ? y : sums,
                    .bias = conv.has_bias ? data.bias + channels.begin : nullptr,
                    .bounds = conv.activation.bounds()};
  const bool only_clamps = !conv.has_residual && !conv.has_scale && !conv.activation.has_function();
  if (only_clamps && channels_last && y.strides.channel != 1 && y.strides.column == 1) {
    EpiloguePass whole = pass;
    whole.to = y;
    if (sums.strides.row == counts.column * sums.strides.column && y.strides.row == counts.column) {
      whole.counts = {counts.channel, 1, counts.row * counts.column};
    }
    if (whole.counts.channel >= 4 && whole.counts.column >= lanes) {
      return run_transposing_pass(whole);
    }
  }
  if (conv.has_residual) {
    pass.residual = {data.residual + offset_of(conv.residual, region, channels.begin),
                     strides_of(conv.residual)};
    if (!is_laid_out_like_sums(conv.residual)) {  // It is contiguous along neither axis.
      copy_pixels(counts, pass.residual.first, pass.residual.strides, spare, sums.strides);
      pass.residual = {spare, sums.strides};
    }
  }
  // The scale can join this pass unless the activation's function must come between.
  if (conv.has_scale && !conv.activation.has_function()) {
    pass.scale = data.scale + channels.begin;
    pass.shift = data.shift + channels.begin;
  }
  run_pass(pass, channels_last);
  if (conv.activation.has_function()) {
    activate_and_scale(conv, data, region, pass.to, channels_last);
  }
  if (!is_laid_out_like_sums(conv.y)) {
    copy_pixels(counts, sums.first, sums.strides, y.first, y.strides);
  }
}

/// If activate_and_scale() will read a region's results back from y, limits the region to a quarter
/// of L2, so that they are still there.
WEFT_INLINE void keep_results_in_cache(const Conv& conv, Blocking& blocking) {
  if (conv.has_scale || conv.activation.has_function()) {
    constexpr Index fewest_columns = 256;
    RegionSizes& largest = blocking.largest;
    const Index channels =
        smaller(conv.w.group.size, largest.groups) * smaller(conv.w.output.size, largest.outputs);
    const Index pixels = assumed_l2_floats / 4 / channels;
    largest.rows = smaller(largest.rows, pixels / conv.y.column().size);
    largest.columns = smaller(largest.columns, larger(pixels, fewest_columns));
  }
}

}  // namespace weft::detail::WEFT_TARGET
