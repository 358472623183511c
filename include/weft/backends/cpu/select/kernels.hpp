// The select family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/select/keep_boxes.hpp>
#include <weft/backends/cpu/select/nonzero.hpp>
#include <weft/backends/cpu/select/top_k.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> select_table[] = {
    top_k_kernels, count_nonzero_kernels, locate_nonzero_kernels, keep_boxes_kernels};

}  // namespace weft::detail::WEFT_TARGET
