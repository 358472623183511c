// The resample family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/resample/grid_sample.hpp>
#include <weft/backends/cpu/resample/resize.hpp>
#include <weft/backends/cpu/resample/roi_align.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> resample_table[] = {
    resize_kernels,
    grid_sample_kernels,
    roi_align_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
