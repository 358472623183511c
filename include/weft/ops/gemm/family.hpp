// The gemm family: matrix products.
#pragma once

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
    {&gemm_contract},
};

}  // namespace weft::detail
