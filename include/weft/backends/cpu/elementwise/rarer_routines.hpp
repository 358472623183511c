// The vector forms of the functions that weft/maths.hpp declares. routines.hpp calls them, but does
// not include this file, so that a program that needs none of them does not pay to parse them.
#pragma once

#include <weft/backends/cpu/elementwise/routines.hpp>
#include <weft/simd/hyperbolic.hpp>
#include <weft/simd/rarer_activations.hpp>
#include <weft/simd/trigonometry.hpp>

namespace weft::detail::WEFT_TARGET {

/// The rest of function_on_vectors().
template <Function f, int N>
WEFT_INLINE Vecs<N> rarer_function_on_vectors(const Vecs<N>& a, [[maybe_unused]] const Vecs<N>& b,
                                              [[maybe_unused]] const Vecs<N>& c) {
  using F = Function;
  // clang-format off
  if constexpr (f == F::tan) { return tan(a); }
  else if constexpr (f == F::asin) { return asin(a); }
  else if constexpr (f == F::acos) { return acos(a); }
  else if constexpr (f == F::atan) { return atan(a); }
  else if constexpr (f == F::sinh) { return sinh(a); }
  else if constexpr (f == F::cosh) { return cosh(a); }
  else if constexpr (f == F::asinh) { return asinh(a); }
  else if constexpr (f == F::acosh) { return acosh(a); }
  else if constexpr (f == F::atanh) { return atanh(a); }
  else if constexpr (f == F::expm1) { return expm1(a); }
  else if constexpr (f == F::log1p) { return log1p(a); }
  else if constexpr (f == F::mish) { return mish(a, b); }
  else if constexpr (f == F::selu) { return selu(a, b, c); }
  else if constexpr (f == F::celu) { return celu(a, b); }
  else if constexpr (f == F::softsign) { return softsign(a); }
  else if constexpr (f == F::round) { return round(a); }
  else { static_assert(f == F::sign); return sign(a); }
  // clang-format on
}

}  // namespace weft::detail::WEFT_TARGET
