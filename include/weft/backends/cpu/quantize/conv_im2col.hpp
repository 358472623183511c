// The convolution of bytes as a matrix product, for the loops of requantized_gemm.hpp.
//
// A row of A is one output pixel's window: tap by tap, and in each tap the group's channels. With
// channels last, the taps along a row of the kernel are one stretch of memory, so im2col is a few
// vector copies for each pixel. It is done for a few pixels at a time, into L1. A pointwise
// convolution needs none, and reads x where it is.
#pragma once

#include <weft/backends/cpu/quantize/byte_image.hpp>
#include <weft/backends/cpu/quantize/requantized_gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// How a window divides into stretches of memory.
struct WindowStretches {
  Index length;
  Index along_row;  ///< How many there are for each row of the kernel.

  WEFT_INLINE explicit WindowStretches(const ConvShape& shape) {
    const Window& across = shape.columns();
    const bool taps_touch = shape.w.group.size == 1 && across.dilation == 1;
    along_row = taps_touch ? 1 : across.taps;
    length = shape.w.input.size * (across.taps / along_row);
  }

  /// They are copied in pieces of this size, and the last piece runs over.
  [[nodiscard]] WEFT_INLINE Index piece() const {
    return length <= 16 ? 16 : length <= 32 ? smaller(32, byte_lanes) : byte_lanes;
  }
};

struct ByteIm2colPlan {
  ConvShape shape;
  ByteImage image;
  /// Over the output pixels: their number, and their offsets in y and in the residual. The inner
  /// axis is taken out, as the rows of the products.
  Loop<3> pixels;
  Loop<3>::Axis rows;
  RequantizedGemm loops;
};

/// Packs some of one group's filters, with the depth in the order of A's rows.
template <Index Width>
WEFT_NOINLINE void pack_byte_filters(const Problem& problem, Index group, Range outputs,
                                     std::byte* to) noexcept {
  const Filters w{problem, false};
  const Operand& given = problem.inputs[QuantizedInput::w];
  const auto* filters = static_cast<const std::uint8_t*>(given.data);
  const std::uint32_t flip = flip_of(given.desc.dtype()) ^ 0x80;
  const Index depth = w.taps() * w.input.size;
  fill_byte_panels<Width>(
      depth, outputs.size, to, byte_panel<Width>.bytes(depth), [&](Index first, Index column) {
        const int count = static_cast<int>(smaller(lanes, outputs.size - column));
        Words four_rows{};
        for (Index k = first; k < smaller(first + 4, depth) && count > 0; ++k) {
          const Index offset =
              w.offset(group, outputs.begin + column, k % w.input.size, k / w.input.size);
          const Words bytes = gather_as<std::int32_t>(filters + offset, w.output.stride, count);
          four_rows |= (bytes ^ flip) << 8 * static_cast<int>(k - first);
        }
        return four_rows;
      });
}

/// Copies one stretch of each of `count` windows.
template <Index Piece>
WEFT_INLINE void copy_stretches(const std::uint8_t* from, Index from_stride, std::uint8_t* to,
                                Index to_stride, Index count, Index length, std::uint8_t flip) {
  using Chunk = typename NativeVector<std::uint8_t, Piece>::Type;
  for (Index done = 0; done < length; done += Piece) {
    WEFT_UNROLL_IF_SHORT
    for (Index i = 0; i < count; ++i) {
      write(to + i * to_stride + done, read<Chunk>(from + i * from_stride + done) ^ flip);
    }
  }
}

/// One group of one run of pixels, for multiply_and_requantize().
struct ConvolutionOfBytes {
  using PackFilters = void (*)(const Problem&, Index group, Range outputs, std::byte* to) noexcept;

  const Call& call;
  const ByteIm2colPlan& plan;
  const std::uint8_t* image;
  PackFilters pack_filters;
  Index group;
  Offsets<3> start;
  Index first_channel = group * plan.shape.w.output.size;
  ResultBlock y{element_at(call.outputs[0], start[1] + first_channel * plan.shape.y.channel.stride),
                {0, 0, plan.rows.strides[1], plan.shape.y.channel.stride},
                advanced(call.input_data<float>(QuantizedInput::residual),
                         start[2] + first_channel * plan.shape.residual.channel.stride),
                {0, 0, plan.rows.strides[2], plan.shape.residual.channel.stride}};

