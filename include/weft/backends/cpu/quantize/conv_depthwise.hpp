// The depthwise convolution of bytes.
//
// A dot-product instruction adds up four neighbouring bytes, but with channels last those belong
// to four channels. So the rows under the kernel are interleaved first, four at a time. Each word
// then holds one channel's column of the window, and serves every window that covers that column:
//
//     row 0   a0 a1 a2 ...
//     row 1   b0 b1 b2 ...    ->    a0 b0 c0 -  a1 b1 c1 -  a2 b2 c2 - ...
//     row 2   c0 c1 c2 ...
//
// A 3 x 3 kernel takes three dot products for each vector of results, which are requantised in
// their registers.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/quantize/byte_image.hpp>
#include <weft/backends/cpu/quantize/requantizer.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/simd/microkernels/byte_arithmetic.hpp>

namespace weft::detail::WEFT_TARGET {

/// The packed filters. A line is a row of the kernel, in any of its slices, and a quad is four
/// lines. Each vector of channels has the sums of its weights, and then a vector of signed bytes
/// for each quad and column of the kernel.
struct QuadFilters {
  Filters w;
  Index lines = w.along[slice_axis].size * w.along[row_axis].size;
  Index quads = divide_up(lines, 4);
  Index columns = w.along[column_axis].size;
  Index vectors = divide_up(w.group.size, lanes);

  [[nodiscard]] WEFT_INLINE Index words_per_vector() const { return 1 + quads * columns; }
  [[nodiscard]] WEFT_INLINE Index bytes() const {
    return vectors * words_per_vector() * byte_lanes;
  }

  /// Calls `visit(offset, sum, byte)` for each weight, with its place in w, and the places in the
  /// packed form of its channel's sum and of itself.
  template <class Visit>
  WEFT_INLINE void for_each_weight(const Visit& visit) const {
    for (Index channel = 0; channel < w.group.size; ++channel) {
      const Index sum = channel / lanes * words_per_vector() * byte_lanes + channel % lanes * 4;
      for (Index tap = 0; tap < w.taps(); ++tap) {
        const Index line = tap / columns;
        const Index step = line / 4 * columns + tap % columns;
        visit(w.offset(channel, 0, 0, tap), sum, sum + (1 + step) * byte_lanes + line % 4);
      }
    }
  }
};

WEFT_NOINLINE inline void pack_quad_filters(const Problem& problem, void* packed) {
  const QuadFilters filters{{problem, false}};
  const auto* w = problem.input_data<std::uint8_t>(QuantizedInput::w);
  const std::uint8_t flip = flip_of(problem.input(QuantizedInput::w).dtype()) ^ 0x80;
  auto* to = static_cast<std::int8_t*>(packed);
  __builtin_memset(to, 0, filters.bytes());
  filters.for_each_weight([&](Index offset, Index sum, Index byte) {
    to[byte] = static_cast<std::int8_t>(w[offset] ^ flip);
    write(to + sum, read<std::uint32_t>(to + sum) + to[byte]);
  });
}

inline constexpr Packing quad_filter_packing{
    .input = QuantizedInput::w,
    .bytes = [](const Problem& problem) -> ByteCount {
      return QuadFilters{{problem, false}}.bytes();
    },
    .pack = pack_quad_filters,
    .unpack =
        [](const Problem& problem, const void* packed, void* plain) {
          const std::uint8_t flip = flip_of(problem.input(QuantizedInput::w).dtype()) ^ 0x80;
          QuadFilters{{problem, false}}.for_each_weight(
              [&](Index offset, Index /*sum*/, Index byte) {
                static_cast<std::uint8_t*>(plain)[offset] =
                    static_cast<const std::uint8_t*>(packed)[byte] ^ flip;
              });
        },
    .for_any_precision = true};

struct ByteDepthwisePlan {
  ConvShape shape;
  QuadFilters filters;
  ByteImage image;
  Index span;   ///< How many output pixels are computed from one interleaving.
  Index lines;  ///< Of the output, which the threads share.
  int parts;

  /// Of one quad's interleaved columns. Whole vectors are written and read, past the end.
  [[nodiscard]] WEFT_INLINE Index quad_words() const {
    return round_up(
        (shape.columns().reach(span) + shape.columns().stride) * shape.x.channel.size + byte_lanes,
        16);
  }
};

/// What follows the image in the workspace.
struct ByteDepthwiseWorkspace {
  SumTerms* terms;
  Words* filters;         ///< If they were not packed beforehand.
  std::uint8_t* padding;  ///< A row of nothing but the zero point.
  std::uint32_t* quads;   ///< For each part.
  Index bytes;

