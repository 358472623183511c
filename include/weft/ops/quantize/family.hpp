// The quantize family: operators on bytes and on quantised weights, and conversions to and from
// them.
#pragma once

#include <weft/ops/quantize/block_matmul_reference.hpp>
#include <weft/ops/quantize/block_nodes.hpp>
#include <weft/ops/quantize/dequantize_packed.hpp>
#include <weft/ops/quantize/matmul_integer_reference.hpp>
#include <weft/ops/quantize/qlinear.hpp>
#include <weft/ops/quantize/qlinear_functions.hpp>
#include <weft/ops/quantize/quantized_reference.hpp>

namespace weft::detail {

inline constexpr Operator quantize_family[] = {
    with_reference(matmul_integer_contract, reference::matmul_integer),
    with_reference(quantize_contract, reference::quantize),
    with_reference(dequantize_contract, reference::dequantize),
    with_reference(dynamic_quantize_contract, reference::dynamic_quantize),
    with_reference(quantized_conv_contract, reference::quantized_conv),
    with_reference(quantized_matmul_contract, reference::quantized_matmul),
    with_reference(quantized_add_contract, reference::quantized_add),
    with_reference(quantized_average_pool_contract, reference::quantized_average_pool),
    with_reference(block_matmul_contract, reference::block_matmul),
    with_reference(block_gather_contract, reference::block_gather),
    with_reference(join_blocks_contract, reference::join_blocks),
    with_reference(dequantize_packed_contract, reference::dequantize_packed),
    {&matmul_nbits_contract},
    {&gather_blocks_contract},
    {&conv_integer_contract},
    {&qlinear_conv_contract},
    {&qlinear_matmul_contract},
    {&qgemm_contract},
    {&matmul_to_float_contract},
    {&dynamic_matmul_contract},
    {&qlinear_add_contract},
    {&qlinear_mul_contract},
    {&qlinear_sigmoid_contract},
    {&qlinear_leaky_relu_contract},
    {&qlinear_softmax_contract},
    {&qlinear_where_contract},
    {&qlinear_concat_contract},
    {&qlinear_average_pool_contract},
    {&qlinear_global_average_pool_contract},
    {&runtime_quantize_contract},
    {&runtime_dequantize_contract},
};

}  // namespace weft::detail
