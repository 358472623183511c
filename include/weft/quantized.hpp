// Convolutions, products, sums and average pools of bytes. ops/quantize/requantization.hpp has the
// exact meaning. For a maximum, max_pool() takes bytes as they are.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/quantize/quantized_reference.hpp>
#include <weft/registry/plan.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/quantize/quantized_add.hpp>
#include <weft/backends/cpu/quantize/quantized_conv.hpp>
#include <weft/backends/cpu/quantize/quantized_matmul.hpp>
#include <weft/backends/cpu/quantize/quantized_pool.hpp>
#endif

namespace weft {

/// What the bytes of a tensor stand for: (byte - zero_point) * scale. Each is one value or, for
/// weights, may have one for each output channel.
struct Scaling {
  InputView scale = {};
  InputView zero_point = {};  ///< In the bytes' type. A result needs one.
};

/// Without a scale for y the result is f32, and a convolution's without one for w either is i32.
struct Requantization {
  Scaling x = {};
  Scaling w = {};
  Scaling y = {};
  InputView bias = {};      ///< For each output channel: an i32 in the sums' units, or an f32.
  InputView residual = {};  ///< For an f32 result. A plan takes it anew in each run.
};

struct QuantizedAddOptions {
  Scaling a = {};
  Scaling b = {};
  Scaling y = {};
  Activation activation = {};  ///< Only a clamp.
};

namespace detail {

struct RequantizingCall {
  Operand inputs[QuantizedInput::count];

  RequantizingCall(const Operand& x, const InputView& w, const Requantization& by)
      : inputs{x,          w,
               by.bias,    by.residual,
               by.x.scale, by.x.zero_point,
               by.w.scale, by.w.zero_point,
               by.y.scale, by.y.zero_point} {}

  void run(const Context& context, const Operator& op, const void* attributes,
           const OutputView& y) {
    Operand outputs[] = {y};
    call_once(context, op, attributes, inputs, outputs);
  }

  WEFT_ON_DEMAND
  [[nodiscard]] Plan plan(const Context& context, const Operator& op, const Attributes& attributes,
                          const TensorDesc& y) const {
    PlannedCall step{context, op, attributes};
    for (std::size_t i = 0; i < QuantizedInput::count; ++i) {
      if (i == QuantizedInput::x || i == QuantizedInput::residual) {
        step.call().inputs[i] = inputs[i].desc;
      } else {
        step.set_constant(
            i, copy_constant({inputs[i].data, inputs[i].desc}, context.options().allocator));
      }
    }
    return {context, std::move(step), y};
  }
};

}  // namespace detail

inline namespace WEFT_FRONT {

inline Operator quantized_conv_operator() {
  return WEFT_BUILTIN_OPERATOR(quantized_conv);
}

inline Operator quantized_matmul_operator() {
  return WEFT_BUILTIN_OPERATOR(quantized_matmul);
}

inline Operator quantized_add_operator() {
  return WEFT_BUILTIN_OPERATOR(quantized_add);
}

inline Operator quantized_average_pool_operator() {
  return WEFT_BUILTIN_OPERATOR(quantized_average_pool);
}

/// Of the attributes, it takes the window, the groups and the activation.
inline void quantized_conv(const Context& context, const InputView& x, const InputView& w,
                           const OutputView& y, const Requantization& by,
                           const ConvAttributes& attributes = {}) {
  detail::RequantizingCall{x, w, by}.run(context, quantized_conv_operator(), &attributes, y);
}

inline void quantized_conv(const InputView& x, const InputView& w, const OutputView& y,
                           const Requantization& by, const ConvAttributes& attributes = {}) {
  quantized_conv(Context{}, x, w, y, by, attributes);
}

/// Plans `run(x, y)`, or `run({x, residual}, y)`. The plan keeps its own copies of the other
/// tensors. Give `y` only if the output will not be contiguous.
inline Plan plan_quantized_conv(ContextRef context, const TensorDesc& x, const InputView& w,
                                const Requantization& by, const ConvAttributes& attributes = {},
                                const TensorDesc& y = {}) {
  return detail::RequantizingCall{x, w, by}.plan(context, quantized_conv_operator(), attributes, y);
}

/// Of the attributes, it takes the transposes and the activation.
inline void quantized_matmul(const Context& context, const InputView& x, const InputView& w,
                             const OutputView& y, const Requantization& by,
                             const MatmulAttributes& attributes = {}) {
  detail::RequantizingCall{x, w, by}.run(context, quantized_matmul_operator(), &attributes, y);
}

inline void quantized_matmul(const InputView& x, const InputView& w, const OutputView& y,
                             const Requantization& by, const MatmulAttributes& attributes = {}) {
  quantized_matmul(Context{}, x, w, y, by, attributes);
}

/// As plan_quantized_conv().
inline Plan plan_quantized_matmul(ContextRef context, const TensorDesc& x, const InputView& w,
                                  const Requantization& by, const MatmulAttributes& attributes = {},
                                  const TensorDesc& y = {}) {
  return detail::RequantizingCall{x, w, by}.plan(context, quantized_matmul_operator(), attributes,
                                                 y);
}

/// With `{}` for b, it only requantises a.
inline void quantized_add(const Context& context, const InputView& a, const InputView& b,
                          const OutputView& y, const QuantizedAddOptions& options) {
  const QuantizedAddAttributes attributes{options.activation};
  detail::Operand inputs[] = {
      a, options.a.scale, options.a.zero_point, options.y.scale, options.y.zero_point,
      b, options.b.scale, options.b.zero_point};
  detail::Operand outputs[] = {y};
  detail::call_once(context, quantized_add_operator(), &attributes, inputs, outputs);
}

inline void quantized_add(const InputView& a, const InputView& b, const OutputView& y,
                          const QuantizedAddOptions& options) {
  quantized_add(Context{}, a, b, y, options);
}

inline void quantized_average_pool(const Context& context, const InputView& x, const OutputView& y,
                                   const Scaling& of_x, const Scaling& of_y,
                                   const PoolAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, of_x.scale, of_x.zero_point, of_y.scale, of_y.zero_point};
  detail::Operand outputs[] = {y};
  detail::call_once(context, quantized_average_pool_operator(), &attributes, inputs, outputs);
}

inline void quantized_average_pool(const InputView& x, const OutputView& y, const Scaling& of_x,
                                   const Scaling& of_y, const PoolAttributes& attributes = {}) {
  quantized_average_pool(Context{}, x, y, of_x, of_y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
