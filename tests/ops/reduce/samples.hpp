// Random problems for the reductions and the scans, in every type.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "../random_operands.hpp"
#include "../sample_registry.hpp"

inline void reduce_sample(Sample& s) {
  const std::string_view name = s.contract->name;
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
  const bool is_product = name == "reduce_prod";
  const bool is_logarithm = name.starts_with("reduce_log");
  const bool specials = !s.large && s.random.one_in(4);
  // Of one sign, so that a sum's error can be bounded relative to it.
  s.add_values({type, shape}, [&] {
    const double value = some_value(s, type, specials);
    if (is_product && is_floating(type) && std::isfinite(value)) {  // So that it stays in range.
      return std::copysign(1 + value / 1024, value);
    }
    if (name == "reduce_log_sum_exp") {
      return is_floating(type) && s.seed % 2 == 0 ? 30 * value : value;
    }
    return sums && is_floating(type) && !s.integers ? std::abs(value) : value;
  });
  s.attributes = attributes;
  s.add_inferred_output();
  // For f64 the reference, which adds in order, is the less accurate of the two.
  s.tolerance.rtol = sums ? error_of(type, type == weft::DType::f64 ? 256 : 16) : 0;
  s.tolerance.atol = is_logarithm && is_floating(type) ? 16 * 0x1p-23 : 0;
}

inline void cumsum_sample(Sample& s) {
  int axis = 0;
  const weft::Shape shape = some_shape_with_axis(s, axis);
  const bool is_logarithm = s.contract->name == std::string_view{"log_cumsum_exp"};
  const weft::DType type = some_type(s, is_logarithm ? Domain::reals : Domain::numbers);
  // Reals are multiples of 2^-20, whose sums are exact in double, and so the same in any order.
  const bool specials = !s.large && s.random.one_in(4);
  s.add_values({type, shape}, [&] {
    const double value = some_value(s, type, specials);
    return is_floating(type) ? std::round(value * 0x1p20) * 0x1p-20 : value;
  });
  s.attributes = weft::CumSumAttributes{.axis = s.random.one_in(2) ? axis : axis - shape.rank(),
                                        .exclusive = s.random.one_in(2),
                                        .reverse = s.random.one_in(2)};
  s.add_inferred_output();
}

inline const bool reduce_samples = register_samples({
    {.op = "reduce_sum", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "reduce_mean", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "reduce_max", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "reduce_min", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "reduce_l2", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "argmax", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "argmin", .make = reduce_sample, .small = 300, .large = 3},
    {.op = "reduce_l1", .make = reduce_sample, .small = 150, .large = 3},
    {.op = "reduce_sum_square", .make = reduce_sample, .small = 150, .large = 3},
    {.op = "reduce_prod", .make = reduce_sample, .small = 150, .large = 3},
    {.op = "reduce_log_sum", .make = reduce_sample, .small = 150, .large = 3},
    {.op = "reduce_log_sum_exp", .make = reduce_sample, .small = 150, .large = 3},
    {.op = "cumsum", .make = cumsum_sample, .small = 300, .large = 3},
    {.op = "cumprod", .make = cumsum_sample, .small = 30, .large = 0},
    {.op = "log_cumsum_exp", .make = cumsum_sample, .small = 30, .large = 0},
});
