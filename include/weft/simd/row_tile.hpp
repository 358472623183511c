// The tile for a product with one row. It reads the same panels as the matrix tile. One row has too
// few sums to keep the multipliers busy, so each sum is split by depth into several, added at the
// end.
#pragma once

#include <weft/simd/tile.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Adds the upper half to the lower until `To` vectors are left.
template <int To, int N>
WEFT_INLINE Vecs<To> add_halves(const Vecs<N>& v) {
  if constexpr (N == To) {
    return v;
  } else {
    return add_halves<To>(Vecs<N / 2>::from([&](int i) { return v[i] + v[i + N / 2]; }));
  }
}

/// The last vector has `last_count` columns.
template <int Vectors>
WEFT_INLINE void multiply_row_tile(const Block& block, int last_count, const float* a,
                                   const float* b, const float* add, float* c) {
  using Sums = Vecs<Vectors>;
  // Eight chains in all keep two multipliers busy through the four cycles that each takes.
  constexpr int phases = Vectors == 1 ? 8 : 4;
  using Chains = Vecs<phases * Vectors>;
  const auto b_vector = [&](int i) {
    return load(b + i / Vectors * block.b_depth_stride + i % Vectors * lanes);
  };

  Sums odd = splat(0);
  const float* const end = a + block.depth;
  for (; ((end - a) & (phases - 1)) != 0; a += 1, b += block.b_depth_stride) {
    odd = multiply_add(splat(*a), Sums::from(b_vector), odd);
  }
  Chains chains = Chains::from([&](int i) { return i < Vectors ? odd[i] : splat(0); });
  for (; a != end; a += phases, b += phases * block.b_depth_stride) {
    chains = Chains::from(
        [&](int i) { return multiply_add(splat(a[i / Vectors]), b_vector(i), chains[i]); });
  }

  Sums sums = add_halves<Vectors>(chains);
  const auto count = [&](int v) { return v + 1 < Vectors ? lanes : last_count; };
  finish(block, sums.of, add != nullptr,
         [&](int v) { return gather(add + v * lanes, 1, count(v)); });
  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    scatter(c + v * lanes, 1, sums[v], count(v));
  }
}

/// The last panel, which is not full.
template <int Vectors = tile_vectors>
WEFT_INLINE void multiply_row_edge(const Block& block, int columns, const float* a, const float* b,
                                   const float* add, float* c) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * lanes) {
      return multiply_row_edge<Vectors - 1>(block, columns, a, b, add, c);
    }
  }
  multiply_row_tile<Vectors>(block, columns - (Vectors - 1) * lanes, a, b, add, c);
}

/// A MultiplyBlock for exactly one row, where a, add and c are all contiguous.
WEFT_NOINLINE WEFT_FLATTEN inline void multiply_one_row(const Block& block, const float* a,
                                                        const float* b, const float* add,
                                                        float* c) noexcept {
  Index left = block.columns;
  for (; left >= tile_columns; left -= tile_columns) {
    multiply_row_tile<tile_vectors>(block, lanes, a, b, add, c);
    b += left > tile_columns ? block.b_panel_stride : 0;
    add = add == nullptr ? nullptr : add + tile_columns;
    c += tile_columns;
  }
  if (left > 0) {
    multiply_row_edge(block, static_cast<int>(left), a, b, add, c);
  }
}

}  // namespace weft::detail::WEFT_TARGET
