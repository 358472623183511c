// The reduce family: sums, products, norms and extremes along axes, and scans.
#pragma once

#include <weft/ops/reduce/normalizations.hpp>
#include <weft/ops/reduce/reduce_reference.hpp>
#include <weft/ops/reduce/scans.hpp>

namespace weft::detail {

inline constexpr Operator reduce_family[] = {
    with_reference(reduce_contract<Reduction::sum>, reference::reduce<Reduction::sum>),
    with_reference(reduce_contract<Reduction::mean>, reference::reduce<Reduction::mean>),
    with_reference(reduce_contract<Reduction::largest>, reference::reduce<Reduction::largest>),
    with_reference(reduce_contract<Reduction::smallest>, reference::reduce<Reduction::smallest>),
    with_reference(reduce_contract<Reduction::l2>, reference::reduce<Reduction::l2>),
    with_reference(reduce_contract<Reduction::argmax>, reference::reduce<Reduction::argmax>),
    with_reference(reduce_contract<Reduction::argmin>, reference::reduce<Reduction::argmin>),
    with_reference(reduce_contract<Reduction::l1>, reference::reduce<Reduction::l1>),
    with_reference(reduce_contract<Reduction::sum_square>,
                   reference::reduce<Reduction::sum_square>),
    with_reference(reduce_contract<Reduction::product>, reference::reduce<Reduction::product>),
    with_reference(reduce_contract<Reduction::log_sum>, reference::reduce<Reduction::log_sum>),
    with_reference(reduce_contract<Reduction::log_sum_exp>,
                   reference::reduce<Reduction::log_sum_exp>),
    with_reference(cumsum_contract, reference::cumsum),
    with_reference(cumprod_contract, reference::cumprod),
    with_reference(log_cumsum_exp_contract, reference::log_cumsum_exp),
    {&lp_normalization_contract},
    {&mean_variance_normalization_contract},
};

}  // namespace weft::detail
