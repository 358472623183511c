// Pointwise convolution on the paired micro-kernel. Each pixel is a row of A, and is paired or left
// plain as in gemm/pairing.hpp.
#pragma once

#include <weft/backends/cpu/conv/gemm.hpp>
#include <weft/backends/cpu/conv/planner.hpp>
#include <weft/backends/cpu/gemm/pairing.hpp>

namespace weft::detail::WEFT_TARGET {

namespace paired_conv {

/// Filters with more taps have no such form.
inline Index packed_floats(const Filters& w) {
  const Index each_group = filter_panels(paired_tiling, w).bytes() / Index{sizeof(float)};
  return w.taps() == 1 ? capped_product(w.group.size, each_group) : 0;
}

inline void pack(const Filters& w, const float* from, float* to) noexcept {
  const PackedB packed = filter_panels(paired_tiling, w);
  auto* of_group = reinterpret_cast<std::byte*>(to);
  for (Index group = 0; group < w.group.size; ++group, of_group += packed.bytes()) {
    for (Index k = 0; k < packed.depth; k += packed.kc) {
      const Index depth = packed.block_at(k).size;
      const UnpackedBlock block{from + w.offset(group, 0, k, 0) + w.tap_offset(0),
                                DType::f32,
                                {depth, w.output.size, w.input.stride, w.output.stride}};
      pack_panels_for_pairs(block, of_group + packed.offset(k, 0), packed.panel.bytes(depth));
      profile_for_pairs(block, reinterpret_cast<float*>(of_group + packed.profile_offset(k)));
    }
  }
}

inline void unpack(const Filters& w, const float* from, float* to) noexcept {
  // The panels are only read.
  for_each_filter_panel(
      w, filter_panels(paired_tiling, w), const_cast<float*>(from), [&](const FilterPanel& panel) {
        const auto* rows = reinterpret_cast<const float*>(panel.to);
        float* weights = to + panel.first + w.tap_offset(0);
        for (Index k = 0; k < panel.one_tap.rows; ++k) {
          for (Index output = 0; output < panel.one_tap.columns; ++output) {
            weights[panel.one_tap.offset(k, output)] = rows[k * nr<float> + output];
          }
        }
      });
}

/// The size of a region's packed A, over one block of the depth.
WEFT_INLINE Index packed_a_floats(const Conv& conv, const RegionSizes& sizes) {
  const Index pixels = capped_product(sizes.rows, sizes.columns);
  const Index bytes = paired_tiling.a.bytes(gemm_block_inputs(conv.w), pixels);
  return round_up(bytes / Index{sizeof(float)}, floats_per_cache_line);
}

/// As in matmul, the packed A need not fit L2. If the sums need no room either, more outputs share
/// the cost of packing it.
inline Blocking blocking(const Conv& conv) {
  Blocking blocking = pointwise_blocking(conv);
  blocking.unit.columns = 2 * paired_mr;
  blocking.workspace_floats += packed_a_floats(conv, {.rows = 1, .columns = paired_rows_at_a_time});
  if (finishes_in_microkernel(conv)) {
    blocking.largest.outputs = float_tiling.macro_tile_columns;
    keep_results_in_cache(conv, blocking);
  }
  return blocking;
}

inline RegionCost cost(const Conv& conv, const RegionSizes& sizes) {
  const Index pixels = sizes.rows * sizes.columns;
  const Index depth = conv.w.input.size;
  RegionCost cost = pointwise_cost(conv, sizes);
  cost.workspace_floats += packed_a_floats(conv, sizes);
  cost.cycles += cycles_to_multiply(pixels, sizes.outputs, depth) *
                 (time_in_pairs(pixels, sizes.outputs, depth, false) - 1);
  return cost;
}

inline void run(const Conv& conv, const ConvData& data, const OutputRegion& region,
                float* workspace) noexcept {
  float* for_a = workspace_for_a(conv, region, workspace);
  float* matrix = for_a + packed_a_floats(conv, sizes_of(region));
  const PackedB packed = filter_panels(paired_tiling, conv.w);
  const std::byte* filters =
      reinterpret_cast<const std::byte*>(data.filters) + region.groups.begin * packed.bytes();
  const auto rows_of_a = [&](Range rows, Range depth, Range columns) {
    rows.size = smaller(rows.size, paired_rows_at_a_time);
    std::byte* to =
        reinterpret_cast<std::byte*>(for_a) + paired_tiling.a.bytes(depth.size, rows.begin);
    if (columns.begin == region.outputs.begin) {
      const RowsOfA plain =
          in_place_or_im2col_rows(conv, data, region, rows, depth, columns, matrix);
      const std::byte* profile = filters + packed.profile_offset(depth.begin);
      pack_paired_rows({plain.data,
                        DType::f32,
                        {rows.size, depth.size, plain.row_stride, 1},
                        reinterpret_cast<const float*>(profile)},
                       standard_pairing, to);
    }
    return RowsOfA{to, rows.size, 0};
  };
  multiply_region(conv, data, region, workspace, paired_tiling, rows_of_a);
}

inline constexpr FilterPacking packing{.floats = packed_floats, .pack = pack, .unpack = unpack};

inline constexpr Algorithm algorithm{.id = ConvAlgorithm::pointwise,
                                     .name = "pointwise_paired",
                                     .least_precision = Precision::standard,
                                     .packing = &packing,
                                     .declines = declines_pointwise,
                                     .blocking = blocking,
                                     .cost = cost,
                                     .run = run};

}  // namespace paired_conv

inline constexpr Kernel paired_conv_kernel = conv_kernel<paired_conv::algorithm, false>(
    conv_name<paired_conv::algorithm, false>,
    {.defers = [](const Problem& /*problem*/) { return unless_adders_are_separate(); }});

}  // namespace weft::detail::WEFT_TARGET
