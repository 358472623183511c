// cumsum: the running sums along one axis. Reals are summed in double, and integers wrap.
#pragma once

#include <weft/core/values.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/registry/integer_list.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct CumSumAttributes {
  int axis = 0;
  bool exclusive = false;  ///< Whether each sum leaves out its own element.
  bool reverse = false;    ///< Whether the sums run from the end.
};

namespace detail {

/// For this and the scans of ops/reduce/scans.hpp, which have the same attributes.
inline TensorDesc infer_running(const char* op, const Problem& problem) {
  const TensorDesc& x = problem.input(0);
  if (x.dtype() == DType::boolean) {
    fail({op, ": it takes numbers, but got ", x});
  }
  checked_axis(op, problem.attributes<CumSumAttributes>().axis, x);
  return {x.dtype(), x.shape()};
}

inline TensorDesc infer_cumsum(const Problem& problem, int /*output*/) {
  return infer_running("cumsum", problem);
}

WEFT_COLD inline Attributes read_cumsum(const NodeReader& node) {
  return CumSumAttributes{.exclusive = node.flag("exclusive"), .reverse = node.flag("reverse")};
}

WEFT_COLD inline void set_cumsum_axis(const InputView& given, Attributes& attributes) {
  const IntegerList axes{given};
  if (axes.size() != 1) {
    fail({"it must be one axis, but is ", given.desc()});
  }
  attributes.get_if<CumSumAttributes>()->axis = NodeReader::checked_axis(axes[0]);
}

WEFT_UNIQUE inline constexpr Contract cumsum_contract{
    .name = "cumsum",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CumSumAttributes>,
    .infer = infer_cumsum,
    .node = {"CumSum", "exclusive reverse", read_cumsum},
    .shape_operands = {{"axis", 1, set_cumsum_axis, true}},
    .types = {{number_types}},
};

namespace reference {

/// Each result is `combine` of the one before and an element. T is double or Index.
template <class T, auto read, auto write>
void scan_lines(const Call& call, T identity, T (*combine)(T, T, T)) noexcept {
  const auto& attributes = call.attributes<CumSumAttributes>();
  const TensorDesc& x = call.input(0);
  const int axis = attributes.axis < 0 ? attributes.axis + x.rank() : attributes.axis;
  const Index length = x.size(axis);
  Shape lines = x.shape();
  lines[axis] = smaller(length, 1);
  for_each_index({x.dtype(), lines}, [&](Dims index) {
    T total = identity;
    for (Index i = 0; i < length; ++i) {
      index[axis] = attributes.reverse ? length - 1 - i : i;
      const T next = combine(total, read(x.dtype(), element_at(call.inputs[0], index), 0), 0);
      write(x.dtype(), element_at(call.outputs[0], index), 0, attributes.exclusive ? total : next);
      total = next;
    }
  });
}

/// For add or mul.
template <Function f>
RunStatus run_running(const Call& call) noexcept {
  constexpr int identity = f == Function::mul ? 1 : 0;
  if (is_floating(call.input(0).dtype())) {
    scan_lines<double, value_at, set_value_at>(call, identity, define<f, double>);
  } else {
    scan_lines<Index, integer_at<>, set_integer_at<>>(call, identity, define<f, Index>);
  }
  return {};
}

inline constexpr Kernel cumsum{
    .name = "cumsum.any.reference", .backend = "reference", .run = run_running<Function::add>};

}  // namespace reference
}  // namespace detail
}  // namespace weft
