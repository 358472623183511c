// reverse_sequence: reverses the first lengths[i] steps of each sequence i of a batch, and leaves
// the rest. The batch and time are the first two axes, in either order.
#pragma once

#include <string>

#include <weft/registry/bad_index.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct ReverseSequenceAttributes {
  int batch_axis = 1;
  int time_axis = 0;
};

namespace detail {

inline TensorDesc infer_reverse_sequence(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& lengths = problem.input(1);
  const auto [batch_axis, time_axis] = problem.attributes<ReverseSequenceAttributes>();
  if (x.rank() < 2 || (batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis) {
    fail({"reverse_sequence: the batch and time must be the first two axes of ", x, ", but are ",
          batch_axis, " and ", time_axis});
  }
  if (lengths.dtype() != DType::i64 || lengths.shape() != Shape{x.size(batch_axis)}) {
    fail({"reverse_sequence: lengths must be one i64 for each of ", x.size(batch_axis),
          " sequences, but is ", lengths});
  }
  return {x.dtype(), x.shape()};
}

WEFT_COLD inline Attributes read_reverse_sequence(const NodeReader& node) {
  return ReverseSequenceAttributes{NodeReader::checked_axis(node.integer("batch_axis", 1)),
                                   NodeReader::checked_axis(node.integer("time_axis", 0))};
}

WEFT_COLD inline std::string locate_reverse_sequence_fault(const Problem& problem) {
  const Index steps =
      problem.input(0).size(problem.attributes<ReverseSequenceAttributes>().time_axis);
  const IndexRange allowed{0, steps};
  const BadIndex bad{"lengths", problem.inputs[1], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but x has ", steps, " steps"}) : "";
}

WEFT_UNIQUE inline constexpr Contract reverse_sequence_contract{
    .name = "reverse_sequence",
    .inputs = {{"x"}, {"lengths"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ReverseSequenceAttributes>,
    .infer = infer_reverse_sequence,
    .node = {"ReverseSequence", "batch_axis time_axis", read_reverse_sequence},
    .types = {{all_types, only(DType::i64)}},
    .locate_fault = locate_reverse_sequence_fault,
};

namespace reference {

inline RunStatus run_reverse_sequence(const Call& call) noexcept {
  const auto& attributes = call.attributes<ReverseSequenceAttributes>();
  RunStatus status;
  fill_from(call.outputs[0], [&](Dims index) {
    const Index length =
        call.input_data<Index>(1)[index[attributes.batch_axis] * call.input(1).stride(0)];
    Index& step = index[attributes.time_axis];
    if (length < 0 || length > call.input(0).size(attributes.time_axis)) {
      status = {"a length is out of range"};
    } else if (step < length) {
      step = length - 1 - step;
    }
    return element_at(call.inputs[0], index);
  });
  return status;
}

inline constexpr Kernel reverse_sequence{
    .name = "reverse_sequence.any.reference", .backend = "reference", .run = run_reverse_sequence};

}  // namespace reference
}  // namespace detail
}  // namespace weft
