// The element-wise operators as one plain loop over the definitions.
#pragma once

#include <array>
#include <utility>

#include <weft/core/values.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/elementwise/in_fp32.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

/// Each is null if the function does not take such numbers.
struct Definition {
  double (*real)(double, double, double) = nullptr;
  Index (*integer)(Index, Index, Index) = nullptr;
  std::uint64_t (*u64)(std::uint64_t, std::uint64_t, std::uint64_t) = nullptr;
  // For Precision::reproducible. The second is null for a remainder, which is exact.
  double (*portable)(double, double, double) = nullptr;
  Routine in_fp32 = nullptr;
};

template <Function function>
constexpr Definition make_definition() {
  Definition definition;
  if constexpr (info_of(function).domain != Domain::integers) {
    definition.real = define<function, double>;
    definition.portable = define<function, double>;
    if constexpr (is_approximated(function)) {
      definition.portable = define_portably<function>;
    }
    if constexpr (!is_remainder(function)) {
      definition.in_fp32 = lane_routine<function>;
    }
  }
  if constexpr (info_of(function).domain != Domain::reals) {
    definition.integer = define<function, Index>;
    definition.u64 = define<function, std::uint64_t>;
  }
  return definition;
}

template <Function function>
inline constexpr Definition definition_of = make_definition<function>();

/// One function of integers of a type. `b_type` is another only for an exponent.
inline Index apply_to_integers(Function function, const Definition& definition, DType type,
                               DType b_type, std::array<Index, 3> operands) {
  auto& [a, b, c] = operands;
  if (function == Function::add_relu) {  // Its sum wraps in its own type.
    a = wrapped(define<Function::add>(a, std::exchange(b, 0), Index{}), type);
  }
  if (function == Function::pow && type == DType::u64 && b_type != type && b < 0) {
    return a == 1 ? 1 : 0;  // No u64 is -1.
  }
  return b_type == DType::u64 ? static_cast<Index>(definition.u64(a, b, c))
                              : definition.integer(a, b, c);
}

inline double apply_to_reals(const Definition& definition, bool is_reproducible, DType type,
                             std::array<double, 3> x) {
  if (is_reproducible && type == DType::f32 && definition.in_fp32 != nullptr) {
    float floats[] = {static_cast<float>(x[0]), static_cast<float>(x[1]), static_cast<float>(x[2])};
    const Elements in[] = {{floats, true}, {floats + 1, true}, {floats + 2, true}};
    definition.in_fp32(in, floats, 1);
    return floats[0];
  }
  return (is_reproducible ? definition.portable : definition.real)(x[0], x[1], x[2]);
}

/// Each step's result is rounded to the computing type. `definitions(function)` is a Definition.
template <class Definitions>
RunStatus run_steps(const Call& call, const ElementwiseLoop& loop,
                    std::span<const Expression::Step> steps,
                    const Definitions& definitions) noexcept {
  const DType type = computing_type(call);
  bool all_integers = true;
  for (const Operand& input : call.inputs) {
    all_integers = all_integers && !is_floating(input.desc.dtype());
  }
  const auto rounded = [&](double x) { return type == DType::f32 ? static_cast<float>(x) : x; };
  const Operand& y = call.outputs[0];

  for (Index element = 0; element < loop.count(); ++element) {
    const auto at = loop.at(element);
    double results[Expression::max_steps];
    const auto real = [&](const Term& term) {
      if (term.kind == Term::Kind::input) {
        return value_at(call.input(term.index).dtype(), call.inputs[term.index].data,
                        at[term.index]);
      }
      return term.kind == Term::Kind::result ? results[term.index] : rounded(term.number);
    };
    const auto integer = [&](const Term& term) {
      return term.kind == Term::Kind::input
                 ? integer_at(call.input(term.index).dtype(), call.inputs[term.index].data,
                              at[term.index])
                 : saturated(term.number, type);
    };

    if (all_integers) {  // Which have a single step.
      const auto& [function, x] = steps[0];
      const DType b_type = x[1].kind == Term::Kind::input ? call.input(x[1].index).dtype() : type;
      if (const char* fault = fault_of(function, b_type, integer(x[0]), integer(x[1]))) {
        return {fault};
      }
      set_integer_at(y.desc.dtype(), y.data, at[output_place],
                     apply_to_integers(function, definitions(function), type, b_type,
                                       {integer(x[0]), integer(x[1]), integer(x[2])}));
      continue;
    }
    double result = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const auto& [function, x] = steps[i];
      result = results[i] = rounded(apply_to_reals(definitions(function), call.is_reproducible(),
                                                   type, {real(x[0]), real(x[1]), real(x[2])}));
    }
    if (is_floating(y.desc.dtype())) {
      set_value_at(y.desc.dtype(), y.data, at[output_place], result);
    } else {
      set_integer_at(y.desc.dtype(), y.data, at[output_place], saturated(result, y.desc.dtype()));
    }
  }
  return {};
}

