// resize: x sampled on a finer or a coarser grid, as ONNX's Resize defines it. Any axes may change.
//
// It is separable. Along each axis, an index of y maps to a position in x, and a filter weighs the
// elements around that position, which are the taps. Past the ends of x, the edge repeats.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <weft/core/unfused.hpp>
#include <weft/ops/resample/interpolation.hpp>
#include <weft/registry/contract.hpp>
#include <weft/registry/integer_list.hpp>

namespace weft {

/// How an index of y maps to a position in x. docs/reference/resampling.md has the formulas.
enum class CoordinateTransform : std::uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,
};

enum class NearestMode : std::uint8_t {
  round_prefer_floor,
  round_prefer_ceil,
  floor,
  ceil,
  floor_unless_shrinking,  ///< As before opset 11: `ceil` on an axis that shrinks.
};

/// Whether `sizes` are taken as they are, or bound a result with the proportions of x.
enum class AspectRatio : std::uint8_t { stretch, not_larger, not_smaller };

/// Up to two real numbers for each axis, held by value.
class AxisReals {
 public:
  AxisReals() = default;
  AxisReals(std::initializer_list<double> values) {
    for (const double value : values) {
      push_back(value);
    }
  }

  [[nodiscard]] WEFT_INLINE int size() const { return size_; }
  WEFT_INLINE double operator[](int i) const { return values_[i]; }

  void push_back(double value) {
    if (size_ == 2 * max_rank) {
      fail({"it has more than ", 2 * max_rank, " numbers"});
    }
    values_[size_++] = value;
  }

 private:
  double values_[2 * max_rank] = {};
  int size_ = 0;
};

struct ResizeAttributes {
  Interpolation mode = Interpolation::nearest;
  Dims axes = {};         ///< Those that the next two and `roi` are for. If empty, all.
  Dims sizes = {};        ///< Either these
  AxisReals scales = {};  ///< or these. A size is then floor(scale * x's size).
  CoordinateTransform transform = CoordinateTransform::half_pixel;
  NearestMode nearest_mode = NearestMode::round_prefer_floor;
  AspectRatio aspect_ratio = AspectRatio::stretch;
  bool antialias = false;        ///< Whether the filter is stretched along an axis that shrinks.
  bool exclude_outside = false;  ///< Whether taps outside x weigh nothing, and the others more.
  float cubic_coefficient = detail::usual_cubic_coefficient;

  /// For tf_crop_and_resize: each axis's start and then each one's end, as fractions of x.
  AxisReals roi = {};
  float extrapolation_value = 0;  ///< For tf_crop_and_resize: the result outside x.
};

namespace detail {

/// FP32 has every multiple of a half below this.
inline constexpr double fp32_halves_end = 0x1p23;

/// The taps of one index of y. They are consecutive, and may run past the ends of x.
struct ResizeTaps {
  Index first = 0;
  double position = 0;
  double total = 1;  ///< What their weights are divided by.
};

/// One axis of a problem whose attributes have been checked.
class ResizeAxis {
 public:
  Index inputs = 1;
  Index outputs = 1;

  ResizeAxis() = default;

  WEFT_INLINE ResizeAxis(const ResizeAttributes& attributes, const TensorDesc& x, int axis)
      : inputs{x.size(axis)}, outputs{inputs}, attributes_{&attributes} {
    const int listed = listed_axes(attributes, x);
    for (int i = 0; i < listed; ++i) {
      if (axis_at(attributes, x, i) != axis) {
        continue;
      }
      attributes.scales.size() > 0 ? take_scale(attributes.scales[i]) : take_size(x, i);
      if (crops() && attributes.roi.size() > 0) {
        start_ = attributes.roi[i];
        end_ = attributes.roi[listed + i];
      }
    }
  }

  WEFT_INLINE static int listed_axes(const ResizeAttributes& attributes, const TensorDesc& x) {
    return attributes.axes.rank() > 0 ? attributes.axes.rank() : x.rank();
  }

  /// Whether y has x's elements along this axis, whatever the transform.
  [[nodiscard]] WEFT_INLINE bool is_unchanged() const {
    return inputs == outputs && numerator_ == denominator_ && start_ == 0 && end_ == 1;
  }

