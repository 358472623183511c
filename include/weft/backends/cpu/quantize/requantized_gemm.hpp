// The loops of quantized_conv and quantized_matmul, around the integer product's macro-kernels.
//
// They are those of gemm/loop_nest.hpp without the one over the depth. Bytes are small, so a few
// rows of A fit in L1 at their whole depth. Their sums are then complete at once, and are
// requantised from a buffer that never leaves L1:
//
//   for each macro-tile of y, in parallel
//     for each block of columns           B: depth x NC, in L2
//       for each few rows                 A: in place, or gathered into the workspace
//         macro-kernel -> sums -> Requantizer -> y
#pragma once

#include <weft/backends/cpu/quantize/matmul_integer.hpp>
#include <weft/backends/cpu/quantize/requantizer.hpp>
#include <weft/backends/cpu/workspace.hpp>

namespace weft::detail::WEFT_TARGET {

/// The most columns of a block: so few that a shallow block of B stays in L1, and that the first
/// block of a layer, which nothing has prefetched, is short.
inline constexpr Index most_requantized_columns = 64;
/// About how many sums are buffered, or words of A gathered: a third of a small L1.
inline constexpr Index buffered_sums = 3072;

struct RequantizedGemm {
  const GemmStrategy* strategy;
  BlockedGemm gemm;
  Index panel_bytes;
  Index rows_at_a_time;
  Index a_row_bytes;  ///< Of the rows that are gathered, or 0 if A is read in place.
  bool keeps_a;       ///< Whether more than one block of columns needs them.
  bool packs_b;

  /// `gathered_row_bytes` is at least the depth, or 0.
  WEFT_NOINLINE RequantizedGemm(const GemmStrategy& given, Index items, const Matrix& y,
                                Index depth, Index gathered_row_bytes, const KernelPlan& plan)
      : strategy{&given},
        gemm{given.tiling, items, y, depth, larger(depth, 1), plan.cache_bytes, plan.threads},
        panel_bytes{given.tiling.b.bytes(depth)},
        a_row_bytes{gathered_row_bytes},
        packs_b{!plan.packed} {
    gemm.nc = smaller(gemm.nc, most_requantized_columns);
    keeps_a = gemm.columns > gemm.nc;
    // Two tiles' rows are also a multiple of the four that are requantised together.
    const Index unit = given.tiling.mr % 4 == 0 ? given.tiling.mr : 2 * given.tiling.mr;
    const Index row_bytes = larger(sums_stride(), depth / 4) * unit;
    rows_at_a_time = smaller(given.tiling.a.width, larger(buffered_sums / row_bytes, 1) * unit);
  }

  /// A row of sums has room for whole squares of a matrix unit.
  [[nodiscard]] WEFT_INLINE Index sums_stride() const {
    return round_up(smaller(larger(gemm.columns, 1), gemm.nc), square_side);
  }

  /// One thread's.
  struct Workspace {
    SumTerms* terms;
    std::int32_t* sums;
    std::uint8_t* a;
    std::byte* b;
    Index bytes;

    WEFT_INLINE Workspace(const RequantizedGemm& of, std::byte* first) {
      const Tiling& tiling = of.strategy->tiling;
      // A macro-kernel may read a whole tile of rows, to a whole unit of the depth.
      const Index kept_rows = of.keeps_a ? smaller(of.gemm.rows, tiling.mc) : 0;
      Carver carver{first};
      terms = carver.take<SumTerms>(of.sums_stride() / lanes);
      sums = carver.take<std::int32_t>(of.rows_at_a_time * of.sums_stride());
      a = carver.take<std::uint8_t>((kept_rows + of.rows_at_a_time) * of.a_row_bytes +
                                    tiling.a.depth_unit);
      b = carver.take<std::byte>(of.packs_b ? tiling.b.bytes(of.gemm.depth, of.sums_stride()) : 0);
      bytes = carver.bytes();
    }
  };

  [[nodiscard]] WEFT_INLINE Index part_bytes() const { return Workspace{*this, nullptr}.bytes; }
  [[nodiscard]] WEFT_INLINE Index workspace_bytes() const { return gemm.most_parts * part_bytes(); }

  /// The type of the bytes of A that the macro-kernel takes.
  [[nodiscard]] WEFT_INLINE DType a_type() const {
    return strategy->a_in_place == DType::i8 ? DType::i8 : DType::u8;
  }
};

/// Takes zb times the sum of each row of A off a block of sums.
WEFT_NOINLINE inline void subtract_weights_zero_points(const Block& block, const Addresses& at,
                                                       const SumTerms* terms, DType a_type) {
  for (Index row = 0; row < block.rows; ++row) {
    const auto* a = static_cast<const std::uint8_t*>(at.a) + row * block.a_row_stride;
    const std::uint32_t sum =
        a_type == DType::u8 ? sum_of_row(a, block.depth)
                            : sum_of_row(reinterpret_cast<const std::int8_t*>(a), block.depth);
    auto* sums = result_at<std::int32_t>(block.epilogue, at, row, 0);
    for (Index column = 0; column < block.columns; column += lanes) {
      write(sums + column, read<Words>(sums + column) - sum * terms[column / lanes].w_zero);
    }
  }
}

WEFT_NOINLINE inline void requantize_sums(const Requantizer& requantizer, const SumTerms* terms,
                                          Requantizer::Needs needs, const std::int32_t* sums,
                                          Index stride, const ResultBlock& y) {
  requantizer.store(terms, needs, y, [&](Index column) WEFT_INLINE_LAMBDA {
    return [=](Index row, FourSums& four) WEFT_INLINE_LAMBDA {
      const std::int32_t* first = as_computed(sums + column + row * stride);
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        four[i] += read<Words>(first + i * stride);
      }
    };
  });
}

