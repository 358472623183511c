// The micro-kernel of direct convolution. It is a GEMM in which A is the weights and each row of B
// is an input plane, shifted for one tap, so B's rows may lie anywhere and overlap. For each vector
// of pixels in a list:
//
//   to[output][vector.to] = the sum over k of weights[output][k] * planes[offsets[k] + vector.from]
//
// A micro-tile is Rows output channels by Vectors vectors of pixels. There are several shapes, so
// that a group with few output channels, or only one, still fills the registers.
#pragma once

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr int plane_line_floats = 16;  ///< The floats in a cache line.

/// Where a vector of neighbouring pixels is, within an input plane and within an output plane.
struct PixelVector {
  Index from;
  Index to;
  int overlap = 0;  ///< How many of its first lanes an earlier vector has too.
};

/// One block of the depth, for one group.
struct PlaneArgs {
  const float* weights;  ///< In panels of Rows outputs, each as depth x Rows.
  const float* planes;
  const Index* offsets;  ///< One for each step along the depth.
  Index depth;
  Index outputs;
  const PixelVector* vectors;  ///< Enough for whole micro-tiles. They may overlap and repeat.
  Index micro_tiles;           ///< Along the list of vectors.
  bool is_far;                 ///< Whether the planes are likely to be outside the core's caches.

  float*
      partial;  ///< Keeps each micro-tile's accumulators from one block of the depth to the next.
  bool is_first_block;
  bool is_last_block;

  // The epilogue, which follows the last block. The strides are those between output channels.
  const float* bias;      ///< Or null.
  const float* residual;  ///< Or null. Within a plane it lies like `to`, and it may be `to`.
  Index residual_stride;
  float low;  ///< The bounds of the clamp.
  float high;
  const float* scale;  ///< Or null. With `shift`, it follows the clamp.
  const float* shift;
  float* to;
  Index to_stride;

  /// The end of the epilogue, for a sum that already has its bias and its residual.
  [[nodiscard]] WEFT_INLINE Vec clamp_and_scale(Vec sum, Index output) const {
    const Vec value = clamp_between(sum, splat(low), splat(high));
    return scale == nullptr ? value
                            : multiply_add(value, splat(scale[output]), splat(shift[output]));
  }
};

/// One step along the depth: the outer product of Rows weights and Vectors vectors of pixels. The
/// side that has fewer is held in registers, while the other passes through one register.
template <int Rows, int Vectors>
WEFT_INLINE void accumulate_planes(const float* weights, const float* const (&pixels)[Vectors],
                                   Index offset, Vec (&accumulators)[Rows * Vectors]) {
  constexpr bool holds_weights = Rows < Vectors;
  constexpr int held_count = holds_weights ? Rows : Vectors;
  constexpr int passing_count = holds_weights ? Vectors : Rows;
  const auto fetch = [&](bool is_weight, int i) WEFT_INLINE_LAMBDA {
    if (is_weight) {
      return splat(weights[i]);
    }
    // With one row a vector is used once, and the multiply-add can read it from memory.
    return Rows == 1 ? load(pixels[i] + offset) : in_register(load(pixels[i] + offset));
  };
  Vec held[held_count];
  WEFT_UNROLL
  for (int i = 0; i < held_count; ++i) {
    held[i] = fetch(holds_weights, i);
  }
  WEFT_UNROLL
  for (int j = 0; j < passing_count; ++j) {
    keep_order();
    const Vec passing = fetch(!holds_weights, j);
    WEFT_UNROLL
    for (int i = 0; i < held_count; ++i) {
      Vec& sum = accumulators[holds_weights ? i * Vectors + j : j * Vectors + i];
      sum = Rows == 1 ? multiply_add(held[i], passing, sum)
                      : Reals<float>::multiply_accumulate(held[i], passing, sum);
    }
  }
}

