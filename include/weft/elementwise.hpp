// Maths, activations, arithmetic, comparisons and casts, element by element and with broadcasting.
// ops/elementwise/elementwise.hpp has the exact meaning. A program compiles only the functions that
// it calls. weft/maths.hpp has the less common ones.
#pragma once

#include <concepts>
#include <type_traits>

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/elementwise/elementwise_reference.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/elementwise/elementwise.hpp>
#endif

namespace weft {
namespace detail {

/// The operands of a call, which are tensors and numbers, and then its output.
class FunctionCall {
 public:
  template <class Argument>
  void take(Argument& argument, bool is_output) {
    if constexpr (TensorLike<Argument>) {
      (is_output ? output_[0] : inputs_[count_]) = InputView{argument};
    } else {
      attributes_.numbers[count_] = static_cast<double>(argument);
      if constexpr (std::is_integral_v<Argument>) {
        elements_[count_] = static_cast<Index>(argument);
        is_i64_[count_] = std::is_signed_v<Argument> || elements_[count_] >= 0;
        is_u64_[count_] = !std::is_signed_v<Argument> || elements_[count_] >= 0;
      }
    }
    ++count_;
  }

  WEFT_ON_DEMAND
  WEFT_NOINLINE void run(const Context& context, const Operator& op, Function function) {
    const Problem problem{{inputs_, parameter_count(op.contract->inputs)}, output_};
    const DType result = output_[0].desc.dtype();
    // With only numbers to choose from, the output gives the type.
    if (function == Function::where && attributes_.numbers[1] && attributes_.numbers[2] &&
        result != DType::none) {
      if (is_floating(result)) {
        set_value_at(result, &elements_[1], 0, *attributes_.numbers[1]);
      } else {
        set_integer_at(result, &elements_[1], 0,
                       is_i64_[1] || is_exact(1, result)
                           ? elements_[1]
                           : saturated(*attributes_.numbers[1], result));
      }
      pass_as_tensor(1, result);
    }
    // A double does not hold every 64-bit integer.
    for (int i = 0; i < 3; ++i) {
      if (const DType type = computing_type(problem); is_exact(i, type)) {
        pass_as_tensor(i, type);
      }
    }
    call_once(context, op, &attributes_, problem.inputs, output_);
  }

 private:
  [[nodiscard]] bool is_exact(int i, DType type) const {
    return type == DType::u64 ? is_u64_[i] : type == DType::i64 && is_i64_[i];
  }

  void pass_as_tensor(int i, DType type) {
    inputs_[i] = InputView{&elements_[i], TensorDesc{type, Shape{}}};
  }

