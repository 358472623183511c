// Which of Winograd's F(m, r) serves a filter, along each axis. winograd.hpp explains the method.
//
// F(m, r) is for a stride of 1, and its rounding errors grow quickly with m + r. So a filter that
// has a stride, or many taps, is split into subfilters that have neither: one for each phase of the
// stride, and if those are still too long, several. Seven taps at a stride of 2 make two:
//
//   y[i] = (g0 d[2i]     + g2 d[2i + 2] + g4 d[2i + 4] + g6 d[2i + 6])     on the even pixels
//        + (g1 d[2i + 1] + g3 d[2i + 3] + g5 d[2i + 5])                    on the odd pixels
//
// All the subfilters use the same points, so their products are added up before the output
// transform, as those of the input channels are. One that is a tap short is 0 at infinity, and
// skips that point. Here four outputs take 7 + 6 multiplications in place of 28.
#pragma once

#include <weft/backends/cpu/conv/algorithm.hpp>
#include <weft/simd/winograd.hpp>

namespace weft::detail::WEFT_TARGET {

/// Along one axis, some taps that are a stride apart.
struct Subfilter {
  Index taps;
  Index points;  ///< Those that it takes part in: all, or all but infinity.
  /// Its elements of u. A single tap has the same value at every finite point, and is stored once.
  Index filter_points;
  Index earlier_filter_points;  ///< Those of all the subfilters before it.
};

/// The form along one axis. If no subfilter has two taps there is nothing to save, and the axis is
/// left as it is: a tile is then one output long, and has one point.
class WinogradAxis {
 public:
  Index side;  ///< The outputs of a tile.
  Index points;
  Index subfilters;

  WEFT_INLINE WinogradAxis(Index taps, Index stride, Index wanted_side, Index point_limit)
      : stride_{stride} {
    const Index pieces_per_phase = divide_up(taps, stride * (point_limit - wanted_side + 1));
    subfilters = smaller(taps, stride * pieces_per_phase);
    longest_ = divide_up(taps, subfilters);
    long_count_ = taps - (longest_ - 1) * subfilters;
    side = longest_ == 1 ? 1 : wanted_side;
    points = side + longest_ - 1;
  }

  /// The long subfilters come first. With the count as its number, it gives the totals of them all.
  [[nodiscard]] WEFT_INLINE Subfilter subfilter(Index number) const {
    const Index short_filter_points = longest_ == 2 ? 1 : points - 1;
    const Index long_before = smaller(number, long_count_);
    const Index earlier = long_before * points + (number - long_before) * short_filter_points;
    return number < long_count_ ? Subfilter{longest_, points, points, earlier}
                                : Subfilter{longest_ - 1, points - 1, short_filter_points, earlier};
  }

  /// The phases take turns: the first piece of each, then the second piece of each, and so on.
  [[nodiscard]] WEFT_NOINLINE Index first_tap(Index number) const {
    const Index phase = number % stride_;
    const Index piece = number / stride_;
    const Index long_pieces = divide_up(larger(long_count_ - phase, 0), stride_);
    return phase + stride_ * (piece * (longest_ - 1) + smaller(piece, long_pieces));
  }

  /// How many of the subfilters take part in a point.
  [[nodiscard]] WEFT_INLINE Index subfilters_at(Index point) const {
    return point + 1 < points ? subfilters : long_count_;
  }

  /// The multiplications for one tile.
  [[nodiscard]] WEFT_INLINE Index products() const {
    return subfilters * (points - 1) + long_count_;
  }

  [[nodiscard]] WEFT_INLINE Index filter_points() const {
    return subfilter(subfilters).earlier_filter_points;
  }

 private:
  Index stride_;
  Index longest_;
  Index long_count_;
};

/// The two axes' magnifications of error multiply, so each may have fewer points than one alone.
inline constexpr Index most_points_on_two_axes = 8;

/// A filter with more taps than this has no form.
inline constexpr Index winograd_max_taps = 128;

/// The tiles of this side are only for filters that need no transform along one axis.
inline constexpr Index one_axis_side = longest_tile_side;

/// Which of u's matrices a subfilter has at each point.
struct FilterPoints {
  Index first;
  Index row_stride;
  Index column_stride;

