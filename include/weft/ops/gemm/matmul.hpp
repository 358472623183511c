// c = activation(alpha * a b + beta * c + bias_scale * bias + residual), for shapes as in
// ops/gemm/matmul_shape.hpp.
//
// a, the bias, the residual and c have one floating-point type. b has it too or, with an f32 a, may
// be f16, bf16 or i8. An i8 b stands for its values times b_scale: one, or one for each column.
//
// They may also all be integers of 32 or 64 bits, which wrap. Then nothing is scaled or activated.
#pragma once

#include <weft/ops/gemm/matmul_shape.hpp>

namespace weft::detail {

WEFT_COLD inline void check_matmul_types(const Problem& problem) {
  const DType a = problem.input(0).dtype();
  const DType b = problem.input(1).dtype();
  const TensorDesc& scale = problem.input(4);
  if (!is_floating(a) && size_of(a) < 4) {
    refuse_product("matmul", problem,
                   "a must be floating-point or a wide integer; matmul_integer takes u8 and i8");
  }
  if (const auto& how = problem.attributes<MatmulAttributes>();
      !is_floating(a) &&
      (how.alpha != 1 || how.beta != 0 || how.bias_scale != 1 || !how.activation.is_identity())) {
    refuse_product("matmul", problem, "a product of integers cannot be scaled or activated");
  }
  if (a != b && (a != DType::f32 || (b != DType::f16 && b != DType::bf16 && b != DType::i8))) {
    refuse_product("matmul", problem,
                   "element types differ, and only an f32 a goes with an f16, bf16 or i8 b");
  }
  if (scale.present() != (b == DType::i8)) {
    refuse_product("matmul", problem, "an i8 b needs b_scale, and no other takes it");
  }
  const Index columns = matmul_b(problem).columns;
  if (scale.present() && (scale.dtype() != DType::f32 || scale.count() != scale.size(-1) ||
                          (scale.count() != 1 && scale.count() != columns))) {
    fail({"matmul: b_scale is ", scale, ", but must be f32: one value, or a row of ", columns});
  }
  if (a == DType::f64 && problem.attributes<MatmulAttributes>().activation.is_users()) {
    refuse_product("matmul", problem, "an Apply activation is FP32, and would round the results");
  }
}

inline TensorDesc infer_matmul(const Problem& problem, int /*output*/) {
  check_matmul_types(problem);
  const Shape shape = product_shape("matmul", problem);
  check_same_dtype("matmul", "bias", problem.input(2), problem.input(0));
  check_same_dtype("matmul", "residual", problem.input(3), problem.input(0));
  check_addends("matmul", problem, shape);
  if (problem.input(3).present() && problem.attributes<MatmulAttributes>().beta != 0) {
    fail({"matmul: beta makes c the residual, so another cannot be given"});
  }
  return {problem.input(0).dtype(), shape};
}

WEFT_UNIQUE inline constexpr Contract matmul_contract{
    .name = "matmul",
    .inputs = {{"a"},
               {"b"},
               {.name = "bias", .optional = true},
               {.name = "residual", .optional = true, .in_place = true},
               {.name = "b_scale", .optional = true}},
    .outputs = {{"c"}},
    .attributes = &attribute_type<MatmulAttributes>,
    .infer = infer_matmul,
    .node = {.op = "MatMul", .most_inputs = 2},
    .cost = matmul_cost,
    .types = {.inputs = {real_types | index_types | only(DType::u32) | only(DType::u64)},
              .alike = 0b1101},
};

}  // namespace weft::detail
