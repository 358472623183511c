// The tiles that tuning searches among, and their names in tuning files.
//
// A name is `128x64x8/8x4x4`: a group's rows, columns and depth, and then an item's rows, columns
// and vector width. From any tiles, a step doubles or halves one of five things: the items down a
// group, the items across it, its depth, an item's rows, or an item's columns.
#pragma once

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include <weft/backends/gpu/gemm/tiles.hpp>

namespace weft::detail::gpu {

inline std::string name_of(const Tiles& tiles) {
  return join({tiles.rows, "x", tiles.columns, "x", tiles.depth, "/", tiles.item_rows, "x",
               tiles.item_columns, "x", tiles.width});
}

/// Whether the product's code takes them, whatever the device.
inline bool is_in_space(const Tiles& tiles) {
  constexpr Index most_depth = 64;          // It must divide a block of the summation.
  constexpr Index most_accumulators = 128;  // Vectors, if B is in panels, or else elements.
  if (unless_valid(tiles) != nullptr) {
    return false;
  }
  const bool is_staged = tiles.depth > 0;
  const Index accumulators = tiles.item_rows * tiles.item_columns / (is_staged ? 1 : tiles.width);
  const bool has_depth = !is_staged || std::has_single_bit(static_cast<unsigned>(tiles.depth));
  return has_depth && tiles.depth <= most_depth && accumulators <= most_accumulators;
}

inline bool fits(const Tiles& tiles, const DeviceProfile& device, bool is_f64) {
  return tiles.items() <= device.work_group_size &&
         local_bytes(tiles, is_f64) <= device.local_memory_bytes;
}

/// Nothing unless it is the name of some in the space.
inline std::optional<Tiles> tiles_named(const std::string& name) {
  Tiles tiles;
  constexpr const char* form =
      "%4" SCNd64 "x%4" SCNd64 "x%4" SCNd64 "/%4" SCNd64 "x%4" SCNd64 "x%4" SCNd64;
  std::sscanf(name.c_str(), form, &tiles.rows, &tiles.columns, &tiles.depth, &tiles.item_rows,
              &tiles.item_columns, &tiles.width);
  return name_of(tiles) == name && is_in_space(tiles) ? std::optional{tiles} : std::nullopt;
}

/// Those in the space that are one step away.
inline std::vector<Tiles> neighbours_of(const Tiles& from) {
  using Members = std::initializer_list<Index Tiles::*>;
  std::vector<Tiles> found;
  for (const Members together :
       {Members{&Tiles::rows}, Members{&Tiles::columns}, Members{&Tiles::depth},
        Members{&Tiles::rows, &Tiles::item_rows}, Members{&Tiles::columns, &Tiles::item_columns}}) {
    for (const bool grows : {true, false}) {
      Tiles tiles = from;
      for (Index Tiles::*member : together) {
        tiles.*member = grows ? tiles.*member * 2 : tiles.*member / 2;
      }
      if (tiles.depth > 0) {  // Local memory is read four elements at a time, if it can be.
        tiles.width = smaller(tiles.item_columns, 4);
      }
      if (tiles != from && is_in_space(tiles)) {
        found.push_back(tiles);
      }
    }
  }
  return found;
}

}  // namespace weft::detail::gpu
