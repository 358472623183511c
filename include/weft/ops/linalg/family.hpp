// The linalg family: Einstein's notation, grouped products and determinants. Einsum needs the gemm,
// copy and shape families too, and for some equations the reductions and mul.
#pragma once

#include <weft/ops/linalg/determinant.hpp>
#include <weft/ops/linalg/einsum.hpp>
#include <weft/ops/linalg/grouped_matmul.hpp>

namespace weft::detail {

inline constexpr Operator linalg_family[] = {
    {&einsum_contract},
    {&einsum_view},
    with_reference(grouped_matmul_contract, reference::grouped_matmul),
    with_reference(determinant_contract, reference::determinant),
};

}  // namespace weft::detail
