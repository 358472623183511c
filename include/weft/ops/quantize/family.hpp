// The quantize family: integer products, and conversions to and from bytes.
#pragma once

#include <weft/ops/quantize/conv_integer.hpp>
#include <weft/ops/quantize/dequantize_packed.hpp>
#include <weft/ops/quantize/matmul_integer_reference.hpp>
#include <weft/ops/quantize/qlinear.hpp>
#include <weft/ops/quantize/quantize_reference.hpp>

namespace weft::detail {

inline constexpr Operator quantize_family[] = {
    with_reference(matmul_integer_contract, reference::matmul_integer),
    with_reference(quantize_contract, reference::quantize),
    with_reference(dequantize_contract, reference::dequantize),
    with_reference(dynamic_quantize_contract, reference::dynamic_quantize),
    with_reference(conv_integer_contract, reference::conv_integer),
    with_reference(dequantize_packed_contract, reference::dequantize_packed),
    {&qlinear_conv_contract},
    {&qlinear_matmul_contract},
};

}  // namespace weft::detail
