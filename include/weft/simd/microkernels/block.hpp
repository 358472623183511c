// What every macro-kernel is handed, and the epilogue that turns its accumulators into results.
//
// A macro-kernel computes one block of C = epilogue(A B), by running a micro-kernel on each of the
// block's tiles. gemm.hpp has the main one, with the micro-kernel's contract.
#pragma once

#include <cstddef>

#include <weft/core/integer.hpp>
#include <weft/core/matrix.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

/// A matrix that is added to the product: a bias, a residual, or what C held before. A stride of 0
/// broadcasts it.
struct Addend {
  Index row_stride = 0;
  Index column_stride = 0;
  double scale = 1;
};

/// c = clamp(alpha * accumulators + each addend times its scale), applied in registers.
/// Integers take the addends only, unscaled.
struct Epilogue {
  Index row_stride = 0;  ///< The strides of C.
  Index column_stride = 0;
  bool contiguous = false;  ///< Whether C and the addends all have a column stride of 1.
  bool scales = false;      ///< Whether alpha is other than 1.
  bool clamps = false;      ///< Whether `low` and `high` apply.
  int addend_count = 0;
  Addend addends[2] = {{}, {}};
  double alpha = 1;
  float low = 0;
  float high = 0;
};

/// The sizes and strides of one call of a macro-kernel: some rows of A times some panels of B.
/// The addresses are kept apart, so that a plan can hold a Block that is ready to use. Strides
/// count elements, and each row of A is contiguous.
struct Block {
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  Index a_row_stride = 0;
  Index b_depth_stride = 0;  ///< Within a panel, from one step along the depth to the next.
  Index b_panel_bytes = 0;   ///< From one panel to the next.
  Index ahead_bytes = 0;     ///< How much to prefetch meanwhile, from Addresses::ahead on.
  bool is_far = false;       ///< Whether A and C are likely to be outside the core's caches.
  Epilogue epilogue;
};

/// Where a block's first elements are.
struct Addresses {
  const void* a = nullptr;
  const std::byte* b = nullptr;
  void* c = nullptr;
  const void* addends[2] = {};       ///< An addend may be C itself.
  const std::byte* ahead = nullptr;  ///< Memory that a later block will read. It is only a hint.
};

using MacroKernel = void (*)(const Block& block, const Addresses& at) noexcept;

/// The address of an element of C, by its place in the block.
template <class T>
WEFT_INLINE T* result_at(const Epilogue& epilogue, const Addresses& at, Index row, Index column) {
  return static_cast<T*>(at.c) + row * epilogue.row_stride + column * epilogue.column_stride;
}

/// Applies an epilogue to N accumulators, in place. The addends have elements of type T, and
/// `load_addend(origin, addend, i)` reads the vector of one that belongs to the i-th accumulator.
template <class Sum, class T, int MostAddends = 2, int N, class LoadAddend>
WEFT_INLINE void apply_epilogue(const Epilogue& epilogue, const Addresses& at,
                                VecOf<Sum> (&accumulators)[N], const LoadAddend& load_addend) {
  constexpr bool is_real = std::is_floating_point_v<Sum>;
  if (is_real && epilogue.scales) {
    const auto alpha = splat_as<Sum>(epilogue.alpha);
    WEFT_UNROLL
    for (auto& accumulator : accumulators) {
      accumulator *= alpha;
    }
  }
  // With MostAddends = 1, the compiler can see that this is no loop.
  for (int n = 0; n < epilogue.addend_count && (MostAddends > 1 || n == 0); ++n) {
    const Addend& addend = epilogue.addends[n];
    const T* origin = static_cast<const T*>(at.addends[n]);
    [[maybe_unused]] const auto scale = splat_as<Sum>(addend.scale);
    WEFT_UNROLL
    for (int i = 0; i < N; ++i) {
      if constexpr (is_real) {
        accumulators[i] = multiply_add(load_addend(origin, addend, i), scale, accumulators[i]);
      } else {
        accumulators[i] += load_addend(origin, addend, i);
      }
    }
  }
  if constexpr (is_real) {
    if (epilogue.clamps) {
      WEFT_UNROLL
      for (auto& accumulator : accumulators) {
        accumulator =
            clamp_between(accumulator, splat_as<Sum>(epilogue.low), splat_as<Sum>(epilogue.high));
      }
    }
  }
}

/// One vector after the epilogue, with addends of any strides. Its first `count` lanes are the
/// elements from `row` and `column` on.
template <class Sum, class T>
WEFT_INLINE VecOf<Sum> after_epilogue(const Epilogue& epilogue, const Addresses& at, Index row,
                                      Index column, int count, VecOf<Sum> sum) {
  VecOf<Sum> sums[] = {sum};
  apply_epilogue<Sum, T>(
      epilogue, at, sums, [&](const T* origin, const Addend& addend, int /*i*/) WEFT_INLINE_LAMBDA {
        return gather_as<Sum>(origin + row * addend.row_stride + column * addend.column_stride,
                              addend.column_stride, count);
      });
  return sums[0];
}

