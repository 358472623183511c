// How a matrix product is divided among work-groups and their items, and which way suits a device.
#pragma once

#include <bit>

#include <weft/backends/gpu/device_profile.hpp>
#include <weft/core/error.hpp>
#include <weft/core/integer.hpp>

namespace weft::gpu {

/// How a product is divided. A work-group has (rows / item_rows) x (columns / item_columns) items.
struct Tiles {
  Index rows = 64;  ///< A work-group's part of the result.
  Index columns = 64;
  Index depth = 16;     ///< Staged in local memory at a time. With 0, nothing is.
  Index item_rows = 4;  ///< A work-item's part, which it keeps in registers.
  Index item_columns = 4;
  Index width = 4;  ///< Of its vectors: 1, 2, 4, 8 or 16.

  [[nodiscard]] constexpr Index items() const {
    return rows / item_rows * (columns / item_columns);
  }
  bool operator==(const Tiles&) const = default;
};

}  // namespace weft::gpu

namespace weft::detail::gpu {

using weft::gpu::DeviceProfile;
using weft::gpu::Tiles;

// Each is {rows, columns, depth, item_rows, item_columns, width}, and has 256 work-items. They are
// where tuning starts from, and none has been timed on a GPU.
inline constexpr Tiles naive_tiles{4, 64, 0, 1, 1, 1};
inline constexpr Tiles local_tiles{16, 16, 16, 1, 1, 1};
inline constexpr Tiles small_tiles{64, 64, 16, 4, 4, 4};
inline constexpr Tiles wide_tiles{64, 128, 8, 4, 8, 4};
inline constexpr Tiles large_tiles{128, 128, 8, 8, 8, 4};

/// `batch` products, each of a rows x depth matrix and a depth x columns one.
struct ProductSize {
  Index batch;
  Index rows;
  Index columns;
  Index depth;

  [[nodiscard]] Index groups(const Tiles& tiles) const {
    return checked_product(batch, divide_up(rows, tiles.rows) * divide_up(columns, tiles.columns));
  }
};

/// For a device that is a CPU. As in the CPU back end's micro-kernel, an item's accumulators fill
/// the vector registers: 6 x 4 vectors where there are 32 registers (AVX-512), and else 6 x 2.
inline Tiles vector_tiles(const DeviceProfile& device, bool is_f64) {
  Index floats = 4;
  while (floats < 16 && 2 * floats <= device.vector_width) {
    floats *= 2;
  }
  const Index width = is_f64 ? floats / 2 : floats;
  const Index columns = width * (floats == 16 ? 4 : 2);
  return {.rows = 96,
          .columns = columns,
          .depth = 0,
          .item_rows = 6,
          .item_columns = columns,
          .width = width};
}

/// Local memory holds two tiles of each factor, whose rows are padded by 4 elements.
inline Index local_bytes(const Tiles& tiles, bool is_f64) {
  const Index elements = tiles.depth * ((tiles.rows + 4) + (tiles.columns + 4));
  return 2 * elements * (is_f64 ? 8 : 4);
}

/// The largest tiles that waste little at the edges and leave few compute units idle.
inline Tiles best_tiles(const ProductSize& size, const DeviceProfile& device, bool is_f64) {
  if (size.rows < 4) {  // Close to a GEMV, which has nothing to reuse.
    return naive_tiles;
  }
  if (!device.is_gpu) {
    return vector_tiles(device, is_f64);
  }
  const auto fills_three_quarters = [](Index length, Index tile) {
    return 4 * length >= 3 * round_up(length, tile);
  };
  for (const Tiles& tiles : {large_tiles, wide_tiles, small_tiles}) {
    const bool wastes_little = fills_three_quarters(size.rows, tiles.rows) &&
                               fills_three_quarters(size.columns, tiles.columns);
    const bool fits = local_bytes(tiles, is_f64) <= device.local_memory_bytes;
    // The groups must occupy 3/4 of the compute units. For the small tiles 3/32 will do, since
    // all that comes after them keeps a single result in each work-item.
    const Index denominator = tiles == small_tiles ? 32 : 4;
    if (wastes_little && fits && denominator * size.groups(tiles) >= 3 * device.compute_units) {
      return tiles;
    }
  }
  const bool small_tiles_fill_the_device =
      smaller(size.rows, size.columns) > 32 && size.groups(small_tiles) >= device.compute_units;
  return small_tiles_fill_the_device ? small_tiles : local_tiles;
}

/// With a smaller part for each group, until that has no more than `most_items`, or cannot shrink.
inline Tiles shrunk(Tiles tiles, Index most_items) {
  while (tiles.items() > most_items) {
    const bool is_tall = tiles.rows / tiles.item_rows > tiles.columns / tiles.item_columns;
    Index& side = is_tall ? tiles.rows : tiles.columns;
    if (side % (2 * larger(is_tall ? tiles.item_rows : tiles.item_columns, 4)) != 0) {
      break;
    }
    side /= 2;
  }
  return tiles;
}

/// Null, or the rule that they break.
inline const char* unless_valid(const Tiles& tiles) {
  const auto is_within = [](Index value, Index most) { return value >= 1 && value <= most; };
  if (!is_within(tiles.rows, 1024) || !is_within(tiles.columns, 1024) ||
      !is_within(tiles.item_rows, 16) || !is_within(tiles.item_columns, 64) ||
      !is_within(tiles.depth + 1, 257)) {
    return "a group has 1 to 1024 rows and columns and a depth of 0 to 256, and an item 1 to 16 "
           "rows and 1 to 64 columns";
  }
  if (!is_within(tiles.width, 16) || !std::has_single_bit(static_cast<unsigned>(tiles.width)) ||
      tiles.item_columns % tiles.width != 0) {
    return "width must be 1, 2, 4, 8 or 16, and divide item_columns";
  }
  if (tiles.rows % tiles.item_rows != 0 || tiles.columns % tiles.item_columns != 0) {
    return "an item's rows and columns must divide a group's";
  }
  if (tiles.depth > 0 && (tiles.depth % 4 != 0 || tiles.rows % 4 != 0 || tiles.columns % 4 != 0)) {
    return "with local memory, the rows, the columns and the depth must be multiples of 4";
  }
  return nullptr;
}

}  // namespace weft::detail::gpu
