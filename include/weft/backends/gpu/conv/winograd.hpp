// 3x3 convolution by Winograd's minimal filtering, F(4x4, 3x3). It computes a tile of 4 x 4 outputs
// from 6 x 6 inputs with 36 multiplications for each pair of channels, instead of 144:
//
//   y = A' [(G g G') * (B' d B)] A      for a filter g and a tile d; * is element by element
//
// The sum over the input channels is taken before the output transform. For each of the 36 points
// of a transformed tile it is then a matrix product, so there are four stages:
//
//   U[point][filter, input] = G g G'               transform_filters, once if they are constant
//   V[point][input, tile]   = B' d B               transform_inputs
//   M[point]                = U[point] V[point]    one batched product
//   y                       = A' M A               transform_outputs, with the epilogue
//
// The transforms interpolate at 0, +-5/8, +-3/2 and infinity, as the CPU's in simd/winograd.hpp do.
//
// Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016.
#pragma once

#include <weft/backends/gpu/conv/products.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view winograd_code = R"(
// The interpolation points are 0, +-PA, +-PB and infinity, in that order.
#define PA 0.625f
#define PB 1.5f
#define FOR(i, count) UNROLL for (int i = 0; i < count; ++i)

// v = B' d, along one axis. A point and its negative share their even and odd terms.
INLINE void input_transform(const float* d, float* v) {
  FOR(end, 2) {
    v[5 * end] = fma(PA * PA * PB * PB, d[end], fma(-(PA * PA + PB * PB), d[end + 2], d[end + 4]));
  }
  FOR(pair, 2) {
    const float point = pair ? PB : PA, other_squared = pair ? PA * PA : PB * PB;
    const float even = fma(-other_squared, d[2], d[4]), odd = fma(-other_squared, d[1], d[3]);
    v[2 * pair + 1] = fma(point, odd, even);
    v[2 * pair + 2] = fma(-point, odd, even);
  }
}

// u = G g, along one axis.
INLINE void filter_transform(const float* g, float* u) {
  u[0] = g[0] * (1 / (PA * PA * PB * PB));
  u[5] = g[2];
  FOR(pair, 2) {
    const float point = pair ? PB : PA, other_squared = pair ? PA * PA : PB * PB;
    const float even = fma(point * point, g[2], g[0]);
    const float factor = 1 / (2 * point * point * (point * point - other_squared));
    u[2 * pair + 1] = fma(point, g[1], even) * factor;
    u[2 * pair + 2] = fma(-point, g[1], even) * factor;
  }
}

// y = A' m, along one axis.
INLINE void output_transform(const float* m, float* y) {
  y[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
  y[1] = fma(PA, m[1] - m[2], PB * (m[3] - m[4]));
  y[2] = fma(PA * PA, m[1] + m[2], PB * PB * (m[3] + m[4]));
  y[3] = fma(PA * PA * PA, m[1] - m[2], fma(PB * PB * PB, m[3] - m[4], m[5]));
}

// Applies a transform to both axes: down each column, and then along each row. `read` is the
// expression for element (i, j) of its input, and `write` a statement that stores `value` as (i, j).
#define TRANSFORM(transform, In, Out, read, write) \
  float halfway[Out][In], in[In], out[Out]; \
  FOR(j, In) { \
    FOR(i, In) { in[i] = read; } \
    transform(in, out); \
    FOR(i, Out) { halfway[i][j] = out[i]; } \
  } \
  FOR(i, Out) { \
    transform(halfway[i], out); \
    FOR(j, Out) { const float value = out[j]; write; } \
  }

#define TILES (IMAGES * TILES_DOWN * TILES_ACROSS)

// This item's element of the matrix for point (i, j), where each matrix has `count` elements.
#define POINT(count) ((i * 6 + j) * (count) + ITEM)

// Element (i, j) of a tile.
INLINE Position in_tile(OPERANDS, Index channel_and_tile, Index i, Index j) {
  Position position = position_in(channel_and_tile % TILES, channel_and_tile / TILES, 1, TILES_DOWN, TILES_ACROSS);
  position.at[1] = 4 * position.at[1] + i;
  position.at[2] = 4 * position.at[2] + j;
  return position;
}

KERNEL(transform_filters, GROUP_SIZE) {
  if (ITEM < Y_CHANNELS * INPUTS) {
    const Index filter = ITEM / INPUTS;
    TRANSFORM(filter_transform, 3, 6, WEIGHT(filter / FILTERS, filter % FILTERS, ITEM % INPUTS, TAP_AT(3 * i + j)),
              SET_U(POINT(Y_CHANNELS * INPUTS), value))
  }
}

KERNEL(transform_inputs, GROUP_SIZE) {
  if (ITEM < X_CHANNELS * TILES) {
    TRANSFORM(input_transform, 6, 6, pixel_or_zero(GIVEN, in_tile(GIVEN, ITEM, i - PAD_1, j - PAD_2)),
              SET_V(POINT(X_CHANNELS * TILES), value))
  }
}

INLINE void epilogue(OPERANDS, Index point_and_group, Index filter, Index tile, Real sum) {
  SET_M((point_and_group * FILTERS + filter) * TILES + tile, sum);
}

KERNEL(transform_outputs, GROUP_SIZE) {
  if (ITEM < Y_CHANNELS * TILES) {
    TRANSFORM(output_transform, 6, 4, M(POINT(Y_CHANNELS * TILES)),
              const Position output = in_tile(GIVEN, ITEM, i, j);
              if (IS_IN(Y, output)) store_output(GIVEN, output, value))
  }
}
)";

