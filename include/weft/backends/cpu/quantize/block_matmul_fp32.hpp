// The kernels of block_matmul for FP32 activations.
//
// For a row or two, each code is decoded in a register and multiplied at once. For more, decoding
// takes the place of packing B in the floating-point product's loop nest, so no more of the weights
// are ever floats than fit in L2.
#pragma once

#include <weft/backends/cpu/quantize/block_decoding.hpp>
#include <weft/backends/cpu/quantize/block_product.hpp>

namespace weft::detail::WEFT_TARGET {

/// One thread's.
struct DecodingWorkspace {
  GroupScales* scales;
  float* a;  ///< For GEMV its rows, with zeros after them; for GEMM a few, if they are strided.
  float* b;  ///< For GEMV the sums; for GEMM a block of decoded weights.
  float* staged;  ///< For Precision::reproducible: the sums before their addends.
  std::byte* panel;
  Index bytes;

  WEFT_INLINE DecodingWorkspace(const BlockProduct& product, std::byte* first) {
    const BlockedGemm& gemm = product.gemm;
    const bool is_gemv = gemm.tiling->mr == 1;
    const Index most_rows = gemm.tiling->mc;
    Carver carver{first};
    scales = carver.take<GroupScales>(most_stretch_groups);
    a = carver.take(is_gemv ? most_rows * product.chunks() * chunk_depth : packed_rows * gemm.kc);
    b = carver.take(is_gemv
                        ? most_rows * block_panel_columns
                        : gemm.kc * round_up(smaller(gemm.nc, gemm.columns), block_panel_columns));
    const Index columns =
        is_gemv ? block_panel_columns : smaller(gemm.columns, gemm.tiling->macro_tile_columns);
    staged = carver.take(
        product.is_reproducible ? smaller(gemm.rows, most_rows) * staged_row_stride(columns) : 0);
    panel = product.take_room_for_panel(carver);
    bytes = carver.bytes();
  }

