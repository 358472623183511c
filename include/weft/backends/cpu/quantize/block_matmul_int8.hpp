// The kernels of block_matmul for int8 activations.
//
//   for each macro-tile, in parallel
//     round its rows of a to levels, with any norm        in L2
//     for each panel of the weights
//       for each stretch of the depth
//         decode its scales; for GEMM, unpack its codes   in L1
//         for each row, or each MR rows: the micro-kernel
//       if it is gated, the same for the panel of `up`
//       the epilogue
//
// The weights are read once for each macro-tile, from end to end.
#pragma once

#include <weft/backends/cpu/quantize/block_levels.hpp>
#include <weft/backends/cpu/quantize/block_product.hpp>

namespace weft::detail::WEFT_TARGET {

/// The micro-kernels for one width of codes.
struct CodeKernels {
  Index rows;  ///< That `multiply` takes at a time.
  void (*multiply)(const Stretch& stretch, Vec* sums) noexcept;
  /// Null if `multiply` reads planes.
  void (*unpack)(const Words* planes, Index chunks, Words* to) noexcept;
  int lowered_by;  ///< What they take off each code.
};

struct LeveledPlan {
  BlockProduct product;
  CodeKernels kernels;
  bool is_gated;
  bool has_norm;

  [[nodiscard]] WEFT_INLINE Index groups_per_stretch() const {
    return stretch_depth / product.panels.layout.group;
  }
};

/// One thread's. The activations lie stretch by stretch, and within that tile by tile.
struct LeveledWorkspace {
  GroupScales* scales;
  Words* steps;
  Vec* sums;
  Vec* sums_of_up;
  float* scaled_row;
  std::int8_t* levels;
  LevelTerms* terms;
  std::byte* panel;
  Index bytes;

