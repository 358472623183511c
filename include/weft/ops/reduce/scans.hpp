// The scans other than cumsum. They have its attributes, and work in double too.
//   cumprod          the running products; integers wrap
//   log_cumsum_exp   the logarithms of the running sums of exponentials, which do not overflow
#pragma once

#include <cmath>

#include <weft/ops/reduce/cumsum.hpp>
#include <weft/ops/reduce/reduce_reference.hpp>

namespace weft::detail {

WEFT_UNIQUE inline constexpr Contract cumprod_contract{
    .name = "cumprod",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CumSumAttributes>,
    .infer = [](const Problem& problem,
                int /*output*/) { return infer_running("cumprod", problem); },
    .node = {"CumProd", "exclusive reverse", read_cumsum},
    .shape_operands = {{"axis", 1, set_cumsum_axis, true}},
    .types = {{number_types}},
};

inline TensorDesc infer_log_cumsum_exp(const Problem& problem, int /*output*/) {
  check_floating("log_cumsum_exp", problem.input(0));
  return infer_running("log_cumsum_exp", problem);
}

WEFT_COLD inline Attributes read_log_cumsum_exp(const NodeReader& node) {
  return CumSumAttributes{.axis = node.axis(0)};
}

WEFT_UNIQUE inline constexpr Contract log_cumsum_exp_contract{
    .name = "log_cumsum_exp",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CumSumAttributes>,
    .infer = infer_log_cumsum_exp,
    .node = {"LogCumSumExp", "axis", read_log_cumsum_exp},
    .types = {{real_types}},
};

namespace reference {

inline constexpr Kernel cumprod{
    .name = "cumprod.any.reference", .backend = "reference", .run = run_running<Function::mul>};

inline RunStatus run_log_cumsum_exp(const Call& call) noexcept {
  const auto combine = [](double total, double x, double /*unused*/) {
    const double top = define<Function::maximum>(total, x, 0.0);
    return std::isfinite(top) ? top + portable::log1p(portable::exp(-std::fabs(total - x))).value
                              : top;
  };
  scan_lines<double, value_at, set_value_at>(call, -HUGE_VAL, combine);
  return {};
}

inline constexpr Kernel log_cumsum_exp{
    .name = "log_cumsum_exp.any.reference", .backend = "reference", .run = run_log_cumsum_exp};

}  // namespace reference
}  // namespace weft::detail
