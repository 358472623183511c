// Plans and runs a matrix product by any Method, so that a kernel is only a tile and its packing.
//
// A is read where it is if the tile can, and otherwise packed strip by strip. B is packed
// beforehand if it is constant, read where it is if packing would not pay, and otherwise packed
// block by block. Each thread packs for itself.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/panels.hpp>
#include <weft/ops/matmul_shape.hpp>
#include <weft/simd/stream_tile.hpp>

namespace weft::detail::WEFT_TARGET {

struct Method {
  /// Which contiguous lines of B the tile can read without packing.
  enum class Reads { neither, rows, columns };

  Tiling tiling;
  Pack pack_a;
  Pack pack_b;
  DType b_type;                    ///< i8 stands for u8 as well.
  DType a_in_place = DType::none;  ///< The type of A whose rows the tile can read without packing.
  Reads b_in_place = Reads::neither;
  Index b_width_in_place = 1;  ///< Rows of B are read in multiples of this.
  Index b_depth_stride = 0;    ///< In a packed panel.

  /// Whether sums are kept in the workspace, for `after` to turn into results.
  bool staged = false;
  void (*after)(const Call& call, const Offsets<5>& start, const Strip& strip) noexcept = nullptr;
  void (*start)() noexcept = nullptr;  ///< These two surround a thread's work on a piece.
  void (*stop)() noexcept = nullptr;
};

constexpr Method with_tile(Method method, MultiplyBlock multiply) {
  method.tiling.multiply = multiply;
  return method;
}

/// The same panels, for one row. Nothing is used twice, so no block of B need stay in a cache.
constexpr Method streaming(Method method, MultiplyBlock multiply) {
  method.tiling.rows = 1;
  method.tiling.piece_columns = 8192;
  method.b_width_in_place = method.tiling.b.width;
  return with_tile(method, multiply);
}

/// A batch that shares b, and whose rows run on from one item to the next, is one taller product.
/// A single column's stride is given as 1, so that it counts as contiguous.
WEFT_COLD inline MatmulShape merged_shape(const Problem& problem) {
  MatmulShape shape{problem};
  Matrix* const matrices[] = {&shape.a, &shape.b, &shape.extras[0], &shape.extras[1], &shape.c};
  const auto items = shape.batch.inner();
  const Index rows = shape.a.rows;
  const bool b_zeros_differ = problem.output(0).dtype() == DType::i32 && items.strides[3] != 0;
  bool merges = items.strides[1] == 0 && !b_zeros_differ;
  for (int i = 0; i < 5; ++i) {
    Matrix& matrix = *matrices[i];
    matrix.column_stride = matrix.columns <= 1 ? 1 : matrix.column_stride;
    merges = merges && (i == 1 || rows == 1 || items.strides[i] == rows * matrix.row_stride);
  }
  for (int i = 0; merges && i < 5; ++i) {
    if (i != 1) {
      matrices[i]->rows *= items.size;
      matrices[i]->row_stride = rows == 1 ? items.strides[i] : matrices[i]->row_stride;
    }
  }
  if (merges) {
    shape.batch.take_inner();
  }
  return shape;
}

inline const char* unless_one_row(const Problem& problem) {
  const bool one = matmul_a(problem).rows == 1 && merged_shape(problem).a.rows == 1;
  return one ? nullptr : "a does not have exactly one row";
}

/// Packing B does not pay for this few rows of A, nor when B's rows lie close together.
inline constexpr Index rows_worth_packing_for = 2 * tile_rows + 1;

WEFT_INLINE bool rows_lie_apart(const Tiling& tiling, const Matrix& b) {
  return magnitude(b.row_stride) * tiling.b.element_bytes > 512;
}

/// A large B that is read in place is read along its rows, as many at once as a processor's
/// prefetcher follows. Twice as many repay finishing a taller tile.
inline constexpr Index bytes_worth_streaming = 256 << 10;

struct MatmulPlan {
  const Method* method;
  MatmulShape shape;
  Product product;
  PackedB packed;
  Block whole;  ///< If one_block, all but the addresses. Otherwise only the epilogue.
  bool one_block = false;
  bool swapped = false;  ///< Whether a and b have changed places, and all is transposed.
  bool a_in_place = false;
  Index b_columns_in_place = 0;
  int addend_operands[2] = {};  ///< Counted as in MatmulShape::batch.