  WEFT_INLINE LeveledWorkspace(const LeveledPlan& plan, std::byte* first) {
    const BlockedGemm& gemm = plan.product.gemm;
    const Index rows = round_up(smaller(gemm.rows, gemm.tiling->mc), plan.kernels.rows);
    const Index stretches = divide_up(gemm.depth, stretch_depth);
    Carver carver{first};
    scales = carver.take<GroupScales>(plan.groups_per_stretch());
    steps = carver.take<Words>(plan.kernels.unpack == nullptr ? 0 : stretch_depth / 4 * nr_vectors);
    sums = carver.take<Vec>(rows * nr_vectors);
    sums_of_up = carver.take<Vec>(plan.is_gated ? rows * nr_vectors : 0);
    scaled_row = carver.take(plan.has_norm ? gemm.depth : 0);
    levels = carver.take<std::int8_t>(stretches * rows * stretch_depth);
    terms = carver.take<LevelTerms>(stretches * rows * plan.groups_per_stretch());
    panel = plan.product.take_room_for_panel(carver);
    bytes = carver.bytes();
  }
};

/// A last tile that lacks rows has its last one again.
WEFT_INLINE void round_rows(const Call& call, const float* a, Index rows,
                            const LeveledWorkspace& to) {
  const auto& plan = call.plan.state<LeveledPlan>();
  const BlockLayout& layout = plan.product.panels.layout;
  const Matrix& matrix = plan.product.a();
  const Index tile_rows = plan.kernels.rows;
  const Index padded_rows = round_up(rows, tile_rows);
  const auto round = layout.group == 32 ? round_to_levels<32> : round_to_levels<16>;
  for (Index row = 0; row < padded_rows; ++row) {
    const float* x = a + matrix.offset(smaller(row, rows - 1), 0);
    Index stride = matrix.column_stride;
    float factor = 1;
    if (plan.has_norm) {
      factor = scale_for_norm(call, x, stride, to.scaled_row);
      x = to.scaled_row;
      stride = 1;
    }
    const Index in_tile = row % tile_rows;
    for (Index k = 0, first = row - in_tile; k < matrix.columns;
         k += stretch_depth, first += padded_rows) {
      round(x + k * stride, stride, smaller(stretch_depth, matrix.columns - k),
            layout.zero - plan.kernels.lowered_by,
            {to.levels + first * stretch_depth + in_tile * chunk_depth,
             to.terms + first * plan.groups_per_stretch() + in_tile, tile_rows, factor});
    }
  }
}

/// Sets `sums` to the products of the rounded rows and one panel. Towards the end, it prefetches
/// the results that start at `results`.
WEFT_NOINLINE inline void multiply_by_panel(const LeveledPlan& plan,
                                            const LeveledWorkspace& workspace, Index rows,
                                            const BlockPanel& panel, const float* results,
                                            Vec* sums) noexcept {
  const BlockProduct& product = plan.product;
  const BlockPanels& sizes = product.panels;
  const CodeKernels& kernels = plan.kernels;
  const Index tiles = divide_up(rows, kernels.rows);
  const Index tile_vectors = kernels.rows * nr_vectors;
  const Index terms_per_tile = kernels.rows * plan.groups_per_stretch();
  // The tiles share out the prefetching of the next stretch's codes.
  const Index stretch_bytes = stretch_chunks * sizes.chunk_vectors() * byte_lanes;
  const Index bytes_per_tile = kernels.unpack == nullptr ? 0 : round_up(stretch_bytes / tiles, 64);

  for (Index i = 0; i < tiles * tile_vectors; ++i) {
    sums[i] = splat(0);
  }
  Stretch stretch{.codes = nullptr,
                  .scales = workspace.scales,
                  .chunks = 0,
                  .has_half_groups = sizes.layout.group < chunk_depth,
                  .has_shifts = sizes.layout.shift != Shift::none,
                  .emulates_fma = product.is_reproducible,
                  .levels = workspace.levels,
                  .terms = workspace.terms};
  for (Index chunk = 0; chunk < product.chunks(); chunk += stretch_chunks) {
    stretch.chunks = smaller(stretch_chunks, product.chunks() - chunk);
    stretch.codes = panel.codes + chunk * sizes.chunk_vectors();
    const auto* next =
        reinterpret_cast<const std::byte*>(stretch.codes + stretch.chunks * sizes.chunk_vectors());
    read_scales(sizes, panel, {chunk, stretch.chunks}, Shift::offset, workspace.scales);
    if (kernels.unpack != nullptr) {
      kernels.unpack(stretch.codes, stretch.chunks, workspace.steps);
      stretch.codes = workspace.steps;
    }
    for (Index i = 0; i < tiles; ++i) {
      for (Index byte = 0; byte < bytes_per_tile; byte += 64) {
        prefetch<2>(next, i * bytes_per_tile + byte);
      }
      if (chunk + stretch_chunks >= product.chunks()) {
        product.prefetch_results(results, {i * kernels.rows, kernels.rows});
      }
      kernels.multiply(stretch, sums + i * tile_vectors);
      stretch.levels += kernels.rows * stretch_depth;
      stretch.terms += terms_per_tile;
    }
  }
}

WEFT_NOINLINE inline void multiply_leveled(const Call& call, const MacroTile& tile) noexcept {
  const auto& plan = call.plan.state<LeveledPlan>();
  const BlockProduct& product = plan.product;
  const LeveledWorkspace workspace{
      plan, call.workspace + tile.part * LeveledWorkspace{plan, nullptr}.bytes};
  const Addresses origin = product.addresses_of(call, tile);
  const Index rows = tile.rows.size;
  round_rows(call, static_cast<const float*>(origin.a), rows, workspace);

  for (Index column = tile.columns.begin; column < tile.columns.end();
       column += block_panel_columns) {
    const auto multiply = [&](Index first_row_of_w, Vec* sums) {
      const auto* results = static_cast<const float*>(origin.c) +
                            (column - tile.columns.begin) * product.epilogue.column_stride;
      multiply_by_panel(plan, workspace, rows,
                        product.panel_at(call, first_row_of_w, workspace.panel), results, sums);
    };
    multiply(column, workspace.sums);
    if (plan.is_gated) {
      call.attributes<BlockMatmulAttributes>().activation.call_function(
          reinterpret_cast<float*>(workspace.sums), rows * block_panel_columns, call.precision);
      multiply(product.gemm.columns + column, workspace.sums_of_up);
      for (Index i = 0; i < rows * nr_vectors; ++i) {
        workspace.sums[i] = workspace.sums[i] * workspace.sums_of_up[i];
      }
    }
    product.finish(call, tile, origin, column, workspace.sums);
  }
}

inline RunStatus run_leveled(const Call& call) noexcept {
  for_each_macro_tile(call, call.plan.state<LeveledPlan>().product.gemm,
                      [&](const MacroTile& tile) { multiply_leveled(call, tile); });
  return {};
}

/// 12 rows are whole tiles of every height. With this many, unpacking takes a few percent.
inline constexpr Tiling gemm_by_panels = tiling_by_panels(12, 132, 6 * lanes);

template <template <int> class Arithmetic, bool IsGemv>
void plan_leveled(const Problem& problem, KernelPlan& plan) {
  const BlockProduct product{problem, IsGemv ? gemv_by_panels : gemm_by_panels, plan};
  const bool has_offsets = product.panels.layout.shift != Shift::none;
  const CodeKernels kernels = for_plane_bits(product.panels.bits, [&]<int Bits>() -> CodeKernels {
    using Codes = Arithmetic<Bits>;
    constexpr int lowered_by = Bits == 8 && Codes::signs_bytes ? 128 : 0;
    if constexpr (IsGemv) {
      return {1, multiply_row_by_codes<Codes, Bits>, nullptr, lowered_by};
    } else {
      return {
          Codes::rows,
          has_offsets ? multiply_tile_by_codes<Codes, true> : multiply_tile_by_codes<Codes, false>,
          unpack_steps<Codes, Bits>, lowered_by};
    }
  });
  const auto& state = plan.emplace<LeveledPlan>(
      product, kernels, problem.attributes<BlockMatmulAttributes>().is_gated,
      problem.input(4).present());
  plan.workspace_bytes = product.gemm.most_parts * LeveledWorkspace{state, nullptr}.bytes;
}

inline const char* unless_leveled(const Problem& problem) {
  const auto& attributes = problem.attributes<BlockMatmulAttributes>();
  if (attributes.is_gated && (problem.output(0).size(-1) % gated_columns_step != 0 ||
                              !attributes.activation.has_function())) {
    return "a gate needs whole panels, and a function";
  }
  return attributes.activations == BlockActivations::int8 ? nullptr : "it takes int8 activations";
}

template <bool IsGemv, Isa needs>
inline constexpr KernelName leveled_name{"block_matmul.i8.", IsGemv ? "gemv." : "gemm.",
                                         isa_name(needs)};

template <template <int> class Arithmetic, Isa needs>
constexpr auto leveled_kernels() {
  return std::array{
      exact_kernel(leveled_name<true, needs>, {.declines = unless_leveled,
                                               .defers = unless_few_rows<3>,
                                               .packing = &block_packing,
                                               .plan = plan_leveled<Arithmetic, true>,
                                               .run = run_leveled,
                                               .isa = needs}),
      exact_kernel(leveled_name<false, needs>, {.declines = unless_leveled,
                                                .packing = &block_packing,
                                                .plan = plan_leveled<Arithmetic, false>,
                                                .run = run_leveled,
                                                .isa = needs})};
}

}  // namespace weft::detail::WEFT_TARGET
