// tile: y is x, repeated a number of times along each axis.
#pragma once

#include <weft/registry/integer_list.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct TileAttributes {
  Dims repeats = {};  ///< One for each axis.
};

namespace detail {

inline TensorDesc infer_tile(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Dims& times = problem.attributes<TileAttributes>().repeats;
  if (times.rank() != x.rank()) {
    fail({"tile: repeats ", times, " needs one number for each axis of ", x});
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (times[axis] < 0 || !product_fits(times[axis], x.size(axis))) {
      fail({"tile: repeats ", times, " is negative or overflows for ", x});
    }
    shape.push_back(times[axis] * x.size(axis));
  }
  return {x.dtype(), shape, x.layout()};
}

/// y has x's shape only if nothing is repeated. It then runs in place, and has nothing to do.
WEFT_UNIQUE inline constexpr Contract tile_contract{
    .name = "tile",
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<TileAttributes>,
    .infer = infer_tile,
    .node = {"Tile"},
    .shape_operands = {{"repeats", 1, set_dims<TileAttributes, &TileAttributes::repeats>, true}},
    .types = keeps_type,
};

namespace reference {

inline RunStatus run_tile(const Call& call) noexcept {
  if (call.inputs[0].data == call.outputs[0].data) {
    return {};
  }
  return fill_from(call.outputs[0], [&](Dims index) {
    for (int axis = 0; axis < index.rank(); ++axis) {
      index[axis] %= call.input(0).size(axis);
    }
    return element_at(call.inputs[0], index);
  });
}

inline constexpr Kernel tile{.name = "tile.any.reference", .backend = "reference", .run = run_tile};

}  // namespace reference
}  // namespace detail
}  // namespace weft
