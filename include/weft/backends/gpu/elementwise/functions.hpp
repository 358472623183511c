// Each Function as an expression of OpenCL C, in a, b and c of type Value.
// ops/elementwise/definition.hpp has what they mean.
#pragma once

#include <weft/backends/gpu/recipe.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/ops/elementwise/function.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view function_helpers = R"(
// These keep a NaN, which the builtin fmax and fmin would drop.
#define LARGER(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
#define NUMBER(x) ((Value)(x))
// `limit` stands for an infinity times a closed gate.
#define GATED(x, gate, limit) ((gate) == 0 && fabs(x) == INFINITY ? (limit) : (x) * (gate))
// The exponent is never positive, so it cannot overflow.
#define SIGMOID(x) (((x) < 0 ? exp(-fabs(x)) : 1) / (1 + exp(-fabs(x))))
// Integer arithmetic that wraps around, where signed overflow would be undefined.
#define WRAPPED(a, op, b) ((Value)((ulong)(a) op (ulong)(b)))
// From the remainder that has the dividend's sign to the one that has the divisor's.
#define FLOORED(rest, b) ((rest) == 0 || ((rest) > 0) == ((b) > 0) ? (rest) : (rest) + (b))

// By repeated squaring. With a negative exponent it is 0, except for a base of 1 or -1.
INLINE long integer_power(long base, long exponent) {
  ulong power = exponent < 0 && base != 1 && base != -1 ? 0 : 1;
  for (ulong bits = exponent, square = base; bits != 0; bits /= 2, square *= square) {
    power *= bits % 2 == 1 ? square : 1;
  }
  return power;
}
)";

/// In the order of Function.
inline constexpr const char* real_texts[] = {
    /* abs */ "fabs(a)",
    /* neg */ "-a",
    /* floor */ "floor(a)",
    /* ceil */ "ceil(a)",
    /* sqrt */ "sqrt(a)",
    /* reciprocal */ "1 / a",
    /* exp */ "exp(a)",
    /* log */ "log(a)",
    /* log2 */ "log2(a)",
    /* sin */ "sin(a)",
    /* cos */ "cos(a)",
    /* tanh */ "tanh(a)",
    /* erf */ "erf(a)",
    /* relu */ "a < 0 ? 0 : a",
    /* leaky_relu */ "a < 0 ? a * b : a",
    /* prelu */ "a < 0 ? a * b : a",
    /* elu */ "a < 0 ? b * expm1(a) : a",
    /* gelu */ "GATED(a, erfc(a * NUMBER(-0.70710678118654752)) / 2, b)",
    /* gelu_tanh */
    "GATED(a, SIGMOID(NUMBER(1.5957691216057308) * (a + NUMBER(0.044715) * a * a * a)), b)",
    /* swish */ "GATED(a, SIGMOID(a * b), c)",
    /* sigmoid */ "SIGMOID(a)",
    /* softplus */ "(a < 0 ? 0 : a) + log1p(exp(-fabs(a)))",
    /* clamp */ "SMALLER(LARGER(a, b), c)",
    /* hard_sigmoid */ "SMALLER(LARGER(fma(a, b, c), 0), 1)",
    /* hard_swish */ "a <= -3 ? 0 : a * (a > 3 ? 1 : (a + 3) / 6)",
    /* hard_tanh */ "SMALLER(LARGER(a, b), c)",
    /* add */ "a + b",
    /* sub */ "a - b",
    /* mul */ "a * b",
    /* div */ "a / b",
    /* pow */ "pow(a, b)",
    /* minimum */ "SMALLER(a, b)",
    /* maximum */ "LARGER(a, b)",
    /* add_relu */ "LARGER(a + b, 0)",
    /* equal */ "a == b",
    /* not_equal */ "a != b",
    /* less */ "a < b",
    /* less_equal */ "a <= b",
    /* greater */ "a > b",
    /* greater_equal */ "a >= b",
    /* is_nan */ "a != a",
    /* logical_and */ "a != 0 && b != 0",
    /* logical_or */ "a != 0 || b != 0",
    /* logical_xor */ "(a != 0) != (b != 0)",
    /* logical_not */ "a == 0",
    /* where */ "a != 0 ? b : c",
    /* tan */ "tan(a)",
    /* asin */ "asin(a)",
    /* acos */ "acos(a)",
    /* atan */ "atan(a)",
    /* sinh */ "sinh(a)",
    /* cosh */ "cosh(a)",
    /* asinh */ "asinh(a)",
    /* acosh */ "acosh(a)",
    /* atanh */ "atanh(a)",
    /* expm1 */ "expm1(a)",
    /* log1p */ "log1p(a)",
    /* mish */ "GATED(a, tanh((a < 0 ? 0 : a) + log1p(exp(-fabs(a)))), b)",
    /* selu */ "c * (a < 0 ? b * expm1(a) : a)",
    /* celu */ "a < 0 ? b * expm1(a / b) : a",
    /* softsign */ "a / (1 + fabs(a))",
    /* round */ "rint(a)",
    /* sign */ "a > 0 ? 1 : a < 0 ? -1 : a",
    /* mod */ "fmod(a, b) == 0 ? copysign(NUMBER(0), b) : FLOORED(fmod(a, b), b)",
    /* fmod */ "fmod(a, b)",
    // The rest are for integers.
    /* bitwise_and */ "a & b",
    /* bitwise_or */ "a | b",
    /* bitwise_xor */ "a ^ b",
    /* bitwise_not */ "~a",
    /* shift_left */ "(ulong)b < 64 ? WRAPPED(a, <<, b) : 0",
    /* shift_right */ "(long)a >> ((ulong)b < 64 ? b : 63)",
};
static_assert(std::size(real_texts) == function_count);

