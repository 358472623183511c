// The attention family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/attention/attention.hpp>
#include <weft/backends/cpu/attention/kv_cache.hpp>
#include <weft/backends/cpu/attention/rotary_embedding.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> attention_table[] = {
    attention_kernels,
    rotary_embedding_kernels,
    append_to_cache_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