  // A part's workspace: a block of B, then the strips of A, then staged sums.
  Index a_offset = 0;
  Index a_strip_step = 0;  ///< 0 if a strip is used once, so that all can share its place.
  Index sums_offset = 0;
  Index part_bytes = 0;
};

/// One column has too few sums for the dot tile, but makes a good row.
WEFT_INLINE void transpose_product(MatmulShape& shape) {
  const Matrix a = shape.a;
  shape.a = shape.b.transposed();
  shape.b = a.transposed();
  shape.c = shape.c.transposed();
  for (Matrix& extra : shape.extras) {
    extra = extra.transposed();
  }
}

WEFT_INLINE void plan_epilogue(const Problem& problem, MatmulPlan& plan) {
  const MatmulAttributes attributes = matmul_attributes(problem);
  Epilogue& epilogue = plan.whole.epilogue;
  epilogue = epilogue_for(plan.shape.c, attributes.alpha, attributes.activation);
  const double scales[] = {problem.input(2).present() ? attributes.bias_scale : 0,
                           problem.input(3).present() ? 1.0 : 0, attributes.beta};
  for (int i = 0; i < 3 && problem.output(0).dtype() != DType::i32; ++i) {
    if (scales[i] != 0) {
      plan.addend_operands[epilogue.addend_count] = 2 + i;
      add_addend(epilogue, i < 2 ? plan.shape.extras[i] : plan.shape.c, scales[i]);
    }
  }
}

WEFT_INLINE Index columns_in_place(const Method& method, const Matrix& b, Index rows) {
  if (method.b_in_place == Method::Reads::columns) {
    return b.row_stride == 1 ? b.columns : 0;
  }
  const PanelShape& panel = method.tiling.b;
  const bool packing_pays = rows >= rows_worth_packing_for && rows_lie_apart(method.tiling, b);
  if (method.b_in_place == Method::Reads::neither || b.column_stride != 1 || packing_pays) {
    return 0;
  }
  return b.columns % method.b_width_in_place == 0 ? b.columns
                                                  : b.columns / panel.width * panel.width;
}

/// Rows that are a multiple of 4 KiB apart share their cache sets. Copying them pays if they are
/// used for many columns.
WEFT_INLINE bool rows_collide(const Tiling& tiling, const Product& product, const Matrix& a) {
  return a.row_stride * tiling.a.element_bytes % 4096 == 0 && product.rows >= packed_rows &&
         product.columns >= 512;
}

WEFT_INLINE PanelsOfB panels_in_place(const MatmulPlan& plan, const std::byte* first,
                                      Index columns) {
  const Matrix& b = plan.shape.b;
  const PanelShape& panel = plan.method->tiling.b;
  return {first, columns, b.row_stride, panel.width * b.column_stride * panel.element_bytes};
}

WEFT_COLD inline void plan_method(const Method& method, const Problem& problem,
                                  KernelPlan& kernel_plan) {
  const Tiling& tiling = method.tiling;
  MatmulShape shape = merged_shape(problem);
  const bool swapped = method.b_in_place == Method::Reads::columns && shape.b.columns == 1 &&
                       shape.a.column_stride == 1 && !kernel_plan.packed;
  if (swapped) {
    transpose_product(shape);
  }
  const Index in_place = kernel_plan.packed ? 0 : columns_in_place(method, shape.b, shape.c.rows);
  Product product{tiling, shape.batch.count(), shape.c, shape.a.columns, kernel_plan};
  if (in_place > 0 && tiling.b.width > 1 && rows_lie_apart(tiling, shape.b) &&
      shape.b.rows * shape.b.columns * tiling.b.element_bytes > bytes_worth_streaming) {
    product.depth_step =
        smaller(product.depth_step, streamed_rows * (product.rows > short_tile_rows ? 2 : 1));
    product.block_columns = tiling.piece_columns;
  } else if (tiling.rows == 1 && (kernel_plan.packed || in_place == product.columns)) {
    product.block_columns = tiling.piece_columns;
  }
  auto& plan = kernel_plan.emplace<MatmulPlan>(
      &method, shape, product, PackedB{tiling, product.depth, product.columns}, Block{});
  plan.swapped = swapped;
  plan_epilogue(problem, plan);
  plan.a_in_place = problem.input(0).dtype() == method.a_in_place && shape.a.column_stride == 1 &&
                    product.depth % tiling.a.depth_unit == 0 &&
                    !rows_collide(tiling, product, shape.a);
  plan.b_columns_in_place = in_place;

  const Index rows = smaller(product.rows, tiling.piece_rows);
  const Index step = product.depth_step;
  const bool packs_b = !kernel_plan.packed && plan.b_columns_in_place < product.columns;
  if (packs_b) {
    const Index columns = smaller(product.columns - plan.b_columns_in_place, product.block_columns);
    plan.a_offset = round_up(tiling.b.bytes(step, columns), 64);
  }
  plan.sums_offset = plan.a_offset;
  if (!plan.a_in_place) {
    const bool reused =
        product.columns > product.block_columns || (packs_b && plan.b_columns_in_place > 0);
    plan.a_strip_step = reused ? tiling.a.bytes(step) : 0;
    plan.sums_offset += round_up(tiling.a.bytes(step, reused ? rows : 1), 64);
  }
  const Index staged =
      method.staged ? rows * round_up(smaller(product.columns, tiling.piece_columns), 64) : 0;
  plan.part_bytes = plan.sums_offset + staged * tiling.sum_bytes;
  kernel_plan.workspace_bytes = product.most_parts * plan.part_bytes;

  plan.one_block = plan.part_bytes == 0 && product.items == 1 && product.parts() == 1 && !swapped &&
                   product.depth <= step && product.columns <= product.block_columns &&
                   plan.addend_operands[0] <= 2 && plan.addend_operands[1] == 0 &&
                   method.after == nullptr && !matmul_attributes(problem).activation.has_function();
  const PanelsOfB b = kernel_plan.packed
                          ? PanelsOfB{nullptr, 0, method.b_depth_stride, tiling.b.bytes(step)}
                          : panels_in_place(plan, nullptr, 0);
  plan.whole = {product.rows,
                product.columns,
                product.depth,
                shape.a.row_stride,
                b.depth_stride,
                b.panel_bytes,
                0,
                product.is_far,
                plan.whole.epilogue};
}

/// Counted as in MatmulShape::batch.
WEFT_INLINE const Operand& operand(const Call& call, int which) {
  return which == 4 ? call.outputs[0] : call.inputs[which];
}

WEFT_INLINE std::byte* element_at(const Operand& operand, Index offset) {
  return static_cast<std::byte*>(operand.data) + offset * size_of(operand.desc.dtype());
}

WEFT_NOINLINE inline Source block_of(const Operand& operand, Index start, const Matrix& matrix,
                                     Range rows, Range columns) {
  return {element_at(operand, start + matrix.offset(rows.begin, columns.begin)),
          operand.desc.dtype(),
          {rows.size, columns.size, matrix.row_stride, matrix.column_stride}};
}

/// Where an item's result and addends have the element at `row` and `column`.
WEFT_NOINLINE inline Addresses results_of(const Call& call, const Offsets<5>& start, Index row,
                                          Index column) {
  const auto& plan = call.plan.state<MatmulPlan>();
  Addresses at{.c = element_at(call.outputs[0], start[4])};
  for (int n = 0; n < plan.whole.epilogue.addend_count; ++n) {
    at.addends[n] =
        element_at(operand(call, plan.addend_operands[n]), start[plan.addend_operands[n]]);
  }
  return moved(at, plan.whole.epilogue, size_of(call.output(0).dtype()), row, column);
}

WEFT_NOINLINE inline void run_matmul_piece(const Call& call, const Piece& piece) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  const Method& method = *plan.method;
  const Tiling& tiling = method.tiling;
  const Offsets<5> start = plan.shape.batch.at(piece.item);
  const Activation activation = matmul_attributes(call).activation;
  std::byte* const workspace = call.workspace + piece.part * plan.part_bytes;
  const int a_input = plan.swapped ? 1 : 0;
  const int b_input = 1 - a_input;

