// Every vectorised kernel, for weft::dispatch, which compiles this once for each instruction set.
#pragma once

#include <span>

#include <weft/backends/cpu/batch_norm.hpp>
#include <weft/backends/cpu/conv.hpp>
#include <weft/backends/cpu/elementwise.hpp>
#include <weft/backends/cpu/im2col.hpp>
#include <weft/backends/cpu/layer_norm.hpp>
#include <weft/backends/cpu/matmul.hpp>
#include <weft/backends/cpu/matmul_integer.hpp>
#include <weft/backends/cpu/pool.hpp>
#include <weft/backends/cpu/quantize.hpp>
#include <weft/backends/cpu/reorder.hpp>
#include <weft/backends/cpu/softmax.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> kernel_lists[] = {
    matmul_kernels<float, double, Float16, BFloat16, std::int8_t>,
    matmul_integer_kernels,
    conv_kernels,
    conv_transpose_kernels,
    im2col_kernels,
    max_pool_kernels,
    average_pool_kernels,
    batch_norm_kernels,
    reorder_kernels,
    add_kernels,
    relu_kernels,
    bias_relu_kernels,
    softmax_kernels,
    layer_norm_kernels,
    quantize_kernels,
    dequantize_kernels,
    dynamic_quantize_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