  /// Whether one element is taken as it is.
  [[nodiscard]] WEFT_INLINE bool copies() const {
    return is_unchanged() || attributes_->mode == Interpolation::nearest;
  }

  [[nodiscard]] WEFT_INLINE Index tap_count() const {
    if (copies() || outputs == 0) {
      return 1;
    }
    const double radius = taps_of(attributes_->mode) * 0.5 / squeeze();
    return 2 * whole_size(__builtin_ceil(radius));
  }

  /// Whether the result there is the extrapolation value.
  [[nodiscard]] WEFT_INLINE bool is_outside(Index output) const {
    if (is_unchanged() || !crops()) {
      return false;
    }
    const double position = in_fp32(position_of(output));
    return position < 0 || position > in_fp32(static_cast<double>(inputs - 1));
  }

  /// For an index that is not outside.
  [[nodiscard]] WEFT_INLINE ResizeTaps taps(Index output) const {
    if (is_unchanged()) {
      return {output};
    }
    const double position = position_of(output);
    if (copies()) {
      return {nearest_to(position)};
    }
    const Index count = tap_count();
    ResizeTaps found{static_cast<Index>(__builtin_floor(position)) + 1 - count / 2, position};
    if (attributes_->exclude_outside || squeeze() < 1) {
      double total = 0;
      for (Index tap = 0; tap < count; ++tap) {
        total += weight(found, tap);
      }
      found.total = total == 0 ? 1 : total;
    }
    return found;
  }

  [[nodiscard]] WEFT_INLINE Index source(const ResizeTaps& found, Index tap) const {
    return smaller(larger(found.first + tap, 0), inputs - 1);
  }

  /// Before it is divided by the total. It is for an axis that does not just copy.
  [[nodiscard]] WEFT_INLINE double weight(const ResizeTaps& found, Index tap) const {
    if (attributes_->exclude_outside && source(found, tap) != found.first + tap) {
      return 0;
    }
    const double distance = static_cast<double>(found.first + tap) - found.position;
    return filter_weight(attributes_->mode, unfused(distance * squeeze()),
                         attributes_->cubic_coefficient);
  }

  /// The same after that division, in FP32. It is for any axis.
  [[nodiscard]] WEFT_INLINE float share(const ResizeTaps& found, Index tap) const {
    return copies() ? 1 : static_cast<float>(weight(found, tap) * (1 / found.total));
  }

  /// Whether, as the rows of an image, it is best blended after the columns have been resized. That
  /// pass is the dearer one, so it runs on as few rows as it can.
  [[nodiscard]] WEFT_INLINE bool is_blended_last() const { return !copies() && outputs > inputs; }

 private:
  WEFT_INLINE static int axis_at(const ResizeAttributes& attributes, const TensorDesc& x, int i) {
    const Index axis = attributes.axes.rank() > 0 ? attributes.axes[i] : i;
    return static_cast<int>(axis < 0 ? axis + x.rank() : axis);
  }

  /// One that is too large for any tensor stays so.
  WEFT_INLINE static Index whole_size(double size) {
    constexpr Index too_large = 2 * largest_size;
    return size < static_cast<double>(too_large) ? static_cast<Index>(size) : too_large;
  }

  /// A scale in FP32 stands for a number that it only comes near. Rounding what is computed from it
  /// makes 0.7 times 10 come to 7.
  WEFT_INLINE static double snapped(double value) {
    return value < fp32_halves_end ? in_fp32(value) : value;
  }

  WEFT_INLINE void take_scale(double scale) {
    numerator_ = scale;
    outputs = whole_size(snapped(scale * static_cast<double>(inputs)));
  }

