// Copies between any strides, and the operators that rearrange a tensor. ops/copy/copy.hpp has the
// exact meaning.
#pragma once

#include <vector>

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/copy/copy_reference.hpp>
#include <weft/ops/copy/gather_nd.hpp>
#include <weft/ops/copy/trilu.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/copy/copy.hpp>
#include <weft/backends/cpu/copy/gather.hpp>
#endif

namespace weft {
namespace detail {

/// Checks that the parts make up the whole. Whichever of them are written may share no memory
/// with the others.
template <class Whole, class Part>
void check_parts(const char* op, const Whole& whole, const std::vector<Part>& parts, int axis) {
  constexpr bool writes_parts = std::is_same_v<Part, OutputView>;
  axis = checked_axis(op, axis, whole.desc());
  Index left = whole.desc().size(axis);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const TensorDesc& part = parts[i].desc();
    check_part(op, i, part, whole.desc(), axis);
    left = larger(left - part.size(axis), -1);
    bool overlaps = overlap(whole.desc(), whole.data(), part, parts[i].data()) ||
                    overlaps_itself(writes_parts ? part : whole.desc());
    for (std::size_t j = 0; writes_parts && j < i; ++j) {
      overlaps = overlaps || overlap(parts[j].desc(), parts[j].data(), part, parts[i].data());
    }
    if (overlaps) {
      fail({op, ": an output overlaps itself or another operand: part ", i, " is ", part,
            ", the whole is ", whole.desc()});
    }
  }
  if (left != 0 || parts.empty()) {
    fail({op, ": the ", parts.size(), " parts do not add up to axis ", axis, " of ", whole.desc()});
  }
}

}  // namespace detail

struct TriluOptions {
  bool upper = true;
  Index diagonal = 0;  ///< The last one kept. Positive ones are above the main one.
};

inline namespace WEFT_FRONT {

inline Operator copy_operator() {
  return WEFT_BUILTIN_OPERATOR(copy);
}

inline Operator permute_operator() {
  return WEFT_BUILTIN_OPERATOR(permute);
}

inline Operator slice_operator() {
  return WEFT_BUILTIN_OPERATOR(slice);
}

inline Operator concat_operator() {
  return WEFT_BUILTIN_OPERATOR(concat);
}

inline Operator split_operator() {
  return WEFT_BUILTIN_OPERATOR(split);
}

inline Operator gather_operator() {
  return WEFT_BUILTIN_OPERATOR(gather);
}

inline Operator pad_operator() {
  return WEFT_BUILTIN_OPERATOR(pad);
}

inline Operator gather_nd_operator() {
  return WEFT_BUILTIN_OPERATOR(gather_nd);
}

inline Operator trilu_operator() {
  return detail::with_reference(detail::trilu_contract, detail::reference::trilu);
}

inline void copy(const Context& context, const InputView& x, const OutputView& y) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, copy_operator(), nullptr, inputs, outputs);
}

inline void copy(const InputView& x, const OutputView& y) {
  copy(Context{}, x, y);
}

inline void permute(const Context& context, const InputView& x, const OutputView& y,
                    const PermuteAttributes& attributes = {}) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, permute_operator(), &attributes, inputs, outputs);
}

inline void permute(const InputView& x, const OutputView& y,
                    const PermuteAttributes& attributes = {}) {
  permute(Context{}, x, y, attributes);
}

inline void slice(const Context& context, const InputView& x, const OutputView& y,
                  const SliceAttributes& attributes) {
  detail::Operand inputs[] = {x};
  detail::Operand outputs[] = {y};
  detail::call_once(context, slice_operator(), &attributes, inputs, outputs);
}

inline void slice(const InputView& x, const OutputView& y, const SliceAttributes& attributes) {
  slice(Context{}, x, y, attributes);
}

/// An index out of range is an Error, and leaves y unspecified.
inline void gather(const Context& context, const InputView& x, const InputView& indices,
                   const OutputView& y, const AxisAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, indices};
  detail::Operand outputs[] = {y};
  detail::call_once(context, gather_operator(), &attributes, inputs, outputs);
}

