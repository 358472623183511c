// The random family: draws that follow from a seed. Bernoulli needs the elementwise family too.
#pragma once

#include <weft/ops/random/multinomial.hpp>
#include <weft/ops/random/nodes.hpp>

namespace weft::detail {

inline constexpr Operator random_family[] = {
    with_reference(random_contract, reference::random),
    with_reference(multinomial_contract, reference::multinomial),
    {&random_uniform_contract},
    {&random_uniform_like_contract},
    {&random_normal_contract},
    {&random_normal_like_contract},
    {&bernoulli_contract},
};

}  // namespace weft::detail
