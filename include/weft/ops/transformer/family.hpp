// The transformer family: the operators that ONNX Runtime's tools fuse a transformer into.
#pragma once

#include <weft/ops/transformer/activation_nodes.hpp>
#include <weft/ops/transformer/attention_nodes.hpp>
#include <weft/ops/transformer/decoder_nodes.hpp>
#include <weft/ops/transformer/norm_nodes.hpp>
#include <weft/ops/transformer/padding_mask.hpp>

namespace weft::detail {

inline constexpr Operator transformer_family[] = {
    with_reference(padding_mask_contract, reference::padding_mask),
    with_reference(token_positions_contract, reference::token_positions),
    {&group_query_attention_contract},
    {&rotary_by_ids_contract},
    {&projected_attention_contract},
    {&multi_head_attention_contract},
    {&skip_layer_norm_contract},
    {&skip_rms_norm_contract},
    {&simplified_norm_contract},
    {&embed_layer_norm_contract},
    {&plain_gelu_contract},
    {&quick_gelu_contract},
    {&fast_gelu_contract},
    {&fused_matmul_contract},
    {&fused_gemm_contract},
};

}  // namespace weft::detail
