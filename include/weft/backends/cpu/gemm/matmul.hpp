// The floating-point matmul kernels for each type of B, and the shapes that suit each.
//
// In order of preference:
//
//   name      suits                                    micro-kernel, in simd/microkernels/
//   dot       a narrow C, or few rows times a          dot.hpp
//             transposed B
//   streams   GEMV with a large B                      gemv_streaming.hpp
//   row       GEMV with a small B                      gemv_small.hpp
//   bf16xN    large products, with a matrix unit       matrix_unit_gemm.hpp
//   slices    few rows                                 few_rows.hpp
//   strassen  very large products, in `fast`           either of the next two
//   paired    large products, with separate adders     paired.hpp
//   tiled     everything else                          gemm.hpp
//   ordered   `reproducible`: f64, or without FMA      ordered.hpp
//
// Each is a GemmStrategy (strategy.hpp) for the same loops. To learn how a product is computed,
// read simd/microkernels/gemm.hpp, and then loop_nest.hpp, panels.hpp and matmul_run.hpp. Products
// that last only nanoseconds skip the loops: see small_products.hpp.
#pragma once

#include <weft/backends/cpu/gemm/small_products.hpp>
#include <weft/backends/cpu/gemm/staging.hpp>
#include <weft/simd/microkernels/dot.hpp>
#include <weft/simd/microkernels/few_rows.hpp>
#include <weft/simd/microkernels/gemv_small.hpp>

#if WEFT_VECTOR_BITS >= 256
#include <weft/backends/cpu/gemm/matmul_strassen.hpp>
#endif
#if WEFT_VECTOR_BITS == 512
#include <weft/backends/cpu/gemm/matmul_split.hpp>
#endif

