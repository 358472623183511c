// Vectors of floats in double precision, and what that allows where there is no fused multiply-add.
#pragma once

#include <weft/maths/fused.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Converts the lower (0) or the upper (1) half of a vector's lanes to doubles.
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

/// The reverse of widen(), rounding to nearest.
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

/// A Vecs<N> in double precision. Each vector of floats becomes two of doubles.
template <int N>
struct WideVecs {
  Doubles of[2 * N];

  template <class Make>
  WEFT_INLINE static WideVecs from(const Make& make) {
    return WideVecs{make, std::make_integer_sequence<int, 2 * N>{}};
  }

  WEFT_INLINE WideVecs(double every)
      : WideVecs{from([&](int /*i*/) { return splat_as<double>(every); })} {}

  WEFT_INLINE friend WideVecs operator+(const WideVecs& a, const WideVecs& b) {
    return from([&](int i) { return a.of[i] + b.of[i]; });
  }
  WEFT_INLINE friend WideVecs operator-(const WideVecs& a, const WideVecs& b) {
    return from([&](int i) { return a.of[i] - b.of[i]; });
  }
  WEFT_INLINE friend WideVecs operator*(const WideVecs& a, const WideVecs& b) {
    return from([&](int i) { return unfused(a.of[i] * b.of[i]); });
  }
  WEFT_INLINE friend WideVecs multiply_add(const WideVecs& a, const WideVecs& b,
                                           const WideVecs& c) {
    return from([&](int i) { return multiply_add(a.of[i], b.of[i], c.of[i]); });
  }
  WEFT_INLINE friend Vecs<N> narrowed(const WideVecs& x) {
    return Vecs<N>::from([&](int i) { return narrow(x.of[2 * i], x.of[2 * i + 1]); });
  }

 private:
  template <class Make, int... Which>
  WEFT_INLINE WideVecs(const Make& make, std::integer_sequence<int, Which...> /*indices*/)
      : of{make(Which)...} {}
};

template <int N>
WEFT_INLINE WideVecs<N> widened(const Vecs<N>& x) {
  return WideVecs<N>::from([&](int i) { return widen(x[i / 2], i % 2); });
}

/// multiply_add() with an exact product. Without FMA it goes through double, which holds the
/// product of two floats exactly.
template <int N>
WEFT_INLINE Vecs<N> exact_multiply_add(const Vecs<N>& a, float b, const Vecs<N>& c) {
  if constexpr (has_fma) {
    return multiply_add(a, b, c);
  } else {
    return narrowed(multiply_add(widened(a), b, widened(c)));
  }
}

WEFT_NOINLINE inline Vec fuse_lane_by_lane(Vec a, Vec b, Vec c) noexcept {
  auto results = same_bits<NativeFloats>(c);
  for (int lane = 0; lane < lanes; ++lane) {
    results[lane] = portable::fused_multiply_add(same_bits<NativeFloats>(a)[lane],
                                                 same_bits<NativeFloats>(b)[lane], results[lane]);
  }
  return same_bits<Vec>(results);
}

/// a * b + c with one rounding, on every processor. Without FMA it goes through double, and the
/// few sums that may then round the wrong way are computed again, as maths/fused.hpp explains.
WEFT_INLINE Vec fused_multiply_add(Vec a, Vec b, Vec c) {
  if constexpr (has_fma) {
    return multiply_add(a, b, c);
  } else {
    const Doubles low = widen(a, 0) * widen(b, 0) + widen(c, 0);
    const Doubles high = widen(a, 1) * widen(b, 1) + widen(c, 1);
    const Vec sum = narrow(low, high);
    const auto last_bits =
        same_bits<Words>(pick_lanes<0, 2, 0, 2>(same_bits<Vec>(low), same_bits<Vec>(high)));
    // Subnormal floats have their ties at earlier bits, and the highest of those rounds up to
    // 2^-126. One that rounds to 0 is rightly 0: with an addend of 0 it was exact, and with any
    // other the product is so close to that that their sum was.
    const auto size = same_bits<SignedWords>(same_bits<Words>(sum) & 0x7FFF'FFFF);
    const auto may_be_tie = (last_bits << 3 == 0x8000'0000) | ((size > 0) & (size <= 0x80'0000));
    if (any_bit(same_bits<Words>(may_be_tie))) [[unlikely]] {
      return fuse_lane_by_lane(a, b, c);
    }
    return sum;
  }
}

}  // namespace weft::detail::WEFT_TARGET
