// The kernel of block_gather. It packs NR of the rows as a panel, decodes that as the products do,
// and transposes the floats back into rows. So it knows nothing of the formats. A constant table is
// packed as a product's weights are, so that a model that uses it for both holds it once.
#pragma once

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/quantize/block_decoding.hpp>
#include <weft/backends/cpu/quantize/block_product.hpp>

namespace weft::detail::WEFT_TARGET {

struct BlockGatherPlan {
  GatheredRows rows;
  BlockPanels panels;
  Index panel_count;
  int parts;
};

/// One thread's.
struct BlockGatherWorkspace {
  GroupScales* scales;
  float* columns;
  float* rows;
  std::byte* panel;
  Index bytes;

  WEFT_INLINE BlockGatherWorkspace(const BlockPanels& panels, std::byte* first) {
    Carver carver{first};
    scales = carver.take<GroupScales>(most_stretch_groups);
    columns = carver.take(stretch_depth * block_panel_columns);
    rows = carver.take(chunk_depth * block_panel_columns);
    panel = carver.take<std::byte>(panels.bytes(1));
    bytes = carver.bytes();
  }
};

WEFT_NOINLINE inline void gather_panel(const Call& call, Index first, int part) noexcept {
  const auto& plan = call.plan.state<BlockGatherPlan>();
  const BlockGatherWorkspace workspace{
      plan.panels, call.workspace + part * BlockGatherWorkspace{plan.panels, nullptr}.bytes};
  PanelRows rows{
      .stride = call.input(1).stride(1),
      .count = static_cast<int>(smaller(block_panel_columns, plan.rows.count() - first))};
  const BlockPanel panel{plan.panels, workspace.panel};
  if (call.packed == nullptr) {
    for (int i = 0; i < rows.count; ++i) {
      rows.of[i] = const_cast<std::uint8_t*>(plan.rows.bytes(call, first + i));
    }
    pack_block_panel(plan.panels, rows, panel);
  } else {
    __builtin_memset(workspace.panel, 0, plan.panels.bytes(1));
  }
  float* results[block_panel_columns];
  bool is_inside[block_panel_columns];
  for (int i = 0; i < rows.count; ++i) {
    const Index row = plan.rows.row(call, first + i);
    results[i] = call.output_data<float>(0) + plan.rows.offset_in_y(first + i);
    is_inside[i] = row >= 0;
    if (call.packed != nullptr && is_inside[i]) {
      copy_column(plan.panels, {plan.panels, call.packed, row, call.input(1).size(0)},
                  row % block_panel_columns, panel, i);
    }
  }

  const Index depth = call.output(0).size(-1);
  const Index stride = call.output(0).stride(-1);
  for (Index k = 0; k < depth; k += chunk_depth) {
    if (k % stretch_depth == 0) {
      const Range chunks{k / chunk_depth,
                         smaller(stretch_chunks, divide_up(depth - k, chunk_depth))};
      decode_chunks(plan.panels, panel, chunks, workspace.scales, workspace.columns);
    }
    copy_rows(workspace.columns + k % stretch_depth * block_panel_columns,
              {round_up(rows.count, lanes), chunk_depth, 1, block_panel_columns}, workspace.rows,
              chunk_depth);
    for (int i = 0; i < rows.count; ++i) {
      for_each_vector(smaller(chunk_depth, depth - k), [&](Index j, int count) {
        const Vec weights = is_inside[i] ? load(workspace.rows + i * chunk_depth + j) : splat(0);
        scatter(results[i] + (k + j) * stride, stride, weights, count);
      });
    }
  }
}

inline void plan_block_gather(const Problem& problem, KernelPlan& plan) {
  const GatheredRows rows{problem};
  const BlockPanels panels = panels_of(problem);
  const Index count = problem.output(0).count();
  const Index panel_count = count == 0 ? 0 : divide_up(rows.count(), block_panel_columns);
  constexpr double cycles_per_weight = 2;
  const int parts =
      parts_for(plan.threads, panel_count, cycles_per_weight * static_cast<double>(count));
  plan.emplace<BlockGatherPlan>(rows, panels, panel_count, parts);
  plan.workspace_bytes = count == 0 ? 0 : parts * BlockGatherWorkspace{panels, nullptr}.bytes;
}

inline RunStatus run_block_gather(const Call& call) noexcept {
  const auto& plan = call.plan.state<BlockGatherPlan>();
  const bool is_checked =
      !call.attributes<BlockGatherAttributes>().zeros_outside && plan.panel_count > 0;
  for (Index i = 0; is_checked && i < plan.rows.count(); ++i) {
    if (plan.rows.row(call, i) < 0) {
      return {row_out_of_range};
    }
  }
  parallel_for(call.executor, plan.parts, plan.panel_count, [&](Index begin, Index end, int part) {
    for (Index panel = begin; panel < end; ++panel) {
      gather_panel(call, panel * block_panel_columns, part);
    }
  });
  return {};
}

inline constexpr KernelName block_gather_name = cpu_name("block_gather.f32.panels");

inline constexpr Kernel block_gather_kernels[] = {
    cpu_kernel(block_gather_name, {.packing = &block_packing,
                                   .plan = plan_block_gather,
                                   .run = run_block_gather,
                                   .unless_reproducible = unless_decoding_is_exact})};

}  // namespace weft::detail::WEFT_TARGET
