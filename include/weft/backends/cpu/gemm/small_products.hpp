// The short cut for FP32 products that are so small that getting to the micro-kernel would take
// longer than running it. The plan notes that a product is small, and a run then hands the
// operands' addresses straight to a tile.
//
// Each of three kernels has such a short cut, which gives the same bits as its loop nest does. A
// short cut is a class with `suits(block)` and a MacroKernel, `multiply`.
#pragma once

#include <weft/backends/cpu/gemm/staging.hpp>
#include <weft/simd/microkernels/dot_small.hpp>
#include <weft/simd/microkernels/gemv_small.hpp>

namespace weft::detail::WEFT_TARGET {

/// Beyond this many vector multiply-adds, the loop nest's own time is lost in the product's.
inline constexpr Index most_small_steps = 4096;

/// For the row kernel.
struct SmallRow {
  WEFT_INLINE static bool suits(const Block& block) {
    return block.depth * divide_up(block.columns, lanes) <= most_small_steps;
  }
  WEFT_INLINE static void multiply(const Block& block, const Addresses& at) noexcept {
    small_gemv(block, at);
  }
};

/// For the tiled kernel. Every tile has at least eight accumulators, which keep two multipliers
/// busy through the four cycles that each result takes, unless the product has fewer.
struct SmallMatrix {
  static constexpr int most_vectors = nr_vectors;
  static constexpr int tile_rows = 4;
  /// Rows that are computed twice may cost this many multiply-adds, which the short cut saves.
  static constexpr Index most_spare_steps = 256;

  WEFT_INLINE static bool suits(const Block& block) {
    const Index steps_per_row = block.depth * divide_up(block.columns, lanes);
    const Index rows = round_up(block.rows, tile_rows);
    // The GEMM micro-kernel's tiles cover any even number of rows from four on.
    const Index spare_rows = rows - larger(round_up(block.rows, 2), short_mr);
    return block.rows > 1 && rows * steps_per_row <= most_small_steps &&
           spare_rows * steps_per_row <= most_spare_steps;
  }
  WEFT_INLINE static void multiply(const Block& block, const Addresses& at) noexcept {
    multiply_small<SmallMatrix>(block, at);
  }

  template <int Vectors>
  WEFT_INLINE static void multiply(const Block& block, const float* a, const float* b,
                                   const float* bias, float* c, int last_lanes) {
    if constexpr (Vectors == 1) {
      if (block.rows > tile_rows) {
        return multiply_small_tiles<2 * tile_rows, 1, 1>(block, a, b, bias, c, last_lanes);
      }
    }
    multiply_small_tiles<tile_rows, Vectors, 1>(block, a, b, bias, c, last_lanes);
  }
};

/// For the dot-product kernel.
struct SmallDots {
  /// More tiles than these repay sharing an epilogue.
  static constexpr Index most_tiles = 8;

