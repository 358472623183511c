// Turns a convolution's sums into results, while they are in the cache, and stores them in y.
#pragma once

#include <weft/backends/cpu/conv/costs.hpp>

namespace weft::detail::WEFT_TARGET {

/// Sums in the workspace, with their channels or else their columns contiguous. They are readable
/// to the end of a vector.
struct StagedSums {
  float* data;
  Axes strides;
  Index floats;  ///< Their room. If there is a residual, as much again follows it.
};

WEFT_INLINE Index room_for_sums(const Conv& conv, Index floats) {
  return conv.has_residual ? 2 * floats : floats;
}

/// Whether a tile whose vectors hold channels can finish them in its registers, straight into y.
WEFT_INLINE bool finishes_in_tile(const Conv& conv) {
  const auto is_matrix = [](const Image& image) {
    return image.channel.stride == 1 && image.pixels().size >= 0;
  };
  return is_matrix(conv.y) && (!conv.has_residual || is_matrix(conv.residual)) &&
         (!conv.has_bias || conv.bias_stride == 1) && !conv.has_scale &&
         !conv.activation.has_function();
}

/// Contiguous sums, with where their residual is and where their results go.
struct SumLine {
  float* sums;
  const float* residual;
  float* to;
  Index length;
  Index channel;  ///< Of the first.
};

/// What happens to each line. `step` is 1 if a line runs along the channels, or else 0.
template <int step>
class Finisher {
 public:
  WEFT_INLINE Finisher(const Conv& conv, const ConvData& data)
      : conv_{conv},
        data_{data},
        low_{splat(conv.activation.bounds().low)},
        high_{splat(conv.activation.bounds().high)} {}

  WEFT_INLINE void operator()(const SumLine& line) const {
    const bool has_more = conv_.has_scale || conv_.activation.has_function();
    float* to = has_more ? line.sums : line.to;
    if (conv_.has_residual || step * conv_.bias_stride != step) {
      add_and_clamp(line, to, conv_.bias_stride, conv_.has_residual);
    } else {
      add_and_clamp(line, to, step == 1 ? 1 : conv_.bias_stride, false);
    }
    if (has_more) {
      apply_and_scale(line);
    }
  }

 private:
  WEFT_INLINE static Vec of_channels(const float* values, Index stride, Index first, Index i,
                                     int count) {
    return gather(values + (first + i * step) * stride, stride * step, count);
  }

  WEFT_INLINE void add_and_clamp(const SumLine line, float* to, Index bias_stride,
                                 bool has_residual) const {
    const float* bias = data_.bias;
    const Vec low = low_;
    const Vec high = high_;
    for_each_vector(line.length, [&](Index i, int count) WEFT_INLINE_LAMBDA {
      Vec value = load(line.sums + i) + of_channels(bias, bias_stride, line.channel, i, count);
      if (has_residual) {
        value += gather(line.residual + i, 1, count);
      }
      scatter(to + i, 1, clamp_between(value, low, high), count);
    });
  }

  WEFT_NOINLINE void apply_and_scale(const SumLine line) const {
    if (conv_.activation.has_function()) {
      conv_.activation.call_function(line.sums, line.length);
    }
    for_each_vector(line.length, [&](Index i, int count) WEFT_INLINE_LAMBDA {
      Vec value = load(line.sums + i);
      if (conv_.has_scale) {
        value = multiply_add(value,
                             of_channels(data_.scale, conv_.scale_stride, line.channel, i, count),
                             of_channels(data_.shift, conv_.shift_stride, line.channel, i, count));
      }
      scatter(line.to + i, 1, value, count);
    });
  }

  const Conv& conv_;
  const ConvData& data_;
  Vec low_;
  Vec high_;
};

/// Finishes the sums of a box with one image. The residual and y are used where they are if their
/// lines run the same way as the sums', and are otherwise transposed on the way.
template <int step>
WEFT_NOINLINE void deliver_lines(const Conv& conv, const ConvData& data, const Box& box,
                                 const StagedSums& sums) noexcept {
  const Range channels = channels_of(conv, box);
  Axes counts{channels.size, box.rows.size, box.columns.size};
  const auto runs_alike = [&](const Image& image) {
    return (step == 1 ? image.channel : image.column()).stride == 1;
  };

  const float* residual = sums.data;
  Axes residual_strides = sums.strides;
  if (conv.has_residual && runs_alike(conv.residual)) {
    residual = data.residual + offset_of(conv.residual, box, channels.begin);
    residual_strides = strides_of(conv.residual);
  } else if (conv.has_residual) {
    residual += sums.floats;
    copy_pixels(counts, data.residual + offset_of(conv.residual, box, channels.begin),
                strides_of(conv.residual), sums.data + sums.floats, sums.strides);
  }
  float* y = data.y + offset_of(conv.y, box, channels.begin);
  float* to = runs_alike(conv.y) ? y : sums.data;
  const Axes to_strides = runs_alike(conv.y) ? strides_of(conv.y) : sums.strides;

  const Finisher<step> finish{conv, data};
  const auto finish_line = [&](Index c, Index h, Index w, Index length) WEFT_INLINE_LAMBDA {
    finish({sums.data + sums.strides.offset(c, h, w), residual + residual_strides.offset(c, h, w),
            to + to_strides.offset(c, h, w), length, channels.begin + c});
  };
  if constexpr (step == 1) {
    for (Index row = 0; row < counts.row; ++row) {
      for (Index column = 0; column < counts.column; ++column) {
        finish_line(0, row, column, counts.channel);
      }
    }
  } else {
    const bool rows_run_on = sums.strides.row == counts.column && to_strides.row == counts.column &&
                             residual_strides.row == counts.column;
    const Index together = rows_run_on ? counts.row : 1;
    for (Index channel = 0; channel < counts.channel; ++channel) {
      for (Index row = 0; row < counts.row; row += together) {
        finish_line(channel, row, 0, together * counts.column);
      }
    }
  }
  if (to != y) {
    copy_pixels(counts, sums.data, sums.strides, y, strides_of(conv.y));
  }
}

WEFT_INLINE void deliver(const Conv& conv, const ConvData& data, const Box& box,
                         const StagedSums& sums) {
  (sums.strides.channel == 1 ? deliver_lines<1> : deliver_lines<0>)(conv, data, box, sums);
}

}  // namespace weft::detail::WEFT_TARGET
