// The resample family: images read at other positions than their own pixels'.
#pragma once

#include <weft/ops/resample/affine_grid.hpp>
#include <weft/ops/resample/grid_sample_reference.hpp>
#include <weft/ops/resample/max_roi_pool.hpp>
#include <weft/ops/resample/older_opsets.hpp>
#include <weft/ops/resample/resize_reference.hpp>
#include <weft/ops/resample/roi_align_reference.hpp>

namespace weft::detail {

inline constexpr Operator resample_family[] = {
    with_reference(resize_contract, reference::resize),
    with_reference(grid_sample_contract, reference::grid_sample),
    with_reference(affine_grid_contract, reference::affine_grid),
    with_reference(roi_align_contract, reference::roi_align),
    with_reference(max_roi_pool_contract, reference::max_roi_pool),
    {&upsample_contract},
    {&old_resize_contract},
};

}  // namespace weft::detail
