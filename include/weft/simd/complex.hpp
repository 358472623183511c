// Complex numbers whose parts are floats or vectors. A Complex<Vec> is one number in each lane, so
// its arithmetic needs no shuffles.
#pragma once

#include <utility>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE float multiply_add(float a, float b, float c) {
  return has_fma ? __builtin_fmaf(a, b, c) : a * b + c;
}

template <class V>
struct Complex {
  V re;
  V im;

  /// The same number in every lane.
  WEFT_INLINE static Complex of(const Complex<float>& z) { return {V(z.re), V(z.im)}; }

  [[nodiscard]] WEFT_INLINE Complex conjugate() const { return {re, -im}; }
  [[nodiscard]] WEFT_INLINE Complex scaled(V factor) const { return {re * factor, im * factor}; }

  /// This plus z times a real number.
  [[nodiscard]] WEFT_INLINE Complex plus_scaled(const Complex& z, V factor) const {
    return {multiply_add(z.re, factor, re), multiply_add(z.im, factor, im)};
  }
  [[nodiscard]] WEFT_INLINE Complex plus_i_times(const Complex& z) const {
    return {re - z.im, im + z.re};
  }
  [[nodiscard]] WEFT_INLINE Complex minus_i_times(const Complex& z) const {
    return {re + z.im, im - z.re};
  }

  WEFT_INLINE friend Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
  }
  WEFT_INLINE friend Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
  }
  WEFT_INLINE friend Complex operator*(const Complex& a, const Complex& b) {
    return {multiply_add(a.re, b.re, a.im * -b.im), multiply_add(a.re, b.im, a.im * b.re)};
  }
};

/// `lanes` neighbouring numbers, one to a lane.
WEFT_INLINE Complex<Vec> load_complex(const Complex<float>* from) {
  const auto low = read<NativeFloats>(from);
  const auto high = read<NativeFloats>(from + lanes / 2);
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    return Complex<Vec>{same_bits<Vec>(__builtin_shufflevector(low, high, (2 * Lane)...)),
                        same_bits<Vec>(__builtin_shufflevector(low, high, (2 * Lane + 1)...))};
  }(std::make_integer_sequence<int, lanes>{});
}

WEFT_INLINE void store_complex(Complex<float>* to, const Complex<Vec>& z) {
  const auto re = same_bits<NativeFloats>(z.re);
  const auto im = same_bits<NativeFloats>(z.im);
  [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    write(to, __builtin_shufflevector(re, im, (Lane / 2 + Lane % 2 * lanes)...));
    write(to + lanes / 2,
          __builtin_shufflevector(re, im, ((lanes + Lane) / 2 + Lane % 2 * lanes)...));
  }(std::make_integer_sequence<int, lanes>{});
}

}  // namespace weft::detail::WEFT_TARGET
