// Layer normalisation over any axis or run of axes. ops/layer_norm.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/backends/reference/layer_norm.hpp>
#include <weft/core/tensor.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/layer_norm.hpp>
#endif

namespace weft {

struct LayerNormOptions {
  InputView scale = {};
  InputView bias = {};
  int axis = -1;       ///< The first normalised axis.
  int last_axis = -1;  ///< The last. `{.axis = 1, .last_axis = 1}` normalises NCHW's channels.
  float epsilon = LayerNormAttributes{}.epsilon;
  OutputView mean = {};  ///< If wanted: x's shape, with size 1 on the normalised axes.
  OutputView inverse_deviation = {};
};

inline namespace WEFT_FRONT {

inline Operator layer_norm_operator() {
  return WEFT_BUILTIN_OPERATOR(layer_norm);
}

inline void layer_norm(const Context& context, const InputView& x, const OutputView& y,
                       const LayerNormOptions& options = {}) {
  const LayerNormAttributes attributes{options.axis, options.last_axis, options.epsilon};
  detail::Operand inputs[] = {x, options.scale, options.bias};
  detail::Operand outputs[] = {y, options.mean, options.inverse_deviation};
  detail::call_once(context, layer_norm_operator(), &attributes, inputs, outputs);
}

inline void layer_norm(const InputView& x, const OutputView& y,
                       const LayerNormOptions& options = {}) {
  layer_norm(Context{}, x, y, options);
}

}  // namespace WEFT_FRONT
}  // namespace weft