/// Computes one macro-tile. `product` is the tile's item of the batch, and has:
///
///     y, first_channel          the whole of its results, and the first one's channel
///     packed_b()                its panels, if they were packed beforehand
///     pack_b(columns, to)       packs some, if they were not
///     a_in_place(row)           the rows from that one on, if they need no gathering
///     gather_a(rows, to)        gathers some, RequantizedGemm::a_row_bytes apart
template <class Product>
WEFT_INLINE void multiply_and_requantize(const RequantizedGemm& plan, const MacroTile& tile,
                                         const Requantizer& requantizer, const Product& product,
                                         std::byte* all_workspace) {
  const GemmStrategy& strategy = *plan.strategy;
  const Index width = strategy.tiling.b.width;
  const RequantizedGemm::Workspace workspace{plan, all_workspace + tile.part * plan.part_bytes()};
  const Index nc = share(tile.columns, width, divide_up(tile.columns.size, plan.gemm.nc), 0).size;
  // A shallow tile has no time for prefetches.
  constexpr Index least_far_depth = iterations_worth_prefetching * k_unroll * 4;
  Block block{
      .depth = plan.gemm.depth,
      .b_depth_stride = strategy.b_depth_stride,
      .b_panel_bytes = plan.panel_bytes,
      .is_far = plan.gemm.depth >= least_far_depth,
      .epilogue = {.row_stride = plan.sums_stride(), .column_stride = 1, .contiguous = true}};
  if (strategy.start != nullptr) {
    strategy.start();
  }

  for (Index column = tile.columns.begin; column < tile.columns.end(); column += nc) {
    const Range columns{column, smaller(nc, tile.columns.end() - column)};
    Addresses at{.b = workspace.b, .c = workspace.sums};
    Index ahead_per_row = 0;
    if (plan.packs_b) {
      product.pack_b(columns, workspace.b);
    } else {
      at.b = product.packed_b() + column / width * plan.panel_bytes;
      const Index next_columns = smaller(nc, tile.columns.end() - columns.end());
      ahead_per_row = divide_up(divide_up(next_columns, width) * plan.panel_bytes, tile.rows.size);
    }
    at.ahead = at.b + divide_up(columns.size, width) * plan.panel_bytes;
    const Requantizer::Needs needs = requantizer.prepare(
        {product.first_channel + column, columns.size}, workspace.terms, [&](Index vector) {
          const Index first = vector * lanes;  // A panel starts with its columns' sums.
          return read<Words>(at.b + first / width * plan.panel_bytes + first % width * 4);
        });
    block.columns = round_up(columns.size, lanes);

    for (Index row = tile.rows.begin; row < tile.rows.end(); row += plan.rows_at_a_time) {
      const Range rows{row, smaller(plan.rows_at_a_time, tile.rows.end() - row)};
      RowsOfA a = product.a_in_place(row);
      if (plan.a_row_bytes != 0) {
        std::uint8_t* to =
            workspace.a + (plan.keeps_a ? row - tile.rows.begin : 0) * plan.a_row_bytes;
        if (column == tile.columns.begin) {
          product.gather_a(rows, to);
        }
        a = {to, rows.size, plan.a_row_bytes};
      }
      at.a = a.data;
      block.rows = rows.size;
      block.a_row_stride = a.row_stride;
      block.ahead_bytes = ahead_per_row * rows.size;
      strategy.tiling.macro_kernel(block, at);
      at.ahead = advanced(at.ahead, block.ahead_bytes);
      if (needs.sums_of_a) {
        subtract_weights_zero_points(block, at, workspace.terms, plan.a_type());
      }
      requantize_sums(requantizer, workspace.terms, needs, workspace.sums, plan.sums_stride(),
                      product.y.part(rows, columns, requantizer.element_bytes()));
    }
  }
  if (strategy.stop != nullptr) {
    strategy.stop();
  }
}

/// Writes back a matrix that was packed at its whole depth. `place(k, column)` is the offset of an
/// element in `plain`.
template <class Place>
WEFT_INLINE void unpack_byte_panels(const PanelShape& shape, const void* packed, Index depth,
                                    Index columns, const Operand& like, void* plain,
                                    const Place& place) {
  const std::uint8_t flip = flip_of(like.desc.dtype()) ^ 0x80;
  for (Index column = 0; column < columns; ++column) {
    const std::uint8_t* lane = static_cast<const std::uint8_t*>(packed) + shape.header_bytes +
                               column / shape.width * shape.bytes(depth) + column % shape.width * 4;
    for (Index k = 0; k < depth; ++k) {
      static_cast<std::uint8_t*>(plain)[place(k, column)] =
          lane[k / 4 * 4 * shape.width + k % 4] ^ flip;
    }
  }
}

/// The strategies of matmul_integer.hpp that take any number of rows. `Family::kernel` makes a
/// kernel of one, for processors that have an instruction set.
template <class Family>
constexpr auto kernels_for_byte_strategies() {
  constexpr Index width = ByteArithmetic::panel_columns;
  return std::array {
#if WEFT_VECTOR_BITS == 512
    Family::template kernel<byte_square_strategy<Amx, width>, width, Isa::amx>(),
#endif
#if WEFT_VECTOR_BITS == 512 || defined(__aarch64__)
        Family::template kernel<
            byte_strategy<multiply_rows<DotProductBytes>, width, DotProductBytes::A>, width,
            DotProductBytes::needs>(),
#endif
        Family::template kernel<byte_strategy<multiply_bytes<false>>, width, isa>()
  };
}

}  // namespace weft::detail::WEFT_TARGET
