// The select family: operators that choose elements by their values. Most need the copy and shape
// families too.
#pragma once

#include <weft/ops/select/non_max_suppression.hpp>
#include <weft/ops/select/nonzero.hpp>
#include <weft/ops/select/top_k.hpp>
#include <weft/ops/select/unique.hpp>

namespace weft::detail {

inline constexpr Operator select_family[] = {
    with_reference(top_k_contract, reference::top_k),
    with_reference(count_nonzero_contract, reference::count_nonzero),
    with_reference(locate_nonzero_contract, reference::locate_nonzero),
    with_reference(keep_boxes_contract, reference::keep_boxes),
    with_reference(list_boxes_contract, reference::list_boxes),
    with_reference(group_equal_contract, reference::group_equal),
    {&nonzero_contract},
    {&compress_contract},
    {&non_max_suppression_contract},
    {&unique_contract},
};

}  // namespace weft::detail
