// Direct convolution, with neighbouring pixels in the vector lanes. For each input channel and tap,
// a weight is broadcast and multiplies a vector of pixels. No channel is padded to a whole vector,
// so it suits few channels and small groups. On a 1x1 kernel it is the matrix product of w and the
// planes of x.
//
// Each input channel is staged as a padded plane. With a stride, it is split into one plane for
// each phase of the taps. For three taps at stride 2:
//
//     a row of x    a b c d e f g h i
//     phase 0       a c e g i             tap 0 reads from a, and tap 2 from c
//     phase 1       b d f h               tap 1 reads from b
//
// What a tap sees from any vector of outputs is then contiguous, and lies at a fixed offset.
#pragma once

#include <weft/backends/cpu/conv/direct_layout.hpp>
#include <weft/simd/microkernels/stencil.hpp>

namespace weft::detail::WEFT_TARGET {

/// The side of the kernel if a region with this many rows can use multiply_stencil(), or else 0.
WEFT_INLINE Index stencil_taps(const Conv& conv, Index rows) {
  const Index taps = conv.rows().taps;
  const auto is_dense = [&](const Window& window) {
    return window.taps == taps && window.stride == 1 && window.dilation == 1;
  };
  const bool is_depthwise = conv.w.input.size == 1 && conv.w.output.size == 1;
  const bool weights_fit_registers = taps == 3 || (taps == 5 && isa == Isa::avx512);
  const bool suits = is_depthwise && weights_fit_registers && is_dense(conv.rows()) &&
                     is_dense(conv.columns()) && !conv.has_residual && rows >= stencil_rows;
  return suits ? taps : 0;
}

inline Blocking direct_blocking(const Conv& conv) {
  constexpr Index most_of_l1_floats = 7000;
  const DirectChoices choices{conv, conv.y.column().size};
  Blocking blocking{.unit = {.columns = 4 * lanes, .groups = choices.groups_at_once},
                    .largest = {.rows = unbounded, .columns = unbounded, .outputs = 256},
                    .workspace_floats = assumed_l2_floats / 2};
  if (choices.has_small_groups) {
    // These are finished a few at a time, so their results are in the cache for the epilogue.
    blocking.unit.outputs = conv.w.output.size;
    blocking.largest.groups = unbounded;
    if (!choices.is_interleaved) {
      blocking.workspace_floats = most_of_l1_floats * conv.w.input.size;
    }
    return blocking;
  }
  blocking.unit.outputs = 4 * choices.microkernel.rows;
  const bool microkernel_does_everything =
      choices.writes_in_place && !conv.activation.has_function();
  if (!microkernel_does_everything) {
    keep_results_in_cache(conv, blocking);
  }
  return blocking;
}

inline RegionCost direct_cost(const Conv& conv, const RegionSizes& sizes) {
  constexpr double setting_up = 500;
  constexpr double storing_a_micro_tile = 20;
  const DirectLayout layout{conv, sizes};
  const PlaneMicroKernel& microkernel = layout.microkernel;
  const Filters& w = conv.w;

  const bool vectors_span_rows = layout.pitch == sizes.columns && sizes.columns >= lanes;
  const Index pixels =
      capped_product(sizes.rows, round_up(sizes.columns, vectors_span_rows ? 1 : lanes));
  const double micro_tiles = real_product(sizes.groups, divide_up(sizes.outputs, microkernel.rows),
                                          divide_up(pixels, microkernel.columns));
  const double depth_blocks = real_product(divide_up(w.input.size, layout.block_inputs));
  const double each_step = stencil_taps(conv, sizes.rows) != 0
                               ? real_product(microkernel.columns / lanes) * 0.6
                               : microkernel.cycles;
  const double each_micro_tile =
      real_product(w.input.size, w.taps()) * each_step + storing_a_micro_tile * depth_blocks;
  double cycles = setting_up + micro_tiles * each_micro_tile;
  if (!layout.reads_in_place) {
    const double staged_rows = real_product(sizes.groups, w.input.size, layout.phases, layout.rows);
    const double each_pixel =
        cycles_to_move(conv.x.column().stride * conv.columns().stride, conv.x.channel.stride);
    cycles += staged_rows * (real_product(layout.pitch) * each_pixel + 4);
  }
  if (!layout.writes_in_place) {
    cycles += real_product(sizes.groups, sizes.outputs, sizes.rows) *
              cycles_to_finish_row(conv, sizes.columns);
  }

  // The last region of a row may be narrower than a vector, and so be staged when the rest are not.
  const DirectLayout narrow{
      conv, {.columns = lanes - 1, .groups = sizes.groups, .outputs = sizes.outputs}};
  return {larger(layout.workspace_floats(conv), narrow.workspace_floats(conv)), cycles};
}

/// Lists the vectors of pixels that cover a region, and gives the number of micro-tiles that they
/// make. A row's last vector overlaps the one before it, and the list's last is repeated to fill a
/// micro-tile.
WEFT_INLINE Index list_pixel_vectors(const OutputRegion& region, Index from_pitch, Index to_pitch,
                                     const PlaneMicroKernel& microkernel, PixelVector* vectors) {
  const Index width = region.columns.size;
  const bool rows_are_adjacent = from_pitch == width && to_pitch == width;
  const Index rows_per_line = rows_are_adjacent ? region.rows.size : 1;
  Index count = 0;
  for (Index row = 0; row < region.rows.size; row += rows_per_line) {
    cover<lanes>(larger(rows_per_line * width, lanes), [&](Index column) {
      // The vector before this one ended at the next multiple of `lanes`.
      const auto overlap = static_cast<int>(-column & (lanes - 1));
      vectors[count++] = {row * from_pitch + column, row * to_pitch + column, overlap};
    });
  }
  for (; count * lanes % microkernel.columns != 0; ++count) {
    vectors[count] = {vectors[count - 1].from, vectors[count - 1].to, lanes};
  }
  return count * lanes / microkernel.columns;
}

/// Lists where each tap of each input channel in a block begins, counted from the block's first
/// plane.
WEFT_INLINE void list_tap_offsets(const Conv& conv, const DirectLayout& layout,
                                  Index channel_stride, Index* offsets) {
  const Window& down = conv.rows();
  const Window& across = conv.columns();
  const Index taps = down.taps * across.taps;
  for (Index i = 0; i < down.taps; ++i) {
    for (Index j = 0; j < across.taps; ++j) {
      const Index phase = i % down.period() * across.phases() + j % across.period();
      const Index row = i / down.period() * down.shift();
      const Index column = j / across.period() * across.shift();
      offsets[i * across.taps + j] = phase * layout.plane_floats + row * layout.pitch + column;
    }
  }
  for (Index k = taps; k < layout.block_inputs * taps; ++k) {
    offsets[k] = offsets[k - taps] + channel_stride;
  }
}

/// Stages some input channels, each as a plane for each phase.
WEFT_INLINE void stage_planes(const Conv& conv, const float* x, const OutputRegion& region,
                              Range channels, const DirectLayout& layout, float* to,
                              bool writes_padding) {
  for (Index i = 0; i < conv.rows().phases(); ++i) {
    for (Index j = 0; j < conv.columns().phases(); ++j, to += layout.plane_floats) {
      const InputPatch patch{
          .image = region.images.begin,
          .channels = channels,
          .rows = under_tap(conv.rows(), {region.rows.begin, layout.rows}, i),
          .columns = under_tap(conv.columns(), {region.columns.begin, layout.pitch}, j),
          .slice = input_slice(conv, region)};
      stage_patch(x, conv.x, patch, to, layout.staged_strides(), writes_padding);
    }
  }
}

inline void run_direct(const Conv& conv, const ConvData& data, const OutputRegion& region,
                       float* workspace) noexcept {
  const Filters& w = conv.w;
  const DirectLayout layout{conv, sizes_of(region)};
  auto* offsets = reinterpret_cast<Index*>(workspace);
  auto* vectors = reinterpret_cast<PixelVector*>(workspace + layout.offset_floats);
  float* staged = workspace + layout.offset_floats + layout.vector_floats;
  float* partial = staged + layout.staged_floats;
  const StagedSums sums{.data = partial + layout.partial_floats,
                        .strides = {layout.sum_plane_floats, layout.sum_pitch, 1},
                        .floats = layout.sum_floats};
  const PixelAxes from = layout.reads_in_place ? strides_of(conv.x) : layout.staged_strides();
  const PixelAxes to = layout.writes_in_place ? strides_of(conv.y) : sums.strides;
  list_tap_offsets(conv, layout, from.channel, offsets);

  // The arguments that are the same for every group and every block of the depth.
  const Clamp bounds = layout.writes_in_place ? conv.activation.bounds() : Clamp{};
  const bool scales_in_microkernel = conv.has_scale && !conv.activation.has_function();
  PlaneArgs args{};
  args.offsets = offsets;
  args.outputs = region.outputs.size;
  args.vectors = vectors;
  args.micro_tiles = list_pixel_vectors(region, from.row, to.row, layout.microkernel, vectors);
  args.is_far = layout.reads_in_place;
  args.partial = partial;
  args.residual_stride = conv.residual.channel.stride;
  args.low = bounds.low;
  args.high = bounds.high;
  args.to_stride = to.channel;

  const Index stencil = stencil_taps(conv, region.rows.size);
  const StencilShape stencil_shape{region.rows.size, larger(region.columns.size, lanes), from.row,
                                   to.row};
  const Index padded_outputs = round_up(w.output.size, layout.microkernel.rows);
  for (OutputRegion some = region; some.groups.begin < region.groups.end();
       some.groups.begin += layout.groups_at_once) {
    some.groups.size = smaller(layout.groups_at_once, region.groups.end() - some.groups.begin);
    const Index first_output = channels_of(conv, some).begin;
    float* results =
        layout.writes_in_place ? data.y + offset_of(conv.y, some, first_output) : sums.data;

    for (Index first = 0; first < w.input.size; first += layout.block_inputs) {
      // Several groups come together only if each is one block, so these channels are consecutive.
      const Index inputs = smaller(layout.block_inputs, w.input.size - first);
      const Range channels{some.groups.begin * w.input.size + first, some.groups.size * inputs};
      if (!layout.reads_in_place) {
        const bool is_first_staging = channels.begin == region.groups.begin * w.input.size;
        stage_planes(conv, data.x, region, channels, layout, staged, is_first_staging);
      }
      const float* planes =
          layout.reads_in_place ? data.x + offset_of(conv.x, region, channels.begin) : staged;
      args.depth = inputs * w.taps();
      args.is_first_block = first == 0;
      args.is_last_block = first + inputs == w.input.size;

      for (Index group = 0; group < some.groups.size; ++group) {
        const Index earlier_blocks = (channels.begin + group * inputs) * padded_outputs;
        const Index earlier_panels = region.outputs.begin * inputs;
        args.weights = data.filters + (earlier_blocks + earlier_panels) * w.taps();
        args.planes = planes + group * inputs * from.channel;
        if (layout.writes_in_place) {
          const Index output = first_output + group * args.outputs;
          args.bias = conv.has_bias ? data.bias + output : nullptr;
          args.scale = scales_in_microkernel ? data.scale + output : nullptr;
          args.shift = scales_in_microkernel ? data.shift + output : nullptr;
          args.residual = conv.has_residual
                              ? data.residual + offset_of(conv.residual, region, output)
                              : nullptr;
        }
        args.to = results + group * args.outputs * to.channel;
        if (stencil == 0) {
          layout.microkernel.multiply(args);
        } else if (stencil == 3) {
          multiply_stencil<3>(args, stencil_shape);
        } else {
          multiply_stencil<5>(args, stencil_shape);
        }
      }
    }

    if (!layout.writes_in_place) {
      run_epilogue(conv, data, some, sums);
    } else if (!scales_in_microkernel) {
      activate_and_scale(conv, data, some, {results, to}, false);
    }
  }
}

inline constexpr Algorithm direct_algorithm{.id = ConvAlgorithm::direct,
                                            .name = "direct",
                                            .packing = &direct_filter_packing,
                                            .declines = declines_3d_kernels,
                                            .blocking = direct_blocking,
                                            .cost = direct_cost,
                                            .run = run_direct};

}  // namespace weft::detail::WEFT_TARGET
