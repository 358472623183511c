// c = activation(alpha * a b + bias_scale * bias), with NumPy's rules for ranks: the last two axes
// are the matrices, earlier axes broadcast, a vector `a` is one row and a vector `b` is one column.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/loop.hpp>
#include <weft/core/matrix.hpp>
#include <weft/ops/activation.hpp>
#include <weft/ops/contract.hpp>

namespace weft {

struct MatmulAttributes {
  bool transpose_a = false;  ///< Swaps the last two axes of a.
  bool transpose_b = false;
  float alpha = 1;
  float bias_scale = 1;  ///< At 0 the bias is not read, so a NaN in it does no harm.
  Activation activation = {};
};

namespace detail {

WEFT_INLINE Matrix matmul_a(const Problem& problem) {
  const Matrix a = last_two_axes(problem.input(0));
  const bool swap = problem.attributes<MatmulAttributes>().transpose_a;
  return swap && problem.input(0).rank() > 1 ? a.transposed() : a;
}

WEFT_INLINE Matrix matmul_b(const Problem& problem) {
  const Matrix b = last_two_axes(problem.input(1));
  const bool swap = problem.attributes<MatmulAttributes>().transpose_b;
  return swap || problem.input(1).rank() == 1 ? b.transposed() : b;
}

/// A valid problem as a loop over plain matrix products.
struct MatmulShape {
  Matrix a;
  Matrix b;
  Matrix bias;
  Matrix c;
  Loop<4> batch;  ///< Over a, b, bias and c.
  bool has_bias;

  WEFT_INLINE explicit MatmulShape(const Problem& problem)
      : a{matmul_a(problem)},
        b{matmul_b(problem)},
        has_bias{problem.input(2).present() &&
                 problem.attributes<MatmulAttributes>().bias_scale != 0} {
    const TensorDesc& out = problem.output(0);
    const int last = out.rank() - 1;
    // A vector operand leaves no axis in the result. One past the last has stride 0.
    const bool has_rows = problem.input(0).rank() > 1;
    const bool has_columns = problem.input(1).rank() > 1;
    const int batch_rank = out.rank() - int{has_rows} - int{has_columns};
    const int row_axis = has_rows ? batch_rank : last + 1;
    const int column_axis = has_columns ? last : last + 1;

    c = {a.rows, b.columns, out.stride(row_axis), out.stride(column_axis)};
    bias = {a.rows, b.columns, stride_along(problem.input(2), row_axis, last),
            stride_along(problem.input(2), column_axis, last)};
    for (int axis = 0; axis < batch_rank; ++axis) {
      batch.add(out.size(axis), {stride_along(problem.input(0), axis, batch_rank + 1),
                                 stride_along(problem.input(1), axis, batch_rank + 1),
                                 stride_along(problem.input(2), axis, last), out.stride(axis)});
    }
  }
};

WEFT_NOINLINE inline Shape batch_axes(const TensorDesc& desc) {
  return Shape{
      std::span{desc.shape().begin(), static_cast<std::size_t>(larger(desc.rank() - 2, 0))}};
}

inline TensorDesc infer_matmul(const Problem& problem, int /*output*/) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  const TensorDesc& bias = problem.input(2);
  const auto& attributes = problem.attributes<MatmulAttributes>();
  const auto refuse = [&](const char* rule) {
    fail({"matmul: ", rule, ": a is ", a, attributes.transpose_a ? " transposed" : "", ", b is ", b,
          attributes.transpose_b ? " transposed" : ""});
  };
  check_same_dtype("matmul", "b", b, a);
  check_same_dtype("matmul", "bias", bias, a);
  if (a.rank() == 0 || b.rank() == 0) {
    refuse("an operand has no axes");
  }
  const Matrix left = matmul_a(problem);
  const Matrix right = matmul_b(problem);
  if (left.columns != right.rows) {
    refuse("inner sizes differ");
  }
  Shape shape;
  if (!broadcast_together(batch_axes(a), batch_axes(b), shape)) {
    refuse("batch axes do not broadcast");
  }
  if (a.rank() > 1) {
    shape.push_back(left.rows);
  }
  if (b.rank() > 1) {
    shape.push_back(right.columns);
  }
  if (!broadcasts_to(bias.shape(), shape)) {
    fail({"matmul: bias is ", bias, ", which does not broadcast to the result, ", shape});
  }
  return {a.dtype(), shape};
}

WEFT_UNIQUE inline constexpr Contract matmul_contract{
    .name = "matmul",
    .inputs = {{"a"}, {"b"}, {.name = "bias", .optional = true}},
    .outputs = {{"c"}},
    .attributes = &attribute_type<MatmulAttributes>,
    .infer = infer_matmul,
};

}  // namespace detail
}  // namespace weft
