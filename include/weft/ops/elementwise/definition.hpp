// What each Function computes, for doubles and for integers, and how elements change type.
// Integers wrap. Truths are 1 and 0, and anything but 0 counts as true.
#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>

#include <weft/maths/portable_circular.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/elementwise/function.hpp>

namespace weft::detail {

/// The type in which T's arithmetic is defined for all values.
template <class T>
using Wrapping =
    std::conditional_t<std::is_floating_point_v<T>, T,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

template <class T>
WEFT_INLINE constexpr bool is_not_a_number(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// x times a gate from 0 to 1. `limit` stands for an infinity times 0.
template <class R>
WEFT_INLINE R gated(R x, R gate, R limit) {
  return gate == 0 && (x == HUGE_VAL || x == -HUGE_VAL) ? limit : x * gate;
}

/// A negative exponent gives the reciprocal, rounded towards zero.
template <class T>
WEFT_INLINE T integer_power(T base, T exponent) {
  const auto whole = static_cast<Index>(exponent);  // NOLINT(bugprone-signed-char-misuse)
  if (std::is_signed_v<T> && whole < 0 && base != 1 && base != T(-1)) {
    return 0;
  }
  Wrapping<T> power = 1;
  auto square = static_cast<Wrapping<T>>(static_cast<Index>(base));
  for (auto bits = static_cast<std::uint64_t>(whole); bits != 0; bits /= 2, square *= square) {
    power *= bits % 2 == 1 ? square : 1;
  }
  return static_cast<T>(power);
}

/// What is left of a / b when the quotient is rounded towards zero. It has the sign of a.
template <class T>
WEFT_INLINE T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::fmod(double{a}, double{b}));
  } else {  // The lowest integer % -1 would trap.
    return std::is_signed_v<T> && b == T(-1) ? T{} : static_cast<T>(a % b);
  }
}

/// The same when the quotient is rounded down. It has the sign of b, even if it is zero.
template <class T>
WEFT_INLINE T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if (rest == 0) {
    return b > 0 ? T{} : static_cast<T>(-T{});
  }
  return (rest > 0) == (b > 0) ? rest : static_cast<T>(rest + b);
}

/// The functions of integers alone. A shift that is negative, or is the type's width or more,
/// shifts every bit out.
template <Function f, class T>
WEFT_INLINE T define_on_bits(T a, [[maybe_unused]] T b) {
  using enum Function;
  constexpr unsigned width = 8 * sizeof(T);
  [[maybe_unused]] const bool is_in_range = Wrapping<T>(b) < width;
  if constexpr (f == shift_left) {
    return is_in_range ? static_cast<T>(Wrapping<T>(a) << b) : T{};
  } else if constexpr (f == shift_right) {
    return static_cast<T>(is_in_range ? a >> b : a >> (width - 1) >> 1);
  } else if constexpr (f == bitwise_not) {
    return static_cast<T>(~a);
  } else {
    return static_cast<T>(f == bitwise_and ? a & b : f == bitwise_or ? a | b : a ^ b);
  }
}

