// The reductions as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/core/values.hpp>
#include <weft/maths/portable_exp.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// The place of the largest or the smallest of `count` values, which is at least 1.
template <class Value>
Index place_of_extreme(Index count, bool largest, bool last, const Value& value) {
  Index best = 0;
  for (Index i = 1; i < count; ++i) {
    const auto a = value(best);
    const auto b = value(i);
    const bool ties = a == b || (is_not_a_number(a) && is_not_a_number(b));
    if (ties ? last : is_not_a_number(b) || (largest ? b > a : b < a)) {
      best = i;
    }
  }
  return best;
}

/// The largest value is taken out of the exponentials, so that none overflows. Its term of 1 is
/// left out of the sum, so that small ones survive in the logarithm.
template <class Value>
double log_sum_exp(Index count, const Value& value) {
  const Index top = count == 0 ? 0 : place_of_extreme(count, true, false, value);
  const double largest = count == 0 ? -HUGE_VAL : value(top);
  double others = 0;
  for (Index i = 0; std::isfinite(largest) && i < count; ++i) {
    others += i == top ? 0 : portable::exp(value(i) - largest).value;
  }
  return largest + portable::log1p(others).value;
}

/// The sum of `count` values or of their squares, or their product. T is
/// double, or an unsigned integer that holds the bits.
template <class T, class Value>
T total_of(Reduction reduction, Index count, const Value& value) {
  T total = reduction == Reduction::product ? 1 : 0;
  for (Index i = 0; i < count; ++i) {
    const auto x = static_cast<T>(value(i));
    if (reduction == Reduction::product) {
      total *= x;
    } else if (reduction != Reduction::l2 && reduction != Reduction::sum_square) {
      total += x;
    } else if constexpr (std::is_integral_v<T>) {
      total += x * x;
    } else {
      total += unfused(x * x);
    }
  }
  return total;
}

template <class Value>
double reduce_reals(Reduction reduction, Index count, const Value& value) {
  if (reduction == Reduction::log_sum_exp) {
    return log_sum_exp(count, value);
  }
  const auto total = total_of<double>(reduction, count, [&](Index i) {
    return reduction == Reduction::l1 ? std::fabs(value(i)) : value(i);
  });
  return reduction == Reduction::l2        ? std::sqrt(total)
         : reduction == Reduction::log_sum ? portable::log(total).value
         : reduction == Reduction::mean    ? total / static_cast<double>(count)
                                           : total;
}

WEFT_NOINLINE inline RunStatus run_reduce(const Call& call, Reduction reduction) noexcept {
  const ReduceShape shape{call, true};
  const DType type = call.input(0).dtype();
  const bool is_real = is_floating(type);
  const Index count = shape.reduced.count();
  const bool largest = seeks_largest(reduction);
  const bool needs_reals = is_real || reduction == Reduction::l2 ||
                           reduction == Reduction::log_sum || reduction == Reduction::log_sum_exp;

  for (Index result = 0; result < shape.kept.count(); ++result) {
    const Offsets<2> at = shape.kept.at(result);
    const auto real = [&](Index i) {
      return value_at(type, call.inputs[0].data, at[0] + shape.reduced.at(i)[0]);
    };
    const auto integer = [&](Index i) {
      return integer_at(type, call.inputs[0].data, at[0] + shape.reduced.at(i)[0]);
    };
    const auto give_integer = [&](Index value) {
      set_integer_at(call.output(0).dtype(), call.outputs[0].data, at[1], value);
    };
    const auto give_real = [&](double value) {
      is_real ? set_value_at(type, call.outputs[0].data, at[1], value)
              : give_integer(saturated(value, type));
    };

    if (largest || seeks_smallest(reduction)) {
      const bool last = call.attributes<ReduceAttributes>().last_index;
      // Flipping its top bit puts a u64 in the order of an Index.
      const auto ordered = [&](Index i) {
        return integer(i) ^ (type == DType::u64 ? INT64_MIN : 0);
      };
      const Index place = is_real ? place_of_extreme(count, largest, last, real)
                                  : place_of_extreme(count, largest, last, ordered);
      if (gives_index(reduction)) {
        give_integer(place);
      } else if (count == 0) {
        give_real(largest ? -HUGE_VAL : HUGE_VAL);
      } else {
        is_real ? give_real(real(place) + zero_for_extremes(call)) : give_integer(integer(place));
      }
    } else if (is_ordered(call, type) && has_order(reduction)) {
      give_real(ordered_reduction(reduction, maths::ScalarLine{count, real}).value);
    } else if (needs_reals) {
      give_real(reduce_reals(reduction, count, real));
    } else {
      const bool takes_magnitudes = reduction == Reduction::l1 && !is_unsigned(type);
      const auto total = total_of<std::uint64_t>(reduction, count, [&](Index i) {
        return takes_magnitudes ? define<Function::abs, Index>(integer(i), 0, 0) : integer(i);
      });
      const Index divisor = reduction == Reduction::mean ? larger(count, 1) : 1;
      give_integer(is_unsigned(type) ? static_cast<Index>(total / divisor)
                                     : static_cast<Index>(total) / divisor);
    }
  }
  return {};
}

template <Reduction reduction>
inline constexpr KernelName reduce_name{name_of(reduction), ".any.reference"};

template <Reduction reduction>
inline constexpr Kernel reduce{
    .name = reduce_name<reduction>.text,
    .backend = "reference",
    .run = [](const Call& call) noexcept { return run_reduce(call, reduction); },
};

}  // namespace weft::detail::reference
