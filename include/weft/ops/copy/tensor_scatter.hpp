// tensor_scatter: appends to a KV cache of a fixed size. y is x, with `updates` written along one
// axis from the position that `starts` gives for each item of the batch, or else from 0.
#pragma once

#include <cstring>
#include <string>

#include <weft/ops/copy/copy_reference.hpp>

namespace weft {

struct TensorScatterAttributes {
  int axis = -2;
  bool circular = false;  ///< Whether positions wrap around the axis.
};

namespace detail {

inline TensorDesc infer_tensor_scatter(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& starts = problem.input(2);
  const TensorDesc& updates = problem.input(1);
  const int axis =
      checked_axis("tensor_scatter", problem.attributes<TensorScatterAttributes>().axis, x);
  if (axis == 0) {
    fail({"tensor_scatter: the axis cannot be the batch's, the first of ", x});
  }
  Shape shape = x.shape();
  shape[axis] = smaller(updates.size(axis), x.size(axis));
  if (updates.dtype() != x.dtype() || updates.shape() != shape) {
    fail({"tensor_scatter: updates is ", updates, ", which is not a part of ", x, " along axis ",
          axis});
  }
  if (starts.present() && (starts.dtype() != DType::i64 || starts.shape() != Shape{x.size(0)})) {
    fail({"tensor_scatter: starts must be one i64 for each item of ", x, ", but is ", starts});
  }
  return {x.dtype(), x.shape()};
}

WEFT_COLD inline Attributes read_tensor_scatter(const NodeReader& node) {
  return TensorScatterAttributes{node.axis(-2),
                                 read_choice<bool>(node, "mode", "linear", {"linear", "circular"})};
}

/// Where an item's first update goes, or -1 if they do not all fit. There must be some.
WEFT_INLINE Index first_position(const Problem& problem, Index item) {
  const auto [axis, circular] = problem.attributes<TensorScatterAttributes>();
  const TensorDesc& starts = problem.input(2);
  const Index start = starts.present() ? problem.input_data<Index>(2)[item * starts.stride(0)] : 0;
  const Index size = problem.input(0).size(axis);
  if (circular) {
    return (start % size + size) % size;
  }
  return start >= 0 && start <= size - problem.input(1).size(axis) ? start : -1;
}

WEFT_COLD inline std::string locate_tensor_scatter_fault(const Problem& problem) {
  const auto [axis, circular] = problem.attributes<TensorScatterAttributes>();
  const IndexRange allowed{0, problem.input(0).size(axis) - problem.input(1).size(axis)};
  const BadIndex bad{"starts", problem.inputs[2], {&allowed, 1}};
  return bad.is_found && !circular ? join({bad, ", but can be 0 to ", allowed.highest}) : "";
}

WEFT_UNIQUE inline constexpr Contract tensor_scatter_contract{
    .name = "tensor_scatter",
    .inputs = {{.name = "x", .in_place = true}, {"updates"}, {.name = "starts", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<TensorScatterAttributes>,
    .infer = infer_tensor_scatter,
    .node = {"TensorScatter", "axis mode", read_tensor_scatter},
    .demands_sizes = true,
    .types = {.inputs = {all_types, all_types, only(DType::i64)}, .alike = 0b11},
    .locate_fault = locate_tensor_scatter_fault,
};

namespace reference {

inline RunStatus run_tensor_scatter(const Call& call) noexcept {
  const Operand& y = call.outputs[0];
  const int axis = from_start(call.attributes<TensorScatterAttributes>().axis, y.desc);
  if (call.inputs[0].data != y.data) {
    run_copy(call);
  }
  RunStatus status;
  for_each_index(call.input(1), [&](const Dims& index) {
    const Index first = first_position(call, index[0]);
    if (first < 0) {
      status = {index_out_of_range};
      return;
    }
    Dims place = index;
    place[axis] = (first + index[axis]) % y.desc.size(axis);
    std::memcpy(element_at(y, place), element_at(call.inputs[1], index), size_of(y.desc.dtype()));
  });
  return status;
}

inline constexpr Kernel tensor_scatter{
    .name = "tensor_scatter.any.reference", .backend = "reference", .run = run_tensor_scatter};

}  // namespace reference
}  // namespace detail
}  // namespace weft
