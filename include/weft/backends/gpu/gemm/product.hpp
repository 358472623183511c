// The tiled matrix product C = A B (GEMM), written once for matmul and for convolution.
//
// A work-group computes one tile of C, and each of its work-items keeps a small block of that tile
// in accumulators. The group walks along the depth, and stages a tile of A and one of B in local
// memory each time, so that an element fetched from global memory is used by many items.
//
//                         B_TILE
//                       +--------+
//            TILE_DEPTH |   B    |
//                       +--------+
//           TILE_DEPTH
//          +----------+ +--------+
//   A_TILE |    A     | | .. C   |    .. is one item's ITEM_ROWS x ITEM_COLUMNS accumulators
//          +----------+ +--------+
//
// The product does not know where its factors come from or where its results go. Its user supplies
//
//   Real A_AT(OPERANDS, Index batch, Index row, Index k)
//   Real B_AT(OPERANDS, Index batch, Index column, Index k)
//   void epilogue(OPERANDS, Index batch, Index row, Index column, Real sum)
//
// For a factor in memory, add_factor() writes A_AT or B_AT. Code that serves both factors calls a
// row of A or a column of B a line.
#pragma once

#include <optional>
#include <string>

#include <weft/backends/gpu/gemm/tiles.hpp>
#include <weft/backends/gpu/recipe.hpp>

namespace weft::detail::gpu {

/// Blocked summation, which keeps the rounding error of a long sum small.
struct Summation {
  Index block = 512;  ///< At this depth the accumulators are added to totals, and cleared.
  /// The totals take as many registers again, so staged tiles have them only past this depth.
  Index staged_beyond = 8192;
};

/// Makes `factor`, A or B, read one of the program's operands. The loops give its offsets.
inline void add_factor(ProgramBuilder& program, const std::string& factor,
                       const std::string& operand, const Loop<1>& batch, const Loop<1>& lines,
                       const Loop<1>& depth) {
  const bool along_depth = lines.inner().strides[0] != 1;
  const Loop<1>& along = along_depth ? depth : lines;
  const bool quads_are_contiguous =
      along.inner().strides[0] == 1 && (along.rank() == 1 || along.inner().size % 4 == 0);
  program.loop(factor + "_BATCH", batch);
  program.loop(factor + "_LINE", lines);
  program.loop(factor + "_DEPTH", depth);
  program.number(factor + "_ALONG_DEPTH", along_depth);
  program.number(factor + "_IN_FOURS", quads_are_contiguous);
  const std::string offset =
      join({"(", factor, "_BATCH(batch) + ", factor, "_LINE(line) + ", factor, "_DEPTH(k))"});
  program.define(factor + "_AT(given, batch, line, k)", {operand, offset});
  program.define(factor + "_FOUR_AT(batch, line, k)",
                 {"JOIN(convert_, Real4)(", operand, "_FOUR", offset, ")"});
}

/// The same for a factor whose A_AT or B_AT is code of its own.
inline void add_computed_factor(ProgramBuilder& program, const std::string& factor,
                                bool along_depth) {
  program.number(factor + "_ALONG_DEPTH", along_depth);
  program.define(factor + "_IN_FOURS", {"0"});
  program.define(factor + "_FOUR_AT(batch, line, k)", {"0"});
}

/// A loop of one axis.
inline Loop<1> strided(Index size, Index stride) {
  Loop<1> loop;
  loop.add(size, {stride});
  return loop;
}

/// Fetches a group's tile of factor $ from global memory into registers. The tile is dealt out to
/// the work-items in quads: four neighbouring elements, along the depth if $_ALONG_DEPTH and else
/// across the lines. A quad that is contiguous in memory is one vector load. Past the edges are 0s.
inline constexpr std::string_view fetch_code = R"(
#define $_QUADS ($_TILE * TILE_DEPTH / 4)
#define $_QUADS_PER_ITEM DIVIDE_UP($_QUADS, GROUP_ITEMS)

// The line and the depth of a quad's i-th element, within the tile.
INLINE int2 $_IN_TILE(OPERANDS, int quad, int i) {
  return $_ALONG_DEPTH ? (int2)(quad / (TILE_DEPTH / 4), quad % (TILE_DEPTH / 4) * 4 + i)
                       : (int2)(quad % ($_TILE / 4) * 4 + i, quad / ($_TILE / 4));
}

INLINE void $_FETCH(OPERANDS, Index batch, Index first_line, Index first_k, Real quads[][4]) {
#define LINE_OF(i) (first_line + $_IN_TILE(GIVEN, quad, i).x)
#define K_OF(i) (first_k + $_IN_TILE(GIVEN, quad, i).y)
#define IS_INSIDE(i) \
  (($_LINES % $_TILE == 0 || LINE_OF(i) < $_LINES) && (DEPTH % TILE_DEPTH == 0 || K_OF(i) < DEPTH))
  FOR_QUADS($) {
    if ($_IN_FOURS && IS_INSIDE(3)) {
      const Real4 four = $_FOUR_AT(batch, LINE_OF(0), K_OF(0));
      quads[nth][0] = four.x;
      quads[nth][1] = four.y;
      quads[nth][2] = four.z;
      quads[nth][3] = four.w;
    } else {
      // If this stayed a loop, PoCL would assume that every item runs it, and send them all here.
      ALWAYS_UNROLL for (int i = 0; i < 4; ++i) {
        quads[nth][i] = IS_INSIDE(i) ? $_AT(GIVEN, batch, LINE_OF(i), K_OF(i)) : 0;
      }
    }
  }
#undef LINE_OF
#undef K_OF
#undef IS_INSIDE
}
)";