  const auto a_source = [&](Range rows, Range depth, Range columns) {
    if (!plan.a_in_place || method.after != nullptr || activation.has_function()) {
      rows.size = smaller(rows.size, tiling.a.width);
    }
    const Source from = block_of(call.inputs[a_input], start[a_input], plan.shape.a, rows, depth);
    if (plan.a_in_place) {
      return RowsOfA{from.data, rows.size, from.matrix.row_stride};
    }
    const Index strip = (rows.begin - piece.rows.begin) / tiling.a.width;
    std::byte* to = workspace + plan.a_offset + strip * plan.a_strip_step;
    if (columns.begin == piece.columns.begin) {
      method.pack_a(from, to, 0);
    }
    return RowsOfA{to, rows.size, round_up(depth.size, tiling.a.depth_unit)};
  };
  const auto b_source = [&](Range depth, Range columns) {
    if (call.packed != nullptr) {
      return plan.packed.panels(call.packed, piece, depth, columns, method.b_depth_stride);
    }
    const Source from =
        block_of(call.inputs[b_input], start[b_input], plan.shape.b, depth, columns);
    if (columns.begin < plan.b_columns_in_place) {
      PanelsOfB panels =
          panels_in_place(plan, static_cast<const std::byte*>(from.data),
                          smaller(columns.size, plan.b_columns_in_place - columns.begin));
      if (from.matrix.row_stride == columns.size) {  // Then the next block follows this one.
        panels.next_bytes = depth.size * columns.size * tiling.b.element_bytes;
        panels.next = panels.data + panels.next_bytes;
      }
      return panels;
    }
    const Index panel_bytes = tiling.b.bytes(depth.size);
    method.pack_b(from, workspace, panel_bytes);
    return PanelsOfB{workspace, columns.size, method.b_depth_stride, panel_bytes};
  };
  const auto after = [&](const Strip& strip) {
    if (method.after != nullptr) {
      method.after(call, start, strip);
    } else if (strip.complete && activation.has_function()) {
      call_activation(activation, strip);
    }
  };

