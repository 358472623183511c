// The copy family: operators that move elements without changing them.
#pragma once

#include <weft/ops/copy/center_crop_pad.hpp>
#include <weft/ops/copy/copy_reference.hpp>
#include <weft/ops/copy/depth_to_space.hpp>
#include <weft/ops/copy/eye_like.hpp>
#include <weft/ops/copy/gather_elements.hpp>
#include <weft/ops/copy/gather_nd.hpp>
#include <weft/ops/copy/older_opsets.hpp>
#include <weft/ops/copy/one_hot.hpp>
#include <weft/ops/copy/pack.hpp>
#include <weft/ops/copy/reorder_reference.hpp>
#include <weft/ops/copy/reverse_sequence.hpp>
#include <weft/ops/copy/scatter_reference.hpp>
#include <weft/ops/copy/tensor_scatter.hpp>
#include <weft/ops/copy/tile.hpp>
#include <weft/ops/copy/trilu.hpp>

namespace weft::detail {

inline constexpr Operator copy_family[] = {
    with_reference(copy_contract, reference::copy),
    with_reference(permute_contract, reference::permute),
    with_reference(slice_contract, reference::slice),
    with_reference(concat_contract, reference::concat),
    with_reference(split_contract, reference::split),
    with_reference(gather_contract, reference::gather),
    with_reference(pad_contract, reference::pad),
    with_reference(reorder_contract, reference::reorder),
    with_reference(gather_nd_contract, reference::gather_nd),
    with_reference(trilu_contract, reference::trilu),
    with_reference(tile_contract, reference::tile),
    with_reference(depth_to_space_contract, reference::depth_to_space),
    with_reference(space_to_depth_contract, reference::space_to_depth),
    with_reference(gather_elements_contract, reference::gather_elements),
    with_reference(scatter_elements_contract, reference::scatter_elements),
    with_reference(scatter_nd_contract, reference::scatter_nd),
    with_reference(tensor_scatter_contract, reference::tensor_scatter),
    with_reference(one_hot_contract, reference::one_hot),
    with_reference(eye_like_contract, reference::eye_like),
    with_reference(reverse_sequence_contract, reference::reverse_sequence),
    with_reference(pack_contract, reference::pack_codes),
    with_reference(unpack_contract, reference::unpack_codes),
    {&center_crop_pad_contract},
    {&first_scatter_contract},
    {&first_tile_contract},
    {&first_pad_contract},
    {&first_split_contract},
};

}  // namespace weft::detail