  WEFT_INLINE ByteDepthwiseWorkspace(const ByteDepthwisePlan& plan, bool is_packed,
                                     std::byte* first) {
    Carver carver{first};
    carver.take<std::byte>(plan.image.workspace_bytes());
    terms = carver.take<SumTerms>(plan.filters.vectors);
    filters = carver.take<Words>(is_packed ? 0 : plan.filters.bytes() / byte_lanes);
    padding = carver.take<std::uint8_t>(plan.quad_words());
    quads = carver.take<std::uint32_t>(plan.parts * plan.filters.quads * plan.quad_words());
    bytes = carver.bytes();
  }
};

/// Interleaves `length` bytes of four rows. It writes whole vectors.
WEFT_INLINE void interleave_rows(const std::uint8_t* const (&rows)[4], Index length,
                                 std::uint8_t flip, std::uint32_t* to) {
  const auto interleave_at = [&](Index i, const auto& load_row) WEFT_INLINE_LAMBDA {
    Words columns[4];
    interleave_four({load_row(rows[0] + i) ^ flip, load_row(rows[1] + i) ^ flip,
                     load_row(rows[2] + i) ^ flip, load_row(rows[3] + i) ^ flip},
                    columns);
    WEFT_UNROLL
    for (int v = 0; v < 4; ++v) {
      write(to + i + v * lanes, columns[v]);
    }
  };
  Index i = 0;
  for (; i + byte_lanes <= length; i += byte_lanes) {
    interleave_at(i, [](const std::uint8_t* from) WEFT_INLINE_LAMBDA { return read<Bytes>(from); });
  }
  if (i < length) {
    interleave_at(i, [&](const std::uint8_t* from) WEFT_INLINE_LAMBDA {
      return load_bytes(from, static_cast<int>(length - i));
    });
  }
}

/// One run of the kernel: all that its threads share.
class ByteDepthwise {
 public:
  WEFT_NOINLINE ByteDepthwise(const Call& call, DType a_type)
      : call_{call},
        plan_{call.plan.state<ByteDepthwisePlan>()},
        workspace_{plan_, call.plan.packed, call.workspace},
        requantizer_{call, call.attributes<ConvAttributes>().activation, a_type,
                     plan_.shape.w.taps()},
        image_{plan_.image.data(call)},
        filters_{call.plan.packed ? static_cast<const Words*>(call.packed) : workspace_.filters},
        flip_{static_cast<std::uint8_t>(flip_of(call.input(QuantizedInput::x).dtype()) ^
                                        flip_of(a_type))} {
    if (!call.plan.packed) {
      pack_quad_filters(call, workspace_.filters);
    }
    __builtin_memset(workspace_.padding, zero_point_of(call, QuantizedInput::x_zero),
                     plan_.quad_words());
    needs_ = requantizer_.prepare({0, plan_.shape.x.channel.size}, workspace_.terms, [&](Index i) {
      return filters_[i * plan_.filters.words_per_vector()];
    });
  }

  using Multiply = void (ByteDepthwise::*)(const std::uint32_t* quads, const ResultBlock& y) const;

  WEFT_NOINLINE void run(Multiply multiply_span) const {
    parallel_for(call_.executor, plan_.parts, plan_.lines, [&](Index begin, Index end, int part) {
      std::uint32_t* quads = workspace_.quads + part * plan_.filters.quads * plan_.quad_words();
      for (Index line = begin; line < end; ++line) {
        compute_line(line, quads, multiply_span);
      }
    });
  }

  /// Whether multiply_three() will do.
  [[nodiscard]] WEFT_INLINE bool has_three_steps() const {
    return plan_.filters.quads == 1 && plan_.filters.columns == 3 && !needs_.sums_of_a;
  }

