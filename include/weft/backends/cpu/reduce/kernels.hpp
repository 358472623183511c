// The reduce family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/reduce/cumsum.hpp>
#include <weft/backends/cpu/reduce/reduce.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> reduce_table[] = {
    reduce_kernels<Reduction::sum>,
    reduce_kernels<Reduction::mean>,
    reduce_kernels<Reduction::largest>,
    reduce_kernels<Reduction::smallest>,
    reduce_kernels<Reduction::l2>,
    reduce_kernels<Reduction::argmax>,
    reduce_kernels<Reduction::argmin>,
    reduce_kernels<Reduction::l1>,
    reduce_kernels<Reduction::sum_square>,
    reduce_kernels<Reduction::product>,
    reduce_kernels<Reduction::log_sum>,
    reduce_kernels<Reduction::log_sum_exp>,
    cumsum_kernels<>,
};

}  // namespace weft::detail::WEFT_TARGET