  const Epilogue staging{
      .row_stride = round_up(piece.columns.size, 64), .column_stride = 1, .contiguous = true};
  const Addresses origin = method.staged
                               ? Addresses{.c = workspace + plan.sums_offset}
                               : results_of(call, start, piece.rows.begin, piece.columns.begin);
  if (method.start != nullptr) {
    method.start();
  }
  multiply_piece(plan.product, piece, method.staged ? staging : plan.whole.epilogue, origin,
                 a_source, b_source, after);
  if (method.stop != nullptr) {
    method.stop();
  }
}

WEFT_NOINLINE inline void run_matmul_pieces(const Call& call) noexcept {
  for_each_piece(call, call.plan.state<MatmulPlan>().product,
                 [&](const Piece& piece) { run_matmul_piece(call, piece); });
}

inline RunStatus run_method(const Call& call) noexcept {
  const auto& plan = call.plan.state<MatmulPlan>();
  if (!plan.one_block) [[unlikely]] {
    run_matmul_pieces(call);
    return {};
  }
  const void* b = call.packed != nullptr ? call.packed : call.inputs[1].data;
  plan.method->tiling.multiply(plan.whole, {.a = call.inputs[0].data,
                                            .b = static_cast<const std::byte*>(b),
                                            .c = call.outputs[0].data,
                                            .addends = {call.inputs[2].data}});
  return {};
}

/// A batch of different matrices is left as it is, and so are columns that the tile reads anyway.
WEFT_COLD inline std::size_t packed_b_bytes(const Method& method, const Problem& problem) {
  const Matrix b = matmul_b(problem);
  const bool ready = method.b_in_place == Method::Reads::columns && b.row_stride == 1;
  const DType type = problem.input(1).dtype();
  const bool other_type =
      method.b_type != (type == DType::u8 && problem.attribute_data == nullptr ? DType::i8 : type);
  return ready || other_type || problem.input(1).count() != b.rows * b.columns
             ? 0
             : PackedB{method.tiling, b.rows, b.columns}.bytes();
}

WEFT_COLD inline void pack_whole_b(const Method& method, const Problem& problem, void* to) {
  const Matrix b = matmul_b(problem);
  const PackedB packed{method.tiling, b.rows, b.columns};
  for (Index k = 0; k < b.rows; k += packed.step) {
    const Range block = packed.block_at(k);
    method.pack_b(block_of(problem.inputs[1], 0, b, block, {0, b.columns}),
                  static_cast<std::byte*>(to) + packed.offset(k, 0),
                  packed.panel.bytes(block.size));
  }
}

/// For panels that hold B's own elements, `group` of the depth together for each column. Bytes were
/// made signed by flipping their top bit.
WEFT_COLD inline void unpack_whole_b(const Method& method, const Problem& problem, const void* from,
                                     void* plain) {
  const Matrix b = matmul_b(problem);
  const PackedB packed{method.tiling, b.rows, b.columns};
  const auto [width, bytes, unit, header] = packed.panel;
  const Index group = method.b_depth_stride / width;
  const std::byte flip{static_cast<std::uint8_t>(problem.input(1).dtype() == DType::u8 ? 0x80 : 0)};
  for (Index k = 0; k < b.rows; ++k) {
    const Index within = k % packed.step;
    for (Index first = 0; first < b.columns; first += width) {
      const std::byte* in = static_cast<const std::byte*>(from) + packed.offset(k - within, first) +
                            header + (within / group * group * width + within % group) * bytes;
      for (Index column = 0; column < smaller(width, b.columns - first); ++column) {
        std::byte* out = static_cast<std::byte*>(plain) + b.offset(k, first + column) * bytes;
        for (Index byte = 0; byte < bytes; ++byte) {
          out[byte] = in[column * group * bytes + byte] ^ flip;
        }
      }
    }
  }
}

/// Methods whose panels are the same share the Packing of one of them.
template <const Method& method, bool reversible = true>
inline constexpr Packing packing_of{
    .input = 1,
    .bytes = [](const Problem& problem) { return packed_b_bytes(method, problem); },
    .pack = [](const Problem& problem, void* to) { pack_whole_b(method, problem, to); },
    .unpack = reversible ? +[](const Problem& problem, const void* from,
                               void* plain) { unpack_whole_b(method, problem, from, plain); }
                         : nullptr};

template <const Method& method>
constexpr Kernel method_kernel(const KernelName& name, Kernel kernel) {
  kernel.plan = [](const Problem& problem, KernelPlan& plan) {
    plan_method(method, problem, plan);
  };
  kernel.run = run_method;
  return cpu_kernel(name, kernel);
}

}  // namespace weft::detail::WEFT_TARGET
