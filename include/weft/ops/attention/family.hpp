// The attention family: attention, rotary embeddings and the KV cache.
#pragma once

#include <weft/ops/attention/attention_reference.hpp>
#include <weft/ops/attention/kv_cache.hpp>
#include <weft/ops/attention/rotary_embedding_reference.hpp>

namespace weft::detail {

inline constexpr Operator attention_family[] = {
    with_reference(attention_contract, reference::attention),
    with_reference(rotary_embedding_contract, reference::rotary_embedding),
    with_reference(append_to_cache_contract, reference::append_to_cache),
    {&split_heads_view},
};

}  // namespace weft::detail
