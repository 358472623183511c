// Random problems for softmax, log-softmax and hardmax.
#pragma once

#include <algorithm>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

template <bool is_log>
void softmax_sample(Sample& s) {
  int axis = 0;
  weft::Shape shape = shape_around(s, axis);
  if (s.large && s.seed % 4 == 0) {
    shape = {30'011, 3};
  }
  const weft::DType type = some_type(s, Domain::reals);
  add_some_input(s, type, shape, false);
  s.add_output(shape, weft::Layout::plain, type);
  s.attributes = weft::SoftmaxAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank()};
  // 4 for rounding x - max, which is up to 16; 3 for exp; as much again for the sum; 2 to divide.
  // In f64, the reference's own sum is off by as much again.
  const double places = type == weft::DType::f64 ? 32 : 16;
  s.tolerance.rtol = error_of(type, places);
  s.tolerance.atol = is_log                     ? places * std::min(last_place(type), 0x1p-23)
                     : type == weft::DType::f16 ? 0x1p-24
                                                : 0;
}

/// Their only kernel is the reference, so these try its strides and its edges.
inline const bool joined_softmax_samples = register_samples({
    {.op = "joined_softmax", .make = softmax_sample<false>, .small = 40, .large = 0},
    {.op = "hardmax", .make = softmax_sample<false>, .small = 20, .large = 0},
    {.op = "joined_hardmax", .make = softmax_sample<false>, .small = 20, .large = 0},
    {.op = "joined_log_softmax", .make = softmax_sample<true>, .small = 40, .large = 0},
});

inline const bool softmax_samples = register_samples({
    {.op = "softmax", .make = softmax_sample<false>},
    {.op = "log_softmax", .make = softmax_sample<true>, .small = 200, .large = 12},
});
