// The epilogue for narrow weights (f16, bf16 or i8), whose sums are staged in the workspace.
//
// Between blocks of the depth, sums are usually kept in C. That will not do here: a 16-bit C would
// round them after each block, and the scales of i8 weights must come before the addends. So they
// stay in the workspace as FP32 until the whole depth is done, and are then rounded only once.
//
// Precision::reproducible stages the sums of f32 weights too, if they have several blocks and
// addends. Those then come last, as they would in a step of their own.
#pragma once

#include <weft/backends/cpu/gemm/matmul_run.hpp>

namespace weft::detail::WEFT_TARGET {

/// The input that has the scales of i8 weights: one for all columns, or one for each.
inline constexpr int b_scale_input = 4;

/// Turns a block of staged sums into results of type T.
template <class T>
WEFT_NOINLINE WEFT_FLATTEN void finish_staged_as(const Call& call, const GemmOffsets& start,
                                                 const ComputedBlock& computed) noexcept {
  const Epilogue epilogue = call.plan.state<MatmulPlan>().whole.epilogue;
  const Addresses at = results_of(call, start, computed.row, computed.column);
  const Activation& activation = call.attributes<MatmulAttributes>().activation;
  const float* scales =
      call.input(b_scale_input).present() ? call.input_data<float>(b_scale_input) : nullptr;
  const Index scale_stride = call.input(b_scale_input).stride(-1);
  const Index columns = computed.block.columns;
  const bool has_epilogue =
      scales != nullptr || epilogue.scales || epilogue.clamps || epilogue.addend_count > 0;

  for (Index row = 0; row < computed.block.rows; ++row) {
    auto* sums = result_at<float>(computed.block.epilogue, computed.at, row, 0);
    for (Index column = 0; has_epilogue && column < columns; column += lanes) {
      const int count = static_cast<int>(smaller(lanes, columns - column));
      Vec value = load(sums + column);
      if (scales != nullptr) {
        value *= gather(scales + (computed.column + column) * scale_stride, scale_stride, count);
      }
      store(sums + column, after_epilogue<float, T>(epilogue, at, row, column, count, value));
    }
    if (activation.has_function()) {
      activation.call_function(sums, columns, call.precision);
    }
    // Rounds to T, and stores in C.
    T* c = result_at<T>(epilogue, at, row, 0);
    const Index stride = epilogue.column_stride;
    Index column = 0;
    for (; stride == 1 && column + lanes <= columns; column += lanes) {
      store_as(c + column, load(sums + column));
    }
    for (; column < columns; column += lanes) {
      scatter_as<float>(c + column * stride, stride, load(sums + column),
                        static_cast<int>(smaller(lanes, columns - column)));
    }
  }
}

template <class Weight>
void finish_staged(const Call& call, const GemmOffsets& start,
                   const ComputedBlock& computed) noexcept {
  using Narrow = std::conditional_t<sizeof(Weight) == 2, Weight, float>;
  if (!computed.complete) {
    return;
  }
  if (call.output(0).dtype() == DType::f32) {
    finish_staged_as<float>(call, start, computed);
  } else {
    finish_staged_as<Narrow>(call, start, computed);
  }
}

/// A GemmStrategy's `after` for these weights. With f32 and f64 there is none.
template <class Weight>
constexpr GemmStrategy::AfterBlock staging_for() {
  if constexpr (sizeof(Weight) < 4) {
    return finish_staged<Weight>;
  }
  return nullptr;
}

template <const GemmStrategy& strategy>
inline constexpr GemmStrategy with_staged_sums = [] {
  GemmStrategy staged = strategy;
  staged.staged = true;
  staged.after = finish_staged<float>;
  return staged;
}();

WEFT_COLD inline bool needs_staging_for_order(const Problem& problem) {
  const auto& attributes = problem.attributes<MatmulAttributes>();
  const bool has_epilogue = problem.input(gemm_matrix::bias).present() ||
                            problem.input(gemm_matrix::residual).present() ||
                            attributes.alpha != 1 || attributes.beta != 0;
  return problem.is_reproducible() && has_epilogue && matmul_b(problem).rows > maths::ordered_depth;
}

/// For a strategy with f32 weights: the same, or the one that stages its sums if it has to.
template <const GemmStrategy& strategy>
WEFT_INLINE const GemmStrategy& strategy_in_order(const Problem& problem) {
  return needs_staging_for_order(problem) ? with_staged_sums<strategy> : strategy;
}

}  // namespace weft::detail::WEFT_TARGET