  /// The results of some pixels, from their interleaved columns. The weights stay in registers.
  template <class Arithmetic>
  WEFT_NOINLINE void multiply_three(const std::uint32_t* quads, const ResultBlock& y) const {
    const Index pixel_stride = plan_.shape.columns().stride * plan_.shape.x.channel.size;
    const Index tap_stride = plan_.shape.columns().dilation * plan_.shape.x.channel.size;
    requantizer_.store(workspace_.terms, needs_, y, [&](Index channel) WEFT_INLINE_LAMBDA {
      const Words* of_vector = filters_ + static_cast<std::size_t>(channel) / lanes * 4;
      const Words w[] = {of_vector[1], of_vector[2], of_vector[3]};
      return [=](Index pixel, FourSums& sums) WEFT_INLINE_LAMBDA {
        const std::uint32_t* next = quads + channel + pixel * pixel_stride;
        WEFT_UNROLL
        for (Words& sum : sums) {
          WEFT_UNROLL
          for (int tap = 0; tap < 3; ++tap) {
            sum = Arithmetic::multiply_lanes(read<Words>(next + tap * tap_stride), w[tap], sum);
          }
          next = as_computed(next + pixel_stride);
        }
      };
    });
  }

  /// The same for any kernel.
  template <class Arithmetic>
  WEFT_NOINLINE void multiply_any(const std::uint32_t* quads, const ResultBlock& y) const {
    const Index pixel_stride = plan_.shape.columns().stride * plan_.shape.x.channel.size;
    const Index tap_stride = plan_.shape.columns().dilation * plan_.shape.x.channel.size;
    const Index quad_stride = plan_.quad_words();
    const Index lines = plan_.filters.lines;
    const Index taps = plan_.filters.columns;
    const bool needs_sums_of_a = needs_.sums_of_a;

    // Adds up four windows' products with `weights(line)`, which is called for each step in turn.
    const auto add_products = [=](const std::uint32_t* quad, FourSums& sums,
                                  auto weights) WEFT_INLINE_LAMBDA {
      for (Index line = 0; line < lines; line += 4, quad += quad_stride) {
        for (Index tap = 0; tap < taps; ++tap) {
          const Words w = weights(line);
          WEFT_UNROLL
          for (int i = 0; i < 4; ++i) {
            const auto x = read<Words>(quad + tap * tap_stride + i * pixel_stride);
            sums[i] = Arithmetic::multiply_lanes(x, w, sums[i]);
          }
        }
      }
    };
    const auto ones = [=](Index line) WEFT_INLINE_LAMBDA {
      return Words{} + (in_each_byte >> 8 * larger(line + 4 - lines, 0));
    };
    requantizer_.store(workspace_.terms, needs_, y, [&](Index channel) WEFT_INLINE_LAMBDA {
      const Words* w = filters_ + channel / lanes * plan_.filters.words_per_vector();
      const Words w_zero = workspace_.terms[channel / lanes].w_zero;
      return [=](Index pixel, FourSums& sums) WEFT_INLINE_LAMBDA {
        const std::uint32_t* next = quads + channel + pixel * pixel_stride;
        add_products(next, sums, [step = w](Index /*line*/) mutable { return *++step; });
        if (needs_sums_of_a) {
          FourSums of_a = {};
          add_products(next, of_a, ones);
          WEFT_UNROLL
          for (int i = 0; i < 4; ++i) {
            sums[i] -= of_a[i] * w_zero;
          }
        }
      };
    });
  }

 private:
  WEFT_INLINE void compute_line(Index line, std::uint32_t* quads, Multiply multiply_span) const {
    const ConvShape& shape = plan_.shape;
    const Index plane = line / shape.y.row().size;
    const Index place[] = {plane / shape.y.slice().size, plane % shape.y.slice().size,
                           line % shape.y.row().size};
    const auto first_in = [&](const Image& image) {
      return image.offset(place[0], 0, place[1], place[2], 0);
    };
    const Index element_bytes = requantizer_.element_bytes();
    const ResultBlock y{
        call_.output_data<std::byte>(0) + first_in(shape.y) * element_bytes,
        {0, 0, shape.y.column().stride, shape.y.channel.stride},
        advanced(call_.input_data<float>(QuantizedInput::residual), first_in(shape.residual)),
        {0, 0, shape.residual.column().stride, shape.residual.channel.stride}};
    for (Index column = 0; column < shape.y.column().size; column += plan_.span) {
      const Range pixels{column, smaller(plan_.span, shape.y.column().size - column)};
      interleave_columns(place, pixels, quads);
      (this->*multiply_span)(quads, y.part(pixels, {0, shape.y.channel.size}, element_bytes));
    }
  }