/// When channels resemble each other, the roundings of a running sum all go the same way, and the
/// output transform magnifies that error. Blocks of 256 channels keep it within the promised 2e-5.
inline constexpr Summation winograd_summation{.block = 256, .staged_beyond = 256};

/// The total of those blocks is a running sum too.
inline constexpr Index winograd_max_inputs = 8192;

inline Index winograd_tiles(const ConvShape& shape) {
  return shape.y.batch.size * divide_up(shape.y.row().size, 4) *
         divide_up(shape.y.column().size, 4);
}

inline const char* unless_winograd_applies(const ConvShape& shape) {
  const auto fits = [](const Window& window) {
    return window.taps == 3 && window.stride == 1 && window.dilation == 1;
  };
  const bool is_flat = shape.slices().taps == 1 && shape.slices().padded_size == 1;
  if (!is_flat || !fits(shape.rows()) || !fits(shape.columns())) {
    return "the kernel is not 3x3 at stride 1";
  }
  if (shape.w.input.size > winograd_max_inputs) {
    return "a group has too many input channels for Winograd's error bound";
  }
  return nullptr;
}

/// V and M are each 9/4 the size of an image and U is 4 times that of the filters, and all are
/// written and read again. Only a layer with many channels saves enough arithmetic to pay for that.
inline const char* unless_winograd_pays(const ConvShape& shape) {
  const bool pays =
      smaller(shape.w.input.size, shape.w.output.size) >= 48 && winograd_tiles(shape) >= 32;
  return pays ? nullptr : "the layer is too small to repay the transforms";
}

inline void describe_winograd(const Problem& /*problem*/, ProgramBuilder& program) {
  const ConvShape shape = add_conv_operands(program);
  const ProductSize size{36 * shape.w.group.size, shape.w.output.size, winograd_tiles(shape),
                         shape.w.input.size};
  const auto [batch, filters, tiles, inputs] = size;
  program.number("TILES_DOWN", divide_up(shape.y.row().size, 4));
  program.number("TILES_ACROSS", divide_up(shape.y.column().size, 4));
  program.packed("U", ConvInput::w, {DType::f32, {batch, filters, inputs}}, "transform_filters",
                 shape.y.channel.size * inputs);
  program.scratch("V", DType::f32, {batch, inputs, tiles});
  program.scratch("M", DType::f32, {batch, filters, tiles});
  add_factor(program, "A", "U", strided(batch, filters * inputs), strided(filters, inputs),
             strided(inputs, 1));
  add_factor(program, "B", "V", strided(batch, inputs * tiles), strided(tiles, 1),
             strided(inputs, tiles));
  program.add(winograd_code);
  program.launch("transform_inputs", shape.x.channel.size * tiles, program.group_size());
  add_best_product(program, size, winograd_summation);
  program.launch("transform_outputs", shape.y.channel.size * tiles, program.group_size());
}

}  // namespace weft::detail::gpu
