// The transforms of Winograd's minimal filtering, on vectors of channels. F(m, r) makes m outputs
// of a filter with r taps from m + r - 1 multiplications, where the plain method takes m r. In the
// notation of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016):
//
//   v = B^T d    the input transform, of the pixels d
//   u = G g      the filter transform, of the taps g
//   m = u * v    element by element
//   y = A^T m    the output transform
//
// The matrices come from multiplying polynomials by their values at m + r - 1 points, as in the
// Toom-Cook method. Let M be the polynomial that is 0 at all the finite points. For a point p,
//
//   the row of B^T has the coefficients of M(x) / (x - p)
//   the row of G has the powers of p, so it evaluates g there
//   the column of A^T has the powers of p, divided by M'(p)
//
// The last point is infinity, which stands for the leading coefficient. Its row of B^T is M itself.
// So B^T and A^T depend only on the points, and one pair of functions serves every F(m, r) that has
// their number. Most points come in pairs p and -p, which share their even and their odd terms.
#pragma once

#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// rest + factor * x, in one rounding where the processor can.
WEFT_INLINE Vec plus_scaled(Vec rest, float factor, Vec x) {
  return multiply_add(splat(factor), x, rest);
}

WEFT_INLINE Vec minus_scaled(Vec rest, float factor, Vec x) {
  return multiply_add(splat(-factor), x, rest);
}

inline constexpr int most_points = 10;
inline constexpr int most_pairs = (most_points - 2) / 2;
inline constexpr int longest_tile_side = 6;

struct PointSet {
  /// The finite points: 0, then the pairs, and then one more if the count is odd.
  float values[most_points - 1];
  /// How much larger the outputs' relative error is than that of m, by norm and on random data.
  float magnification;
};

/// By their count, infinity included. Each set is about the one that magnifies errors least, among
/// points whose few digits keep B^T exact in FP32. There is no F(m, r) with fewer than three.
inline constexpr PointSet point_sets[most_points + 1] = {
    {{}, 1},
    {{}, 1},
    {{}, 1},
    {{0, 1}, 1.4F},
    {{0, 1, -1}, 1.3F},
    {{0, 1, -1, 0.5F}, 2.5F},
    {{0, 0.625F, -0.625F, 1.5F, -1.5F}, 2.2F},
    {{0, 0.875F, -0.875F, 2, -2, 0.375F}, 3.7F},
    {{0, 0.5F, -0.5F, 1, -1, 2, -2}, 4.4F},
    {{0, 0.75F, -0.75F, 1.25F, -1.25F, 2, -2, 0.25F}, 8.2F},
    {{0, 0.5F, -0.5F, 0.75F, -0.75F, 1.25F, -1.25F, 2.5F, -2.5F}, 10.6F}};

/// The constants of the transforms for one PointSet.
struct TransformConstants {
  /// Polynomials in x^2, lowest term first. The k-th is 0 at every pair but the k-th. The one after
  /// those is 0 at them all.
  float vanishing[most_pairs + 1][most_pairs + 1] = {};
  float factors[most_points - 1] = {};                    ///< 1 / M'(p) for each finite point.
  float powers[longest_tile_side][most_points - 1] = {};  ///< Row i has each of them to the i-th.

  consteval explicit TransformConstants(int count) {
    const auto& values = point_sets[count].values;
    const int pairs = (count - 2) / 2;
    for (int k = 0; k <= pairs; ++k) {
      vanishing[k][0] = 1;
      for (int j = 0; j < pairs; ++j) {
        const float root = values[1 + 2 * j] * values[1 + 2 * j];
        for (int i = pairs; i >= 0 && j != k; --i) {
          vanishing[k][i] = (i > 0 ? vanishing[k][i - 1] : 0) - root * vanishing[k][i];
        }
      }
    }
    for (int p = 0; p < count - 1; ++p) {
      double slope = 1;
      for (int other = 0; other < count - 1; ++other) {
        slope *= other == p ? 1 : values[p] - values[other];
      }
      factors[p] = static_cast<float>(1 / slope);
      for (int i = 0; i < longest_tile_side; ++i) {
        powers[i][p] = i == 0 ? 1 : powers[i - 1][p] * values[p];
      }
    }
  }
};

template <int Points>
inline constexpr TransformConstants transform_constants{Points};

/// A rectangle of pixels, taps or points in memory. Each element has its channels contiguous.
template <class Float>
struct ChannelGrid {
  Float* first;
  Index row_stride;
  Index column_stride;
};

/// Transforms each column of `from` to a column of `to` that has `rows` elements. It reads and
/// writes whole vectors, even past the last channel.
using TransformColumns = void (*)(const ChannelGrid<const float>& from,
                                  const ChannelGrid<float>& to, Index rows, Index columns,
                                  Index channels) noexcept;

/// Calls `visit(from, to)` with the top of each column, for each vector of channels.
template <class Visit>
WEFT_INLINE void for_each_column(ChannelGrid<const float> from, ChannelGrid<float> to,
                                 Index columns, Index channels, const Visit& visit) {
  for (; columns > 0; --columns, from.first += from.column_stride, to.first += to.column_stride) {
    for (Index channel = 0; channel < channels; channel += lanes) {
      visit(from.first + channel, to.first + channel);
    }
  }
}

/// Applies a polynomial in x^2, whose leading coefficient is 1, to every second element of `d`.
template <int Degree>
WEFT_INLINE Vec apply_to_alternate(const float* polynomial, const Vec* d) {
  Vec sum = d[2 * Degree];
  WEFT_UNROLL
  for (int i = 0; i < Degree; ++i) {
    sum = plus_scaled(sum, polynomial[i], d[2 * i]);
  }
  return sum;
}

