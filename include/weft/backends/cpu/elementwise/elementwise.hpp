// The element-wise kernels. They share three layers:
//
//   routines.hpp   a Routine applies one function to contiguous elements of one type
//   program.hpp    an ElementwiseProgram runs one or more Routines over a block that fits in L1
//   tiles.hpp      a TilePlan cuts the tensors into such blocks, whatever their strides and types
//
// So a kernel here only has to choose its program, and say what it costs.
#pragma once

#include <utility>

#include <weft/backends/cpu/elementwise/tiles.hpp>
#include <weft/backends/cpu/entry.hpp>

namespace weft::detail::WEFT_TARGET {

/// A rough cost for one vector, for deciding how many threads to use.
WEFT_INLINE constexpr double cycles_for(Function function) {
  if (function == Function::pow || is_remainder(function)) {
    return 40;
  }
  const bool divides_or_approximates =
      (function >= Function::sqrt && function <= Function::erf) ||
      (function >= Function::elu && function <= Function::softplus) ||
      (function >= Function::tan && function <= Function::softsign);
  return divides_or_approximates ? 12 : 4;
}

WEFT_INLINE void plan_tiles(const Problem& problem, KernelPlan& plan, const ElementwiseLoop& loop,
                            const ElementwiseProgram& program, const Conversions& conversions,
                            double cycles) {
  plan.emplace<TilePlan>(problem, loop, program, conversions, plan.threads, cycles);
}

WEFT_NOINLINE inline void plan_one_function(const Problem& problem, KernelPlan& plan,
                                            const Expression::Step& step, const Routines& by_type,
                                            const Conversions& conversions) {
  const DType type = computing_type(problem);
  const ElementwiseProgram program{
      {&step, 1}, type, [&](Function /*function*/) { return by_type.of[static_cast<int>(type)]; }};
  plan_tiles(problem, plan, elementwise_loop(problem), program, conversions,
             cycles_for(step.function));
}

inline const char* declines_rare_integers(const Problem& problem) {
  return is_rare_integer(computing_type(problem)) || is_rare_integer(problem.output(0).dtype())
             ? "it does not take i16, u16, u32 or u64"
             : nullptr;
}

inline const char* declines_power(const Problem& problem) {
  const bool are_both_tensors = problem.input(0).present() && problem.input(1).present();
  return are_both_tensors && problem.input(0).dtype() != problem.input(1).dtype()
             ? "the base and the exponent differ in type"
             : declines_rare_integers(problem);
}

/// An approximation needs FMA, and in f64 it is the C library's.
WEFT_INLINE const char* unless_computed_alike(Function function, const Problem& problem) {
  if (!is_approximated(function) || !is_floating(computing_type(problem))) {
    return nullptr;
  }
  return computing_type(problem) == DType::f64 ? "it calls the C library" : unless_fused(problem);
}

template <Function f>
const char* unless_function_is_reproducible(const Problem& problem) {
  return unless_computed_alike(f, problem);
}

// One function, such as add or exp.

template <Function f>
void plan_function(const Problem& problem, KernelPlan& plan) {
  Conversions conversions{half_conversion};
  if constexpr (is_predicate(f) || f == Function::where) {
    conversions.bools = bool_conversion<>;
  }
  plan_one_function(problem, plan, step_of(f, problem), routines<f>, conversions);
}

template <Function f>
inline constexpr KernelName function_name = cpu_name(info_of(f).name, ".any.vector");

template <Function f>
inline constexpr Kernel function_kernels[1] = {cpu_kernel(
    function_name<f>, {.declines = f == Function::pow ? declines_power : declines_rare_integers,
                       .plan = plan_function<f>,
                       .run = run_tile_plan,
                       .data = const_cast<Routines*>(&routines<f>),
                       .unless_reproducible = unless_function_is_reproducible<f>})};

// A bias along one axis, alone or with an activation.

template <Function f>
void plan_bias(const Problem& problem, KernelPlan& plan) {
  const DType type = computing_type(problem);
  const ElementwiseProgram program{
      bias_steps<f>, type, [&](Function step) {
        return (step == f ? routines<f> : routines<Function::add>).of[static_cast<int>(type)];
      }};
  plan_tiles(problem, plan, elementwise_loop(problem, problem.attributes<BiasAttributes>().axis),
             program, {half_conversion}, cycles_for(f));
}

template <Function f>
inline constexpr KernelName bias_name = cpu_name(bias_operator_name(f), ".any.vector");

template <Function f>
inline constexpr Kernel biased_kernels[1] = {
    cpu_kernel(bias_name<f>, {.declines = declines_rare_integers,
                              .plan = plan_bias<f>,
                              .run = run_tile_plan,
                              .unless_reproducible = unless_function_is_reproducible<f>})};

// A change of element type. The conversion is the whole program, so the tiles convert nothing.

template <class... From>
void plan_cast(const Problem& problem, KernelPlan& plan) {
  const int to = static_cast<int>(problem.output(0).dtype());
  Routine routine = nullptr;
  // Finds x's type among `From`.
  ((routine = dtype_of<From> == problem.input(0).dtype() ? conversions_from<From>.of[to] : routine),
   ...);
  constexpr double cycles_per_vector = 2;
  plan_tiles(problem, plan, elementwise_loop(problem), ElementwiseProgram{routine}, {},
             cycles_per_vector);
}

inline constexpr KernelName cast_name = cpu_name("cast.any.vector");

/// A template, like evaluate_kernels, so that only programs that use it compile its routines.
template <class Float = float>
inline constexpr Kernel cast_kernels[1] = {
    exact_kernel(cast_name, {.declines = declines_rare_integers,
                             .plan = plan_cast<Float, double, Float16, BFloat16, std::int8_t,
                                               std::uint8_t, std::int32_t, std::int64_t, bool>,
                             .run = run_tile_plan})};

// An Expression of several functions, which are not known until run time.

template <int... F>
WEFT_INLINE Routine routine_for_reals(Function function, DType type,
                                      std::integer_sequence<int, F...> /*functions*/) {
  static constexpr Routine floats[] = {real_routine<static_cast<Function>(F), float>()...};
  static constexpr Routine doubles[] = {real_routine<static_cast<Function>(F), double>()...};
  return (type == DType::f32 ? floats : doubles)[static_cast<int>(function)];
}

template <int Functions>
void plan_expression(const Problem& problem, KernelPlan& plan) {
  const std::span<const Expression::Step> steps = problem.attributes<Expression>().steps();
  const DType type = computing_type(problem);
  double cycles = 0;
  ElementwiseProgram program{steps, type, [&](Function function) {
                               cycles += cycles_for(function);
                               return routine_for_reals(
                                   function, type, std::make_integer_sequence<int, Functions>{});
                             }};
  if (type == DType::f32) {
    program.fuse_chains(steps);
  }
  plan_tiles(problem, plan, elementwise_loop(problem), program,
             {half_conversion, bool_conversion<>}, cycles);
}

inline const char* unless_expression_is_reproducible(const Problem& problem) {
  for (const Expression::Step& step : problem.attributes<Expression>().steps()) {
    if (const char* reason = unless_computed_alike(step.function, problem)) {
      return reason;
    }
  }
  return nullptr;
}

inline constexpr KernelName evaluate_name = cpu_name("evaluate.any.vector");

template <int Functions = function_count>
inline constexpr Kernel evaluate_kernels[1] = {
    cpu_kernel(evaluate_name, {.plan = plan_expression<Functions>,
                               .run = run_tile_plan,
                               .unless_reproducible = unless_expression_is_reproducible})};

}  // namespace weft::detail::WEFT_TARGET
