// Reads and writes tensors that are too large for the caches. One core gets only as much of the
// memory's bandwidth as it can keep requests in flight, so it must ask early, and ask for no line
// that it does not need.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/simd/transpose.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr Index cache_line_bytes = 64;

/// A tensor this large is called far: it is more than most cores' share of the caches, so it is
/// likely to come from main memory.
inline constexpr Index far_bytes = 8 << 20;

/// Whether stream() is anything but a plain store.
inline constexpr bool has_streaming_stores =
    isa == Isa::sse2 || isa == Isa::avx2 || isa == Isa::avx512;

/// From an address to the first cache line that starts at it or after it.
WEFT_INLINE Index bytes_before_line(const void* place) {
  return static_cast<Index>(-reinterpret_cast<std::uintptr_t>(place) % cache_line_bytes);
}

/// Copies whole cache lines with non-temporal stores, which saves reading them from memory first.
/// Any parts of lines at the two ends take plain stores. `on_line(offset)` is called for each whole
/// line. Call finish_streaming() after the last copy.
template <class OnLine>
WEFT_INLINE void stream_bytes(const void* source, void* destination, Index bytes,
                              const OnLine& on_line) {
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(destination);
  Index done = smaller(bytes, bytes_before_line(to));
  if (done > 0) {
    __builtin_memcpy(to, from, done);
  }
  for (; done + cache_line_bytes <= bytes; done += cache_line_bytes) {
    on_line(done);
    WEFT_UNROLL
    for (Index i = 0; i < cache_line_bytes; i += sizeof(Words)) {
      stream(to + done + i, read<Words>(from + done + i));
    }
  }
  if (done < bytes) {
    __builtin_memcpy(to + done, from + done, bytes - done);
  }
}

/// How much read_pages_ahead() takes together.
inline constexpr Index read_window_bytes = 32 << 10;

/// read_ahead() for a long sequential read, to be called for each of its cache lines. The hardware
/// prefetcher works within each page, so lines arrive faster from several pages at once than from
/// one. While a window of eight pages is read in order, this asks for the next one across its
/// pages:
///
///     line read         0    1    2  ...    7    8    9  ...
///     line prefetched   0   64  128  ...  448    1   65  ...
WEFT_INLINE void read_pages_ahead(const void* place) {
  constexpr Index page_bytes = 4096;
  constexpr Index pages = read_window_bytes / page_bytes;
  const auto offset = reinterpret_cast<std::uintptr_t>(place) % read_window_bytes;
  const auto in_next_window = offset / cache_line_bytes % pages * page_bytes + offset / pages;
  prefetch<2>(static_cast<const std::byte*>(place),
              static_cast<Index>(read_window_bytes - offset + in_next_window));
}

}  // namespace weft::detail::WEFT_TARGET
