// Softmax as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/maths/portable_exp.hpp>
#include <weft/ops/softmax/softmax.hpp>
#include <weft/ops/softmax/softmax_in_order.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline void softmax_of_lines(const Call& call, bool is_log, const Loop<2>& lines,
                             const Loop<2>& line) noexcept {
  const Index length = line.count();
  for (Index number = 0; number < lines.count(); ++number) {
    const Offsets<2> start = lines.at(number);
    const auto x = [&](Index i) { return Input{call, 0}[start[0] + line.at(i)[0]]; };

    double largest = -HUGE_VAL;
    for (Index i = 0; i < length; ++i) {
      largest = std::fmax(largest, x(i));
    }
    const auto give = [&](Index i, double value) {
      set_value_at(call.output(0).dtype(), call.outputs[0].data, start[1] + line.at(i)[1], value);
    };
    if (is_ordered(call, call.input(0).dtype())) {
      const maths::ScalarLine ordered{length, x};
      const auto weight = [&](Lane value) { return exp_of_nonpositive(value - largest); };
      const Lane normaliser =
          is_log ? ordered_log_of_sum(ordered, Lane{largest}) : 1 / ordered.sum(weight);
      for (Index i = 0; i < length; ++i) {
        give(i, (is_log ? Lane{x(i)} - largest - normaliser : weight(x(i)) * normaliser).value);
      }
      continue;
    }
    double others = 0;  // All terms but one of 1, so that small ones survive in the logarithm.
    bool has_one = false;
    for (Index i = 0; i < length; ++i) {
      const bool is_one = !has_one && x(i) - largest == 0;
      others += is_one ? 0 : portable::exp(x(i) - largest).value;
      has_one = has_one || is_one;
    }
    const double log_of_sum = portable::log1p(others).value;
    for (Index i = 0; i < length; ++i) {
      give(i, is_log ? x(i) - largest - log_of_sum
                     : portable::exp(x(i) - largest).value / (1 + others));
    }
  }
}

template <bool is_log>
RunStatus run_softmax(const Call& call) noexcept {
  const SoftmaxShape shape{call};
  Loop<2> line;
  line.add(shape.line.size, shape.line.strides);
  softmax_of_lines(call, is_log, shape.lines, line);
  return {};
}

template <bool is_log>
inline constexpr Kernel softmax{
    .name = is_log ? "log_softmax.any.reference" : "softmax.any.reference",
    .backend = "reference",
    .run = run_softmax<is_log>,
};

}  // namespace weft::detail::reference
