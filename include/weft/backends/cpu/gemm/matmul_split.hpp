// The floating-point matmul kernels that run on a matrix unit, from bf16 parts: their packing, and
// when they pay. simd/microkernels/bf16_split.hpp has the idea and the layout of the panels.
#pragma once

#include <weft/backends/cpu/copy/corrections.hpp>
#include <weft/backends/cpu/gemm/staging.hpp>
#include <weft/simd/microkernels/matrix_unit_gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// Copies a matrix of up to 32 x 32 elements to exactly 32 x 32 floats, padded with zeros.
template <class T>
WEFT_INLINE void copy_square(const T* from, const Matrix& matrix, float* to) {
  if (matrix.rows < square_side || matrix.columns < square_side) {
    __builtin_memset(to, 0, square_side * square_side * sizeof(float));
  }
  copy_rows(from, matrix, to, square_side);
}

/// Packs 32 rows of A, or any number of columns of B, into split panels.
template <class T, int Parts, bool is_b>
WEFT_NOINLINE void pack_split_panels(const UnpackedBlock& source, std::byte* to,
                                     Index panel_bytes) noexcept {
  constexpr Index side = square_side;
  const Matrix& matrix = source.matrix;
  const Index depth = is_b ? matrix.rows : matrix.columns;
  const Index panels = is_b ? divide_up(matrix.columns, side) : 1;
  const auto header = [&](Index panel) {
    return reinterpret_cast<Magnitudes*>(to + panel * panel_bytes);
  };
  // Gives the first of the elements that make up a group, and sets `square` to their shape.
  const auto square_at = [&](Index panel, Index k, Matrix& square) {
    const Index row = is_b ? k : 0;
    const Index column = is_b ? panel * side : k;
    square = {smaller(side, matrix.rows - row), smaller(side, matrix.columns - column),
              matrix.row_stride, matrix.column_stride};
    return static_cast<const T*>(source.data) + matrix.offset(row, column);
  };
  const auto group_at = [&](Index panel, Index k) {
    return reinterpret_cast<std::byte*>(header(panel) + 1) + k / side * Parts * bf16_part_bytes;
  };

  for (Index panel = 0; panel < panels; ++panel) {
    new (header(panel)) Magnitudes{};
  }

  // Splits every value, in the hope that all of them can be.
  Matrix square;
  for (Index k = 0; k < depth; k += side) {
    for (Index panel = 0; panel < panels; ++panel) {
      const T* from = square_at(panel, k, square);
      if (square.rows == side && square.columns == side && square.column_stride == 1) {
        split_group<Parts>(from, GroupOrder::of(is_b, square.row_stride), group_at(panel, k),
                           *header(panel));
      } else {
        alignas(64) float floats[side * side];
        copy_square(from, square, floats);
        split_group<Parts>(floats, GroupOrder::of(is_b, side), group_at(panel, k), *header(panel));
      }
    }
  }

  // A panel in which one could not is packed again, as plain floats.
  for (Index panel = 0; panel < panels; ++panel) {
    header(panel)->close();
    for (Index k = 0; k < depth && is_plain<Parts>(*header(panel)); k += side) {
      const T* from = square_at(panel, k, square);
      copy_square(from, square, reinterpret_cast<float*>(group_at(panel, k)));
    }
  }
}

/// Calls `visit(k, row)` for each of the depth of a panel of B, with that row's 32 floats.
template <int Parts, class Visit>
WEFT_INLINE void for_each_joined_row(const std::byte* panel, Index depth, const Visit& visit) {
  alignas(64) float room[square_side * square_side];
  for (Index first = 0; first < depth; first += square_side) {
    const float* square = join_group<Parts>(panel, first / square_side, true, room);
    for (Index k = first; k < smaller(first + square_side, depth); ++k) {
      visit(k, square + (k - first) * square_side);
    }
  }
}

/// Writes B back from its split panels. T is float or BFloat16.
template <class T, int Parts>
WEFT_NOINLINE void unpack_split_b(const Tiling& tiling, const Problem& problem, const void* from,
                                  void* plain) noexcept {
  const Matrix b = matmul_b(problem);
  const PackedB packed{tiling, b.rows, b.columns, tiling.kc_for(b.rows)};
  for (Index first_row = 0; first_row < b.rows; first_row += packed.kc) {
    for (Index first = 0; first < b.columns; first += square_side) {
      const auto write_row = [&](Index k, const float* row) {
        T* to = static_cast<T*>(plain) + b.offset(first_row + k, first);
        for (Index i = 0; i < smaller(square_side, b.columns - first); ++i) {
          // A bf16 number is its float's upper half. Converting could change a NaN.
          const auto* upper = reinterpret_cast<const std::byte*>(row + i + 1) - sizeof(T);
          __builtin_memcpy(static_cast<void*>(to + i * b.column_stride), upper, sizeof(T));
        }
      };
      for_each_joined_row<Parts>(
          static_cast<const std::byte*>(from) + packed.offset(first_row, first),
          packed.block_at(first_row).size, write_row);
    }
  }
}

