// Plans a matrix product for any GemmStrategy: its block sizes, what is packed, and the workspace.
//
// Packing costs a pass over an operand, and pays only if the packed form is then used often enough:
//
//   A   is read in place if the macro-kernel can, and is otherwise packed a few rows at a time.
//   B   is packed beforehand if it is constant (matmul_packing.hpp), is read in place if packing
//       would not pay, and is otherwise packed block by block.
//
// Each thread packs for itself, so threads never wait for each other.
#pragma once

#include <weft/backends/cpu/gemm/strategy.hpp>
#include <weft/simd/microkernels/gemv_streaming.hpp>

namespace weft::detail::WEFT_TARGET {

/// The problem's shape, simplified in two ways. If the items along the innermost batch axis share
/// B, and their rows follow each other evenly, they become one taller product. And a single column
/// gets a stride of 1, so that it counts as contiguous.
WEFT_COLD inline MatmulShape merged_shape(const Problem& problem) {
  MatmulShape shape{problem};
  Matrix* const matrices[] = {&shape.a, &shape.b, &shape.extras[0], &shape.extras[1], &shape.c};
  const auto items = shape.batch.inner();
  const Index rows = shape.a.rows;
  const bool b_zero_points_differ =
      problem.output(0).dtype() == DType::i32 && items.strides[gemm_matrix::b_zero_point] != 0;
  bool merges = items.strides[gemm_matrix::b] == 0 && !b_zero_points_differ;
  for (int i = 0; i < gemm_matrix::count; ++i) {
    Matrix& matrix = *matrices[i];
    matrix.column_stride = matrix.columns <= 1 ? 1 : matrix.column_stride;
    merges = merges &&
             (i == gemm_matrix::b || rows == 1 || items.strides[i] == rows * matrix.row_stride);
  }
  if (!merges) {
    return shape;
  }
  for (int i = 0; i < gemm_matrix::count; ++i) {
    if (i != gemm_matrix::b) {
      matrices[i]->rows *= items.size;
      matrices[i]->row_stride = rows == 1 ? items.strides[i] : matrices[i]->row_stride;
    }
  }
  shape.batch.take_inner();
  return shape;
}

/// Why a GEMV kernel declines.
inline const char* unless_one_row(const Problem& problem) {
  const bool is_gemv = matmul_a(problem).rows == 1 && merged_shape(problem).a.rows == 1;
  return is_gemv ? nullptr : "a does not have exactly one row";
}

/// With fewer rows of A, a block of B is read at most twice, which does not repay packing it.
inline constexpr Index rows_worth_packing_for = 2 * mr + 1;

/// A B that is in L2 anyway is read only a few percent slower in place.
inline constexpr Index rows_worth_packing_cached_b_for = 8 * mr + 1;

/// Whether B's rows are more than 512 bytes apart. If they are closer, a panel that is read in
/// place is nearly as compact as a packed one.
WEFT_INLINE bool rows_lie_apart(const Tiling& tiling, const Matrix& b) {
  return magnitude(b.row_stride) * tiling.b.element_bytes > 512;
}

/// Whether B, read in place down its panels, would miss L2.
WEFT_INLINE bool is_beyond_cache(const Tiling& tiling, const Matrix& b) {
  constexpr Index most_cached_bytes = 256 << 10;
  return rows_lie_apart(tiling, b) &&
         b.rows * b.columns * tiling.b.element_bytes > most_cached_bytes;
}

/// Whether a B that is read in place is best read along its rows, a few at a time. KC is then only
/// those few rows, which is too fine for a very long sum.
WEFT_INLINE bool is_read_by_rows(const Tiling& tiling, const Matrix& b) {
  constexpr Index most_depth = Index{4096} * gemv_streamed_rows;
  return tiling.b.width > 1 && is_beyond_cache(tiling, b) && b.rows <= most_depth;
}

/// Whether a product takes a short cut of small_products.hpp, and with what around it.
enum class SmallProduct : std::uint8_t { no, direct, in_steps };

struct MatmulPlan {
  const GemmStrategy* strategy;
  MatmulShape shape;
  BlockedGemm gemm;
  PackedB packed;  ///< The layout of B, if it was packed beforehand.
  /// The whole product as one block. Unless `one_block` is set, only its epilogue is used.
  Block whole;
  /// Whether one call of the macro-kernel does it all, so that a run can skip the loop nest.
  bool one_block = false;
  SmallProduct short_cut = SmallProduct::no;
  /// Whether the plan computes the transpose of C, as the transpose of B times that of A.
  bool swapped = false;
  bool a_in_place = false;
  Index b_columns_in_place = 0;  ///< B's first columns are read in place, and the rest are packed.
  int addend_matrices[2] = {};   ///< For each addend of the epilogue, its gemm_matrix.