  [[nodiscard]] WEFT_INLINE Index at(Index row, Index column) const {
    return first + row * row_stride + column * column_stride;
  }
};

struct WinogradForm {
  static constexpr Index longest_kc = 128;

  WinogradAxis down;
  WinogradAxis across;

  WEFT_NOINLINE WinogradForm(const Filters& w, Index side)
      : down{axis_form(w, row_axis, side)}, across{axis_form(w, column_axis, side)} {}

  [[nodiscard]] WEFT_INLINE Index points() const { return down.points * across.points; }
  [[nodiscard]] WEFT_INLINE Index subfilters() const { return down.subfilters * across.subfilters; }
  [[nodiscard]] WEFT_INLINE Index products() const { return down.products() * across.products(); }

  /// The matrices of inputs by outputs that u has.
  [[nodiscard]] WEFT_INLINE Index filter_points() const {
    return down.filter_points() * across.filter_points();
  }

  /// The subfilter that is the a-th down and the b-th across.
  [[nodiscard]] WEFT_INLINE FilterPoints filter_points_of(Index a, Index b) const {
    const Subfilter rows = down.subfilter(a);
    const Subfilter columns = across.subfilter(b);
    return {.first = rows.earlier_filter_points * across.filter_points() +
                     rows.filter_points * columns.earlier_filter_points,
            .row_stride = rows.taps == 1 ? 0 : columns.filter_points,
            .column_stride = columns.taps == 1 ? 0 : 1};
  }

  /// KC: how many products one accumulator adds up before it is added to m and starts again.
  ///
  /// When channels resemble each other, the roundings of a running sum all go the same way, so its
  /// relative error grows with its length, by about 1.5e-8 a term. The output transform then
  /// subtracts such sums, which magnifies the error. GEMM's own KC, of up to 768, would break the
  /// promised 2e-5. Barabasz, Anderson, Soodhalter and Gregg study such errors in "Error Analysis
  /// and Improving the Accuracy of Winograd Convolution for Deep Neural Networks" (2018).
  [[nodiscard]] WEFT_INLINE Index kc() const {
    const float magnification =
        point_sets[down.points].magnification * point_sets[across.points].magnification;
    // KC is halved at each of these. That also keeps the worst outputs of a tile, at its corners,
    // within the bound on random data.
    constexpr float thresholds[] = {7, 11, 15};
    Index kc = longest_kc;
    for (const float threshold : thresholds) {
      kc /= magnification < threshold ? 1 : 2;
    }
    return kc;
  }

  /// The sum of those partial sums is a running sum too, which limits the depth of a layer.
  [[nodiscard]] WEFT_INLINE bool keeps_error_bound(Index inputs) const {
    constexpr Index most_inputs = 8192;
    return inputs <= most_inputs && inputs * subfilters() <= 2 * kc() * kc();
  }

  WEFT_INLINE static bool is_transformed(const Filters& w, int axis) {
    return w.along[axis].size > w.strides[axis];
  }

 private:
  WEFT_NOINLINE static WinogradAxis axis_form(const Filters& w, int axis, Index side) {
    const bool has_two_axes = is_transformed(w, row_axis) && is_transformed(w, column_axis);
    return {w.along[axis].size, w.strides[axis], side,
            has_two_axes ? most_points_on_two_axes : most_points};
  }
};

/// Why these filters have no form with tiles of this side, or null if they have one.
WEFT_NOINLINE inline const char* lacks_winograd_form(const Filters& w, Index side) {
  const bool transforms_rows = WinogradForm::is_transformed(w, row_axis);
  const bool transforms_columns = WinogradForm::is_transformed(w, column_axis);
  if (w.along[slice_axis].size != 1) {
    return "the kernel has three dimensions";
  }
  if (!transforms_rows && !transforms_columns) {
    return "the kernel, or a transposed phase, is no longer than its stride";
  }
  if (transforms_rows && transforms_columns && side == one_axis_side) {
    return "the kernel is longer than its stride along two axes";
  }
  return w.taps() > winograd_max_taps ? "the kernel has more than 128 taps" : nullptr;
}

}  // namespace weft::detail::WEFT_TARGET
