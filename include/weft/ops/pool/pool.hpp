// The largest value, or the average, under each window, as ONNX's MaxPool and AveragePool define
// them. ops/conv/window.hpp describes x, and y has its layout. NaN is kept.
//
// `indices` has, for each maximum, its first place in x as if x were contiguous and channels first.
#pragma once

#include <weft/ops/conv/window.hpp>

namespace weft {

struct PoolAttributes {
  Dims kernel = {};  ///< If empty, the whole image: that is global pooling.
  Dims strides = {};
  Dims pads = {};
  Dims dilations = {};
  Padding padding = Padding::given;
  bool ceil_mode = false;             ///< Whether the last window may run past the padding.
  bool count_padding = false;         ///< Whether an average divides by the padding under it too.
  bool column_major_indices = false;  ///< Whether `indices` count the first spatial axis fastest.
};

namespace detail {

/// In FP32, a window is added up row by row, in partial sums of this many taps. That keeps the
/// rounding error small.
inline constexpr Index taps_per_partial_sum = 256;

struct PoolShape : Sliding {
  Index outputs[3] = {};
  bool count_padding;

  WEFT_INLINE explicit PoolShape(const Problem& problem)
      : Sliding{problem.attributes<PoolAttributes>(), problem.input(0)},
        count_padding{problem.attributes<PoolAttributes>().count_padding} {
    for (int axis = 0; axis < 3; ++axis) {
      const Window& window = windows[axis];
      outputs[axis] = window.outputs();
      // Rounding up adds a window only if that starts before the padding at the end.
      const bool adds = problem.attributes<PoolAttributes>().ceil_mode &&
                        window.reach(outputs[axis]) < window.padded_size &&
                        window.source(outputs[axis], 0) < x.along[axis].size;
      outputs[axis] += adds ? 1 : 0;
    }
  }

  /// The taps of an output that are inside x.
  [[nodiscard]] WEFT_INLINE Range taps(int axis, Index output) const {
    const Window& window = windows[axis];
    return inside(window.source(output, 0), window.dilation, window.taps, x.along[axis].size);
  }

  /// This axis's factor of what an average divides by.
  [[nodiscard]] WEFT_INLINE Index divisor(int axis, Index output) const {
    const Window& window = windows[axis];
    return count_padding
               ? inside(output * window.stride, window.dilation, window.taps, window.padded_size)
                     .size
               : taps(axis, output).size;
  }
};

inline TensorDesc pooled_image(const char* op, const Problem& problem, bool is_max) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<PoolAttributes>();
  check_sliding(op, attributes, x, attributes.ceil_mode);
  if (!is_floating(x.dtype()) && (!is_max || !is_byte(x.dtype()))) {
    fail({op, ": x is ", x, ", but must be floating-point", is_max ? ", i8 or u8" : ""});
  }
  const PoolShape shape{problem};
  for (const SpatialAxis axis : spatial_axes) {
    if (shape.taps(axis, 0).size == 0 || shape.taps(axis, shape.outputs[axis] - 1).size == 0) {
      fail({op, ": a window would hold only padding: pads is ", attributes.pads, ", kernel is ",
            attributes.kernel, ", dilations is ", attributes.dilations, ", x is ", x});
    }
  }
  return image_like(x, shape.x.channel.size, shape.outputs);
}

template <bool is_max>
TensorDesc infer_pool(const Problem& problem, int output) {
  const TensorDesc y = pooled_image(is_max ? "max_pool" : "average_pool", problem, is_max);
  return {output == 0 ? y.dtype() : DType::i64, y.shape(), y.layout()};
}

WEFT_COLD inline Attributes read_pool(const NodeReader& node) {
  auto attributes = read_window<PoolAttributes>(node);
  attributes.kernel = node.dims("kernel_shape");
  if (attributes.kernel.rank() == 0) {
    fail({"kernel_shape is missing"});
  }
  attributes.ceil_mode = node.flag("ceil_mode");
  attributes.count_padding = node.flag("count_include_pad");
  attributes.column_major_indices = node.flag("storage_order");
  return attributes;
}

/// No window is larger than one channel of the input.
inline double pool_cost(const Problem& problem) {
  return count_without_axis(problem.input(0), 1);
}

WEFT_UNIQUE inline constexpr Contract max_pool_contract{
    .name = "max_pool",
    .inputs = {{"x"}},
    .outputs = {{"y"}, {.name = "indices", .optional = true}},
    .attributes = &attribute_type<PoolAttributes>,
    .infer = infer_pool<true>,
    .node = {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
             read_pool},
    .cost = pool_cost,
    .types = {.inputs = {real_types | byte_types},
              .outputs = {DType::none, DType::i64},
              .widens_halves = true},
};

WEFT_UNIQUE inline constexpr Contract average_pool_contract{
    .name = "average_pool",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PoolAttributes>,
    .infer = infer_pool<false>,
    .node = {"AveragePool",
             "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", read_pool},
    .cost = pool_cost,
    .types = {.inputs = {real_types}, .widens_halves = true},
};

}  // namespace detail
}  // namespace weft