  // Each thread's workspace, in which any part may be missing:
  //
  //     | a block of B | its profile    | packed rows of A | staged sums |
  //     0              profile_offset   a_offset           sums_offset   part_bytes
  Index profile_offset = 0;
  Index a_offset = 0;
  /// From one packed panel of A to the next. It is 0 if each is used only once, so that all can
  /// take the same place.
  Index a_panel_step = 0;
  Index sums_offset = 0;
  Index part_bytes = 0;
};

WEFT_INLINE void transpose_product(MatmulShape& shape) {
  const Matrix a = shape.a;
  shape.a = shape.b.transposed();
  shape.b = a.transposed();
  shape.c = shape.c.transposed();
  for (Matrix& extra : shape.extras) {
    extra = extra.transposed();
  }
}

/// The addends are the bias, the residual and beta times C, of which the contract allows two at
/// once. The integer product has none.
WEFT_INLINE void plan_epilogue(const Problem& problem, MatmulPlan& plan) {
  const MatmulAttributes attributes = matmul_attributes(problem);
  Epilogue& epilogue = plan.whole.epilogue;
  epilogue = epilogue_for(plan.shape.c, attributes.alpha, attributes.activation);
  const double scales[] = {problem.input(gemm_matrix::bias).present() ? attributes.bias_scale : 0,
                           problem.input(gemm_matrix::residual).present() ? 1.0 : 0,
                           attributes.beta};
  if (problem.output(0).dtype() == DType::i32) {
    return;
  }
  for (int i = 0; i < 3; ++i) {
    if (scales[i] != 0) {
      const int which = gemm_matrix::bias + i;
      plan.addend_matrices[epilogue.addend_count] = which;
      add_addend(epilogue, which == gemm_matrix::c ? plan.shape.c : plan.shape.extras[i],
                 scales[i]);
    }
  }
}

/// How many of B's columns to read without packing, for an A of `rows` rows.
WEFT_INLINE Index columns_in_place(const GemmStrategy& strategy, const Matrix& b, Index rows) {
  if (strategy.b_in_place == GemmStrategy::InPlace::columns) {
    return b.row_stride == 1 ? b.columns : 0;
  }
  const Index enough_rows = is_beyond_cache(strategy.tiling, b) ? rows_worth_packing_for
                                                                : rows_worth_packing_cached_b_for;
  const bool packing_pays =
      !strategy.slices_blocks && rows >= enough_rows && rows_lie_apart(strategy.tiling, b);
  if (strategy.b_in_place == GemmStrategy::InPlace::never || b.column_stride != 1 || packing_pays) {
    return 0;
  }
  // If the macro-kernel would read past the end of a row, the last panel is packed.
  const Index width = strategy.tiling.b.width;
  return b.columns % strategy.b_width_in_place == 0 ? b.columns : b.columns / width * width;
}

/// Rows that are a multiple of 4 KiB apart fall in the same sets of L1, and evict each other.
/// Packing them pays if there are many, and they are used for many columns.
WEFT_INLINE bool rows_collide(const Tiling& tiling, const BlockedGemm& gemm, const Matrix& a) {
  return a.row_stride * tiling.a.element_bytes % 4096 == 0 && gemm.rows >= packed_rows &&
         gemm.columns >= 512;
}

/// Describes columns of B, where they are, as panels.
WEFT_INLINE PanelsOfB panels_in_place(const MatmulPlan& plan, const std::byte* first,
                                      Index columns) {
  const Matrix& b = plan.shape.b;
  const PanelShape& panel = plan.strategy->tiling.b;
  return {.data = first,
          .columns = columns,
          .depth_stride = b.row_stride,
          .panel_bytes = panel.width * b.column_stride * panel.element_bytes};
}

/// The row stride of staged sums. It leaves room for whole vectors, and for whole tiles.
WEFT_INLINE Index staged_row_stride(Index columns) {
  return round_up(columns, 64);
}

WEFT_INLINE void plan_workspace(MatmulPlan& plan, bool b_is_packed) {
  constexpr Index alignment = 64;
  const Tiling& tiling = plan.strategy->tiling;
  const BlockedGemm& gemm = plan.gemm;
  const Index rows = smaller(gemm.rows, tiling.mc);
  const Index kc = gemm.kc;

  const bool packs_b = !b_is_packed && plan.b_columns_in_place < gemm.columns;
  if (packs_b) {
    const Index columns = smaller(gemm.columns - plan.b_columns_in_place, gemm.nc);
    plan.profile_offset = round_up(tiling.b.bytes(kc, columns), alignment);
    plan.a_offset = plan.profile_offset + tiling.profile_bytes(kc);
  }

  plan.sums_offset = plan.a_offset;
  if (!plan.a_in_place) {
    // Packed rows are kept if more than one block of B needs them.
    const bool is_reused = gemm.columns > gemm.nc || (packs_b && plan.b_columns_in_place > 0);
    plan.a_panel_step = is_reused ? tiling.a.bytes(kc) : 0;
    plan.sums_offset += round_up(tiling.a.bytes(kc, is_reused ? rows : 1), alignment);
  }

  const Index staged_sums =
      plan.strategy->staged
          ? rows * staged_row_stride(smaller(gemm.columns, tiling.macro_tile_columns))
          : 0;
  plan.part_bytes = plan.sums_offset + staged_sums * tiling.sum_bytes;
}

/// Whether run_strategy() can hand the operands straight to the macro-kernel.
WEFT_INLINE bool is_one_block(const Problem& problem, const MatmulPlan& plan) {
  const BlockedGemm& gemm = plan.gemm;
  const bool needs_no_loop =
      gemm.items == 1 && gemm.parts() == 1 && gemm.depth <= gemm.kc && gemm.columns <= gemm.nc;
  const bool operands_are_ready = plan.part_bytes == 0 && !plan.swapped;
  const bool adds_at_most_a_bias =
      plan.addend_matrices[0] <= gemm_matrix::bias && plan.addend_matrices[1] == 0;
  return needs_no_loop && operands_are_ready && adds_at_most_a_bias &&
         plan.strategy->after == nullptr && !matmul_attributes(problem).activation.has_function();
}

/// It takes the sizes and strides from `shape`, and only the rest from the problem.
WEFT_COLD inline MatmulPlan& plan_with_shape(const GemmStrategy& strategy, const Problem& problem,
                                             MatmulShape shape, KernelPlan& kernel_plan) {
  const Tiling& tiling = strategy.tiling;
  // A single column would use a quarter of the dot-product micro-kernel's accumulators. As a
  // single row it uses all that a row has.
  const bool is_one_dot = shape.a.rows == 1 && shape.b.row_stride == 1;
  const bool swapped = strategy.b_in_place == GemmStrategy::InPlace::columns && !is_one_dot &&
                       shape.b.columns == 1 && shape.a.column_stride == 1 && !kernel_plan.packed;
  if (swapped) {
    transpose_product(shape);
  }

  const Index in_place = kernel_plan.packed ? 0 : columns_in_place(strategy, shape.b, shape.c.rows);
  BlockedGemm gemm{tiling,
                   shape.batch.count(),
                   shape.c,
                   shape.a.columns,
                   strategy.kc_for(problem, shape.a.columns),
                   kernel_plan.cache_bytes,
                   kernel_plan.threads};
  if (in_place > 0 && !strategy.slices_blocks && is_read_by_rows(tiling, shape.b) &&
      !(problem.is_reproducible() && strategy.sums_reals)) {
    // A taller tile costs more to load and store, which a block twice as deep repays.
    gemm.kc = smaller(gemm.kc, gemv_streamed_rows * (gemm.rows > short_mr ? 2 : 1));
    gemm.nc = tiling.macro_tile_columns;
  } else if (tiling.mr == 1 && (kernel_plan.packed || in_place > 0)) {
    // These kernels read B once, so there is no block of it to keep in L2.
    gemm.nc = tiling.macro_tile_columns;
  }

  auto& plan = kernel_plan.emplace<MatmulPlan>(
      &strategy, shape, gemm,
      PackedB{tiling, gemm.depth, gemm.columns, strategy.kc_for(problem, gemm.depth)}, Block{});
  plan.swapped = swapped;
  plan_epilogue(problem, plan);
  plan.a_in_place = problem.input(gemm_matrix::a).dtype() == strategy.a_in_place &&
                    shape.a.column_stride == 1 && gemm.depth % tiling.a.depth_unit == 0 &&
                    !rows_collide(tiling, gemm, shape.a);
  plan.b_columns_in_place = in_place;
  plan_workspace(plan, kernel_plan.packed);
  kernel_plan.workspace_bytes = gemm.most_parts * plan.part_bytes;

  plan.one_block = is_one_block(problem, plan);
  // Only the strides of these panels matter here.
  const PanelsOfB b = kernel_plan.packed ? PanelsOfB{nullptr, 0, strategy.b_depth_stride,
                                                     tiling.b.bytes(gemm.depth)}
                                         : panels_in_place(plan, nullptr, 0);
  plan.whole = {.rows = gemm.rows,
                .columns = gemm.columns,
                .depth = gemm.depth,
                .a_row_stride = shape.a.row_stride,
                .b_depth_stride = b.depth_stride,
                .b_panel_bytes = b.panel_bytes,
                .is_far = gemm.is_far,
                .epilogue = plan.whole.epilogue};
  return plan;
}

WEFT_COLD inline MatmulPlan& plan_strategy(const GemmStrategy& strategy, const Problem& problem,
                                           KernelPlan& kernel_plan) {
  return plan_with_shape(strategy, problem, merged_shape(problem), kernel_plan);
}

}  // namespace weft::detail::WEFT_TARGET
