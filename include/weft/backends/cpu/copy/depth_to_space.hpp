// depth_to_space and space_to_depth, as a copy over six axes: the image, the wide channel, and the
// row and the column of the block and within it.
//
// With the channels last, or large blocks, that is an ordinary strided copy. But with contiguous
// rows and a block of 2 to 4, its innermost axis would be too short. There, each wide row is that
// many deep rows, zipped in registers:
//
//   deep   a0 a1 a2 a3      wide   a0 b0 a1 b1 a2 b2 a3 b3
//          b0 b1 b2 b3
#pragma once

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/copy/depth_to_space.hpp>
#include <weft/simd/zip.hpp>

namespace weft::detail::WEFT_TARGET {

struct PixelBlockPlan {
  StridedCopy copy;
  bool zips = false;
  Loop<2> rows = {};  ///< The wide ones. The strides are those of the deep and the wide image.
  Index columns = 0;  ///< Of a deep row.
  Index between_deep_rows = 0;
  int parts = 1;
};

template <bool to_wide>
void plan_pixel_blocks(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& deep = to_wide ? problem.input(0) : problem.output(0);
  const TensorDesc& wide = to_wide ? problem.output(0) : problem.input(0);
  const auto [block, order] = problem.attributes<BlockAttributes>();
  const auto [channel, row, column] = PlanarAxes{problem.input(0)};
  const bool is_dcr = order == BlockOrder::dcr;
  const Index in_block = deep.stride(channel) * (is_dcr ? wide.size(channel) : 1);
  const Loop<2>::Axis axes[] = {
      {wide.size(0), {deep.stride(0), wide.stride(0)}},
      {wide.size(channel),
       {deep.stride(channel) * (is_dcr ? 1 : block * block), wide.stride(channel)}},
      {deep.size(row), {deep.stride(row), block * wide.stride(row)}},
      {block, {block * in_block, wide.stride(row)}},
      {deep.size(column), {deep.stride(column), block * wide.stride(column)}},
      {block, {in_block, wide.stride(column)}}};

  auto& state = plan.emplace<PixelBlockPlan>(StridedCopy{size_of(deep.dtype())});
  for (const auto& [size, strides] : axes) {
    state.copy.add_axis(size, strides[to_wide ? 0 : 1], strides[to_wide ? 1 : 0]);
  }
  state.copy.plan(plan.threads);
  state.columns = deep.size(column);
  state.between_deep_rows = in_block;
  state.zips = size_of(deep.dtype()) == sizeof(float) && block >= 2 && block <= 4 &&
               deep.stride(column) == 1 && wide.stride(column) == 1;
  for (int axis = 0; axis < 4; ++axis) {
    state.rows.add(axes[axis].size, axes[axis].strides);
  }
  state.parts = parts_for(plan.threads, state.rows.count(), static_cast<double>(wide.bytes()) / 8);
}

template <bool to_wide, int Block>
WEFT_INLINE void zip_row(float* deep, Index between, float* wide, Index columns) {
  if (columns < lanes) {
    for (Index i = 0; i < columns * Block; ++i) {
      float* in_deep = deep + i % Block * between + i / Block;
      __builtin_memcpy(to_wide ? wide + i : in_deep, to_wide ? in_deep : wide + i, sizeof(float));
    }
    return;
  }
  cover<lanes>(columns, [&](Index column) WEFT_INLINE_LAMBDA {
    Vec v[Block];
    WEFT_UNROLL
    for (Index i = 0; i < Block; ++i) {
      v[i] = load(to_wide ? deep + i * between + column : wide + column * Block + i * lanes);
    }
    zip<to_wide>(v);
    WEFT_UNROLL
    for (Index i = 0; i < Block; ++i) {
      store(to_wide ? wide + column * Block + i * lanes : deep + i * between + column, v[i]);
    }
  });
}

template <bool to_wide, int Block>
WEFT_NOINLINE void zip_rows(const Call& call, Index begin, Index end) noexcept {
  const auto& plan = call.plan.state<PixelBlockPlan>();
  auto* deep = static_cast<float*>((to_wide ? call.inputs : call.outputs)[0].data);
  auto* wide = static_cast<float*>((to_wide ? call.outputs : call.inputs)[0].data);
  const Offsets<2> steps = plan.rows.inner().strides;
  plan.rows.for_each_run(begin, end, [&](Offsets<2> at, Index rows) WEFT_INLINE_LAMBDA {
    for (Index row = 0; row < rows; ++row) {
      zip_row<to_wide, Block>(deep + at[0] + row * steps[0], plan.between_deep_rows,
                              wide + at[1] + row * steps[1], plan.columns);
    }
  });
}

template <bool to_wide>
RunStatus run_pixel_blocks(const Call& call) noexcept {
  const auto& plan = call.plan.state<PixelBlockPlan>();
  if (!plan.zips) {
    plan.copy.run(call.executor, call.inputs[0].data, call.outputs[0].data);
    return {};
  }
  const Index block = call.attributes<BlockAttributes>().block;
  const auto zip_some = block == 2   ? zip_rows<to_wide, 2>
                        : block == 3 ? zip_rows<to_wide, 3>
                                     : zip_rows<to_wide, 4>;
  parallel_for(call.executor, plan.parts, plan.rows.count(),
               [&](Index begin, Index end, int /*part*/) { zip_some(call, begin, end); });
  return {};
}

inline const char* declines_pixel_blocks(const Problem& problem) {
  return problem.output(0).count() == 0 ? "y is empty" : nullptr;
}

inline constexpr KernelName depth_to_space_name = cpu_name("depth_to_space.any.blocks");
inline constexpr KernelName space_to_depth_name = cpu_name("space_to_depth.any.blocks");

inline constexpr Kernel depth_to_space_kernels[] = {
    exact_kernel(depth_to_space_name, {.declines = declines_pixel_blocks,
                                       .plan = plan_pixel_blocks<true>,
                                       .run = run_pixel_blocks<true>})};
inline constexpr Kernel space_to_depth_kernels[] = {
    exact_kernel(space_to_depth_name, {.declines = declines_pixel_blocks,
                                       .plan = plan_pixel_blocks<false>,
                                       .run = run_pixel_blocks<false>})};

}  // namespace weft::detail::WEFT_TARGET