  FunctionAttributes attributes_;
  Operand inputs_[3];
  Operand output_[1];
  Index elements_[3] = {};
  bool is_i64_[3] = {};  // Whether a number is an integer, and one of that type.
  bool is_u64_[3] = {};
  int count_ = 0;
};

/// Keeps these calls apart from <cmath>'s functions of the same names.
template <class... Arguments>
concept HasTensor = (TensorLike<Arguments> || ...);

template <Function function, class First, class... Rest>
void call_function(const Operator& op, First& first, Rest&... rest) {
  if constexpr (std::is_convertible_v<First&, const Context&>) {
    constexpr int operands = static_cast<int>(sizeof...(Rest)) - 1;
    constexpr FunctionInfo info = info_of(function);
    static_assert(operands == info.arity() ||
                      (operands > 0 && operands < info.arity() && info.has_default(operands)),
                  "pass this function's operands, and then its output");
    using Last = decltype((std::type_identity<Rest>{}, ...));
    static_assert(std::is_convertible_v<typename Last::type&, OutputView>,
                  "the output must be a tensor that can be written");
    FunctionCall call;
    int left = operands;
    (call.take(rest, left-- == 0), ...);
    call.run(first, op, function);
  } else {
    const Context context;
    call_function<function>(op, context, first, rest...);
  }
}

}  // namespace detail

inline namespace WEFT_FRONT {

template <Function member>
Operator function_operator() {
  return WEFT_FAMILY_OPERATOR(function, member);
}

// NAME([context,] operands..., output) and NAME_operator(). An operand is a tensor or a number.
#define WEFT_FUNCTION(name)                                                       \
  template <Function function = Function::name>                                   \
  Operator name##_operator() {                                                    \
    return function_operator<function>();                                         \
  }                                                                               \
  template <Function function = Function::name, class... Arguments>               \
    requires detail::HasTensor<Arguments...>                                      \
  void name(Arguments&&... arguments) {                                           \
    detail::call_function<function>(function_operator<function>(), arguments...); \
  }

WEFT_FUNCTION(abs)
WEFT_FUNCTION(neg)
WEFT_FUNCTION(floor)
WEFT_FUNCTION(ceil)
WEFT_FUNCTION(sqrt)
WEFT_FUNCTION(reciprocal)
WEFT_FUNCTION(exp)
WEFT_FUNCTION(log)
WEFT_FUNCTION(log2)
WEFT_FUNCTION(sin)
WEFT_FUNCTION(cos)
WEFT_FUNCTION(tanh)
WEFT_FUNCTION(erf)
WEFT_FUNCTION(relu)
WEFT_FUNCTION(leaky_relu)
WEFT_FUNCTION(prelu)
WEFT_FUNCTION(elu)
WEFT_FUNCTION(gelu)
WEFT_FUNCTION(gelu_tanh)
WEFT_FUNCTION(swish)
WEFT_FUNCTION(sigmoid)
WEFT_FUNCTION(softplus)
WEFT_FUNCTION(clamp)
WEFT_FUNCTION(hard_sigmoid)
WEFT_FUNCTION(hard_swish)
WEFT_FUNCTION(hard_tanh)
WEFT_FUNCTION(add)
WEFT_FUNCTION(sub)
WEFT_FUNCTION(mul)
WEFT_FUNCTION(div)
WEFT_FUNCTION(pow)
WEFT_FUNCTION(minimum)
WEFT_FUNCTION(maximum)
WEFT_FUNCTION(add_relu)
WEFT_FUNCTION(equal)
WEFT_FUNCTION(not_equal)
WEFT_FUNCTION(less)
WEFT_FUNCTION(less_equal)
WEFT_FUNCTION(greater)
WEFT_FUNCTION(greater_equal)
WEFT_FUNCTION(is_nan)
WEFT_FUNCTION(logical_and)
WEFT_FUNCTION(logical_or)
WEFT_FUNCTION(logical_xor)
WEFT_FUNCTION(logical_not)
WEFT_FUNCTION(where)

template <Function function = Function::add>
Operator bias_add_operator() {
  return WEFT_FAMILY_OPERATOR(biased, function);
}

template <Function function = Function::add_relu>
Operator bias_relu_operator() {
  return bias_add_operator<function>();
}

template <Function function = Function::add>
void bias_add(const Context& context, const InputView& x, const InputView& bias,
              const OutputView& y, const BiasAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, bias};
  detail::Operand outputs[] = {y};
  detail::call_once(context, bias_add_operator<function>(), &attributes, inputs, outputs);
}

template <Function function = Function::add>
void bias_add(const InputView& x, const InputView& bias, const OutputView& y,
              const BiasAttributes& attributes = {}) {
  bias_add<function>(Context{}, x, bias, y, attributes);
}

template <Function function = Function::add_relu>
void bias_relu(const Context& context, const InputView& x, const InputView& bias,
               const OutputView& y, const BiasAttributes& attributes = {}) {
  bias_add<function>(context, x, bias, y, attributes);
}

template <Function function = Function::add_relu>
void bias_relu(const InputView& x, const InputView& bias, const OutputView& y,
               const BiasAttributes& attributes = {}) {
  bias_add<function>(Context{}, x, bias, y, attributes);
}

template <Function function = Function::gelu>
Operator bias_gelu_operator() {
  return bias_add_operator<function>();
}

template <Function function = Function::gelu>
void bias_gelu(const Context& context, const InputView& x, const InputView& bias,
               const OutputView& y, const BiasAttributes& attributes = {}) {
  bias_add<function>(context, x, bias, y, attributes);
}

template <Function function = Function::gelu>
void bias_gelu(const InputView& x, const InputView& bias, const OutputView& y,
               const BiasAttributes& attributes = {}) {
  bias_add<function>(Context{}, x, bias, y, attributes);
}

template <class Float = float>
Operator cast_operator() {
  return WEFT_BUILTIN_OPERATOR(cast, <Float>);
}

/// To y's element type.
template <class Float = float>
void cast(const Context& context, const InputView& x, const OutputView& y) {
  const CastAttributes attributes{y.desc().dtype()};
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, cast_operator<Float>(), &attributes, inputs, outputs);
}

template <class Float = float>
void cast(const InputView& x, const OutputView& y) {
  cast<Float>(Context{}, x, y);
}

}  // namespace WEFT_FRONT
}  // namespace weft
