// Sampling at points as plain loops: the definition of right.
#pragma once

#include <cmath>
#include <cstring>

#include <weft/core/unfused.hpp>
#include <weft/ops/resample/grid_sample.hpp>
#include <weft/ops/resample/interpolation_reference.hpp>

namespace weft::detail::reference {

/// One point's taps along one side of x.
struct GridTaps {
  Index sources[4] = {};  ///< -1 stands for a zero.
  double weights[4] = {};

  /// False if the position is not a number.
  bool find(const GridSampleAttributes& attributes, const GridAxis& axis, double position) {
    if (std::isnan(position)) {
      return false;
    }
    if (attributes.mode == Interpolation::nearest) {
      position = std::nearbyint(position);
    }
    if (attributes.padding != GridPadding::reflection) {
      position = std::fmin(std::fmax(position, -grid_margin),
                           static_cast<double>(axis.size + grid_margin));
    }
    const int count = taps_of(attributes.mode);
    const Index first = static_cast<Index>(std::floor(position)) - (count - 1) / 2;
    for (int tap = 0; tap < count; ++tap) {
      sources[tap] = padded(attributes.padding, axis, first + tap);
      weights[tap] = filter_weight(attributes.mode, static_cast<double>(first + tap) - position,
                                   usual_cubic_coefficient);
    }
    return true;
  }

  static Index padded(GridPadding padding, const GridAxis& axis, Index index) {
    if (padding == GridPadding::reflection) {
      const Index phase = (index % axis.period() + axis.period()) % axis.period();
      return phase < axis.size ? phase : axis.mirror() - phase;
    }
    const Index nearest = smaller(larger(index, 0), axis.size - 1);
    return nearest == index || padding == GridPadding::border ? nearest : -1;
  }
};

/// One element of y.
class GridPoint {
 public:
  explicit GridPoint(const Call& call)
      : attributes_{call.attributes<GridSampleAttributes>()},
        x_{call.inputs[0]},
        grid_{call.inputs[1]},
        sides_{x_.desc.rank() - 2},
        first_side_{x_.desc.layout() == Layout::nhwc ? 1 : 2} {}

  void write(const Operand& y, const Dims& index) {
    if (!find_taps(index)) {
      return set_rounded(y, index, NAN);
    }
    Dims source = index;
    if (attributes_.mode != Interpolation::nearest) {
      return set_rounded(y, index, sum_from(0, source));
    }
    for (int side = 0; side < sides_; ++side) {
      source[first_side_ + side] = taps_[side].sources[0];
      if (taps_[side].sources[0] < 0) {
        return set_rounded(y, index, 0);
      }
    }
    std::memcpy(element_at(y, index), element_at(x_, source), size_of(y.desc.dtype()));
  }

 private:
  bool find_taps(const Dims& index) {
    Dims place = index;
    for (int side = 0; side < sides_; ++side) {
      place[1 + side] = index[first_side_ + side];
    }
    for (int side = 0; side < sides_; ++side) {
      place[sides_ + 1] = sides_ - 1 - side;
      const GridAxis axis{x_.desc.size(first_side_ + side), attributes_.align_corners};
      double coordinate = element_of(grid_, place);
      if (attributes_.padding == GridPadding::reflection) {
        coordinate = std::fmod(coordinate, double{reflection_period});
      }
      const double position = axis.centre + unfused(coordinate * axis.radius);
      if (!taps_[side].find(attributes_, axis,
                            grid_.desc.dtype() == DType::f64 ? position : in_fp32(position))) {
        return false;
      }
    }
    return true;
  }

  /// The weighted sum over this side and the later ones.
  double sum_from(int side, Dims& source) const {  // NOLINT(misc-no-recursion)
    if (side == sides_) {
      return element_of(x_, source);
    }
    double sum = 0;
    for (int tap = 0; tap < taps_of(attributes_.mode); ++tap) {
      source[first_side_ + side] = taps_[side].sources[tap];
      if (taps_[side].sources[tap] >= 0) {
        sum += unfused(taps_[side].weights[tap] * sum_from(side + 1, source));
      }
    }
    return sum;
  }

  const GridSampleAttributes& attributes_;
  const Operand& x_;
  const Operand& grid_;
  int sides_;
  int first_side_;
  GridTaps taps_[max_rank];
};

inline RunStatus run_grid_sample(const Call& call) noexcept {
  GridPoint point{call};
  for_each_index(call.output(0), [&](const Dims& index) { point.write(call.outputs[0], index); });
  return {};
}

inline constexpr Kernel grid_sample{
    .name = "grid_sample.any.reference", .backend = "reference", .run = run_grid_sample};

}  // namespace weft::detail::reference
