// What the kernels of block_matmul share: the packed weights, the division among threads, and the
// epilogue, which is the floating-point product's.
#pragma once

#include <type_traits>

#include <weft/backends/cpu/gemm/matmul_run.hpp>
#include <weft/backends/cpu/quantize/block_panels.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/ops/quantize/block_matmul.hpp>

namespace weft::detail::WEFT_TARGET {

/// The panel that starts at this row of w, whose elements are at `bytes`.
WEFT_NOINLINE inline PanelRows rows_of_panel(const TensorDesc& w, void* bytes, Index first) {
  PanelRows rows{.stride = w.stride(1),
                 .count = static_cast<int>(smaller(block_panel_columns, w.size(0) - first))};
  for (int i = 0; i < rows.count; ++i) {
    rows.of[i] = static_cast<std::uint8_t*>(bytes) + (first + i) * w.stride(0);
  }
  return rows;
}

// Both begin with their format, so one packing can read either.
static_assert(std::is_standard_layout_v<BlockMatmulAttributes> &&
              std::is_standard_layout_v<BlockGatherAttributes>);

/// Of a product or a gather.
WEFT_INLINE BlockPanels panels_of(const Problem& problem) {
  const auto& format = problem.attributes<WeightFormat>();
  const BlockLayout layout = layout_of(format);
  return {format, problem.input(1).size(1) / layout.bytes * layout.elements};
}

inline constexpr Packing block_packing{
    .input = 1,
    .bytes = [](const Problem& problem) -> ByteCount {
      return panels_of(problem).bytes(problem.input(1).size(0));
    },
    .pack =
        [](const Problem& problem, void* packed) {
          const BlockPanels sizes = panels_of(problem);
          const TensorDesc& w = problem.input(1);
          for (Index first = 0; first < w.size(0); first += block_panel_columns) {
            pack_block_panel(sizes, rows_of_panel(w, problem.inputs[1].data, first),
                             {sizes, packed, first, w.size(0)});
          }
        },
    .unpack =
        [](const Problem& problem, const void* packed, void* plain) {
          const BlockPanels sizes = panels_of(problem);
          const TensorDesc& w = problem.input(1);
          for (Index first = 0; first < w.size(0); first += block_panel_columns) {
            unpack_block_panel(sizes, {sizes, packed, first, w.size(0)},
                               rows_of_panel(w, plain, first));
          }
        },
    .for_any_precision = true};

struct BlockProduct {
  BlockMatmulShape shape;
  BlockPanels panels;
  BlockedGemm gemm;
  Epilogue epilogue;
  bool is_packed;
  bool is_reproducible;

  WEFT_NOINLINE BlockProduct(const Problem& problem, const Tiling& tiling, const KernelPlan& plan)
      : shape{problem},
        panels{panels_of(problem)},
        gemm{tiling,
             shape.batch.count(),
             shape.matrices[BlockMatmulShape::of_y],
             a().columns,
             problem.is_reproducible() ? maths::ordered_depth
                                       : round_up(tiling.kc_for(a().columns), stretch_depth),
             plan.cache_bytes,
             plan.threads},
        epilogue{epilogue_for(shape.matrices[BlockMatmulShape::of_y], 1,
                              problem.attributes<BlockMatmulAttributes>().activation)},
        is_packed{plan.packed},
        is_reproducible{problem.is_reproducible()} {
    for (const int addend : {BlockMatmulShape::of_bias, BlockMatmulShape::of_residual}) {
      if (problem.input(addend + 1).present()) {
        add_addend(epilogue, shape.matrices[addend], 1);
      }
    }
  }

  [[nodiscard]] WEFT_INLINE const Matrix& a() const {
    return shape.matrices[BlockMatmulShape::of_a];
  }

  /// The chunks that hold some of the depth.
  [[nodiscard]] WEFT_INLINE Index chunks() const { return divide_up(gemm.depth, chunk_depth); }

  /// What panel_at() needs.
  WEFT_INLINE std::byte* take_room_for_panel(Carver& carver) const {
    return carver.take<std::byte>(is_packed ? 0 : panels.bytes(1));
  }

