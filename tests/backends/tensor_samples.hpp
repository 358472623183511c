// Random problems for the element-wise operators, the reductions and the copies, in every type.
#pragma once

#include <algorithm>
#include <cmath>

#include "sample.hpp"

using weft::detail::Domain;

/// FP32 in half the small samples that may have it, and in every large one.
inline weft::DType some_type(Sample& s, Domain domain) {
  const bool is_float = domain != Domain::truths && (s.large || s.random.one_in(2));
  auto type = is_float ? weft::DType::f32 : weft::DType::none;
  while (type == weft::DType::none || !is_in(domain, type)) {
    type = static_cast<weft::DType>(s.random.between(1, 9));
  }
  return type;
}

/// One place of a type: the most by which two roundings of nearly the same value differ.
inline double last_place(weft::DType type) {
  using enum weft::DType;
  return type == f16    ? 0x1p-10
         : type == bf16 ? 0x1p-7
         : type == f32  ? 0x1p-23
         : type == f64  ? 0x1p-52
                        : 0;
}

/// `places` of the type that is computed in, and for a half type one of its own as well.
inline double error_of(weft::DType type, double places) {
  return size_of(type) == 2 ? places * 0x1p-23 + last_place(type) : places * last_place(type);
}

/// Reals in [-8, 8] and now and then a special one. Integers are small, or take their whole range.
inline double some_value(Sample& s, weft::DType type, bool specials) {
  if (is_floating(type)) {
    const double special[] = {NAN, HUGE_VAL, -HUGE_VAL, 0, -0.0, 1};
    return specials && s.random.one_in(40) ? special[s.random.between(0, 5)]
           : s.integers                    ? static_cast<double>(s.random.between(-3, 3))
                                           : 8 * s.random.real();
  }
  const Index most = s.integers ? 3 : Index{1} << 61;
  return static_cast<double>(s.random.between(std::max(-most, weft::detail::lowest_of(type)),
                                              std::min(most, weft::detail::highest_of(type))));
}

inline void add_some_input(Sample& s, weft::DType type, const weft::Shape& shape,
                           bool specials = true) {
  s.add_values({type, shape}, [&] { return some_value(s, type, specials); });
}

/// Up to four axes, of which one may be long. A large one has enough elements for a few threads.
inline weft::Shape some_shape(Sample& s) {
  if (s.large) {
    const weft::Shape shapes[] = {{67, 4111}, {90'001, 3}, {3, 167, 541}};
    return shapes[s.random.between(0, 2)];
  }
  const auto rank = static_cast<int>(s.random.between(s.random.one_in(10) ? 0 : 1, 4));
  const Index long_axis = s.random.between(0, std::max(rank - 1, 0));
  weft::Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(axis == long_axis ? s.edge(rank < 3 ? 1030 : 130) : s.edge(rank == 2 ? 20 : 6));
  }
  return shape;
}

inline weft::Shape some_shape_with_axis(Sample& s, int& axis) {
  weft::Shape shape = some_shape(s);
  shape = shape.rank() == 0 ? weft::Shape{5} : shape;
  axis = static_cast<int>(s.random.between(0, shape.rank() - 1));
  return shape;
}

/// Adds the output that the contract infers for the sample so far.
inline void add_inferred_output(Sample& s, const weft::Operator& op, int output = 0) {
  std::vector<weft::detail::Operand> inputs{s.inputs.begin(), s.inputs.end()};
  inputs.resize(weft::detail::parameter_count(op.contract->inputs));
  const weft::Attributes attributes = weft::detail::checked_attributes(*op.contract, s.attributes);
  const weft::TensorDesc y = op.contract->infer({inputs, {}, attributes.data()}, output);
  s.add_output(y.shape(), y.layout(), y.dtype());
}

inline void tolerate_maths(Sample& s, weft::DType type) {
  s.tolerance = {.atol = type == weft::DType::f64 ? 0x1p-50 : 0x1p-21, .rtol = error_of(type, 6)};
}

inline void function_sample(Sample& s, const weft::Operator& op, weft::Function function) {
  using enum weft::Function;
  const weft::detail::FunctionInfo& info = weft::detail::info_of(function);
  const weft::DType type = some_type(s, info.domain);
  const weft::Shape shape = some_shape(s);
  const int first = function == where ? 1 : 0;
  const Index whole = s.random.between(first, info.arity() - 1);
  const bool divides = !is_floating(type) && (function == div || function == pow);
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
  add_inferred_output(s, op);
  // simd/maths.cpp holds these to their own bounds. Here the second operand varies too.
  const bool is_inexact = function == pow || function == hard_sigmoid || function == hard_swish ||
                          (function >= exp && function <= erf) ||
                          (function >= elu && function <= softplus);
  if (is_inexact && is_floating(type)) {
    tolerate_maths(s, type);
  }
}

inline void bias_sample(Sample& s, const weft::Operator& op) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  const bool is_gelu = op.contract->name == std::string_view{"bias_gelu"};
  const weft::DType type = some_type(s, is_gelu ? Domain::reals : Domain::numbers);
  if (is_gelu) {
    tolerate_maths(s, type);
  }
  add_some_input(s, type, shape);
  add_some_input(s, type, {shape[axis]});
  s.attributes = weft::BiasAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
  add_inferred_output(s, op);
}

