// Random problems for the operators that choose elements by their values.
#pragma once

#include <algorithm>
#include <vector>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

/// Half have small integers, and so many ties.
inline void top_k_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = shape_around(s, axis);
  add_some_input(s, some_type(s, Domain::numbers), shape);
  const Index k = s.random.one_in(3) ? s.random.between(0, shape[axis]) : s.edge(70);
  s.attributes =
      weft::TopKAttributes{std::min<Index>(k, shape[axis]),
                           s.random.one_in(2) ? axis : axis - shape.rank(), s.random.one_in(2)};
  s.add_inferred_output(0);
  if (!s.random.one_in(8)) {
    s.add_inferred_output(1);
  }
}

/// For count_nonzero and locate_nonzero: from no zeros to nearly all.
inline void nonzero_sample(Sample& s) {
  const weft::DType type = some_type(s, Domain::any);
  const int rarity = static_cast<int>(s.random.among({1, 2, 30}));
  s.add_values({type, some_shape(s)},
               [&] { return s.random.one_in(rarity) ? some_value(s, type, true) : 0; });
  if (s.contract == weft::locate_nonzero_operator().contract) {
    const std::vector<double> elements = weft::detail::values_of(s.inputs[0]);
    s.attributes = weft::CountAttributes{std::ssize(elements) - std::ranges::count(elements, 0)};
  }
  s.add_inferred_output();
}

/// On small integers, overlaps often equal the threshold exactly.
inline void keep_boxes_sample(Sample& s) {
  const Index images = s.large ? 2 : s.edge(2);
  const Index boxes = s.large ? 3001 : s.edge(400);
  add_some_input(s, weft::DType::f32, {images, boxes, 4});
  add_some_input(s, weft::DType::f32, {images, s.large ? 7 : s.edge(3), boxes});
  const auto add_one = [&](double value) {
    s.add_values({weft::DType::f32, weft::Shape{}}, [&] { return value; });
  };
  if (!s.random.one_in(8)) {
    add_one(static_cast<double>(s.random.between(0, 8)) / 8);
    if (s.random.one_in(2)) {
      add_one(static_cast<double>(s.random.between(-2, 2)));
    }
  }
  s.attributes = weft::SuppressionAttributes{
      !s.large && s.random.one_in(3) ? INT64_MAX : s.edge(40), s.random.one_in(2)};
  s.add_inferred_output(0);
  s.add_inferred_output(1);
}

inline void list_boxes_sample(Sample& s) {
  const weft::Shape shape{s.edge(3), s.edge(4), s.edge(6)};
  s.add_values({weft::DType::i32, shape},
               [&] { return static_cast<double>(s.random.between(-1, 3)); });
  const std::vector<double> kept = weft::detail::values_of(s.inputs[0]);
  weft::CountAttributes attributes;
  for (auto line = kept.begin(); line != kept.end(); line += shape[2]) {
    attributes.count += std::find(line, line + shape[2], -1) - line;
  }
  s.attributes = attributes;
  s.add_inferred_output();
}

inline void group_equal_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  add_some_input(s, some_type(s, Domain::any), shape);
  s.attributes = weft::UniqueAttributes{axis, s.random.one_in(2)};
  for (int output = 0; output < 4; ++output) {
    s.add_inferred_output(output);
  }
}

inline const bool select_samples = register_samples({
    {.op = "top_k", .make = top_k_sample, .small = 300, .large = 3},
    {.op = "count_nonzero", .make = nonzero_sample, .small = 100, .large = 1},
    {.op = "locate_nonzero", .make = nonzero_sample, .small = 150, .large = 2},
    {.op = "keep_boxes", .make = keep_boxes_sample, .small = 150, .large = 2},
    {.op = "list_boxes", .make = list_boxes_sample, .small = 30, .large = 0},
    {.op = "group_equal", .make = group_equal_sample, .small = 30, .large = 0},
});
