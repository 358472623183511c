// How each Function is computed in FP32: by the kernels on vectors, and for Precision::reproducible
// by the reference on one Lane.
#pragma once

#include <weft/maths/lane.hpp>
#include <weft/maths/rarer_activations.hpp>
#include <weft/maths/trigonometry.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/elementwise/function.hpp>
#include <weft/ops/elementwise/routine.hpp>

namespace weft::detail {

template <Function f, maths::Lanes V>
WEFT_INLINE auto predicate_in_fp32(const V& a, [[maybe_unused]] const V& b) {
  using F = Function;
  if constexpr (f == F::equal || f == F::not_equal) {
    return f == F::equal ? a == b : a != b;
  } else if constexpr (f == F::less || f == F::greater) {
    return f == F::less ? a < b : a > b;
  } else if constexpr (f == F::less_equal || f == F::greater_equal) {
    return f == F::less_equal ? a <= b : a >= b;
  } else if constexpr (f == F::is_nan) {
    return is_nan(a);
  } else if constexpr (f == F::logical_and || f == F::logical_or) {
    return f == F::logical_and ? a != 0 && b != 0 : a != 0 || b != 0;
  } else if constexpr (f == F::logical_xor) {
    return (a != 0 && b == 0) || (a == 0 && b != 0);
  } else {
    static_assert(f == F::logical_not);
    return a == 0;
  }
}

/// f(a, b, c), ignoring the operands that f does not have. A predicate gives 1 or 0.
template <Function f, maths::Lanes V>
WEFT_INLINE V function_in_fp32(const V& a, [[maybe_unused]] const V& b,
                               [[maybe_unused]] const V& c) {
  using F = Function;
  // clang-format off
  if constexpr (f == F::abs) { return abs(a); }
  else if constexpr (f == F::neg) { return -a; }
  else if constexpr (f == F::floor) { return floor(a); }
  else if constexpr (f == F::ceil) { return ceil(a); }
  else if constexpr (f == F::sqrt) { return sqrt(a); }
  else if constexpr (f == F::reciprocal) { return reciprocal(a); }
  else if constexpr (f == F::exp) { return exp(a); }
  else if constexpr (f == F::log) { return log(a); }
  else if constexpr (f == F::log2) { return log2(a); }
  else if constexpr (f == F::sin) { return sin(a); }
  else if constexpr (f == F::cos) { return cos(a); }
  else if constexpr (f == F::tanh) { return tanh(a); }
  else if constexpr (f == F::erf) { return erf(a); }
  else if constexpr (f == F::relu) { return relu(a); }
  else if constexpr (f == F::leaky_relu || f == F::prelu) { return leaky_relu(a, b); }
  else if constexpr (f == F::elu) { return elu(a, b); }
  else if constexpr (f == F::gelu) { return gelu(a, b); }
  else if constexpr (f == F::gelu_tanh) { return gelu_tanh(a, b); }
  else if constexpr (f == F::swish) { return swish(a, b, c); }
  else if constexpr (f == F::sigmoid) { return sigmoid(a); }
  else if constexpr (f == F::softplus) { return softplus(a); }
  else if constexpr (f == F::clamp || f == F::hard_tanh) { return clamp(a, b, c); }
  else if constexpr (f == F::hard_sigmoid) { return hard_sigmoid(a, b, c); }
  else if constexpr (f == F::hard_swish) { return hard_swish(a); }
  else if constexpr (f == F::add) { return a + b; }
  else if constexpr (f == F::sub) { return a - b; }
  else if constexpr (f == F::mul) { return a * b; }
  else if constexpr (f == F::div) { return a / b; }
  else if constexpr (f == F::pow) { return pow(a, b); }
  else if constexpr (f == F::minimum) { return minimum(a, b); }
  else if constexpr (f == F::maximum) { return maximum(a, b); }
  else if constexpr (f == F::add_relu) { return relu(a + b); }
  else if constexpr (f == F::where) { return where(a != 0, b, c); }
  else if constexpr (is_predicate(f)) { return where(predicate_in_fp32<f>(a, b), 1, 0); }
  else if constexpr (f == F::tan) { return tan(a); }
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

/// A Routine with the bits that the vectorised one has on a processor with FMA.
template <Function f>
const char* lane_routine(const Elements* in, void* out, Index count) noexcept {
  for (Index i = 0; i < count; ++i) {
    const auto operand = [&](int which) -> maths::Lane {
      const Elements& from = in[which < info_of(f).arity() ? which : 0];
      return static_cast<const float*>(from.data)[from.is_single ? 0 : i];
    };
    static_cast<float*>(out)[i] = function_in_fp32<f>(operand(0), operand(1), operand(2)).value;
  }
  return nullptr;
}

/// With the routines of these kernels, which are the function's.
template <Function f>
BoundFunction bound_among(std::span<const Kernel> kernels, double alpha, double beta) {
  const Routine fused = float_routine_in(kernels, /*needs_fma=*/true);
  return {define<f, double>,
          float_routine_in(kernels),
          {alpha, beta},
          f,
          fused != nullptr ? fused : lane_routine<f>};
}

}  // namespace weft::detail
