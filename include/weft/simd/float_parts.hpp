// Takes floats apart and puts them together: the steps that the vector maths is made of.
#pragma once

#include <cmath>

#include <weft/simd/typed.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Adding it rounds anything below 2^22 to an integer, which is left in the sum's low bits.
inline constexpr float rounder = 0x1.8p23F;

template <int N>
WEFT_INLINE Vecs<N> sign_bit(const Vecs<N>& x) {
  return x & -0.0F;
}

template <int N>
WEFT_INLINE Vecs<N> abs(const Vecs<N>& x) {
  return x & same_bits<Vec>(Words{} + 0x7FFF'FFFF);
}

/// The lowest bit of each lane, as a sign.
template <int N>
WEFT_INLINE Vecs<N> parity_as_sign(const Vecs<N>& x) {
  return Vecs<N>::from([&](int i) { return same_bits<Vec>(same_bits<Words>(x[i]) << 31); });
}

/// c0 + c1 x + c2 x^2 + ...
template <class V, class... Rest>
WEFT_INLINE V polynomial(const V& x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return multiply_add(polynomial(x, rest...), x, c0);
  }
}

/// x 2^n for a whole n from -250 to 250, with one rounding even if the result is subnormal.
template <int N>
WEFT_INLINE Vecs<N> times_two_to(const Vecs<N>& x, const Vecs<N>& n) {
  return Vecs<N>::from([&](int i) -> Vec {
#if WEFT_VECTOR_BITS == 512
    return _mm512_maskz_scalef_ps(0xFFFF, x[i], n[i]);
#else
    const auto biased = same_bits<Words>(n[i] + splat(rounder + 2 * 127));
    const Words half = biased >> 1;
    return x[i] * same_bits<Vec>(half << 23) * same_bits<Vec>((biased - half) << 23);
#endif
  });
}

/// x = 2^exponent (1 + fraction), where 1 + fraction is from the root of 1/2 to the root of 2.
template <int N>
struct Decomposed {
  Vecs<N> exponent;
  Vecs<N> fraction;
};

template <int N>
WEFT_INLINE Masks<N> is_positive_normal(const Vecs<N>& x) {
  return x >= 0x1p-126F && x < INFINITY;
}

template <int N>
WEFT_INLINE Decomposed<N> decompose_positive_normal(const Vecs<N>& x) {
  constexpr std::uint32_t root_of_half = 0x3F35'04F3;
  const auto above = [&](int i) { return same_bits<Words>(x[i]) - root_of_half; };
  const auto exponent = [&](int i) {
    return same_bits<Vec>(
        __builtin_convertvector(same_bits<SignedWords>(above(i)) >> 23, NativeFloats));
  };
  const auto mantissa = [&](int i) {
    return same_bits<Vec>((above(i) & 0x7F'FFFF) + root_of_half);
  };
  return {Vecs<N>::from(exponent), Vecs<N>::from(mantissa) - 1};
}

/// The exponent of 0, of infinity, of NaN and of a negative number is its logarithm.
template <int N>
WEFT_INLINE Decomposed<N> decompose(const Vecs<N>& x) {
  if (all(is_positive_normal(x))) [[likely]] {
    return decompose_positive_normal(x);
  }
  const Masks<N> small = x < 0x1p-126F;
  const auto [exponent, fraction] = decompose_positive_normal(where(small, x * 0x1p23F, x));
  const Vecs<N> special = where(x == 0, -INFINITY, where(x < 0, NAN, x));
  return {where(x > 0 && x < INFINITY, exponent - where(small, 23, 0), special), fraction};
}

/// Half of a vector's lanes.
WEFT_INLINE Doubles widen(Vec x, int half) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_cvtps_pd(0xFF, half == 0 ? _mm512_maskz_extractf32x8_ps(0xFF, x, 0)
                                               : _mm512_maskz_extractf32x8_ps(0xFF, x, 1));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_cvtps_pd(half == 0 ? _mm256_castps256_ps128(x) : _mm256_extractf128_ps(x, 1));
#elif defined(__SSE2__)
  return _mm_cvtps_pd(half == 0 ? x.data : _mm_movehl_ps(x, x));
#elif defined(__aarch64__)
  return half == 0 ? vcvt_f64_f32(vget_low_f32(x)) : vcvt_high_f64_f32(x);
#else
  return wasm_f64x2_promote_low_f32x4(half == 0 ? x : pick_lanes<2, 3, 2, 3>(x, x));
#endif
}

WEFT_INLINE Vec narrow(Doubles low, Doubles high) {
#if WEFT_VECTOR_BITS == 512
  return __builtin_shufflevector(_mm512_maskz_cvtpd_ps(0xFF, low),
                                 _mm512_maskz_cvtpd_ps(0xFF, high), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
                                 10, 11, 12, 13, 14, 15);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__SSE2__)
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#elif defined(__aarch64__)
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#else
  return pick_lanes<0, 1, 0, 1>(wasm_f32x4_demote_f64x2_zero(low),
                                wasm_f32x4_demote_f64x2_zero(high));
#endif
}

/// multiply_add() with an exact product, even without FMA.
template <int N>
WEFT_INLINE Vecs<N> exact_multiply_add(const Vecs<N>& a, float b, const Vecs<N>& c) {
  if constexpr (!has_fma) {
    return Vecs<N>::from([&](int i) {
      const auto half = [&](int h) { return widen(a[i], h) * double{b} + widen(c[i], h); };
      return narrow(half(0), half(1));
    });
  } else {
    return multiply_add(a, b, c);
  }
}

}  // namespace weft::detail::WEFT_TARGET
