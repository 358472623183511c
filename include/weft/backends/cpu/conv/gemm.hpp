// Convolution as a matrix product, with output channels in the vector lanes. Each row of A is the
// window of one output pixel, and each column of B is the filter of one output channel:
//
//            A: windows                B: filters             C: y
//         taps x inputs                 outputs              outputs
//        +---------------+            +---------+          +---------+
//  pixels|               |  x   taps x|         |  = pixels|         |
//        +---------------+      inputs|         |          +---------+
//                                     +---------+
//
// Three algorithms share the packed filters and GEMM's loop nest, and differ in where A comes from:
//
//   im2col          A is written out, so a pixel is copied once for each tap that sees it. See
//                   Chellapilla, Puri and Simard, "High Performance Convolutional Neural Networks
//                   for Document Processing" (2006).
//   implicit GEMM   A is never written. The region's input is staged once, and the micro-kernel
//                   finds each element of a window through a table of offsets.
//   pointwise       With a 1x1 kernel, an x that has its channels last is A already.
#pragma once

#include <weft/backends/cpu/conv/epilogue.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/gemm/strategy.hpp>
#include <weft/simd/microkernels/gemv_streaming.hpp>
#include <weft/simd/microkernels/window.hpp>

namespace weft::detail::WEFT_TARGET {

// B: the packed filters.

/// The layout of one group's packed filters. Within a block of the depth, a panel has the block's
/// input channels for the first tap, then for the second, and so on.
WEFT_NOINLINE inline PackedB filter_panels(const Tiling& tiling, const Filters& w) {
  return {tiling, w.input.size * w.taps(), w.output.size, gemm_block_inputs(w) * w.taps()};
}

/// One panel of B, before it is packed.
struct FilterPanel {
  Index first;     ///< The offset of its first weight in w.
  Matrix one_tap;  ///< The weights of each tap, as inputs by outputs.
  std::byte* to;
};

template <class Visit>
WEFT_INLINE void for_each_filter_panel(const Filters& w, const PackedB& packed, float* destination,
                                       const Visit& visit) {
  auto* to = reinterpret_cast<std::byte*>(destination);
  for (Index group = 0; group < w.group.size; ++group, to += packed.bytes()) {
    for (Index k = 0; k < packed.depth; k += packed.kc) {
      for (Index output = 0; output < w.output.size; output += packed.panel.width) {
        const Index inputs = packed.block_at(k).size / w.taps();
        const Index outputs = smaller(packed.panel.width, w.output.size - output);
        visit(FilterPanel{.first = w.offset(group, output, k / w.taps(), 0),
                          .one_tap = {inputs, outputs, w.input.stride, w.output.stride},
                          .to = to + packed.offset(k, output)});
      }
    }
  }
}

inline Index gemm_filter_floats(const Filters& w) {
  const Index padded_outputs = round_up(w.output.size, float_tiling.b.width);
  return capped_product(w.group.size, padded_outputs, w.input.size, w.taps());
}

inline void pack_gemm_filters(const Filters& w, const float* from, float* to) noexcept {
  for_each_filter_panel(w, filter_panels(float_tiling, w), to, [&](const FilterPanel& panel) {
    for (Index tap = 0; tap < w.taps(); ++tap) {
      pack_panels<float>({from + panel.first + w.tap_offset(tap), DType::f32, panel.one_tap},
                         panel.to + float_tiling.b.bytes(tap * panel.one_tap.rows), 0);
    }
  });
}

inline constexpr FilterPacking gemm_filter_packing{
    .floats = gemm_filter_floats, .pack = pack_gemm_filters, .only_moves = true};

// The product. The workspace begins with C, unless that is y itself, and the rest is for A.

/// The input channels that a block of the depth covers, numbered across all the groups.
WEFT_INLINE Range input_channels_of(const Conv& conv, const OutputRegion& region, Range depth) {
  const Index taps = conv.w.taps();
  return {region.groups.begin * conv.w.input.size + depth.begin / taps, depth.size / taps};
}

WEFT_INLINE Index gemm_sum_floats(const Conv& conv, const RegionSizes& sizes) {
  if (finishes_in_microkernel(conv)) {
    return 0;
  }
  return odd_cache_lines(capped_product(sizes.rows, sizes.columns, round_up(sizes.outputs, lanes)));
}

WEFT_INLINE float* workspace_for_a(const Conv& conv, const OutputRegion& region, float* workspace) {
  return workspace + workspace_for_sums(conv, gemm_sum_floats(conv, sizes_of(region)));
}

/// Computes a region as one macro-tile of a GEMM, epilogue included. `rows_of_a(rows, depth,
/// columns)` gives RowsOfA, as for multiply_macro_tile().
template <class GetRowsOfA>
WEFT_INLINE void multiply_region(const Conv& conv, const ConvData& data, const OutputRegion& region,
                                 float* workspace,  // NOLINT(readability-non-const-parameter)
                                 const Tiling& tiling, const GetRowsOfA& rows_of_a) {
  const bool writes_y = finishes_in_microkernel(conv);
  const Index channel = channels_of(conv, region).begin;
  const Index pixels = region.rows.size * region.columns.size;
  const MacroTile macro_tile{0, {0, pixels}, region.outputs, 0};
  const auto matrix_with = [&](Index row_stride) {
    return Matrix{pixels, region.outputs.size, row_stride, 1};
  };
  const Matrix c =
      matrix_with(writes_y ? conv.y.pixels().stride : round_up(region.outputs.size, lanes));
  Epilogue epilogue = epilogue_for(c, 1, writes_y ? conv.activation : Activation{});
  Addresses origin{.c = writes_y ? data.y + offset_of(conv.y, region, channel) : workspace};
  if (writes_y && conv.has_bias) {
    origin.addends[epilogue.addend_count] = data.bias + channel;
    add_addend(epilogue, matrix_with(0), 1);
  }
  if (writes_y && conv.has_residual) {
    origin.addends[epilogue.addend_count] =
        data.residual + offset_of(conv.residual, region, channel);
    add_addend(epilogue, matrix_with(conv.residual.pixels().stride), 1);
  }

  const PackedB packed = filter_panels(tiling, conv.w);
  const std::byte* filters =
      reinterpret_cast<const std::byte*>(data.filters) + region.groups.begin * packed.bytes();
  const auto panels_of_b = [&](Range depth, Range columns) {
    return packed.panels(filters, macro_tile, depth, columns, packed.panel.width);
  };
  constexpr Index l2_bytes = assumed_l2_floats * Index{sizeof(float)};
  BlockedGemm gemm{tiling, 1, c, packed.depth, packed.kc, l2_bytes};
  // The operands of a whole layer seldom fit in L2, even if those of this region would.
  gemm.is_far = true;
  multiply_macro_tile(gemm, macro_tile, epilogue, origin, rows_of_a, panels_of_b,
                      [](const ComputedBlock& /*computed*/) {});

  if (writes_y) {
    activate_and_scale(conv, data, region, region_in_y(conv, data, region), true);
  } else {
    const StagedSums sums{.data = workspace,
                          .strides = {1, region.columns.size * c.row_stride, c.row_stride},
                          .floats = gemm_sum_floats(conv, sizes_of(region))};
    run_epilogue(conv, data, region, sums);
  }
}

/// The input is staged again for each 256 outputs, which costs little and keeps the sums in L2.
inline Blocking gemm_blocking(const Conv& conv) {
  Blocking blocking{.unit = {.columns = 2 * mr, .outputs = float_tiling.b.width},
                    .largest = {.rows = unbounded, .columns = unbounded, .outputs = 256},
                    .workspace_floats = assumed_l2_floats / 2};
  keep_results_in_cache(conv, blocking);
  return blocking;
}

/// The cost of a region whose A is made by copying `staged_pixels` of x into `a_floats`.
WEFT_INLINE RegionCost gemm_cost(const Conv& conv, const RegionSizes& sizes, double staged_pixels,
                                 Index a_floats) {
  constexpr double setting_up = 1000;
  const Index pixels = sizes.rows * sizes.columns;
  const double multiplying =
      cycles_to_multiply(pixels, sizes.outputs, conv.w.input.size * conv.w.taps());
  const double staging = staged_pixels * cycles_to_stage_pixel(conv);
  const double finishing = finishes_in_microkernel(conv)
                               ? 0
                               : real_product(pixels) * cycles_to_finish_pixel(conv, sizes.outputs);
  return {workspace_for_sums(conv, gemm_sum_floats(conv, sizes)) + a_floats,
          multiplying + staging + finishing + setting_up};
}

// im2col.

/// Some rows of the im2col matrix, over one block of the depth. The whole block is written to
/// `buffer` when the loop nest first asks for it, and later calls find it there.
WEFT_NOINLINE inline RowsOfA im2col_rows(const Conv& conv, const ConvData& data,
                                         const OutputRegion& region, Range rows, Range depth,
                                         Range columns, float* buffer) {
  if (columns.begin == region.outputs.begin && rows.begin == 0) {
    const WindowRange range{.image = region.images.begin,
                            .channels = input_channels_of(conv, region, depth),
                            .slice = region.slices.begin,
                            .rows = region.rows,
                            .columns = region.columns};
    const PixelAxes strides{1, region.columns.size * depth.size, depth.size};
    stage_windows(data.x, conv.x, conv.windows, range, buffer, strides, range.channels.size);
  }
  return {buffer + rows.begin * depth.size, rows.size, depth.size};
}

inline RegionCost im2col_cost(const Conv& conv, const RegionSizes& sizes) {
  constexpr Index cycles_to_start_a_copy = 150;
  const Filters& w = conv.w;
  const Index matrix_floats =
      odd_cache_lines(capped_product(sizes.rows, sizes.columns, gemm_block_inputs(w), w.taps()));
  RegionCost cost =
      gemm_cost(conv, sizes, real_product(sizes.rows, sizes.columns, w.taps()), matrix_floats);
  const Index depth_blocks = divide_up(w.input.size, gemm_block_inputs(w));
  cost.cycles += real_product(w.taps(), depth_blocks, cycles_to_start_a_copy);
  return cost;
}

/// For a region of one pixel, as in a classifier or a squeeze-and-excitation gate. It reads the
/// same panels, and gives the same bits.
inline constexpr Tiling one_pixel_tiling = [] {
  Tiling tiling = float_tiling;
  tiling.macro_kernel = streaming_gemv<Reals<float>>;
  return tiling;
}();

/// Runs a region on a plain matrix A, which comes from a function like im2col_rows().
WEFT_NOINLINE inline void run_on_rows(decltype(&im2col_rows) get_rows, const Conv& conv,
                                      const ConvData& data, const OutputRegion& region,
                                      float* workspace) noexcept {
  float* buffer = workspace_for_a(conv, region, workspace);
  const auto rows_of_a = [&](Range rows, Range depth, Range columns) {
    return get_rows(conv, data, region, rows, depth, columns, buffer);
  };
  const bool is_one_pixel = region.rows.size * region.columns.size == 1;
  const bool is_emulated = !has_fma && conv.precision == Precision::reproducible;
  multiply_region(conv, data, region, workspace,
                  is_emulated    ? ordered_tiling<>
                  : is_one_pixel ? one_pixel_tiling
                                 : float_tiling,
                  rows_of_a);
}

template <auto get_rows>
void run_explicit_gemm(const Conv& conv, const ConvData& data, const OutputRegion& region,
                       float* workspace) noexcept {
  run_on_rows(get_rows, conv, data, region, workspace);
}

/// run_on_rows() emulates FMA where it must, but the epilogue does not.
inline const char* unless_epilogue_is_fused(const Problem& problem) {
  return problem.input(ConvInput::scale).present() ? unless_fused(problem) : nullptr;
}

inline constexpr Algorithm im2col_algorithm{.id = ConvAlgorithm::im2col,
                                            .name = "im2col",
                                            .packing = &gemm_filter_packing,
                                            .blocking = gemm_blocking,
                                            .cost = im2col_cost,
                                            .run = run_explicit_gemm<im2col_rows>,
                                            .unless_reproducible = unless_epilogue_is_fused};

// Implicit GEMM. Its workspace for A has a WindowGrid, the grid's offsets, and the staged pixels.

inline constexpr Tiling window_tiling = vector_tiling<WindowArithmetic>;

/// The size of the WindowGrid with its offsets.
WEFT_INLINE Index window_grid_floats(const Filters& w) {
  const Index offset_floats = capped_product(gemm_block_inputs(w), w.taps(), floats_per_index);
  return odd_cache_lines(offset_floats + Index{sizeof(WindowGrid) / sizeof(float)});
}

inline RegionCost implicit_gemm_cost(const Conv& conv, const RegionSizes& sizes) {
  const Index pixels =
      capped_product(conv.rows().reach(sizes.rows), conv.columns().reach(sizes.columns));
  const Index staged_floats = odd_cache_lines(capped_product(pixels, gemm_block_inputs(conv.w)));
  return gemm_cost(conv, sizes, real_product(pixels), window_grid_floats(conv.w) + staged_floats);
}

inline void run_implicit_gemm(const Conv& conv, const ConvData& data, const OutputRegion& region,
                              float* workspace) noexcept {
  const Window& down = conv.rows();
  const Window& across = conv.columns();
  auto* grid = reinterpret_cast<WindowGrid*>(workspace_for_a(conv, region, workspace));
  auto* offsets = reinterpret_cast<Index*>(grid + 1);
  float* staged = reinterpret_cast<float*>(grid) + window_grid_floats(conv.w);
  const auto rows_of_a = [&](Range rows, Range depth, Range columns) {
    const bool starts_depth_block = columns.begin == region.outputs.begin;
    if (starts_depth_block) {
      const InputPatch patch{.image = region.images.begin,
                             .channels = input_channels_of(conv, region, depth),
                             .rows = under_all_taps(down, region.rows),
                             .columns = under_all_taps(across, region.columns),
                             .slice = input_slice(conv, region)};
      const Index inputs = patch.channels.size;
      const PixelAxes strides{1, patch.columns.count * inputs, inputs};
      stage_patch(data.x, conv.x, patch, staged, strides);
      *grid = {.first = staged,
               .columns = region.columns.size,
               .row_stride = down.stride * strides.row,
               .column_stride = across.stride * inputs,
               .offsets = offsets};
      // In the order of B's rows: by tap, and then by input channel.
      Index k = 0;
      for (Index i = 0; i < down.taps; ++i) {
        for (Index j = 0; j < across.taps; ++j) {
          for (Index input = 0; input < inputs; ++input) {
            offsets[k++] = strides.offset(input, i * down.dilation, j * across.dilation);
          }
        }
      }
    }
    return RowsOfA{grid, rows.size, 0};
  };
  multiply_region(conv, data, region, workspace, window_tiling, rows_of_a);
}

inline constexpr Algorithm implicit_gemm_algorithm{.id = ConvAlgorithm::implicit_gemm,
                                                   .name = "implicit_gemm",
                                                   .packing = &gemm_filter_packing,
                                                   .declines = declines_3d_kernels,
                                                   .blocking = gemm_blocking,
                                                   .cost = implicit_gemm_cost,
                                                   .run = run_implicit_gemm,
                                                   .unless_reproducible = unless_fused};

// Pointwise.

/// Whether x, as it lies, is the im2col matrix.
WEFT_INLINE bool reads_x_in_place(const Conv& conv) {
  return is_pixel_for_pixel(conv) && conv.x.channel.stride == 1 && conv.x.pixels().size >= 0;
}

/// When A takes no workspace, nothing else limits its rows to what the cache holds, so MC does.
inline Blocking pointwise_blocking(const Conv& conv) {
  Blocking blocking = gemm_blocking(conv);
  if (reads_x_in_place(conv)) {
    RegionSizes& largest = blocking.largest;
    largest.rows = smaller(largest.rows, float_tiling.mc / conv.y.column().size);
    largest.columns = smaller(largest.columns, float_tiling.mc);
  }
  return blocking;
}

/// Like im2col_rows(), but without a copy if x is that matrix already.
inline RowsOfA in_place_or_im2col_rows(const Conv& conv, const ConvData& data,
                                       const OutputRegion& region, Range rows, Range depth,
                                       Range columns, float* buffer) {
  if (!reads_x_in_place(conv)) {
    return im2col_rows(conv, data, region, rows, depth, columns, buffer);
  }
  const Index stride = conv.x.pixels().stride;
  const Index channel = input_channels_of(conv, region, depth).begin;
  return {data.x + offset_of(conv.x, region, channel) + rows.begin * stride, rows.size, stride};
}

inline RegionCost pointwise_cost(const Conv& conv, const RegionSizes& sizes) {
  return reads_x_in_place(conv) ? gemm_cost(conv, sizes, 0, 0) : im2col_cost(conv, sizes);
}

inline const char* declines_pointwise(const Conv& conv) {
  return conv.w.taps() == 1 ? nullptr : "the kernel is not 1x1";
}

inline constexpr Algorithm pointwise_algorithm{.id = ConvAlgorithm::pointwise,
                                               .name = "pointwise",
                                               .packing = &gemm_filter_packing,
                                               .declines = declines_pointwise,
                                               .blocking = pointwise_blocking,
                                               .cost = pointwise_cost,
                                               .run = run_explicit_gemm<in_place_or_im2col_rows>,
                                               .unless_reproducible = unless_epilogue_is_fused};

}  // namespace weft::detail::WEFT_TARGET
