// The scatters: x is copied to y unless it is y, and the updates are then applied in order.
//
// All of an element's updates come from one thread, so that their order is the same on any number
// of threads. Threads divide either
//
//   the batches   the places before the axis of scatter_elements, which share no element; or
//   y             each reads every index, and applies the entries that start in its part of y.
#pragma once

#include <weft/backends/cpu/copy/copy.hpp>
#include <weft/backends/cpu/copy/gather_elements.hpp>
#include <weft/ops/copy/scatter.hpp>
#include <weft/ops/copy/tensor_scatter.hpp>

namespace weft::detail::WEFT_TARGET {

/// Dividing y pays if an entry takes much longer to apply than to skip.
inline constexpr Index least_owned_entry_bytes = 256;

struct ScatterPlan {
  Entries entries;
  StridedCopy x_to_y;
  Index batches = 1;
  bool divides_y = false;
  int parts = 1;
};

WEFT_INLINE StridedCopy planned_copy(const TensorDesc& from, const TensorDesc& to, int threads) {
  StridedCopy copy{size_of(from.dtype())};
  for (int axis = 0; axis < from.rank(); ++axis) {
    copy.add_axis(from.size(axis), from.stride(axis), to.stride(axis));
  }
  copy.plan(threads);
  return copy;
}

WEFT_NOINLINE inline void plan_scattering(const Problem& problem, const Entries& entries,
                                          Index batches, KernelPlan& plan) {
  auto& state = plan.emplace<ScatterPlan>(
      entries, planned_copy(problem.input(0), problem.output(0), plan.threads), batches);
  state.divides_y = batches < plan.threads && entries.entry_bytes() >= least_owned_entry_bytes;
  state.parts =
      parts_for(plan.threads, state.divides_y ? entries.count() : batches, entries.cycles());
  state.entries.plan_copy(true, state.parts > 1 ? 1 : plan.threads);
}

inline void plan_scatter_elements(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& y = problem.output(0);
  const TensorDesc& indices = problem.input(1);
  const int along = from_start(problem.attributes<ScatterAttributes>().axis, y);
  Index batches = 1;
  for (int axis = 0; axis < along; ++axis) {
    batches *= indices.size(axis);
  }
  plan_scattering(problem, element_entries(y, problem.input(2), indices, along), batches, plan);
}

inline void plan_scatter_nd(const Problem& problem, KernelPlan& plan) {
  Entries entries{size_of(problem.input(0).dtype())};
  entries.add_index_rows(problem.output(0), problem.input(2), problem.input(1), 0);
  plan_scattering(problem, entries, 1, plan);
}

/// For a float, or for the compiler's vector of them.
template <class T>
WEFT_INLINE T after_update(ScatterReduction reduction, T old, T update) {
  switch (reduction) {
    case ScatterReduction::add:
      return old + update;
    case ScatterReduction::mul:
      return old * update;
    default:
      const T if_ordered = reduction == ScatterReduction::maximum ? (update > old ? update : old)
                                                                  : (update < old ? update : old);
      // NOLINTNEXTLINE(misc-redundant-expression): it is false for NaN
      return update == update ? if_ordered : update;
  }
}

/// `steps` are the strides of `to` and of `from`.
template <ScatterReduction reduction>
WEFT_INLINE void reduce_run_by(float* to, const float* from, Offsets<2> steps, Index length) {
  Index i = 0;
  if (steps[0] == 1 && steps[1] == 1) {
    for (; i + lanes <= length; i += lanes) {
      write(to + i,
            after_update(reduction, read<NativeFloats>(to + i), read<NativeFloats>(from + i)));
    }
  }
  for (; i < length; ++i) {
    to[i * steps[0]] = after_update(reduction, to[i * steps[0]], from[i * steps[1]]);
  }
}

WEFT_NOINLINE inline void reduce_run(ScatterReduction reduction, float* to, const float* from,
                                     Offsets<2> steps, Index length) noexcept {
  using enum ScatterReduction;
  switch (reduction) {
    case add:
      return reduce_run_by<add>(to, from, steps, length);
    case mul:
      return reduce_run_by<mul>(to, from, steps, length);
    case maximum:
      return reduce_run_by<maximum>(to, from, steps, length);
    default:
      return reduce_run_by<minimum>(to, from, steps, length);
  }
}

WEFT_INLINE void reduce_entry(ScatterReduction reduction, const Loop<2>& elements, float* entry,
                              const float* updates) {
  const auto [length, steps] = elements.inner();
  const Index count = elements.count();
  for (Index first = 0; first < count; first += length) {
    const Offsets<2> at = first == 0 ? Offsets<2>{} : elements.at(first);
    reduce_run(reduction, entry + at[0], updates + at[1], steps, length);
  }
}

/// Applies batches [begin, end) or, if the plan divides y, the entries that start at those bytes of
/// it. Gives whether every index was in range.
WEFT_NOINLINE inline bool scatter_some(const Call& call, Index begin, Index end) noexcept {
  const auto& plan = call.plan.state<ScatterPlan>();
  const Entries& entries = plan.entries;
  const ScatterReduction reduction = call.attributes<ScatterAttributes>().reduction;
  const Index per_batch = entries.count() / plan.batches;
  const EntryRange range{call.outputs[0].data, call.inputs[2].data, call.inputs[1],
                         plan.divides_y ? 0 : begin * per_batch,
                         plan.divides_y ? entries.count() : end * per_batch};
  if (entries.are_words() && reduction == ScatterReduction::none) {
    return entries.for_each<true>(
        range, [](void* to, const void* from) { __builtin_memcpy(to, from, 4); });
  }
  if (entries.are_words()) {
    return entries.for_each<false>(
        range, [reduction](void* to, const void* from) WEFT_INLINE_LAMBDA {
          write(to, after_update(reduction, read<float>(to), read<float>(from)));
        });
  }
  const std::byte* y_start = advanced_bytes(call.outputs[0].data, call.output(0).first_byte());
  return entries.for_each<false>(
      range, [&](std::byte* to, const std::byte* from) WEFT_INLINE_LAMBDA {
        if (plan.divides_y && (to - y_start < begin || to - y_start >= end)) {
          return;
        }
        if (reduction == ScatterReduction::none) {
          entries.copy(call.executor, from, to);
        } else {
          reduce_entry(reduction, entries.inner(), reinterpret_cast<float*>(to),
                       reinterpret_cast<const float*>(from));
        }
      });
}

inline RunStatus run_scatter(const Call& call) noexcept {
  const auto& plan = call.plan.state<ScatterPlan>();
  if (call.inputs[0].data != call.outputs[0].data) {
    plan.x_to_y.run(call.executor, call.inputs[0].data, call.outputs[0].data);
  }
  if (call.input(2).count() == 0) {
    return {};
  }
  const char* fault = nullptr;
  parallel_for(call.executor, plan.parts,
               plan.divides_y ? call.output(0).span_bytes() : plan.batches,
               [&](Index begin, Index end, int /*part*/) {
                 if (!scatter_some(call, begin, end)) {
                   __atomic_store_n(&fault, index_out_of_range, __ATOMIC_RELAXED);
                 }
               });
  return {fault};
}

inline const char* declines_scatter(const Problem& problem) {
  const ScatterReduction reduction = problem.attributes<ScatterAttributes>().reduction;
  if (reduction == ScatterReduction::mean) {
    return "it takes no means";
  }
  return reduction == ScatterReduction::none ? nullptr : unless_f32(problem);
}

/// Copies `count` of an item's updates, from step `from` of those to position `to` of y.
WEFT_NOINLINE inline void append_steps(const Call& call, Index item, Index from, Index to,
                                       Index count) noexcept {
  const TensorDesc& updates = call.input(1);
  const TensorDesc& y = call.output(0);
  const int along = from_start(call.attributes<TensorScatterAttributes>().axis, y);
  StridedCopy copy{size_of(y.dtype())};
  for (int axis = 1; axis < y.rank(); ++axis) {
    copy.add_axis(axis == along ? count : y.size(axis), updates.stride(axis), y.stride(axis));
  }
  copy.plan(call.plan.threads);
  copy.run(call.executor,
           address_of(call.inputs[1], item * updates.stride(0) + from * updates.stride(along)),
           address_of(call.outputs[0], item * y.stride(0) + to * y.stride(along)));
}

inline RunStatus run_tensor_scatter(const Call& call) noexcept {
  if (call.inputs[0].data != call.outputs[0].data) {
    planned_copy(call.input(0), call.output(0), call.plan.threads)
        .run(call.executor, call.inputs[0].data, call.outputs[0].data);
  }
  const TensorDesc& updates = call.input(1);
  const int along = call.attributes<TensorScatterAttributes>().axis;
  const Index steps = updates.size(along);
  for (Index item = 0; updates.count() > 0 && item < updates.size(0); ++item) {
    const Index first = first_position(call, item);
    if (first < 0) {
      return {index_out_of_range};
    }
    const Index before_wrap = smaller(steps, call.output(0).size(along) - first);
    append_steps(call, item, 0, first, before_wrap);
    if (before_wrap < steps) {
      append_steps(call, item, before_wrap, 0, steps - before_wrap);
    }
  }
  return {};
}

inline constexpr KernelName scatter_elements_name = cpu_name("scatter_elements.any.blocks");
inline constexpr KernelName scatter_nd_name = cpu_name("scatter_nd.any.blocks");
inline constexpr KernelName tensor_scatter_name = cpu_name("tensor_scatter.any.blocks");

inline constexpr Kernel scatter_elements_kernels[] = {exact_kernel(
    scatter_elements_name,
    {.declines = declines_scatter, .plan = plan_scatter_elements, .run = run_scatter})};
inline constexpr Kernel scatter_nd_kernels[] = {exact_kernel(
    scatter_nd_name, {.declines = declines_scatter, .plan = plan_scatter_nd, .run = run_scatter})};
inline constexpr Kernel tensor_scatter_kernels[] = {
    exact_kernel(tensor_scatter_name, {.run = run_tensor_scatter})};

}  // namespace weft::detail::WEFT_TARGET
