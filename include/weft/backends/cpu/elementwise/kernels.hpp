// The elementwise family's vectorised kernels: a list for each operator.
#pragma once

#include <array>

#include <weft/backends/cpu/elementwise/elementwise.hpp>

namespace weft::detail::WEFT_TARGET {

template <Function... functions>
inline constexpr std::span<const Kernel> function_kernel_table[sizeof...(functions)] = {
    function_kernels<functions>...};

template <Function... functions>
inline constexpr auto elementwise_table = std::to_array<std::span<const Kernel>>({
    function_kernels<functions>...,
    biased_kernels<Function::add>,
    biased_kernels<Function::add_relu>,
    biased_kernels<Function::gelu>,
    cast_kernels<>,
    evaluate_kernels<sizeof...(functions)>,
});

}  // namespace weft::detail::WEFT_TARGET
