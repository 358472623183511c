// Complex numbers whose parts are floats or vectors. A ComplexOf<Vec> is one number in each lane,
// so its arithmetic needs no shuffles.
#pragma once

#include <utility>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE float multiply_add(float a, float b, float c) {
  return has_fma ? __builtin_fmaf(a, b, c) : a * b + c;
}

template <class V>
struct ComplexOf {
  V re;
  V im;

  /// The same number in every lane.
  WEFT_INLINE static ComplexOf of(const ComplexOf<float>& z) { return {V(z.re), V(z.im)}; }

  [[nodiscard]] WEFT_INLINE ComplexOf conjugate() const { return {re, -im}; }
  [[nodiscard]] WEFT_INLINE ComplexOf scaled(V factor) const { return {re * factor, im * factor}; }

  /// This plus z times a real number.
  [[nodiscard]] WEFT_INLINE ComplexOf plus_scaled(const ComplexOf& z, V factor) const {
    return {multiply_add(z.re, factor, re), multiply_add(z.im, factor, im)};
  }
  [[nodiscard]] WEFT_INLINE ComplexOf plus_i_times(const ComplexOf& z) const {
    return {re - z.im, im + z.re};
  }
  [[nodiscard]] WEFT_INLINE ComplexOf minus_i_times(const ComplexOf& z) const {
    return {re + z.im, im - z.re};
  }

  WEFT_INLINE friend ComplexOf operator+(const ComplexOf& a, const ComplexOf& b) {
    return {a.re + b.re, a.im + b.im};
  }
  WEFT_INLINE friend ComplexOf operator-(const ComplexOf& a, const ComplexOf& b) {
    return {a.re - b.re, a.im - b.im};
  }
  WEFT_INLINE friend ComplexOf operator*(const ComplexOf& a, const ComplexOf& b) {
    return {multiply_add(a.re, b.re, a.im * -b.im), multiply_add(a.re, b.im, a.im * b.re)};
  }
};

/// `lanes` neighbouring numbers, one to a lane.
WEFT_INLINE ComplexOf<Vec> load_complex(const ComplexOf<float>* from) {
  const auto low = read<NativeFloats>(from);
  const auto high = read<NativeFloats>(from + lanes / 2);
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    return ComplexOf<Vec>{same_bits<Vec>(__builtin_shufflevector(low, high, (2 * Lane)...)),
                          same_bits<Vec>(__builtin_shufflevector(low, high, (2 * Lane + 1)...))};
  }(std::make_integer_sequence<int, lanes>{});
}

WEFT_INLINE void store_complex(ComplexOf<float>* to, const ComplexOf<Vec>& z) {
  const auto re = same_bits<NativeFloats>(z.re);
  const auto im = same_bits<NativeFloats>(z.im);
  [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
    write(to, __builtin_shufflevector(re, im, (Lane / 2 + Lane % 2 * lanes)...));
    write(to + lanes / 2,
          __builtin_shufflevector(re, im, ((lanes + Lane) / 2 + Lane % 2 * lanes)...));
  }(std::make_integer_sequence<int, lanes>{});
}

}  // namespace weft::detail::WEFT_TARGET
