// A few vectors that are treated as one. Each operation is written out for all of them before the
// next begins, so a long chain of operations keeps the processor busy without its having to look
// far ahead.
#pragma once

#include <utility>

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

template <int N>
struct Vecs {
  Vec of[N];

  /// From `make(0)`, `make(1)`, ...
  template <class Make>
  WEFT_INLINE static Vecs from(const Make& make) {
    return Vecs{make, std::make_integer_sequence<int, N>{}};
  }

  /// The same vector in every slot.
  WEFT_INLINE Vecs(Vec all) : Vecs{from([&](int /*slot*/) { return all; })} {}

  WEFT_INLINE Vec operator[](int slot) const { return of[slot]; }

  WEFT_INLINE friend Vecs operator+(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] + b[i]; });
  }
  WEFT_INLINE friend Vecs operator-(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] - b[i]; });
  }
  WEFT_INLINE friend Vecs operator*(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] * b[i]; });
  }
  WEFT_INLINE friend Vecs operator/(const Vecs& a, const Vecs& b) {
    return from([&](int i) { return a[i] / b[i]; });
  }
  WEFT_INLINE friend Vecs multiply_add(const Vecs& a, const Vecs& b, const Vecs& c) {
    return from([&](int i) { return multiply_add(a[i], b[i], c[i]); });
  }
  WEFT_INLINE friend Vecs at_least(const Vecs& x, const Vecs& low) {
    return from([&](int i) { return at_least(x[i], low[i]); });
  }
  WEFT_INLINE friend Vecs square_root(const Vecs& x) {
    return from([&](int i) { return square_root(x[i]); });
  }
  WEFT_INLINE friend Vecs low_bits_as_exponent(const Vecs& x) {
    return from([&](int i) { return low_bits_as_exponent(x[i]); });
  }

 private:
  template <class Make, int... Slot>
  WEFT_INLINE Vecs(const Make& make, std::integer_sequence<int, Slot...> /*slots*/)
      : of{make(Slot)...} {}
};

}  // namespace weft::detail::WEFT_TARGET
