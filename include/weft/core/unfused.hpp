// Compilers turn a * b + c into one fused multiply-add where the processor has it, and GCC does so
// even across statements. The result then depends on the compiler and its flags. A header cannot
// switch that off, so each product that is added to anything goes through unfused().
#pragma once

#include <concepts>

#include <weft/core/config.hpp>

namespace weft::detail {

/// The product as it is, rounded. On x86-64 and Arm this emits no instruction.
template <std::floating_point T>
WEFT_INLINE T unfused(T product) {
#if defined(__GNUC__) && defined(__SSE2__)
  asm("" : "+x"(product));
#elif defined(__GNUC__) && defined(__aarch64__)
  asm("" : "+w"(product));
#elif !defined(__wasm__)  // WebAssembly has no scalar multiply-add.
  const volatile T stored = product;
  product = stored;
#endif
  return product;
}

}  // namespace weft::detail
