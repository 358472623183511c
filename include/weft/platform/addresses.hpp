// Ranges of addresses with no memory behind them, to stand for a device's.
#pragma once

#include <cstddef>
#include <new>

#if defined(__unix__) || defined(__APPLE__)
#include <sys/mman.h>
#endif

namespace weft::detail {

/// Aligned to 64 bytes or more, or null. Where the system can see to it, touching them is a fault.
inline void* reserve_addresses(std::size_t bytes) {
#if defined(__unix__) || defined(__APPLE__)
  void* first = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return first == MAP_FAILED ? nullptr : first;  // NOLINT(performance-no-int-to-ptr)
#else
  return ::operator new(bytes, std::align_val_t{64}, std::nothrow);
#endif
}

inline void release_addresses(void* first, [[maybe_unused]] std::size_t bytes) noexcept {
#if defined(__unix__) || defined(__APPLE__)
  munmap(first, bytes);
#else
  ::operator delete(first, std::align_val_t{64});
#endif
}

}  // namespace weft::detail