inline void gather(const InputView& x, const InputView& indices, const OutputView& y,
                   const AxisAttributes& attributes = {}) {
  gather(Context{}, x, indices, y, attributes);
}

/// An index out of range is an Error, and leaves y unspecified.
inline void gather_nd(const Context& context, const InputView& x, const InputView& indices,
                      const OutputView& y, const GatherNdAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, indices};
  detail::Operand outputs[] = {y};
  detail::call_once(context, gather_nd_operator(), &attributes, inputs, outputs);
}

inline void gather_nd(const InputView& x, const InputView& indices, const OutputView& y,
                      const GatherNdAttributes& attributes = {}) {
  gather_nd(Context{}, x, indices, y, attributes);
}

/// The upper or the lower triangle of each matrix, with zeros elsewhere.
inline void trilu(const Context& context, const InputView& x, const OutputView& y,
                  const TriluOptions& options = {}) {
  const TriluAttributes attributes{options.upper};
  detail::Operand inputs[] = {x, TensorView<const Index>{&options.diagonal, Shape{}}};
  detail::Operand outputs[] = {y};
  detail::call_once(context, trilu_operator(), &attributes, inputs, outputs);
}

inline void trilu(const InputView& x, const OutputView& y, const TriluOptions& options = {}) {
  trilu(Context{}, x, y, options);
}

inline void pad(const Context& context, const InputView& x, const OutputView& y,
                const PadAttributes& attributes) {
  detail::Operand inputs[] = {x, {}};
  detail::Operand outputs[] = {y};
  detail::call_once(context, pad_operator(), &attributes, inputs, outputs);
}

inline void pad(const InputView& x, const OutputView& y, const PadAttributes& attributes) {
  pad(Context{}, x, y, attributes);
}

/// Of any number of parts: tensors in braces, or a container of tensors or of views.
template <detail::ListOf<detail::InputRef> Parts = detail::InputList>
void concat(const Context& context, const Parts& parts, const OutputView& y,
            const AxisAttributes& attributes = {}) {
  const std::vector<InputView> all(parts.begin(), parts.end());
  detail::check_parts("concat", y, all, attributes.axis);
  std::vector<detail::Operand> inputs(
      detail::operand_count(detail::concat_contract.inputs, all.size()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const TensorDesc& part = all[i].desc();
    inputs[i] = InputView{
        all[i].data(),
        TensorDesc{part.dtype(), part.shape(), part.strides(), y.desc().layout()}.with_device(
            part.on_device())};
  }
  detail::Operand outputs[] = {y};
  detail::call_once(context, concat_operator(), &attributes, inputs, outputs);
}

template <detail::ListOf<detail::InputRef> Parts = detail::InputList>
void concat(const Parts& parts, const OutputView& y, const AxisAttributes& attributes = {}) {
  concat(Context{}, parts, y, attributes);
}

/// Into any number of parts, whose sizes say where to cut.
template <detail::ListOf<detail::OutputRef> Parts = detail::OutputList>
void split(const Context& context, const InputView& x, Parts&& parts,
           const AxisAttributes& along = {}) {
  const std::vector<OutputView> all(parts.begin(), parts.end());
  detail::check_parts("split", x, all, along.axis);
  SplitAttributes attributes{along.axis};
  std::vector<detail::Operand> outputs(
      detail::operand_count(detail::split_contract.outputs, all.size()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const TensorDesc& part = all[i].desc();
    attributes.sizes.push_back(part.size(along.axis));
    outputs[i] = OutputView{
        all[i].data(),
        TensorDesc{part.dtype(), part.shape(), part.strides()}.with_device(part.on_device())};
  }
  detail::Operand inputs[] = {x};
  detail::call_once(context, split_operator(), &attributes, inputs, outputs);
}

template <detail::ListOf<detail::OutputRef> Parts = detail::OutputList>
void split(const InputView& x, Parts&& parts, const AxisAttributes& along = {}) {
  split(Context{}, x, parts, along);
}

}  // namespace WEFT_FRONT
}  // namespace weft
