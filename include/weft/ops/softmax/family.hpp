// The softmax family: softmax, its logarithm, and hardmax.
#pragma once

#include <weft/ops/softmax/hardmax.hpp>
#include <weft/ops/softmax/joined_softmax.hpp>
#include <weft/ops/softmax/softmax_reference.hpp>

namespace weft::detail {

inline constexpr Operator softmax_family[] = {
    with_reference(softmax_contract<false>, reference::softmax<false>),
    with_reference(softmax_contract<true>, reference::softmax<true>),
    with_reference(joined_softmax_contract<false>, reference::joined_softmax<false>),
    with_reference(joined_softmax_contract<true>, reference::joined_softmax<true>),
    with_reference(hardmax_contract<false>, reference::hardmax<false>),
    with_reference(hardmax_contract<true>, reference::hardmax<true>),
};

}  // namespace weft::detail
