// Winograd's minimal filtering F(Side, 3) along one axis, on vectors of channels:
//
//   Side results = output(input(Side + 2 pixels) * filter(3 taps)), point by point
//
// It multiplies polynomials by their values at 0, at pairs of opposite points, and at infinity.
// Applied to the columns of a tile and then to its rows, it gives F(Side x Side, 3 x 3).
#pragma once

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

template <int Side>
struct Winograd;

/// At 0, 1, -1 and infinity.
template <>
struct Winograd<2> {
  WEFT_INLINE static void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  WEFT_INLINE static void filter(const Vec (&g)[3], Vec (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * splat(0.5F);
    u[2] = (g[0] + g[2] - g[1]) * splat(0.5F);
    u[3] = g[2];
  }

  WEFT_INLINE static void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// At 0, a, -a, b, -b and infinity. These round about half as badly as 1 and 2 do, because their
/// powers stay nearer to 1, and those powers are all exact.
template <>
struct Winograd<4> {
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;

  WEFT_INLINE static void input(const Vec (&d)[6], Vec (&v)[6]) {
    const auto end = [](Vec first, Vec second, Vec third) WEFT_INLINE_LAMBDA {
      return scaled(a * a * b * b, first, scaled(-(a * a + b * b), second, third));
    };
    const auto pair = [&](float point, float other, int at) WEFT_INLINE_LAMBDA {
      const Vec even = scaled(-other * other, d[2], d[4]);
      const Vec odd = scaled(-other * other, d[1], d[3]);
      v[at] = scaled(point, odd, even);
      v[at + 1] = less_scaled(point, odd, even);
    };
    v[0] = end(d[0], d[2], d[4]);
    pair(a, b, 1);
    pair(b, a, 3);
    v[5] = end(d[1], d[3], d[5]);
  }

  WEFT_INLINE static void filter(const Vec (&g)[3], Vec (&u)[6]) {
    const auto pair = [&](float point, float other, int at) WEFT_INLINE_LAMBDA {
      const Vec factor = splat(1 / (2 * point * point * (point * point - other * other)));
      const Vec even = scaled(point * point, g[2], g[0]);
      u[at] = scaled(point, g[1], even) * factor;
      u[at + 1] = less_scaled(point, g[1], even) * factor;
    };
    u[0] = g[0] * splat(1 / (a * a * b * b));
    pair(a, b, 1);
    pair(b, a, 3);
    u[5] = g[2];
  }

  WEFT_INLINE static void output(const Vec (&m)[6], Vec (&y)[4]) {
    const Vec sums[] = {m[1] + m[2], m[3] + m[4]};
    const Vec differences[] = {m[1] - m[2], m[3] - m[4]};
    y[0] = m[0] + sums[0] + sums[1];
    y[1] = scaled(a, differences[0], splat(b) * differences[1]);
    y[2] = scaled(a * a, sums[0], splat(b * b) * sums[1]);
    y[3] = scaled(a * a * a, differences[0], scaled(b * b * b, differences[1], m[5]));
  }

 private:
  WEFT_INLINE static Vec scaled(float factor, Vec x, Vec rest) {
    return multiply_add(splat(factor), x, rest);
  }
  WEFT_INLINE static Vec less_scaled(float factor, Vec x, Vec rest) {
    return xsimd::fnma(splat(factor), x, rest);
  }
};

/// Where the vectors of a square are.
template <class Float>
struct VectorGrid {
  Float* first;
  Index row_stride;
  Index column_stride;
};

/// Applies `transform` down each column of an In x In square, and then along each row.
template <int In, int Out, auto transform>
WEFT_INLINE void transform_square(VectorGrid<const float> from, VectorGrid<float> to) {
  Vec halfway[Out][In];
  Vec in[In];
  Vec out[Out];
  for (int column = 0; column < In; ++column, from.first += from.column_stride) {
    WEFT_UNROLL
    for (int row = 0; row < In; ++row) {
      in[row] = load(from.first + row * from.row_stride);
    }
    transform(in, out);
    WEFT_UNROLL
    for (int row = 0; row < Out; ++row) {
      halfway[row][column] = out[row];
    }
  }
  for (int row = 0; row < Out; ++row) {
    transform(halfway[row], out);
    WEFT_UNROLL
    for (int column = 0; column < Out; ++column) {
      store(to.first + row * to.row_stride + column * to.column_stride, out[column]);
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
