// Random types, values and shapes for the samples of every family, and the types' tolerances.
#pragma once

#include <algorithm>
#include <cmath>

#include "sample.hpp"

using weft::detail::Domain;

/// The types of four bits come after these, and are only for weights.
inline constexpr auto type_count = static_cast<Index>(weft::DType::u64);

/// FP32 in half the small samples that may have it, and in every large one.
inline weft::DType some_type(Sample& s, Domain domain) {
  const bool is_float = domain != Domain::truths && (s.large || s.random.one_in(2));
  auto type = is_float ? weft::DType::f32 : weft::DType::none;
  while (type == weft::DType::none || !is_in(domain, type)) {
    type = static_cast<weft::DType>(s.random.between(1, type_count));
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
  return weft::detail::is_half_type(type) ? places * 0x1p-23 + last_place(type)
                                          : places * last_place(type);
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

/// Up to four axes, of which `axis` may be long.
inline weft::Shape shape_around(Sample& s, int& axis) {
  Random& random = s.random;
  if (s.large) {
    const weft::Shape shapes[] = {{53, 2111}, {9001, 13}, {3, 67, 541}};
    axis = 1;
    return shapes[random.between(0, 2)];
  }
  if (random.one_in(12)) {
    axis = 1;
    return {random.between(2, 40), random.between(1, 4)};
  }
  const auto rank = static_cast<int>(random.between(1, 4));
  axis = random.one_in(2) ? rank - 1 : static_cast<int>(random.between(0, rank - 1));
  const Index length = random.one_in(4) ? random.between(512, 700) : s.edge(520);
  weft::Shape shape;
  for (int i = 0; i < rank; ++i) {
    shape.push_back(i == axis       ? length
                    : i == rank - 1 ? s.edge(length < 70 ? 70 : 10)
                                    : s.edge(rank == 2 ? 13 : 3));
  }
  return shape;
}

inline void add_any_input(Sample& s) {
  const weft::Shape shape = some_shape(s);
  add_some_input(s, some_type(s, Domain::any), shape);
}
