// Group norm: each image's channels are divided into groups, and each group is normalised by the
// mean and the variance of all its channels' pixels. It takes three steps:
//
//   1  MeasureChannels    the mean and the variance of each channel
//   2  combine_channels   those of each group, and from them three terms for each channel
//   3  ScaleChannels      y = (x - centre) * factor + offset
//
// Steps 1 and 3 take a channel as a line (see line_tile.hpp). That makes NCHW a case of long rows
// and NHWC one of columns, whatever the size of a group.
#pragma once

#include <weft/backends/cpu/copy/float_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/norm/lines.hpp>
#include <weft/backends/cpu/norm/moments.hpp>
#include <weft/ops/norm/group_norm.hpp>
#include <weft/ops/norm/ordered_moments.hpp>

namespace weft::detail::WEFT_TARGET {

/// After x and y come arrays in the workspace, with a value for each channel. Step 1 writes its
/// Moments to `centre`, `correction` and `variance`. Step 2 sets `centre`, `factor` and `offset`.
namespace group_operand {
enum : int { x, y, centre, correction, variance, factor, offset, count };
}
using GroupData = LineData<group_operand::count>;
using GroupOperands = LineOperands<group_operand::count>;

template <class T>
struct MeasureChannels {
  template <class Tile>
  WEFT_INLINE static void run(const GroupOperands& operands, const TileBatch<Tile>& batch) {
    using namespace group_operand;
    const Moments<Norm::layer, Tile> moments{operands.lines<T>(x), batch};
    for (const Tile& tile : batch) {
      tile.write_per_line(operands.lines(centre), moments.estimates[tile]);
      tile.write_per_line(operands.lines(correction), moments.corrections[tile]);
      tile.write_per_line(operands.lines(variance), moments.variances[tile]);
    }
  }
};

template <class T>
struct ScaleChannels {
  template <class Tile>
  WEFT_INLINE static void run(const GroupOperands& operands, const TileBatch<Tile>& batch) {
    using namespace group_operand;
    const Lines<T> in = operands.lines<T>(x);
    const Lines<T> out = operands.lines<T>(y);
    for (const Tile& tile : batch) {
      const auto centres = tile.read_per_line(operands.lines(centre));
      const auto factors = tile.read_per_line(operands.lines(factor));
      const auto offsets = tile.read_per_line(operands.lines(offset));
      tile.write_lines(out, [&](const auto& at) WEFT_INLINE_LAMBDA {
        return multiply_add(at.read(in) - centres, factors, offsets);
      });
    }
  }
};

/// Step 1 for Precision::reproducible.
template <class T, Walk walk>
WEFT_NOINLINE WEFT_FLATTEN void measure_in_order(const GroupOperands& operands,
                                                 Index channels) noexcept {
  using namespace group_operand;
  const auto keep = [&](const OrderedMoments<Vecs<1>>& moments, Index first, int used) {
    store_first(operands.line_at(centre, first), moments.estimate[0], used);
    store_first(operands.line_at(correction, first), moments.correction[0], used);
    store_first(operands.line_at(variance, first), moments.variance[0], used);
  };
  const Index length = operands.line.size;
  if constexpr (walk == Walk::columns) {
    for_each_vector(channels, [&](Index first, int used) {
      const T* in = operands.line_at<T>(x, first);
      const ColumnLines lines{length, [in, used, stride = operands.line.strides[x]](Index i) {
                                return gather_as<float>(in + i * stride, 1, used);
                              }};
      keep({lines, true}, first, used);
    });
  } else {
    for (Index channel = 0; channel < channels; ++channel) {
      keep({contiguous_line(operands.line_at<T>(x, channel), length), true}, channel, 1);
    }
  }
}

/// Step 2 for one group. `factor` and `offset` come in as the scale and the bias.
WEFT_NOINLINE inline void combine_channels(const GroupData& data, Range group,
                                           double epsilon) noexcept {
  using namespace group_operand;
  const GroupMoments moments{group.size, epsilon, [&](Index in_group) WEFT_INLINE_LAMBDA {
                               const Index i = group.begin + in_group;
                               return GroupMoments::Channel{
                                   double{data.get(centre)[i]} + data.get(correction)[i],
                                   data.get(variance)[i]};
                             }};
  for (Index i = group.begin; i < group.end(); ++i) {
    const GroupMoments::Terms terms = moments.terms_for(data.get(factor)[i], data.get(offset)[i]);
    data.get(centre)[i] = terms.centre;
    data.get(factor)[i] = terms.factor;
    data.get(offset)[i] = terms.offset;
  }
}

/// Divides the work among threads. A task is some whole groups of one image.
struct GroupNormPlan {
  /// A task has at most this many channels, and any more that complete their last group. In NHWC
  /// that is a few tiles of columns.
  static constexpr Index most_channels = 128;
  /// In NCHW a task has about this many elements, so that step 3 finds them still in the cache.
  static constexpr Index elements_per_task = 16 << 10;

  GroupNormShape shape;
  Index channels;  ///< In a task.
  Index tasks_per_image;
  int parts;

