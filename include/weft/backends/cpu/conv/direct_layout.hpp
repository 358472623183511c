// How direct convolution (direct.hpp) lays out its filters and its workspace.
#pragma once

#include <weft/backends/cpu/conv/epilogue.hpp>
#include <weft/simd/microkernels/plane.hpp>

namespace weft::detail::WEFT_TARGET {

/// The input channels in one block of the depth. A block reads about 64 rows of pixels at once.
/// More would overflow L1, and be too many streams for the hardware prefetcher.
WEFT_INLINE Index direct_block_inputs(const Filters& w) {
  return inputs_per_block(w.input.size, w.taps(), 64 * w.along[column_axis].size);
}

inline Index direct_filter_floats(const Filters& w) {
  const Index padded_outputs = round_up(w.output.size, plane_microkernel_for(w.output.size).rows);
  return capped_product(w.group.size, padded_outputs, w.input.size, w.taps());
}

/// The packed order is [group][block of inputs][panel of outputs][input][tap][output]. A panel has
/// as many outputs as the micro-kernel has rows, and the last is filled up with zeros.
inline void pack_direct_filters(const Filters& w, const float* from, float* to) noexcept {
  const Index rows = plane_microkernel_for(w.output.size).rows;
  const Index block_inputs = direct_block_inputs(w);
  const Index taps = w.taps();
  for (Index group = 0; group < w.group.size; ++group) {
    for (Index first = 0; first < w.input.size; first += block_inputs) {
      const Index inputs = smaller(block_inputs, w.input.size - first);
      for (Index output = 0; output < w.output.size; output += rows) {
        const Index outputs = smaller(rows, w.output.size - output);
        __builtin_memset(to, 0, inputs * taps * rows * sizeof(float));
        for (Index tap = 0; tap < taps; ++tap) {
          copy_rows(from + w.offset(group, output, first, tap),
                    {inputs, outputs, w.input.stride, w.output.stride}, to + tap * rows,
                    taps * rows);
        }
        to += inputs * taps * rows;
      }
    }
  }
}

inline constexpr FilterPacking direct_filter_packing{
    .floats = direct_filter_floats, .pack = pack_direct_filters, .only_moves = true};

/// The choices that follow from a layer and the width of a region.
struct DirectChoices {
  const PlaneMicroKernel& microkernel;
  Index block_inputs;
  Index phases;  ///< The planes that one input channel is staged as.
  /// Whether a group is so little work that a region should have several.
  bool has_small_groups;
  /// Whether groups share cache lines, because x or y has its channels last.
  bool is_interleaved;
  Index groups_at_once = 1;  ///< How many are staged, and finished, together.
  bool reads_in_place;       ///< Whether the micro-kernel reads x itself, with nothing staged.
  bool writes_in_place;      ///< Whether it writes results to y, or else sums to the workspace.

  WEFT_NOINLINE DirectChoices(const Conv& conv, Index columns)
      : microkernel{plane_microkernel_for(conv.w.output.size)},
        block_inputs{direct_block_inputs(conv.w)},
        phases{conv.rows().phases() * conv.columns().phases()},
        has_small_groups{block_inputs == conv.w.input.size && conv.w.output.size <= 16},
        is_interleaved{conv.x.channel.stride == 1 || conv.y.channel.stride == 1},
        reads_in_place{columns >= lanes && can_read_x(conv)},
        writes_in_place{columns >= lanes && can_write_y(conv)} {
    if (has_small_groups) {
      // Enough to fill two cache lines of a pixel, or else as many as have 8 KiB of input.
      const Index group_floats =
          capped_product(block_inputs, conv.x.row().size, conv.x.column().size);
      const Index wanted = is_interleaved ? divide_up(2 * floats_per_cache_line, conv.w.output.size)
                                          : larger(1, 2048 / group_floats);
      groups_at_once = smaller(conv.w.group.size, wanted);
    }
  }

 private:
  WEFT_INLINE static bool can_read_x(const Conv& conv) {
    // Planes that are a multiple of 1 KiB apart would crowd into a few of L1's sets.
    const bool planes_conflict = conv.x.channel.stride % 256 == 0;
    return is_pixel_for_pixel(conv) && conv.x.column().stride == 1 && !planes_conflict;
  }

  /// The micro-kernel uses the same offsets within a plane for y and the residual.
  WEFT_INLINE static bool can_write_y(const Conv& conv) {
    const Image& residual = conv.residual;
    const bool residual_matches =
        !conv.has_residual ||
        (residual.column().stride == 1 && residual.row().stride == conv.y.row().stride);
    return conv.y.column().stride == 1 && residual_matches;
  }
};

/// The sizes of a region's planes and buffers.
struct DirectLayout : DirectChoices {
  // A staged plane of input, and a plane of sums. A pitch is the distance between rows.
  Index rows;
  Index pitch;
  Index plane_floats;
  Index sum_pitch;
  Index sum_plane_floats;

  // The buffers in the workspace, in order. One that is not needed has no size.
  Index offset_floats;   ///< PlaneArgs::offsets.
  Index vector_floats;   ///< PlaneArgs::vectors.
  Index staged_floats;   ///< The planes of input.
  Index partial_floats;  ///< PlaneArgs::partial.
  Index sum_floats;      ///< The StagedSums.

  WEFT_NOINLINE DirectLayout(const Conv& conv, const RegionSizes& sizes)
      : DirectChoices{conv, sizes.columns},
        rows{sizes.rows + halo(conv.rows())},
        pitch{sizes.columns + halo(conv.columns())},
        plane_floats{odd_cache_lines(capped_product(rows, pitch) + lanes)},
        sum_pitch{larger(sizes.columns, lanes)},
        sum_plane_floats{odd_cache_lines(capped_product(sizes.rows, sum_pitch) + lanes)} {
    // Each row is rounded up to whole vectors, and the region to whole micro-tiles.
    const Index pixels =
        capped_product(sizes.rows, round_up(sizes.columns, lanes)) + microkernel.columns;
    const bool has_one_block = block_inputs == conv.w.input.size;
    offset_floats = odd_cache_lines(capped_product(block_inputs, conv.w.taps(), floats_per_index));
    vector_floats = odd_cache_lines(pixels / lanes * Index{sizeof(PixelVector) / sizeof(float)});
    staged_floats =
        reads_in_place ? 0 : capped_product(groups_at_once, block_inputs, phases, plane_floats);
    partial_floats =
        has_one_block
            ? 0
            : odd_cache_lines(capped_product(round_up(sizes.outputs, microkernel.rows), pixels));
    sum_floats =
        writes_in_place ? 0 : capped_product(groups_at_once, sizes.outputs, sum_plane_floats);
  }

  [[nodiscard]] WEFT_INLINE Index workspace_floats(const Conv& conv) const {
    return offset_floats + vector_floats + staged_floats + partial_floats +
           workspace_for_sums(conv, sum_floats);
  }

  /// The strides of the staged input. A channel has a plane for each phase.
  [[nodiscard]] WEFT_INLINE PixelAxes staged_strides() const {
    return {phases * plane_floats, pitch, 1};
  }

 private:
  /// How much longer than the region a staged plane must be, for the last tap of a phase.
  WEFT_INLINE static Index halo(const Window& window) {
    return (window.taps - 1) / window.period() * window.shift();
  }
};

}  // namespace weft::detail::WEFT_TARGET
