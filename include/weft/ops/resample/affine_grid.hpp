// affine_grid: the grid with which grid_sample applies an affine map, as ONNX's AffineGrid.
//
//   size    [batch, channels, sides...]   of the image to be made, with two or three sides
//   theta   [batch, sides, sides + 1]     multiplies the column (x, y, 1) or (x, y, z, 1)
//   grid    [batch, sides..., sides]
#pragma once

#include <weft/core/unfused.hpp>
#include <weft/ops/resample/grid_sample.hpp>
#include <weft/ops/resample/interpolation_reference.hpp>
#include <weft/registry/integer_list.hpp>

namespace weft {

struct AffineGridAttributes {
  Dims size = {};
  bool align_corners = false;
};

namespace detail {

inline TensorDesc infer_affine_grid(const Problem& problem, int /*output*/) {
  const TensorDesc& theta = problem.input(0);
  const Dims& size = problem.attributes<AffineGridAttributes>().size;
  check_floating("affine_grid", theta);
  const int sides = size.rank() - 2;
  if ((sides != 2 && sides != 3) || theta.shape() != Shape{size[0], sides, sides + 1}) {
    fail(
        {"affine_grid: theta must be [n, 2, 3] for a size [n, c, h, w], or [n, 3, 4] for "
         "[n, c, d, h, w]: theta is ",
         theta, ", size is ", size});
  }
  Shape shape{size[0]};
  for (int axis = 2; axis < size.rank(); ++axis) {
    shape.push_back(size[axis]);
  }
  shape.push_back(sides);
  return {theta.dtype(), shape};
}

WEFT_COLD inline Attributes read_affine_grid(const NodeReader& node) {
  return AffineGridAttributes{.align_corners = node.flag("align_corners")};
}

WEFT_UNIQUE inline constexpr Contract affine_grid_contract{
    .name = "affine_grid",
    .inputs = {{"theta"}},
    .outputs = {{"grid"}},
    .attributes = &attribute_type<AffineGridAttributes>,
    .infer = infer_affine_grid,
    .node = {"AffineGrid", "align_corners", read_affine_grid},
    .shape_operands = {{"size", 1, set_dims<AffineGridAttributes, &AffineGridAttributes::size>,
                        true}},
    .types = {{real_types}},
};

namespace reference {

inline RunStatus run_affine_grid(const Call& call) noexcept {
  const bool align_corners = call.attributes<AffineGridAttributes>().align_corners;
  const TensorDesc& grid = call.output(0);
  const int sides = grid.rank() - 2;
  for_each_index(grid, [&](const Dims& index) {
    const auto theta = [&](int column) {
      return element_of(call.inputs[0], {index[0], index[sides + 1], column});
    };
    double sum = theta(sides);
    for (int column = 0; column < sides; ++column) {
      const GridAxis axis{grid.size(sides - column), align_corners};
      const double from_centre = static_cast<double>(index[sides - column]) - axis.centre;
      sum += unfused(theta(column) * (axis.radius == 0 ? -1 : from_centre / axis.radius));
    }
    set_rounded(call.outputs[0], index, sum);
  });
  return {};
}

inline constexpr Kernel affine_grid{
    .name = "affine_grid.any.reference", .backend = "reference", .run = run_affine_grid};

}  // namespace reference
}  // namespace detail
}  // namespace weft