inline void cast_sample(Sample& s, const weft::Operator& op) {
  const auto from = static_cast<weft::DType>(1 + s.seed % 9);
  s.add_values({from, some_shape(s)}, [&] {
    const double value = some_value(s, from, true);
    return is_floating(from) && s.random.one_in(2)
               ? std::ldexp(value, static_cast<int>(s.random.between(-30, 70)))
               : value;
  });
  s.attributes = weft::CastAttributes{static_cast<weft::DType>(1 + s.seed / 9 % 9)};
  add_inferred_output(s, op);
}

/// Of exact functions, so that the kernels' results must be the reference's.
inline void evaluate_sample(Sample& s, const weft::Operator& op) {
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
    add_some_input(s, i > 0 && s.random.one_in(8) ? weft::DType::boolean : type,
                   i == 0 || s.random.one_in(2) ? shape : s.shrunk(shape));
  }
  s.attributes = expression;
  add_inferred_output(s, op);
}

inline void reduce_sample(Sample& s, const weft::Operator& op) {
  const std::string_view name = op.contract->name;
  const bool is_arg = name.starts_with("arg");
  const bool sums = !is_arg && name != "reduce_max" && name != "reduce_min";
  const weft::DType type = some_type(s, sums ? Domain::numbers : Domain::any);
  weft::Shape shape = some_shape(s);
  weft::ReduceAttributes attributes{.keep_dims = s.random.one_in(2),
                                    .last_index = s.random.one_in(2),
                                    .none_means_none = s.random.one_in(2)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = is_arg ? std::max<Index>(shape[axis], 1) : shape[axis];
    if (s.random.one_in(2)) {
      attributes.axes.push_back(s.random.one_in(2) ? axis : axis - shape.rank());
    }
  }
  s.integers =
      s.integers || (name == "reduce_l2" && !is_floating(type));  // Else a double's last bits show.
  const bool specials = !s.large && s.random.one_in(4);
  // Of one sign, so that a sum's error can be bounded relative to it.
  s.add_values({type, shape}, [&] {
    const double value = some_value(s, type, specials);
    return sums && is_floating(type) && !s.integers ? std::abs(value) : value;
  });
  s.attributes = attributes;
  add_inferred_output(s, op);
  // For f64 the reference, which adds in order, is the less accurate of the two.
  s.tolerance.rtol = sums ? error_of(type, type == weft::DType::f64 ? 256 : 16) : 0;
}

inline weft::Dims some_axes(Sample& s, int rank) {
  weft::Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(s.random.one_in(2) ? axis : axis - rank);
    std::swap(axes[axis], axes[static_cast<int>(s.random.between(0, axis))]);
  }
  return axes;
}

inline void copy_sample(Sample& s, const weft::Operator& op) {
  add_some_input(s, some_type(s, Domain::any), some_shape(s));
  if (op.contract == weft::permute_operator().contract && !s.random.one_in(8)) {
    s.attributes = weft::PermuteAttributes{some_axes(s, s.inputs[0].desc().rank())};
  }
  add_inferred_output(s, op);
}

