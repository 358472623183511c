// Chooses elements by their values: the best k, those that are not zero, and the boxes that no
// better one overlaps. The headers of ops/select/ have the exact meaning.
#pragma once

#include <cstdint>
#include <optional>

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/select/non_max_suppression.hpp>
#include <weft/ops/select/nonzero.hpp>
#include <weft/ops/select/top_k.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/select/keep_boxes.hpp>
#include <weft/backends/cpu/select/nonzero.hpp>
#include <weft/backends/cpu/select/top_k.hpp>
#endif

namespace weft {

struct SuppressionOptions {
  float iou_threshold = 0.5F;                 ///< A box goes if it overlaps a better one by more.
  std::optional<float> score_threshold = {};  ///< Only boxes with a higher score take part.
  Index most_per_class = INT64_MAX;
  /// Whether a box is (x, y, width, height) about its centre, or else two opposite corners.
  bool centered = false;
};

inline namespace WEFT_FRONT {

inline Operator top_k_operator() {
  return WEFT_BUILTIN_OPERATOR(top_k);
}

inline Operator count_nonzero_operator() {
  return WEFT_BUILTIN_OPERATOR(count_nonzero);
}

inline Operator locate_nonzero_operator() {
  return WEFT_BUILTIN_OPERATOR(locate_nonzero);
}

inline Operator keep_boxes_operator() {
  return WEFT_BUILTIN_OPERATOR(keep_boxes);
}

inline void top_k(const Context& context, const InputView& x, const OutputView& values,
                  const OutputView& indices, const TopKAttributes& attributes) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {values, indices};
  detail::call_once(context, top_k_operator(), &attributes, inputs, outputs);
}

inline void top_k(const InputView& x, const OutputView& values, const OutputView& indices,
                  const TopKAttributes& attributes) {
  top_k(Context{}, x, values, indices, attributes);
}

inline Index count_nonzero(const Context& context, const InputView& x) {
  Index count = 0;
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {TensorView<Index>{&count, Shape{}}};
  detail::call_once(context, count_nonzero_operator(), nullptr, inputs, outputs);
  return count;
}

inline Index count_nonzero(const InputView& x) {
  return count_nonzero(Context{}, x);
}

/// A column for each element that is not zero, with its index along each axis.
inline Tensor<Index> nonzero(const Context& context, const InputView& x) {
  const CountAttributes attributes{count_nonzero(context, x)};
  Tensor<Index> places{Shape{x.desc().rank(), attributes.count}};
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {places.view()};
  detail::call_once(context, locate_nonzero_operator(), &attributes, inputs, outputs);
  return places;
}

inline Tensor<Index> nonzero(const InputView& x) {
  return nonzero(Context{}, x);
}

/// Of boxes [images, n, 4] with scores [images, classes, n], a row (image, class, box) for each one
/// that is kept.
inline Tensor<Index> non_max_suppression(const Context& context, const InputView& boxes,
                                         const InputView& scores,
                                         const SuppressionOptions& options = {}) {
  const SuppressionAttributes attributes{options.most_per_class, options.centered};
  detail::Operand inputs[] = {
      boxes, scores, TensorView<const float>{&options.iou_threshold, Shape{}}, {}};
  if (options.score_threshold) {
    inputs[detail::suppression_input::score_threshold] =
        TensorView<const float>{&*options.score_threshold, Shape{}};
  }
  Tensor<std::int32_t> kept{
      detail::infer_output(detail::keep_boxes_contract, {inputs, {}, &attributes}, 0).shape()};
  CountAttributes found;
  detail::Operand padded[] = {kept.view(), TensorView<Index>{&found.count, Shape{}}};
  detail::call_once(context, keep_boxes_operator(), &attributes, inputs, padded);

  Tensor<Index> selected{Shape{found.count, 3}};
  detail::Operand outputs[] = {selected.view()};
  detail::call_once(
      context, detail::with_reference(detail::list_boxes_contract, detail::reference::list_boxes),
      &found, {padded, 1}, outputs);
  return selected;
}

inline Tensor<Index> non_max_suppression(const InputView& boxes, const InputView& scores,
                                         const SuppressionOptions& options = {}) {
  return non_max_suppression(Context{}, boxes, scores, options);
}

}  // namespace WEFT_FRONT
}  // namespace weft