inline const char* integer_text(Function function) {
  switch (function) {
    case Function::abs:
      return "abs(a)";
    case Function::neg:
      return "WRAPPED(0, -, a)";
    case Function::prelu:
      return "a < 0 ? WRAPPED(a, *, b) : a";
    case Function::add:
      return "WRAPPED(a, +, b)";
    case Function::sub:
      return "WRAPPED(a, -, b)";
    case Function::mul:
      return "WRAPPED(a, *, b)";
    case Function::add_relu:
      return "LARGER(WRAPPED(a, +, b), 0)";
    case Function::div:
      return "b == 0 ? (BY_ZERO(), 0) : b == -1 && a == LOWEST ? (TOO_LARGE(), 0) : a / b";
    case Function::pow:
      return "a == 0 && b < 0 ? (BY_ZERO(), 0) : integer_power(a, b)";
    case Function::mod:
      return "b == 0 ? (BY_ZERO(), 0) : b == -1 ? 0 : FLOORED(a % b, b)";
    case Function::fmod:
      return "b == 0 ? (BY_ZERO(), 0) : b == -1 ? 0 : a % b";
    default:
      return real_texts[static_cast<int>(function)];
  }
}

inline const char* unless_builtin(const Activation& activation) {
  return activation.is_users() ? "an Apply activation is the host's code" : nullptr;
}

/// Gives the code `activate(GIVEN, x)`, in Real.
inline void add_activation(ProgramBuilder& program, const Activation& activation) {
  const BoundFunction& function = activation.builtin();
  const bool clamps = !activation.has_function();
  program.number("ACTIVATES", !activation.is_identity());
  program.real("ACTIVATION_B", clamps ? activation.bounds().low : function.numbers[0]);
  program.real("ACTIVATION_C", clamps ? activation.bounds().high : function.numbers[1]);
  program.define("Value", {"Real"});
  program.add(function_helpers);
  program.add(R"(
INLINE Real activate(OPERANDS, Real a) {
  const Real b = ACTIVATION_B, c = ACTIVATION_C;
  return ACTIVATES ? ($) : a;
}
)",
              real_texts[static_cast<int>(clamps ? Function::clamp : function.function)]);
}

}  // namespace weft::detail::gpu
