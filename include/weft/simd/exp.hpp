// maths/exp_of_nonpositive.hpp for one vector, of floats or of doubles.
#pragma once

#include <weft/maths/exp_of_nonpositive.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE Vec exp_of_nonpositive(Vec x) {
  return maths::exp_of_nonpositive(Vecs<1>{x})[0];
}

/// The same for doubles, with Taylor's series up to r^13 for exp(r). The first term left out is
/// below 2^-57. A result below 2^-1022 may be 0.
WEFT_INLINE Doubles exp_of_nonpositive_doubles(Doubles x) {
  constexpr double lowest = -709.2;          // Here n is -1023, which makes 2^n zero.
  constexpr double magic = 0x1.8p52 + 1023;  // Rounds, and adds the exponent's bias.
  constexpr double wide_log2_e = 1.4426950408889634;
  constexpr double wide_ln_2_high = 0x1.62e42feep-1;
  constexpr double wide_ln_2_low = 1.9082149292705877e-10;
  constexpr int mantissa_bits = 52;
  const auto constant = [](double value) { return splat_as<double>(value); };

  x = xsimd::select(x < constant(lowest), constant(lowest), x);
  const Doubles biased_n = multiply_add(x, constant(wide_log2_e), constant(magic));
  const Doubles n = biased_n - constant(magic);
  Doubles r = multiply_add(n, constant(-wide_ln_2_high), x);
  r = multiply_add(n, constant(-wide_ln_2_low), r);

  double factorial = 6'227'020'800;  // Of 13.
  Doubles p = constant(1 / factorial);
  WEFT_UNROLL
  for (int k = 13; k > 0; --k) {
    factorial /= k;
    p = multiply_add(p, r, constant(1 / factorial));
  }
  using Longs [[gnu::vector_size(sizeof(Vec))]] = std::uint64_t;
  return p * same_bits<Doubles>(same_bits<Longs>(biased_n) << mantissa_bits);
}

}  // namespace weft::detail::WEFT_TARGET