/// Applies the epilogue to sums that lie in memory, and stores them in these rows and columns of C.
/// It is the slow path, for any strides and sizes. Each row of sums is read in whole vectors.
template <class Sum>
WEFT_NOINLINE void finish_stored(const Epilogue& given_epilogue, const Addresses& given_addresses,
                                 const Sum* sums, Index sums_stride, Range rows,
                                 Range columns) noexcept {
  // The compiler knows that no store to C changes these copies, and keeps them in registers.
  const Epilogue epilogue = given_epilogue;
  const Addresses at = given_addresses;
  for (Index row = rows.begin; row < rows.end(); ++row, sums += sums_stride) {
    for (Index done = 0; done < columns.size; done += lanes_of<Sum>) {
      const Index column = columns.begin + done;
      const int count = static_cast<int>(smaller(lanes_of<Sum>, columns.size - done));
      const auto value =
          after_epilogue<Sum, Sum>(epilogue, at, row, column, count, load_as<Sum>(sums + done));
      scatter_as<Sum>(result_at<Sum>(epilogue, at, row, column), epilogue.column_stride, value,
                      count);
    }
  }
}

/// Which of a block's rows a tile computes. If there are fewer than Rows, the spare rows of the
/// tile repeat the last: they read the same row of A, and store the same results in the same place.
template <int Rows>
struct TileRows {
  Index first;
  Index of[Rows];        ///< For each row of the tile, its row in the block less `first`.
  Index c_offset[Rows];  ///< The same, times the row stride of C.

  WEFT_INLINE TileRows(const Block& block, Range rows) : first{rows.begin} {
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      of[i] = i == 0 ? 0 : smaller(i, rows.size - 1);
      c_offset[i] = of[i] * block.epilogue.row_stride;
    }
  }

  /// Rows from anywhere in the block. Only finish_whole_tile() can store them.
  WEFT_INLINE static TileRows listed(const Block& block, const int (&list)[Rows]) {
    TileRows rows{block, {0, Rows}};
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      rows.of[i] = list[i];
      rows.c_offset[i] = list[i] * block.epilogue.row_stride;
    }
    return rows;
  }
};

/// Fetches a tile of C, which has until the epilogue to arrive.
template <class Sum, int Vectors, int Rows>
WEFT_INLINE void prefetch_tile(const Block& block, const Addresses& at, const TileRows<Rows>& rows,
                               Index column) {
  constexpr int vectors_per_cache_line = 64 / sizeof(Vec);
  const Sum* c = result_at<Sum>(block.epilogue, at, rows.first, column);
  WEFT_UNROLL
  for (int i = 0; i < Rows * Vectors; i += vectors_per_cache_line) {
    prefetch(c, rows.c_offset[i / Vectors] + i % Vectors * lanes_of<Sum>);
  }
}

/// With mask registers, a row's last vector costs the same whether or not it is full.
template <class Sum>
inline constexpr bool has_masks = WEFT_VECTOR_BITS == 512 && std::is_same_v<Sum, float>;

/// finish_tile() for a contiguous epilogue, and for whole vectors unless there are masks.
template <class Sum, int Rows, int N>
WEFT_INLINE void finish_whole_tile(const Block& block, const Addresses& at,
                                   const TileRows<Rows>& rows, Index column,
                                   VecOf<Sum> (&accumulators)[N],
                                   Index last_lanes = lanes_of<Sum>) {
  constexpr int vectors = N / Rows;
  constexpr int width = lanes_of<Sum>;
  const Epilogue& epilogue = block.epilogue;
  const auto load_addend = [&](const Sum* origin, const Addend& addend, int i) WEFT_INLINE_LAMBDA {
    const Index row = rows.first + rows.of[i / vectors];
    const Sum* from = origin + column + row * addend.row_stride + i % vectors * width;
    if constexpr (has_masks<Sum>) {
      if (i % vectors == vectors - 1) {
        return load_first(from, static_cast<int>(last_lanes));
      }
    }
    return load_as<Sum>(from);
  };
  apply_epilogue<Sum, Sum>(epilogue, at, accumulators, load_addend);

  Sum* c = static_cast<Sum*>(at.c) + rows.first * epilogue.row_stride + column;
  WEFT_UNROLL
  for (int i = 0; i < N; ++i) {
    Sum* to = c + rows.c_offset[i / vectors] + i % vectors * width;
    if constexpr (has_masks<Sum>) {
      if (i % vectors == vectors - 1) {
        store_first(to, accumulators[i], static_cast<int>(last_lanes));
        continue;
      }
    }
    store_as(to, accumulators[i]);
  }
}

/// Applies the epilogue to a tile's accumulators, which hold it row by row, and stores it in C.
template <class Sum, int Rows, int N>
WEFT_INLINE void finish_tile(const Block& block, const Addresses& at, const TileRows<Rows>& rows,
                             Index column, VecOf<Sum> (&accumulators)[N]) {
  constexpr int vectors = N / Rows;
  constexpr int width = lanes_of<Sum>;
  const Epilogue& epilogue = block.epilogue;
  constexpr int least_last_lanes = has_masks<Sum> ? 1 : width;
  const Index last_lanes = smaller(width, block.columns - column - (vectors - 1) * width);

  if (last_lanes < least_last_lanes || !epilogue.contiguous) [[unlikely]] {
    Sum stored[N * width];
    WEFT_UNROLL
    for (int i = 0; i < N; ++i) {
      store_as(stored + i * width, accumulators[i]);
    }
    finish_stored(epilogue, at, stored, vectors * width, {rows.first, rows.of[Rows - 1] + 1},
                  {column, smaller(vectors * width, block.columns - column)});
    return;
  }

  finish_whole_tile<Sum>(block, at, rows, column, accumulators, last_lanes);
}

}  // namespace weft::detail::WEFT_TARGET