/// v = B^T d. With `rows` one less than Points it leaves out infinity, and the last pixel with it.
template <int Points>
void transform_input_columns(const ChannelGrid<const float>& from, const ChannelGrid<float>& to,
                             Index rows, Index columns, Index channels) noexcept {
  constexpr int pairs = (Points - 2) / 2;
  constexpr bool has_single = Points % 2 == 1;
  constexpr const auto& values = point_sets[Points].values;
  constexpr auto& vanishing = transform_constants<Points>.vanishing;
  const Index from_stride = from.row_stride;
  const Index to_stride = to.row_stride;
  const auto transform = [&](const float* pixel, float* v) WEFT_INLINE_LAMBDA {
    Vec d[Points];
    WEFT_UNROLL
    for (int i = 0; i < Points - 1; ++i) {
      d[i] = in_register(load(pixel));
      pixel = as_computed(pixel + from_stride);
    }
    d[Points - 1] = rows == Points ? load(pixel) : splat(0);
    if constexpr (has_single) {
      // Every other row has the factor x - c for the single point c, so that is applied first.
      store(v + (Points - 2) * to_stride, apply_to_alternate<pairs>(vanishing[pairs], d + 1));
      WEFT_UNROLL
      for (int i = 0; i < Points - 1; ++i) {
        d[i] = minus_scaled(d[i + 1], values[Points - 2], d[i]);
      }
    }
    store(v, apply_to_alternate<pairs>(vanishing[pairs], d));
    if constexpr (pairs > 0) {
      WEFT_UNROLL
      for (int k = 0; k < pairs; ++k) {
        const Vec even = apply_to_alternate<pairs - 1>(vanishing[k], d + 2);
        const Vec odd = apply_to_alternate<pairs - 1>(vanishing[k], d + 1);
        store(v + (1 + 2 * k) * to_stride, plus_scaled(even, values[1 + 2 * k], odd));
        store(v + (2 + 2 * k) * to_stride, minus_scaled(even, values[1 + 2 * k], odd));
      }
    }
    if (rows == Points) {
      store(v + (Points - 1) * to_stride, apply_to_alternate<pairs>(vanishing[pairs], d + 1));
    }
  };
  for_each_column(from, to, columns, channels, transform);
}

/// y = A^T m, for tiles of `rows` outputs.
template <int Points>
void transform_output_columns(const ChannelGrid<const float>& from, const ChannelGrid<float>& to,
                              Index rows, Index columns, Index channels) noexcept {
  constexpr int pairs = (Points - 2) / 2;
  constexpr bool has_single = Points % 2 == 1;
  constexpr auto& constants = transform_constants<Points>;
  constexpr Index most_rows = smaller(longest_tile_side, Points - 1);
  const Index from_stride = from.row_stride;
  const Index to_stride = to.row_stride;
  const auto transform = [&](const float* point, float* y) WEFT_INLINE_LAMBDA {
    Vec m[Points];
    WEFT_UNROLL
    for (int p = 0; p < Points - 1; ++p) {
      // Adding 0 keeps the compiler from fusing this product with only some of the sums below.
      m[p] = plus_scaled(splat(0), constants.factors[p], load(point));
      point = as_computed(point + from_stride);
    }
    m[Points - 1] = load(point);
    // Each pair becomes its sum, which the even outputs take, and its difference, for the odd ones.
    WEFT_UNROLL
    for (int k = 0; k < pairs; ++k) {
      const Vec sum = m[1 + 2 * k] + m[2 + 2 * k];
      m[2 + 2 * k] = m[1 + 2 * k] - m[2 + 2 * k];
      m[1 + 2 * k] = sum;
    }
    WEFT_UNROLL
    for (int i = 0; i < most_rows; ++i, y += to_stride) {
      // Only the first output takes the point 0, and only the last takes infinity.
      const bool is_last = i > 0 && i + 1 == rows;
      Vec sum = i == 0 ? m[0] : is_last ? m[Points - 1] : splat(0);
      const auto add = [&](int p, Vec term) WEFT_INLINE_LAMBDA {
        const float power = constants.powers[i][p];
        sum = power == 1 ? sum + term : plus_scaled(sum, power, term);
      };
      if constexpr (has_single) {
        add(Points - 2, m[Points - 2]);
      }
      WEFT_UNROLL
      for (int k = 0; k < pairs; ++k) {
        add(1 + 2 * k, m[1 + 2 * k + i % 2]);
      }
      store(y, sum);
      if (is_last) {
        return;
      }
    }
  };
  for_each_column(from, to, columns, channels, transform);
}

struct PointTransforms {
  TransformColumns input = nullptr;
  TransformColumns output = nullptr;
};

template <int Points>
inline constexpr PointTransforms transforms_for{transform_input_columns<Points>,
                                                transform_output_columns<Points>};

/// By the count of points.
inline constexpr PointTransforms point_transforms[most_points + 1] = {{},
                                                                      {},
                                                                      {},
                                                                      transforms_for<3>,
                                                                      transforms_for<4>,
                                                                      transforms_for<5>,
                                                                      transforms_for<6>,
                                                                      transforms_for<7>,
                                                                      transforms_for<8>,
                                                                      transforms_for<9>,
                                                                      transforms_for<10>};

}  // namespace weft::detail::WEFT_TARGET
