// The FP32 convolution kernels. Each algorithm takes any layout and serves the transposed
// convolution too. Of those that accept a problem, the one with the least estimate runs.
#pragma once

#include <weft/backends/cpu/conv/depthwise.hpp>
#include <weft/backends/cpu/conv/direct.hpp>
#include <weft/backends/cpu/conv/gemm.hpp>
#include <weft/backends/cpu/conv/planner.hpp>
#include <weft/backends/cpu/conv/winograd.hpp>

namespace weft::detail::WEFT_TARGET {

template <bool transposed>
inline constexpr std::array kernels_for_algorithms{
    conv_kernel<depthwise_algorithm, transposed>(),
    conv_kernel<pointwise_algorithm, transposed>(),
    conv_kernel<WinogradConv<4>::algorithm, transposed>(),
    conv_kernel<WinogradConv<2>::algorithm, transposed>(),
    conv_kernel<implicit_gemm_algorithm, transposed>(),
    conv_kernel<direct_algorithm, transposed>(),
    conv_kernel<im2col_algorithm, transposed>(),
};

inline constexpr auto conv_kernels = kernels_for_algorithms<false>;
inline constexpr auto conv_transpose_kernels = kernels_for_algorithms<true>;

}  // namespace weft::detail::WEFT_TARGET
