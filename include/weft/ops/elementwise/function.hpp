// The functions that are applied element by element: their names, operands and element types.
// ops/elementwise/definition.hpp says what each computes.
#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>

#include <weft/core/dtype.hpp>

namespace weft {

/// Each is an operator of the same name. All but those on bits can be a step of an Expression.
enum class Function : std::uint8_t {
  // clang-format off
  abs, neg, floor, ceil, sqrt, reciprocal, exp, log, log2, sin, cos, tanh, erf,
  relu, leaky_relu, prelu, elu, gelu, gelu_tanh, swish, sigmoid, softplus,
  clamp, hard_sigmoid, hard_swish, hard_tanh,
  add, sub, mul, div, pow, minimum, maximum, add_relu,
  equal, not_equal, less, less_equal, greater, greater_equal, is_nan,
  logical_and, logical_or, logical_xor, logical_not, where,
  // weft/maths.hpp has the calls for these.
  tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh, expm1, log1p, mish, selu, celu,
  softsign, round, sign, mod, fmod,
  bitwise_and, bitwise_or, bitwise_xor, bitwise_not, shift_left, shift_right,
  // clang-format on
};

namespace detail {

enum class Domain : std::uint8_t { reals, numbers, truths, any, integers };

WEFT_INLINE constexpr bool is_in(Domain domain, DType dtype) {
  if (domain == Domain::reals) {
    return is_floating(dtype);
  }
  if (domain == Domain::integers) {
    return !is_floating(dtype) && dtype != DType::boolean;
  }
  return domain == Domain::any || (domain == Domain::truths) == (dtype == DType::boolean);
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order suits the table below
struct FunctionInfo {
  const char* name;
  const char* node;  ///< ONNX's name, unless it has none or a composition stands for that.
  Domain domain;
  const char* operands[3] = {"x"};
  double defaults[3] = {NAN, NAN, NAN};  ///< NaN where an operand is required.
  /// For x times a gate: which operand is the result where that is an infinity times 0. A caller
  /// gets 0 there, and a graph that writes the product out gets NaN.
  int limit_operand = -1;

  [[nodiscard]] WEFT_INLINE constexpr int arity() const {
    return operands[2] != nullptr ? 3 : operands[1] != nullptr ? 2 : 1;
  }
  [[nodiscard]] WEFT_INLINE constexpr bool has_default(int operand) const {
    return __builtin_isnan(defaults[operand]) == 0;
  }
};

/// In the order of Function.
inline constexpr FunctionInfo function_table[] = {
    {"abs", "Abs", Domain::numbers},
    {"neg", "Neg", Domain::numbers},
    {"floor", "Floor", Domain::reals},
    {"ceil", "Ceil", Domain::reals},
    {"sqrt", "Sqrt", Domain::reals},
    {"reciprocal", "Reciprocal", Domain::reals},
    {"exp", "Exp", Domain::reals},
    {"log", "Log", Domain::reals},
    {"log2", nullptr, Domain::reals},
    {"sin", "Sin", Domain::reals},
    {"cos", "Cos", Domain::reals},
    {"tanh", "Tanh", Domain::reals},
    {"erf", "Erf", Domain::reals},
    {"relu", "Relu", Domain::numbers},
    {"leaky_relu", "LeakyRelu", Domain::reals, {"x", "alpha"}, {NAN, 0.01}},
    {"prelu", "PRelu", Domain::numbers, {"x", "slope"}},
    {"elu", "Elu", Domain::reals, {"x", "alpha"}, {NAN, 1}},
    {"gelu", nullptr, Domain::reals, {"x", "limit"}, {NAN, 0}, 1},
    {"gelu_tanh", nullptr, Domain::reals, {"x", "limit"}, {NAN, 0}, 1},
    {"swish", "Swish", Domain::reals, {"x", "alpha", "limit"}, {NAN, 1, 0}, 2},
    {"sigmoid", "Sigmoid", Domain::reals},
    {"softplus", "Softplus", Domain::reals},
    {"clamp", "Clip", Domain::numbers, {"x", "low", "high"}, {NAN, -HUGE_VAL, HUGE_VAL}},
    {"hard_sigmoid", "HardSigmoid", Domain::reals, {"x", "alpha", "beta"}, {NAN, 0.2, 0.5}},
    {"hard_swish", "HardSwish", Domain::reals},
    {"hard_tanh", nullptr, Domain::reals, {"x", "low", "high"}, {NAN, -1, 1}},
    {"add", "Add", Domain::numbers, {"a", "b"}},
    {"sub", "Sub", Domain::numbers, {"a", "b"}},
    {"mul", "Mul", Domain::numbers, {"a", "b"}},
    {"div", "Div", Domain::numbers, {"a", "b"}},
    {"pow", "Pow", Domain::numbers, {"base", "exponent"}},
    {"minimum", nullptr, Domain::numbers, {"a", "b"}},
    {"maximum", nullptr, Domain::numbers, {"a", "b"}},
    {"add_relu", nullptr, Domain::numbers, {"a", "b"}},
    {"equal", "Equal", Domain::any, {"a", "b"}},
    {"not_equal", nullptr, Domain::any, {"a", "b"}},
    {"less", "Less", Domain::numbers, {"a", "b"}},
    {"less_equal", "LessOrEqual", Domain::numbers, {"a", "b"}},
    {"greater", "Greater", Domain::numbers, {"a", "b"}},
    {"greater_equal", "GreaterOrEqual", Domain::numbers, {"a", "b"}},
    {"is_nan", "IsNaN", Domain::reals},
    {"logical_and", "And", Domain::truths, {"a", "b"}},
    {"logical_or", "Or", Domain::truths, {"a", "b"}},
    {"logical_xor", "Xor", Domain::truths, {"a", "b"}},
    {"logical_not", "Not", Domain::truths},
    {"where", "Where", Domain::any, {"condition", "a", "b"}},
    {"tan", "Tan", Domain::reals},
    {"asin", "Asin", Domain::reals},
    {"acos", "Acos", Domain::reals},
    {"atan", "Atan", Domain::reals},
    {"sinh", "Sinh", Domain::reals},
    {"cosh", "Cosh", Domain::reals},
    {"asinh", "Asinh", Domain::reals},
    {"acosh", "Acosh", Domain::reals},
    {"atanh", "Atanh", Domain::reals},
    {"expm1", "Expm1", Domain::reals},
    {"log1p", "Log1p", Domain::reals},
    {"mish", "Mish", Domain::reals, {"x", "limit"}, {NAN, 0}, 1},
    {"selu", "Selu", Domain::reals, {"x", "alpha", "gamma"}, {NAN, 1.67326319F, 1.05070102F}},
    {"celu", "Celu", Domain::reals, {"x", "alpha"}, {NAN, 1}},
    {"softsign", "Softsign", Domain::reals},
    {"round", "Round", Domain::reals},
    {"sign", "Sign", Domain::numbers},
    {"mod", nullptr, Domain::numbers, {"a", "b"}},
    {"fmod", nullptr, Domain::numbers, {"a", "b"}},
    {"bitwise_and", "BitwiseAnd", Domain::integers, {"a", "b"}},
    {"bitwise_or", "BitwiseOr", Domain::integers, {"a", "b"}},
    {"bitwise_xor", "BitwiseXor", Domain::integers, {"a", "b"}},
    {"bitwise_not", "BitwiseNot", Domain::integers},
    {"shift_left", nullptr, Domain::integers, {"x", "places"}},
    {"shift_right", nullptr, Domain::integers, {"x", "places"}},
};

inline constexpr int function_count = static_cast<int>(std::size(function_table));
static_assert(function_count == static_cast<int>(Function::shift_right) + 1);

WEFT_INLINE constexpr const FunctionInfo& info_of(Function function) {
  return function_table[static_cast<int>(function)];
}

/// Whether its result is true or false.
WEFT_INLINE constexpr bool is_predicate(Function function) {
  return function >= Function::equal && function <= Function::logical_not;
}

WEFT_INLINE constexpr bool is_remainder(Function function) {
  return function == Function::mod || function == Function::fmod;
}

/// Whether its bits depend on the method. FP32's has multiply-adds, and f64 has the C library's.
WEFT_INLINE constexpr bool is_approximated(Function function) {
  using F = Function;
  return (function >= F::exp && function <= F::erf) ||
         (function >= F::elu && function <= F::softplus) || function == F::hard_sigmoid ||
         function == F::pow || (function >= F::tan && function <= F::celu);
}

/// Whether some pairs of integers have no result.
WEFT_INLINE constexpr bool can_fault(Function function) {
  return function == Function::div || function == Function::pow || is_remainder(function);
}

}  // namespace detail
}  // namespace weft
