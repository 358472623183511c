// The copy family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/copy/copy.hpp>
#include <weft/backends/cpu/copy/depth_to_space.hpp>
#include <weft/backends/cpu/copy/gather.hpp>
#include <weft/backends/cpu/copy/gather_elements.hpp>
#include <weft/backends/cpu/copy/reorder.hpp>
#include <weft/backends/cpu/copy/scatter.hpp>
#include <weft/backends/cpu/copy/tile.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> copy_table[] = {
    copy_kernels,
    permute_kernels,
    slice_kernels,
    concat_kernels,
    split_kernels,
    gather_kernels,
    pad_kernels,
    reorder_kernels,
    gather_nd_kernels,
    gather_elements_kernels,
    scatter_elements_kernels,
    scatter_nd_kernels,
    tensor_scatter_kernels,
    tile_kernels,
    depth_to_space_kernels,
    space_to_depth_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