/// The whole epilogue, for accumulators that lie in memory. If the residual is `to`, an earlier
/// vector has already replaced it in the lanes that overlap, so those are left as they are.
WEFT_NOINLINE inline void store_with_every_step(const PlaneArgs& args, const PixelVector* vectors,
                                                Range outputs, int vector_count,
                                                const Vec* accumulators) noexcept {
  for (int v = 0; v < vector_count; ++v) {
    const PixelVector vector = vectors[v];
    float* to = args.to + vector.to;
    for (Index row = outputs.begin; row < outputs.end(); ++row) {
      Vec sum = accumulators[(row - outputs.begin) * vector_count + v] +
                splat(args.bias == nullptr ? 0 : args.bias[row]);
      if (args.residual != nullptr) {
        const float* residual = args.residual + vector.to + row * args.residual_stride;
        prefetch(residual, vector_count * lanes + lanes - 1);
        sum += load(residual);
      }
      const Vec value = args.clamp_and_scale(sum, row);
      float* result = to + row * args.to_stride;
      prefetch(result, vector_count * lanes + lanes - 1);
      store(result, vector.overlap == 0 ? value : keep_first(load(result), vector.overlap, value));
    }
  }
}

/// Saves a micro-tile's accumulators for the next block of the depth, or stores them as results.
template <int Rows, int Vectors>
WEFT_INLINE void store_plane_tile(const PlaneArgs& args, const PixelVector* vectors, Index output,
                                  float* partial, Vec (&accumulators)[Rows * Vectors]) {
  if (!args.is_first_block) {
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      accumulators[i] += load(partial + i * lanes);
    }
  }
  if (!args.is_last_block) {
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(partial + i * lanes, accumulators[i]);
    }
    return;
  }
  const Index rows = smaller(Rows, args.outputs - output);
  if (args.residual != nullptr || args.scale != nullptr) [[unlikely]] {
    // Passing the accumulators themselves would keep them in memory all along.
    Vec stored[Rows * Vectors];
    WEFT_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      stored[i] = accumulators[i];
    }
    return store_with_every_step(args, vectors, {output, rows}, Vectors, stored);
  }
  // With a short depth this is much of the time, so it runs straight through on few instructions.
  static constexpr float no_bias[Rows] = {};
  const float* bias = args.bias == nullptr ? no_bias : args.bias + output;
  const Vec low = splat(args.low);
  const Vec high = splat(args.high);
  Index places[Vectors];
  WEFT_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    places[v] = vectors[v].to;
  }
  float* to = args.to + output * args.to_stride;
  WEFT_UNROLL
  for (int row = 0; row < Rows; ++row) {
    const Vec addend = splat(bias[row]);
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(to + places[v], clamp_between(accumulators[row * Vectors + v] + addend, low, high));
      // Once for each cache line, this prefetches where the next micro-tile will store.
      if (Rows > 1 && v * lanes % plane_line_floats == 0) {
        prefetch(to, places[v] + Vectors * lanes + plane_line_floats - 1);
      }
    }
    if (row + 1 == rows) [[unlikely]] {
      return;
    }
    to += args.to_stride;
  }
}

/// A micro-tile's pixels, for the first steps of the depth, copied into a panel as in GEMM. A step
/// then needs no offset, and its vectors straddle no cache lines. That repays the copy once a few
/// panels of weights have used it.
template <int Rows, int Vectors>
class PixelPanel {
 public:
  static constexpr int width = Vectors * lanes;

  /// How many steps of a block are worth copying.
  WEFT_INLINE static Index depth_for(const PlaneArgs& args) {
    constexpr Index fewest_uses = 5;
    const bool repays = is_compiled && args.outputs >= fewest_uses * Rows;
    return repays ? smaller(args.depth, most_depth) & -k_unroll : 0;
  }

  WEFT_INLINE void pack(const float* const (&pixels)[Vectors], const Index* offsets, Index depth) {
    for (Index k = 0; k < depth; ++k) {
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        store(panel_ + k * width + v * lanes, load(pixels[v] + offsets[k]));
      }
    }
  }

  WEFT_INLINE void accumulate(const float* weights, Index depth,
                              Vec (&accumulators)[Rows * Vectors]) const {
    for (const float* row = panel_; row != panel_ + depth * width;
         row += k_unroll * width, weights += k_unroll * Rows) {
      const float* vectors[Vectors];
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        vectors[v] = row + v * lanes;
      }
      WEFT_UNROLL
      for (int step = 0; step < k_unroll; ++step) {
        accumulate_planes<Rows>(weights + step * Rows, vectors, step * width, accumulators);
      }
    }
  }

 private:
  /// The shorter micro-kernels get few outputs, and 128-bit vectors seldom straddle a line.
  static constexpr bool is_compiled = Rows >= 4 && WEFT_VECTOR_BITS > 128;
  /// As much as leaves L1 room for the weights and the results.
  static constexpr Index most_depth = is_compiled ? 4096 / width : 1;

  alignas(64) float panel_[most_depth * width];
};

