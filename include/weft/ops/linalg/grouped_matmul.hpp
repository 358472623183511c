// grouped_matmul: each row of a times the matrices that it chooses, as in a mixture of experts.
//
//   c[m, s] = a[m] b[groups[m, s]] + bias[groups[m, s]]
#pragma once

#include <string>

#include <weft/core/matrix.hpp>
#include <weft/core/unfused.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct GroupedMatmulAttributes {
  bool transpose_b = false;  ///< Swaps the last two axes of b.
};

namespace detail {

inline Matrix matrix_of_group(const Problem& problem) {
  const Matrix b = last_two_axes(problem.input(1));
  return problem.attributes<GroupedMatmulAttributes>().transpose_b ? b.transposed() : b;
}

inline TensorDesc infer_grouped_matmul(const Problem& problem, int /*output*/) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  const TensorDesc& groups = problem.input(2);
  const TensorDesc& bias = problem.input(3);
  const Matrix each = matrix_of_group(problem);
  check_floating("grouped_matmul", a);
  check_same_dtype("grouped_matmul", "b", b, a);
  check_same_dtype("grouped_matmul", "bias", bias, a);
  if (a.rank() != 2 || b.rank() != 3 || a.size(1) != each.rows) {
    fail({"grouped_matmul: it takes a matrix and a stack of matrices with one inner size: a is ", a,
          ", b is ", b});
  }
  if ((only(groups.dtype()) & index_types) == 0 || groups.rank() != 2 ||
      groups.size(0) != a.size(0)) {
    fail({"grouped_matmul: groups is ", groups, ", but needs a row of i32 or i64 for each of ", a});
  }
  if (const Shape wanted{b.size(0), each.columns}; bias.present() && bias.shape() != wanted) {
    fail({"grouped_matmul: bias is ", bias, ", but its shape must be ", wanted});
  }
  return {a.dtype(), {a.size(0), groups.size(1), each.columns}};
}

WEFT_COLD inline Attributes read_grouped_matmul(const NodeReader& node) {
  return GroupedMatmulAttributes{node.flag("transB")};
}

WEFT_COLD inline std::string locate_bad_group(const Problem& problem) {
  const IndexRange allowed{0, problem.input(1).size(0) - 1};
  const BadIndex bad{"groups", problem.inputs[2], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but b is ", problem.input(1)}) : "";
}

WEFT_UNIQUE inline constexpr Contract grouped_matmul_contract{
    .name = "grouped_matmul",
    .inputs = {{"a"}, {"b"}, {"groups"}, {.name = "bias", .optional = true}},
    .outputs = {{"c"}},
    .attributes = &attribute_type<GroupedMatmulAttributes>,
    .infer = infer_grouped_matmul,
    .node = {"GroupedMatMul", "transB", read_grouped_matmul},
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(0).size(1)); },
    .types = {.inputs = {real_types, 0, index_types}, .alike = 0b1011},
    .locate_fault = locate_bad_group,
};

namespace reference {

inline RunStatus run_grouped_matmul(const Call& call) noexcept {
  const Input a{call, 0};
  const Input b{call, 1};
  const Input bias{call, 3};
  const Matrix rows = last_two_axes(call.input(0));
  const Matrix each = matrix_of_group(call);
  RunStatus status;
  for_each_index(call.output(0), [&](const Dims& index) {
    const Index group = integer_at(call.input(2).dtype(), element_at(call.inputs[2], index), 0);
    if (group < 0 || group >= call.input(1).size(0)) {
      status = {"a group is out of range"};
      return;
    }
    const Index first = group * call.input(1).stride(0);
    double sum = bias[last_two_axes(call.input(3)).offset(group, index[2])];
    for (Index k = 0; k < each.rows; ++k) {
      sum += unfused(a[rows.offset(index[0], k)] * b[first + each.offset(k, index[2])]);
    }
    set_value_at(call.output(0).dtype(), element_at(call.outputs[0], index), 0, sum);
  });
  return status;
}

inline constexpr Kernel grouped_matmul{
    .name = "grouped_matmul.any.reference", .backend = "reference", .run = run_grouped_matmul};

}  // namespace reference
}  // namespace detail
}  // namespace weft
