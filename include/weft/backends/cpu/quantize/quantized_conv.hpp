// The kernels of quantized_conv. conv_im2col.hpp takes any convolution, and conv_depthwise.hpp
// those with one channel in each group.
#pragma once

#include <weft/backends/cpu/quantize/conv_depthwise.hpp>
#include <weft/backends/cpu/quantize/conv_im2col.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr auto quantized_conv_kernels =
#if WEFT_VECTOR_BITS == 512 || defined(__aarch64__)
    std::array{byte_depthwise_kernel<DotProductBytes, DotProductBytes::needs>()} +
#endif
    std::array{byte_depthwise_kernel<WidenedBytes, isa>()} +
    kernels_for_byte_strategies<ByteIm2colKernels>();

}  // namespace weft::detail::WEFT_TARGET
