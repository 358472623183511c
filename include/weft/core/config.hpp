// What weft asks of the compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "weft needs NaN, infinity and ordered sums: compile this file with -fno-fast-math"
#endif

// Clang defines no macro for the parts of -ffast-math, but refuses this pragma under any of them,
// and then shows its line.
#if defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(push)
#pragma float_control(except, on)  // weft needs ordered sums: compile this file with -fno-fast-math
#pragma float_control(pop)
#pragma clang diagnostic pop
#endif

#define WEFT_VERSION "0.1.0"

#if defined(__cpp_exceptions)
#define WEFT_EXCEPTIONS 1
#else
#define WEFT_EXCEPTIONS 0
#endif

#if defined(__GNUC__)
// Shared functions that a vectorised kernel calls are WEFT_INLINE, so that no copy compiled for one
// instruction set is left for the linker to hand to another.
#define WEFT_INLINE [[gnu::always_inline]] inline
#define WEFT_INLINE_LAMBDA __attribute__((always_inline))
#define WEFT_NOINLINE [[gnu::noinline]]
// Inlines every call inside a function, so that a kernel's lambdas keep their vectors in registers.
#define WEFT_FLATTEN __attribute__((flatten))
// For checking, selecting and reporting: compiled for size, which also keeps compile time down.
#define WEFT_COLD [[gnu::cold, gnu::noinline]]
// For a constant that is known by its address: one copy, even across libraries that hide their
// symbols.
#define WEFT_UNIQUE [[gnu::visibility("default")]]
#if defined(__clang__)
#define WEFT_IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WEFT_IS_SANITIZED 1
#else
#define WEFT_IS_SANITIZED 0
#endif
#if WEFT_IS_SANITIZED
#define WEFT_UNROLL  // With a check on every access, unrolled tiles take minutes to compile.
#else
#define WEFT_UNROLL _Pragma("GCC unroll 32")
#endif
#undef WEFT_IS_SANITIZED
#define WEFT_UNROLL_IF_SHORT _Pragma("GCC unroll 4")
// For a loop in which no iteration reads what another writes.
#if defined(__clang__)
#define WEFT_INDEPENDENT
#else
#define WEFT_INDEPENDENT _Pragma("GCC ivdep")
#endif
#else
#define WEFT_INLINE inline
#define WEFT_INLINE_LAMBDA
#define WEFT_NOINLINE
#define WEFT_FLATTEN
#define WEFT_COLD
#define WEFT_UNIQUE
#define WEFT_UNROLL
#define WEFT_UNROLL_IF_SHORT
#define WEFT_INDEPENDENT
#endif

// For a function that weft::runtime has compiled. Without that library, it comes from the headers.
#if defined(WEFT_RUNTIME)
#define WEFT_API WEFT_UNIQUE
#else
#define WEFT_API inline
#endif

// A template is not compiled until it is used, and neither are the standard containers' members
// that it calls. This makes one of a function that most programs never call.
#define WEFT_ON_DEMAND template <class = void>

namespace weft {

/// A size, stride or offset, counted in elements unless its name says bytes.
using Index = std::int64_t;

/// An amount of memory to ask for: std::size_t, except where that has only 32 bits.
using ByteCount = std::conditional_t<sizeof(std::size_t) >= 8, std::size_t, std::uint64_t>;

}  // namespace weft
