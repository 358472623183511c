// FP32 convolution as an implicit matrix product, one for each image and group. The matrix of input
// patches is never whole in memory: each thread gathers the block that it is about to use.
//
//   channels first:  y[output, pixel] = w[output, tap] patches[tap, pixel]     patches are B
//   channels last:   y[pixel, output] = patches[pixel, tap] w[tap, output]     patches are A
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/panels.hpp>
#include <weft/ops/conv.hpp>

namespace weft::detail::WEFT_TARGET {

/// Patches gathered at a time as rows of A: few enough to be still in L1 when they are used.
inline constexpr Index gathered_rows = 2 * tile_rows;

inline constexpr const Tiling& conv_tiling = vector_tiling<Reals<float>>;
inline constexpr Index conv_columns = tile_columns<float>;

struct ConvPlan {
  ConvShape shape;
  Product product;
  Epilogue epilogue;
  Index workspace_floats;  ///< For each part.
};

/// A gathered row of B is a cache line longer than it need be, or its rows would share cache sets.
WEFT_INLINE Index gathered_row_stride(const Product& product) {
  return product.block_columns + 16;
}

/// Copies `count` floats that are `stride` apart.
WEFT_INLINE void copy_strided(const float* from, Index stride, Index count, float* to) {
  if (stride != 1) {
    for (Index i = 0; i < count; ++i) {
      to[i] = from[i * stride];
    }
  } else if (count >= lanes) {
    for (Index i = 0; i < count - lanes; i += lanes) {
      store(to + i, load(from + i));
    }
    store(to + count - lanes, load(from + count - lanes));
  } else if (count > 0) {
    store_first(to, load_first(from, static_cast<int>(count)), static_cast<int>(count));
  }
}

/// Two axes read as one. Its size is -1 if their elements are not evenly spaced.
WEFT_INLINE Extent joined(Extent outer, Extent inner) {
  if (outer.size <= 1 || inner.size <= 1) {
    return {outer.size * inner.size, inner.size <= 1 ? outer.stride : inner.stride};
  }
  return {outer.stride == inner.stride * inner.size ? outer.size * inner.size : -1, inner.stride};
}

WEFT_INLINE Extent output_pixels(const ConvShape& shape) {
  return joined(shape.y.row, shape.y.column);
}

/// The taps of one filter, ordered by channel, row and column.
WEFT_INLINE Extent filter_taps(const ConvShape& shape) {
  const Extent window = joined(shape.w.row, shape.w.column);
  return window.size < 0 ? window : joined(shape.w.channel, window);
}

WEFT_INLINE Index filter_size(const Image& w) {
  return w.channel.size * w.row.size * w.column.size;
}

/// Where one image's group starts in each operand.
struct ConvItem {
  Index group;
  const float* x;
  const float* bias;
  float* y;

