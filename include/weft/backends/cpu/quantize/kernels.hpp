// The quantize family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/quantize/block_gather.hpp>
#include <weft/backends/cpu/quantize/block_matmul.hpp>
#include <weft/backends/cpu/quantize/matmul_integer.hpp>
#include <weft/backends/cpu/quantize/quantize.hpp>
#include <weft/backends/cpu/quantize/quantized_add.hpp>
#include <weft/backends/cpu/quantize/quantized_conv.hpp>
#include <weft/backends/cpu/quantize/quantized_matmul.hpp>
#include <weft/backends/cpu/quantize/quantized_pool.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> quantize_table[] = {
    matmul_integer_kernels, quantize_kernels,
    dequantize_kernels,     dynamic_quantize_kernels,
    quantized_conv_kernels, quantized_matmul_kernels,
    quantized_add_kernels,  quantized_average_pool_kernels,
    block_matmul_kernels,   block_gather_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
