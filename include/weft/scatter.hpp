// The scatters, and gather_elements, which reads where scatter_elements writes.
// ops/copy/scatter.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/copy/gather_elements.hpp>
#include <weft/ops/copy/scatter_reference.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/copy/gather_elements.hpp>
#include <weft/backends/cpu/copy/scatter.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {

inline Operator gather_elements_operator() {
  return WEFT_BUILTIN_OPERATOR(gather_elements);
}

inline Operator scatter_elements_operator() {
  return WEFT_BUILTIN_OPERATOR(scatter_elements);
}

inline Operator scatter_nd_operator() {
  return WEFT_BUILTIN_OPERATOR(scatter_nd);
}

/// An index out of range is an Error, and leaves y unspecified.
inline void gather_elements(const Context& context, const InputView& x, const InputView& indices,
                            const OutputView& y, const AxisAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, indices};
  detail::Operand outputs[] = {y};
  detail::call_once(context, gather_elements_operator(), &attributes, inputs, outputs);
}

inline void gather_elements(const InputView& x, const InputView& indices, const OutputView& y,
                            const AxisAttributes& attributes = {}) {
  gather_elements(Context{}, x, indices, y, attributes);
}

/// y may be x. An index out of range is an Error, and leaves y unspecified.
inline void scatter_elements(const Context& context, const InputView& x, const InputView& indices,
                             const InputView& updates, const OutputView& y,
                             const ScatterAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, indices, updates};
  detail::Operand outputs[] = {y};
  detail::call_once(context, scatter_elements_operator(), &attributes, inputs, outputs);
}

inline void scatter_elements(const InputView& x, const InputView& indices, const InputView& updates,
                             const OutputView& y, const ScatterAttributes& attributes = {}) {
  scatter_elements(Context{}, x, indices, updates, y, attributes);
}

/// y may be x. An index out of range is an Error, and leaves y unspecified.
inline void scatter_nd(const Context& context, const InputView& x, const InputView& indices,
                       const InputView& updates, const OutputView& y,
                       const ScatterAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, indices, updates};
  detail::Operand outputs[] = {y};
  detail::call_once(context, scatter_nd_operator(), &attributes, inputs, outputs);
}

inline void scatter_nd(const InputView& x, const InputView& indices, const InputView& updates,
                       const OutputView& y, const ScatterAttributes& attributes = {}) {
  scatter_nd(Context{}, x, indices, updates, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
