// The integer product. Tiles multiply unsigned bytes of A by signed bytes of B. The other kind of
// each is turned into that by flipping its top bit, which moves its zero point by 128. Zero points
// come in afterwards, from the sums of A's rows and B's columns:
//
//   sum (a - za)(b - zb)  =  sum a b  -  za sum b  -  zb sum (a - za)
#pragma once

#include <weft/backends/cpu/matmul_method.hpp>
#include <weft/simd/integer_math.hpp>
#include <weft/simd/square_tiles.hpp>

namespace weft::detail::WEFT_TARGET {

/// Rows of unsigned bytes, each as an Element, padded with zeros to a multiple of `DepthUnit`.
template <class Element, Index DepthUnit>
void pack_byte_rows(const Source& source, std::byte* to, Index /*panel_bytes*/) noexcept {
  const auto [rows, depth, row_stride, depth_stride] = source.matrix;
  const std::uint8_t flip = source.dtype == DType::i8 ? 0x80 : 0;
  const Index padded = round_up(depth, DepthUnit);
  constexpr Index width = lanes_of<Element>;
  for (Index row = 0; row < rows; ++row) {
    const auto* in = static_cast<const std::uint8_t*>(source.data) + row * row_stride;
    auto* out = reinterpret_cast<Element*>(to) + row * padded;
    Index k = 0;
    for (; depth_stride == 1 && k + width <= depth; k += width) {
      if constexpr (sizeof(Element) == 1) {
        write(out + k, read<Words>(in + k) ^ flip * 0x0101'0101U);
      } else {
        const Words widened = BytePairs::load_b(reinterpret_cast<const std::int8_t*>(in + k));
        write(out + k, (widened & 0x00FF'00FF) ^ flip * 0x0001'0001U);
      }
    }
    for (; k < padded; ++k) {
      out[k] = k < depth ? in[k * depth_stride] ^ flip : 0;
    }
  }
}

/// Panels of signed bytes, a group of the depth together for each column. Each panel is followed by
/// the sums of its columns.
template <class Math, Index DepthUnit>
void pack_byte_panels(const Source& source, std::byte* to, Index panel_bytes) noexcept {
  constexpr Index width = Math::panel_columns;
  const auto [depth, columns, depth_stride, column_stride] = source.matrix;
  const std::uint32_t flip = source.dtype == DType::u8 ? 0x80 : 0;
  const Index padded = round_up(depth, DepthUnit);
  // A few rows at a time from end to end, which the processor can foresee.
  constexpr Index batch = 16;
  for (Index first = 0; first < larger(padded, 1); first += batch) {
    for (Index column = 0; column < round_up(columns, width); column += lanes) {
      const int count = static_cast<int>(smaller(lanes, columns - column));
      std::byte* panel = to + column / width * panel_bytes;
      std::byte* sums_place = panel + padded * width + column % width * 4;
      Words sums = first == 0 ? Words{} : read<Words>(sums_place);
      for (Index k = first; k < smaller(first + batch, padded); k += Math::group) {
        Words bytes_together{};
        WEFT_UNROLL
        for (int i = 0; i < Math::group; ++i) {
          if (k + i < depth && count > 0) {
            const auto* in = static_cast<const std::uint8_t*>(source.data) + (k + i) * depth_stride + column * column_stride;
            const Words bytes = gather_as<std::int32_t>(in, column_stride, count) ^ flip;
            bytes_together |= bytes << 8 * i;
            sums += (bytes ^ 0x80) - 0x80;
          }
        }
        std::byte* out = panel + k * width + column % width * Math::group;
        Math::group == 2 ? store_low_bytes<2>(out, bytes_together) : write(out, bytes_together);
      }
      write(sums_place, sums);
    }
  }
}

template <class Math>
WEFT_INLINE std::uint32_t sum_of_row(const typename Math::A* row, Index depth) {
  constexpr Index width = lanes_of<typename Math::A>;
  const Words ones = Words{} + (Math::group == 2 ? 0x0001'0001U : 0x0101'0101U);
  Words sums{};
  Index k = 0;
  for (; k + width <= depth; k += width) {
    sums = Math::step(read<Words>(row + k), ones, sums);
  }
  std::uint32_t sum = 0;
  for (; k < depth; ++k) {
    sum += row[k];
  }
  for (int lane = 0; lane < lanes; ++lane) {
    sum += sums[lane];
  }
  return sum;
}

template <class Math>
WEFT_FLATTEN void apply_zero_points(const Call& call, const Offsets<5>& start, const Strip& strip) noexcept {
  constexpr Index width = Math::panel_columns;
  const bool flips_a = call.input(0).dtype() == DType::i8;
  const bool flips_b = call.input(1).dtype() == DType::u8;
  const bool has_a_zero = call.input(2).present();
  const bool has_b_zero = call.input(3).present();
  const Matrix(&zeros)[2] = call.plan.state<MatmulPlan>().shape.extras;
  const Block block = strip.block;
  if (!flips_a && !flips_b && !has_a_zero && !has_b_zero) {
    return;
  }

  std::uint32_t a_zeros[packed_rows];
  std::uint32_t row_sums[packed_rows];
  for (Index row = 0; row < block.rows; ++row) {
    const Index place = start[2] + zeros[0].offset(strip.row + row, 0);
    a_zeros[row] = (has_a_zero ? call.input_data<std::uint8_t>(2)[place] : 0) ^ (flips_a ? 0x80 : 0);
    const auto* a = static_cast<const typename Math::A*>(strip.at.a) + row * block.a_row_stride;
    row_sums[row] = flips_b || has_b_zero ? sum_of_row<Math>(a, block.depth) - block.depth * a_zeros[row] : 0;
  }
  for (Index column = 0; column < block.columns; column += lanes) {
    const int count = static_cast<int>(smaller(lanes, block.columns - column));
    const std::byte* panel_end = strip.at.b + (column / width + 1) * block.b_panel_bytes;
    const auto column_sums = read<Words>(panel_end - (width - column % width) * 4);
    Words b_zeros{};
    if (has_b_zero) {
      const Index place = start[3] + zeros[1].offset(0, strip.column + column);
      b_zeros = gather_as<std::int32_t>(call.input_data<std::uint8_t>(3) + place, zeros[1].column_stride, count);
    }
    b_zeros = (flips_b ? b_zeros : b_zeros ^ 0x80) - 0x80;
    auto* c = result_at<std::int32_t>(block.epilogue, strip.at, 0, column);
    const Index stride = block.epilogue.column_stride;
    for (Index row = 0; row < block.rows; ++row, c += row < block.rows ? block.epilogue.row_stride : 0) {
      const Words sums = gather_as<std::int32_t>(c, stride, count);
      scatter_as<std::int32_t>(c, stride, sums - a_zeros[row] * column_sums - b_zeros * row_sums[row], count);
    }
  }
}

/// Panels of quads are padded for the matrix unit, so that both tiles can read them.
template <class Math, Index DepthUnit = Math::group == 4 ? register_row_bytes : Math::group>
constexpr Method byte_method_for() {
  Tiling tiling = vector_tiling<Math>;
  tiling.b = {Math::panel_columns, 1, DepthUnit, Math::panel_columns * 4};
  tiling.depth = 1024;
  return {.tiling = tiling,
          .pack_a = pack_byte_rows<typename Math::A, Math::group>,
          .pack_b = pack_byte_panels<Math, DepthUnit>,
          .b_type = DType::i8,
          .a_in_place = Math::group == 4 ? DType::u8 : DType::none,
          .b_depth_stride = Math::panel_columns * Math::group,
          .after = apply_zero_points<Math>};
}

template <class Math>
inline constexpr Method byte_method = byte_method_for<Math>();

template <class Math>
inline constexpr Method byte_row_method = streaming<Math>(byte_method<Math>);

template <class Unit, class Math>
inline constexpr Method byte_square_method = [] {
  Method method = with_tile(byte_method<Math>, multiply_byte_squares<Unit, Math::panel_columns>);
  method.tiling.rows = square_side;
  method.tiling.a = {square_side, 1, register_row_bytes};
  method.tiling.products_per_cycle = 768;
  method.pack_a = pack_byte_rows<std::uint8_t, register_row_bytes>;
  method.a_in_place = DType::none;
  method.start = []() noexcept { Unit::start(); };
  method.stop = []() noexcept { Unit::stop(); };
  return method;
}();

/// The unit takes 32 rows at a time, each eight times as fast as VNNI.
inline const char* unless_squares_pay(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  return shape.c.rows > short_tile_rows && shape.a.columns >= 32 ? nullptr : "it would not pay at this size";
}

template <class Math>
inline constexpr Isa byte_isa = Math::group == 4 ? Isa::vnni : isa;
template <class Math>
inline constexpr KernelName byte_row_name{"matmul_integer.i8.streams_", streams, "x", Math::panel_columns, ".", isa_name(byte_isa<Math>)};
template <class Math>
inline constexpr KernelName byte_tiled_name{"matmul_integer.i8.tiled_", tile_rows, "x", Math::panel_columns, ".", isa_name(byte_isa<Math>)};

template <class Math>
constexpr auto byte_kernels() {
  constexpr const Packing* packing = &packing_of<byte_method<Math>>;
  return std::array{
      method_kernel<byte_row_method<Math>>(byte_row_name<Math>, {.declines = unless_one_row, .packing = packing, .isa = byte_isa<Math>}),
      method_kernel<byte_method<Math>>(byte_tiled_name<Math>, {.packing = packing, .isa = byte_isa<Math>})};
}

template <class Unit>
inline constexpr KernelName byte_square_name{"matmul_integer.i8.square_32x32.", Unit::name};

template <class Unit, class Math>
constexpr auto byte_square_kernels() {
  return std::array{method_kernel<byte_square_method<Unit, Math>>(
      byte_square_name<Unit>,
      {.defers = unless_squares_pay, .packing = &packing_of<byte_method<Math>>, .isa = Unit::isa})};
}

#if WEFT_VECTOR_BITS == 512
inline constexpr auto matmul_integer_kernels =
    byte_square_kernels<Amx, ByteQuads>() + byte_kernels<ByteQuads>() + byte_kernels<BytePairs>();
#else
inline constexpr auto matmul_integer_kernels = byte_kernels<BytePairs>();
#endif

}  // namespace weft::detail::WEFT_TARGET