/// The functions of reals alone. R is double, for the C library's functions, or portable::Real.
template <Function f, class R>
WEFT_INLINE R define_real(R x, R alpha, R beta) {
  using F = Function;
  // clang-format off
  using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::cos, std::cosh,
      std::erf, std::erfc, std::exp, std::expm1, std::fabs, std::log, std::log1p, std::log2,
      std::sin, std::sinh, std::sqrt, std::tan, std::tanh;
  // clang-format on
  if constexpr (f == F::floor) {
    return std::floor(static_cast<double>(x));
  } else if constexpr (f == F::ceil) {
    return std::ceil(static_cast<double>(x));
  } else if constexpr (f == F::sqrt) {
    return sqrt(x);
  } else if constexpr (f == F::reciprocal) {
    return 1 / x;
  } else if constexpr (f == F::exp) {
    return exp(x);
  } else if constexpr (f == F::log) {
    return log(x);
  } else if constexpr (f == F::log2) {
    return log2(x);
  } else if constexpr (f == F::sin) {
    return sin(x);
  } else if constexpr (f == F::cos) {
    return cos(x);
  } else if constexpr (f == F::tanh) {
    return tanh(x);
  } else if constexpr (f == F::erf) {
    return erf(x);
  } else if constexpr (f == F::leaky_relu) {
    return x < 0 ? alpha * x : x;
  } else if constexpr (f == F::elu) {
    return x < 0 ? alpha * expm1(x) : x;
  } else if constexpr (f == F::gelu) {
    return gated<R>(x, erfc(-x / std::numbers::sqrt2) / 2, alpha);
  } else if constexpr (f == F::gelu_tanh) {  // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    const R u = sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
    return gated<R>(x, 1 / (1 + exp(-2 * u)), alpha);
  } else if constexpr (f == F::swish) {
    return gated<R>(x, 1 / (1 + exp(-alpha * x)), beta);
  } else if constexpr (f == F::sigmoid) {
    return 1 / (1 + exp(-x));
  } else if constexpr (f == F::softplus) {
    return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
  } else if constexpr (f == F::hard_sigmoid) {
    const R line = alpha * x + beta;
    return line < 0 ? 0 : line > 1 ? 1 : line;
  } else if constexpr (f == F::hard_swish) {
    return x <= -3 ? 0 : x * (x > 3 ? 1 : (x + 3) / 6);
  } else if constexpr (f == F::tan) {
    return tan(x);
  } else if constexpr (f == F::asin) {
    return asin(x);
  } else if constexpr (f == F::acos) {
    return acos(x);
  } else if constexpr (f == F::atan) {
    return atan(x);
  } else if constexpr (f == F::sinh) {
    return sinh(x);
  } else if constexpr (f == F::cosh) {
    return cosh(x);
  } else if constexpr (f == F::asinh) {
    return asinh(x);
  } else if constexpr (f == F::acosh) {
    return acosh(x);
  } else if constexpr (f == F::atanh) {
    return atanh(x);
  } else if constexpr (f == F::expm1) {
    return expm1(x);
  } else if constexpr (f == F::log1p) {
    return log1p(x);
  } else if constexpr (f == F::mish) {
    return gated<R>(x, tanh(define_real<F::softplus, R>(x, 0, 0)), alpha);
  } else if constexpr (f == F::selu) {
    return beta * define_real<F::elu, R>(x, alpha, 0);
  } else if constexpr (f == F::celu) {
    return x < 0 ? alpha * expm1(x / alpha) : x;
  } else if constexpr (f == F::softsign) {
    return x / (1 + fabs(x));
  } else if constexpr (f == F::round) {  // Ties go to the even neighbour.
    return std::nearbyint(static_cast<double>(x));
  } else {
    static_assert(f == F::is_nan);
    return is_not_a_number(x) ? 1 : 0;
  }
}

