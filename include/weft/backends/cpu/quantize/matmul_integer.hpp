// The kernels of the integer product, c = (a - za)(b - zb), exact modulo 2^32.
//
// Subtracting the zero points za and zb first would make 9-bit numbers, which no instruction
// multiplies quickly. So the micro-kernels multiply the bytes as they are, and each block is then
// corrected with the sums of B's columns and of A's rows:
//
//   sum (a - za)(b - zb)  =  sum a b  -  za sum b  -  zb sum (a - za)
//
// See Jacob et al., "Quantization and Training of Neural Networks for Efficient
// Integer-Arithmetic-Only Inference", 2018. The loops, the planning and the packing ahead of time
// are those of the floating-point product, in backends/cpu/gemm/.
#pragma once

#include <weft/backends/cpu/gemm/matmul_run.hpp>
#include <weft/backends/cpu/quantize/byte_panels.hpp>
#include <weft/simd/microkernels/matrix_unit_gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// KC, before Tiling::kc_for() evens it out.
inline constexpr Index byte_kc = 1024;

/// The sum of a row of bytes, modulo 2^32.
template <class A>
WEFT_INLINE std::uint32_t sum_of_row(const A* row, Index depth) {
  // The bytes are multiplied by ones. That takes unsigned bytes, so signed ones are raised by
  // 128, which is taken off again afterwards.
  constexpr std::uint32_t raised_by = std::is_signed_v<A> ? 0x80 : 0;
  Words sums{};
  for (Index k = 0; k < depth; k += byte_lanes) {
    const Bytes bytes = load_bytes(reinterpret_cast<const std::uint8_t*>(row) + k,
                                   static_cast<int>(smaller(byte_lanes, depth - k)));
    sums = WidenedBytes::multiply_accumulate(same_bits<Words>(bytes) ^ raised_by * in_each_byte,
                                             Words{} + in_each_byte, sums);
  }
  const auto total = same_bits<Words>(across_lanes(same_bits<Vec>(sums), add_as_integers));
  return total[0] - raised_by * static_cast<std::uint32_t>(round_up(depth, byte_lanes));
}

/// A GemmStrategy's `after`: corrects a block of C for the zero points, over one block of the
/// depth. An operand whose top bits were flipped has a zero point even if the caller gave none.
template <Index Width, class A>
WEFT_FLATTEN void apply_zero_points(const Call& call, const GemmOffsets& start,
                                    const ComputedBlock& computed) noexcept {
  const bool flips_a = call.input(gemm_matrix::a).dtype() != dtype_of<A>;
  const bool flips_b = call.input(gemm_matrix::b).dtype() == DType::u8;
  const bool has_a_zero = call.input(gemm_matrix::a_zero_point).present();
  const bool has_b_zero = call.input(gemm_matrix::b_zero_point).present();
  const Matrix(&zeros)[2] = call.plan.state<MatmulPlan>().shape.extras;
  const Block block = computed.block;
  if (!flips_a && !flips_b && !has_a_zero && !has_b_zero) {
    return;
  }

  // For each row, za and the sum of a - za. The sum is needed only if zb is not 0.
  std::uint32_t a_zeros[packed_rows];
  std::uint32_t row_sums[packed_rows];
  for (Index row = 0; row < block.rows; ++row) {
    const Index place = start[gemm_matrix::a_zero_point] + zeros[0].offset(computed.row + row, 0);
    const int zero =
        has_a_zero ? call.input_data<std::uint8_t>(gemm_matrix::a_zero_point)[place] : 0;
    a_zeros[row] = +static_cast<A>(flips_a ? zero ^ 0x80 : zero);
    const auto* a = static_cast<const A*>(computed.at.a) + row * block.a_row_stride;
    row_sums[row] =
        flips_b || has_b_zero ? sum_of_row(a, block.depth) - block.depth * a_zeros[row] : 0;
  }

  for (Index column = 0; column < block.columns; column += lanes) {
    const int count = static_cast<int>(smaller(lanes, block.columns - column));
    const auto column_sums =
        read<Words>(header_of<Width>(block, computed.at, column).column_sums + column % Width);
    Words b_zeros{};
    if (has_b_zero) {
      const Index place =
          start[gemm_matrix::b_zero_point] + zeros[1].offset(0, computed.column + column);
      b_zeros =
          gather_as<std::int32_t>(call.input_data<std::uint8_t>(gemm_matrix::b_zero_point) + place,
                                  zeros[1].column_stride, count);
    }
    // An unsigned zero point moves down by 128, as B did. A signed one is only sign-extended.
    b_zeros = (flips_b ? b_zeros : b_zeros ^ 0x80) - 0x80;
    auto* c = result_at<std::int32_t>(block.epilogue, computed.at, 0, column);
    const Index stride = block.epilogue.column_stride;
    // The pointer stays on the last row, because one more stride might leave the tensor.
    for (Index row = 0; row < block.rows;
         ++row, c += row < block.rows ? block.epilogue.row_stride : 0) {
      const Words sums = gather_as<std::int32_t>(c, stride, count);
      scatter_as<std::int32_t>(c, stride,
                               sums - a_zeros[row] * column_sums - b_zeros * row_sums[row], count);
    }
  }
}

