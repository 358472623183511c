// The copying operators, each as one or more strided copies.
#pragma once

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/backends/cpu/elementwise/conversions.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/copy/copy.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE std::byte* address_of(const Operand& operand, Index offset) {
  return advanced_bytes(operand.data, offset * size_of(operand.desc.dtype()));
}

/// For the operators whose output is one view of x.
struct ViewCopy {
  StridedCopy copy;
  Index first = 0;
};

/// `stride(axis, first)` is x's along an axis of y, and may move the first element.
template <class Stride>
WEFT_INLINE void plan_view_copy(const Problem& problem, KernelPlan& plan, const Stride& stride) {
  const TensorDesc& y = problem.output(0);
  auto& [copy, first] = plan.emplace<ViewCopy>(StridedCopy{size_of(y.dtype())});
  for (int axis = 0; axis < y.rank(); ++axis) {
    copy.add_axis(y.size(axis), stride(axis, first), y.stride(axis));
  }
  copy.plan(plan.threads);
}

inline RunStatus run_view_copy(const Call& call) noexcept {
  const auto& [copy, first] = call.plan.state<ViewCopy>();
  copy.run(call.executor, address_of(call.inputs[0], first), call.outputs[0].data);
  return {};
}

inline void plan_copy(const Problem& problem, KernelPlan& plan) {
  plan_view_copy(problem, plan,
                 [&](int axis, Index& /*first*/) { return problem.input(0).stride(axis); });
}

inline void plan_permute(const Problem& problem, KernelPlan& plan) {
  plan_view_copy(problem, plan, [&](int axis, Index& /*first*/) {
    return problem.input(0).stride(permuted_axis(problem, axis));
  });
}

inline void plan_slice(const Problem& problem, KernelPlan& plan) {
  plan_view_copy(problem, plan, [&](int axis, Index& first) {
    const SlicedAxis sliced{problem, axis};
    first += sliced.first * problem.input(0).stride(axis);
    return sliced.step * problem.input(0).stride(axis);
  });
}

/// Copies between a part and its place in the whole, which is `offset` along an axis.
WEFT_NOINLINE inline void copy_part(const Call& call, const Operand& part, const Operand& whole,
                                    int along, Index offset, bool to_whole) noexcept {
  StridedCopy copy{size_of(part.desc.dtype())};
  const TensorDesc& from = to_whole ? part.desc : whole.desc;
  const TensorDesc& to = to_whole ? whole.desc : part.desc;
  for (int axis = 0; axis < part.desc.rank(); ++axis) {
    copy.add_axis(part.desc.size(axis), from.stride(axis), to.stride(axis));
  }
  copy.plan(call.plan.threads);
  void* place = address_of(whole, offset * whole.desc.stride(along));
  copy.run(call.executor, to_whole ? part.data : place, to_whole ? place : part.data);
}

inline RunStatus run_concat(const Call& call) noexcept {
  const int axis = call.attributes<AxisAttributes>().axis;
  Index offset = 0;
  for (const Operand& part : call.inputs) {
    if (part.desc.present()) {
      copy_part(call, part, call.outputs[0], axis, offset, true);
      offset += part.desc.size(axis);
    }
  }
  return {};
}

inline RunStatus run_split(const Call& call) noexcept {
  const int axis = call.attributes<SplitAttributes>().axis;
  Index offset = split_part(call, 0).begin;
  for (Index i = 0; i < std::ssize(call.outputs); ++i) {
    if (call.output(i).present()) {
      copy_part(call, call.outputs[i], call.inputs[0], axis, offset, false);
    }
    offset += split_size(call, i);
  }
  return {};
}

/// x is copied to the middle of y, and the filled region then grows along one axis after another. A
/// border comes from the constant or from what y already has.
class Padder {
 public:
  WEFT_INLINE explicit Padder(const Call& call)
      : call_{call}, y_{call.output(0)}, attributes_{call.attributes<PadAttributes>()} {}