inline void slice_sample(Sample& s, const weft::Operator& op) {
  add_some_input(s, some_type(s, Domain::any), some_shape(s));
  weft::SliceAttributes attributes;
  for (const Index axis : some_axes(s, s.inputs[0].desc().rank())) {
    if (s.random.one_in(2)) {
      const Index size = s.inputs[0].desc().size(static_cast<int>(axis));
      const Index step = s.large ? -1 : s.random.among({1, 1, 2, 3, -1, -2});
      const Index low = s.large ? INT64_MIN : s.random.between(-size - 2, size / 2);
      const Index high = s.large || s.random.one_in(3) ? INT64_MAX : s.random.between(-2, size + 2);
      attributes.axes.push_back(axis);
      attributes.steps.push_back(step);
      attributes.starts.push_back(step > 0 ? low : high);
      attributes.ends.push_back(step > 0 ? high : low);
    }
  }
  s.attributes = attributes;
  add_inferred_output(s, op);
}

inline void concat_sample(Sample& s, const weft::Operator& op) {
  int axis = 0;
  weft::Shape shape = some_shape_with_axis(s, axis);
  const weft::DType type = some_type(s, Domain::any);
  for (Index parts = s.random.between(1, 8); parts > 0; --parts) {
    add_some_input(s, type, shape);
    shape[axis] = s.edge(s.large ? 2 : 9);
  }
  s.attributes = weft::AxisAttributes{s.random.one_in(2) ? axis : axis - shape.rank()};
  add_inferred_output(s, op);
}

inline void split_sample(Sample& s, const weft::Operator& op) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  add_some_input(s, some_type(s, Domain::any), shape);
  weft::SplitAttributes attributes{.axis = axis - shape.rank(),
                                   .parts = s.random.between(1, s.large ? 2 : 8)};
  for (Index part = 1, left = shape[axis]; s.integers && part <= attributes.parts; ++part) {
    left -=
        attributes.sizes.emplace_back(part == attributes.parts ? left : s.random.between(0, left));
  }
  s.attributes = attributes;
  for (int part = 0; part < attributes.parts; ++part) {
    add_inferred_output(s, op, part);
  }
}

inline void gather_sample(Sample& s, const weft::Operator& op) {
  int axis = 0;
  weft::Shape shape = some_shape_with_axis(s, axis);
  shape[axis] = std::max<Index>(shape[axis], 1);
  add_some_input(s, some_type(s, Domain::any), shape);
  const weft::Shape choices[] = {{shape[axis]}, {}, {s.edge(20)}, {2, 3}};
  s.add_values(
      {s.random.one_in(2) ? weft::DType::i32 : weft::DType::i64,
       choices[s.random.between(0, s.large ? 0 : 3)]},
      [&] { return static_cast<double>(s.random.between(-shape[axis], shape[axis] - 1)); });
  s.attributes = weft::AxisAttributes{s.random.one_in(2) ? axis : axis - shape.rank()};
  add_inferred_output(s, op);
}

inline void pad_sample(Sample& s, const weft::Operator& op) {
  const weft::DType type = some_type(s, Domain::any);
  const weft::Shape shape = some_shape(s);
  add_some_input(s, type, shape);
  if (s.random.one_in(2)) {
    add_some_input(s, type, {});
  }
  weft::PadAttributes attributes{.axes = some_axes(s, shape.rank()), .value = 1};
  attributes.mode =
      static_cast<weft::PadMode>(s.inputs[0].count() == 0 ? 0 : s.random.between(0, 3));
  for (const Index axis : attributes.axes) {
    const Index crop = s.inputs[0].desc().size(static_cast<int>(axis)) > 2 ? -1 : 0;
    for (weft::Dims* side : {&attributes.before, &attributes.after}) {
      side->push_back(s.random.one_in(2) ? 0 : s.random.between(crop, s.large ? 1 : 7));
    }
  }
  s.attributes = attributes;
  add_inferred_output(s, op);
}