  /// The columns under these pixels' windows, for the image, slice and row in `place`.
  WEFT_INLINE void interleave_columns(const Index (&place)[3], Range pixels,
                                      std::uint32_t* to) const {
    const ConvShape& shape = plan_.shape;
    const Image& x = plan_.image.layout;
    const Index channels = x.channel.size;
    const Index first = shape.columns().source(pixels.begin, 0);
    const Index reach = shape.columns().reach(pixels.size);
    const Range present = inside(first, 1, reach, x.column().size);
    const Words padding = Words{} + (workspace_.padding[0] ^ flip_) * in_each_byte;

    Index slice_tap = 0;
    Index row_tap = 0;
    for (Index quad = 0; quad < plan_.filters.quads; ++quad, to += plan_.quad_words()) {
      const std::uint8_t* rows[4];
      for (const std::uint8_t*& row : rows) {
        const Index slice = shape.slices().source(place[1], slice_tap);
        const Index height = shape.rows().source(place[2], row_tap);
        const bool is_inside = slice_tap < shape.slices().taps && present.size > 0 && slice >= 0 &&
                               slice < x.slice().size && height >= 0 && height < x.row().size;
        row = is_inside ? image_ + x.offset(place[0], 0, slice, height, first + present.begin)
                        : workspace_.padding;
        row_tap = row_tap + 1 == shape.rows().taps ? 0 : row_tap + 1;
        slice_tap += row_tap == 0 ? 1 : 0;
      }
      // Each of the three parts runs over into the next.
      for (Index i = 0; i < present.begin * channels; i += lanes) {
        write(to + i, padding);
      }
      interleave_rows(rows, present.size * channels, flip_, to + present.begin * channels);
      for (Index i = present.end() * channels; i < reach * channels; i += lanes) {
        write(to + i, padding);
      }
    }
  }

  const Call& call_;
  const ByteDepthwisePlan& plan_;
  ByteDepthwiseWorkspace workspace_;
  Requantizer requantizer_;
  const std::uint8_t* image_;
  const Words* filters_;
  std::uint8_t flip_;
  Requantizer::Needs needs_;
};

inline const char* declines_byte_depthwise(const Problem& problem) {
  const Filters w{problem, false};
  return w.input.size == 1 && w.output.size == 1
             ? declines_byte_image(problem)
             : "it needs one input and one output in each group";
}

WEFT_NOINLINE inline void plan_byte_depthwise(const Problem& problem, KernelPlan& plan) {
  const ConvShape shape{problem, false};
  const QuadFilters filters{shape.w};
  // The interleaved columns get half of a small L1, unless that is too little for eight pixels.
  constexpr Index wanted_words = 4096;
  const Index words_per_pixel = filters.quads * shape.columns().stride * shape.x.channel.size;
  const Index width = shape.y.column().size;
  const Index spans = divide_up(width, larger(wanted_words / words_per_pixel, 8));
  const Index lines = shape.y.batch.size * shape.y.slice().size * shape.y.row().size;
  const Index cycles_per_vector = 5 + filters.quads * filters.columns;
  const double cycles = static_cast<double>(problem.output(0).count()) / lanes *
                        static_cast<double>(cycles_per_vector);
  const auto& state = plan.emplace<ByteDepthwisePlan>(
      shape, filters, ByteImage{shape, !has_dense_rows(shape.x), false, plan.threads},
      round_up(divide_up(width, spans), 4), lines, parts_for(plan.threads, lines, cycles));
  plan.workspace_bytes = ByteDepthwiseWorkspace{state, plan.packed, nullptr}.bytes;
}

template <Isa needs>
inline constexpr KernelName byte_depthwise_name{"quantized_conv.i8.depthwise.", isa_name(needs)};

template <class Arithmetic, Isa needs>
constexpr Kernel byte_depthwise_kernel() {
  const auto run = [](const Call& call) noexcept -> RunStatus {
    const ByteDepthwise depthwise{call, dtype_of<typename Arithmetic::A>};
    depthwise.run(depthwise.has_three_steps() ? &ByteDepthwise::multiply_three<Arithmetic>
                                              : &ByteDepthwise::multiply_any<Arithmetic>);
    return {};
  };
  return exact_kernel(byte_depthwise_name<needs>, {.declines = declines_byte_depthwise,
                                                   .packing = &quad_filter_packing,
                                                   .plan = plan_byte_depthwise,
                                                   .run = run,
                                                   .isa = needs});
}

}  // namespace weft::detail::WEFT_TARGET
