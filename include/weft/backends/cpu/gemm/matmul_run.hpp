// Runs a planned matrix product: gives the loop nest its blocks of A and B, packing them where the
// plan says so. At the end, strategy_kernel() makes a kernel of a GemmStrategy.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/gemm/matmul_packing.hpp>
#include <weft/backends/cpu/gemm/matmul_plan.hpp>

namespace weft::detail::WEFT_TARGET {

/// The operand that holds a gemm_matrix.
WEFT_INLINE const Operand& gemm_operand(const Call& call, int which) {
  return which == gemm_matrix::c ? call.outputs[0] : call.inputs[which];
}

/// The addresses of the element at `row` and `column`, in an item's C and in its addends.
WEFT_NOINLINE inline Addresses results_of(const Call& call, const GemmOffsets& start, Index row,
                                          Index column) {
  const auto& plan = call.plan.state<MatmulPlan>();
  Addresses at{.c = element_at(call.outputs[0], start[gemm_matrix::c])};
  for (int n = 0; n < plan.whole.epilogue.addend_count; ++n) {
    const int which = plan.addend_matrices[n];
    at.addends[n] = element_at(gemm_operand(call, which), start[which]);
  }
  return moved_in_c(at, plan.whole.epilogue, size_of(call.output(0).dtype()), row, column);
}

/// Applies an activation that is more than a clamp, to a block of C that is still in the cache.
/// Floats go to its function, a row at a time if they are contiguous. Doubles go through its
/// definition, one by one.
WEFT_NOINLINE inline void call_activation(const Activation& activation,
                                          const ComputedBlock& computed, Precision precision,
                                          bool is_f64 = false) {
  const Epilogue& epilogue = computed.block.epilogue;
  const Index length = epilogue.column_stride == 1 && !is_f64 ? computed.block.columns : 1;
  for (Index row = 0; row < computed.block.rows; ++row) {
    for (Index column = 0; column < computed.block.columns; column += length) {
      if (is_f64) {
        double& value = *result_at<double>(epilogue, computed.at, row, column);
        value = activation(value);
      } else {
        activation.call_function(result_at<float>(epilogue, computed.at, row, column), length,
                                 precision);
      }
    }
  }
}

WEFT_NOINLINE inline void run_macro_tile(const Call& call, const MacroTile& macro_tile) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  const GemmStrategy& strategy = *plan.strategy;
  const Tiling& tiling = strategy.tiling;
  const GemmOffsets start = plan.shape.batch.at(macro_tile.item);
  const Activation& activation = matmul_attributes(call).activation;
  std::byte* const workspace = call.workspace + macro_tile.part * plan.part_bytes;
  const int a_input = plan.swapped ? gemm_matrix::b : gemm_matrix::a;
  const int b_input = plan.swapped ? gemm_matrix::a : gemm_matrix::b;

  const auto profile_of_b = [&](Range depth) {
    if (call.packed != nullptr) {
      const Index offset = plan.packed.profile_offset(depth.begin);
      return reinterpret_cast<const float*>(static_cast<const std::byte*>(call.packed) + offset);
    }
    return reinterpret_cast<const float*>(workspace + plan.profile_offset);
  };

  const auto a_source = [&](Range rows, Range depth, Range columns) {
    // Rows come a few at a time if they must be packed, or if `after` is to find their results in
    // the cache. Otherwise the macro-kernel takes all at once.
    if (!plan.a_in_place || strategy.after != nullptr || activation.has_function()) {
      rows.size = smaller(rows.size, tiling.a.width);
    }
    UnpackedBlock from = block_of(call.inputs[a_input], start[a_input], plan.shape.a, rows, depth);
    if (plan.a_in_place) {
      return RowsOfA{from.data, rows.size, from.matrix.row_stride};
    }
    const Index panel = (rows.begin - macro_tile.rows.begin) / tiling.a.width;
    std::byte* to = workspace + plan.a_offset + panel * plan.a_panel_step;
    if (columns.begin == macro_tile.columns.begin) {  // Later blocks of B find it packed.
      from.b_profile = tiling.profile_b == nullptr ? nullptr : profile_of_b(depth);
      strategy.pack_a(from, to, 0);
    }
    return RowsOfA{to, rows.size, round_up(depth.size, tiling.a.depth_unit)};
  };

