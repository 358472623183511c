// The FFT of a signal in each lane, for lengths with no prime factor above 7.
//
// Each pass takes one factor, the radix R, out of the length. It does DFTs of R elements, the
// butterflies, and multiplies their results by twiddle factors. With m = length / (R done):
//
//   to[q + done (R p + k)] = root^(done p k) * DFT over r of from[q + done (p + m r)], at k
//
// Stockham's order goes back and forth between two buffers, and needs no bit reversal.
//
// Van Loan, "Computational Frameworks for the Fast Fourier Transform", 1992.
#pragma once

#include <weft/backends/cpu/signal/roots.hpp>
#include <weft/backends/cpu/workspace.hpp>

namespace weft::detail::WEFT_TARGET {

/// In the order in which they are taken.
inline constexpr int fft_radices[] = {4, 2, 3, 5, 7};

WEFT_INLINE bool has_only_radices(Index length) {
  for (const int radix : fft_radices) {
    while (length % radix == 0) {
      length /= radix;
    }
  }
  return length == 1;
}

WEFT_INLINE ComplexOf<float>* take_roots(Carver& carver, Index count) {
  return carver.take<ComplexOf<float>>(round_up(count, fine_roots));
}

/// In place. `roots` are those of order R.
template <int R>
WEFT_INLINE void butterfly(ComplexOf<Vec> (&a)[R], const ComplexOf<float> (&roots)[R]) {
  if constexpr (R == 2) {
    const ComplexOf<Vec> difference = a[0] - a[1];
    a[0] = a[0] + a[1];
    a[1] = difference;
  } else if constexpr (R == 4) {
    const ComplexOf<Vec> sums[] = {a[0] + a[2], a[1] + a[3]};
    const ComplexOf<Vec> differences[] = {a[0] - a[2], a[1] - a[3]};
    a[0] = sums[0] + sums[1];
    a[1] = differences[0].minus_i_times(differences[1]);
    a[2] = sums[0] - sums[1];
    a[3] = differences[0].plus_i_times(differences[1]);
  } else {
    // Elements r and R - r meet conjugate roots: their sum takes the cosine, and their difference
    // the sine. Results k and R - k then differ only in the sign of the sines.
    constexpr int pairs = R / 2;
    const ComplexOf<Vec> first = a[0];
    ComplexOf<Vec> sums[pairs];
    ComplexOf<Vec> differences[pairs];
    WEFT_UNROLL
    for (int r = 1; r <= pairs; ++r) {
      sums[r - 1] = a[r] + a[R - r];
      differences[r - 1] = a[r] - a[R - r];
      a[0] = a[0] + sums[r - 1];
    }
    WEFT_UNROLL
    for (int k = 1; k <= pairs; ++k) {
      ComplexOf<Vec> cosines = first.plus_scaled(sums[0], splat(roots[k].re));
      ComplexOf<Vec> sines = differences[0].scaled(splat(roots[k].im));
      WEFT_UNROLL
      for (int r = 2; r <= pairs; ++r) {
        cosines = cosines.plus_scaled(sums[r - 1], splat(roots[r * k % R].re));
        sines = sines.plus_scaled(differences[r - 1], splat(roots[r * k % R].im));
      }
      a[k] = cosines.plus_i_times(sines);
      a[R - k] = cosines.minus_i_times(sines);
    }
  }
}

/// Two buffers. A transform takes its input in `data`, and leaves its result there.
template <class V>
struct FftBuffers {
  ComplexOf<V>* data;
  ComplexOf<V>* spare;

  WEFT_INLINE void swap() { *this = {spare, data}; }
};

class Stockham {
 public:
  using Number = Vec;

  WEFT_INLINE Stockham(Index length, Carver& tables)
      : length_{length}, roots_{take_roots(tables, length)} {}

  /// How many elements each of the two buffers must have.
  [[nodiscard]] WEFT_INLINE Index buffer_size() const { return length_; }

  WEFT_INLINE void write_tables() const { write_roots(roots_, length_, length_); }

  WEFT_NOINLINE void run(FftBuffers<Vec>& buffers) const {
    Index done = 1;
    Index left = length_;
    take_factors<fft_radices[0]>(buffers, done, left);
    take_factors<fft_radices[1]>(buffers, done, left);
    take_factors<fft_radices[2]>(buffers, done, left);
    take_factors<fft_radices[3]>(buffers, done, left);
    take_factors<fft_radices[4]>(buffers, done, left);
  }

 private:
  template <int R>
  WEFT_INLINE void take_factors(FftBuffers<Vec>& buffers, Index& done, Index& left) const {
    for (; left % R == 0; done *= R, buffers.swap()) {
      left /= R;
      pass<R>(buffers.data, buffers.spare, done, left);
    }
  }

  template <int R>
  WEFT_NOINLINE void pass(const ComplexOf<Vec>* from, ComplexOf<Vec>* to, Index done,
                          Index m) const {
    const ComplexOf<float>* roots = roots_;
    const Index apart = done * m;
    ComplexOf<float> own_roots[R];
    WEFT_UNROLL
    for (int k = 0; k < R; ++k) {
      own_roots[k] = roots[k * apart];
    }
    for (Index p = 0; p < m; ++p, to += (R - 1) * done) {
      for (Index q = 0; q < done; ++q, ++from, ++to) {
        ComplexOf<Vec> a[R];
        WEFT_UNROLL
        for (int r = 0; r < R; ++r) {
          a[r] = {from[r * apart].re, from[r * apart].im};
        }
        butterfly<R>(a, own_roots);
        if (p > 0) {
          WEFT_UNROLL
          for (int k = 1; k < R; ++k) {
            a[k] = a[k] * ComplexOf<Vec>::of(roots[done * p * k]);
          }
        }
        WEFT_UNROLL
        for (int k = 0; k < R; ++k) {
          to[k * done].re = a[k].re;
          to[k * done].im = a[k].im;
        }
      }
    }
  }

  Index length_;
  ComplexOf<float>* roots_;
};

}  // namespace weft::detail::WEFT_TARGET
