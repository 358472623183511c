// Divides a workspace into arrays, so that one constructor both sizes it and uses it.
#pragma once

#include <cstddef>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// From null, it only measures.
class Carver {
 public:
  WEFT_INLINE explicit Carver(std::byte* workspace) : first_{workspace} {}

  /// Whole cache lines.
  template <class T = float>
  WEFT_INLINE T* take(Index count) {
    std::byte* array = advanced_bytes(first_, bytes_);
    bytes_ += round_up(count * Index{sizeof(T)}, 64);
    return reinterpret_cast<T*>(array);
  }

  [[nodiscard]] WEFT_INLINE Index bytes() const { return bytes_; }

 private:
  std::byte* first_;
  Index bytes_ = 0;
};

}  // namespace weft::detail::WEFT_TARGET
