// The micro-kernels of depthwise convolution. A micro-tile is a few neighbouring output pixels of a
// row, with channels in the lanes. multiply_indirect() finds its input through a table of pointers,
// and multiply_strip() in a ring of staged rows. Their arithmetic is the same.
//
// Taps are taken in runs of neighbours along a row. Within a run, a pixel is loaded once for all
// the outputs that see it. For a run of three taps:
//
//     pixel     0    1    2    3    4  ...
//     output 0  w0   w1   w2
//     output 1       w0   w1   w2
//     output 2            w0   w1   w2
#pragma once

#include <cmath>

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

// From 256 bits up, an indirect micro-tile takes a whole cache line of each pixel. It has enough
// accumulators to keep two multiply-add units busy.
inline constexpr int depthwise_vectors = WEFT_VECTOR_BITS == 512 ? 1 : 2;
inline constexpr int depthwise_channels = depthwise_vectors * lanes;
inline constexpr int depthwise_pixels = vector_registers == 32 ? 8 : 5;

/// Emits no instruction, but has the value computed here. GCC would put each multiply-add off until
/// the next on the same accumulator, and spill to keep the pixels that they wait for.
WEFT_INLINE Vec in_program_order(Vec value) {
#if defined(__SSE2__)
  asm volatile("" : "+v"(value.data));
#endif
  return value;
}

/// Adds one run of taps to the accumulators of one vector of channels. `pixel_at(i)` is the address
/// of the run's i-th pixel, and neighbouring outputs are `Stride` of those apart.
/// Each weight is loaded when it is first needed, and each output takes its taps in order.
template <int Taps, int Stride, int Pixels, class PixelAt>
WEFT_INLINE void accumulate_tap_run(const PixelAt& pixel_at, const float* filters,
                                    Vec (&accumulators)[Pixels]) {
  Vec weights[Taps];
  WEFT_UNROLL
  for (int i = 0; i < (Pixels - 1) * Stride + Taps; ++i) {
    keep_order();
    if (i < Taps) {
      weights[i] = load(filters + i * depthwise_channels);
    }
    const Vec pixel = in_register(load(pixel_at(i)));
    WEFT_UNROLL
    for (int tap = Taps - 1; tap >= 0; --tap) {
      if (const int output = (i - tap) / Stride;
          i >= tap && (i - tap) % Stride == 0 && output < Pixels) {
        accumulators[output] = in_program_order(
            Reals<float>::multiply_accumulate(pixel, weights[tap], accumulators[output]));
      }
    }
  }
}

/// The bias comes after the taps, as ops/conv/conv_in_order.hpp has it.
template <int Pixels>
WEFT_INLINE void add_bias(Vec (&accumulators)[Pixels], Vec bias) {
  WEFT_UNROLL
  for (Vec& accumulator : accumulators) {
    accumulator += bias;
  }
}

/// A bound takes as long as a tap, so with `may_skip` the upper one is left out where it would do
/// nothing. When registers are scarce, that branch costs more in spills than it saves.
template <bool may_skip, int Pixels>
WEFT_INLINE void clamp_accumulators(Vec (&accumulators)[Pixels], float low, float high) {
  if (!may_skip || high != INFINITY) {
    WEFT_UNROLL
    for (Vec& accumulator : accumulators) {
      accumulator = at_most(accumulator, splat(high));
    }
  }
  WEFT_UNROLL
  for (Vec& accumulator : accumulators) {
    accumulator = at_least(accumulator, splat(low));
  }
}