  [[nodiscard]] WEFT_INLINE const std::byte* packed_b() const {
    const Index panels = divide_up(plan.shape.w.output.size, plan.loops.strategy->tiling.b.width);
    return static_cast<const std::byte*>(call.packed) + group * panels * plan.loops.panel_bytes;
  }

  WEFT_INLINE void pack_b(Range columns, std::byte* to) const {
    pack_filters(call, group, columns, to);
  }

  [[nodiscard]] WEFT_INLINE RowsOfA a_in_place(Index row) const {
    const Index channels = plan.shape.x.channel.size;
    return {advanced(image, (start[0] + row) * channels + group * plan.shape.w.input.size), 1,
            channels};
  }

  /// The pixels are taken a row of the output at a time, in which the windows are evenly spaced.
  WEFT_NOINLINE void gather_a(Range rows, std::uint8_t* to) const {
    const ConvShape& shape = plan.shape;
    const Image& x = plan.image.layout;
    const Index width = shape.y.column().size;
    const Index pixel = start[0] + rows.begin;
    Index line = pixel / width;
    for (Index done = 0, column = pixel % width; done < rows.size; ++line, column = 0) {
      const Index count = smaller(width - column, rows.size - done);
      const Index plane = line / shape.y.row().size;
      const Index offset = x.offset(plane / shape.y.slice().size, group * shape.w.input.size,
                                    plane % shape.y.slice().size * shape.slices().stride,
                                    line % shape.y.row().size * shape.rows().stride,
                                    column * shape.columns().stride);
      gather_windows(image + offset, count, to + done * plan.loops.a_row_bytes);
      done += count;
    }
  }

 private:
  WEFT_INLINE void gather_windows(const std::uint8_t* corner, Index count, std::uint8_t* to) const {
    const ConvShape& shape = plan.shape;
    const Image& x = plan.image.layout;
    const WindowStretches stretches{shape};
    const Index from_stride = shape.columns().stride * x.column().stride;
    const Index to_stride = plan.loops.a_row_bytes;
    const Index length = stretches.length;
    const std::uint8_t flip =
        flip_of(call.input(QuantizedInput::x).dtype()) ^ flip_of(plan.loops.a_type());
    for (Index i = 0; i < shape.slices().taps; ++i) {
      for (Index j = 0; j < shape.rows().taps; ++j) {
        for (Index k = 0; k < stretches.along_row; ++k, to += length) {
          const std::uint8_t* from =
              corner + x.offset(0, 0, i * shape.slices().dilation, j * shape.rows().dilation,
                                k * shape.columns().dilation);
          if (stretches.piece() == 16) {
            copy_stretches<16>(from, from_stride, to, to_stride, count, length, flip);
          } else if (stretches.piece() == 32) {
            copy_stretches<smaller(32, byte_lanes)>(from, from_stride, to, to_stride, count, length,
                                                    flip);
          } else {
            copy_stretches<byte_lanes>(from, from_stride, to, to_stride, count, length, flip);
          }
        }
      }
    }
  }
};

/// Whether x, as it lies, is A: a row for each output pixel.
WEFT_INLINE bool is_matrix_of_pixels(const ConvShape& shape) {
  bool fits = shape.w.taps() == 1 && !has_padding(shape) && has_dense_rows(shape.x);
  Index stride = shape.x.channel.size;
  for (int axis = 2; axis >= 0; --axis) {
    const Extent along = shape.x.along[axis];
    fits = fits && along.size == shape.y.along[axis].size &&
           (along.size == 1 || along.stride == stride);
    stride *= along.size;
  }
  return fits && (shape.x.batch.size == 1 || shape.x.batch.stride == stride);
}