  const auto b_source = [&](Range depth, Range columns) {
    if (call.packed != nullptr) {
      return plan.packed.panels(call.packed, macro_tile, depth, columns, strategy.b_depth_stride);
    }
    const UnpackedBlock from =
        block_of(call.inputs[b_input], start[b_input], plan.shape.b, depth, columns);
    if (columns.begin < plan.b_columns_in_place) {
      PanelsOfB panels =
          panels_in_place(plan, static_cast<const std::byte*>(from.data),
                          smaller(columns.size, plan.b_columns_in_place - columns.begin));
      if (from.matrix.row_stride == columns.size) {  // The next block follows in memory.
        panels.next_bytes = depth.size * columns.size * tiling.b.element_bytes;
        panels.next = panels.data + panels.next_bytes;
      }
      return panels;
    }
    if (tiling.profile_b != nullptr && columns.begin == macro_tile.columns.begin) {
      tiling.profile_b(block_of(call.inputs[b_input], start[b_input], plan.shape.b, depth,
                                {0, plan.gemm.columns}),
                       reinterpret_cast<float*>(workspace + plan.profile_offset));
    }
    const Index panel_bytes = tiling.b.bytes(depth.size);
    strategy.pack_b(from, workspace, panel_bytes);
    return PanelsOfB{workspace, columns.size, strategy.b_depth_stride, panel_bytes};
  };

  const auto after = [&](const ComputedBlock& computed) {
    if (strategy.after != nullptr) {
      strategy.after(call, start, computed);
    } else if (computed.complete && activation.has_function()) {
      call_activation(activation, computed, call.precision, strategy.b_type == DType::f64);
    }
  };

  // Staged sums are stored as they are. The real epilogue is left to `after`.
  const Epilogue staging{.row_stride = staged_row_stride(macro_tile.columns.size),
                         .column_stride = 1,
                         .contiguous = true};
  const Addresses origin =
      strategy.staged ? Addresses{.c = workspace + plan.sums_offset}
                      : results_of(call, start, macro_tile.rows.begin, macro_tile.columns.begin);
  if (strategy.start != nullptr) {
    strategy.start();
  }
  multiply_macro_tile(plan.gemm, macro_tile, strategy.staged ? staging : plan.whole.epilogue,
                      origin, a_source, b_source, after);
  if (strategy.stop != nullptr) {
    strategy.stop();
  }
}

WEFT_NOINLINE inline void run_macro_tiles(const Call& call) noexcept {
  for_each_macro_tile(call, call.plan.state<MatmulPlan>().gemm,
                      [&](const MacroTile& macro_tile) { run_macro_tile(call, macro_tile); });
}

/// The short cut for one block is for small products, where the loop nest would take much of the
/// time. The strategy is a template argument so that the macro-kernel is called directly.
template <const GemmStrategy& strategy>
WEFT_NOINLINE RunStatus run_strategy(const Call& call) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  if (!plan.one_block) [[unlikely]] {
    run_macro_tiles(call);
    return {};
  }
  const void* b = call.packed != nullptr ? call.packed : call.inputs[gemm_matrix::b].data;
  constexpr MacroKernel macro_kernel = strategy.tiling.macro_kernel;
  macro_kernel(plan.whole, {.a = call.inputs[gemm_matrix::a].data,
                            .b = static_cast<const std::byte*>(b),
                            .c = call.outputs[0].data,
                            .addends = {call.inputs[gemm_matrix::bias].data}});
  return {};
}

/// Adds the plan and the run to a kernel. The caller fills in when it declines, and how it packs.
template <const GemmStrategy& strategy>
constexpr Kernel strategy_kernel(const KernelName& name, Kernel kernel) {
  kernel.plan = [](const Problem& problem, KernelPlan& plan) {
    plan_strategy(strategy, problem, plan);
  };
  kernel.run = run_strategy<strategy>;
  return cpu_kernel(name, kernel);
}

}  // namespace weft::detail::WEFT_TARGET
