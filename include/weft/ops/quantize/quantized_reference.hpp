// The operators from bytes to bytes as plain loops: the definition of right.
//
// Each step of FP32 arithmetic is done in double and then rounded. That gives FP32's result, and
// the compiler cannot fuse it with the next.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/ops/quantize/quantize_reference.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>
#include <weft/ops/quantize/quantized_matmul.hpp>
#include <weft/ops/quantize/quantized_pool.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft::detail::reference {

/// The nearest float.
WEFT_NOINLINE inline double in_fp32(double exact) {
  return static_cast<float>(exact);
}

/// An input that has one value, or one for each channel.
inline double parameter(const Call& call, std::size_t input, Index channel = 0,
                        double if_absent = 0) {
  return Input{call, input, if_absent}[channel * channel_stride(call.input(input))];
}

/// Stores a number of steps as a byte. The zero point is the input after `y_scale`.
inline void store_steps(const Call& call, std::size_t y_scale, const Activation& activation,
                        Index offset, double steps) {
  const DType type = call.output(0).dtype();
  const Quantization by{static_cast<float>(parameter(call, y_scale)),
                        static_cast<float>(parameter(call, y_scale + 1))};
  double level = quantized(steps, {1, by.zero_point}, type);
  if (activation.clamps()) {
    level = std::fmin(level, quantized(activation.bounds().high, by, type));
    level = std::fmax(level, quantized(activation.bounds().low, by, type));
  }
  set_value_at(type, call.output_data<void>(0), offset, level);
}

/// What requantization.hpp describes, for one sum of products.
inline void store_sum(const Call& call, const Activation& activation, Index channel, Index offset,
                      Index residual_offset, Index products) {
  using In = QuantizedInput;
  const double bias = parameter(call, In::bias, channel);
  const bool is_bias_real = call.input(In::bias).dtype() == DType::f32;
  const auto sum =
      static_cast<std::int32_t>(products + (is_bias_real ? 0 : static_cast<Index>(bias)));
  if (call.output(0).dtype() == DType::i32) {
    call.output_data<std::int32_t>(0)[offset] = sum;
    return;
  }
  const double y_scale = parameter(call, In::y_scale, 0, 1);
  const double factor =
      in_fp32(parameter(call, In::x_scale, 0, 1) * parameter(call, In::w_scale, channel));
  const double scaled = in_fp32(in_fp32(sum) * in_fp32(factor / y_scale));
  const double biased = is_bias_real ? in_fp32(scaled + in_fp32(bias / y_scale)) : scaled;
  if (call.output(0).dtype() == DType::f32) {
    const double result = in_fp32(biased + Input{call, In::residual, -0.0}[residual_offset]);
    call.output_data<float>(0)[offset] = call.is_reproducible()
                                             ? activation.in_fp32(static_cast<float>(result))
                                             : static_cast<float>(activation(result));
  } else {
    store_steps(call, In::y_scale, activation, offset, biased);
  }
}

/// The elements of an input of bytes, less a zero point.
class CentredBytes {
 public:
  CentredBytes(const Call& call, std::size_t input, std::size_t zero_point, Index channel = 0)
      : bytes_{call.input_data<std::uint8_t>(input)},
        sign_bit_{call.input(input).dtype() == DType::i8 ? 128 : 0},
        zero_{static_cast<int>(parameter(call, zero_point, channel))} {}

  WEFT_INLINE Index operator[](Index offset) const {
    return (bytes_[offset] ^ sign_bit_) - sign_bit_ - zero_;
  }

 private:
  const std::uint8_t* bytes_;
  int sign_bit_;
  int zero_;
};

/// Calls `visit(at)` for each element of an image: its batch, channel, slice, row and column.
template <class Visit>
void for_each_place(const Image& y, const Visit& visit) {
  const Shape places{y.batch.size, y.channel.size, y.slice().size, y.row().size, y.column().size};
  for_each_index({DType::u8, places}, visit);
}

inline Index offset_of(const Image& image, const Dims& at) {
  return image.offset(at[0], at[1], at[2], at[3], at[4]);
}

/// Calls `visit(offset, i, j, k)` for each tap inside x of the window at `at`. The offset is that
/// of the pixel's first channel.
template <class Visit>
void for_each_tap(const Image& x, const Window (&windows)[3], const Dims& at, const Visit& visit) {
  const auto source = [&](int axis, Index tap) { return windows[axis].source(at[2 + axis], tap); };
  Range taps[3];
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = windows[axis];
    taps[axis] = inside(source(axis, 0), window.dilation, window.taps, x.along[axis].size);
  }
  for (Index i = taps[0].begin; i < taps[0].end(); ++i) {
    for (Index j = taps[1].begin; j < taps[1].end(); ++j) {
      for (Index k = taps[2].begin; k < taps[2].end(); ++k) {
        visit(x.offset(at[0], 0, source(0, i), source(1, j), source(2, k)), i, j, k);
      }
    }
  }
}

