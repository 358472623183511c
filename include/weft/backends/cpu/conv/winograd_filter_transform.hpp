// Winograd's filter transform u = G g, and its inverse. It runs only when filters are packed, so
// one loop over small matrices serves every form. simd/winograd.hpp explains the names.
#pragma once

#include <weft/backends/cpu/conv/winograd_form.hpp>
#include <weft/simd/microkernels/winograd_products.hpp>

namespace weft::detail::WEFT_TARGET {

/// The filters of a few inputs, for one panel of outputs. They pass between w and u through a
/// buffer, in the order [input][tap][output].
struct FilterSlab {
  static constexpr Index width = nr<float>;
  static constexpr Index most_inputs = 256 / width;
  static constexpr Index buffer_floats = winograd_max_taps * larger(width, 32);

  Index in_w;  ///< The offset of its first filter, before that of a tap is added.
  Index in_u;
  Index inputs;
  Index outputs;  ///< The rest of the panel is zeros, and all of it if this is not positive.
};

/// Along one axis, a subfilter's G, or the matrix that undoes it but for rounding.
struct FilterMatrix {
  Index rows;
  Index columns;
  float elements[most_points][most_points] = {};

  /// Each row evaluates the taps at a point.
  WEFT_NOINLINE static FilterMatrix evaluating(Index points, const Subfilter& subfilter) {
    FilterMatrix matrix{subfilter.filter_points, subfilter.taps};
    for (Index point = 0; point < smaller(matrix.rows, points - 1); ++point) {
      float power = 1;
      for (Index tap = 0; tap < subfilter.taps; ++tap) {
        matrix.elements[point][tap] = power;
        power *= point_sets[points].values[point];
      }
    }
    if (subfilter.points == points) {
      matrix.elements[points - 1][subfilter.taps - 1] = 1;
    }
    return matrix;
  }

  /// Lagrange's interpolation, from as many of the first points as there are taps. The first tap is
  /// the value at 0, and the last is that at infinity if there is one, so those come back exactly.
  WEFT_NOINLINE static FilterMatrix interpolating(Index points, const Subfilter& subfilter) {
    FilterMatrix matrix{subfilter.taps, subfilter.filter_points};
    const auto& values = point_sets[points].values;
    const bool has_infinity = subfilter.points == points;
    for (Index point = 0; point < subfilter.taps; ++point) {
      double basis[most_points] = {1};  // It is 1 at this point, and 0 at the others.
      for (Index other = 0; other < subfilter.taps; ++other) {
        for (Index i = subfilter.taps - 1; i >= 0 && other != point; --i) {
          basis[i] = ((i > 0 ? basis[i - 1] : 0) - values[other] * basis[i]) /
                     (values[point] - values[other]);
        }
      }
      for (Index tap = 0; tap < subfilter.taps - (has_infinity ? 1 : 0); ++tap) {
        matrix.elements[tap][point] = static_cast<float>(basis[tap]);
      }
    }
    if (has_infinity) {
      matrix.elements[subfilter.taps - 1][points - 1] = 1;
    }
    return matrix;
  }

  /// Applies one row to each of `inputs` columns of `from`, whose elements are rows of a panel.
  WEFT_NOINLINE void apply(Index row, ChannelGrid<const float> from, float* to, Index to_stride,
                           Index inputs) const noexcept {
    Index offsets[most_points];
    float weights[most_points];
    Index terms = 0;
    for (Index i = 0; i < columns; ++i) {
      offsets[terms] = i * from.row_stride;
      weights[terms] = elements[row][i];
      terms += weights[terms] != 0 ? 1 : 0;
    }
    for (; inputs > 0; --inputs, from.first += from.column_stride, to += to_stride) {
      Vec sums[nr_vectors];
      WEFT_UNROLL
      for (int v = 0; v < nr_vectors; ++v) {
        sums[v] = splat(weights[0]) * load(from.first + offsets[0] + v * lanes);
      }
      for (Index i = 1; i < terms; ++i) {
        WEFT_UNROLL
        for (int v = 0; v < nr_vectors; ++v) {
          sums[v] = plus_scaled(sums[v], weights[i], load(from.first + offsets[i] + v * lanes));
        }
      }
      WEFT_UNROLL
      for (int v = 0; v < nr_vectors; ++v) {
        store(to + v * lanes, sums[v]);
      }
    }
  }
};

/// Takes a FilterSlab from its buffer of taps to u, or back.
class FilterTransform {
 public:
  WEFT_NOINLINE FilterTransform(const WinogradForm& form, const Filters& w, bool restores)
      : form_{form},
        w_{w},
        restores_{restores},
        down_{matrix(form.down, 0), matrix(form.down, form.down.subfilters - 1)},
        across_{matrix(form.across, 0), matrix(form.across, form.across.subfilters - 1)} {}

  WEFT_NOINLINE void run(const float* from, float* to, Index inputs) const noexcept {
    constexpr Index width = FilterSlab::width;
    const Index row_of_taps = w_.along[column_axis].size * width;
    const Index matrix_floats = w_.input.size * winograd_block_outputs;
    for (Index a = 0; a < form_.down.subfilters; ++a) {
      for (Index b = 0; b < form_.across.subfilters; ++b) {
        const Subfilter rows = form_.down.subfilter(a);
        const Subfilter columns = form_.across.subfilter(b);
        const Place taps{form_.down.first_tap(a) * row_of_taps + form_.across.first_tap(b) * width,
                         {w_.taps() * width, w_.strides[row_axis] * row_of_taps,
                          w_.strides[column_axis] * width}};
        const FilterPoints points = form_.filter_points_of(a, b);
        const Place u{
            points.first * matrix_floats,
            {width, points.row_stride * matrix_floats, points.column_stride * matrix_floats}};
        const Place& source = restores_ ? u : taps;
        const Place& target = restores_ ? taps : u;
        apply(down_[form_.down.points - rows.points], across_[form_.across.points - columns.points],
              from + source.offset, source.strides, to + target.offset, target.strides, inputs);
      }
    }
  }

 private:
  /// Where a subfilter's taps or points lie. Its channels are the inputs.
  struct Place {
    Index offset;
    PixelAxes strides;
  };

  [[nodiscard]] WEFT_NOINLINE FilterMatrix matrix(const WinogradAxis& axis, Index number) const {
    return restores_ ? FilterMatrix::interpolating(axis.points, axis.subfilter(number))
                     : FilterMatrix::evaluating(axis.points, axis.subfilter(number));
  }

  /// One row of the result at a time: down the columns, and then along that row.
  WEFT_INLINE static void apply(const FilterMatrix& down, const FilterMatrix& across,
                                const float* from, const PixelAxes& from_strides, float* to,
                                const PixelAxes& to_strides, Index inputs) {
    constexpr Index width = FilterSlab::width;
    constexpr Index column_floats = FilterSlab::most_inputs * width;
    alignas(64) float halfway[most_points * column_floats];
    for (Index row = 0; row < down.rows; ++row) {
      for (Index column = 0; column < across.columns; ++column) {
        down.apply(row,
                   {from + column * from_strides.column, from_strides.row, from_strides.channel},
                   halfway + column * column_floats, width, inputs);
      }
      for (Index column = 0; column < across.rows; ++column) {
        across.apply(column, {halfway, column_floats, width},
                     to + to_strides.offset(0, row, column), to_strides.channel, inputs);
      }
    }
  }

  const WinogradForm& form_;
  const Filters& w_;
  bool restores_;
  FilterMatrix down_[2];  // For the long subfilters, and for the short ones.
  FilterMatrix across_[2];
};

}  // namespace weft::detail::WEFT_TARGET