WEFT_NOINLINE inline void plan_byte_im2col(const GemmStrategy& strategy, const Problem& problem,
                                           KernelPlan& plan) {
  const ConvShape shape{problem, false};
  Loop<3> pixels;
  Index later = shape.y.slice().size * shape.y.row().size * shape.y.column().size;
  pixels.add(shape.y.batch.size, {later, shape.y.batch.stride, shape.residual.batch.stride});
  for (const SpatialAxis axis : spatial_axes) {
    later /= shape.y.along[axis].size;
    pixels.add(shape.y.along[axis].size,
               {later, shape.y.along[axis].stride, shape.residual.along[axis].stride});
  }
  const Loop<3>::Axis rows = pixels.take_inner();

  const Index depth = shape.w.taps() * shape.w.input.size;
  const bool is_in_place = is_matrix_of_pixels(shape) && depth % 4 == 0 &&
                           problem.input(QuantizedInput::x).dtype() == strategy.a_in_place;
  const WindowStretches stretches{shape};
  const Index overrun = round_up(stretches.length, stretches.piece()) - stretches.length;
  const bool is_copied =
      !is_in_place && (!has_dense_rows(shape.x) || has_padding(shape) || overrun != 0);
  const ByteImage image{shape, is_copied, true, plan.threads};
  const RequantizedGemm loops{strategy,
                              pixels.count() * shape.w.group.size,
                              {rows.size, shape.w.output.size},
                              depth,
                              is_in_place ? 0 : round_up(depth + overrun, stretches.piece()),
                              plan};
  plan.emplace<ByteIm2colPlan>(shape, image, pixels, rows, loops);
  plan.workspace_bytes = image.workspace_bytes() + loops.workspace_bytes();
}

WEFT_NOINLINE inline void run_byte_im2col(const Call& call,
                                          ConvolutionOfBytes::PackFilters pack_filters) noexcept {
  const auto& plan = call.plan.state<ByteIm2colPlan>();
  const std::uint8_t* image = plan.image.data(call);
  const Requantizer requantizer{call, call.attributes<ConvAttributes>().activation,
                                plan.loops.a_type(), plan.loops.gemm.depth};
  const Index groups = plan.shape.w.group.size;
  for_each_macro_tile(call, plan.loops.gemm, [&](const MacroTile& tile) {
    const ConvolutionOfBytes product{
        call, plan, image, pack_filters, tile.item % groups, plan.pixels.at(tile.item / groups)};
    multiply_and_requantize(plan.loops, tile, requantizer, product,
                            call.workspace + plan.image.workspace_bytes());
  });
}

/// Each group has panels of its own.
template <Index Width>
WEFT_INLINE Index group_of_filters_bytes(const Filters& w) {
  return byte_panel<Width>.bytes(w.taps() * w.input.size, w.output.size);
}

template <Index Width>
inline constexpr Packing byte_filter_packing{
    .input = QuantizedInput::w,
    .bytes = [](const Problem& problem) -> ByteCount {
      const Filters w{problem, false};
      return w.group.size * group_of_filters_bytes<Width>(w);
    },
    .pack =
        [](const Problem& problem, void* to) {
          const Filters w{problem, false};
          for (Index group = 0; group < w.group.size; ++group) {
            pack_byte_filters<Width>(
                problem, group, {0, w.output.size},
                static_cast<std::byte*>(to) + group * group_of_filters_bytes<Width>(w));
          }
        },
    .unpack =
        [](const Problem& problem, const void* packed, void* plain) {
          const Filters w{problem, false};
          for (Index group = 0; group < w.group.size; ++group) {
            unpack_byte_panels(
                byte_panel<Width>,
                static_cast<const std::byte*>(packed) + group * group_of_filters_bytes<Width>(w),
                w.taps() * w.input.size, w.output.size, problem.inputs[QuantizedInput::w], plain,
                [&](Index k, Index output) {
                  return w.offset(group, output, k % w.input.size, k / w.input.size);
                });
          }
        },
    .for_any_precision = true};

struct ByteIm2colKernels {
  template <Isa needs>
  static constexpr KernelName name{"quantized_conv.i8.im2col.", isa_name(needs)};

  template <const GemmStrategy& strategy, Index Width, Isa needs>
  static constexpr Kernel kernel() {
    return exact_kernel(
        name<needs>, {.declines = declines_byte_image,
                      .packing = &byte_filter_packing<Width>,
                      .plan = [](const Problem& problem,
                                 KernelPlan& plan) { plan_byte_im2col(strategy, problem, plan); },
                      .run = [](const Call& call) noexcept -> RunStatus {
                        run_byte_im2col(call, pack_byte_filters<Width>);
                        return {};
                      },
                      .isa = needs});
  }
};

}  // namespace weft::detail::WEFT_TARGET