/// Operands past the function's own are ignored. For integers, fault_of() must have found nothing.
template <Function f, class T>
WEFT_INLINE T define(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
  using enum Function;
  using W = Wrapping<T>;
  constexpr bool real = std::is_floating_point_v<T>;
  if constexpr (f == abs && real) {
    return std::fabs(a);
  } else if constexpr (f == abs) {
    return static_cast<T>(a > 0 ? W(a) : -W(a));
  } else if constexpr (f == neg) {
    return static_cast<T>(-W(a));
  } else if constexpr (f == relu) {
    return define<maximum, T>(a, 0, 0);
  } else if constexpr (f == prelu) {
    return std::is_signed_v<T> && a < T{} ? define<mul>(a, b, c) : a;
  } else if constexpr (f == clamp || f == hard_tanh) {
    return define<minimum, T>(define<maximum, T>(a, b, 0), c, 0);
  } else if constexpr (f == add) {
    return static_cast<T>(W(a) + W(b));
  } else if constexpr (f == sub) {
    return static_cast<T>(W(a) - W(b));
  } else if constexpr (f == mul) {
    return static_cast<T>(W(a) * W(b));
  } else if constexpr (f == div) {
    return static_cast<T>(a / b);
  } else if constexpr (f == pow && real) {
    return std::pow(a, b);
  } else if constexpr (f == pow) {
    return integer_power(a, b);
  } else if constexpr (f == minimum) {
    const T least = b < a ? b : a;
    return is_not_a_number(b) ? b : least;
  } else if constexpr (f == maximum) {
    const T most = b > a ? b : a;
    return is_not_a_number(b) ? b : most;
  } else if constexpr (f == add_relu) {
    return define<relu, T>(define<add>(a, b, c), 0, 0);
  } else if constexpr (f == equal || f == not_equal) {
    return (a == b) == (f == equal) ? 1 : 0;
  } else if constexpr (f == less || f == greater) {
    return (f == less ? a < b : a > b) ? 1 : 0;
  } else if constexpr (f == less_equal || f == greater_equal) {
    return (f == less_equal ? a <= b : a >= b) ? 1 : 0;
  } else if constexpr (f == logical_and) {
    return a != 0 && b != 0 ? 1 : 0;
  } else if constexpr (f == logical_or) {
    return a != 0 || b != 0 ? 1 : 0;
  } else if constexpr (f == logical_xor) {
    return (a != 0) != (b != 0) ? 1 : 0;
  } else if constexpr (f == logical_not) {
    return a == 0 ? 1 : 0;
  } else if constexpr (f == where) {
    return a != 0 ? b : c;
  } else if constexpr (f == sign) {
    return a > 0 ? T{1} : std::is_signed_v<T> && a < T{} ? T(-1) : a;
  } else if constexpr (f == mod) {
    return floored_remainder(a, b);
  } else if constexpr (f == fmod) {
    return truncated_remainder(a, b);
  } else if constexpr (info_of(f).domain == Domain::integers) {
    return define_on_bits<f>(a, b);
  } else {
    return static_cast<T>(define_real<f, double>(a, b, c));
  }
}

/// define() for a function that is_approximated(), with the same bits everywhere.
template <Function f>
double define_portably(double a, double b, double c) {
  if constexpr (f == Function::pow) {
    return portable::pow(a, b).value;
  } else {
    return define_real<f, portable::Real>(a, b, c).value;
  }
}

/// Of an integer type, or of bool. For u64 it is the highest that an Index holds.
WEFT_INLINE constexpr Index highest_of(DType dtype) {
  if (dtype == DType::boolean) {
    return 1;
  }
  const Index highest_signed = INT64_MAX >> (64 - 8 * size_of(dtype));
  return is_unsigned(dtype) && dtype != DType::u64 ? 2 * highest_signed + 1 : highest_signed;
}
WEFT_INLINE constexpr Index lowest_of(DType dtype) {
  return dtype == DType::boolean || is_unsigned(dtype) ? 0 : -highest_of(dtype) - 1;
}

/// Why a function has no result for two integers, or null. `dtype` is that of b.
WEFT_INLINE const char* fault_of(Function f, DType dtype, Index a, Index b) {
  const bool is_b_negative = b < 0 && dtype != DType::u64;
  if (can_fault(f) && (f == Function::pow ? a == 0 && is_b_negative : b == 0)) {
    return "an integer is divided by zero";
  }
  return f == Function::div && is_b_negative && b == -1 && a == lowest_of(dtype)
             ? "the lowest integer divided by -1 does not fit its type"
             : nullptr;
}

/// Rounds towards zero, and to the nearest end of an integer type's range. NaN gives 0. For u64 it
/// gives the bits, as integer_at() does.
WEFT_INLINE Index saturated(double value, DType dtype) {
  if (dtype == DType::u64 && value >= 0x1p63) {
    return static_cast<Index>(value >= 0x1p64 ? UINT64_MAX : static_cast<std::uint64_t>(value));
  }
  if (value >= static_cast<double>(highest_of(dtype))) {
    return highest_of(dtype);
  }
  if (value <= static_cast<double>(lowest_of(dtype))) {
    return lowest_of(dtype);
  }
  return is_not_a_number(value) ? 0 : static_cast<Index>(value);
}

/// Whether an integer type has a value whose nearest double is this one.
WEFT_INLINE bool is_value_of(double value, DType dtype) {
  const Index bits = saturated(value, dtype);
  return value == (dtype == DType::u64 ? static_cast<double>(static_cast<std::uint64_t>(bits))
                                       : static_cast<double>(bits));
}

}  // namespace weft::detail
