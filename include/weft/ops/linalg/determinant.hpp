// determinant: of each square matrix in the last two axes, by Gaussian elimination with partial
// pivoting, in double.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/core/unfused.hpp>
#include <weft/ops/gemm/matmul_shape.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail {

inline TensorDesc infer_determinant(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  check_floating("determinant", x);
  if (x.rank() < 2 || x.size(-1) != x.size(-2)) {
    fail({"determinant: it takes square matrices, but x is ", x});
  }
  return {x.dtype(), batch_axes(x)};
}

WEFT_UNIQUE inline constexpr Contract determinant_contract{
    .name = "determinant",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .infer = infer_determinant,
    .node = {"Det"},
    .cost = [](const Problem& problem) { return std::pow(problem.input(0).size(-1), 3); },
    .types = {{real_types}},
};

namespace reference {

/// Of a row-major matrix, which it overwrites.
WEFT_COLD inline double eliminate(double* matrix, Index size) {
  const auto row = [&](Index i) { return matrix + i * size; };
  double product = 1;
  for (Index k = 0; k < size; ++k) {
    Index pivot = k;
    for (Index i = k + 1; i < size; ++i) {
      pivot = std::fabs(row(i)[k]) > std::fabs(row(pivot)[k]) ? i : pivot;
    }
    if (pivot != k) {
      std::swap_ranges(row(k), row(k + 1), row(pivot));
      product = -product;
    }
    product *= row(k)[k];
    for (Index i = k + 1; i < size; ++i) {
      // Under a pivot of 0 are only zeros. Going on lets a NaN elsewhere reach the result.
      const double factor = row(i)[k] == 0 ? 0 : row(i)[k] / row(k)[k];
      for (Index j = k + 1; j < size; ++j) {
        row(i)[j] -= unfused(factor * row(k)[j]);
      }
    }
  }
  return product;
}

inline RunStatus run_determinant(const Call& call) noexcept {
  const TensorDesc& x = call.input(0);
  const Matrix shape = last_two_axes(x);
  auto* matrix = reinterpret_cast<double*>(call.workspace);
  for_each_index(call.output(0), [&](const Dims& index) {
    Index first = 0;
    for (int axis = 0; axis < index.rank(); ++axis) {
      first += index[axis] * x.stride(axis);
    }
    for (Index i = 0; i < shape.rows * shape.columns; ++i) {
      matrix[i] = Input{call, 0}[first + shape.offset(i / shape.columns, i % shape.columns)];
    }
    set_value_at(x.dtype(), element_at(call.outputs[0], index), 0, eliminate(matrix, shape.rows));
  });
  return {};
}

inline constexpr Kernel determinant{
    .name = "determinant.any.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          const Index size = problem.input(0).size(-1);
          plan.workspace_bytes = smaller(size * size, problem.input(0).count()) * sizeof(double);
        },
    .run = run_determinant,
};

}  // namespace reference
}  // namespace weft::detail
