// dft: the discrete Fourier transform of n samples along one axis.
//
//   forward   y[k] =         sum over j of window[j] x[j] exp(-2 pi i j k / n)
//   inverse   y[j] = 1 / n * sum over k of           x[k] exp(+2 pi i j k / n)
//
// A tensor's last axis has size 1 for real numbers, or 2 for complex ones. A real signal's bin n -
// k is the conjugate of bin k, so a one-sided spectrum stops at n / 2. The one-sided inverse takes
// such a spectrum and gives a real signal.
#pragma once

#include <optional>

#include <weft/core/loop.hpp>
#include <weft/registry/contract.hpp>
#include <weft/registry/single_index.hpp>

namespace weft {

struct DftAttributes {
  int axis = -2;
  /// n, to which x is cut or padded with zeros. By default it is what x's size implies.
  std::optional<Index> length = {};
  bool inverse = false;
  bool onesided = false;
};

namespace detail {

/// It keeps every size that a kernel works out far from overflowing.
inline constexpr Index longest_dft = Index{1} << 30;

/// Where the numbers of one signal lie.
struct SignalLayout {
  Index count;
  Index stride;
  Index imaginary;  ///< From a real part to its imaginary part.
  bool is_complex;
};

/// A valid problem as a loop over signals.
struct DftShape {
  Index length;
  SignalLayout x;  ///< Its count is of the numbers that are read.
  SignalLayout y;
  Loop<2> signals;

  WEFT_INLINE explicit DftShape(const Problem& problem) {
    const auto& attributes = problem.attributes<DftAttributes>();
    const TensorDesc& from = problem.input(0);
    const TensorDesc& to = problem.output(0);
    const int axis = attributes.axis < 0 ? attributes.axis + from.rank() : attributes.axis;
    const bool is_y_halved = attributes.onesided && !attributes.inverse;
    const bool is_x_halved = attributes.onesided && attributes.inverse;
    length = is_y_halved ? attributes.length.value_or(from.size(axis)) : to.size(axis);
    x = {smaller(from.size(axis), is_x_halved ? length / 2 + 1 : length), from.stride(axis),
         from.stride(-1), from.size(-1) == 2};
    y = {to.size(axis), to.stride(axis), to.stride(-1), to.size(-1) == 2};
    for (int other = 0; other < from.rank() - 1; ++other) {
      if (other != axis) {
        signals.add(from.size(other), {from.stride(other), to.stride(other)});
      }
    }
  }
};

inline TensorDesc infer_dft(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<DftAttributes>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& window = problem.input(1);
  check_floating("dft", x);
  check_same_dtype("dft", "window", window, x);
  const int axis = checked_axis("dft", attributes.axis, x);
  if (axis == x.rank() - 1 || (x.size(-1) != 1 && x.size(-1) != 2)) {
    fail({"dft: the last axis holds a real or a complex number, and is not transformed, but x is ",
          x, " and the axis is ", attributes.axis});
  }
  const bool gives_reals = attributes.onesided && attributes.inverse;
  const Index length =
      attributes.length.value_or(gives_reals ? 2 * (x.size(axis) - 1) : x.size(axis));
  if (length < 1 || length > longest_dft) {
    fail({"dft: the length must be from 1 to 2^30, but is ", length, "; x is ", x});
  }
  if (window.present() && (window.shape() != Shape{length} || attributes.inverse)) {
    fail({"dft: window is ", window, ", but must be a vector of ", length,
          ", and goes only with a forward transform"});
  }
  Shape shape = x.shape();
  shape[axis] = attributes.onesided && !attributes.inverse ? length / 2 + 1 : length;
  shape[x.rank() - 1] = gives_reals ? 1 : 2;
  return {x.dtype(), shape};
}

WEFT_COLD inline void set_dft_axis(const InputView& given, Attributes& attributes) {
  attributes.get_if<DftAttributes>()->axis = NodeReader::checked_axis(only_index(given));
}

/// Before opset 20 the axis is an attribute, and has another default.
WEFT_COLD inline Attributes read_dft(const NodeReader& node) {
  return DftAttributes{.axis = node.axis(node.opset() < 20 ? 1 : -2),
                       .inverse = node.flag("inverse"),
                       .onesided = node.flag("onesided")};
}

WEFT_UNIQUE inline constexpr Contract dft_contract{
    .name = "dft",
    .inputs = {{"x"}, {.name = "window", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<DftAttributes>,
    .infer = infer_dft,
    .node = {.op = "DFT",
             .attributes = "axis inverse onesided",
             .read = read_dft,
             .most_inputs = 3},
    .shape_operands = {{"dft_length", 1, set_index<DftAttributes, &DftAttributes::length>},
                       {"axis", 2, set_dft_axis}},
    .cost = [](const Problem& problem) { return static_cast<double>(DftShape{problem}.length); },
    .types = {.inputs = {real_types}, .alike = 0b11, .widens_halves = true},
};

}  // namespace detail
}  // namespace weft
