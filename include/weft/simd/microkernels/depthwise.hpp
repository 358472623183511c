// The micro-kernel of depthwise convolution. A micro-tile is a few neighbouring output pixels of a
// row, with channels in the lanes.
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

// From 256 bits up, a micro-tile takes a whole cache line of each pixel. It has enough accumulators
// to keep two multiply-add units busy.
inline constexpr int depthwise_vectors = WEFT_VECTOR_BITS == 512 ? 1 : 2;
inline constexpr int depthwise_channels = depthwise_vectors * lanes;
inline constexpr int depthwise_pixels = vector_registers == 32 ? 8 : 5;

struct DepthwiseArgs {
  /// The indirection buffer: for each run of taps, the pixels that it sees from all the outputs.
  const float* const* pixels;
  Index pixel_offset;  ///< Added to each of those pointers.
  Index runs;
  const float* filters;  ///< [panel of channels][tap][channel]
  Index channels;        ///< At least depthwise_channels. The last panel overlaps the one before.
  const float* bias;
  float low;  ///< The bounds of the clamp.
  float high;
  const float* ahead;  ///< If set, depthwise_pixels contiguous pixels to prefetch.
  /// Where each output pixel goes. They are stored from last to first, so spare ones at the end of
  /// a row can repeat the last real one's address, and be overwritten by it.
  float* to[depthwise_pixels];
};

/// How many pixels one run of taps sees from all the outputs.
WEFT_INLINE constexpr Index pixels_under_run(Index taps, Index stride) {
  return (depthwise_pixels - 1) * stride + taps;
}

/// Adds one run of taps to the accumulators of one vector of channels. Neighbouring outputs are
/// `Stride` of the listed pixels apart.
template <int Taps, int Stride>
WEFT_INLINE void accumulate_tap_run(const float* const* pixels, Index channel, const float* filters,
                                    Vec (&accumulators)[depthwise_pixels]) {
  constexpr int pixel_count = pixels_under_run(Taps, Stride);
  Vec weights[Taps];
  WEFT_UNROLL
  for (int tap = 0; tap < Taps; ++tap) {
    weights[tap] = load(filters + tap * depthwise_channels);
  }
  WEFT_UNROLL
  for (int i = 0; i < pixel_count; ++i) {
    keep_order();
    const Vec pixel = in_register(load(pixels[i] + channel));
    WEFT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      if (const int output = (i - tap) / Stride;
          i >= tap && (i - tap) % Stride == 0 && output < depthwise_pixels) {
        accumulators[output] =
            Reals<float>::multiply_accumulate(pixel, weights[tap], accumulators[output]);
      }
    }
  }
}

/// Computes every channel of depthwise_pixels outputs, from runs of `Taps` taps.
template <int Taps, int Stride = 1>
WEFT_NOINLINE void multiply_depthwise(const DepthwiseArgs& args) noexcept {
  const float* filters = args.filters;
  cover<depthwise_channels>(args.channels, [&](Index channel) WEFT_INLINE_LAMBDA {
    Vec accumulators[depthwise_vectors][depthwise_pixels];
    WEFT_UNROLL
    for (int v = 0; v < depthwise_vectors; ++v) {
      const Vec bias = load(args.bias + channel + v * lanes);
      WEFT_UNROLL
      for (Vec& accumulator : accumulators[v]) {
        accumulator = bias;
      }
    }
    const float* const* pixels = args.pixels;
    Index runs = args.runs;
    do {
      WEFT_UNROLL
      for (int v = 0; v < depthwise_vectors; ++v) {
        accumulate_tap_run<Taps, Stride>(pixels, args.pixel_offset + channel + v * lanes,
                                         filters + v * lanes, accumulators[v]);
      }
      pixels += pixels_under_run(Taps, Stride);
      filters += Taps * depthwise_channels;
    } while (--runs > 0);

    const Vec low = splat(args.low);
    // A bound takes as long as a tap, so the upper one is skipped if it would do nothing.
    if (args.high != INFINITY) {
      const Vec high = splat(args.high);
      WEFT_UNROLL
      for (int i = 0; i < depthwise_vectors * depthwise_pixels; ++i) {
        Vec& accumulator = accumulators[i / depthwise_pixels][i % depthwise_pixels];
        accumulator = at_most(accumulator, high);
      }
    }
    WEFT_UNROLL
    for (int i = depthwise_pixels - 1; i >= 0; --i) {
      float* to = args.to[i] + channel;
      WEFT_UNROLL
      for (int v = 0; v < depthwise_vectors; ++v) {
        store(to + v * lanes, at_least(accumulators[v][i], low));
      }
    }
    if (args.ahead != nullptr) {
      WEFT_UNROLL
      for (int i = 0; i < depthwise_pixels; ++i) {
        prefetch<2>(args.ahead, channel * depthwise_pixels + i * depthwise_channels);
      }
    }
  });
}

}  // namespace weft::detail::WEFT_TARGET
