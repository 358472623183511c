// Resizing, and sampling an image at points or in regions. ops/resample/ has the exact meanings.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/resample/grid_sample_reference.hpp>
#include <weft/ops/resample/resize_reference.hpp>
#include <weft/ops/resample/roi_align_reference.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/resample/kernels.hpp>
#endif

namespace weft {

inline namespace WEFT_FRONT {

inline Operator resize_operator() {
  return WEFT_BUILTIN_OPERATOR(resize);
}

inline Operator grid_sample_operator() {
  return WEFT_BUILTIN_OPERATOR(grid_sample);
}

inline Operator roi_align_operator() {
  return WEFT_BUILTIN_OPERATOR(roi_align);
}

/// Without axes, sizes and scales, it resizes x to the shape of y.
inline void resize(const Context& context, const InputView& x, const OutputView& y,
                   ResizeAttributes attributes = {}) {
  if (attributes.axes.rank() + attributes.sizes.rank() + attributes.scales.size() == 0) {
    attributes.sizes = y.desc().shape();
  }
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, resize_operator(), &attributes, inputs, outputs);
}

inline void resize(const InputView& x, const OutputView& y,
                   const ResizeAttributes& attributes = {}) {
  resize(Context{}, x, y, attributes);
}

inline void grid_sample(const Context& context, const InputView& x, const InputView& grid,
                        const OutputView& y, const GridSampleAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, grid};
  detail::Operand outputs[] = {y};
  detail::call_once(context, grid_sample_operator(), &attributes, inputs, outputs);
}

inline void grid_sample(const InputView& x, const InputView& grid, const OutputView& y,
                        const GridSampleAttributes& attributes = {}) {
  grid_sample(Context{}, x, grid, y, attributes);
}

inline void roi_align(const Context& context, const InputView& x, const InputView& rois,
                      const InputView& batch_indices, const OutputView& y,
                      const RoiAlignAttributes& attributes) {
  detail::Operand inputs[] = {x, rois, batch_indices};
  detail::Operand outputs[] = {y};
  detail::call_once(context, roi_align_operator(), &attributes, inputs, outputs);
}

inline void roi_align(const InputView& x, const InputView& rois, const InputView& batch_indices,
                      const OutputView& y, const RoiAlignAttributes& attributes) {
  roi_align(Context{}, x, rois, batch_indices, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
