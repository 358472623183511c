// gather_nd: each row of `indices`, along its last axis, is an index into the first axes of x, and
// picks what x has there. A negative index counts from the end. The first `batch_axes` axes are
// shared: a row picks from its own part of x.
#pragma once

#include <weft/core/values.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct GatherNdAttributes {
  int batch_axes = 0;
};

namespace detail {

/// Of all that the rows of `indices` pick from x.
inline Shape shape_named_by_rows(const char* op, const Problem& problem, int shared) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  bool fits = (indices.dtype() == DType::i64 || indices.dtype() == DType::i32) && shared >= 0 &&
              shared < indices.rank() && shared + indices.size(-1) <= x.rank();
  for (int axis = 0; fits && axis < shared; ++axis) {
    fits = x.size(axis) == indices.size(axis);
  }
  if (!fits) {
    fail({op, ": ", indices, " is not indices into ", x, " after ", shared, " batch axes"});
  }
  Shape shape{std::span{indices.shape().begin(), indices.shape().end() - 1}};
  for (auto axis = static_cast<int>(shared + indices.size(-1)); axis < x.rank(); ++axis) {
    shape.push_back(x.size(axis));
  }
  return shape;
}

inline TensorDesc infer_gather_nd(const Problem& problem, int /*output*/) {
  const int shared = problem.attributes<GatherNdAttributes>().batch_axes;
  return {problem.input(0).dtype(), shape_named_by_rows("gather_nd", problem, shared)};
}

WEFT_COLD inline Attributes read_gather_nd(const NodeReader& node) {
  return GatherNdAttributes{numbered("batch_dims", node.integer("batch_dims", 0), max_rank)};
}

WEFT_COLD inline std::string locate_bad_row(const Problem& problem, int shared) {
  const TensorDesc& x = problem.input(0);
  const auto row_length = static_cast<std::size_t>(problem.input(1).size(-1));
  IndexRange allowed[max_rank] = {};
  for (std::size_t i = 0; i < row_length; ++i) {
    allowed[i] = range_along(x, shared + static_cast<int>(i));
  }
  const BadIndex bad{"indices", problem.inputs[1], {allowed, row_length}};
  const auto axis = static_cast<int>(shared + bad.place[bad.place.rank() - 1]);
  return bad.is_found ? describe_bad_index(bad, x, axis) : "";
}

WEFT_COLD inline std::string locate_gather_nd_fault(const Problem& problem) {
  return locate_bad_row(problem, problem.attributes<GatherNdAttributes>().batch_axes);
}

WEFT_UNIQUE inline constexpr Contract gather_nd_contract{
    .name = "gather_nd",
    .inputs = {{.name = "x", .access = Access::some}, {"indices"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<GatherNdAttributes>,
    .infer = infer_gather_nd,
    .node = {"GatherND", "batch_dims", read_gather_nd},
    .types = {{all_types, index_types}},
    .locate_fault = locate_gather_nd_fault,
};

namespace reference {

/// Turns a place among what the rows pick into its place in x. False if there is none.
inline bool follow_index_row(const Call& call, int shared, Dims& place) {
  const Operand& indices = call.inputs[1];
  const int row_axes = indices.desc.rank() - 1;
  Dims row{std::span{place.begin(), place.begin() + row_axes}};
  row.push_back(0);
  Dims in_x{std::span{place.begin(), place.begin() + shared}};
  for (; row[row_axes] < indices.desc.size(-1); ++row[row_axes]) {
    const Index size = call.input(0).size(in_x.rank());
    const Index given = integer_at(indices.desc.dtype(), element_at(indices, row), 0);
    if (given < -size || given >= size) {
      return false;
    }
    in_x.push_back(given < 0 ? given + size : given);
  }
  for (int axis = row_axes; axis < place.rank(); ++axis) {
    in_x.push_back(place[axis]);
  }
  place = in_x;
  return true;
}

inline RunStatus run_gather_nd(const Call& call) noexcept {
  const Index zero = 0;  // Stands in for an element that is not there.
  RunStatus status;
  fill_from(call.outputs[0], [&](Dims place) -> const void* {
    if (!follow_index_row(call, call.attributes<GatherNdAttributes>().batch_axes, place)) {
      status = {index_out_of_range};
      return &zero;
    }
    return element_at(call.inputs[0], place);
  });
  return status;
}

inline constexpr Kernel gather_nd{
    .name = "gather_nd.any.reference", .backend = "reference", .run = run_gather_nd};

}  // namespace reference
}  // namespace detail
}  // namespace weft
