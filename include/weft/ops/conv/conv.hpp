// y = activation(x convolved with w + bias + residual) * scale + shift, as ONNX's Conv and
// ConvTranspose define the convolution. ops/conv/window.hpp describes x, and y has its layout.
//
//                    w                                   or, if w states NHWC
//   conv             [out, in / groups, kernel...]       [out, kernel..., in / groups]
//   conv_transpose   [in, out / groups, kernel...]       [in, kernel..., out / groups]
//
// The bias, the scale and the shift have a value for each output channel. Padding is zeros.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/ops/conv/window.hpp>
#include <weft/ops/elementwise/activation.hpp>

namespace weft {

/// docs/reference/convolution.md says what each is for.
enum class ConvAlgorithm : std::uint8_t {
  automatic,
  direct,
  implicit_gemm,
  im2col,
  pointwise,
  winograd_2x2,
  winograd_4x4,
  winograd_lean,
  depthwise,
  winograd_3x3,
  winograd_1x6,
};

struct ConvAttributes {
  Dims strides = {};
  Dims pads = {};
  Dims dilations = {};
  Index groups = 1;
  Padding padding = Padding::given;
  Dims output_padding = {};  ///< Transposed only: added to the end of each axis.
  Dims output_shape = {};    ///< Transposed only: the spatial sizes, from which the pads follow.
  Activation activation = {};

  ConvAlgorithm algorithm = ConvAlgorithm::automatic;
  bool winograd = true;                    ///< Whether those algorithms may be used.
  std::size_t workspace_limit = SIZE_MAX;  ///< In bytes, for all threads together.
};

namespace detail {

/// The places of the operands.
struct ConvInput {
  enum : std::size_t { x, w, bias, residual, scale, shift, count };
};

/// The weights by what their axes mean. Outputs and inputs are those of one group.
struct Filters {
  Extent group;
  Extent output;
  Extent input;
  Extent along[3];
  Index origin = 0;  ///< The offset of the first tap.
  Index strides[3];  ///< Along each axis, how far they move from one output to the next.

  WEFT_INLINE Filters(const Problem& problem, bool transposed) {
    const Image w{problem.input(ConvInput::w)};
    const auto& attributes = problem.attributes<ConvAttributes>();
    const Index groups = attributes.groups;
    const Extent divided{w.batch.size / groups, w.batch.stride};
    group = {groups, divided.size * divided.stride};
    output = transposed ? w.channel : divided;
    input = transposed ? divided : w.channel;
    for (int axis = 0; axis < 3; ++axis) {
      const int place = place_of(static_cast<SpatialAxis>(axis), problem.input(ConvInput::w));
      along[axis] = w.along[axis];
      strides[axis] = transposed ? 1 : entry(attributes.strides, place, 1);
    }
  }

  [[nodiscard]] WEFT_INLINE Index taps() const {
    return along[0].size * along[1].size * along[2].size;
  }

  /// Taps are counted slice by slice and row by row.
  [[nodiscard]] WEFT_INLINE Index tap_offset(Index tap) const {
    const Index line = tap / along[2].size;
    return line / along[1].size * along[0].stride + line % along[1].size * along[1].stride +
           tap % along[2].size * along[2].stride;
  }

  [[nodiscard]] WEFT_INLINE Index offset(Index g, Index o, Index i, Index tap) const {
    return origin + g * group.stride + o * output.stride + i * input.stride + tap_offset(tap);
  }
};

/// A transposed convolution's window is that of the convolution from y back to x.
WEFT_INLINE Window transposed_window(const ConvAttributes& attributes, const TensorDesc& x,
                                     SpatialAxis axis, Index size, Index taps, Index& outputs) {
  const int place = place_of(axis, x);
  Window window = Window::of(attributes, x, axis, size, taps);
  const Index whole = window.reach(size) + entry(attributes.output_padding, place, 0);
  outputs = whole - (window.padded_size - size);
  if (attributes.padding != Padding::given || attributes.output_shape.rank() != 0) {
    outputs = entry(attributes.output_shape, place, size * window.stride);
    window.pad_before =
        (larger(whole - outputs, 0) + int{attributes.padding != Padding::same_upper}) / 2;
  }
  return window;
}

/// A valid problem, in the terms that kernels use.
struct ConvShape {
  Image x;
  Filters w;
  Image y;
  Image residual;
  Window windows[3];

