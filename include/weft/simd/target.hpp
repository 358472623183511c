// The instruction set that the including file is compiled for.
//
// Code that depends on it lives in the namespace WEFT_TARGET, which is named for the flags. Files
// with different flags then share no symbol, and the linker cannot swap one's code for another's.
#pragma once

#include <weft/platform/isa.hpp>

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && \
    defined(__AVX512VL__) && defined(__FMA__)
#define WEFT_TARGET for_avx512
#define WEFT_VECTOR_BITS 512
#elif defined(__AVX512F__) && defined(__FMA__)
#define WEFT_TARGET for_avx2_with_avx512
#define WEFT_VECTOR_BITS 256
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_TARGET for_avx2
#define WEFT_VECTOR_BITS 256
#elif defined(__AVX__)
#define WEFT_TARGET for_sse2_with_avx
#define WEFT_VECTOR_BITS 128
#elif defined(__SSE3__)
#define WEFT_TARGET for_sse2_with_sse3
#define WEFT_VECTOR_BITS 128
#elif defined(__SSE2__)
#define WEFT_TARGET for_sse2
#define WEFT_VECTOR_BITS 128
#elif defined(__AARCH64EL__) && defined(__ARM_FEATURE_SVE)
#define WEFT_TARGET for_neon_with_sve
#define WEFT_VECTOR_BITS 128
#elif defined(__AARCH64EL__) && defined(__ARM_NEON)
#define WEFT_TARGET for_neon
#define WEFT_VECTOR_BITS 128
#elif defined(__wasm_simd128__)
#define WEFT_TARGET for_simd128
#define WEFT_VECTOR_BITS 128
#else
#define WEFT_TARGET for_portable
#define WEFT_VECTOR_BITS 0  // No vectorised kernels: the references run.
#endif