/// Two parts hold only 16 of a float's 24 bits.
template <const GemmStrategy& strategy, class T, int Parts>
inline constexpr Packing split_packing = [] {
  Packing packing = packing_of<strategy, false>;
  packing.unpack = [](const Problem& problem, const void* from, void* plain) {
    unpack_split_b<T, Parts>(strategy.tiling, problem, from, plain);
  };
  packing.corrector = Parts == 2 ? &float_corrector : nullptr;
  return packing;
}();

template <int Parts>
inline constexpr PanelShape split_panel_shape{.width = square_side,
                                              .element_bytes = 2 * Parts,
                                              .depth_unit = square_side,
                                              .header_bytes = sizeof(Magnitudes)};

/// Each element is split into `Parts`, and each product takes `Products` of their products. AMX
/// peaks at 512 of those in a cycle, and loading its registers costs about a quarter of that.
template <class Unit, class T, int Parts, int Products>
inline constexpr GemmStrategy split_strategy{
    .tiling = {.mr = square_side,
               .a = split_panel_shape<Parts>,
               .b = split_panel_shape<Parts>,
               .sum_bytes = sizeof(float),
               .kc = 512,
               .mc = 12 * square_side,
               .products_per_cycle = 384.0 / Products,
               .macro_kernel = multiply_split<Unit, Parts, Products>},
    .pack_a = pack_split_panels<T, Parts, false>,
    .pack_b = pack_split_panels<T, Parts, true>,
    .b_type = dtype_of<T>,
    .staged = sizeof(T) == 2,
    .after = staging_for<T>(),
    .start = []() noexcept { Unit::start(); },
    .stop = []() noexcept { Unit::stop(); }};

template <class T, Precision least>
const char* declines_split(const Problem& problem) {
  if (problem.input(gemm_matrix::a).dtype() != dtype_of<T> ||
      problem.input(gemm_matrix::b).dtype() != dtype_of<T>) {
    return for_other_types;
  }
  return allows(problem.precision, least) ? nullptr : for_other_precisions;
}

/// Compares estimates of the cycles on the unit and on the vector micro-kernel. The unit works on
/// whole squares. Even so, M is not rounded up but padded by half a square, so that once splitting
/// pays, it pays for every larger batch.
template <int Parts, int Products>
const char* unless_splitting_pays(const Problem& problem) {
  const MatmulShape shape = merged_shape(problem);
  const auto real = [](Index size) { return static_cast<double>(size); };
  const double m = real(shape.c.rows + square_side / 2);
  const double n = real(round_up(shape.c.columns, square_side));
  const double k = real(round_up(shape.a.columns, square_side));
  const double multiplying = m * n * k * Products / 448;
  const double splitting = (m + n) * k * Parts / 5;  // Or fetching the longer, packed form.
  const double storing = m * n / 2;
  const double on_unit = multiplying + splitting + storing;
  // AVX-512 peaks at 32 multiply-adds in a cycle.
  const double on_vectors =
      real(shape.c.rows) * real(round_up(shape.c.columns, lanes)) * real(shape.a.columns) / 30;
  return on_unit < on_vectors ? nullptr : "splitting would not pay at this size";
}

template <class Unit, class T, int Parts>
inline constexpr KernelName bf16_split_name{"matmul.", dtype_name<T>, ".bf16x",
                                            Parts,     "_32x32.",     Unit::name};

template <class Unit, class T, int Parts, int Products, Precision least = Precision::standard>
constexpr Kernel split_kernel() {
  // Split beforehand, f16 weights would double in size. So they are split in each run.
  const Packing* packing = nullptr;
  if constexpr (!std::is_same_v<T, Float16>) {
    packing = &split_packing<split_strategy<Unit, T, Parts, Products>, T, Parts>;
  }
  return strategy_kernel<split_strategy<Unit, T, Parts, Products>>(
      bf16_split_name<Unit, T, Parts>, {.declines = declines_split<T, least>,
                                        .defers = unless_splitting_pays<Parts, Products>,
                                        .packing = packing,
                                        .isa = Unit::isa});
}

/// The unit's kernels for weights of type T, fastest first.
template <class Unit, class T>
constexpr auto bf16_split_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return std::array{split_kernel<Unit, T, 2, 3, Precision::fast>(),
                      split_kernel<Unit, T, 3, 6>()};
  } else if constexpr (std::is_same_v<T, Float16>) {
    return std::array{split_kernel<Unit, T, 2, 4>()};  // Its 11 bits fit in two parts exactly.
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return std::array{split_kernel<Unit, T, 1, 1>()};
  } else {
    return std::array<Kernel, 0>{};
  }
}

}  // namespace weft::detail::WEFT_TARGET
