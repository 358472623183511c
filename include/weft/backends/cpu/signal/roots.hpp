// Tables of the roots of unity, exp(-2 pi i k / order), which are an FFT's twiddle factors.
//
// A plan has no room for a table, so each run makes its own, from one sine and one cosine. A root
// is the product of a coarse and a fine one in double, so only its last rounding is felt.
#pragma once

#include <numbers>

#include <weft/simd/complex.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Roots are made this many at a time, so a table needs room for a whole number of such.
inline constexpr Index fine_roots = 16;

/// The first `count` powers.
WEFT_NOINLINE inline void write_roots(ComplexOf<float>* to, Index count, Index order) {
  constexpr int doubles = Doubles::size;
  const double angle = -2 * std::numbers::pi / static_cast<double>(order);
  const auto times = [](const ComplexOf<double>& a, const ComplexOf<double>& b) {
    return ComplexOf<double>{a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  };
  const ComplexOf<double> first{__builtin_cos(angle), __builtin_sin(angle)};
  ComplexOf<double> fine[fine_roots];
  ComplexOf<double> turned[fine_roots];  // i times those.
  ComplexOf<double> step{1, 0};
  for (Index k = 0; k < fine_roots; ++k, step = times(step, first)) {
    fine[k] = step;
    turned[k] = {-step.im, step.re};
  }
  ComplexOf<double> coarse{1, 0};
  for (Index k = 0; k < count; k += fine_roots, coarse = times(coarse, step)) {
    const auto products = [&](Index i) {
      return multiply_add(read<Doubles>(fine + i), splat_as<double>(coarse.re),
                          read<Doubles>(turned + i) * splat_as<double>(coarse.im));
    };
    for (Index i = 0; i < fine_roots; i += doubles) {
      write(to + k + i, narrow(products(i), products(i + doubles / 2)));
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