namespace weft::detail::WEFT_TARGET {

template <class T>
inline constexpr Tiling plain_tiling = vector_tiling<Reals<T>>;

#if WEFT_VECTOR_BITS >= 256
/// It steps over the paired kernel's notes, so that both can read one packed copy of the weights.
template <>
inline constexpr Tiling plain_tiling<float> = [] {
  Tiling tiling = float_tiling;
  tiling.b = paired_tiling.b;
  return tiling;
}();
#endif

template <class T>
inline constexpr GemmStrategy tiled_strategy{
    .tiling = plain_tiling<T>,
    .pack_a = pack_rows<T>,
    .pack_b = pack_panels<T>,
    .b_type = dtype_of<T>,
    .a_in_place = dtype_of<typename Reals<T>::A>,
    .b_in_place = GemmStrategy::InPlace::rows,
    .b_width_in_place = Reals<T>::least_vectors * lanes_of<typename Reals<T>::Sum>,
    .b_depth_stride = nr<typename Reals<T>::Sum>,
    .staged = sizeof(T) < 4,
    .after = staging_for<T>(),
    .sums_reals = true};

template <class T>
inline constexpr GemmStrategy small_gemv_strategy =
    with_macro_kernel(tiled_strategy<T>, small_gemv);

inline constexpr GemmStrategy few_rows_strategy = [] {
  GemmStrategy strategy = as_streaming_gemv(tiled_strategy<float>, multiply_few_rows);
  strategy.slices_blocks = true;
  return strategy;
}();

template <class T>
inline constexpr GemmStrategy streaming_gemv_strategy =
    as_streaming_gemv(tiled_strategy<T>, streaming_gemv<Reals<T>>);

/// In place, floats are read faster in slices.
inline void stream_floats(const Block& block, const Addresses& at) noexcept {
  is_in_place<float>(block) ? multiply_few_rows(block, at)
                            : streaming_gemv<Reals<float>>(block, at);
}

template <>
inline constexpr GemmStrategy streaming_gemv_strategy<float> =
    with_macro_kernel(few_rows_strategy, stream_floats);

template <class T>
inline constexpr GemmStrategy ordered_strategy = [] {
  GemmStrategy strategy = with_macro_kernel(tiled_strategy<T>, multiply_in_order<OrderedReals<T>>);
  strategy.b_width_in_place = strategy.tiling.b.width;
  return strategy;
}();

inline constexpr GemmStrategy dot_strategy{
    .tiling = {.mr = dot_mr,
               .a = {.width = 4 * dot_mr, .element_bytes = sizeof(float)},
               .b = {.width = 1, .element_bytes = sizeof(float), .depth_unit = lanes},
               .sum_bytes = sizeof(float),
               .kc = 2048,  // Each lane takes its own part of a sum, so blocks can be long.
               .mc = 64 * dot_mr,
               .products_per_cycle = 2 * lanes,
               .macro_kernel = multiply_dots},
    .pack_a = pack_rows<float>,
    .pack_b = pack_columns,
    .b_type = DType::f32,
    .a_in_place = DType::f32,
    .b_in_place = GemmStrategy::InPlace::columns};

template <class T>
const char* declines_other_weights(const Problem& problem) {
  return problem.input(gemm_matrix::b).dtype() == dtype_of<T> ? nullptr : for_other_types;
}

template <class T>
const char* declines_one_row_of(const Problem& problem) {
  return problem.input(gemm_matrix::b).dtype() == dtype_of<T> ? unless_one_row(problem)
                                                              : for_other_types;
}

/// The limits of small_gemv().
WEFT_COLD inline const char* unless_one_contiguous_row(const Problem& problem) {
  if (const char* reason = declines_one_row_of<float>(problem)) {
    return reason;
  }
  if (problem.input(gemm_matrix::residual).present() ||
      problem.attributes<MatmulAttributes>().beta != 0) {
    return "it adds only a bias";
  }
  const MatmulShape shape = merged_shape(problem);
  const bool bias_fits =
      !problem.input(gemm_matrix::bias).present() || shape.extras[0].column_stride == 1;
  return shape.c.column_stride == 1 && bias_fits ? nullptr
                                                 : "c or the bias is not a contiguous row";
}

/// Adding up the lanes at the end costs as much as about two steps along the depth. So dot products
/// pay only if the depth is long or the columns are very few.
WEFT_COLD inline const char* unless_dots_pay(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  const Index depth = shape.b.rows;
  // Vector multiply-adds for one row of a narrow C. The GEMM micro-kernel takes `depth` of them.
  const Index dot_steps = round_up(shape.b.columns, dot_nr) * (divide_up(depth, lanes) + 2);
  // Nor does a single row repay transposing b in every run.
  const bool transposes_for_one_row =
      shape.a.rows == 1 && shape.b.row_stride != 1 && !problem.is_constant(gemm_matrix::b);
  if (depth < 8 * lanes && (dot_steps >= depth || transposes_for_one_row)) {
    return "the inner size is too short for it to pay";
  }
  const bool narrow = shape.b.columns <= lanes;
  const bool spares_transposing = shape.b.row_stride == 1 && shape.a.rows < rows_worth_packing_for;
  return narrow || spares_transposing ? nullptr : "the result is wide enough for the matrix tile";
}

inline const char* unless_streaming_pays(const Problem& problem) {
  const Matrix b = matmul_b(problem);
  constexpr Index most_small_elements = 8192;  // 32 KiB, about the size of L1.
  const bool large =
      b.columns >= gemv_streams * nr<float> && b.rows * b.columns > most_small_elements;
  return large ? nullptr : "b is small enough for the row tile";
}

WEFT_COLD inline const char* unless_few_rows(const Problem& problem) {
  if (const char* reason = declines_other_weights<float>(problem)) {
    return reason;
  }
  return merged_shape(problem).a.rows <= most_few_rows ? nullptr : "a has too many rows";
}

WEFT_COLD inline const char* unless_slices_pay(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  const Index rows = shape.a.rows;
  const bool is_packed = problem.is_constant(gemm_matrix::b);
  const char* const suits_tiles = "the matrix tile suits these sizes";
  // With 32 registers the GEMM micro-kernel's tile is as wide as a slice's, and taller. Slices then
  // gain only on the rows that its short tile would compute twice.
  constexpr bool tiles_are_as_wide = nr<float> >= few_rows_nr;
  if (!is_packed && shape.b.column_stride == 1 && is_beyond_cache(float_tiling, shape.b)) {
    return tiles_are_as_wide && rows > short_mr ? suits_tiles : nullptr;
  }
  // Slices cost a twentieth, or a quarter when they are shallow. They pay while the GEMM
  // micro-kernel's spare rows, one on average, cost more. A tiny product has a short cut there.
  const Index most_rows = !tiles_are_as_wide ? 9 : is_packed ? 3 : 2;
  constexpr Index least_elements_of_b = 2048;
  const Index on_tiles = 20 * larger(rows + 1, short_mr) * round_up(shape.b.columns, lanes);
  const Index in_slices = (is_packed ? 21 : 25) * rows * round_up(shape.b.columns, few_rows_nr);
  const bool pays = rows <= most_rows && in_slices < on_tiles &&
                    shape.b.rows * shape.b.columns >= least_elements_of_b;
  return pays ? nullptr : suits_tiles;
}

/// For the ordered kernel. Its epilogue is the usual one, so FMA must make no difference to that.
/// Sums of doubles are never staged, so they cannot have addends after several blocks.
template <class T>
const char* unless_epilogue_is_in_order(const Problem& problem) {
  const auto& attributes = problem.attributes<MatmulAttributes>();
  const auto is_exact = [](double scale) { return scale == 0 || scale == 1; };
  const bool suits_doubles =
      !needs_staging_for_order(problem) && !attributes.activation.has_function();
  return is_exact(attributes.bias_scale) && is_exact(attributes.beta) &&
                 (sizeof(T) < 8 || suits_doubles)
             ? nullptr
             : for_other_orders;
}

/// strategy_kernel(), for one whose sums are in the order of maths/ordered_sum.hpp.
template <const GemmStrategy& strategy>
constexpr Kernel in_order(const KernelName& name, Kernel kernel) {
  kernel = strategy_kernel<strategy>(name, kernel);
  if constexpr (strategy.b_type == DType::f32) {
    kernel.plan = [](const Problem& problem, KernelPlan& plan) {
      plan_strategy(strategy_in_order<strategy>(problem), problem, plan);
    };
  }
  if (strategy.b_type != DType::f64 && kernel.unless_reproducible == nullptr) {
    kernel.unless_reproducible = unless_fused;
  }
  return kernel;
}

template <class T>
inline constexpr Index panel_width = tiled_strategy<T>.tiling.b.width;
template <class T>
inline constexpr KernelName tiled_name =
    cpu_name("matmul.", dtype_name<T>, ".tiled_", mr, "x", panel_width<T>);
template <class T>
inline constexpr KernelName stream_name =
    cpu_name("matmul.", dtype_name<T>, ".streams_", gemv_streams, "x", panel_width<T>);
template <class T>
inline constexpr KernelName ordered_name =
    cpu_name("matmul.", dtype_name<T>, ".ordered_", ordered_mr, "x", panel_width<T>);
inline constexpr KernelName row_name = cpu_name("matmul.f32.row_1x", nr<float>);
inline constexpr KernelName few_rows_name =
    cpu_name("matmul.f32.slices_", few_rows_mr, "x", few_rows_nr);
inline constexpr KernelName dot_name = cpu_name("matmul.f32.dot_", dot_mr, "x", dot_nr);

/// It comes after a kernel that takes every other precision.
template <class T>
constexpr auto ordered_kernels(const Packing* panels) {
  if constexpr (has_fma && !std::is_same_v<T, double>) {
    return std::array<Kernel, 0>{};
  } else {
    return std::array{in_order<ordered_strategy<T>>(
        ordered_name<T>, {.declines = declines_other_weights<T>,
                          .packing = panels,
                          .unless_reproducible = unless_epilogue_is_in_order<T>})};
  }
}

/// The kernels for a B of type T, in order of preference.
template <class T>
constexpr auto kernels_for_weights() {
#if WEFT_VECTOR_BITS == 512
  const auto split = bf16_split_kernels<Amx, T>();
#else
  const std::array<Kernel, 0> split{};
#endif
#if WEFT_VECTOR_BITS >= 256
  const std::array past_ceiling{strassen_kernel, paired_kernel};
  constexpr const Packing* panels =
      std::is_same_v<T, float> ? &paired_packing : &packing_of<tiled_strategy<T>>;
#else
  const std::array<Kernel, 0> past_ceiling{};
  constexpr const Packing* panels = &packing_of<tiled_strategy<T>>;
#endif
  Kernel tiled = in_order<tiled_strategy<T>>(
      tiled_name<T>, {.declines = declines_other_weights<T>, .packing = panels});
  Kernel stream = in_order<streaming_gemv_strategy<T>>(
      stream_name<T>, {.declines = declines_one_row_of<T>, .packing = panels});
  if constexpr (std::is_same_v<T, float>) {
    stream.defers = unless_streaming_pays;
    tiled = kernel_with_short_cut<tiled_strategy<T>, SmallMatrix>(tiled_name<T>, tiled);
    const Kernel row = kernel_with_short_cut<small_gemv_strategy<T>, SmallRow>(
        row_name, {.declines = unless_one_contiguous_row, .packing = panels});
    const Kernel dot = kernel_with_short_cut<dot_strategy, SmallDots>(
        dot_name, {.declines = declines_other_weights<T>,
                   .defers = unless_dots_pay,
                   .packing = &packing_of<dot_strategy, false>});
    const Kernel slices = in_order<few_rows_strategy>(
        few_rows_name,
        {.declines = unless_few_rows, .defers = unless_slices_pay, .packing = panels});
    return std::array{dot, stream, row} + split + std::array{slices} + past_ceiling +
           std::array{tiled} + ordered_kernels<T>(panels);
  } else {
    return std::array{stream} + split + std::array{tiled} + ordered_kernels<T>(panels);
  }
}

/// For a b of any of these types.
template <class... Weights>
inline constexpr auto matmul_kernels = (kernels_for_weights<Weights>() + ...);

}  // namespace weft::detail::WEFT_TARGET
