// The scatters, one update at a time: the definition of right. A reduction keeps a total for each
// element of y, in a double or in 64 bits, and rounds it once.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include <weft/core/values.hpp>
#include <weft/ops/copy/copy_reference.hpp>
#include <weft/ops/copy/scatter.hpp>

namespace weft::detail::reference {

/// Turns a place in `updates` into the place in y that it goes to. False if there is none.
using FollowIndex = bool (*)(const Call& call, Dims& place);

/// Calls `visit(place in y, address of the update)`.
template <class Visit>
RunStatus for_each_update(const Call& call, FollowIndex follow, const Visit& visit) {
  RunStatus status;
  for_each_index(call.input(2), [&](const Dims& index) {
    if (Dims place = index; follow(call, place)) {
      visit(place, element_at(call.inputs[2], index));
    } else {
      status = {index_out_of_range};
    }
  });
  return status;
}

inline RunStatus replace_elements(const Call& call, FollowIndex follow) noexcept {
  if (call.inputs[0].data != call.outputs[0].data) {
    run_copy(call);
  }
  return for_each_update(call, follow, [&](const Dims& place, const void* update) {
    std::memcpy(element_at(call.outputs[0], place), update, size_of(call.input(0).dtype()));
  });
}

/// An element of x and its updates so far.
struct ScatterTotal {
  double real;
  std::uint64_t integer;    ///< Plus the bias.
  std::uint64_t remainder;  ///< Of an integer mean, whose sum could overflow.
  std::uint64_t count;      ///< Of all its values, also those that are still to come.

  /// Adding it makes unsigned arithmetic compare and round signed numbers rightly.
  static std::uint64_t bias(DType type) { return is_unsigned(type) ? 0 : std::uint64_t{1} << 63; }

  void start(ScatterReduction reduction, DType type, const void* element) {
    real = value_at(type, element, 0);
    integer = is_floating(type) ? 0 : integer_at(type, element, 0) + bias(type);
    if (reduction == ScatterReduction::mean) {
      remainder = integer % count;
      integer /= count;
    }
  }

  void take_real(ScatterReduction reduction, double value) {
    using enum ScatterReduction;
    if (reduction == add || reduction == mean) {
      real += value;
    } else if (reduction == mul) {
      real *= value;
    } else if (std::isnan(value) || (reduction == maximum ? value > real : value < real)) {
      real = value;
    }
  }

  void take_integer(ScatterReduction reduction, DType type, std::uint64_t value) {
    using enum ScatterReduction;
    const std::uint64_t biased = value + bias(type);
    if (reduction == add) {
      integer += value;
    } else if (reduction == mul) {
      integer = (integer - bias(type)) * value + bias(type);
    } else if (reduction == mean) {
      remainder += biased % count;
      integer += biased / count + remainder / count;
      remainder %= count;
    } else if (reduction == maximum ? biased > integer : biased < integer) {
      integer = biased;
    }
  }

  void finish(ScatterReduction reduction, DType type, void* element) const {
    if (is_floating(type)) {
      const bool divides = reduction == ScatterReduction::mean;
      set_value_at(type, element, 0, divides ? real / static_cast<double>(count) : real);
    } else {
      const auto value = static_cast<Index>(integer - bias(type));
      set_integer_at(type, element, 0, type == DType::boolean ? smaller(value, 1) : value);
    }
  }
};

inline RunStatus reduce_elements(const Call& call, FollowIndex follow) noexcept {
  const ScatterReduction reduction = call.attributes<ScatterAttributes>().reduction;
  const TensorDesc& x = call.input(0);
  const auto total_at = [&](const Dims& place) -> ScatterTotal& {
    Index position = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      position = position * x.size(axis) + place[axis];
    }
    return reinterpret_cast<ScatterTotal*>(call.workspace)[position];
  };
  for_each_index(x, [&](const Dims& place) { total_at(place).count = 1; });
  for_each_update(call, follow,
                  [&](const Dims& place, const void* /*update*/) { ++total_at(place).count; });
  for_each_index(x, [&](const Dims& place) {
    total_at(place).start(reduction, x.dtype(), element_at(call.inputs[0], place));
  });
  const RunStatus status =
      for_each_update(call, follow, [&](const Dims& place, const void* update) {
        if (is_floating(x.dtype())) {
          total_at(place).take_real(reduction, value_at(x.dtype(), update, 0));
        } else {
          total_at(place).take_integer(reduction, x.dtype(), integer_at(x.dtype(), update, 0));
        }
      });
  for_each_index(x, [&](const Dims& place) {
    total_at(place).finish(reduction, x.dtype(), element_at(call.outputs[0], place));
  });
  return status;
}

inline void plan_scatter(const Problem& problem, KernelPlan& plan) {
  if (problem.attributes<ScatterAttributes>().reduction != ScatterReduction::none) {
    plan.workspace_bytes = checked_product(problem.input(0).count(), sizeof(ScatterTotal));
  }
}

inline RunStatus scatter_by(const Call& call, FollowIndex follow) noexcept {
  const bool replaces = call.attributes<ScatterAttributes>().reduction == ScatterReduction::none;
  return replaces ? replace_elements(call, follow) : reduce_elements(call, follow);
}

inline RunStatus run_scatter_elements(const Call& call) noexcept {
  return scatter_by(call, [](const Call& same, Dims& place) {
    return follow_element_index(same, same.attributes<ScatterAttributes>().axis, place);
  });
}

inline RunStatus run_scatter_nd(const Call& call) noexcept {
  return scatter_by(call,
                    [](const Call& same, Dims& place) { return follow_index_row(same, 0, place); });
}

inline constexpr Kernel scatter_elements{.name = "scatter_elements.any.reference",
                                         .backend = "reference",
                                         .plan = plan_scatter,
                                         .run = run_scatter_elements};
inline constexpr Kernel scatter_nd{.name = "scatter_nd.any.reference",
                                   .backend = "reference",
                                   .plan = plan_scatter,
                                   .run = run_scatter_nd};

}  // namespace weft::detail::reference
