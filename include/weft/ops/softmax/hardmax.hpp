// hardmax: 1 where argmax points along an axis, and 0 elsewhere. joined_hardmax is ONNX's form from
// before opset 13, which goes over an axis and all later ones together.
#pragma once

#include <weft/ops/reduce/reduce_reference.hpp>
#include <weft/ops/softmax/joined_softmax.hpp>

namespace weft::detail {

constexpr const char* hardmax_name(bool is_joined) {
  return is_joined ? "joined_hardmax" : "hardmax";
}

template <bool is_joined>
TensorDesc infer_hardmax(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  check_floating(hardmax_name(is_joined), x);
  checked_axis(hardmax_name(is_joined), problem.attributes<SoftmaxAttributes>().axis, x);
  return {x.dtype(), x.shape(), x.layout()};
}

template <bool is_joined>
WEFT_UNIQUE inline constexpr Contract hardmax_contract{
    .name = hardmax_name(is_joined),
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SoftmaxAttributes>,
    .infer = infer_hardmax<is_joined>,
    .node = {.op = "Hardmax",
             .attributes = "axis",
             .read = is_joined ? read_joined_softmax : read_softmax,
             .before_opset = is_joined ? 13 : 0},
    .types = {{real_types}},
};

namespace reference {

inline RunStatus run_hardmax(const Call& call, bool is_joined) noexcept {
  const TensorDesc& x = call.input(0);
  const int first = first_joined_axis(call);
  Loop<2> lines;
  Loop<2> line;
  for (int axis = 0; axis < x.rank(); ++axis) {
    (axis == first || (is_joined && axis > first) ? line : lines)
        .add(x.size(axis), {x.stride(axis), call.output(0).stride(axis)});
  }
  for (Index which = 0; x.count() > 0 && which < lines.count(); ++which) {
    const Offsets<2> start = lines.at(which);
    const Index top = place_of_extreme(line.count(), true, false, [&](Index i) {
      return value_at(x.dtype(), call.inputs[0].data, start[0] + line.at(i)[0]);
    });
    for (Index i = 0; i < line.count(); ++i) {
      set_value_at(x.dtype(), call.outputs[0].data, start[1] + line.at(i)[1], i == top ? 1 : 0);
    }
  }
  return {};
}

template <bool is_joined>
inline constexpr Kernel hardmax{
    .name = is_joined ? "joined_hardmax.any.reference" : "hardmax.any.reference",
    .backend = "reference",
    .run = [](const Call& call) noexcept { return run_hardmax(call, is_joined); },
};

}  // namespace reference
}  // namespace weft::detail