/// A MacroKernel for any bytes, by 16-bit multiplications. It takes two passes: the even places
/// along the depth, and then the odd ones. Each widens its half of a few rows of A beforehand, so
/// that the micro-kernel has only B to widen.
WEFT_NOINLINE inline void multiply_byte_pairs(const Block& block,
                                              const Addresses& origin) noexcept {
  constexpr Index most_rows = 2 * mr;
  constexpr Index most_depth = byte_kc * 3 / 2;  // The most that Tiling::kc_for() gives.
  if (block.depth > most_depth) [[unlikely]] {
    Block part = block;
    part.ahead_bytes = 0;
    Addresses at = origin;
    for (Index k = 0; k < block.depth; k += most_depth) {
      part.depth = smaller(most_depth, block.depth - k);
      at.a = static_cast<const std::uint8_t*>(origin.a) + k;
      at.b = origin.b + k / 4 * block.b_depth_stride;
      multiply_byte_pairs(part, at);
      accumulate_onto_c(part.epilogue, at);
    }
    return;
  }
  alignas(64) std::uint8_t widened[most_rows * most_depth];
  const Index row_bytes = round_up(block.depth, 4);
  for (Index first = 0; first < block.rows; first += most_rows) {
    Block half = block;
    half.rows = smaller(most_rows, block.rows - first);
    half.depth = row_bytes / 2;
    half.a_row_stride = half.depth;
    half.ahead_bytes = block.ahead_bytes / block.rows * half.rows / 2;
    Addresses at = moved_in_c(origin, block.epilogue, sizeof(std::int32_t), first, 0);
    at.ahead += block.ahead_bytes / block.rows * first;
    for (const int odd : {0, 1}) {
      for (Index row = 0; row < half.rows; ++row) {
        const auto* from =
            static_cast<const std::uint8_t*>(origin.a) + (first + row) * block.a_row_stride;
        std::uint8_t* to = widened + row * row_bytes;
        Index k = 0;
        for (; k + 4 * lanes <= row_bytes; k += 4 * lanes) {
          write(to + k, read<Words>(from + k) >> 8 * odd & 0x00FF'00FF);
        }
        for (; k < row_bytes; k += 4) {
          write(to + k, read<std::uint32_t>(from + k) >> 8 * odd & 0x00FF'00FF);
        }
      }
      at.a = widened;
      at.b = advanced(origin.b, odd - 1);  // One byte earlier, the even bytes are the odd ones.
      multiply_rows<OddBytes>(half, at);
      at.ahead += half.ahead_bytes;
      accumulate_onto_c(half.epilogue, at);
    }
  }
}

/// The MacroKernel for a processor without a dot-product instruction. It takes the faster
/// SmallBytes if every panel of the block allows it.
template <bool IsGemv>
void multiply_bytes(const Block& block, const Addresses& at) noexcept {
#if WEFT_VECTOR_BITS >= 256
  bool all_small = true;
  for (Index column = 0; column < block.columns; column += ByteArithmetic::panel_columns) {
    all_small = all_small && header_of<ByteArithmetic::panel_columns>(block, at, column).is_small;
  }
  if (all_small) {
    return (IsGemv ? streaming_gemv<SmallBytes> : multiply_rows<SmallBytes>)(block, at);
  }
#endif
  (IsGemv ? streaming_gemv<WidenedBytes> : multiply_byte_pairs)(block, at);
}

/// For panels of `Width` columns, and a macro-kernel that takes bytes of type A.
template <MacroKernel multiply, Index Width = ByteArithmetic::panel_columns, class A = std::uint8_t>
inline constexpr GemmStrategy byte_strategy{
    .tiling = {.mr = mr,
               .a = {.width = packed_rows, .element_bytes = 1, .depth_unit = 4},
               .b = byte_panel<Width>,
               .sum_bytes = 4,
               .kc = byte_kc,
               .mc = 24 * packed_rows,
               .products_per_cycle = 8 * lanes,
               .macro_kernel = multiply},
    .pack_a = pack_byte_rows<4, A>,
    .pack_b = pack_byte_panels<Width>,
    .b_type = DType::i8,
    .a_in_place = dtype_of<A>,
    .b_depth_stride = 4 * Width,
    .after = apply_zero_points<Width, A>};

template <Index Width>
inline constexpr const Packing* byte_packing =
    &packing_of<byte_strategy<multiply_bytes<false>, Width>>;

template <MacroKernel multiply, class A>
inline constexpr GemmStrategy byte_gemv_strategy =
    as_streaming_gemv(byte_strategy<multiply, ByteArithmetic::panel_columns, A>, multiply);

/// A matrix unit reads 32 rows of A whatever their number, so A is always packed.
template <class Unit, Index Width>
inline constexpr GemmStrategy byte_square_strategy = [] {
  GemmStrategy strategy = byte_strategy<multiply_byte_squares<Unit, Width>, Width>;
  strategy.tiling.mr = square_side;
  strategy.tiling.a = {.width = square_side, .element_bytes = 1, .depth_unit = register_row_bytes};
  strategy.tiling.products_per_cycle = 768;
  strategy.pack_a = pack_byte_rows<register_row_bytes>;
  strategy.a_in_place = DType::none;
  strategy.start = []() noexcept { Unit::start(); };
  strategy.stop = []() noexcept { Unit::stop(); };
  return strategy;
}();

/// The unit is eight times as fast as VNNI, but always computes 32 rows, so it pays from five on.
inline const char* unless_squares_pay(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  return shape.c.rows > short_mr && shape.a.columns >= 32 ? nullptr
                                                          : "it would not pay at this size";
}

template <Isa needs>
inline constexpr KernelName byte_stream_name{
    "matmul_integer.i8.streams_",  gemv_streams, "x",
    ByteArithmetic::panel_columns, ".",          isa_name(needs)};
template <Isa needs>
inline constexpr KernelName byte_tiled_name{"matmul_integer.i8.tiled_",    mr,  "x",
                                            ByteArithmetic::panel_columns, ".", isa_name(needs)};
template <class Unit>
inline constexpr KernelName byte_square_name{"matmul_integer.i8.square_32x32.", Unit::name};

/// A GEMV kernel and a GEMM kernel, for processors that have `needs`.
template <MacroKernel gemv, MacroKernel gemm, Isa needs, class A = std::uint8_t>
constexpr auto byte_kernels() {
  constexpr const Packing* packing = byte_packing<ByteArithmetic::panel_columns>;
  return std::array{strategy_kernel<byte_gemv_strategy<gemv, A>>(
                        byte_stream_name<needs>, {.declines = unless_one_row,
                                                  .packing = packing,
                                                  .isa = needs,
                                                  .unless_reproducible = always_exact}),
                    strategy_kernel<byte_strategy<gemm, ByteArithmetic::panel_columns, A>>(
                        byte_tiled_name<needs>,
                        {.packing = packing, .isa = needs, .unless_reproducible = always_exact})};
}

/// The unit reads the same panels as the AVX-512 kernels, whose NR is 64.
template <class Unit>
constexpr auto byte_square_kernels() {
  constexpr Index width = 64;
  return std::array{strategy_kernel<byte_square_strategy<Unit, width>>(
      byte_square_name<Unit>, {.defers = unless_squares_pay,
                               .packing = byte_packing<width>,
                               .isa = Unit::isa,
                               .unless_reproducible = always_exact})};
}

inline constexpr auto matmul_integer_kernels =
#if WEFT_VECTOR_BITS == 512
    byte_square_kernels<Amx>() +
#endif
#if WEFT_VECTOR_BITS == 512 || defined(__aarch64__)
    byte_kernels<streaming_gemv<DotProductBytes>, multiply_rows<DotProductBytes>,
                 DotProductBytes::needs, DotProductBytes::A>() +
#endif
    byte_kernels<multiply_bytes<true>, multiply_bytes<false>, isa>();

}  // namespace weft::detail::WEFT_TARGET
