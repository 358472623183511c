// The scatters, which are the gathers in reverse: y is x, with `updates` put where `indices` says.
//   scatter_elements  for axis 1, y[i, indices[i, j]] = updates[i, j]
//   scatter_nd        y[indices[i, 0], indices[i, 1], ...] = updates[i]
// Updates are applied in row-major order, so of several for one element the last one stays, unless
// a reduction combines them. y may be x itself, and then only the updates cost anything.
#pragma once

#include <cstdint>
#include <string>

#include <weft/ops/copy/gather_elements.hpp>
#include <weft/ops/copy/gather_nd.hpp>
#include <weft/registry/composer.hpp>

namespace weft {

/// How an element of x and all its updates are combined. Integers wrap, and their mean is rounded
/// down. NaN wins a maximum or a minimum.
enum class ScatterReduction : std::uint8_t { none, add, mul, maximum, minimum, mean };

struct ScatterAttributes {
  int axis = 0;  ///< For scatter_elements.
  ScatterReduction reduction = ScatterReduction::none;
};

namespace detail {

inline TensorDesc scattered(const char* op, const Problem& problem, const Shape& of_updates) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& updates = problem.input(2);
  check_same_dtype(op, "updates", updates, x);
  if (updates.shape() != of_updates) {
    fail({op, ": updates is ", updates, ", but x and indices call for ", of_updates});
  }
  if (problem.attributes<ScatterAttributes>().reduction == ScatterReduction::mean &&
      x.dtype() == DType::boolean) {
    fail({op, ": a mean takes numbers, but x is ", x});
  }
  return {x.dtype(), x.shape(), x.layout()};
}

inline TensorDesc infer_scatter_elements(const Problem& problem, int /*output*/) {
  check_element_indices("scatter_elements", problem, problem.attributes<ScatterAttributes>().axis);
  return scattered("scatter_elements", problem, problem.input(1).shape());
}

inline TensorDesc infer_scatter_nd(const Problem& problem, int /*output*/) {
  return scattered("scatter_nd", problem, shape_named_by_rows("scatter_nd", problem, 0));
}

WEFT_COLD inline Attributes read_scatter(const NodeReader& node) {
  return ScatterAttributes{
      node.axis(0), read_choice<ScatterReduction>(node, "reduction", "none",
                                                  {"none", "add", "mul", "max", "min", "mean"})};
}

WEFT_COLD inline std::string locate_scatter_elements_fault(const Problem& problem) {
  return locate_bad_index(problem, problem.attributes<ScatterAttributes>().axis);
}

WEFT_COLD inline std::string locate_scatter_nd_fault(const Problem& problem) {
  return locate_bad_row(problem, 0);
}

inline constexpr TypeRule scatter_types{.inputs = {all_types, index_types}, .alike = 0b101};

WEFT_UNIQUE inline constexpr Contract scatter_elements_contract{
    .name = "scatter_elements",
    .inputs = {{.name = "x", .in_place = true}, {"indices"}, {"updates"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ScatterAttributes>,
    .infer = infer_scatter_elements,
    .node = {"ScatterElements", "axis reduction", read_scatter},
    .demands_sizes = true,
    .types = scatter_types,
    .locate_fault = locate_scatter_elements_fault,
};

/// ScatterElements, as opsets 9 and 10 named it.
WEFT_UNIQUE inline constexpr Contract first_scatter_contract =
    spelling_of<scatter_elements_contract>("Scatter", {"Scatter", "axis", read_scatter});

WEFT_UNIQUE inline constexpr Contract scatter_nd_contract{
    .name = "scatter_nd",
    .inputs = {{.name = "x", .in_place = true}, {"indices"}, {"updates"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ScatterAttributes>,
    .infer = infer_scatter_nd,
    .node = {"ScatterND", "reduction", read_scatter},
    .demands_sizes = true,
    .types = scatter_types,
    .locate_fault = locate_scatter_nd_fault,
};

}  // namespace detail
}  // namespace weft
