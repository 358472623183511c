// What one matmul kernel is made of: a macro-kernel, how its operands are packed, and what follows
// each block. One planner (matmul_plan.hpp) and one runner (matmul_run.hpp) serve every strategy,
// real or integer.
#pragma once

#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/maths/ordered_sum.hpp>
#include <weft/ops/gemm/matmul_shape.hpp>

namespace weft::detail::WEFT_TARGET {

/// The five matrices of a product, in the order of MatmulShape::batch. The first four are the
/// inputs of the same number.
namespace gemm_matrix {
inline constexpr int a = 0;
inline constexpr int b = 1;
inline constexpr int bias = 2;
inline constexpr int residual = 3;
inline constexpr int c = 4;
inline constexpr int count = 5;
// The integer product has these in place of the bias and the residual.
inline constexpr int a_zero_point = 2;
inline constexpr int b_zero_point = 3;
}  // namespace gemm_matrix

/// Where one item of a batch starts in each of those matrices, in elements.
using GemmOffsets = Offsets<gemm_matrix::count>;

struct GemmStrategy {
  /// Which lines of B must be contiguous for the macro-kernel to read B without packing.
  enum class InPlace { never, rows, columns };

  using AfterBlock = void (*)(const Call& call, const GemmOffsets& start,
                              const ComputedBlock& computed) noexcept;

  Tiling tiling;
  Pack pack_a;
  Pack pack_b;
  DType b_type;                    ///< i8 stands for u8 as well.
  DType a_in_place = DType::none;  ///< The type of A whose rows can be read without packing.
  InPlace b_in_place = InPlace::never;
  Index b_width_in_place = 1;  ///< The macro-kernel reads a row of B in multiples of this.
  Index b_depth_stride = 0;    ///< Block::b_depth_stride for a packed panel.

  /// Whether the macro-kernel takes a block in shallow slices. Then B is best read in place,
  /// however many rows A has and however large B is.
  bool slices_blocks = false;

  /// Whether the sums go to the workspace in place of C, for `after` to turn into results.
  bool staged = false;
  /// If given, it follows each call of the macro-kernel, and applies any activation function.
  AfterBlock after = nullptr;
  /// If given, these surround a thread's work on a macro-tile. A matrix unit needs them.
  void (*start)() noexcept = nullptr;
  void (*stop)() noexcept = nullptr;

  /// Whether its sums are of reals, whose blocks Precision::reproducible fixes.
  bool sums_reals = false;

  [[nodiscard]] WEFT_INLINE Index kc_for(const Problem& problem, Index depth) const {
    return problem.is_reproducible() && sums_reals ? smaller(larger(depth, 1), maths::ordered_depth)
                                                   : tiling.kc_for(depth);
  }
};

constexpr GemmStrategy with_macro_kernel(GemmStrategy strategy, MacroKernel macro_kernel) {
  strategy.tiling.macro_kernel = macro_kernel;
  return strategy;
}

/// A strategy that reads the same panels with streaming_gemv(). Nothing of B is used twice, so no
/// block need fit a cache, and a wide one makes long streams.
constexpr GemmStrategy as_streaming_gemv(GemmStrategy strategy, MacroKernel macro_kernel) {
  strategy.tiling.mr = 1;
  strategy.tiling.macro_tile_columns = 8192;
  strategy.b_width_in_place = strategy.tiling.b.width;
  return with_macro_kernel(strategy, macro_kernel);
}

WEFT_INLINE std::byte* element_at(const Operand& operand, Index offset) {
  return static_cast<std::byte*>(operand.data) + offset * size_of(operand.desc.dtype());
}

/// Some rows and columns of the matrix that starts `start` elements into an operand.
WEFT_NOINLINE inline UnpackedBlock block_of(const Operand& operand, Index start,
                                            const Matrix& matrix, Range rows, Range columns) {
  return {element_at(operand, start + matrix.offset(rows.begin, columns.begin)),
          operand.desc.dtype(),
          {rows.size, columns.size, matrix.row_stride, matrix.column_stride}};
}

}  // namespace weft::detail::WEFT_TARGET