/// What the kernels below and the tensor cores' have in common.
inline constexpr std::string_view tile_code = R"(
// Visits the quads that this item fetches: `quad` counts through the tile, and `nth` through its own.
#define FOR_QUADS(X) \
  UNROLL for (int nth = 0, quad = ITEM_IN_GROUP; nth < X##_QUADS_PER_ITEM; ++nth, quad += GROUP_ITEMS) \
    if (X##_QUADS % GROUP_ITEMS == 0 || quad < X##_QUADS)

// Declares where this group's tile of C is.
#define FIND_TILE \
  const Index down = DIVIDE_UP(A_LINES, A_TILE), across = DIVIDE_UP(B_LINES, B_TILE); \
  const Index first_row = GROUP % down * A_TILE, first_column = GROUP / down % across * B_TILE; \
  const Index batch = GROUP / down / across;

// Skips results past the edges. Where the tiles divide the sizes, that test is compiled away.
#define STORE_RESULT(row, column, sum) \
  if ((A_LINES % A_TILE == 0 || (row) < A_LINES) && (B_LINES % B_TILE == 0 || (column) < B_LINES)) \
    epilogue(GIVEN, batch, row, column, sum)

// The blocked summation of a long product.
#define FLUSH_ACCUMULATORS(count, accumulators, totals) \
  if (IS_LONG && (first_k / TILE_DEPTH + 1) % (SUM_DEPTH / TILE_DEPTH) == 0) { \
    UNROLL for (int n = 0; n < count; ++n) { \
      totals[n] += ((Real*)accumulators)[n]; \
      ((Real*)accumulators)[n] = 0; \
    } \
  }

#define FETCH_BOTH(k) \
  A_FETCH(GIVEN, batch, first_row, k, next_a), B_FETCH(GIVEN, batch, first_column, k, next_b)
)";

/// The product through local memory, with double buffering: the next tiles are fetched into
/// registers while these are multiplied, and go to the other buffer, so one barrier is enough.
///
/// An item's rows and columns are not adjacent. They come WIDTH at a time, spread over the tile, so
/// that neighbouring items read neighbouring banks of local memory.
inline constexpr std::string_view staged_code = R"(
#define ITEMS_ACROSS (B_TILE / ITEM_COLUMNS)
#define ROW_WIDTH (ITEM_ROWS % WIDTH == 0 ? WIDTH : 1)

// Where an item's i-th row and its j-th column are in the tile.
#define ROW(i) (((i) / ROW_WIDTH * (A_TILE / ITEM_ROWS) + ITEM_IN_GROUP / ITEMS_ACROSS) * ROW_WIDTH + (i) % ROW_WIDTH)
#define COLUMN(j) (((j) / WIDTH * ITEMS_ACROSS + ITEM_IN_GROUP % ITEMS_ACROSS) * WIDTH + (j) % WIDTH)

// Moves the fetched quads to local memory.
#define STAGE(X, tile, quads) \
  FOR_QUADS(X) UNROLL for (int i = 0; i < 4; ++i) { \
    const int2 at = X##_IN_TILE(GIVEN, quad, i); \
    tile[buffer][at.y][at.x] = quads[nth][i]; \
  }

KERNEL(multiply, GROUP_ITEMS) {
  __local Real a[2][TILE_DEPTH][A_TILE + 4] __attribute__((aligned(16)));
  __local Real b[2][TILE_DEPTH][B_TILE + 4] __attribute__((aligned(16)));
  FIND_TILE
  Real accumulators[ITEM_ROWS][ITEM_COLUMNS] = {{0}};
  Real next_a[A_QUADS_PER_ITEM][4], next_b[B_QUADS_PER_ITEM][4];
  Real totals[ITEM_ROWS * ITEM_COLUMNS] = {0};
  if (DEPTH > 0) {
    FETCH_BOTH(0);
  }
  for (Index first_k = 0, buffer = 0; first_k < DEPTH; first_k += TILE_DEPTH, buffer ^= 1) {
    STAGE(A, a, next_a)
    STAGE(B, b, next_b)
    BARRIER;
    if (first_k + TILE_DEPTH < DEPTH) {
      FETCH_BOTH(first_k + TILE_DEPTH);
    }
    // The micro-kernel: an outer product for each k.
    UNROLL for (int k = 0; k < TILE_DEPTH; ++k) {
      UNROLL for (int i = 0; i < ITEM_ROWS; ++i) {
        UNROLL for (int j = 0; j < ITEM_COLUMNS; ++j) {
          accumulators[i][j] = fma(a[buffer][k][ROW(i)], b[buffer][k][COLUMN(j)], accumulators[i][j]);
        }
      }
    }
    FLUSH_ACCUMULATORS(ITEM_ROWS * ITEM_COLUMNS, accumulators, totals)
  }
  UNROLL for (int n = 0; n < ITEM_ROWS * ITEM_COLUMNS; ++n) {
    const int i = n / ITEM_COLUMNS, j = n % ITEM_COLUMNS;
    STORE_RESULT(first_row + ROW(i), first_column + COLUMN(j),
                 IS_LONG ? totals[n] + accumulators[i][j] : accumulators[i][j]);
  }
}
)";

