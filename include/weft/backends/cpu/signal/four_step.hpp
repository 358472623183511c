// The FFT of one long signal, as many short ones that fill the lanes and stay in the cache.
//
// Read as a matrix of `rows` x `columns`, about square, the signal takes four steps:
//
//   1  the FFT of each column
//   2  element (k, j) is multiplied by root^(k j)
//   3  a transposition
//   4  the FFT of each column again, which leaves the result in order
//
// Bailey, "FFTs in External or Hierarchical Memory", 1990.
#pragma once

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/signal/stockham.hpp>

namespace weft::detail::WEFT_TARGET {

class FourStep {
 public:
  using Number = float;

  WEFT_INLINE FourStep(Index length, Carver& tables)
      : length_{length},
        rows_{rows_for(length)},
        columns_{length / rows_},
        first_{rows_, tables},
        second_{columns_, tables},
        roots_{take_roots(tables, length + lanes * rows_)},
        lane_roots_{tables.take<ComplexOf<Vec>>(rows_)} {}

  /// After the signal, each buffer has room for a tile: one column in each lane.
  [[nodiscard]] WEFT_INLINE Index buffer_size() const { return tile_offset() + columns_ * lanes; }

  void write_tables() const {
    first_.write_tables();
    second_.write_tables();
    write_roots(roots_, length_ + lanes * rows_, length_);
    for (Index k = 0; k < rows_; ++k) {
      lane_roots_[k] = {gather(&roots_->re, 2 * k, lanes), gather(&roots_->im, 2 * k, lanes)};
    }
  }

  WEFT_NOINLINE void run(FftBuffers<float>& buffers) const {
    FftBuffers<Vec> tile{reinterpret_cast<ComplexOf<Vec>*>(buffers.data + tile_offset()),
                         reinterpret_cast<ComplexOf<Vec>*>(buffers.spare + tile_offset())};
    // The spare lanes of a last tile read past the signal's end.
    __builtin_memset(buffers.data + length_, 0, lanes * sizeof(ComplexOf<float>));
    __builtin_memset(buffers.spare + length_, 0, lanes * sizeof(ComplexOf<float>));
    for (Index column = 0; column < columns_; column += lanes) {
      load_columns(buffers.data + column, rows_, columns_, tile.data);
      first_.run(tile);
      for (Index k = 1; k < rows_; ++k) {
        tile.data[k] = tile.data[k] * (lane_roots_[k] * ComplexOf<Vec>::of(roots_[k * column]));
      }
      copy_rows(reinterpret_cast<const float*>(tile.data),
                {smaller(lanes, columns_ - column), 2 * rows_, 1, lanes},
                &buffers.spare[column * rows_].re, 2 * rows_);
    }
    // From the right, and each from the top, so that what spare lanes write is written over.
    for (Index column = (rows_ - 1) / lanes * lanes; column >= 0; column -= lanes) {
      load_columns(buffers.spare + column, columns_, rows_, tile.data);
      second_.run(tile);
      for (Index k = 0; k < columns_; ++k) {
        store_complex(buffers.data + k * rows_ + column, tile.data[k]);
      }
    }
  }

 private:
  /// The largest factor that is at most the square root.
  WEFT_INLINE static Index rows_for(Index length) {
    auto rows = static_cast<Index>(__builtin_sqrt(static_cast<double>(length)));
    while (length % rows != 0) {
      --rows;
    }
    return rows;
  }

  WEFT_INLINE static void load_columns(const ComplexOf<float>* from, Index rows, Index row_stride,
                                       ComplexOf<Vec>* tile) {
    for (Index row = 0; row < rows; ++row) {
      tile[row] = load_complex(from + row * row_stride);
    }
  }

  [[nodiscard]] WEFT_INLINE Index tile_offset() const { return round_up(length_, lanes) + lanes; }

  Index length_;
  Index rows_;
  Index columns_;
  Stockham first_;
  Stockham second_;
  ComplexOf<float>* roots_;
  ComplexOf<Vec>* lane_roots_;  // root^(k lane). A tile's twiddle factors are these times one root.
};

}  // namespace weft::detail::WEFT_TARGET
