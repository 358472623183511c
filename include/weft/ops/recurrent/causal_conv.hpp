// causal_conv: a depthwise convolution along time that sees only the past, and can be given its
// input in pieces. x is [batch, channels, length] and w is [channels, 1, taps]. A state is the
// (taps - 1) * dilation samples before x, which are 0 at first.
#pragma once

#include <weft/core/unfused.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct CausalConvAttributes {
  Index dilation = 1;
  bool swish = false;  ///< Whether each result z becomes z sigmoid(z).
};

namespace detail {

inline TensorDesc infer_causal_conv(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& w = problem.input(1);
  const Index dilation = problem.attributes<CausalConvAttributes>().dilation;
  check_floating("causal_conv", x);
  if (x.rank() != 3 || w.size(2) < 1 || dilation < 1) {
    fail({"causal_conv: x needs three axes, w a tap, and the dilation must be positive: x is ", x,
          ", w is ", w, ", the dilation is ", dilation});
  }
  const Shape state{x.size(0), x.size(1), checked_product(w.size(2) - 1, dilation)};
  const auto check = [&](const char* name, const TensorDesc& given, const Shape& wanted) {
    if (given.present() && (given.dtype() != x.dtype() || given.shape() != wanted)) {
      fail({"causal_conv: ", name, " is ", given, ", but must be ", x.dtype(), wanted});
    }
  };
  check("w", w, {x.size(1), 1, w.size(2)});
  check("bias", problem.input(2), {x.size(1)});
  check("past_state", problem.input(3), state);
  return {x.dtype(), output == 0 ? x.shape() : state};
}

WEFT_COLD inline Attributes read_causal_conv(const NodeReader& node) {
  const int activation = read_choice<int>(node, "activation", "none", {"none", "silu", "swish"});
  return CausalConvAttributes{node.integer("dilation", 1), activation != 0};
}

WEFT_UNIQUE inline constexpr Contract causal_conv_contract{
    .name = "causal_conv",
    .inputs = {{"x"},
               {"w"},
               {.name = "bias", .optional = true},
               {.name = "past_state", .optional = true}},
    .outputs = {{"y"}, {.name = "present_state", .optional = true}},
    .attributes = &attribute_type<CausalConvAttributes>,
    .infer = infer_causal_conv,
    .node = {"CausalConvWithState", "activation dilation", read_causal_conv},
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(1).size(2)); },
    .types = {.inputs = {real_types}, .alike = 0b1111},
};

namespace reference {

inline RunStatus run_causal_conv(const Call& call) noexcept {
  const auto& attributes = call.attributes<CausalConvAttributes>();
  const TensorDesc& x = call.input(0);
  const TensorDesc& w = call.input(1);
  const Index history = (w.size(2) - 1) * attributes.dilation;
  // In the past state followed by x.
  const auto sample = [&](const Dims& index, Index place) {
    const std::size_t input = place < history ? 3 : 0;
    const TensorDesc& desc = call.input(input);
    const Index time = place < history ? place : place - history;
    return Input{
        call, input}[index[0] * desc.stride(0) + index[1] * desc.stride(1) + time * desc.stride(2)];
  };
  for_each_index(x, [&](const Dims& index) {
    double sum = Input{call, 2}[index[1] * call.input(2).stride(0)];
    for (Index tap = 0; tap < w.size(2); ++tap) {
      sum += unfused(Input{call, 1}[index[1] * w.stride(0) + tap * w.stride(2)] *
                     sample(index, index[2] + tap * attributes.dilation));
    }
    set_value_at(x.dtype(), element_at(call.outputs[0], index), 0,
                 attributes.swish ? define<Function::swish, double>(sum, 1, 0) : sum);
  });
  for_each_index(call.output(1), [&](const Dims& index) {
    set_value_at(x.dtype(), element_at(call.outputs[1], index), 0,
                 sample(index, x.size(2) + index[2]));
  });
  return {};
}

inline constexpr Kernel causal_conv{
    .name = "causal_conv.any.reference", .backend = "reference", .run = run_causal_conv};

}  // namespace reference
}  // namespace detail
}  // namespace weft
