// The pool family: maxima, means and norms over windows.
#pragma once

#include <weft/ops/pool/lp_pool.hpp>
#include <weft/ops/pool/max_unpool.hpp>
#include <weft/ops/pool/pool_reference.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

// By default, the window is the whole image.
WEFT_UNIQUE inline constexpr Contract global_max_pool_contract =
    spelling_of<max_pool_contract>("global_max_pool", {"GlobalMaxPool"});
WEFT_UNIQUE inline constexpr Contract global_average_pool_contract =
    spelling_of<average_pool_contract>("global_average_pool", {"GlobalAveragePool"});
WEFT_UNIQUE inline constexpr Contract global_lp_pool_contract =
    spelling_of<lp_pool_contract>("global_lp_pool", {"GlobalLpPool", "p", read_global_lp_pool});

inline constexpr Operator pool_family[] = {
    with_reference(max_pool_contract, reference::max_pool),
    with_reference(average_pool_contract, reference::average_pool),
    with_reference(lp_pool_contract, reference::lp_pool),
    with_reference(max_unpool_contract, reference::max_unpool),
    {&global_max_pool_contract},
    {&global_average_pool_contract},
    {&global_lp_pool_contract},
};

}  // namespace weft::detail