/// The product without local memory, for a GEMV or for a device that is a CPU. With vectors, a
/// first launch packs B into panels of ITEM_COLUMNS columns, which the micro-kernel then reads in
/// order. An item at an edge repeats the last row or column, and drops those results.
inline constexpr std::string_view unstaged_code = R"(
#define ITEMS_ACROSS (B_TILE / ITEM_COLUMNS)
#define VECTORS (ITEM_COLUMNS / WIDTH)
#define PANELS_ACROSS DIVIDE_UP(B_LINES, ITEM_COLUMNS)
#define PANEL_AT(column, k) (((batch * PANELS_ACROSS + (column) / ITEM_COLUMNS) * DEPTH + (k)) * ITEM_COLUMNS)
#if WIDTH == 1
#define Vector Real
#define LOAD_B(v) B_AT(GIVEN, batch, min(column + v, B_LINES - 1), k)
#else
#define Vector JOIN(Real, WIDTH)
#define LOAD_B(v) ((__global const Vector*)PANELS_ADDRESS(PANEL_AT(column, k)))[v]

KERNEL(pack, GROUP_SIZE) {
  const Index k = ITEM % max(DEPTH, (Index)1), panel = ITEM / max(DEPTH, (Index)1);
  const Index batch = panel / PANELS_ACROSS, column = panel % PANELS_ACROSS * ITEM_COLUMNS;
  if (batch >= BATCH) {
    return;
  }
  if (B_IN_FOURS && !B_ALONG_DEPTH && ITEM_COLUMNS % 4 == 0 && column + ITEM_COLUMNS <= B_LINES) {
    for (int j = 0; j < ITEM_COLUMNS; j += 4) {
      const Real4 four = B_FOUR_AT(batch, column + j, k);
      SET_PANELS_FOUR(PANEL_AT(column, k) + j, four);
    }
    return;
  }
  for (int j = 0; j < ITEM_COLUMNS; ++j) {
    SET_PANELS(PANEL_AT(column, k) + j, column + j < B_LINES ? B_AT(GIVEN, batch, column + j, k) : 0);
  }
}
#endif

