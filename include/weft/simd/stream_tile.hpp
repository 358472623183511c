// The tile for one row times a large B, where only memory sets the pace. It reads several of the
// matrix tile's panels side by side, because a processor fetches faster from several streams than
// from one.
#pragma once

#include <weft/simd/tile.hpp>


namespace weft::detail::WEFT_TARGET {

inline constexpr int streams = 4;

/// A MultiplyBlock for exactly one row. Streams past the last panel repeat it.
template <class Math>
WEFT_NOINLINE void multiply_streams(const Block& block, const Addresses& at) noexcept {
  using Sum = typename Math::Sum;
  using B = typename Math::B;
  constexpr Index width = tile_columns<Sum>;
  const auto* a = static_cast<const typename Math::A*>(at.a);
  const Index panels = divide_up(block.columns, width);
  const Index b_stride = block.b_depth_stride;
  // In a packed B each stream gets a long run of panels. In place, neighbours share cache lines.
  const bool packed = b_stride == width * Math::group;
  const Index turns = divide_up(panels, streams);

  for (Index turn = 0; turn < turns; ++turn) {
    const auto panel_of = [&](int stream) {
      return packed ? stream * turns + turn : turn * streams + stream;
    };
    const B* b[streams];
    VecOf<Sum> sums[streams * tile_vectors];
    WEFT_UNROLL
    for (int i = 0; i < streams * tile_vectors; ++i) {
      const Index panel = smaller(panel_of(i / tile_vectors), panels - 1);
      b[i / tile_vectors] = reinterpret_cast<const B*>(at.b + panel * block.b_panel_bytes);
      sums[i] = splat_as<Sum>(0);
    }
    for (Index k = 0, offset = 0; k < block.depth; k += Math::group, offset += b_stride) {
      const auto a_element = Math::load_a(a + k);
      WEFT_UNROLL
      for (int i = 0; i < streams * tile_vectors; ++i) {
        const B* from = b[i / tile_vectors] + offset + i % tile_vectors * lanes_of<Sum> * Math::group;
        sums[i] = Math::step(a_element, Math::load_b(from), sums[i]);
      }
    }
    if (!packed) {
      finish_tile<Sum>(block, at, TileRows<1>{block, {0, 1}}, turn * streams * width, sums);
      continue;
    }
    Sum stored[streams * width];
    WEFT_UNROLL
    for (int i = 0; i < streams * tile_vectors; ++i) {
      store_as(stored + i * lanes_of<Sum>, sums[i]);
    }
    for (int stream = 0; stream < streams && panel_of(stream) < panels; ++stream) {
      const Index column = panel_of(stream) * width;
      finish_stored(block.epilogue, at, stored + stream * width, 0, {0, 1},
                    {column, smaller(width, block.columns - column)});
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
