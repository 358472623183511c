// Random problems for the element-wise operators, in every type.
#pragma once

#include <cmath>
#include <string_view>
#include <utility>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline void tolerate_maths(Sample& s, weft::DType type) {
  s.tolerance = {.atol = type == weft::DType::f64 ? 0x1p-50 : 0x1p-21, .rtol = error_of(type, 6)};
}

inline void function_sample(Sample& s, weft::Function function) {
  using enum weft::Function;
  const weft::detail::FunctionInfo& info = weft::detail::info_of(function);
  const weft::DType type = some_type(s, info.domain);
  const weft::Shape shape = some_shape(s);
  const int first = function == where ? 1 : 0;
  const Index whole = s.random.between(first, info.arity() - 1);
  const bool divides = !is_floating(type) && weft::detail::can_fault(function);
  weft::FunctionAttributes attributes;
  for (int i = 0; i < info.arity(); ++i) {
    const weft::DType own = i < first ? weft::DType::boolean : type;
    const auto next = [&] {
      return divides && i == 1 ? static_cast<double>(s.random.between(1, 9))
                               : some_value(s, own, true);
    };
    if (i == whole || i < first || !s.random.one_in(4)) {
      s.add_values({own, i == whole || s.random.one_in(3) ? shape : s.shrunk(shape)}, next);
    } else {
      s.inputs.emplace_back();
      attributes.numbers[i] =
          info.has_default(i) && s.random.one_in(2) ? std::optional<double>{} : next();
    }
  }
  s.attributes = attributes;
  s.add_inferred_output();
  // simd/maths.cpp holds these to their own bounds. Here the second operand varies too.
  const bool is_inexact = function == pow || function == hard_sigmoid || function == hard_swish ||
                          (function >= exp && function <= erf) ||
                          (function >= elu && function <= softplus) ||
                          (function >= tan && function <= softsign);
  if (is_inexact && is_floating(type)) {
    tolerate_maths(s, type);
  }
}

/// With a negative alpha, the error grows with x / alpha, as the docs say. So that is kept within
/// 8, where the usual tolerance covers it.
inline void celu_sample(Sample& s) {
  const weft::DType type = some_type(s, Domain::reals);
  const bool grows = s.random.one_in(4);
  const weft::Shape shape = some_shape(s);
  add_some_input(s, type, shape);
  s.add_values({type, s.shrunk(shape)}, [&] {
    const double size = std::abs(some_value(s, type, !grows));
    return grows ? -1 - size : size;
  });
  s.add_inferred_output();
  tolerate_maths(s, type);
}

inline void bias_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  const bool is_gelu = s.contract->name == std::string_view{"bias_gelu"};
  const weft::DType type = some_type(s, is_gelu ? Domain::reals : Domain::numbers);
  if (is_gelu) {
    tolerate_maths(s, type);
  }
  add_some_input(s, type, shape);
  add_some_input(s, type, {shape[axis]});
  s.attributes = weft::BiasAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
  s.add_inferred_output();
}

inline void cast_sample(Sample& s) {
  const auto from = static_cast<weft::DType>(1 + s.seed % type_count);
  s.add_values({from, some_shape(s)}, [&] {
    const double value = some_value(s, from, true);
    return is_floating(from) && s.random.one_in(2)
               ? std::ldexp(value, static_cast<int>(s.random.between(-30, 70)))
               : value;
  });
  s.attributes =
      weft::CastAttributes{static_cast<weft::DType>(1 + s.seed / type_count % type_count)};
  s.add_inferred_output();
}

inline void late_cast_sample(Sample& s) {
  add_any_input(s);
  add_some_input(s, some_type(s, Domain::any), {2});
  s.add_inferred_output();
}

inline void bit_cast_sample(Sample& s) {
  using enum weft::DType;
  const std::pair<weft::DType, weft::DType> pairs[] = {
      {i8, u8}, {f16, i16}, {f32, u32}, {f64, i64}};
  const auto [from, to] = pairs[s.seed % 4];
  add_some_input(s, from, some_shape(s));
  s.attributes = weft::CastAttributes{to};
  s.add_inferred_output();
}

/// Of exact functions, so that the kernels' results must be the reference's.
inline void evaluate_sample(Sample& s) {
  using enum weft::Function;
  const weft::Function functions[] = {add, sub, mul, div,   minimum, maximum, relu, neg,
                                      abs, add, mul, floor, clamp,   where,   less, logical_xor};
  const auto inputs = static_cast<int>(s.random.between(1, s.random.one_in(4) ? 8 : 3));
  weft::Expression expression;
  const auto steps = static_cast<int>(s.random.between(1, s.random.one_in(4) ? 14 : 5));
  for (int i = 0; i < steps; ++i) {
    weft::Expression::Step step{functions[s.random.between(0, std::ssize(functions) - 1)]};
    for (int operand = 0; operand < weft::detail::info_of(step.function).arity(); ++operand) {
      const Index kind = s.random.between(i == 0 ? 4 : 0, 7);
      step.operands[operand] =
          i == 0 && operand == 0 ? weft::Term::input(inputs - 1)
          : kind < 4
              ? weft::Term::result(kind < 3 ? i - 1 : static_cast<int>(s.random.between(0, i - 1)))
          : kind < 7 ? weft::Term::input(static_cast<int>(s.random.between(0, inputs - 1)))
                     : weft::Term{0.3};
    }
    expression.append(step);
  }
  const weft::DType type = some_type(s, Domain::reals);
  const weft::Shape shape = some_shape(s);
  for (int i = 0; i < inputs; ++i) {
    const bool is_bool = i > 0 && s.random.one_in(8);
    add_some_input(s, is_bool ? weft::DType::boolean : type,
                   i == 0 || s.random.one_in(2) ? shape : s.shrunk(shape));
  }
  s.attributes = expression;
  s.add_inferred_output();
}

/// The functions share their loops, so one of them, add, has many samples and the only large ones.
inline std::vector<SampleMaker> function_makers() {
  std::vector<SampleMaker> makers;
  for (int i = 0; i < weft::detail::function_count; ++i) {
    const auto function = static_cast<weft::Function>(i);
    const bool is_add = function == weft::Function::add;
    makers.push_back({.op = weft::detail::info_of(function).name,
                      .make =
                          [function](Sample& s) {
                            function == weft::Function::celu ? celu_sample(s)
                                                             : function_sample(s, function);
                          },
                      .small = is_add ? 400U : 60U,
                      .large = is_add ? 6U : 0U});
  }
  return makers;
}

inline const bool function_samples = register_samples(function_makers());

inline const bool elementwise_samples = register_samples({
    {.op = "bias_add", .make = bias_sample, .small = 150, .large = 3},
    {.op = "bias_relu", .make = bias_sample, .small = 150, .large = 3},
    {.op = "bias_gelu", .make = bias_sample, .small = 150, .large = 3},
    {.op = "cast", .make = cast_sample, .small = 3 * type_count * type_count, .large = 3},
    {.op = "late_cast", .make = late_cast_sample, .small = 20, .large = 0},
    {.op = "bit_cast", .make = bit_cast_sample, .small = 20, .large = 0},
    {.op = "evaluate", .make = evaluate_sample, .small = 400, .large = 3},
});
