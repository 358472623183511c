// y = activation(x convolved with w, plus bias), in two dimensions, as ONNX's Conv defines it.
// x is NCHW unless it states NHWC, and y follows it. w is [out, in / groups, height, width], or
// [out, height, width, in / groups] if it states NHWC. Padding is zeros.
#pragma once

#include <cstdint>

#include <weft/ops/activation.hpp>
#include <weft/ops/contract.hpp>

namespace weft {

enum class Padding : std::uint8_t {
  given,       ///< As `pads` says.
  same_upper,  ///< The output is ceil(input / stride) long; an odd zero goes at the end.
  same_lower,  ///< The same, with an odd zero at the beginning.
};

/// An empty list means the default on every axis.
struct ConvAttributes {
  Dims strides = {};    ///< Height, width.
  Dims pads = {};       ///< Top, left, bottom, right.
  Dims dilations = {};  ///< Height, width.
  Index groups = 1;
  Padding padding = Padding::given;
  Activation activation = {};
};

namespace detail {

struct Extent {
  Index size;
  Index stride;
};

/// A rank-4 operand by what its axes mean. For weights, `batch` is the output channel.
struct Image {
  Extent batch;
  Extent channel;
  Extent row;
  Extent column;

  WEFT_INLINE Image(const TensorDesc& desc, Layout layout)
      : batch{extent(desc, 0)},
        channel{extent(desc, layout == Layout::nhwc ? 3 : 1)},
        row{extent(desc, layout == Layout::nhwc ? 1 : 2)},
        column{extent(desc, layout == Layout::nhwc ? 2 : 3)} {}
  WEFT_INLINE explicit Image(const TensorDesc& desc) : Image(desc, desc.layout()) {}

  [[nodiscard]] WEFT_INLINE Index offset(Index n, Index c, Index h, Index w) const {
    return n * batch.stride + c * channel.stride + h * row.stride + w * column.stride;
  }
  [[nodiscard]] WEFT_INLINE bool holds(Index h, Index w) const {
    return h >= 0 && h < row.size && w >= 0 && w < column.size;
  }

 private:
  WEFT_INLINE static Extent extent(const TensorDesc& desc, int axis) {
    return {desc.size(axis), desc.stride(axis)};
  }
};

/// How the kernel slides along one spatial axis: 0 is the height and 1 the width.
struct Window {
  Index stride;
  Index dilation;
  Index span;  ///< From the first tap to the last, inclusive.
  Index pad_before;
  Index padded_size;

  WEFT_INLINE Window(const ConvAttributes& attributes, int axis, Index size, Index taps)
      : stride{attributes.strides.rank() == 0 ? 1 : attributes.strides[axis]},
        dilation{attributes.dilations.rank() == 0 ? 1 : attributes.dilations[axis]},
        span{(taps - 1) * dilation + 1},
        pad_before{attributes.pads.rank() == 0 ? 0 : attributes.pads[axis]},
        padded_size{size + pad_before +
                    (attributes.pads.rank() == 0 ? 0 : attributes.pads[axis + 2])} {
    if (attributes.padding != Padding::given) {
      padded_size = larger(size, (divide_up(size, stride) - 1) * stride + span);
      pad_before = (padded_size - size + int{attributes.padding == Padding::same_lower}) / 2;
    }
  }

  [[nodiscard]] WEFT_INLINE Index outputs() const { return (padded_size - span) / stride + 1; }

  /// The input position under a tap. Outside [0, size) it is padding.
  [[nodiscard]] WEFT_INLINE Index source(Index output, Index tap) const {
    return output * stride + tap * dilation - pad_before;
  }
};

/// A valid problem, in the terms that kernels use.
struct ConvShape {
  Image x;
  Image w;
  Image y;
  Window rows;
  Window columns;
  Index groups;
  Index group_outputs;  ///< Output channels in each group; w.channel.size gives the inputs.
  Index bias_stride;

  WEFT_INLINE explicit ConvShape(const Problem& problem)
      : x{problem.input(0)},
        w{problem.input(1)},
        y{problem.output(0), problem.input(0).layout()},
        rows{problem.attributes<ConvAttributes>(), 0, x.row.size, w.row.size},
        columns{problem.attributes<ConvAttributes>(), 1, x.column.size, w.column.size},
        groups{problem.attributes<ConvAttributes>().groups},
        group_outputs{w.batch.size / groups},
        bias_stride{problem.input(2).stride(0)} {}
};

/// Keeps a window's arithmetic far from overflow.
inline constexpr Index largest_window_value = Index{1} << 30;

inline void check_conv_list(const char* name, const Dims& values, int length, Index least) {
  bool valid = values.rank() == 0 || values.rank() == length;
  for (const Index value : values) {
    valid = valid && value >= least && value <= largest_window_value;
  }
  if (!valid) {
    fail({"conv: ", name, " is ", values, ", expected ", length, " values from ", least,
          " to 2^30"});
  }
}

inline TensorDesc infer_conv(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<ConvAttributes>();
  const TensorDesc& bias = problem.input(2);
  const auto refuse = [&](const std::string& rule) {
    fail({"conv: ", rule, ": x is ", problem.input(0), ", w is ", problem.input(1)});
  };
  check_same_dtype("conv", "w", problem.input(1), problem.input(0));
  check_same_dtype("conv", "bias", bias, problem.input(0));
  check_conv_list("strides", attributes.strides, 2, 1);
  check_conv_list("dilations", attributes.dilations, 2, 1);
  check_conv_list("pads", attributes.pads, 4, 0);
  if (attributes.padding != Padding::given && attributes.pads.rank() != 0) {
    fail({"conv: pads cannot be given together with automatic padding"});
  }
  if (problem.input(0).rank() != 4 || problem.input(1).rank() != 4) {
    refuse("x and w need four axes");
  }

  const Image x{problem.input(0)};
  const Image w{problem.input(1)};
  const Index groups = attributes.groups;
  if (groups < 1 || x.channel.size % groups != 0 || w.batch.size % groups != 0) {
    refuse(join({groups, " groups do not divide the channels"}));
  }
  if (x.channel.size / groups != w.channel.size) {
    refuse(join({"x has ", x.channel.size / groups, " channels in each group and w expects ",
                 w.channel.size}));
  }
  if (bias.present() && bias.shape() != Shape{w.batch.size}) {
    refuse(join({"bias is ", bias, ", not one value for each output channel"}));
  }
  if (smaller(w.row.size, w.column.size) < 1 ||
      larger(w.row.size, w.column.size) > largest_window_value) {
    refuse("the kernel's sides must be from 1 to 2^30");
  }
  const Window rows{attributes, 0, x.row.size, w.row.size};
  const Window columns{attributes, 1, x.column.size, w.column.size};
  if (rows.span > rows.padded_size || columns.span > columns.padded_size) {
    refuse(join({"the kernel spans ", Shape{rows.span, columns.span},
                 ", more than the padded input, ", Shape{rows.padded_size, columns.padded_size}}));
  }

  const Layout layout = problem.input(0).layout();
  const Shape shape = layout == Layout::nhwc
                          ? Shape{x.batch.size, rows.outputs(), columns.outputs(), w.batch.size}
                          : Shape{x.batch.size, w.batch.size, rows.outputs(), columns.outputs()};
  return {problem.input(0).dtype(), shape, layout};
}

WEFT_UNIQUE inline constexpr Contract conv_contract{
    .name = "conv",
    .inputs = {{"x"}, {"w"}, {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ConvAttributes>,
    .infer = infer_conv,
};

}  // namespace detail
}  // namespace weft