  WEFT_INLINE void take_size(const TensorDesc& x, int entry) {
    const ResizeAttributes& attributes = *attributes_;
    outputs = attributes.sizes[entry];
    numerator_ = static_cast<double>(outputs);
    denominator_ = static_cast<double>(inputs);
    if (attributes.aspect_ratio != AspectRatio::stretch) {
      for (int i = 0; i < attributes.sizes.rank(); ++i) {
        const auto wanted = static_cast<double>(attributes.sizes[i]);
        const auto given = static_cast<double>(x.size(axis_at(attributes, x, i)));
        const bool is_less = wanted * denominator_ < numerator_ * given;
        if (given > 0 && is_less == (attributes.aspect_ratio == AspectRatio::not_larger)) {
          numerator_ = wanted;
          denominator_ = given;
        }
      }
      const double scaled =
          inputs > 0 ? static_cast<double>(inputs) * numerator_ / denominator_ : 0;
      outputs = whole_size(scaled + 0.5);
    }
  }

  [[nodiscard]] WEFT_INLINE bool crops() const {
    return attributes_->transform == CoordinateTransform::tf_crop_and_resize;
  }

  /// What distances are multiplied by before the filter sees them.
  [[nodiscard]] WEFT_INLINE double squeeze() const {
    return attributes_->antialias && numerator_ < denominator_ ? numerator_ / denominator_ : 1;
  }

  /// A length in y, as a length in x.
  [[nodiscard]] WEFT_INLINE double unscaled(double length) const {
    const double quotient = length * denominator_ / numerator_;
    const bool snaps =
        attributes_->mode == Interpolation::nearest && attributes_->scales.size() > 0;
    return snaps ? snapped(quotient) : quotient;
  }

  [[nodiscard]] WEFT_INLINE double position_of(Index output) const {
    const auto i = static_cast<double>(output);
    const auto last_input = static_cast<double>(inputs - 1);
    const auto last_output = static_cast<double>(outputs - 1);
    switch (attributes_->transform) {
      case CoordinateTransform::half_pixel:
        return unscaled(i + 0.5) - 0.5;
      case CoordinateTransform::half_pixel_symmetric:
        return last_input / 2 + unscaled(i - last_output / 2);
      case CoordinateTransform::pytorch_half_pixel:
        return outputs > 1 ? unscaled(i + 0.5) - 0.5 : 0;
      case CoordinateTransform::align_corners:
        return outputs > 1 ? i * last_input / last_output : 0;
      case CoordinateTransform::asymmetric:
        return unscaled(i);
      case CoordinateTransform::tf_half_pixel_for_nn:
        return unscaled(i + 0.5);
      default:
        return outputs > 1 ? (unfused(start_ * (last_output - i)) + unfused(end_ * i)) *
                                 last_input / last_output
                           : unfused((start_ + end_) / 2 * last_input);
    }
  }

  [[nodiscard]] WEFT_INLINE Index nearest_to(double position) const {
    const NearestMode mode = attributes_->nearest_mode;
    const double below = __builtin_floor(position);
    const double fraction = position - below;
    bool goes_up = fraction > 0;
    if (mode == NearestMode::round_prefer_floor || mode == NearestMode::round_prefer_ceil) {
      goes_up = fraction == 0.5 ? mode == NearestMode::round_prefer_ceil : fraction > 0.5;
    } else if (mode != NearestMode::ceil) {
      goes_up = goes_up && mode != NearestMode::floor && numerator_ < denominator_;
    }
    return static_cast<Index>(below) + (goes_up ? 1 : 0);
  }