WEFT_COLD inline RunStatus run_quantized_conv(const Call& call) noexcept {
  using In = QuantizedInput;
  const ConvShape shape{call, false};
  const Filters& filters = shape.w;
  const CentredBytes x{call, In::x, In::x_zero};
  for_each_place(shape.y, [&](const Dims& at) {
    const CentredBytes w{call, In::w, In::w_zero, at[1]};
    const Index group = at[1] / filters.output.size;
    const Index filter = filters.offset(group, at[1] % filters.output.size, 0, 0);
    Index sum = 0;
    for_each_tap(shape.x, shape.windows, at, [&](Index pixel, Index i, Index j, Index k) {
      const Index tap = filter + i * filters.along[0].stride + j * filters.along[1].stride +
                        k * filters.along[2].stride;
      for (Index input = 0; input < filters.input.size; ++input) {
        sum += x[pixel + (group * filters.input.size + input) * shape.x.channel.stride] *
               w[tap + input * filters.input.stride];
      }
    });
    store_sum(call, call.attributes<ConvAttributes>().activation, at[1], offset_of(shape.y, at),
              offset_of(shape.residual, at), sum);
  });
  return {};
}

WEFT_COLD inline RunStatus run_quantized_matmul(const Call& call) noexcept {
  using In = QuantizedInput;
  const MatmulShape shape{call};
  const CentredBytes a{call, In::x, In::x_zero};
  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<5> start = shape.batch.at(item);
    for (Index j = 0; j < shape.c.columns; ++j) {
      const CentredBytes b{call, In::w, In::w_zero, j};
      for (Index i = 0; i < shape.c.rows; ++i) {
        Index sum = 0;
        for (Index k = 0; k < shape.a.columns; ++k) {
          sum += a[start[0] + shape.a.offset(i, k)] * b[start[1] + shape.b.offset(k, j)];
        }
        store_sum(call, call.attributes<MatmulAttributes>().activation, j,
                  start[4] + shape.c.offset(i, j), start[3] + shape.extras[1].offset(i, j), sum);
      }
    }
  }
  return {};
}

WEFT_COLD inline RunStatus run_quantized_add(const Call& call) noexcept {
  using In = QuantizedAddInput;
  const auto steps = [&](std::size_t input, Index offset) {
    const double factor = in_fp32(parameter(call, input + 1) / parameter(call, In::y_scale));
    return in_fp32(static_cast<double>(CentredBytes{call, input, input + 2}[offset]) * factor);
  };
  const Loop<3> loop = quantized_add_loop(call);
  for (Index i = 0; i < call.output(0).count(); ++i) {
    const Offsets<3> at = loop.at(i);
    const double of_b = call.input(In::b).present() ? steps(In::b, at[1]) : 0;
    store_steps(call, In::y_scale, call.attributes<QuantizedAddAttributes>().activation, at[2],
                in_fp32(steps(In::a, at[0]) + of_b));
  }
  return {};
}

WEFT_COLD inline RunStatus run_quantized_average_pool(const Call& call) noexcept {
  using In = QuantizedPoolInput;
  const PoolShape shape{call};
  const Image y{call.output(0), call.input(In::x).layout()};
  const CentredBytes x{call, In::x, In::x_zero};
  for_each_place(y, [&](const Dims& at) {
    Index sum = 0;
    for_each_tap(shape.x, shape.windows, at,
                 [&](Index pixel, Index /*i*/, Index /*j*/, Index /*k*/) {
                   sum += x[pixel + at[1] * shape.x.channel.stride];
                 });
    double divisor = 1;
    for (int axis = 0; axis < 3; ++axis) {
      divisor = in_fp32(divisor * in_fp32(static_cast<double>(shape.divisor(axis, at[2 + axis]))));
    }
    const double factor =
        in_fp32(parameter(call, In::x_scale) / in_fp32(parameter(call, In::y_scale) * divisor));
    store_steps(call, In::y_scale, {}, offset_of(y, at),
                in_fp32(in_fp32(static_cast<double>(sum)) * factor));
  });
  return {};
}

inline constexpr Kernel quantized_conv{
    .name = "quantized_conv.i8.reference", .backend = "reference", .run = run_quantized_conv};
inline constexpr Kernel quantized_matmul{
    .name = "quantized_matmul.i8.reference", .backend = "reference", .run = run_quantized_matmul};
inline constexpr Kernel quantized_add{
    .name = "quantized_add.i8.reference", .backend = "reference", .run = run_quantized_add};
inline constexpr Kernel quantized_average_pool{.name = "quantized_average_pool.i8.reference",
                                               .backend = "reference",
                                               .run = run_quantized_average_pool};

}  // namespace weft::detail::reference