  WEFT_INLINE ConvItem(const Call& call, const ConvShape& shape, Index item)
      : group{item % shape.groups},
        x{call.input_data<float>(0) +
          shape.x.offset(item / shape.groups, group * shape.w.channel.size, 0, 0)},
        bias{call.input_data<float>(2) + group * shape.group_outputs * shape.bias_stride},
        y{call.output_data<float>(0) +
          shape.y.offset(item / shape.groups, group * shape.group_outputs, 0, 0)} {}
};

/// Computes a piece of an item from these sources, with its bias and activation.
template <class ASource, class BSource>
WEFT_INLINE void convolve_piece(const Call& call, const Piece& piece, const ConvItem& item,
                                const ASource& a_source, const BSource& b_source) {
  const auto& plan = call.plan.state<ConvPlan>();
  const Activation& activation = call.attributes<ConvAttributes>().activation;
  const Addresses origin = moved({.c = item.y, .addends = {item.bias}}, plan.epilogue,
                                 sizeof(float), piece.rows.begin, piece.columns.begin);
  multiply_piece(plan.product, piece, plan.epilogue, origin, a_source, b_source,
                 [&](const Strip& strip) {
                   if (strip.complete && activation.has_function()) {
                     call_activation(activation, strip);
                   }
                 });
}

template <bool channels_last>
void plan_conv(const Problem& problem, KernelPlan& kernel_plan) {
  const ConvShape shape{problem};
  const Index depth = filter_size(shape.w);
  const Extent pixels = output_pixels(shape);
  const Matrix c{shape.group_outputs, pixels.size, shape.y.channel.stride, pixels.stride};
  const Matrix bias{c.rows, c.columns, shape.bias_stride, 0};
  const Matrix result = channels_last ? c.transposed() : c;
  const Product product{conv_tiling, shape.y.batch.size * shape.groups, result, depth, kernel_plan};
  Epilogue epilogue = epilogue_for(result, 1, problem.attributes<ConvAttributes>().activation);
  if (problem.input(2).present()) {
    add_addend(epilogue, channels_last ? bias.transposed() : bias, 1);
  }

  Index floats = product.depth_step * gathered_row_stride(product);
  if (channels_last) {
    const Index columns = round_up(smaller(product.block_columns, result.columns), conv_columns);
    floats =
        round_up(product.depth_step, 16) * (gathered_rows + (kernel_plan.packed ? 0 : columns));
  }
  kernel_plan.emplace<ConvPlan>(shape, product, epilogue, floats);
  kernel_plan.workspace_bytes = product.most_parts * floats * sizeof(float);
}

// Channels first. Taps are ordered by channel, row and column, as the weights are stored.

/// One tap's row of the patch matrix, for a range of output pixels.
WEFT_INLINE void gather_tap(const ConvShape& shape, const float* plane, Index tap_row,
                            Index tap_column, Range pixels, float* to) {
  const Index width = shape.y.column.size;
  const Index stride = shape.columns.stride;
  // The output columns [inside_begin, inside_end) see the input; the others see padding.
  const Index origin = shape.columns.source(0, tap_column);
  const Index inside_begin = divide_up(larger(-origin, 0), stride);
  const Index inside_end = divide_up(larger(shape.x.column.size - origin, 0), stride);

  for (Index i = 0; i < pixels.size; i += lanes) {
    store(to + i, splat(0.0F));
  }
  Index row = pixels.begin / width;
  for (Index row_start = row * width; row_start < pixels.end(); row_start += width, ++row) {
    const Index source_row = shape.rows.source(row, tap_row);
    const Index begin = larger(inside_begin, pixels.begin - row_start);
    const Index end = smaller(smaller(inside_end, width), pixels.end() - row_start);
    if (source_row >= 0 && source_row < shape.x.row.size && begin < end) {
      copy_strided(plane + shape.x.offset(0, 0, source_row, origin + begin * stride),
                   stride * shape.x.column.stride, end - begin,
                   to + (row_start + begin - pixels.begin));
    }
  }
}

inline RunStatus run_conv_channels_first(const Call& call) noexcept {
  const auto& plan = call.plan.state<ConvPlan>();
  const ConvShape& shape = plan.shape;
  const Index row_stride = gathered_row_stride(plan.product);

  for_each_piece(call, plan.product, [&](const Piece& piece) {
    const ConvItem item{call, shape, piece.item};
    float* block = reinterpret_cast<float*>(call.workspace) + piece.part * plan.workspace_floats;
    const auto weights = [&](Range rows, Range depth, Range /*columns*/) {
      const Index first = item.group * shape.group_outputs + rows.begin;
      return RowsOfA{call.input_data<float>(1) + first * shape.w.batch.stride + depth.begin,
                     rows.size, shape.w.batch.stride};
    };
    const auto patches = [&](Range depth, Range columns) {
      for (Index k = depth.begin; k < depth.end(); ++k) {
        const Index line = k / shape.w.column.size;
        gather_tap(shape, item.x + line / shape.w.row.size * shape.x.channel.stride,
                   line % shape.w.row.size, k % shape.w.column.size, columns,
                   block + (k - depth.begin) * row_stride);
      }
      return PanelsOfB{reinterpret_cast<std::byte*>(block), columns.size, row_stride,
                       conv_columns * sizeof(float)};
    };
    convolve_piece(call, piece, item, weights, patches);
  });
  return {};
}

// Channels last. Taps are ordered by row, column and channel, so that each run of channels is a
// copy.

/// Calls `visit(tap row, tap column, channels, position)` for each run of channels in a depth
/// block.
template <class Visit>
WEFT_INLINE void for_each_channel_run(const Image& w, Range depth, const Visit& visit) {
  for (Index k = depth.begin; k < depth.end();) {
    const Index tap = k / w.channel.size;
    const Index first = k % w.channel.size;
    const Index count = smaller(w.channel.size - first, depth.end() - k);
    visit(tap / w.column.size, tap % w.column.size, Range{first, count}, k - depth.begin);
    k += count;
  }
}

WEFT_NOINLINE inline void pack_filters(const float* weights, const Image& w, Range depth,
                                       Range outputs, std::byte* to) noexcept {
  for_each_channel_run(w, depth, [&](Index row, Index column, Range channels, Index position) {
    pack_panels<float>({weights + w.offset(outputs.begin, channels.begin, row, column),
                        DType::f32,
                        {channels.size, outputs.size, w.channel.stride, w.batch.stride}},
                       to + conv_tiling.b.bytes(position), conv_tiling.b.bytes(depth.size));
  });
}

/// The patches of some output pixels, as rows.
WEFT_NOINLINE inline void gather_patches(const ConvShape& shape, const float* x, Range pixels,
                                         Range depth, float* to) noexcept {
  const Index first_row = pixels.begin / shape.y.column.size;
  const Index first_column = pixels.begin % shape.y.column.size;
  for_each_channel_run(
      shape.w, depth, [&](Index tap_row, Index tap_column, Range channels, Index position) {
        static constexpr float zero = 0;
        Index row = first_row;
        Index column = first_column;
        for (Index i = 0; i < pixels.size; ++i) {
          const Index top = shape.rows.source(row, tap_row);
          const Index left = shape.columns.source(column, tap_column);
          const bool inside = shape.x.holds(top, left);
          copy_strided(inside ? x + shape.x.offset(0, channels.begin, top, left) : &zero,
                       inside ? shape.x.channel.stride : 0, channels.size,
                       to + i * depth.size + position);
          if (++column == shape.y.column.size) {
            column = 0;
            ++row;
          }
        }
      });
}

inline RunStatus run_conv_channels_last(const Call& call) noexcept {
  const auto& plan = call.plan.state<ConvPlan>();
  const ConvShape& shape = plan.shape;
  const PackedB packed{conv_tiling, filter_size(shape.w), shape.group_outputs};

  for_each_piece(call, plan.product, [&](const Piece& piece) {
    const ConvItem item{call, shape, piece.item};
    float* rows_block =
        reinterpret_cast<float*>(call.workspace) + piece.part * plan.workspace_floats;
    const auto patches = [&](Range rows, Range depth, Range /*columns*/) {
      rows.size = smaller(rows.size, gathered_rows);
      gather_patches(shape, item.x, rows, depth, rows_block);
      return RowsOfA{rows_block, rows.size, depth.size};
    };
    const auto weights = [&](Range depth, Range columns) {
      if (call.packed != nullptr) {
        return packed.panels(
            static_cast<const std::byte*>(call.packed) + item.group * packed.bytes(), piece, depth,
            columns, conv_columns);
      }
      auto* block =
          reinterpret_cast<std::byte*>(rows_block + gathered_rows * round_up(packed.step, 16));
      columns.begin += item.group * shape.group_outputs;
      pack_filters(call.input_data<float>(1), shape.w, depth, columns, block);
      return PanelsOfB{block, columns.size, conv_columns, conv_tiling.b.bytes(depth.size)};
    };
    convolve_piece(call, piece, item, patches, weights);
  });
  return {};
}

inline std::size_t packed_filter_bytes(const Problem& problem) {
  const Image w{problem.input(1)};
  const Index groups = problem.attributes<ConvAttributes>().groups;
  return groups * PackedB{conv_tiling, filter_size(w), w.batch.size / groups}.bytes();
}

inline void pack_all_filters(const Problem& problem, void* whole) {
  const Image w{problem.input(1)};
  const PackedB packed{conv_tiling, filter_size(w),
                       w.batch.size / problem.attributes<ConvAttributes>().groups};
  auto* to = static_cast<std::byte*>(whole);
  for (Index first = 0; first < w.batch.size; first += packed.columns, to += packed.bytes()) {
    for (Index k = 0; k < packed.depth; k += packed.step) {
      pack_filters(problem.input_data<float>(1), w, packed.block_at(k), {first, packed.columns},
                   to + packed.offset(k, 0));
    }
  }
}

inline const char* declines_channels_last(const Problem& problem) {
  return output_pixels(ConvShape{problem}).size < 0 ? "the output's pixels are not evenly spaced"
                                                    : unless_f32(problem);
}

inline const char* declines_channels_first(const Problem& problem) {
  const ConvShape shape{problem};
  if (output_pixels(shape).stride != 1) {
    return "the output's pixels are not next to each other";
  }
  const Extent taps = filter_taps(shape);
  return taps.size < 0 || (taps.size > 1 && taps.stride != 1)
             ? "a filter is not contiguous with its channels first"
             : declines_channels_last(problem);
}

inline constexpr Packing conv_packing{1, packed_filter_bytes, pack_all_filters, nullptr, true};
inline constexpr KernelName conv_first_name = cpu_name("conv.f32.implicit_gemm_nchw");
inline constexpr KernelName conv_last_name = cpu_name("conv.f32.implicit_gemm_nhwc");

inline constexpr Kernel conv_kernels[] = {
    cpu_kernel(conv_first_name, {.declines = declines_channels_first,
                                 .plan = plan_conv<false>,
                                 .run = run_conv_channels_first}),
    cpu_kernel(conv_last_name, {.declines = declines_channels_last,
                                .packing = &conv_packing,
                                .plan = plan_conv<true>,
                                .run = run_conv_channels_last}),
};

}  // namespace weft::detail::WEFT_TARGET