  const ResizeAttributes* attributes_ = nullptr;
  double numerator_ = 1;  // The scale is a fraction, so that positions from `sizes` are exact.
  double denominator_ = 1;
  double start_ = 0;
  double end_ = 1;
};

inline void check_resize_lists(const ResizeAttributes& attributes, const TensorDesc& x) {
  check_distinct_axes("resize", attributes.axes, x);
  const int listed = ResizeAxis::listed_axes(attributes, x);
  const int sizes = attributes.sizes.rank();
  const int scales = attributes.scales.size();
  if (sizes + scales != listed || (sizes > 0 && scales > 0)) {
    fail({"resize: it needs either sizes or scales for ", listed, " axes of ", x, ", but has ",
          sizes, " sizes and ", scales, " scales"});
  }
  for (int i = 0; i < listed; ++i) {
    if (sizes > 0 ? attributes.sizes[i] < 0
                  : !(attributes.scales[i] > 0) || __builtin_isinf(attributes.scales[i]) != 0) {
      fail({"resize: sizes cannot be negative, and scales must be positive and finite, but entry ",
            i, " is not so"});
    }
  }
  if (attributes.transform != CoordinateTransform::tf_crop_and_resize) {
    return;
  }
  if (attributes.roi.size() != 0 && attributes.roi.size() != 2 * listed) {
    fail({"resize: roi has ", attributes.roi.size(), " numbers, but needs two for each of ", listed,
          " axes"});
  }
  for (int i = 0; i < attributes.roi.size(); ++i) {
    if (__builtin_isfinite(in_fp32(attributes.roi[i])) == 0) {
      fail({"resize: entry ", i, " of roi is not finite"});
    }
  }
}

inline TensorDesc infer_resize(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<ResizeAttributes>();
  check_resize_lists(attributes, x);
  if (x.dtype() == DType::boolean && attributes.mode != Interpolation::nearest) {
    fail({"resize: only the nearest mode takes bool, but x is ", x});
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(ResizeAxis{attributes, x, axis}.outputs);
  }
  const TensorDesc y = within({"resize"}, [&] { return TensorDesc{x.dtype(), shape, x.layout()}; });
  if (x.count() == 0 && y.count() > 0) {
    fail({"resize: x is ", x, ", which has nothing to make ", y, " of"});
  }
  return y;
}

inline double resize_cost(const Problem& problem) {
  double taps = 1;
  for (int axis = 0; axis < problem.input(0).rank(); ++axis) {
    const ResizeAxis along{problem.attributes<ResizeAttributes>(), problem.input(0), axis};
    taps *= static_cast<double>(along.tap_count());
  }
  return taps;
}

WEFT_COLD inline Attributes read_resize(const NodeReader& node) {
  return ResizeAttributes{
      .mode = read_choice<Interpolation>(node, "mode", "nearest", {"nearest", "linear", "cubic"}),
      .axes = node.dims("axes"),
      .transform = read_choice<CoordinateTransform>(
          node, "coordinate_transformation_mode", "half_pixel",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .nearest_mode =
          read_choice<NearestMode>(node, "nearest_mode", "round_prefer_floor",
                                   {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .aspect_ratio = read_choice<AspectRatio>(node, "keep_aspect_ratio_policy", "stretch",
                                               {"stretch", "not_larger", "not_smaller"}),
      .antialias = node.flag("antialias"),
      .exclude_outside = node.flag("exclude_outside"),
      .cubic_coefficient =
          static_cast<float>(node.number("cubic_coeff_a", usual_cubic_coefficient)),
      .extrapolation_value = static_cast<float>(node.number("extrapolation_value", 0))};
}

/// Exporters give an empty tensor for a list that they leave out.
template <AxisReals ResizeAttributes::*member>
WEFT_COLD void set_axis_reals(const InputView& given, Attributes& attributes) {
  const TensorDesc& desc = given.desc();
  if (desc.count() > 0 && (!is_floating(desc.dtype()) || desc.rank() != 1)) {
    fail({"it must be a list of real numbers, but is ", desc});
  }
  AxisReals list;
  for (Index i = 0; i < desc.count(); ++i) {
    list.push_back(value_at(desc.dtype(), given.data(), i * desc.stride(0)));
  }
  attributes.get_if<ResizeAttributes>()->*member = list;
}

WEFT_UNIQUE inline constexpr Contract resize_contract{
    .name = "resize",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ResizeAttributes>,
    .infer = infer_resize,
    .node = {"Resize",
             "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
             "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
             read_resize},
    .shape_operands = {{"roi", 1, set_axis_reals<&ResizeAttributes::roi>},
                       {"scales", 2, set_axis_reals<&ResizeAttributes::scales>},
                       {"sizes", 3, set_dims<ResizeAttributes, &ResizeAttributes::sizes>}},
    .cost = resize_cost,
    .types = {.inputs = {all_types}, .widens_halves = true},
};

}  // namespace detail
}  // namespace weft