  WEFT_INLINE static DecodingWorkspace of(const Call& call, const MacroTile& tile) {
    const auto& product = call.plan.state<BlockProduct>();
    return {product, call.workspace + tile.part * DecodingWorkspace{product, nullptr}.bytes};
  }
};

WEFT_NOINLINE inline void multiply_few_float_rows(const Call& call,
                                                  const MacroTile& tile) noexcept {
  const auto& product = call.plan.state<BlockProduct>();
  const BlockPanels& sizes = product.panels;
  const DecodingWorkspace workspace = DecodingWorkspace::of(call, tile);
  const Addresses origin = product.addresses_of(call, tile);
  const Matrix& a = product.a();
  const Index padded_depth = product.chunks() * chunk_depth;
  __builtin_memset(workspace.a, 0, tile.rows.size * padded_depth * sizeof(float));
  copy_rows(static_cast<const float*>(origin.a),
            {tile.rows.size, a.columns, a.row_stride, a.column_stride}, workspace.a, padded_depth);
  const BlockLayout layout = layout_for_floats(sizes);
  const auto multiply = for_plane_bits(sizes.bits, [&]<int Bits>() {
    if constexpr (has_fma) {
      return product.is_reproducible ? multiply_floats_in_order<Bits>
                                     : multiply_floats_by_codes<Bits>;
    } else {
      return multiply_floats_by_codes<Bits>;
    }
  });

  // In order, each block of the depth is summed by itself, and then added to the others.
  const Index vectors = tile.rows.size * nr_vectors;
  auto* sums = reinterpret_cast<Vec*>(workspace.b);
  Vec* of_block = product.is_reproducible ? reinterpret_cast<Vec*>(workspace.staged) : sums;
  const Index block_chunks =
      product.is_reproducible ? maths::ordered_depth / chunk_depth : largest_size;
  for (Index column = tile.columns.begin; column < tile.columns.end();
       column += block_panel_columns) {
    const BlockPanel panel = product.panel_at(call, column, workspace.panel);
    for (Index i = 0; i < vectors; ++i) {
      sums[i] = of_block[i] = splat(0);
    }
    for (Index chunk = 0; chunk < product.chunks(); chunk += stretch_chunks) {
      const Index count = smaller(stretch_chunks, product.chunks() - chunk);
      read_scales(sizes, panel, {chunk, count}, layout.shift, workspace.scales);
      for (Index row = 0; row < tile.rows.size; ++row) {
        multiply(layout, panel.codes + chunk * sizes.chunk_vectors(), workspace.scales, count,
                 workspace.a + row * padded_depth + chunk * chunk_depth,
                 (chunk < block_chunks ? sums : of_block) + row * nr_vectors);
      }
      const bool ends_block =
          (chunk + count) % block_chunks == 0 || chunk + count == product.chunks();
      for (Index i = 0; chunk >= block_chunks && ends_block && i < vectors; ++i) {
        sums[i] += of_block[i];
        of_block[i] = splat(0);
      }
    }
    product.finish(call, tile, origin, column, sums);
  }
}

WEFT_NOINLINE inline void multiply_many_float_rows(const Call& call,
                                                   const MacroTile& tile) noexcept {
  const auto& product = call.plan.state<BlockProduct>();
  const DecodingWorkspace workspace = DecodingWorkspace::of(call, tile);
  const Addresses origin = product.addresses_of(call, tile);
  const Activation& activation = call.attributes<BlockMatmulAttributes>().activation;
  const Matrix& a = product.a();

  const auto a_source = [&](Range rows, Range depth, Range /*columns*/) {
    const float* first =
        static_cast<const float*>(origin.a) + a.offset(rows.begin - tile.rows.begin, depth.begin);
    const Index some = smaller(rows.size, packed_rows);
    if (a.column_stride == 1) {
      return RowsOfA{first, activation.has_function() ? some : rows.size, a.row_stride};
    }
    copy_rows(first, {some, depth.size, a.row_stride, a.column_stride}, workspace.a, depth.size);
    return RowsOfA{workspace.a, some, depth.size};
  };
  const auto b_source = [&](Range depth, Range columns) {
    const Range chunks{depth.begin / chunk_depth, divide_up(depth.size, chunk_depth)};
    const Index panel_floats = chunks.size * chunk_depth * block_panel_columns;
    float* to = workspace.b;
    for (Index column = columns.begin; column < columns.end(); column += block_panel_columns) {
      decode_chunks(product.panels, product.panel_at(call, column, workspace.panel), chunks,
                    workspace.scales, to);
      to += panel_floats;
    }
    return PanelsOfB{reinterpret_cast<const std::byte*>(workspace.b), columns.size,
                     block_panel_columns, panel_floats * Index{sizeof(float)}};
  };
  // For the addends to come last, the sums are staged until they are complete.
  const bool is_staged = product.is_reproducible && product.epilogue.addend_count > 0 &&
                         product.gemm.depth > product.gemm.kc;
  const Epilogue staging{
      .row_stride = staged_row_stride(tile.columns.size), .column_stride = 1, .contiguous = true};
  const auto after = [&](const ComputedBlock& computed) {
    if (!computed.complete) {
      return;
    }
    const Block block{.rows = computed.block.rows,
                      .columns = computed.block.columns,
                      .epilogue = product.epilogue};
    const Addresses at =
        moved_in_c(origin, product.epilogue, sizeof(float), computed.row - tile.rows.begin,
                   computed.column - tile.columns.begin);
    if (is_staged) {
      finish_stored(product.epilogue, at, static_cast<const float*>(computed.at.c),
                    staging.row_stride, {0, block.rows}, {0, block.columns});
    }
    if (activation.has_function()) {
      call_activation(activation, {block, at, 0, 0, true}, call.precision);
    }
  };
  multiply_macro_tile(product.gemm, tile, is_staged ? staging : product.epilogue,
                      is_staged ? Addresses{.c = workspace.staged} : origin, a_source, b_source,
                      after);
}

inline const char* unless_fp32_activations(const Problem& problem) {
  const auto& attributes = problem.attributes<BlockMatmulAttributes>();
  if (attributes.activations != BlockActivations::fp32) {
    return "it takes FP32 activations";
  }
  return attributes.is_gated || problem.input(4).present() ? "it has no gate and no norm" : nullptr;
}

template <bool IsGemv>
inline constexpr KernelName decoding_name = cpu_name("block_matmul.f32.", IsGemv ? "gemv" : "gemm");

template <bool IsGemv>
constexpr Kernel decoding_kernel() {
  const auto plan = [](const Problem& problem, KernelPlan& kernel_plan) {
    const auto& product =
        kernel_plan.emplace<BlockProduct>(problem,
                                          IsGemv                      ? gemv_by_panels
                                          : problem.is_reproducible() ? ordered_tiling<>
                                                                      : float_tiling,
                                          kernel_plan);
    kernel_plan.workspace_bytes =
        product.gemm.most_parts * DecodingWorkspace{product, nullptr}.bytes;
  };
  const auto run = [](const Call& call) noexcept -> RunStatus {
    for_each_macro_tile(call, call.plan.state<BlockProduct>().gemm, [&](const MacroTile& tile) {
      (IsGemv ? multiply_few_float_rows : multiply_many_float_rows)(call, tile);
    });
    return {};
  };
  return cpu_kernel(decoding_name<IsGemv>,
                    {.declines = unless_fp32_activations,
                     .defers = IsGemv ? unless_few_rows<2> : nullptr,
                     .packing = &block_packing,
                     .plan = plan,
                     .run = run,
                     .unless_reproducible = IsGemv ? unless_fused : unless_decoding_is_exact});
}

}  // namespace weft::detail::WEFT_TARGET