/// So that one copy of the loop serves every single function.
struct OneDefinition {
  Definition definition;

  Definition operator()(Function /*function*/) const { return definition; }
};

WEFT_NOINLINE inline RunStatus run_function(const Call& call, Function function,
                                            const Definition& definition) noexcept {
  const Expression::Step step = step_of(function, call);
  return run_steps(call, elementwise_loop(call), {&step, 1}, OneDefinition{definition});
}

template <Function function>
RunStatus run_bias(const Call& call) noexcept {
  return run_steps(call, elementwise_loop(call, call.attributes<BiasAttributes>().axis),
                   bias_steps<function>, [](Function step) {
                     return step == function ? definition_of<function>
                                             : definition_of<Function::add>;
                   });
}

inline RunStatus run_cast(const Call& call) noexcept {
  const ElementwiseLoop loop = elementwise_loop(call);
  const Operand& x = call.inputs[0];
  const DType to = call.output(0).dtype();
  void* y = call.outputs[0].data;
  for (Index element = 0; element < loop.count(); ++element) {
    const auto at = loop.at(element);
    const double value = value_at(x.desc.dtype(), x.data, at[0]);
    if (to == DType::boolean) {
      set_integer_at(to, y, at[output_place], value != 0 ? 1 : 0);
    } else if (x.desc.dtype() == DType::u64 && is_floating(to)) {
      // By way of a double, FP32 would be rounded twice.
      const auto single = static_cast<float>(call.input_data<std::uint64_t>(0)[at[0]]);
      set_value_at(to, y, at[output_place], to == DType::f32 ? single : value);
    } else if (!is_floating(x.desc.dtype())) {
      set_integer_at(to, y, at[output_place], integer_at(x.desc.dtype(), x.data, at[0]));
    } else if (is_floating(to)) {
      set_value_at(to, y, at[output_place], value);
    } else {
      set_integer_at(to, y, at[output_place], saturated(value, to));
    }
  }
  return {};
}

template <int... I>
RunStatus run_expression(const Call& call,
                         std::integer_sequence<int, I...> /*functions*/) noexcept {
  static constexpr Definition all[] = {definition_of<static_cast<Function>(I)>...};
  return run_steps(call, elementwise_loop(call), call.attributes<Expression>().steps(),
                   [](Function function) { return all[static_cast<int>(function)]; });
}

template <Function f>
inline constexpr KernelName function_name{info_of(f).name, ".any.reference"};

template <Function f>
inline constexpr Kernel function{
    .name = function_name<f>.text,
    .backend = "reference",
    .run = [](const Call& call) noexcept { return run_function(call, f, definition_of<f>); },
};

template <Function f>
inline constexpr Kernel biased{
    .name = f == Function::add    ? "bias_add.any.reference"
            : f == Function::gelu ? "bias_gelu.any.reference"
                                  : "bias_relu.any.reference",
    .backend = "reference",
    .run = run_bias<f>,
};

inline constexpr Kernel cast{.name = "cast.any.reference", .backend = "reference", .run = run_cast};

template <int Functions = function_count>
inline constexpr Kernel evaluate{
    .name = "evaluate.any.reference",
    .backend = "reference",
    .run =
        [](const Call& call) noexcept {
          return run_expression(call, std::make_integer_sequence<int, Functions>{});
        },
};

}  // namespace weft::detail::reference
