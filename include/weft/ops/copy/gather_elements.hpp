// gather_elements: y has the shape of `indices`, each of which replaces its own place along one
// axis. For axis 1, y[i, j] = x[i, indices[i, j]]. A negative index counts from the end.
#pragma once

#include <weft/core/values.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft::detail {

inline void check_element_indices(const char* op, const Problem& problem, int given_axis) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const int along = checked_axis(op, given_axis, x);
  bool fits = (only(indices.dtype()) & index_types) != 0 && indices.rank() == x.rank();
  for (int axis = 0; axis < x.rank(); ++axis) {
    fits = fits && (axis == along || indices.size(axis) <= x.size(axis));
  }
  if (!fits) {
    fail({op, ": indices must be i32 or i64, and lie within x on every axis but ", along,
          ", but are ", indices, " for ", x});
  }
}

inline TensorDesc infer_gather_elements(const Problem& problem, int /*output*/) {
  check_element_indices("gather_elements", problem, problem.attributes<AxisAttributes>().axis);
  return {problem.input(0).dtype(), problem.input(1).shape()};
}

WEFT_UNIQUE inline constexpr Contract gather_elements_contract{
    .name = "gather_elements",
    .inputs = {{.name = "x", .access = Access::some}, {"indices"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AxisAttributes>,
    .infer = infer_gather_elements,
    .node = {"GatherElements", "axis", read_gather},
    .demands_sizes = true,
    .types = {{all_types, index_types}},
    .locate_fault = locate_gather_fault,
};

namespace reference {

/// Turns a place in `indices` into the place in x that it names. False if there is none.
inline bool follow_element_index(const Call& call, int given_axis, Dims& place) {
  const int axis = from_start(given_axis, call.input(0));
  const Index size = call.input(0).size(axis);
  const Index given = integer_at(call.input(1).dtype(), element_at(call.inputs[1], place), 0);
  place[axis] = given < 0 ? given + size : given;
  return given >= -size && given < size;
}

inline RunStatus run_gather_elements(const Call& call) noexcept {
  const Index zero = 0;  // Stands in for an element that is not there.
  RunStatus status;
  fill_from(call.outputs[0], [&](Dims place) -> const void* {
    if (!follow_element_index(call, call.attributes<AxisAttributes>().axis, place)) {
      status = {index_out_of_range};
      return &zero;
    }
    return element_at(call.inputs[0], place);
  });
  return status;
}

inline constexpr Kernel gather_elements{
    .name = "gather_elements.any.reference", .backend = "reference", .run = run_gather_elements};

}  // namespace reference
}  // namespace weft::detail
