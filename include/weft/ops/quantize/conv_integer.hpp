// y = (x - x_zero_point) convolved with (w - w_zero_point) + bias, as ONNX's ConvInteger, for
// shapes as in ops/conv/conv.hpp. x and w are each u8 or i8, and y and the bias are i32. Padding
// stands for zero. Nothing saturates: the result is exact, modulo 2^32.
//
// A zero point has its operand's type. It is one value, or for w one for each output channel. Of
// the attributes, only the window and the groups count.
#pragma once

#include <cstdint>

#include <weft/ops/conv/conv.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail {

inline TensorDesc infer_conv_integer(const Problem& problem, int /*output*/) {
  constexpr const char* op = "conv_integer";
  const TensorDesc& x = problem.input(0);
  if (!is_byte(x.dtype()) || !is_byte(problem.input(1).dtype())) {
    refuse_conv(op, problem, "x and w must be u8 or i8");
  }
  check_window_attributes(op, problem.attributes<ConvAttributes>(), x);
  Index sizes[3];
  find_conv_sizes(problem, checked_filters(op, problem, false), sizes);
  const Index channels = problem.input(1).size(0);
  for (const std::size_t i : {0, 1}) {
    const TensorDesc& zero = problem.input(2 + i);
    const bool fits = zero.count() == 1 || (i == 1 && zero.shape() == Shape{channels});
    if (zero.present() && (zero.dtype() != problem.input(i).dtype() || !fits)) {
      refuse_conv(op, problem,
                  join({i == 0 ? "x" : "w", "_zero_point is ", zero,
                        ", but needs its operand's type, and one value",
                        i == 0 ? "" : " or one for each output channel"}));
    }
  }
  const TensorDesc& bias = problem.input(4);
  if (bias.present() && !can_hold(bias, {DType::i32, {channels}})) {
    refuse_conv(op, problem, join({"bias is ", bias, ", not one i32 for each output channel"}));
  }
  return {DType::i32, image_like(x, channels, sizes).shape(), x.layout()};
}

/// A node has no bias. That is for qlinear_conv.
WEFT_UNIQUE inline constexpr Contract conv_integer_contract{
    .name = "conv_integer",
    .inputs = {{"x"},
               {"w"},
               {.name = "x_zero_point", .optional = true},
               {.name = "w_zero_point", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ConvAttributes>,
    .infer = infer_conv_integer,
    .node = {.op = "ConvInteger",
             .attributes = "auto_pad dilations group kernel_shape pads strides",
             .read = read_conv,
             .most_inputs = 4},
    .cost = conv_cost<false>,
    .types = {.inputs = {byte_types, byte_types}, .alike = 0b101, .outputs = {DType::i32}},
};

namespace reference {

/// The elements of x or w, less a zero point.
class CentredBytes {
 public:
  CentredBytes(const Call& call, std::size_t input, Index channel)
      : bytes_{call.input_data<std::uint8_t>(input)},
        sign_bit_{call.input(input).dtype() == DType::i8 ? 128 : 0},
        zero_{static_cast<int>(Input{call, 2 + input}[channel * call.input(2 + input).stride(0)])} {
  }

  WEFT_INLINE int operator[](Index offset) const {
    return (bytes_[offset] ^ sign_bit_) - sign_bit_ - zero_;
  }

 private:
  const std::uint8_t* bytes_;
  int sign_bit_;
  int zero_;
};

/// `at` is the image, the channel, and a place along each spatial axis.
inline Index integer_window_sum(const Call& call, const ConvShape& shape, const Dims& at) {
  const CentredBytes x{call, 0, 0};
  const CentredBytes w{call, 1, at[1]};
  const Index group = at[1] / shape.w.output.size;
  const Index filter = shape.w.offset(group, at[1] % shape.w.output.size, 0, 0);
  const auto source = [&](int axis, Index tap) {
    return shape.windows[axis].source(at[2 + axis], tap);
  };
  Range taps[3];
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = shape.windows[axis];
    taps[axis] = inside(source(axis, 0), window.dilation, window.taps, shape.x.along[axis].size);
  }
  Index sum = 0;
  for (Index i = taps[0].begin; i < taps[0].end(); ++i) {
    for (Index j = taps[1].begin; j < taps[1].end(); ++j) {
      for (Index k = taps[2].begin; k < taps[2].end(); ++k) {
        const Index pixel = shape.x.offset(at[0], group * shape.w.input.size, source(0, i),
                                           source(1, j), source(2, k));
        const Index tap = filter + i * shape.w.along[0].stride + j * shape.w.along[1].stride +
                          k * shape.w.along[2].stride;
        for (Index input = 0; input < shape.w.input.size; ++input) {
          sum += Index{x[pixel + input * shape.x.channel.stride]} *
                 w[tap + input * shape.w.input.stride];
        }
      }
    }
  }
  return sum;
}

inline RunStatus run_conv_integer(const Call& call) noexcept {
  const ConvShape shape{call, false};
  const Image& y = shape.y;
  const Shape places{y.batch.size, y.channel.size, y.slice().size, y.row().size, y.column().size};
  for_each_index({DType::u8, places}, [&](const Dims& at) {
    const auto bias = static_cast<Index>(Input{call, 4}[at[1] * call.input(4).stride(0)]);
    call.output_data<std::int32_t>(0)[y.offset(at[0], at[1], at[2], at[3], at[4])] =
        static_cast<std::int32_t>(bias + integer_window_sum(call, shape, at));
  });
  return {};
}

inline constexpr Kernel conv_integer{
    .name = "conv_integer.i8.reference", .backend = "reference", .run = run_conv_integer};

}  // namespace reference
}  // namespace weft::detail
