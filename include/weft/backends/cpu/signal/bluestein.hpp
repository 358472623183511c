// The FFT of any length n, from an `Fft` that takes only small factors: Stockham or FourStep.
//
// Since 2 j k = j^2 + k^2 - (k - j)^2, a DFT is a convolution with the chirp c[j] = exp(-i pi j^2 /
// n):
//
//   y[k] = c[k] * sum over j of (c[j] x[j]) conjugate(c[k - j])
//
// Padded to a length that suits the Fft, that takes two transforms and a product with the filter's
// spectrum. A length that suits already goes straight to it.
//
// Bluestein, "A Linear Filtering Approach to the Computation of Discrete Fourier Transform", 1970.
#pragma once

#include <weft/backends/cpu/signal/stockham.hpp>

namespace weft::detail::WEFT_TARGET {

/// The length of the FFTs for a DFT of `length`.
WEFT_INLINE Index fft_length_for(Index length) {
  if (has_only_radices(length)) {
    return length;
  }
  // The least of 4, 5, 6 or 8 times a power of two.
  Index unit = 1;
  while (8 * unit < 2 * length - 1) {
    unit *= 2;
  }
  const Index multiple = divide_up(2 * length - 1, unit);
  return (multiple == 7 ? 8 : multiple) * unit;
}

template <class Fft>
class AnyLengthFft {
 public:
  using V = typename Fft::Number;

  WEFT_INLINE AnyLengthFft(Index length, Carver& tables)
      : length_{length},
        padded_{fft_length_for(length)},
        fft_{padded_, tables},
        chirp_{tables.take<ComplexOf<float>>(is_direct() ? 0 : length)},
        filter_{take_roots(tables, is_direct() ? 0 : padded_ + 1)} {}

  [[nodiscard]] WEFT_INLINE Index buffer_size() const { return fft_.buffer_size(); }

  void write_tables(FftBuffers<V> buffers) const {
    fft_.write_tables();
    if (is_direct()) {
      return;
    }
    ComplexOf<float>* roots = filter_;  // Until the chirp has been picked from them.
    write_roots(roots, 2 * length_, 2 * length_);
    __builtin_memset(static_cast<void*>(buffers.data), 0, padded_ * sizeof(ComplexOf<V>));
    for (Index j = 0, square = 0; j < length_; ++j) {
      chirp_[j] = roots[square];
      buffers.data[j] = buffers.data[j == 0 ? 0 : padded_ - j] =
          ComplexOf<V>::of(chirp_[j].conjugate());
      square += 2 * j + 1;
      square -= square < 2 * length_ ? 0 : 2 * length_;
    }
    fft_.run(buffers);
    const float scale = 1 / static_cast<float>(padded_);
    for (Index k = 0; k < padded_; ++k) {
      const ComplexOf<V>& first_lane = buffers.data[k];
      filter_[k] = {scale * read<float>(&first_lane.re), scale * read<float>(&first_lane.im)};
    }
  }

  void run(FftBuffers<V>& buffers) const {
    if (is_direct()) {
      return fft_.run(buffers);
    }
    for (Index j = 0; j < length_; ++j) {
      buffers.data[j] = buffers.data[j] * ComplexOf<V>::of(chirp_[j]);
    }
    __builtin_memset(static_cast<void*>(buffers.data + length_), 0,
                     (padded_ - length_) * sizeof(ComplexOf<V>));
    fft_.run(buffers);
    // Between conjugates, a forward transform is an inverse one.
    for (Index k = 0; k < padded_; ++k) {
      buffers.data[k] = (buffers.data[k] * ComplexOf<V>::of(filter_[k])).conjugate();
    }
    fft_.run(buffers);
    for (Index k = 0; k < length_; ++k) {
      buffers.data[k] = buffers.data[k].conjugate() * ComplexOf<V>::of(chirp_[k]);
    }
  }

 private:
  [[nodiscard]] WEFT_INLINE bool is_direct() const { return padded_ == length_; }

  Index length_;
  Index padded_;
  Fft fft_;
  ComplexOf<float>* chirp_;
  ComplexOf<float>* filter_;
};

}  // namespace weft::detail::WEFT_TARGET
