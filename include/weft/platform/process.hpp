// What the thread pool and the allocator need from the operating system and the processor.
#pragma once

#include <cstddef>

#if defined(__unix__) || defined(__APPLE__)
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace weft::detail {

/// Changes in a forked child.
inline long process_id() {
#if defined(__unix__) || defined(__APPLE__)
  return getpid();
#else
  return 0;
#endif
}

/// One turn of a spin loop.
inline void spin_pause() {
#if defined(__x86_64__) && defined(__GNUC__)
  asm volatile("pause");
#elif defined(__aarch64__) && defined(__GNUC__)
  asm volatile("isb");  // On most cores `yield` takes no time, and the spin would be too short.
#endif
}

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Asks for huge pages under memory that is aligned to them. A refusal only costs speed.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE) && !defined(__wasm__)
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace weft::detail
