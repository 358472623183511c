// Prefetches one block of a KV cache at the pace at which another is read.
#pragma once

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// A core fetches faster from several sequential streams than from one, so each quarter of the
/// block's rows is a stream. They go to L1, so that the reader needs no fill buffer for them.
class BlockPrefetcher {
 public:
  WEFT_INLINE BlockPrefetcher(const std::byte* first, Index rows, Index row_bytes,
                              Index stride_bytes)
      : row_{first},
        row_bytes_{row_bytes},
        stride_{rows > 0 ? stride_bytes : 0},
        gap_{divide_up(rows, streams) * stride_bytes} {}

  WEFT_INLINE void keep_up_with(int bytes_read) {
    for (owed_ += bytes_read; owed_ >= streams * line; owed_ -= streams * line) {
      WEFT_UNROLL
      for (int stream = 0; stream < streams; ++stream) {
        prefetch(row_, stream * gap_ + column_);
      }
      column_ += line;
      if (column_ >= row_bytes_) {
        column_ = 0;
        row_ = advanced(row_, stride_);
      }
    }
  }

 private:
  static constexpr int streams = 4;
  static constexpr int line = 64;

  const std::byte* row_;
  Index row_bytes_;
  Index stride_;
  Index gap_;
  Index column_ = 0;
  int owed_ = 0;
};

}  // namespace weft::detail::WEFT_TARGET
