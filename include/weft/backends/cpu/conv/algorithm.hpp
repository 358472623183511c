// What a convolution algorithm provides. It packs the filters, computes one region of the output,
// and says what a region of given sizes would cost. Threads, workspace limits and transposed
// convolution are left to planner.hpp.
#pragma once

#include <weft/backends/cpu/conv/region.hpp>
#include <weft/backends/cpu/conv/sizing.hpp>
#include <weft/backends/cpu/conv/staging.hpp>
#include <weft/ops/conv/conv_in_order.hpp>

namespace weft::detail::WEFT_TARGET {

/// The shape and options of a plain convolution: a whole one, or one phase of a transposed one.
struct Conv : ConvShape {
  Activation activation;
  Precision precision;
  bool has_bias;
  bool has_residual;
  bool has_scale;      ///< Whether a scale and a shift follow the activation.
  Index y_origin = 0;  ///< For a phase, the offset of its first output in the whole of y.
  Index residual_origin = 0;

  WEFT_NOINLINE Conv(const Problem& problem, bool transposed)
      : ConvShape{problem, transposed},
        activation{problem.attributes<ConvAttributes>().activation},
        precision{problem.precision},
        has_bias{problem.input(ConvInput::bias).present()},
        has_residual{problem.input(ConvInput::residual).present()},
        has_scale{problem.input(ConvInput::scale).present()} {}
};

/// The operands' addresses. The bias, the scale and the shift are contiguous.
struct ConvData {
  const float* x;
  const float* filters;  ///< As the algorithm's FilterPacking left them.
  const float* bias;
  const float* residual;
  const float* scale;
  const float* shift;
  float* y;
};

/// For a size in a Blocking that has no limit.
inline constexpr Index unbounded = largest_size;

/// The regions that an algorithm would like.
struct Blocking {
  RegionSizes unit;  ///< Along each axis, a region begins at a multiple of this.
  RegionSizes largest;
  Index workspace_floats;  ///< Regions are made smaller until their workspace fits in this.
};

struct RegionCost {
  Index workspace_floats;  ///< It must never fall as the region grows.
  double cycles;
};

/// The layout in which an algorithm reads its filters.
struct FilterPacking {
  /// The size of the packed form, or 0 if these filters have none.
  Index (*floats)(const Filters& w);
  void (*pack)(const Filters& w, const float* from, float* to) noexcept;
  bool only_moves = false;  ///< Whether the weights keep their values, and only change places.
  /// Otherwise, this writes them back from the packed form: only nearly, if that `rounds` them.
  void (*unpack)(const Filters& w, const float* from, float* to) noexcept = nullptr;
  bool rounds = false;
};

struct Algorithm {
  ConvAlgorithm id;
  const char* name;
  Precision least_precision = Precision::strict;
  bool is_winograd = false;
  const FilterPacking* packing = nullptr;
  /// Why it cannot do a convolution, or null if it can. One that can do them all leaves this out.
  const char* (*declines)(const Conv& conv) = nullptr;
  Blocking (*blocking)(const Conv& conv);
  RegionCost (*cost)(const Conv& conv, const RegionSizes& sizes);
  /// Writes a region of y. An output's bits must not depend on the region that it falls in.
  void (*run)(const Conv& conv, const ConvData& data, const OutputRegion& region,
              float* workspace) noexcept;
  /// As in Kernel. Those that have it keep the order of ops/conv/conv_in_order.hpp.
  const char* (*unless_reproducible)(const Problem& problem) = nullptr;
};

inline const char* declines_3d_kernels(const Conv& conv) {
  return conv.slices().taps == 1 ? nullptr : "the kernel has three dimensions";
}

/// Whether each output sees the pixel of x in its own place, and no other: a 1x1 kernel with no
/// stride or padding.
WEFT_INLINE bool is_pixel_for_pixel(const Conv& conv) {
  bool same = true;
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = conv.windows[axis];
    same = same && window.taps == 1 && window.stride == 1 && window.pad_before == 0 &&
           conv.x.along[axis].size == conv.y.along[axis].size;
  }
  return same;
}

/// A region's output channels, numbered across all the groups.
WEFT_INLINE Range channels_of(const Conv& conv, const OutputRegion& region) {
  return {region.groups.begin * conv.w.output.size + region.outputs.begin,
          region.groups.size * region.outputs.size};
}

/// The slice of x that a region sees, for a kernel that is one slice deep. It may be padding.
WEFT_INLINE Index input_slice(const Conv& conv, const OutputRegion& region) {
  return conv.slices().source(region.slices.begin, 0);
}

/// The input channels in one block of a GEMM's depth. KC is this times the number of taps.
WEFT_INLINE Index gemm_block_inputs(const Filters& w) {
  return inputs_per_block(w.input.size, w.taps(), maths::ordered_depth);
}

}  // namespace weft::detail::WEFT_TARGET
