// The FP32 convolution kernels. Each algorithm takes any layout and serves the transposed
// convolution too. Of those that accept a problem, the one with the least estimated time runs.
//
// A run cuts the output into regions that fit the cache, and takes each through the same steps:
//
//   x --stage--> padded copy --multiply by the packed filters--> sums --epilogue--> y
//
// Only the middle step differs between algorithms. A good order in which to read this folder:
//
//   algorithm.hpp   what an algorithm provides, for one region (region.hpp)
//   staging.hpp     the first step
//   gemm.hpp        im2col, implicit GEMM and pointwise; then direct.hpp, depthwise.hpp,
//                   winograd.hpp and paired.hpp
//   epilogue.hpp    the last step: bias, residual, activation, scale and shift
//   partition.hpp   how the output is cut into regions and shared among threads
//   planner.hpp     how an algorithm becomes a kernel, with the estimates of costs.hpp
//   phases.hpp      how a transposed convolution becomes plain ones
//
// In these files, `inputs` and `outputs` count channels within one group, a tap is one position in
// the kernel, and a slice is one position along the outermost of three spatial axes.
#pragma once

#include <weft/backends/cpu/conv/depthwise.hpp>
#include <weft/backends/cpu/conv/direct.hpp>
#include <weft/backends/cpu/conv/gemm.hpp>
#include <weft/backends/cpu/conv/planner.hpp>
#include <weft/backends/cpu/conv/winograd.hpp>

#if WEFT_VECTOR_BITS >= 256
#include <weft/backends/cpu/conv/paired.hpp>
#endif
#if WEFT_VECTOR_BITS == 512
#include <weft/backends/cpu/conv/split.hpp>
#endif

namespace weft::detail::WEFT_TARGET {

template <bool transposed>
inline constexpr std::array kernels_for_algorithms{
    conv_kernel<depthwise_algorithm, transposed>(),
    conv_kernel<pointwise_algorithm, transposed>(),
    conv_kernel<winograd_4x4_algorithm, transposed>(),
    conv_kernel<winograd_3x3_algorithm, transposed>(),
    conv_kernel<winograd_2x2_algorithm, transposed>(),
    conv_kernel<winograd_1x6_algorithm, transposed>(),
    conv_kernel<lean_winograd_algorithm, transposed>(),
    conv_kernel<implicit_gemm_algorithm, transposed>(),
    conv_kernel<direct_algorithm, transposed>(),
    conv_kernel<im2col_algorithm, transposed>(),
};

#if WEFT_VECTOR_BITS == 512
inline constexpr auto conv_kernels =
    split_conv_kernels<Amx> + kernels_for_algorithms<false> + std::array{paired_conv_kernel};
#elif WEFT_VECTOR_BITS == 256
inline constexpr auto conv_kernels = kernels_for_algorithms<false> + std::array{paired_conv_kernel};
#else
inline constexpr auto conv_kernels = kernels_for_algorithms<false>;
#endif
inline constexpr auto conv_transpose_kernels = kernels_for_algorithms<true>;

}  // namespace weft::detail::WEFT_TARGET
