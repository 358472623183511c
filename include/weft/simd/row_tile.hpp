// The tile for one row of floats times a small B. It reads the same panels as the matrix tile. One
// row has too few sums to keep the multipliers busy, so each sum is split by depth into several,
// added at the end.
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
WEFT_INLINE void multiply_row_tile(const Block& block, const Addresses& at, const std::byte* panel,
                                   Index column, int last_count) {
  const auto* a = static_cast<const float*>(at.a);
  const auto* b = reinterpret_cast<const float*>(panel);
  using Sums = Vecs<Vectors>;
  // Eight chains in all keep two multipliers busy through the four cycles that each takes.
  constexpr int phases = Vectors == 1 ? 8 : Vectors == 2 ? 4 : 2;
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
  finish<float, float>(block.epilogue, at, sums.of,
                       [&](const float* origin, const Addend& /*addend*/, int v) {
                         return gather(origin + column + v * lanes, 1, count(v));
                       });
  float* c = static_cast<float*>(at.c) + column;
  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    scatter(c + v * lanes, 1, sums[v], count(v));
  }
}

/// The last panel, which is not full.
template <int Vectors = tile_vectors>
WEFT_INLINE void multiply_row_edge(const Block& block, const Addresses& at, const std::byte* panel,
                                   Index column) {
  const auto last_count = static_cast<int>(block.columns - column - (Vectors - 1) * lanes);
  if constexpr (Vectors > 1) {
    if (last_count <= 0) {
      return multiply_row_edge<Vectors - 1>(block, at, panel, column);
    }
  }
  multiply_row_tile<Vectors>(block, at, panel, column, last_count);
}

/// A MultiplyBlock for exactly one row, with a contiguous epilogue.
WEFT_NOINLINE WEFT_FLATTEN inline void multiply_one_row(const Block& block,
                                                        const Addresses& at) noexcept {
  const std::byte* panel = at.b;
  Index column = 0;
  for (; column + tile_columns<float> <= block.columns; column += tile_columns<float>) {
    multiply_row_tile<tile_vectors>(block, at, panel, column, lanes);
    panel = advanced(panel, block.b_panel_bytes);
  }
  if (column < block.columns) {
    multiply_row_edge(block, at, panel, column);
  }
}

}  // namespace weft::detail::WEFT_TARGET
