// The tile for one row times a small B. It reads the same panels as the matrix tile. One row has
// too few sums to keep the multipliers busy, so each sum is split by depth into several, added at
// the end.
#pragma once

#include <utility>

#include <weft/simd/tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// Adds the upper half of the first `Count` vectors to the lower, until `Left` are left.
template <int Count, int Left, class Vector, int N>
WEFT_INLINE void add_halves(Vector (&v)[N]) {
  if constexpr (Count > Left) {
    WEFT_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      v[i] += v[i + Count / 2];
    }
    add_halves<Count / 2, Left>(v);
  }
}

template <class Math, int Vectors>
WEFT_INLINE void multiply_row_tile(const Block& block, const Addresses& at, const std::byte* panel,
                                   Index column) {
  using Sum = typename Math::Sum;
  using B = typename Math::B;
  constexpr int width = lanes_of<Sum>;
  // Eight chains in all keep two multipliers busy through the four cycles that each takes.
  constexpr int phases = Vectors == 1 ? 8 : Vectors == 2 ? 4 : 2;
  const auto* a = static_cast<const typename Math::A*>(at.a);
  const auto* const end = a + ((block.depth + Math::group - 1) & -Math::group);
  const auto* b = reinterpret_cast<const B*>(panel);
  const Index b_stride = block.b_depth_stride;

  VecOf<Sum> chains[phases * Vectors];
  WEFT_UNROLL
  for (auto& chain : chains) {
    chain = splat_as<Sum>(0);
  }
  const auto step = [&](int phase) WEFT_INLINE_LAMBDA {
    const auto a_element = Math::load_a(a);
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      auto& chain = chains[phase * Vectors + v];
      chain = Math::step(a_element, Math::load_b(b + v * Math::b_vector), chain);
    }
    a += Math::group;
    b = as_computed(b + b_stride);
  };
  while (((end - a) & (phases * Math::group - 1)) != 0) {
    step(0);
  }
  while (a != end) {
    [&]<int... Phase>(std::integer_sequence<int, Phase...>)
        WEFT_INLINE_LAMBDA { (step(Phase), ...); }(std::make_integer_sequence<int, phases>{});
  }

  add_halves<phases * Vectors, Vectors>(chains);
  if constexpr (Vectors == 1) {  // A small model's last layer ends here, so the tail stays in line.
    const int count = static_cast<int>(smaller(width, block.columns - column));
    scatter_as<Sum>(result_at<Sum>(block.epilogue, at, 0, column), block.epilogue.column_stride,
                    finished<Sum, Sum>(block.epilogue, at, 0, column, count, chains[0]), count);
  } else {
    VecOf<Sum> sums[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] = chains[v];
    }
    finish_tile<Sum>(block, at, TileRows<1>{block, {0, 1}}, column, sums);
  }
}

/// Runs the narrowest tile that covers what is left of the row.
template <class Math, int Vectors = tile_vectors>
WEFT_INLINE void multiply_narrowest_row(const Block& block, const Addresses& at,
                                        const std::byte* panel, Index column) {
  if constexpr (Vectors > Math::least_vectors) {
    if (block.columns - column <= (Vectors - 1) * lanes_of<typename Math::Sum>) {
      return multiply_narrowest_row<Math, Vectors - 1>(block, at, panel, column);
    }
  }
  multiply_row_tile<Math, Vectors>(block, at, panel, column);
}

/// A MultiplyBlock for exactly one row.
template <class Math>
WEFT_NOINLINE void multiply_one_row(const Block& block, const Addresses& at) noexcept {
  Index offset = 0;
  for (Index column = 0; column < block.columns; column += tile_columns<typename Math::Sum>) {
    multiply_narrowest_row<Math>(block, at, at.b + offset, column);
    offset += block.b_panel_bytes;
  }
}

}  // namespace weft::detail::WEFT_TARGET