  WEFT_INLINE GroupNormPlan(const Problem& problem, int threads, Walk walk) : shape{problem} {
    const Index wanted = walk == Walk::columns
                             ? most_channels
                             : smaller(most_channels, elements_per_task / shape.pixels.count() + 1);
    channels = smaller(round_up(wanted, shape.group), shape.channel.size);
    tasks_per_image = divide_up(shape.channel.size, channels);
    parts = parts_for(threads, shape.batch.size * tasks_per_image,
                      static_cast<double>(problem.input(0).count()) / 2);
  }

  /// Of each of the workspace's arrays, in whole cache lines.
  [[nodiscard]] WEFT_INLINE Index array_size() const {
    return round_up(most_channels + shape.group, 16);
  }
};

/// One task. `arrays` is the thread's share of the workspace.
template <Walk walk>
WEFT_NOINLINE void normalise_groups(const Call& call, Index image, Range channels,
                                    float* arrays) noexcept {
  using namespace group_operand;
  const auto& plan = call.plan.state<GroupNormPlan>();
  const GroupNormShape& shape = plan.shape;
  GroupData data{{call.inputs[0].data, call.outputs[0].data}, nullptr};
  for (int operand = centre; operand < count; ++operand) {
    data.of[operand] = arrays + (operand - centre) * plan.array_size();
  }
  // The scale, or ones, goes to `factor`. The bias, or zeros, goes to `offset`, which is next.
  for (int i = 0; i < 2; ++i) {
    const Operand& given = call.inputs[1 + i];
    const Index stride = given.desc.stride(0);
    if (given.desc.present()) {
      read_rows(given, channels.begin * stride, {1, channels.size, 0, stride}, data.get(factor + i),
                0);
    } else {
      fill_vectors(data.get(factor + i), channels.size, i == 0 ? 1 : 0);
    }
  }

  const Index plane = image * shape.channel.size + channels.begin;
  const Offsets<count> start{shape.offset(plane, x), shape.offset(plane, y)};
  const Offsets<count> across{shape.channel.strides[x], shape.channel.strides[y], 1, 1, 1, 1, 1};
  const Loop<2>::Axis pixels = shape.pixels.inner();
  const Loop<count>::Axis line{pixels.size, {pixels.strides[x], pixels.strides[y]}};
  with_float_or_half(call.input(0).dtype(), [&]<class T>(T /*unused*/) WEFT_INLINE_LAMBDA {
    if (call.is_reproducible()) {
      measure_in_order<T, walk>({data, start, across, line}, channels.size);
    } else {
      run_some_lines<MeasureChannels<T>, walk, /*AnyLength=*/true>(data, across, line, start,
                                                                   channels.size);
    }
    for (Index first = 0; first < channels.size; first += shape.group) {
      combine_channels(data, {first, shape.group}, call.attributes<GroupNormAttributes>().epsilon);
    }
    run_some_lines<ScaleChannels<T>, walk, /*AnyLength=*/true>(data, across, line, start,
                                                               channels.size);
  });
}

template <Walk walk>
const char* declines_group_norm(const Problem& problem) {
  const GroupNormShape shape{problem};
  if (shape.count == 0 || shape.pixels.rank() > 1) {
    return "it is empty, or its pixels are not evenly spaced";
  }
  const Offsets<2> steps = (walk == Walk::columns ? shape.channel : shape.pixels.inner()).strides;
  if (steps[0] != 1 || steps[1] != 1) {
    return walk == Walk::columns ? "its channels do not lie side by side"
                                 : "its planes are not contiguous";
  }
  return unless_float_or_half(problem);
}

inline constexpr Index group_arrays = group_operand::count - group_operand::centre;

template <Walk walk>
void plan_group_norm(const Problem& problem, KernelPlan& plan) {
  const auto& state = plan.emplace<GroupNormPlan>(problem, plan.threads, walk);
  plan.workspace_bytes = state.parts * group_arrays * state.array_size() * sizeof(float);
}

template <Walk walk>
RunStatus run_group_norm(const Call& call) noexcept {
  const auto& plan = call.plan.state<GroupNormPlan>();
  const auto run_part = [&](Index begin, Index end, int part) {
    float* arrays =
        reinterpret_cast<float*>(call.workspace) + part * group_arrays * plan.array_size();
    for (Index task = begin; task < end; ++task) {
      const Index image = task / plan.tasks_per_image;
      const Index first = task % plan.tasks_per_image * plan.channels;
      const Range channels{first, smaller(plan.channels, plan.shape.channel.size - first)};
      normalise_groups<walk>(call, image, channels, arrays);
    }
  };
  parallel_for(call.executor, plan.parts, plan.shape.batch.size * plan.tasks_per_image, run_part);
  return {};
}

template <Walk walk>
inline constexpr KernelName group_norm_name = cpu_name("group_norm.any.", walk_name(walk));

template <Walk walk>
inline constexpr Kernel group_norm_kernel =
    cpu_kernel(group_norm_name<walk>, {.declines = declines_group_norm<walk>,
                                       .plan = plan_group_norm<walk>,
                                       .run = run_group_norm<walk>,
                                       .unless_reproducible = unless_fused});

inline constexpr Kernel group_norm_kernels[] = {group_norm_kernel<Walk::long_rows>,
                                                group_norm_kernel<Walk::columns>};

}  // namespace weft::detail::WEFT_TARGET
