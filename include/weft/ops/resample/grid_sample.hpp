// grid_sample: x interpolated at given points, as ONNX's GridSample defines it.
//
//   x      [batch, channels, sides...]       or channels last, if it states NHWC
//   grid   [batch, points..., axes]          one point's coordinates, with x's last side first
//   y      [batch, channels, points...]      in x's layout
//
// A coordinate runs from -1 to 1 across x. One that is NaN gives NaN, as does an infinite one that
// is reflected, or that is for a side of one pixel with aligned corners.
#pragma once

#include <cstdint>
#include <string_view>

#include <weft/ops/resample/interpolation.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

/// What lies outside x.
enum class GridPadding : std::uint8_t { zeros, border, reflection };

struct GridSampleAttributes {
  Interpolation mode = Interpolation::linear;  ///< `nearest` rounds ties to even.
  GridPadding padding = GridPadding::zeros;
  /// Whether -1 and 1 are the centres of the outermost elements, or else their outer edges.
  bool align_corners = false;
};

namespace detail {

/// Coordinates that differ by this much are reflected to one place.
inline constexpr float reflection_period = 4;

/// One side of x. A coordinate c is at the position centre + c * radius.
struct GridAxis {
  Index size;
  double centre;
  double radius;

  WEFT_INLINE GridAxis(Index elements, bool align_corners)
      : size{elements},
        centre{static_cast<double>(size - 1) / 2},
        radius{align_corners ? centre : centre + 0.5} {}

  /// After how many elements reflections repeat.
  [[nodiscard]] WEFT_INLINE Index period() const {
    return larger(static_cast<Index>(reflection_period * radius), 1);
  }

  /// Elements whose indices add up to this, modulo the period, mirror each other.
  [[nodiscard]] WEFT_INLINE Index mirror() const { return period() - (radius == centre ? 0 : 1); }
};

/// Further than this outside x, no tap of any filter is inside.
inline constexpr int grid_margin = 3;

inline TensorDesc infer_grid_sample(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& grid = problem.input(1);
  if (x.rank() < 3 || grid.rank() != x.rank() || grid.size(0) != x.size(0) ||
      grid.size(-1) != x.rank() - 2 || !is_floating(grid.dtype())) {
    fail(
        {"grid_sample: grid must have x's rank and batch, and end with a real coordinate for each "
         "of its spatial axes: x is ",
         x, ", grid is ", grid});
  }
  const Interpolation mode = problem.attributes<GridSampleAttributes>().mode;
  if (x.dtype() == DType::boolean && mode != Interpolation::nearest) {
    fail({"grid_sample: only the nearest mode takes bool, but x is ", x});
  }
  Shape shape = x.shape();
  const int first_side = x.layout() == Layout::nhwc ? 1 : 2;
  for (int side = 0; side < x.rank() - 2; ++side) {
    shape[first_side + side] = grid.size(1 + side);
  }
  const TensorDesc y{x.dtype(), shape, x.layout()};
  if (x.count() == 0 && y.count() > 0) {
    fail({"grid_sample: x is ", x, ", which has nothing to make ", y, " of"});
  }
  return y;
}

inline double grid_sample_cost(const Problem& problem) {
  double taps = 1;
  for (int axis = 2; axis < problem.input(0).rank(); ++axis) {
    taps *= taps_of(problem.attributes<GridSampleAttributes>().mode);
  }
  return taps;
}

/// Before opset 20, the modes were named bilinear and bicubic.
WEFT_COLD inline Attributes read_grid_sample(const NodeReader& node) {
  std::string_view mode = node.text("mode", "linear");
  mode.remove_prefix(mode == "bilinear" || mode == "bicubic" ? 2 : 0);
  return GridSampleAttributes{
      chosen<Interpolation>("mode", mode, {"nearest", "linear", "cubic"}),
      read_choice<GridPadding>(node, "padding_mode", "zeros", {"zeros", "border", "reflection"}),
      node.flag("align_corners")};
}

WEFT_UNIQUE inline constexpr Contract grid_sample_contract{
    .name = "grid_sample",
    .inputs = {{"x"}, {"grid"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<GridSampleAttributes>,
    .infer = infer_grid_sample,
    .node = {"GridSample", "align_corners mode padding_mode", read_grid_sample},
    .cost = grid_sample_cost,
    .types = {.inputs = {all_types, real_types}, .widens_halves = true},
};

}  // namespace detail
}  // namespace weft
