// Random problems for the operators that make sizes and positions.
#pragma once

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

/// Either end may lie outside the axes, and the end before the start.
inline void shape_sample(Sample& s) {
  const weft::DType type = some_type(s, Domain::any);
  add_some_input(s, type, some_shape(s));
  if (!s.random.one_in(3)) {
    s.attributes =
        weft::ShapeAttributes{.start = s.random.between(-5, 2), .end = s.random.between(-2, 5)};
  }
  s.add_inferred_output();
}

inline void size_sample(Sample& s) {
  add_any_input(s);
  s.add_inferred_output();
}

/// A step that points away from the limit gives an empty range. Every integer type holds the
/// bounds.
inline void range_sample(Sample& s) {
  Random& random = s.random;
  const weft::DType type = some_type(s, Domain::numbers);
  const Index start = random.between(0, 127);
  const Index limit = random.between(0, 127);
  const Index towards_limit = limit < start ? -1 : 1;
  const Index direction = random.one_in(8) ? -towards_limit : towards_limit;
  const Index step = direction * random.between(1, 9);
  if (is_floating(type)) {
    const auto tenths = [](Index count) { return 0.1 * static_cast<double>(count); };
    s.attributes =
        weft::RangeAttributes{type, tenths(start - 64), tenths(limit - 64), tenths(step)};
  } else {
    s.attributes = weft::RangeAttributes{type, start, limit, step};
  }
  s.add_inferred_output();
}

inline void diagonal_offsets_sample(Sample& s) {
  add_any_input(s);
  s.add_inferred_output();
}

inline const bool shape_samples = register_samples({
    {.op = "shape", .make = shape_sample, .small = 100, .large = 0},
    {.op = "diagonal_offsets", .make = diagonal_offsets_sample, .small = 20, .large = 0},
    {.op = "size", .make = size_sample, .small = 20, .large = 0},
    {.op = "range", .make = range_sample, .small = 100, .large = 0},
});
