// The product of bytes with a result of reals or of bytes, for shapes as in
// ops/gemm/matmul_shape.hpp. requantization.hpp has the operands, with x for a and w for b. A
// channel is a column, and the residual may broadcast.
#pragma once

#include <weft/ops/gemm/matmul_shape.hpp>
#include <weft/ops/quantize/requantization.hpp>

namespace weft::detail {

inline TensorDesc infer_quantized_matmul(const Problem& problem, int output);

WEFT_UNIQUE inline constexpr Contract quantized_matmul_contract{
    .name = "quantized_matmul",
    .inputs = {{"a"},
               {"b"},
               {.name = "bias", .optional = true},
               {.name = "residual", .optional = true, .in_place = true},
               {.name = "a_scale", .optional = true},
               {.name = "a_zero_point", .optional = true},
               {"b_scale"},
               {.name = "b_zero_point", .optional = true},
               {.name = "y_scale", .optional = true},
               {.name = "y_zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MatmulAttributes>,
    .infer = infer_quantized_matmul,
    .cost = matmul_cost,
    .types = requantization_types,
};

inline TensorDesc infer_quantized_matmul(const Problem& problem, int /*output*/) {
  constexpr const char* op = quantized_matmul_contract.name;
  const auto& attributes = problem.attributes<MatmulAttributes>();
  const Shape shape = product_shape(op, problem);
  if (attributes.alpha != 1 || attributes.beta != 0 || attributes.bias_scale != 1) {
    refuse_product(op, problem, "it takes no alpha, beta or bias_scale");
  }
  const DType type = checked_requantization(quantized_matmul_contract, problem,
                                            matmul_b(problem).columns, attributes.activation);
  check_addends(op, problem, shape);
  return {type, shape};
}

}  // namespace weft::detail