/// Some micro-tiles that follow each other along a row, with all their channels.
struct IndirectArgs {
  /// The indirection buffer: for each run of taps, the pixels that it sees from the first
  /// depthwise_pixels outputs. Later micro-tiles add an offset to the same pointers.
  const float* const* pixels;
  Index runs;
  Index tiles;
  Index from_step;       ///< How far the window moves in x from one output to the next.
  const float* filters;  ///< [panel of channels][tap][channel]
  Index channels;        ///< At least depthwise_channels. The last panel overlaps the one before.
  const float* bias;     ///< Or null.
  float low;             ///< The bounds of the clamp.
  float high;
  const float* ahead;  ///< If set, contiguous pixels to prefetch, one for each output.
  float* to;
  Index to_step;
  /// How many of a micro-tile's outputs are wanted. The rest are past the row's end.
  Index stored;
};

/// How many pixels one run of taps sees from depthwise_pixels outputs.
WEFT_INLINE constexpr Index pixels_under_run(Index taps, Index stride) {
  return (depthwise_pixels - 1) * stride + taps;
}

/// Computes micro-tiles of `Pixels` outputs, from runs of `Taps` taps.
template <int Taps, int Stride, int Pixels>
WEFT_NOINLINE void multiply_indirect(const IndirectArgs& args) noexcept {
  for (Index output = 0; output < args.tiles * Pixels; output += Pixels) {
    const float* filters = args.filters;
    cover<depthwise_channels>(args.channels, [&](Index channel) WEFT_INLINE_LAMBDA {
      Vec accumulators[depthwise_vectors][Pixels];
      WEFT_UNROLL
      for (auto& of_pixels : accumulators) {
        WEFT_UNROLL
        for (Vec& accumulator : of_pixels) {
          accumulator = splat(0);
        }
      }
      const Index offset = output * args.from_step + channel;
      const float* const* pixels = args.pixels;
      Index runs = args.runs;
      do {
        WEFT_UNROLL
        for (int v = 0; v < depthwise_vectors; ++v) {
          accumulate_tap_run<Taps, Stride>([&](int i) { return pixels[i] + offset + v * lanes; },
                                           filters + v * lanes, accumulators[v]);
        }
        pixels += pixels_under_run(Taps, Stride);
        filters += Taps * depthwise_channels;
      } while (--runs > 0);

      WEFT_UNROLL
      for (int v = 0; v < depthwise_vectors; ++v) {
        add_bias(accumulators[v],
                 args.bias != nullptr ? load(args.bias + channel + v * lanes) : splat(-0.0F));
        clamp_accumulators<vector_registers == 32>(accumulators[v], args.low, args.high);
      }
      const Index to_step = args.to_step;
      const Index stored = args.stored;
      float* to = args.to + output * to_step + channel;
      WEFT_UNROLL
      for (int i = 0; i < Pixels; ++i) {
        if (i == stored) {
          break;
        }
        WEFT_UNROLL
        for (int v = 0; v < depthwise_vectors; ++v) {
          store(to + i * to_step + v * lanes, accumulators[v][i]);
        }
      }
      if (args.ahead != nullptr) {
        const float* ahead = advanced(args.ahead, output * args.channels + channel * Pixels);
        WEFT_UNROLL
        for (int i = 0; i < Pixels; ++i) {
          prefetch<2>(ahead, i * depthwise_channels);
        }
      }
    });
  }
}

/// Padded rows of pixels, each pixel one vector. A row takes the place of the one that is `rows`
/// above it, which is a power of two.
struct RowRing {
  float* data;
  Index rows;
  Index pitch;  ///< The floats from one place to the next.

  WEFT_INLINE float* operator[](Index row) const { return data + (row & (rows - 1)) * pitch; }
};

/// A few rows of outputs, for one vector of channels.
struct StripArgs {
  /// The window along an axis.
  struct Axis {
    Index taps;
    Index stride;
    Index dilation;
  };

  Vec bias;
  RowRing ring;
  Index top;  ///< The row of the ring that the first output's first tap sees.
  Axis down;
  Axis across;
  const float* filters;  ///< The taps are depthwise_channels apart.
  float low;             ///< The bounds of the clamp.
  float high;
  Index rows;
  Index columns;
  /// [row][column][lane]. A row's last micro-tile is computed and stored whole, so both the ring's
  /// rows and this need room for its spare pixels. The next row overwrites them.
  float* to;
};

