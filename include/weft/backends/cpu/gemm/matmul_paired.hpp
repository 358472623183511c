// The matmul kernel that multiplies in pairs, and when that pays. simd/microkernels/paired.hpp has
// the idea, and pairing.hpp keeps it accurate.
#pragma once

#include <weft/backends/cpu/gemm/matmul_run.hpp>
#include <weft/backends/cpu/gemm/pairing.hpp>

namespace weft::detail::WEFT_TARGET {

template <const PairingLimits& limits>
inline constexpr GemmStrategy paired_strategy{.tiling = paired_tiling,
                                              .pack_a = pack_rows_for_pairs<limits>,
                                              .pack_b = pack_panels_for_pairs,
                                              .b_type = DType::f32,
                                              .b_depth_stride = nr<float>,
                                              .sums_reals = true};

/// The other kernels for FP32 panels use it too, so that weights are held once.
inline constexpr const Packing& paired_packing = packing_of<paired_strategy<standard_pairing>>;

WEFT_COLD inline const char* declines_pairs(const Problem& problem) {
  if (problem.input(gemm_matrix::b).dtype() != DType::f32) {
    return for_other_types;
  }
  if (!allows(problem.precision, Precision::standard)) {
    return for_other_precisions;
  }
  return merged_shape(problem).a.column_stride == 1 ? nullptr : "a's rows are not contiguous";
}

WEFT_INLINE const char* unless_pairs_pay(const MatmulShape& shape, bool packs_b_in_each_run) {
  const double time =
      time_in_pairs(shape.c.rows, shape.c.columns, shape.a.columns, packs_b_in_each_run);
  return time < 1 ? unless_adders_are_separate() : "pairs would not pay at this size";
}

WEFT_COLD inline const char* unless_matmul_pairs_pay(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  if (shape.c.column_stride != 1) {
    return "c's rows are not contiguous";
  }
  return unless_pairs_pay(shape, !problem.is_constant(gemm_matrix::b));
}

inline constexpr KernelName paired_name = cpu_name("matmul.f32.paired_", paired_mr, "x", nr<float>);

inline constexpr Kernel paired_kernel = cpu_kernel(
    paired_name,
    {.declines = declines_pairs,
     .defers = unless_matmul_pairs_pay,
     .packing = &paired_packing,
     .plan =
         [](const Problem& problem, KernelPlan& plan) {
           const bool is_fast = problem.precision == Precision::fast;
           plan_strategy(
               is_fast ? paired_strategy<fast_pairing> : paired_strategy<standard_pairing>, problem,
               plan);
         },
     .run = [](const Call& call) noexcept { return run_macro_tiles(call), RunStatus{}; }});

}  // namespace weft::detail::WEFT_TARGET