  WEFT_INLINE static bool suits(const Block& block) {
    const Index tiles = block.rows * divide_up(block.columns, small_dot_columns);
    const Index steps = tiles * small_dot_columns * divide_up(block.depth, lanes);
    return tiles <= most_tiles && steps <= most_small_steps;
  }
  WEFT_INLINE static void multiply(const Block& block, const Addresses& at) noexcept {
    small_dots(block, at);
  }
};

/// A B that is not packed, and whose rows end within a vector, is copied to this many floats on
/// the stack.
inline constexpr Index padded_b_floats = 2048;

/// Whether a run must copy B, so that each of its rows can be read in whole vectors.
WEFT_INLINE bool needs_padding(const MatmulPlan& plan, bool b_is_packed) {
  return !b_is_packed && plan.b_columns_in_place < plan.whole.columns;
}

/// Whether the operands lie as a short cut needs them.
WEFT_COLD inline bool fits_short_cut(const MatmulPlan& plan, bool b_is_packed) {
  const Block& whole = plan.whole;
  const Epilogue& epilogue = whole.epilogue;
  const bool adds_one_row = epilogue.addend_count == 1 &&
                            plan.addend_matrices[0] == gemm_matrix::bias &&
                            (whole.rows == 1 || epilogue.addends[0].row_stride == 0);
  const bool can_pad = plan.strategy->b_in_place == GemmStrategy::InPlace::rows &&
                       plan.shape.b.column_stride == 1 &&
                       round_up(whole.columns, lanes) <= padded_b_floats / larger(whole.depth, 1);
  const BlockedGemm& gemm = plan.gemm;
  const bool is_one_near_block =
      gemm.items == 1 && !gemm.is_far && gemm.depth > 0 && gemm.depth <= gemm.kc;
  const bool operands_are_ready =
      !plan.swapped && plan.a_in_place && (can_pad || !needs_padding(plan, b_is_packed));
  const bool epilogue_is_simple =
      epilogue.contiguous && (epilogue.addend_count == 0 || adds_one_row);
  return is_one_near_block && operands_are_ready && epilogue_is_simple;
}

WEFT_INLINE Addresses addresses_of_whole(const Call& call) {
  const void* b = call.packed != nullptr ? call.packed : call.inputs[gemm_matrix::b].data;
  return {.a = call.inputs[gemm_matrix::a].data,
          .b = static_cast<const std::byte*>(b),
          .c = call.outputs[0].data,
          .addends = {call.inputs[gemm_matrix::bias].data}};
}

/// A short cut with a step before or after it: padding B, or an activation that is not a clamp.
WEFT_NOINLINE inline RunStatus run_small_in_steps(const Call& call, MacroKernel multiply) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  const Block& whole = plan.whole;
  Addresses at = addresses_of_whole(call);
  alignas(Vec) float padded[padded_b_floats];
  if (needs_padding(plan, call.packed != nullptr)) {
    const auto* from = reinterpret_cast<const float*>(at.b);
    const Matrix b = plan.shape.b;
    const Index stride = whole.b_depth_stride;
    for_each_vector(b.columns, [&](Index column, int count) WEFT_INLINE_LAMBDA {
      for (Index k = 0; k < b.rows; ++k) {
        store(padded + k * stride + column, gather(from + k * b.row_stride + column, 1, count));
      }
    });
    at.b = reinterpret_cast<const std::byte*>(padded);
  }
  multiply(whole, at);
  if (const Activation& activation = matmul_attributes(call).activation;
      activation.has_function()) {
    for (Index row = 0; row < whole.rows; ++row) {
      activation.call_function(result_at<float>(whole.epilogue, at, row, 0), whole.columns,
                               call.precision);
    }
  }
  return {};
}

template <const GemmStrategy& strategy, class ShortCut>
void plan_with_short_cut(const Problem& problem, KernelPlan& kernel_plan) {
  MatmulPlan& plan = plan_strategy(strategy_in_order<strategy>(problem), problem, kernel_plan);
  if (!fits_short_cut(plan, kernel_plan.packed) || !ShortCut::suits(plan.whole)) {
    return;
  }
  const bool pads_b = needs_padding(plan, kernel_plan.packed);
  if (pads_b) {
    plan.whole.b_depth_stride = round_up(plan.whole.columns, lanes);
  }
  const bool has_steps = pads_b || matmul_attributes(problem).activation.has_function();
  plan.short_cut = has_steps ? SmallProduct::in_steps : SmallProduct::direct;
}

template <const GemmStrategy& strategy, class ShortCut>
RunStatus run_with_short_cut(const Call& call) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  if (plan.short_cut == SmallProduct::direct) [[likely]] {
    ShortCut::multiply(plan.whole, addresses_of_whole(call));
    return {};
  }
  return plan.short_cut == SmallProduct::in_steps ? run_small_in_steps(call, ShortCut::multiply)
                                                  : run_strategy<strategy>(call);
}

/// strategy_kernel(), with a short cut for the products that it suits.
template <const GemmStrategy& strategy, class ShortCut>
constexpr Kernel kernel_with_short_cut(const KernelName& name, Kernel kernel) {
  kernel.plan = plan_with_short_cut<strategy, ShortCut>;
  kernel.run = run_with_short_cut<strategy, ShortCut>;
  return cpu_kernel(name, kernel);
}

}  // namespace weft::detail::WEFT_TARGET
