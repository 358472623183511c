// The activations that a matrix product, a convolution or a batch norm can apply to its results,
// beyond Relu and Clamp: `{.activation = weft::Gelu{}}`. Each is the operator of the same name.
#pragma once

#include <weft/elementwise.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/ops/elementwise/in_fp32.hpp>

namespace weft {
namespace detail::WEFT_FRONT {

template <Function function>
Activation bind_function(double alpha = 0, double beta = 0) {
#if WEFT_INCLUDE_CPU_KERNELS
  constexpr Routine routine = WEFT_TARGET::float_routine<function>;
  BoundFunction bound{define<function, double>, routine, {alpha, beta}, function, routine};
  if constexpr (!WEFT_TARGET::has_fma) {
    bound.reproducible_routine = lane_routine<function>;
  }
  return Activation{bound};
#else
  return Activation{bound_among<function>(function_operator<function>().kernels, alpha, beta)};
#endif
}

template <Function function>
struct WithoutParameters {
  operator Activation() const { return bind_function<function>(); }
};

template <Function function>
struct WithAlpha {
  double alpha = info_of(function).defaults[1];

  operator Activation() const { return bind_function<function>(alpha); }
};

template <Function function>
struct WithAlphaAndBeta {
  double alpha = info_of(function).defaults[1];
  double beta = info_of(function).defaults[2];

  operator Activation() const { return bind_function<function>(alpha, beta); }
};

}  // namespace detail::WEFT_FRONT

inline namespace WEFT_FRONT {

using Gelu = detail::WEFT_FRONT::WithoutParameters<Function::gelu>;
using GeluTanh = detail::WEFT_FRONT::WithoutParameters<Function::gelu_tanh>;
using HardSwish = detail::WEFT_FRONT::WithoutParameters<Function::hard_swish>;
using Sigmoid = detail::WEFT_FRONT::WithoutParameters<Function::sigmoid>;
using Softplus = detail::WEFT_FRONT::WithoutParameters<Function::softplus>;
using Tanh = detail::WEFT_FRONT::WithoutParameters<Function::tanh>;
using Elu = detail::WEFT_FRONT::WithAlpha<Function::elu>;
using LeakyRelu = detail::WEFT_FRONT::WithAlpha<Function::leaky_relu>;
using Swish = detail::WEFT_FRONT::WithAlpha<Function::swish>;
using HardSigmoid = detail::WEFT_FRONT::WithAlphaAndBeta<Function::hard_sigmoid>;

}  // namespace WEFT_FRONT

struct HardTanh {
  float low = -1;
  float high = 1;

  operator Activation() const { return Clamp{low, high}; }
};

}  // namespace weft
