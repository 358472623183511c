// The kernels of block_matmul. All read one packed form of the weights (block_panels.hpp), whatever
// their format was.
#pragma once

#include <weft/backends/cpu/quantize/block_matmul_fp32.hpp>
#include <weft/backends/cpu/quantize/block_matmul_int8.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr auto block_matmul_kernels =
#if WEFT_VECTOR_BITS == 512 || defined(__aarch64__)
    leveled_kernels<DotProductCodes, DotProductBytes::needs>() +
#endif
    leveled_kernels<PlainCodes, isa>() +
    std::array{decoding_kernel<true>(), decoding_kernel<false>()};

}  // namespace weft::detail::WEFT_TARGET
