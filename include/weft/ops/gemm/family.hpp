// The gemm family: floating-point matrix products, and determinants.
#pragma once

#include <weft/ops/gemm/determinant.hpp>
#include <weft/ops/gemm/grouped_matmul.hpp>
#include <weft/ops/gemm/matmul_reference.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_COLD inline Attributes read_gemm(const NodeReader& node) {
  return MatmulAttributes{.transpose_a = node.flag("transA"),
                          .transpose_b = node.flag("transB"),
                          .alpha = node.number("alpha", 1),
                          .bias_scale = node.number("beta", 1)};
}

WEFT_UNIQUE inline constexpr Contract gemm_contract =
    spelling_of<matmul_contract>("gemm", {.op = "Gemm",
                                          .attributes = "alpha beta transA transB",
                                          .read = read_gemm,
                                          .most_inputs = 3,
                                          .onnx_attributes = "broadcast"});

inline constexpr Operator gemm_family[] = {
    with_reference(matmul_contract, reference::matmul),
    with_reference(grouped_matmul_contract, reference::grouped_matmul),
    with_reference(determinant_contract, reference::determinant),
    {&gemm_contract},
};

}  // namespace weft::detail
