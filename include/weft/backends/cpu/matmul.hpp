// FP32 matmul on the matrix tile. A is read where it is. B is packed beforehand if it is constant,
// read where it is if packing would not pay, and otherwise packed block by block by each thread.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/panels.hpp>
#include <weft/ops/matmul.hpp>
#include <weft/simd/row_tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// Packing B does not pay for this few rows of A, nor when B spans so little that it stays in
/// cache.
inline constexpr Index rows_worth_packing_for = 2 * tile_rows + 1;
inline constexpr Index elements_worth_packing = Index{128} * 128;

/// Out of line, so that it is compiled once.
WEFT_NOINLINE inline MatmulShape matmul_shape(const Problem& problem) {
  return MatmulShape{problem};
}

struct MatmulPlan {
  enum class Source { packed, in_place, pack_while_running };

  MatmulShape shape;
  Product product;
  Source source = Source::pack_while_running;
  bool one_block = false;      ///< Then product.whole is complete, and the loops can be skipped.
  Index workspace_floats = 0;  ///< For each part.

  WEFT_INLINE explicit MatmulPlan(const Problem& problem)
      : shape{matmul_shape(problem)},
        product{shape.batch.count(), shape.c, shape.a.columns, shape.bias,
                problem.attributes<MatmulAttributes>().activation} {}
};

inline void plan_matmul(const Problem& problem, KernelPlan& kernel_plan) {
  auto& plan = kernel_plan.emplace<MatmulPlan>(problem);
  const Matrix& b = plan.shape.b;
  Block& whole = plan.product.whole;
  whole.alpha = problem.attributes<MatmulAttributes>().alpha;
  whole.add_scale = problem.attributes<MatmulAttributes>().bias_scale;
  plan.product.divide(kernel_plan.threads);

  const bool readable = b.column_stride == 1 && b.columns % lanes == 0;
  const bool packing_pays = whole.rows >= rows_worth_packing_for &&
                            b.rows * magnitude(b.row_stride) > elements_worth_packing;
  if (!kernel_plan.packed && (!readable || packing_pays)) {
    plan.workspace_floats = packed_block_size(b.rows, b.columns);
    kernel_plan.workspace_bytes = plan.product.most_parts * plan.workspace_floats * sizeof(float);
    return;
  }
  plan.source = kernel_plan.packed ? MatmulPlan::Source::packed : MatmulPlan::Source::in_place;
  const PanelsOfB panels = kernel_plan.packed ? panels_at(nullptr, b.rows)
                                              : PanelsOfB{nullptr, b.row_stride, tile_columns};
  whole.a_row_stride = plan.shape.a.row_stride;
  whole.a_depth_stride = plan.shape.a.column_stride;
  whole.b_depth_stride = panels.depth_stride;
  whole.b_panel_stride = panels.panel_stride;
  plan.one_block = plan.product.items == 1 && plan.product.parts() == 1 &&
                   whole.depth <= block_depth && whole.columns <= block_columns;
}

WEFT_NOINLINE inline void run_matmul_blocks(const Call& call, MultiplyBlock multiply) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  const Matrix& a = plan.shape.a;
  const Matrix& b = plan.shape.b;

  for_each_piece(call, plan.product, [&](Index item, Range rows, Range columns, int part) {
    const Offsets<4> start = plan.shape.batch.at(item);
    const auto a_source = [&](Range some_rows, Range depth) {
      return RowsOfA{call.input_data<float>(0) + start[0] + a.offset(some_rows.begin, depth.begin),
                     some_rows.size, a.row_stride, a.column_stride};
    };
    const auto b_source = [&](Range depth, Range some_columns) {
      if (plan.source == MatmulPlan::Source::packed) {
        return packed_block(static_cast<const float*>(call.packed), b.columns, depth,
                            some_columns.begin);
      }
      const float* from =
          call.input_data<float>(1) + start[1] + b.offset(depth.begin, some_columns.begin);
      if (plan.source == MatmulPlan::Source::in_place) {
        return PanelsOfB{from, b.row_stride, tile_columns};
      }
      float* block = reinterpret_cast<float*>(call.workspace) + part * plan.workspace_floats;
      pack_panels(from, {depth.size, some_columns.size, b.row_stride, b.column_stride}, block,
                  depth.size * tile_columns);
      return panels_at(block, depth.size);
    };
    multiply_piece(plan.product.whole, multiply, rows, columns, a_source, b_source,
                   plan.shape.has_bias ? call.input_data<float>(2) + start[2] : nullptr,
                   call.output_data<float>(0) + start[3]);
  });
}

