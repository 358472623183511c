// How the filters are packed for Winograd: transformed, or, for the lean algorithm, as they are.
// winograd.hpp explains the method and the names.
#pragma once

#include <weft/backends/cpu/conv/winograd_form.hpp>
#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/simd/microkernels/winograd.hpp>
#include <weft/simd/microkernels/winograd_products.hpp>

namespace weft::detail::WEFT_TARGET {

/// The size of u for one group.
WEFT_INLINE Index transformed_filter_floats(const WinogradForm& form, const Filters& w) {
  return capped_product(round_up(w.output.size, winograd_block_outputs), form.filter_points(),
                        w.input.size);
}

/// Whether an output's weights lie one after another, input by input and then tap by tap. One
/// transposition then moves them all.
WEFT_INLINE bool has_contiguous_outputs(const Filters& w) {
  const bool has_one_row = w.along[row_axis].size == 1;
  return w.along[column_axis].stride == 1 &&
         (has_one_row || w.along[row_axis].stride == w.along[column_axis].size) && w.input.stride == w.taps();
}

/// The filters of a few inputs, for one panel of outputs. They pass between w and u through a
/// buffer, in the order [input][tap][output].
struct FilterSlab {
  static constexpr Index width = nr<float>;
  static constexpr Index most_inputs = 256 / width;
  static constexpr Index buffer_floats = winograd_max_taps * larger(width, 64);

  Index in_w;  ///< The offset of its first filter, before that of a tap is added.
  Index in_u;
  Index inputs;
  Index outputs;  ///< The rest of the panel is zeros, and all of it if this is not positive.
};

/// u is in the order [group][block of outputs][filter point][panel of NR outputs][input][output].
template <class Visit>
WEFT_INLINE void for_each_filter_slab(const WinogradForm& form, const Filters& w,
                                      const Visit& visit) {
  constexpr Index block_outputs = winograd_block_outputs;
  const Index block_floats = form.filter_points() * w.input.size * block_outputs;
  const Index slab_inputs =
      smaller(FilterSlab::most_inputs, FilterSlab::buffer_floats / (w.taps() * FilterSlab::width));
  for (Index group = 0; group < w.group.size; ++group) {
    for (Index output = 0; output < round_up(w.output.size, block_outputs);
         output += FilterSlab::width) {
      const Index panel = group * transformed_filter_floats(form, w) +
                          output / block_outputs * block_floats +
                          output % block_outputs * w.input.size;
      for (Index first = 0; first < w.input.size; first += slab_inputs) {
        visit(FilterSlab{.in_w = w.offset(group, output, first, 0),
                         .in_u = panel + first * FilterSlab::width,
                         .inputs = smaller(slab_inputs, w.input.size - first),
                         .outputs = smaller(FilterSlab::width, w.output.size - output)});
      }
    }
  }
}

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
        const Place taps{
            form_.down.first_tap(a) * row_of_taps + form_.across.first_tap(b) * width,
            {w_.taps() * width, w_.strides[row_axis] * row_of_taps, w_.strides[column_axis] * width}};
        const Place u{form_.filter_point(a, b, 0, 0) * matrix_floats,
                      {width, columns.filter_points * matrix_floats, matrix_floats}};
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

  [[nodiscard]] WEFT_INLINE FilterMatrix matrix(const WinogradAxis& axis, Index number) const {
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
        down.apply(row, {from + column * from_strides.column, from_strides.row, from_strides.channel},
                   halfway + column * column_floats, width, inputs);
      }
      for (Index column = 0; column < across.rows; ++column) {
        across.apply(column, {halfway, column_floats, width}, to + to_strides.offset(0, row, column),
                     to_strides.channel, inputs);
      }
    }
  }

  const WinogradForm& form_;
  const Filters& w_;
  bool restores_;
  FilterMatrix down_[2];  // For the long subfilters, and for the short ones.
  FilterMatrix across_[2];
};