/// Computes a strip. Each row of the kernel is one run of `Taps` taps or, if that is 1, as many
/// runs as it has taps.
template <int Taps, int Stride, int Pixels>
WEFT_NOINLINE void multiply_strip(const StripArgs& args) noexcept {
  const Index runs_per_row = Taps == 1 ? args.across.taps : 1;
  const Index spacing = (Taps == 1 ? args.across.stride : 1) * lanes;  // Of the pixels in a run.
  for (Index row = 0; row < args.rows; ++row) {
    for (Index column = 0; column < args.columns; column += Pixels) {
      Vec accumulators[Pixels];
      WEFT_UNROLL
      for (Vec& accumulator : accumulators) {
        accumulator = splat(0);
      }
      const float* filters = args.filters;
      Index ring_row = args.top + row * args.down.stride;
      Index rows_left = args.down.taps;
      do {
        const float* pixels = args.ring[ring_row] + column * Stride * spacing;
        for (Index run = 0; run < runs_per_row; ++run) {
          pixels = as_computed(pixels);
          accumulate_tap_run<Taps, Stride>([&](int i) { return pixels + i * spacing; }, filters,
                                           accumulators);
          pixels += args.across.dilation * lanes;
          filters += Taps * depthwise_channels;
        }
        ring_row += args.down.dilation;
      } while (--rows_left > 0);

      add_bias(accumulators, args.bias);
      clamp_accumulators<true>(accumulators, args.low, args.high);
      float* to = args.to + (row * args.columns + column) * lanes;
      WEFT_UNROLL
      for (int i = 0; i < Pixels; ++i) {
        store(to + i * lanes, accumulators[i]);
      }
    }
  }
}

/// The widths of a strip's micro-tiles. Eight accumulators keep two multiply-add units busy. The
/// narrow one is for rows that eight would fit badly.
inline constexpr int wide_strip_pixels = 8;
inline constexpr int narrow_strip_pixels = 6;

/// The micro-kernels for one kind of run.
struct DepthwiseMicroKernels {
  Index taps;  ///< In each run.
  Index stride;
  Index narrow_pixels;
  void (*wide)(const IndirectArgs& args) noexcept;    ///< For depthwise_pixels outputs.
  void (*narrow)(const IndirectArgs& args) noexcept;  ///< For narrow_pixels.
  void (*wide_strip)(const StripArgs& args) noexcept;
  void (*narrow_strip)(const StripArgs& args) noexcept;
};

/// Most layers are dense and have a stride of 1. Only those repay compiling a second indirect
/// micro-kernel.
template <int Taps, int Stride, int Narrow = depthwise_pixels - int{Taps != 1 && Stride == 1}>
inline constexpr DepthwiseMicroKernels microkernels_for_run{
    .taps = Taps,
    .stride = Stride,
    .narrow_pixels = Narrow,
    .wide = multiply_indirect<Taps, Stride, depthwise_pixels>,
    .narrow = multiply_indirect<Taps, Stride, Narrow>,
    .wide_strip = multiply_strip<Taps, Stride, wide_strip_pixels>,
    .narrow_strip = multiply_strip<Taps, Stride, narrow_strip_pixels>};

/// For the dense rows of a kernel that are one run.
inline constexpr DepthwiseMicroKernels whole_row_microkernels[] = {
    microkernels_for_run<3, 1>, microkernels_for_run<3, 2>, microkernels_for_run<5, 1>,
    microkernels_for_run<5, 2>, microkernels_for_run<7, 1>, microkernels_for_run<7, 2>};

/// For any other row, in which each tap is a run of its own.
inline constexpr DepthwiseMicroKernels single_tap_microkernels = microkernels_for_run<1, 1>;

}  // namespace weft::detail::WEFT_TARGET
