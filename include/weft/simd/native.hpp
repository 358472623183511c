// The vector types of the target instruction set, in two forms. xsimd's `Vec` is what kernels
// compute with. The compiler's own vector extension serves for integers, bit tricks and shuffles
// wherever it compiles well, since it is written the same way for every processor.
#pragma once

#include <cstddef>
#include <cstdint>

// xsimd has functions named min and max, which <windows.h> makes macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
#include <xsimd/xsimd.hpp>
#pragma pop_macro("min")
#pragma pop_macro("max")

#include <weft/core/unfused.hpp>
#include <weft/simd/target.hpp>

namespace weft::detail::WEFT_TARGET {

#if WEFT_VECTOR_BITS == 512
using Arch = xsimd::avx512bw;
inline constexpr Isa isa = Isa::avx512;
#elif WEFT_VECTOR_BITS == 256
using Arch = xsimd::fma3<xsimd::avx2>;
inline constexpr Isa isa = Isa::avx2;
#elif defined(__aarch64__)
using Arch = xsimd::neon64;
inline constexpr Isa isa = Isa::neon;
#elif defined(__wasm__)
static_assert(XSIMD_VERSION_MAJOR >= 12, "WebAssembly's vectors need xsimd 12 or later");
using Arch = xsimd::wasm;
inline constexpr Isa isa = Isa::simd128;
#else
using Arch = xsimd::sse2;
inline constexpr Isa isa = Isa::sse2;
#endif

/// Micro-kernels are sized to fill these. WebAssembly counts as SSE, which its engines may run on.
inline constexpr int vector_registers = isa == Isa::avx512 || isa == Isa::neon ? 32 : 16;

/// Whether multiply_add() rounds only once.
inline constexpr bool has_fma = fuses(isa);

using Vec = xsimd::batch<float, Arch>;
using Doubles = xsimd::batch<double, Arch>;
inline constexpr int lanes = static_cast<int>(Vec::size);

/// The compiler's own vector, which has C++'s operators for any element type.
template <class T, int Bytes = sizeof(Vec)>
struct NativeVector {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

using NativeFloats = NativeVector<float>::Type;
using FourFloats = NativeVector<float, 16>::Type;

/// As many 32-bit integers as a Vec has floats. Their arithmetic wraps.
using Words [[gnu::vector_size(sizeof(Vec))]] = std::uint32_t;
using SignedWords [[gnu::vector_size(sizeof(Vec))]] = std::int32_t;

/// std::bit_cast, but always inlined.
template <class To, class From>
WEFT_INLINE To same_bits(const From& from) {
  return __builtin_bit_cast(To, from);
}

/// Reads an object from any address.
template <class T>
WEFT_INLINE T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
WEFT_INLINE void write(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// One T in the lowest bytes of 16, with zeros after it.
template <class T>
WEFT_INLINE auto read_low(const void* from) {
  return typename NativeVector<T, 16>::Type{read<T>(from)};
}

// The next four emit no instruction. Each only keeps the optimiser from a harmful change.

/// Keeps a vector in a register, where the compiler would load it again for each use.
WEFT_INLINE Vec in_register(Vec value) {
#if defined(__SSE2__)
  asm("" : "+v"(value.data));
#endif
  return value;
}

/// As core/unfused.hpp has it for one number.
template <class T>
WEFT_INLINE xsimd::batch<T, Arch> unfused(xsimd::batch<T, Arch> product) {
#if defined(__FMA__) || defined(__FMA4__)
  asm("" : "+v"(product.data));
#elif defined(__aarch64__)
  asm("" : "+w"(product.data));
#endif
  return product;
}
using detail::unfused;

/// A scheduling barrier. On Arm, GCC would move all of a micro-kernel's loads to the front, and
/// spill accumulators to make room for them.
WEFT_INLINE void keep_order() {
#if defined(__aarch64__) && !defined(__clang__)
  asm volatile("");
#endif
}

/// Keeps the compiler from giving each offset from this pointer a register of its own.
template <class T>
WEFT_INLINE const T* as_computed(const T* pointer) {
#if !defined(__wasm__)
  asm("" : "+r"(pointer));
#endif
  return pointer;
}

}  // namespace weft::detail::WEFT_TARGET