/// The pixels of one micro-tile stay in L1 while every panel of weights passes by. Meanwhile each
/// panel prefetches its share of the next micro-tile's pixels.
template <int Rows, int Vectors>
WEFT_NOINLINE void multiply_planes(const PlaneArgs& shared) noexcept {
  const PlaneArgs args = shared;  // A copy, which the compiler knows the stores cannot change.
  const Index prefetches_per_panel =
      args.is_far ? divide_up(args.depth, divide_up(args.outputs, Rows)) : 0;
  const PixelVector* vectors = args.vectors;
  Index partial_offset = 0;
  PixelPanel<Rows, Vectors> panel;
  const Index packed_depth = PixelPanel<Rows, Vectors>::depth_for(args);
  for (Index tile = 0; tile < args.micro_tiles; ++tile, vectors += Vectors) {
    const float* pixels[Vectors];
    WEFT_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      pixels[v] = as_computed(args.planes + vectors[v].from);
    }
    panel.pack(pixels, args.offsets, packed_depth);
    const float* weights = args.weights;
    for (Index output = 0, prefetched = 0; output < args.outputs; output += Rows) {
      for (const Index end = smaller(prefetched + prefetches_per_panel, args.depth);
           prefetched < end; ++prefetched) {
        WEFT_UNROLL
        for (int i = 0; i < Vectors * lanes; i += plane_line_floats) {
          prefetch(pixels[Vectors - 1], args.offsets[prefetched] + Vectors * lanes + lanes - 1 - i);
        }
      }
      Vec accumulators[Rows * Vectors];
      WEFT_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        accumulators[i] = splat(0.0F);
      }
      panel.accumulate(weights, packed_depth, accumulators);
      weights += packed_depth * Rows;
      for (const Index* offset = args.offsets + packed_depth; offset != args.offsets + args.depth;
           ++offset) {
        accumulate_planes<Rows>(weights, pixels, *offset, accumulators);
        weights += Rows;
      }
      store_plane_tile<Rows, Vectors>(args, vectors, output, args.partial + partial_offset,
                                      accumulators);
      partial_offset += args.is_first_block && args.is_last_block ? 0 : Rows * Vectors * lanes;
    }
  }
}

/// One shape of the micro-kernel, chosen at run time.
struct PlaneMicroKernel {
  Index rows;     ///< Output channels.
  Index columns;  ///< Pixels.
  double cycles;  ///< For one step along the depth.
  void (*multiply)(const PlaneArgs& args) noexcept;
};

/// A step waits either for its multiply-adds, at about two in a cycle, or for its loads. A vector
/// of pixels costs more to load than a weight, because it may straddle two cache lines.
constexpr double plane_step_cycles(int rows, int vectors) {
  // In fortieths of a cycle.
  const int multiplying = rows * vectors * 21;
  const int loading = vectors * 36 + rows * 20;
  return static_cast<double>(larger(multiplying, loading)) / 40;
}

template <int Rows, int Vectors>
inline constexpr PlaneMicroKernel plane_microkernel{.rows = Rows,
                                                    .columns = Index{Vectors} * lanes,
                                                    .cycles = plane_step_cycles(Rows, Vectors),
                                                    .multiply = multiply_planes<Rows, Vectors>};

inline constexpr PlaneMicroKernel plane_microkernels[] = {
    plane_microkernel<mr, nr_vectors>, plane_microkernel<4, 3 * nr_vectors / 2>,
    plane_microkernel<3, 4>, plane_microkernel<1, 8>};

/// The shape that takes least time for each pixel. A later one must win by a margin.
WEFT_INLINE const PlaneMicroKernel& plane_microkernel_for(Index outputs) {
  constexpr double margin = 0.97;
  const auto cycles_per_pixel = [&](const PlaneMicroKernel& shape) {
    return static_cast<double>(divide_up(outputs, shape.rows)) * shape.cycles /
           static_cast<double>(shape.columns);
  };
  const PlaneMicroKernel* best = plane_microkernels;
  for (const PlaneMicroKernel& shape : plane_microkernels) {
    if (cycles_per_pixel(shape) < margin * cycles_per_pixel(*best)) {
      best = &shape;
    }
  }
  return *best;
}

}  // namespace weft::detail::WEFT_TARGET
