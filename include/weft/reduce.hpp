// Sums, products, norms, extremes and their places, over any set of axes. ops/reduce/reduce.hpp has
// the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/reduce/cumsum.hpp>
#include <weft/ops/reduce/reduce_reference.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/reduce/cumsum.hpp>
#include <weft/backends/cpu/reduce/reduce.hpp>
#endif

namespace weft {

/// The output may have the reduced axes with size 1, or leave them out.
struct ReduceOptions {
  Dims axes = {};           ///< None means all.
  bool last_index = false;  ///< Whether argmax and argmin take the last of equals.
};

namespace detail {

inline void call_reduce(const Context& context, const Operator& op, const InputView& x,
                        const OutputView& y, const ReduceOptions& options) {
  const ReduceAttributes attributes{options.axes, y.desc().rank() == x.desc().rank(),
                                    options.last_index};
  Operand inputs[] = {x};
  Operand outputs[] = {y};
  call_once(context, op, &attributes, inputs, outputs);
}

}  // namespace detail

inline namespace WEFT_FRONT {

// NAME([context,] x, y, options) and NAME_operator().
#define WEFT_REDUCTION(name, which)                                                       \
  template <detail::Reduction r = detail::Reduction::which>                               \
  Operator name##_operator() {                                                            \
    return WEFT_FAMILY_OPERATOR(reduce, r);                                               \
  }                                                                                       \
  template <detail::Reduction r = detail::Reduction::which>                               \
  void name(const Context& context, const InputView& x, const OutputView& y,              \
            const ReduceOptions& options = {}) {                                          \
    detail::call_reduce(context, name##_operator<r>(), x, y, options);                    \
  }                                                                                       \
  template <detail::Reduction r = detail::Reduction::which>                               \
  void name(const InputView& x, const OutputView& y, const ReduceOptions& options = {}) { \
    detail::call_reduce(Context{}, name##_operator<r>(), x, y, options);                  \
  }

WEFT_REDUCTION(reduce_sum, sum)
WEFT_REDUCTION(reduce_mean, mean)
WEFT_REDUCTION(reduce_max, largest)
WEFT_REDUCTION(reduce_min, smallest)
WEFT_REDUCTION(reduce_l2, l2)
WEFT_REDUCTION(reduce_l1, l1)
WEFT_REDUCTION(reduce_sum_square, sum_square)
WEFT_REDUCTION(reduce_prod, product)
WEFT_REDUCTION(reduce_log_sum, log_sum)
WEFT_REDUCTION(reduce_log_sum_exp, log_sum_exp)
WEFT_REDUCTION(argmax, argmax)
WEFT_REDUCTION(argmin, argmin)

#undef WEFT_REDUCTION

template <class Float = float>
Operator cumsum_operator() {
  return WEFT_BUILTIN_OPERATOR(cumsum, <Float>);
}

/// The running sums along an axis.
template <class Float = float>
void cumsum(const Context& context, const InputView& x, const OutputView& y,
            const CumSumAttributes& attributes = {}) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, cumsum_operator<Float>(), &attributes, inputs, outputs);
}

template <class Float = float>
void cumsum(const InputView& x, const OutputView& y, const CumSumAttributes& attributes = {}) {
  cumsum<Float>(Context{}, x, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
