// Packs bytes for the integer micro-kernels. simd/microkernels/byte_arithmetic.hpp has the layout.
//
// A micro-kernel takes signed bytes of B, and one kind of bytes of A. Packing turns the other kind
// into that by flipping each top bit. This moves every value by 128, and matmul_integer.hpp moves
// the zero point with it, so their difference stays the same.
#pragma once

#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/simd/bytes.hpp>
#include <weft/simd/microkernels/byte_arithmetic.hpp>
#include <weft/simd/microkernels/matrix_unit.hpp>

namespace weft::detail::WEFT_TARGET {

/// Packs A's rows one after another as bytes of type A, each padded with zeros to a multiple of
/// `DepthUnit`.
template <Index DepthUnit, class A = std::uint8_t>
void pack_byte_rows(const UnpackedBlock& source, std::byte* to, Index /*panel_bytes*/) noexcept {
  const auto [rows, depth, row_stride, depth_stride] = source.matrix;
  const std::uint8_t flip = source.dtype == dtype_of<A> ? 0 : 0x80;
  const Index padded = round_up(depth, DepthUnit);
  for (Index row = 0; row < rows; ++row) {
    const auto* in = static_cast<const std::uint8_t*>(source.data) + row * row_stride;
    auto* out = reinterpret_cast<std::uint8_t*>(to) + row * padded;
    Index k = 0;
    for (; depth_stride == 1 && k + 4 * lanes <= depth; k += 4 * lanes) {
      write(out + k, read<Words>(in + k) ^ flip * in_each_byte);
    }
    for (; k < padded; ++k) {
      out[k] = k < depth ? in[k * depth_stride] ^ flip : 0;
    }
  }
}

/// The depth is padded as a matrix unit needs it, so that all micro-kernels can share the panels.
template <Index Width>
inline constexpr PanelShape byte_panel{.width = Width,
                                       .element_bytes = 1,
                                       .depth_unit = register_row_bytes,
                                       .header_bytes = sizeof(BytePanelHeader<Width>)};

/// One vector of a panel. Each lane has rows k to k + 3 of one column, as signed bytes, with zeros
/// for what lies outside the matrix.
WEFT_INLINE Words gather_four_rows(const UnpackedBlock& source, Index k, Index column) {
  const Matrix& matrix = source.matrix;
  const int count = static_cast<int>(smaller(lanes, matrix.columns - column));
  const std::uint32_t flip = source.dtype == DType::u8 ? 0x80 : 0;
  Words four_rows{};
  if (matrix.row_stride == 1 && k + 4 <= matrix.rows) {  // A lane's four bytes lie side by side.
    std::uint32_t words[lanes] = {};
    for (int lane = 0; lane < count; ++lane) {
      words[lane] = read<std::uint32_t>(static_cast<const std::uint8_t*>(source.data) +
                                        matrix.offset(k, column + lane));
    }
    return read<Words>(words) ^ flip * in_each_byte;
  }
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (k + i < matrix.rows && count > 0) {
      const auto* from =
          static_cast<const std::uint8_t*>(source.data) + matrix.offset(k + i, column);
      const Words bytes = gather_as<std::int32_t>(from, matrix.column_stride, count);
      four_rows |= (bytes ^ flip) << 8 * i;
    }
  }
  return four_rows;
}

/// Packs a B of this size, and fills in the headers on the way. `four_rows(k, column)` gives one
/// vector of a panel, as gather_four_rows() does.
template <Index Width, class FourRows>
WEFT_INLINE void fill_byte_panels(Index depth, Index given_columns, std::byte* to,
                                  Index panel_bytes, const FourRows& four_rows) {
  using Header = BytePanelHeader<Width>;
  const Index columns = round_up(given_columns, Width);
  for (Index panel = 0; panel < columns / Width; ++panel) {
    new (to + panel * panel_bytes) Header{.column_sums = {}, .is_small = true};
  }
  // B is read a few rows at a time from end to end, which the hardware prefetcher can follow.
  constexpr Index rows_at_a_time = 16;
  for (Index first = 0; first < round_up(depth, register_row_bytes); first += rows_at_a_time) {
    for (Index column = 0; column < columns; column += lanes) {
      auto* header = reinterpret_cast<Header*>(to + column / Width * panel_bytes);
      auto sums = read<Words>(header->column_sums + column % Width);
      SignedShorts too_large{};
      for (Index k = first; k < first + rows_at_a_time; k += 4) {
        const Words bytes = four_rows(k, column);
        write(reinterpret_cast<std::byte*>(header + 1) + k * Width + column % Width * 4, bytes);
        const auto pair_sums = same_bits<SignedShorts>(odd_bytes(bytes)) +
                               same_bits<SignedShorts>(odd_bytes(bytes << 8));
        too_large |= (pair_sums > 128) | (pair_sums < -128);
        // Multiplying by ones adds up the two pairs of each lane.
        sums = add_pair_products(same_bits<Words>(pair_sums), Words{} + 0x0001'0001, sums);
      }
      write(header->column_sums + column % Width, sums);
      header->is_small = header->is_small && !any_bit(same_bits<Words>(too_large));
    }
  }
}

template <Index Width>
void pack_byte_panels(const UnpackedBlock& given, std::byte* to, Index panel_bytes) noexcept {
  const UnpackedBlock source = given;  // A copy, which no store can be thought to change.
  fill_byte_panels<Width>(source.matrix.rows, source.matrix.columns, to, panel_bytes,
                          [&](Index k, Index column)
                              WEFT_INLINE_LAMBDA { return gather_four_rows(source, k, column); });
}

/// The header of the panel that has this column of a block.
template <Index Width>
WEFT_INLINE const BytePanelHeader<Width>& header_of(const Block& block, const Addresses& at,
                                                    Index column) {
  return *reinterpret_cast<const BytePanelHeader<Width>*>(at.b +
                                                          column / Width * block.b_panel_bytes);
}

}  // namespace weft::detail::WEFT_TARGET