  WEFT_INLINE ConvShape(const Problem& problem, bool transposed)
      : x{problem.input(0)},
        w{problem, transposed},
        y{problem.output(0), problem.input(0).layout()},
        residual{problem.input(ConvInput::residual), problem.input(0).layout()} {
    const auto& attributes = problem.attributes<ConvAttributes>();
    for (int i = 0; i < 3; ++i) {
      const auto axis = static_cast<SpatialAxis>(i);
      const Index size = x.along[i].size;
      windows[i] = transposed
                       ? transposed_window(attributes, problem.input(0), axis, size,
                                           w.along[i].size, y.along[i].size)
                       : Window::of(attributes, problem.input(0), axis, size, w.along[i].size);
    }
  }

  [[nodiscard]] WEFT_INLINE const Window& slices() const { return windows[slice_axis]; }
  [[nodiscard]] WEFT_INLINE const Window& rows() const { return windows[row_axis]; }
  [[nodiscard]] WEFT_INLINE const Window& columns() const { return windows[column_axis]; }
};

[[noreturn]] WEFT_COLD inline void refuse_conv(const char* op, const Problem& problem,
                                               const std::string& rule) {
  fail({op, ": ", rule, ": x is ", problem.input(0), ", w is ", problem.input(1)});
}

inline Filters checked_filters(const char* op, const Problem& problem, bool transposed) {
  const Index groups = problem.attributes<ConvAttributes>().groups;
  const Index channels = Image{problem.input(0)}.channel.size;
  if (problem.input(1).rank() != problem.input(0).rank()) {
    refuse_conv(op, problem, "x and w differ in rank");
  }
  if (groups < 1 || channels % groups != 0 || problem.input(1).size(0) % groups != 0) {
    refuse_conv(op, problem,
                join({groups, " groups do not divide both the input and output channels"}));
  }
  const Filters w{problem, transposed};
  if (channels / groups != w.input.size) {
    refuse_conv(op, problem,
                join({"x has ", channels / groups, " channels in each group and w expects ",
                      w.input.size}));
  }
  for (const Extent side : w.along) {
    if (side.size < 1 || side.size > largest_window_value) {
      refuse_conv(op, problem, "the kernel's sides must be from 1 to 2^30");
    }
  }
  return w;
}

inline void find_conv_sizes(const Problem& problem, const Filters& w, Index (&sizes)[3]) {
  const auto& attributes = problem.attributes<ConvAttributes>();
  const TensorDesc& x = problem.input(0);
  if (attributes.output_padding.rank() != 0 || attributes.output_shape.rank() != 0) {
    fail({"conv: output_padding and output_shape are for conv_transpose"});
  }
  Window windows[3];
  for (const SpatialAxis axis : spatial_axes) {
    windows[axis] = Window::of(attributes, x, axis, Image{x}.along[axis].size, w.along[axis].size);
    sizes[axis] = windows[axis].outputs();
  }
  if (const std::string rule = misfit(windows, x); !rule.empty()) {
    refuse_conv("conv", problem, rule);
  }
}

inline void find_transposed_sizes(const Problem& problem, const Filters& w, Index (&sizes)[3]) {
  const char* op = "conv_transpose";
  const auto& attributes = problem.attributes<ConvAttributes>();
  const TensorDesc& x = problem.input(0);
  check_list(op, "output_padding", attributes.output_padding, x.rank() - 2, 0);
  check_list(op, "output_shape", attributes.output_shape, x.rank() - 2, 1);
  for (const SpatialAxis axis : spatial_axes) {
    const Index size = Image{x}.along[axis].size;
    if (size < 1 || size > largest_window_value) {
      refuse_conv(op, problem, "the sides of x must be from 1 to 2^30");
    }
    const Window window =
        transposed_window(attributes, x, axis, size, w.along[axis].size, sizes[axis]);
    if (entry(attributes.output_padding, place_of(axis, x), 0) >=
        larger(window.stride, window.dilation)) {
      refuse_conv(op, problem, "output_padding must be less than the stride or the dilation");
    }
    if (sizes[axis] < 1) {
      refuse_conv(op, problem, join({"pads ", attributes.pads, " leave no output"}));
    }
  }
}

template <bool transposed>
TensorDesc infer_conv(const Problem& problem, int /*output*/) {
  const char* op = transposed ? "conv_transpose" : "conv";
  const TensorDesc& x = problem.input(0);
  check_window_attributes(op, problem.attributes<ConvAttributes>(), x);
  check_same_dtype(op, "w", problem.input(1), x);
  const Filters w = checked_filters(op, problem, transposed);
  Index sizes[3];
  (transposed ? find_transposed_sizes : find_conv_sizes)(problem, w, sizes);
  const Index channels = checked_product(w.group.size, w.output.size);
  const TensorDesc y = image_like(x, channels, sizes);

  for (const std::size_t i : {ConvInput::bias, ConvInput::scale, ConvInput::shift}) {
    const char* name = i == ConvInput::bias ? "bias" : i == ConvInput::scale ? "scale" : "shift";
    check_same_dtype(op, name, problem.input(i), x);
    if (problem.input(i).present() && problem.input(i).shape() != Shape{channels}) {
      refuse_conv(
          op, problem,
          join({name, " is ", problem.input(i), ", not one value for each output channel"}));
    }
  }
  if (problem.input(ConvInput::scale).present() != problem.input(ConvInput::shift).present()) {
    fail({op, ": scale and shift must be given together"});
  }
  const TensorDesc& residual = problem.input(ConvInput::residual);
  if (residual.present() && !can_hold(residual, y)) {
    fail({op, ": residual is ", residual, ", but the result is ", y});
  }
  return y;
}

/// `weights` is their place among the node's inputs.
WEFT_COLD inline ConvAttributes read_conv_of(const NodeReader& node, std::size_t weights) {
  auto attributes = read_window<ConvAttributes>(node);
  attributes.groups = node.integer("group", 1);
  attributes.output_padding = node.dims("output_padding");
  attributes.output_shape = node.dims("output_shape");
  const Dims kernel = node.dims("kernel_shape");
  const TensorDesc w = node.constant_input(weights).desc();
  if (kernel.rank() != 0 && w.rank() > 2 &&
      kernel != Dims{std::span{w.shape().begin() + 2, w.shape().end()}}) {
    fail({"kernel_shape is ", kernel, ", but the weights are ", w});
  }
  return attributes;
}

WEFT_COLD inline Attributes read_conv(const NodeReader& node) {
  return read_conv_of(node, ConvInput::w);
}

/// Each result is a sum over one filter.
template <bool transposed>
double conv_cost(const Problem& problem) {
  return count_without_axis(problem.input(ConvInput::w), transposed ? 1 : 0);
}

template <bool transposed>
constexpr Contract convolution(const char* name, const char* op, const char* attributes) {
  return {.name = name,
          .inputs = {{"x"},
                     {"w"},
                     {.name = "bias", .optional = true},
                     {.name = "residual", .optional = true, .in_place = true},
                     {.name = "scale", .optional = true},
                     {.name = "shift", .optional = true}},
          .outputs = {{"y"}},
          .attributes = &attribute_type<ConvAttributes>,
          .infer = infer_conv<transposed>,
          .node = {.op = op, .attributes = attributes, .read = read_conv, .most_inputs = 3},
          .cost = conv_cost<transposed>,
          .types = {.inputs = {all_types},
                    .alike = 0b111111,
                    .with_kernels = only(DType::f32),
                    .widens_halves = true}};
}

WEFT_UNIQUE inline constexpr Contract conv_contract =
    convolution<false>("conv", "Conv", "auto_pad dilations group kernel_shape pads strides");
WEFT_UNIQUE inline constexpr Contract conv_transpose_contract = convolution<true>(
    "conv_transpose", "ConvTranspose",
    "auto_pad dilations group kernel_shape output_padding output_shape pads strides");

}  // namespace detail
}  // namespace weft
