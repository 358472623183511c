// The moments that the norms need, in the order of Precision::reproducible. The references and the
// kernels share this code, and differ only in their Line: see maths/ordered_sum.hpp.
#pragma once

#include <weft/maths/ordered_sum.hpp>

namespace weft::detail {

/// The corrected two-pass algorithm of backends/cpu/norm/moments.hpp. The mean is estimate +
/// correction, or is taken to be 0.
template <maths::Lanes V>
struct OrderedMoments {
  V estimate = 0;
  V correction = 0;
  V variance = 0;

  template <class Line>
  WEFT_INLINE OrderedMoments(const Line& line, bool is_centred) {
    const V length = line.length;
    if (is_centred) {
      estimate = line.sum([](const V& x) WEFT_INLINE_LAMBDA { return x; }) / length;
      correction = line.sum([&](const V& x) WEFT_INLINE_LAMBDA { return x - estimate; }) / length;
    }
    const V squares =
        line.sum([&](const V& x) WEFT_INLINE_LAMBDA { return (x - estimate) * (x - estimate); });
    variance = at_least(squares / length - correction * correction, 0);
  }
};

/// One group of group norm, in double. Its channels are of one size, so its variance is the mean of
/// their variances plus the variance of their means.
class GroupMoments {
 public:
  struct Channel {
    double mean;
    double variance;
  };

  /// y = (x - centre) * factor + offset, with one fused multiply-add.
  struct Terms {
    float centre;
    float factor;
    float offset;
  };

  /// `channel(i)` gives a Channel.
  template <class ChannelAt>
  WEFT_INLINE GroupMoments(Index channels, double epsilon, const ChannelAt& channel) {
    for (Index i = 0; i < channels; ++i) {
      mean_ += channel(i).mean;
    }
    mean_ /= static_cast<double>(channels);
    double squares = 0;
    for (Index i = 0; i < channels; ++i) {
      const auto [mean, variance] = channel(i);
      squares += variance + unfused((mean - mean_) * (mean - mean_));
    }
    inverse_deviation_ = 1 / __builtin_sqrt(squares / static_cast<double>(channels) + epsilon);
  }

  [[nodiscard]] WEFT_INLINE Terms terms_for(float scale, float bias) const {
    const auto centre = static_cast<float>(mean_);
    const double factor = scale * inverse_deviation_;
    // The offset makes up for what the centre lost by rounding to a float.
    return {centre, static_cast<float>(factor),
            bias + static_cast<float>((centre - mean_) * factor)};
  }

 private:
  double mean_ = 0;
  double inverse_deviation_;
};

}  // namespace weft::detail