template <MultiplyBlock multiply>
RunStatus run_matmul(const Call& call) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  if (plan.one_block) [[likely]] {
    multiply(
        plan.product.whole, call.input_data<float>(0),
        call.packed != nullptr ? static_cast<const float*>(call.packed) : call.input_data<float>(1),
        plan.shape.has_bias ? call.input_data<float>(2) : nullptr, call.output_data<float>(0));
  } else {
    run_matmul_blocks(call, multiply);
  }
  return {};
}

/// A batch of different matrices is left as it is.
WEFT_COLD inline std::size_t packed_b_bytes(const Problem& problem) {
  const Matrix b = matmul_b(problem);
  const bool packs =
      unless_f32(problem) == nullptr && problem.input(1).count() == b.rows * b.columns;
  return packs ? packed_size(b.rows, b.columns) * sizeof(float) : 0;
}

WEFT_COLD inline void pack_b(const Problem& problem, void* packed) {
  const Matrix b = matmul_b(problem);
  for_each_depth_block(b.rows, b.columns, [&](Range depth, Index offset) {
    pack_panels(problem.input_data<float>(1) + b.offset(depth.begin, 0),
                {depth.size, b.columns, b.row_stride, b.column_stride},
                static_cast<float*>(packed) + offset, depth.size * tile_columns);
  });
}

WEFT_COLD inline void unpack_b(const Problem& problem, const void* packed, void* plain) {
  const Matrix b = matmul_b(problem);
  for_each_depth_block(b.rows, b.columns, [&](Range depth, Index offset) {
    for (Index column = 0; column < b.columns; ++column) {
      const Index within = column % tile_columns;
      const float* in = static_cast<const float*>(packed) + offset + (column - within) * depth.size;
      for (Index k = 0; k < depth.size; ++k) {
        static_cast<float*>(plain)[b.offset(depth.begin + k, column)] =
            in[k * tile_columns + within];
      }
    }
  });
}

inline const char* unless_one_f32_row(const Problem& problem) {
  const MatmulShape shape = matmul_shape(problem);
  if (shape.a.rows != 1) {
    return "a does not have exactly one row";
  }
  const auto contiguous = [](const Matrix& row) {
    return row.column_stride == 1 || row.columns <= 1;
  };
  const bool fits =
      contiguous(shape.a) && contiguous(shape.c) && (!shape.has_bias || contiguous(shape.bias));
  return fits ? unless_f32(problem) : "a, the bias or c is not a contiguous row";
}

inline constexpr Packing matmul_packing{1, packed_b_bytes, pack_b, unpack_b};
inline constexpr KernelName matmul_row_name = cpu_name("matmul.f32.row_1x", tile_columns);
inline constexpr KernelName matmul_tiled_name =
    cpu_name("matmul.f32.tiled_", tile_rows, "x", tile_columns);

inline constexpr Kernel matmul_kernels[] = {
    cpu_kernel(matmul_row_name, {.declines = unless_one_f32_row,
                                 .packing = &matmul_packing,
                                 .plan = plan_matmul,
                                 .run = run_matmul<multiply_one_row>}),
    cpu_kernel(matmul_tiled_name, {.declines = declines_other_types,
                                   .packing = &matmul_packing,
                                   .plan = plan_matmul,
                                   .run = run_matmul<multiply_rows>}),
};

}  // namespace weft::detail::WEFT_TARGET
