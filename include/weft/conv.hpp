// Two-dimensional convolution. ops/conv.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/backends/reference/conv.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/plan.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/conv.hpp>
#endif

namespace weft {

/// ConvAttributes, and the bias.
struct ConvOptions {
  InputView bias = {};  ///< One value for each output channel.
  Dims strides = {};
  Dims pads = {};
  Dims dilations = {};
  Index groups = 1;
  Padding padding = Padding::given;
  Activation activation = {};
};

namespace detail {

inline ConvAttributes attributes_of(const ConvOptions& options) {
  return {options.strides, options.pads,    options.dilations,
          options.groups,  options.padding, options.activation};
}

}  // namespace detail

inline namespace WEFT_FRONT {

inline Operator conv_operator() {
  return WEFT_BUILTIN_OPERATOR(conv);
}

inline void conv(const Context& context, const InputView& x, const InputView& w,
                 const OutputView& y, const ConvOptions& options = {}) {
  const ConvAttributes attributes = detail::attributes_of(options);
  detail::Operand inputs[] = {x, w, options.bias};
  detail::Operand outputs[] = {y};
  detail::call_once(context, conv_operator(), &attributes, inputs, outputs);
}

inline void conv(const InputView& x, const InputView& w, const OutputView& y,
                 const ConvOptions& options = {}) {
  conv(Context{}, x, w, y, options);
}

/// Plans `run(x, y)`. The plan keeps its own weights and bias, and its output() describes y.
/// Give `y` only if the output will not be contiguous.
inline Plan plan_conv(ContextRef context, const TensorDesc& x, const InputView& w,
                      const ConvOptions& options = {}, const TensorDesc& y = {}) {
  detail::Step step{context, conv_operator(), detail::attributes_of(options)};
  step.call().inputs[0] = x;
  step.set_constant(1, detail::copy_constant(w, context->options().allocator));
  step.set_constant(2, detail::copy_constant(options.bias, context->options().allocator));
  return {context, std::move(step), y};
}

}  // namespace WEFT_FRONT
}  // namespace weft
