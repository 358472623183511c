// The shapes of a matrix product, real or integer. They follow NumPy: the last two axes are the
// matrices, earlier axes broadcast, a vector `a` is one row and a vector `b` is one column.
#pragma once

#include <weft/core/broadcast.hpp>
#include <weft/core/loop.hpp>
#include <weft/core/matrix.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

struct MatmulAttributes {
  bool transpose_a = false;  ///< Swaps the last two axes of a.
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;        ///< Scales what c held. At 0 that is not read.
  double bias_scale = 1;  ///< At 0 the bias is not read, so a NaN in it does no harm.
  Activation activation = {};
};

namespace detail {

/// The integer product has none, and behaves as with the defaults.
WEFT_INLINE MatmulAttributes matmul_attributes(const Problem& problem) {
  return problem.attribute_data == nullptr ? MatmulAttributes{}
                                           : problem.attributes<MatmulAttributes>();
}

WEFT_INLINE Matrix matmul_a(const Problem& problem) {
  const Matrix a = last_two_axes(problem.input(0));
  return matmul_attributes(problem).transpose_a && problem.input(0).rank() > 1 ? a.transposed() : a;
}

WEFT_INLINE Matrix matmul_b(const Problem& problem) {
  const Matrix b = last_two_axes(problem.input(1));
  return matmul_attributes(problem).transpose_b || problem.input(1).rank() == 1 ? b.transposed()
                                                                                : b;
}

/// A valid problem as a loop over plain matrix products.
struct MatmulShape {
  Matrix a;
  Matrix b;
  Matrix extras[2];  ///< Inputs 2 and 3, stretched to c: the bias and the residual, or zero points.
  Matrix c;
  Loop<5> batch;  ///< Over those five.

  WEFT_INLINE explicit MatmulShape(const Problem& problem)
      : a{matmul_a(problem)}, b{matmul_b(problem)} {
    const TensorDesc& out = problem.output(0);
    const int last = out.rank() - 1;
    // A vector operand leaves no axis in the result. One past the last has stride 0.
    const bool has_rows = problem.input(0).rank() > 1;
    const bool has_columns = problem.input(1).rank() > 1;
    const int batch_rank = out.rank() - int{has_rows} - int{has_columns};
    const int row_axis = has_rows ? batch_rank : last + 1;
    const int column_axis = has_columns ? last : last + 1;
    c = {a.rows, b.columns, out.stride(row_axis), out.stride(column_axis)};

    // Zero points line up with a and b, which have both axes, and other extras with c.
    const bool integer = out.dtype() == DType::i32;
    const int extras_last = integer ? batch_rank + 1 : last;
    for (int i = 0; i < 2; ++i) {
      const TensorDesc& extra = problem.input(2 + i);
      extras[i] = {a.rows, b.columns,
                   stride_along(extra, integer ? batch_rank : row_axis, extras_last),
                   stride_along(extra, integer ? extras_last : column_axis, extras_last)};
    }
    if (integer && problem.input(2).rank() == 1) {
      extras[0] = {a.rows, b.columns, extras[0].column_stride, 0};
    }
    for (int axis = 0; axis < batch_rank; ++axis) {
      Offsets<5> strides{{0, 0, 0, 0, out.stride(axis)}};
      for (int i = 0; i < 4; ++i) {
        strides.of[i] = stride_along(problem.input(i), axis, i < 2 ? batch_rank + 1 : extras_last);
      }
      batch.add(out.size(axis), strides);
    }
  }
};

WEFT_NOINLINE inline Shape batch_axes(const TensorDesc& desc) {
  return Shape{
      std::span{desc.shape().begin(), static_cast<std::size_t>(larger(desc.rank() - 2, 0))}};
}

[[noreturn]] WEFT_COLD inline void refuse_product(const char* op, const Problem& problem,
                                                  const char* rule) {
  const MatmulAttributes attributes = matmul_attributes(problem);
  fail({op, ": ", rule, ": a is ", problem.input(0), attributes.transpose_a ? " transposed" : "",
        ", b is ", problem.input(1), attributes.transpose_b ? " transposed" : ""});
}

/// Checks a and b, and gives the result's shape.
inline Shape product_shape(const char* op, const Problem& problem) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  if (a.rank() == 0 || b.rank() == 0) {
    refuse_product(op, problem, "an operand has no axes");
  }
  const Matrix left = matmul_a(problem);
  const Matrix right = matmul_b(problem);
  if (left.columns != right.rows) {
    refuse_product(op, problem, "inner sizes differ");
  }
  Shape shape;
  if (!broadcast_together(batch_axes(a), batch_axes(b), shape)) {
    refuse_product(op, problem, "batch axes do not broadcast");
  }
  if (a.rank() > 1) {
    shape.push_back(left.rows);
  }
  if (b.rank() > 1) {
    shape.push_back(right.columns);
  }
  return shape;
}

/// The bias and the residual are inputs 2 and 3.
WEFT_NOINLINE inline void check_addends(const char* op, const Problem& problem,
                                        const Shape& result) {
  for (const std::size_t i : {2, 3}) {
    if (problem.input(i).present() && !broadcasts_to(problem.input(i).shape(), result)) {
      fail({op, i == 2 ? ": bias is " : ": residual is ", problem.input(i),
            ", which does not broadcast to the result, ", result});
    }
  }
}

/// Each result is a sum over the inner size.
inline double matmul_cost(const Problem& problem) {
  return static_cast<double>(matmul_a(problem).columns);
}

}  // namespace detail
}  // namespace weft
