// The einsum family: Einstein's notation. It needs the gemm, copy and shape families too, and for
// some equations the reductions and mul.
#pragma once

#include <weft/ops/einsum/einsum.hpp>

namespace weft::detail {

inline constexpr Operator einsum_family[] = {
    {&einsum_contract},
    {&einsum_reshape_view},
    {&einsum_permute_view},
};

}  // namespace weft::detail