  WEFT_NOINLINE void run() noexcept {
    StridedCopy middle{size_of(y_.dtype())};
    Index first = 0;
    for (int axis = 0; axis < y_.rank(); ++axis) {
      const PaddedAxis padded{call_, axis};
      filled_[axis] = {padded.before, padded.kept.size};
      middle.add_axis(padded.kept.size, call_.input(0).stride(axis), y_.stride(axis));
      first += (padded.kept.size == 0 ? 0 : padded.kept.begin) * call_.input(0).stride(axis);
    }
    middle.plan(call_.plan.threads);
    middle.run(call_.executor, address_of(call_.inputs[0], first), corner(-1, 0));

    store_number(attributes_.value, y_.dtype(), constant_);
    for (int axis = y_.rank() - 1; axis >= 0; --axis) {
      const Index kept = filled_[axis].size;
      grow(axis, kept, true);
      grow(axis, kept, false);
    }
  }

 private:
  /// The filled region's first element, but at `index` along one axis.
  [[nodiscard]] WEFT_INLINE std::byte* corner(int along, Index index) const {
    Index offset = 0;
    for (int axis = 0; axis < y_.rank(); ++axis) {
      offset += (axis == along ? index : filled_[axis].begin) * y_.stride(axis);
    }
    return address_of(call_.outputs[0], offset);
  }

  /// To one end of an axis, of which `kept` elements came from x.
  WEFT_NOINLINE void grow(int along, Index kept, bool at_end) noexcept {
    const PadMode mode =
        attributes_.mode == PadMode::reflect && kept == 1 ? PadMode::edge : attributes_.mode;
    Range& has = filled_[along];
    const Range middle{PaddedAxis{call_, along}.before, kept};
    for (Index left = at_end ? y_.size(along) - has.end() : has.begin; left > 0;) {
      // Each pass adds at most one repeat of the middle, so that a mirror always stands at an end
      // of it.
      const Index count = mode == PadMode::wrap      ? smaller(left, kept)
                          : mode == PadMode::reflect ? smaller(left, kept - 1)
                                                     : left;
      const Index to = at_end ? has.end() : has.begin - count;
      const Index edge = at_end ? has.end() - 1 : has.begin;
      const Index from = mode == PadMode::wrap      ? (at_end ? middle.begin : middle.end() - count)
                         : mode == PadMode::reflect ? 2 * edge - to
                                                    : edge;
      const Index step = mode == PadMode::wrap ? 1 : mode == PadMode::reflect ? -1 : 0;
      StridedCopy border{size_of(y_.dtype())};
      for (int axis = 0; axis < y_.rank(); ++axis) {
        const Index stride = y_.stride(axis);
        border.add_axis(axis == along ? count : filled_[axis].size,
                        mode == PadMode::constant ? 0
                        : axis == along           ? step * stride
                                                  : stride,
                        stride);
      }
      border.plan(call_.plan.threads);
      const void* constant = call_.input(1).present() ? call_.inputs[1].data : constant_;
      border.run(call_.executor, mode == PadMode::constant ? constant : corner(along, from),
                 corner(along, to));
      has = {smaller(has.begin, to), has.size + count};
      left -= count;
    }
  }

  const Call& call_;
  const TensorDesc& y_;
  const PadAttributes& attributes_;
  Range filled_[max_rank];  // Along each axis.
  alignas(8) std::byte constant_[8] = {};
};

inline RunStatus run_pad(const Call& call) noexcept {
  if (call.output(0).count() > 0) {
    Padder{call}.run();
  }
  return {};
}

inline constexpr KernelName copy_name = cpu_name("copy.any.blocks");
inline constexpr KernelName permute_name = cpu_name("permute.any.blocks");
inline constexpr KernelName slice_name = cpu_name("slice.any.blocks");
inline constexpr KernelName concat_name = cpu_name("concat.any.blocks");
inline constexpr KernelName split_name = cpu_name("split.any.blocks");
inline constexpr KernelName pad_name = cpu_name("pad.any.blocks");

inline constexpr Kernel copy_kernels[] = {
    exact_kernel(copy_name, {.plan = plan_copy, .run = run_view_copy})};
inline constexpr Kernel permute_kernels[] = {
    exact_kernel(permute_name, {.plan = plan_permute, .run = run_view_copy})};
inline constexpr Kernel slice_kernels[] = {
    exact_kernel(slice_name, {.plan = plan_slice, .run = run_view_copy})};
inline constexpr Kernel concat_kernels[] = {exact_kernel(concat_name, {.run = run_concat})};
inline constexpr Kernel split_kernels[] = {exact_kernel(split_name, {.run = run_split})};
inline constexpr Kernel pad_kernels[] = {exact_kernel(pad_name, {.run = run_pad})};

}  // namespace weft::detail::WEFT_TARGET