WEFT_NOINLINE inline void pack_transformed_filters(const WinogradForm& form, const Filters& w,
                                                   const float* from, float* to) noexcept {
  constexpr Index width = FilterSlab::width;
  const FilterTransform transform{form, w, false};
  const Index taps_at_once = has_contiguous_outputs(w) ? w.taps() : 1;
  alignas(64) float taps[FilterSlab::buffer_floats];
  for_each_filter_slab(form, w, [&](const FilterSlab& slab) {
    if (slab.outputs < width) {
      __builtin_memset(taps, 0, slab.inputs * w.taps() * width * sizeof(float));
    }
    const Matrix weights{slab.inputs * taps_at_once, slab.outputs, w.input.stride / taps_at_once,
                         w.output.stride};
    for (Index tap = 0; tap < w.taps() && slab.outputs > 0; tap += taps_at_once) {
      copy_rows(from + slab.in_w + w.tap_offset(tap), weights, taps + tap * width,
                w.taps() / taps_at_once * width);
    }
    transform.run(taps, to + slab.in_u, slab.inputs);
  });
}

/// The weights come back to within rounding of the largest in their filter.
WEFT_NOINLINE inline void unpack_transformed_filters(const WinogradForm& form, const Filters& w,
                                                     const float* from, float* to) noexcept {
  constexpr Index width = FilterSlab::width;
  const FilterTransform transform{form, w, true};
  alignas(64) float taps[FilterSlab::buffer_floats];
  for_each_filter_slab(form, w, [&](const FilterSlab& slab) {
    if (slab.outputs <= 0) {
      return;
    }
    transform.run(from + slab.in_u, taps, slab.inputs);
    if (has_contiguous_outputs(w)) {
      copy_rows(taps, {slab.outputs, slab.inputs * w.taps(), 1, width}, to + slab.in_w,
                w.output.stride);
      return;
    }
    for (Index line = 0; line < slab.inputs * w.taps(); ++line) {
      float* first =
          to + slab.in_w + line / w.taps() * w.input.stride + w.tap_offset(line % w.taps());
      for (Index output = 0; output < slab.outputs; ++output) {
        first[output * w.output.stride] = taps[line * width + output];
      }
    }
  });
}

template <Index Side>
inline constexpr FilterPacking winograd_filter_packing{
    .floats =
        [](const Filters& w) {
          return lacks_winograd_form(w, Side) != nullptr
                     ? 0
                     : capped_product(w.group.size, transformed_filter_floats({w, Side}, w));
        },
    .pack = [](const Filters& w, const float* from,
               float* to) noexcept { pack_transformed_filters({w, Side}, w, from, to); },
    .unpack = [](const Filters& w, const float* from,
                 float* to) noexcept { unpack_transformed_filters({w, Side}, w, from, to); },
    .rounds = true};

/// The lean algorithm has only F(4x4, 3x3).
WEFT_INLINE bool has_lean_form(const Filters& w) {
  const auto suits = [&](int axis) { return w.along[axis].size == 3 && w.strides[axis] == 1; };
  return w.along[slice_axis].size == 1 && suits(row_axis) && suits(column_axis);
}

/// The size of one group's filters for the lean algorithm.
WEFT_INLINE Index lean_filter_floats(const Filters& w) {
  return capped_product(round_up(w.output.size, lanes), w.input.size, lean_taps);
}

/// The packed order is [group][vector of outputs][input][tap][lane].
inline void pack_lean_filters(const Filters& w, const float* from, float* to) noexcept {
  const Index taps_at_once = has_contiguous_outputs(w) ? lean_taps : 1;
  const Index floats = w.input.size * lean_taps * lanes;
  for (Index group = 0; group < w.group.size; ++group) {
    for (Index output = 0; output < w.output.size; output += lanes, to += floats) {
      const Index outputs = smaller(lanes, w.output.size - output);
      if (outputs < lanes) {
        __builtin_memset(to, 0, floats * sizeof(float));
      }
      const Matrix weights{w.input.size * taps_at_once, outputs, w.input.stride / taps_at_once,
                           w.output.stride};
      for (Index tap = 0; tap < lean_taps; tap += taps_at_once) {
        copy_rows(from + w.offset(group, output, 0, tap), weights, to + tap * lanes,
                  lean_taps / taps_at_once * lanes);
      }
    }
  }
}

inline constexpr FilterPacking lean_filter_packing{
    .floats =
        [](const Filters& w) {
          return has_lean_form(w) ? capped_product(w.group.size, lean_filter_floats(w)) : 0;
        },
    .pack = pack_lean_filters,
    .only_moves = true};

}  // namespace weft::detail::WEFT_TARGET
