// A few LineTiles that go through each pass of a softmax or a norm before any starts the next.
//
// A pass ends in a long chain of dependent steps: combining the lanes, and then perhaps a division
// and a square root. The next pass over the same tile has to wait for it, and on short lines that
// wait is longer than the pass. Another tile's pass need not wait:
//
//   PerTile<Tile> sums;
//   for (const Tile& tile : batch) { ... sums.set(tile, tile.total(sum)); }
//   for (const Tile& tile : batch) { ... tile.broadcast(sums[tile]) ... }
#pragma once

#include <weft/backends/cpu/norm/line_tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// `count` tiles that follow each other, at least one.
template <class Tile>
struct TileBatch {
  /// Columns have no lanes to combine, and the tiles of leftover lines are too few to matter.
  static constexpr int most_tiles = Tile::has_columns || Tile::is_leftover ? 1 : 8;

  Tile first;
  int count;

  struct Iterator {
    Tile tile;

    WEFT_INLINE const Tile& operator*() const { return tile; }
    WEFT_INLINE bool operator!=(int end) const { return tile.place < end; }
    WEFT_INLINE void operator++() {
      tile.first_line += Tile::most_lines;
      ++tile.place;
    }
  };

  [[nodiscard]] WEFT_INLINE Iterator begin() const { return {first}; }
  [[nodiscard]] WEFT_INLINE int end() const { return most_tiles == 1 ? 1 : count; }
};

/// What a pass leaves for each tile of a batch. It starts uninitialised. It moves one vector at a
/// time, because GCC 12 copies a struct 16 bytes at a time, and loading a vector then stalls.
template <class Tile, class V = typename Tile::PerLine>
class PerTile {
 public:
  WEFT_INLINE V operator[](const Tile& tile) const {
    return V::from([&](int v) { return load(of_[tile.place][v]); });
  }

  WEFT_INLINE void set(const Tile& tile, const V& value) {
    WEFT_UNROLL
    for (int v = 0; v < vectors; ++v) {
      store(of_[tile.place][v], value[v]);
    }
  }

 private:
  static constexpr int vectors = sizeof(V) / sizeof(Vec);
  alignas(Vec) float of_[TileBatch<Tile>::most_tiles][vectors][lanes];
};

}  // namespace weft::detail::WEFT_TARGET
