// Winograd's minimal filtering F(side, taps), on vectors of channels. Along one axis,
//
//   `side` results = output(input(`span` pixels) * filter(`taps` weights)), point by point
//
// It multiplies polynomials by their values at a few points. With M the polynomial that is 0 at
// them all, a point p's input is M / (x - p) and its filter is g(p) / M'(p); the last point is
// infinity. Applied to the columns of a tile and then to its rows, it serves two dimensions.
#pragma once

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE Vec plus_scaled(Vec rest, float factor, Vec x) {
  return multiply_add(splat(factor), x, rest);
}

WEFT_INLINE Vec minus_scaled(Vec rest, float factor, Vec x) {
  return multiply_add(splat(-factor), x, rest);
}

/// F(2, 3), at 0, 1 and -1.
struct FourPoints {
  static constexpr int side = 2;
  static constexpr int taps = 3;
  static constexpr int span = 4;
  static constexpr int filters = span;

  WEFT_INLINE static void input(const Vec (&d)[span], Vec (&v)[span]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  WEFT_INLINE static void filter(const Vec (&g)[taps], Vec (&u)[filters]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * splat(0.5F);
    u[2] = (g[0] + g[2] - g[1]) * splat(0.5F);
    u[3] = g[2];
  }

  WEFT_INLINE static void output(const Vec (&m)[span], Vec (&y)[side]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// F(4, 2), at 0, 1, -1 and c.
struct FivePoints {
  static constexpr int side = 4;
  static constexpr int taps = 2;
  static constexpr int span = 5;
  static constexpr int filters = span;
  static constexpr float c = 0.5F;

  WEFT_INLINE static void input(const Vec (&d)[span], Vec (&v)[span]) {
    const Vec upper = minus_scaled(d[3], c, d[2]);
    const Vec lower = minus_scaled(d[2], c, d[1]);
    v[1] = upper + lower;
    v[2] = upper - lower;
    v[3] = d[3] - d[1];
    v[0] = plus_scaled(v[3], c, d[0] - d[2]);
    v[4] = minus_scaled(d[4] - d[2], c, v[3]);
  }

  WEFT_INLINE static void filter(const Vec (&g)[taps], Vec (&u)[filters]) {
    u[0] = g[0] * splat(1 / c);
    u[1] = (g[0] + g[1]) * splat(0.5F / (1 - c));
    u[2] = (g[1] - g[0]) * splat(0.5F / (1 + c));
    u[3] = plus_scaled(g[0], c, g[1]) * splat(1 / (c * (c * c - 1)));
    u[4] = g[1];
  }

  WEFT_INLINE static void output(const Vec (&m)[span], Vec (&y)[side]) {
    const Vec sum = m[1] + m[2];
    const Vec difference = m[1] - m[2];
    y[0] = m[0] + sum + m[3];
    y[1] = plus_scaled(difference, c, m[3]);
    y[2] = plus_scaled(sum, c * c, m[3]);
    y[3] = plus_scaled(difference, c * c * c, m[3]) + m[4];
  }
};

/// F(4, 3) and F(2, 5), at 0, a, -a, b and -b. These round better than 1 and 2 do, because their
/// powers stay nearer to 1, and those powers are all exact.
template <int Taps>
struct SixPoints {
  static constexpr int side = 7 - Taps;
  static constexpr int taps = Taps;
  static constexpr int span = 6;
  static constexpr int filters = span;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;
  static constexpr float points[] = {0, a, -a, b, -b, 0};  ///< The last stands for infinity.
  /// 1 / M' at each.
  static constexpr float factors[] = {1 / (a * a * b * b),
                                      1 / (2 * a * a * (a * a - b * b)),
                                      1 / (2 * a * a * (a * a - b * b)),
                                      1 / (2 * b * b * (b * b - a * a)),
                                      1 / (2 * b * b * (b * b - a * a)),
                                      1};

  WEFT_INLINE static void input(const Vec (&d)[span], Vec (&v)[span]) {
    const auto end = [](Vec first, Vec second, Vec third) WEFT_INLINE_LAMBDA {
      return plus_scaled(minus_scaled(third, a * a + b * b, second), a * a * b * b, first);
    };
    const auto pair = [&](float point, float other, int at) WEFT_INLINE_LAMBDA {
      const Vec even = minus_scaled(d[4], other * other, d[2]);
      const Vec odd = minus_scaled(d[3], other * other, d[1]);
      v[at] = plus_scaled(even, point, odd);
      v[at + 1] = minus_scaled(even, point, odd);
    };
    v[0] = end(d[0], d[2], d[4]);
    pair(a, b, 1);
    pair(b, a, 3);
    v[5] = end(d[1], d[3], d[5]);
  }

  WEFT_INLINE static void filter(const Vec (&g)[taps], Vec (&u)[filters]) {
    const auto pair = [&](int at) WEFT_INLINE_LAMBDA {
      const float point = points[at];
      const float square = point * point;
      Vec even = g[2];
      Vec odd = g[1];
      if constexpr (taps == 5) {
        even = plus_scaled(even, square, g[4]);
        odd = plus_scaled(odd, square, g[3]);
      }
      even = plus_scaled(g[0], square, even);
      const Vec factor = splat(factors[at]);
      u[at] = plus_scaled(even, point, odd) * factor;
      u[at + 1] = minus_scaled(even, point, odd) * factor;
    };
    u[0] = g[0] * splat(factors[0]);
    pair(1);
    pair(3);
    u[5] = g[taps - 1];
  }

  WEFT_INLINE static void output(const Vec (&m)[span], Vec (&y)[side]) {
    const Vec sums[] = {m[1] + m[2], m[3] + m[4]};
    const Vec differences[] = {m[1] - m[2], m[3] - m[4]};
    const auto last = [&](float of_a, float of_b) WEFT_INLINE_LAMBDA {
      return plus_scaled(plus_scaled(m[5], of_b, differences[1]), of_a, differences[0]);
    };
    y[0] = m[0] + sums[0] + sums[1];
    if constexpr (side == 2) {
      y[1] = last(a, b);
    } else {
      y[1] = plus_scaled(splat(b) * differences[1], a, differences[0]);
      y[2] = plus_scaled(splat(b * b) * sums[1], a * a, sums[0]);
      y[3] = last(a * a * a, b * b * b);
    }
  }
};

/// Four results of three taps at a stride of 2. The outer taps see the even pixels, and are F(4, 2)
/// on those. The middle tap is the filter of four more points, which are the odd pixels.
struct NinePoints {
  static constexpr int side = 4;
  static constexpr int taps = 3;
  static constexpr int span = 9;
  static constexpr int filters = 6;

  WEFT_INLINE static void input(const Vec (&d)[span], Vec (&v)[span]) {
    Vec even[5];
    FivePoints::input({d[0], d[2], d[4], d[6], d[8]}, even);
    WEFT_UNROLL
    for (int i = 0; i < span; ++i) {
      v[i] = i < 5 ? even[i] : d[2 * (i - 5) + 1];
    }
  }

  WEFT_INLINE static void filter(const Vec (&g)[taps], Vec (&u)[filters]) {
    Vec outer[5];
    FivePoints::filter({g[0], g[2]}, outer);
    WEFT_UNROLL
    for (int i = 0; i < filters; ++i) {
      u[i] = i < 5 ? outer[i] : g[1];
    }
  }

  WEFT_INLINE static void output(const Vec (&m)[span], Vec (&y)[side]) {
    FivePoints::output({m[0], m[1], m[2], m[3], m[4]}, y);
    WEFT_UNROLL
    for (int i = 0; i < side; ++i) {
      y[i] += m[5 + i];
    }
  }
};

/// Where the elements of a square are. Each is a run of channels.
template <class Float>
struct SquareOfRuns {
  Float* first;
  Index row_stride;
  Index column_stride;
};

using TransformSquare = void (*)(const SquareOfRuns<const float>& from,
                                 const SquareOfRuns<float>& to, Index channels) noexcept;

/// Applies `transform` down each column of an In x In square, and then along each row. It reads and
/// writes whole vectors.
template <int In, int Out, auto transform>
void transform_square(const SquareOfRuns<const float>& source, const SquareOfRuns<float>& target,
                      Index channels) noexcept {
  const auto from = source;
  const auto to = target;
  for (Index channel = 0; channel < channels; channel += lanes) {
    Vec halfway[Out][In];
    Vec in[In];
    Vec out[Out];
    for (int column = 0; column < In; ++column) {
      const float* top = from.first + channel + column * from.column_stride;
      WEFT_UNROLL
      for (int row = 0; row < In; ++row) {
        in[row] = load(top + row * from.row_stride);
      }
      transform(in, out);
      WEFT_UNROLL
      for (int row = 0; row < Out; ++row) {
        halfway[row][column] = out[row];
      }
    }
    for (int row = 0; row < Out; ++row) {
      float* left = to.first + channel + row * to.row_stride;
      transform(halfway[row], out);
      WEFT_UNROLL
      for (int column = 0; column < Out; ++column) {
        store(left + column * to.column_stride, out[column]);
      }
    }
  }
}

/// One of the forms above, in two dimensions. Its counts are along one axis.
struct Winograd {
  Index side;
  Index taps;
  Index stride;
  Index span;
  Index filters;  ///< The points after this many share the last one's.
  TransformSquare input;
  TransformSquare filter;
  TransformSquare output;
};

template <class Points>
inline constexpr Winograd winograd{Points::side,
                                   Points::taps,
                                   (Points::span - Points::taps) / (Points::side - 1),
                                   Points::span,
                                   Points::filters,
                                   transform_square<Points::span, Points::span, Points::input>,
                                   transform_square<Points::taps, Points::filters, Points::filter>,
                                   transform_square<Points::span, Points::side, Points::output>};

}  // namespace weft::detail::WEFT_TARGET
