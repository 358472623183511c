// The kernels of quantized_matmul: the loops of requantized_gemm.hpp, over plain matrices.
#pragma once

#include <weft/backends/cpu/quantize/requantized_gemm.hpp>
#include <weft/ops/quantize/quantized_matmul.hpp>

namespace weft::detail::WEFT_TARGET {

struct QuantizedMatmulPlan {
  MatmulShape shape;
  RequantizedGemm loops;
};

/// One item of the batch, for multiply_and_requantize().
struct ProductOfBytes {
  const Call& call;
  const QuantizedMatmulPlan& plan;
  GemmOffsets start;
  ResultBlock y{
      element_at(call.outputs[0], start[gemm_matrix::c]), plan.shape.c,
      advanced(call.input_data<float>(gemm_matrix::residual), start[gemm_matrix::residual]),
      plan.shape.extras[1]};
  static constexpr Index first_channel = 0;

  [[nodiscard]] WEFT_INLINE UnpackedBlock rows_of_a(Range rows) const {
    return block_of(call.inputs[gemm_matrix::a], start[gemm_matrix::a], plan.shape.a, rows,
                    {0, plan.shape.a.columns});
  }

  [[nodiscard]] WEFT_INLINE RowsOfA a_in_place(Index row) const {
    return {rows_of_a({row, 1}).data, 1, plan.shape.a.row_stride};
  }

  WEFT_INLINE void gather_a(Range rows, std::uint8_t* to) const {
    plan.loops.strategy->pack_a(rows_of_a(rows), reinterpret_cast<std::byte*>(to), 0);
  }

  [[nodiscard]] WEFT_INLINE const std::byte* packed_b() const {
    return static_cast<const std::byte*>(call.packed);
  }

  WEFT_INLINE void pack_b(Range columns, std::byte* to) const {
    plan.loops.strategy->pack_b(block_of(call.inputs[gemm_matrix::b], start[gemm_matrix::b],
                                         plan.shape.b, {0, plan.shape.b.rows}, columns),
                                to, plan.loops.panel_bytes);
  }
};

WEFT_NOINLINE inline void plan_quantized_matmul(const GemmStrategy& strategy,
                                                const Problem& problem, KernelPlan& plan) {
  const MatmulShape shape = merged_shape(problem);
  const Index depth = shape.a.columns;
  const Index padded_depth = round_up(depth, strategy.tiling.a.depth_unit);
  const bool is_in_place = problem.input(gemm_matrix::a).dtype() == strategy.a_in_place &&
                           shape.a.column_stride == 1 && padded_depth == depth;
  const RequantizedGemm loops{
      strategy, shape.batch.count(), shape.c, depth, is_in_place ? 0 : padded_depth, plan};
  plan.emplace<QuantizedMatmulPlan>(shape, loops);
  plan.workspace_bytes = loops.workspace_bytes();
}

inline RunStatus run_quantized_matmul(const Call& call) noexcept {
  const auto& plan = call.plan.state<QuantizedMatmulPlan>();
  const Requantizer requantizer{call, call.attributes<MatmulAttributes>().activation,
                                plan.loops.a_type(), plan.loops.gemm.depth};
  for_each_macro_tile(call, plan.loops.gemm, [&](const MacroTile& tile) {
    multiply_and_requantize(plan.loops, tile, requantizer,
                            ProductOfBytes{call, plan, plan.shape.batch.at(tile.item)},
                            call.workspace);
  });
  return {};
}

/// A batch of matrices is left as it is.
template <Index Width>
inline constexpr Packing whole_depth_packing{
    .input = gemm_matrix::b,
    .bytes = [](const Problem& problem) -> ByteCount {
      const Matrix b = matmul_b(problem);
      const bool is_a_batch = problem.input(gemm_matrix::b).count() != b.rows * b.columns;
      return is_a_batch ? 0 : byte_panel<Width>.bytes(b.rows, b.columns);
    },
    .pack =
        [](const Problem& problem, void* to) {
          const Matrix b = matmul_b(problem);
          const Operand& given = problem.inputs[gemm_matrix::b];
          pack_byte_panels<Width>({given.data, given.desc.dtype(), b}, static_cast<std::byte*>(to),
                                  byte_panel<Width>.bytes(b.rows));
        },
    .unpack =
        [](const Problem& problem, const void* packed, void* plain) {
          const Matrix b = matmul_b(problem);
          unpack_byte_panels(byte_panel<Width>, packed, b.rows, b.columns,
                             problem.inputs[gemm_matrix::b], plain,
                             [&](Index k, Index column) { return b.offset(k, column); });
        },
    .for_any_precision = true};

struct QuantizedMatmulKernels {
  template <Isa needs>
  static constexpr KernelName name{"quantized_matmul.i8.gemm.", isa_name(needs)};

  template <const GemmStrategy& strategy, Index Width, Isa needs>
  static constexpr Kernel kernel() {
    return exact_kernel(
        name<needs>,
        {.defers = strategy.tiling.mr == square_side ? unless_squares_pay : nullptr,
         .packing = &whole_depth_packing<Width>,
         .plan = [](const Problem& problem,
                    KernelPlan& plan) { plan_quantized_matmul(strategy, problem, plan); },
         .run = run_quantized_matmul,
         .isa = needs});
  }
};

inline constexpr auto quantized_matmul_kernels =
    kernels_for_byte_strategies<QuantizedMatmulKernels>();

}  // namespace weft::detail::WEFT_TARGET
