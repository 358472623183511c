// Winograd convolution, after Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks"
// (2016). The output is cut into tiles. The pixels that a tile sees, and the filter, are each
// transformed to a grid of points, where convolution is one multiplication for each point. For
// F(4x4, 3x3), which makes 4x4 outputs with a 3x3 kernel, that is 36 multiplications in place of
// 144:
//
//     6x6 pixels d  --input transform--->  v --+
//                                              +-- m = u * v  --output transform-->  4x4 outputs
//     3x3 taps g    --filter transform-->  u --+
//
// The transforms are linear (simd/winograd.hpp has them), so the sum over input channels can be
// taken on m, before the output transform. So can that over the subfilters that winograd_form.hpp
// makes of a strided or long kernel. Over many tiles and channels, that makes one matrix product
// for each point. A region has only a few dozen tiles, so v and m stay in the cache:
//
//   v[point][tile, (subfilter, input)] = the input transform of each tile
//   for each block of output channels
//     m[point][tile, output] = v[point] u[point][(subfilter, input), output]
//     y = the epilogue of the output transform of m
//
// u is made when the filters are packed, and for F(4x4, 3x3) is four times their size. The *lean*
// algorithm packs the filters as they are, and makes u while it multiplies.
//
// This file makes algorithms of these parts:
//
//   winograd_form.hpp      the points and the subfilters along each axis
//   winograd_filters.hpp   u, by winograd_filter_transform.hpp
//   winograd_tiles.hpp     the tiles, and the layouts of v and m
//   winograd_region.hpp    the steps above, and their cost
#pragma once

#include <weft/backends/cpu/conv/winograd_region.hpp>

namespace weft::detail::WEFT_TARGET {

/// Each region reads all of u, so it needs enough tiles to cover the time that u takes to arrive
/// from L3. 30 are enough. Fewer will do if points share their u, or the filters are lean.
WEFT_NOINLINE inline Blocking winograd_blocking(Index side, bool is_lean, const Conv& conv) {
  const WinogradForm form{conv.w, side};
  const Index tiles = is_lean ? 16 : form.filter_points() < form.products() ? 24 : 30;
  const TileAxis down{form.down, conv.rows(), 1};
  const TileAxis across{form.across, conv.columns(), 1};
  const RegionSizes unit{
      .rows = down.band(), .columns = across.band(), .outputs = winograd_block_outputs};
  RegionSizes enough = unit;
  enough.columns *= divide_up(tiles, down.tiles() * across.tiles());
  const Index floats = WinogradRegion{side, is_lean, conv, enough}.workspace_floats();
  return {
      .unit = unit,
      .largest = {.images = tiles, .rows = unbounded, .columns = unbounded, .outputs = unbounded},
      .workspace_floats = larger(floats, assumed_l2_floats * 3 / 4)};
}

WEFT_NOINLINE inline const char* declines_winograd(Index side, const Conv& conv) {
  constexpr Index most_interleaved_tiles = 32;  // The smallest region has them all.
  if (const char* reason = lacks_winograd_form(conv.w, side)) {
    return reason;
  }
  if (conv.rows().dilation * conv.columns().dilation > most_interleaved_tiles) {
    return "the dilations' product is more than 32";
  }
  if (!WinogradForm{conv.w, side}.keeps_error_bound(conv.w.input.size)) {
    return "a group has too many input channels for Winograd's error bound";
  }
  return nullptr;
}

/// The algorithm whose tiles have Side outputs along each axis that is transformed.
template <Index Side, bool is_lean = false>
consteval Algorithm winograd_algorithm(ConvAlgorithm id, const char* name) {
  return {.id = id,
          .name = name,
          .least_precision = Precision::standard,
          .is_winograd = true,
          .packing = is_lean ? &lean_filter_packing : &winograd_filter_packing<Side>,
          .declines =
              [](const Conv& conv) {
                return is_lean && !has_lean_form(conv.w)
                           ? "the kernel, or each transposed phase, is not 3x3 at stride 1"
                           : declines_winograd(Side, conv);
              },
          .blocking = [](const Conv& conv) { return winograd_blocking(Side, is_lean, conv); },
          .cost =
              [](const Conv& conv, const RegionSizes& sizes) {
                const WinogradRegion work{Side, is_lean, conv, sizes};
                return RegionCost{work.workspace_floats(), work.cycles(sizes)};
              },
          .run =
              [](const Conv& conv, const ConvData& data, const OutputRegion& region,
                 float* workspace) noexcept {
                WinogradRegion{Side, is_lean, conv, sizes_of(region)}.run(data, region, workspace);
              }};
}

inline constexpr Algorithm winograd_2x2_algorithm =
    winograd_algorithm<2>(ConvAlgorithm::winograd_2x2, "winograd_2x2");
inline constexpr Algorithm winograd_3x3_algorithm =
    winograd_algorithm<3>(ConvAlgorithm::winograd_3x3, "winograd_3x3");
inline constexpr Algorithm winograd_4x4_algorithm =
    winograd_algorithm<4>(ConvAlgorithm::winograd_4x4, "winograd_4x4");
inline constexpr Algorithm winograd_1x6_algorithm =
    winograd_algorithm<one_axis_side>(ConvAlgorithm::winograd_1x6, "winograd_1x6");
inline constexpr Algorithm lean_winograd_algorithm =
    winograd_algorithm<4, true>(ConvAlgorithm::winograd_lean, "winograd_lean");

}  // namespace weft::detail::WEFT_TARGET