  [[nodiscard]] WEFT_INLINE BlockPanel panel_at(const Call& call, Index column,
                                                std::byte* room) const {
    if (is_packed) {
      return {panels, call.packed, column, call.input(1).size(0)};
    }
    pack_block_panel(panels, rows_of_panel(call.input(1), call.inputs[1].data, column),
                     {panels, room});
    return {panels, room};
  }

  /// The first elements of a macro-tile's rows of a, and of its results and their addends.
  [[nodiscard]] WEFT_NOINLINE Addresses addresses_of(const Call& call,
                                                     const MacroTile& tile) const {
    const Offsets<4> start = shape.batch.at(tile.item);
    Addresses at{.a = call.input_data<float>(0) + start[BlockMatmulShape::of_a] +
                      tile.rows.begin * a().row_stride,
                 .c = call.output_data<float>(0) + start[BlockMatmulShape::of_y]};
    int count = 0;
    for (const int addend : {BlockMatmulShape::of_bias, BlockMatmulShape::of_residual}) {
      if (call.input(addend + 1).present()) {
        at.addends[count++] = call.input_data<float>(addend + 1) + start[addend];
      }
    }
    return moved_in_c(at, epilogue, sizeof(float), tile.rows.begin, tile.columns.begin);
  }

  /// Of some rows of a panel, whose first result is at `corner`.
  WEFT_INLINE void prefetch_results(const float* corner, Range rows) const {
    for (Index row = rows.begin; row < rows.end(); ++row) {
      for (Index i = 0; i < block_panel_columns; i += 64 / sizeof(float)) {
        prefetch<2>(corner, row * epilogue.row_stride + i);
      }
    }
  }

  /// Stores a panel's sums, which are NR for each of the macro-tile's rows.
  WEFT_NOINLINE void finish(const Call& call, const MacroTile& tile, const Addresses& origin,
                            Index column, const Vec* sums) const {
    const Block block{.rows = tile.rows.size,
                      .columns = smaller(block_panel_columns, tile.columns.end() - column),
                      .epilogue = epilogue};
    const Addresses at =
        moved_in_c(origin, epilogue, sizeof(float), 0, column - tile.columns.begin);
    Index row = 0;
    for (; row + short_mr <= block.rows; row += short_mr) {
      Vec some[short_mr * nr_vectors];
      WEFT_UNROLL
      for (Vec& sum : some) {
        sum = *sums++;
      }
      finish_tile<float>(block, at, TileRows<short_mr>{block, {row, short_mr}}, 0, some);
    }
    finish_stored(epilogue, at, reinterpret_cast<const float*>(sums), block_panel_columns,
                  {row, block.rows - row}, {0, block.columns});
    if (const auto& attributes = call.attributes<BlockMatmulAttributes>();
        attributes.activation.has_function() && !attributes.is_gated) {
      call_activation(attributes.activation, {block, at, 0, 0, true}, call.precision);
    }
  }
};

/// For the kernels that take a panel at a time, from end to end.
constexpr Tiling tiling_by_panels(Index rows, Index most_rows, double products_per_cycle) {
  return {.mr = rows,
          .a = {.width = rows, .element_bytes = 1},
          .b = {.width = block_panel_columns, .element_bytes = 1},
          .sum_bytes = sizeof(float),
          .kc = stretch_depth,
          .mc = most_rows,
          .macro_tile_columns = largest_size,
          .products_per_cycle = products_per_cycle,
          .macro_kernel = nullptr};
}

/// GEMV is as fast as the weights arrive, at about eight in each cycle.
inline constexpr Tiling gemv_by_panels = tiling_by_panels(1, 4, 8);

/// With more rows, unpacking the codes once for all of them is faster.
template <Index MostRows>
const char* unless_few_rows(const Problem& problem) {
  return BlockMatmulShape{problem}.matrices[0].rows <= MostRows ? nullptr : "a has too many rows";
}

}  // namespace weft::detail::WEFT_TARGET