KERNEL(multiply, GROUP_ITEMS) {
  FIND_TILE
  const Index row = first_row + ITEM_IN_GROUP / ITEMS_ACROSS * ITEM_ROWS;
  const Index column = first_column + ITEM_IN_GROUP % ITEMS_ACROSS * ITEM_COLUMNS;
  if (row >= A_LINES || column >= B_LINES) {
    return;
  }
  union {
    Vector vectors[ITEM_ROWS][VECTORS];
    Real each[ITEM_ROWS][ITEM_COLUMNS];
  } totals = {{{0}}};
  for (Index first = 0; first < DEPTH; first += SUM_DEPTH) {
    Vector accumulators[ITEM_ROWS][VECTORS] = {{0}};
    for (Index k = first; k < min(first + SUM_DEPTH, DEPTH); ++k) {
      ALWAYS_UNROLL for (int i = 0; i < ITEM_ROWS; ++i) {
        const Vector a = (Real)A_AT(GIVEN, batch, min(row + i, A_LINES - 1), k);
        ALWAYS_UNROLL for (int v = 0; v < VECTORS; ++v) {
          const Vector b = LOAD_B(v);
          accumulators[i][v] = fma(a, b, accumulators[i][v]);
        }
      }
    }
    ALWAYS_UNROLL for (int n = 0; n < ITEM_ROWS * VECTORS; ++n) {
      totals.vectors[n / VECTORS][n % VECTORS] += accumulators[n / VECTORS][n % VECTORS];
    }
  }
  for (int i = 0; i < min((Index)ITEM_ROWS, A_LINES - row); ++i) {
    for (int j = 0; j < min((Index)ITEM_COLUMNS, B_LINES - column); ++j) {
      epilogue(GIVEN, batch, row + i, column + j, totals.each[i][j]);
    }
  }
}
)";

/// What every kind of tile needs. With a depth, the code has A_FETCH and B_FETCH.
inline void add_tile_sizes(ProgramBuilder& program, const ProductSize& size, const Tiles& tiles,
                           const Summation& summation = {}) {
  program.number("BATCH", size.batch);
  program.number("A_LINES", size.rows);
  program.number("B_LINES", size.columns);
  program.number("DEPTH", size.depth);
  program.define("SUM_DEPTH", {summation.block});
  program.define("IS_LONG", {size.depth > summation.staged_beyond});
  program.define("Real4", {"JOIN(Real, 4)"});
  program.define("A_TILE", {tiles.rows});
  program.define("B_TILE", {tiles.columns});
  program.define("TILE_DEPTH", {tiles.depth});
  program.define("GROUP_ITEMS", {tiles.items()});
  program.add(tile_code);
  if (tiles.depth > 0) {
    program.add(fetch_code, "A");
    program.add(fetch_code, "B");
  }
}

/// Adds the kernels and their launches. The program must have the factors and the epilogue.
/// `b_input` is the input that B is, if it is one.
inline void add_product(ProgramBuilder& program, const ProductSize& size, const Tiles& usual,
                        const Summation& summation = {}, std::optional<std::size_t> b_input = {}) {
  const Tiles tiles = shrunk(program.tiles(usual), program.device().work_group_size);
  add_tile_sizes(program, size, tiles, summation);
  program.define("ITEM_ROWS", {tiles.item_rows});
  program.define("ITEM_COLUMNS", {tiles.item_columns});
  program.define("WIDTH", {tiles.width});
  program.add(tiles.depth > 0 ? staged_code : unstaged_code);
  if (tiles.depth == 0 && tiles.width > 1) {
    const Index across = divide_up(size.columns, tiles.item_columns);
    const TensorDesc panels{has_f64(program.problem()) ? DType::f64 : DType::f32,
                            {size.batch, across, size.depth, tiles.item_columns}};
    const Index lines = size.batch * across * size.depth;
    if (b_input && size.batch == 1) {  // Or else the panels follow how A is broadcast too.
      program.packed("PANELS", *b_input, panels, "pack", lines);
    } else {
      program.scratch("PANELS", panels.dtype(), panels.shape());
      program.launch("pack", lines, program.group_size());
    }
  }
  program.launch("multiply", size.groups(tiles) * tiles.items(), tiles.items());
}

inline void add_best_product(ProgramBuilder& program, const ProductSize& size,
                             const Summation& summation = {}) {
  add_product(program, size, best_tiles(size, program.device(), false), summation);
}

}  // namespace weft::detail::gpu
