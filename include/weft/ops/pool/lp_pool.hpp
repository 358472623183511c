// lp_pool: the p-norm of each window, as ONNX's LpPool. The windows are those of average_pool.
#pragma once

#include <cmath>

#include <weft/maths/portable_exp.hpp>
#include <weft/ops/pool/pool.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct LpPoolAttributes {
  PoolAttributes window = {};
  double p = 2;
};

namespace detail {

/// The same operands, with the attributes of the other pools.
inline Problem as_plain_pool(const Problem& problem) {
  return {problem.inputs, problem.outputs, &problem.attributes<LpPoolAttributes>().window};
}

inline TensorDesc infer_lp_pool(const Problem& problem, int /*output*/) {
  if (const double p = problem.attributes<LpPoolAttributes>().p; !(p > 0) || std::isinf(p)) {
    fail({"lp_pool: p must be positive and finite"});
  }
  return pooled_image("lp_pool", as_plain_pool(problem), false);
}

WEFT_COLD inline Attributes read_lp_pool(const NodeReader& node) {
  return LpPoolAttributes{*read_pool(node).get_if<PoolAttributes>(), node.number("p", 2)};
}

WEFT_COLD inline Attributes read_global_lp_pool(const NodeReader& node) {
  return LpPoolAttributes{.p = node.number("p", 2)};
}

WEFT_UNIQUE inline constexpr Contract lp_pool_contract{
    .name = "lp_pool",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<LpPoolAttributes>,
    .infer = infer_lp_pool,
    .node = {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides", read_lp_pool},
    .cost = pool_cost,
    .types = {{real_types}},
};

namespace reference {

inline RunStatus run_lp_pool(const Call& call) noexcept {
  const double p = call.attributes<LpPoolAttributes>().p;
  const PoolShape shape{as_plain_pool(call)};
  const Input x{call, 0};
  const Image y{call.output(0), call.input(0).layout()};
  const Shape places{y.batch.size, y.channel.size, y.slice().size, y.row().size, y.column().size};
  for_each_index({DType::u8, places}, [&](const Dims& at) {
    const Range taps[] = {shape.taps(0, at[2]), shape.taps(1, at[3]), shape.taps(2, at[4])};
    double sum = 0;
    for_each_index({DType::u8, {taps[0].size, taps[1].size, taps[2].size}}, [&](const Dims& tap) {
      const auto source = [&](int axis) {
        return shape.windows[axis].source(at[2 + axis], taps[axis].begin + tap[axis]);
      };
      sum += portable::pow(
                 std::fabs(x[shape.x.offset(at[0], at[1], source(0), source(1), source(2))]), p)
                 .value;
    });
    set_value_at(call.input(0).dtype(), call.outputs[0].data,
                 y.offset(at[0], at[1], at[2], at[3], at[4]), portable::pow(sum, 1 / p).value);
  });
  return {};
}

inline constexpr Kernel lp_pool{
    .name = "lp_pool.any.reference", .backend = "reference", .run = run_lp_pool};

}  // namespace reference
}  // namespace detail
}  // namespace weft
