// Weighted sums of pixels at any places in an image, for grid_sample and roi_align.
//
// Neighbouring results read from unrelated places, but all the channels of one read from the same.
// So the lanes hold channels, a block of them at a time. If x does not have them side by side, and
// enough of it is read, the block is first copied so that it does. Sums go to a tile of pixels by
// channels, which is then copied to y's strides.
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/ops/conv/window.hpp>

namespace weft::detail::WEFT_TARGET {

/// Two cache lines of each pixel, whose sums fit in the registers of any instruction set.
inline constexpr int block_channels = 32;

/// Copies an image's pixels by channels, in the way that suits where the channels go.
WEFT_INLINE void copy_pixels(const float* from, const Matrix& pixels, float* to, Index pixel_stride,
                             Index channel_stride) {
  if (pixel_stride == 1) {
    copy_block(sizeof(float), from, pixels.transposed(), to, channel_stride, pixel_stride);
  } else {
    copy_block(sizeof(float), from, pixels, to, pixel_stride, channel_stride);
  }
}

/// Copies `channels` channels of one image to another of the same size.
WEFT_NOINLINE inline void copy_image(const float* from, const Image& source, float* to,
                                     const Image& target, Index channels) noexcept {
  const bool is_one_line = source.pixels().size >= 0 && target.pixels().size >= 0;
  const Extent in = is_one_line ? source.pixels() : source.column();
  const Extent out = is_one_line ? target.pixels() : target.column();
  for (Index h = 0; h < (is_one_line ? 1 : source.row().size); ++h) {
    copy_pixels(from + h * source.row().stride,
                {in.size, channels, in.stride, source.channel.stride}, to + h * target.row().stride,
                out.stride, target.channel.stride);
  }
}

/// The same sizes, contiguous, with this many channels last.
WEFT_INLINE Image with_channels_last(Image image, Index channels) {
  image.channel = {channels, 1};
  image.along[column_axis].stride = channels;
  image.along[row_axis].stride = channels * image.column().size;
  image.batch.stride = image.row().stride * image.row().size;
  return image;
}

/// Whether a copy pays, when each channel of these images is read so many times in all. Copying an
/// element costs about what reading it alone from its own plane does.
WEFT_INLINE bool is_worth_staging(const Image& x, Index images, double reads) {
  const bool is_ready = x.channel.stride == 1 && x.channel.size % lanes == 0;
  return !is_ready && reads >= static_cast<double>(images * x.row().size * x.column().size);
}

/// One block of channels of some of x's images.
class ChannelBlock {
 public:
  /// `staged_images` is how many to copy at once, or 0 to read x where it is.
  WEFT_INLINE ChannelBlock(const float* x, const Image& whole, Index staged_images, Carver& memory)
      : x_{x},
        whole_{whole},
        staged_images_{staged_images},
        staged_{memory.take(staged_images * whole.row().size * whole.column().size *
                                smaller(whole.channel.size, block_channels) +
                            lanes)},
        image_{whole} {}

  /// Its sizes, and the strides that offsets are made with.
  [[nodiscard]] WEFT_INLINE const Image& image() const { return image_; }
  [[nodiscard]] WEFT_INLINE Index width() const { return image_.channel.size; }

  /// Offsets then count from this image and channel.
  WEFT_INLINE void move_to(Index image, Index channel) {
    if (image == first_image_ && channel == first_channel_) {
      return;
    }
    first_image_ = image;
    first_channel_ = channel;
    image_.channel.size = smaller(whole_.channel.size - channel, block_channels);
    data_ = x_ + whole_.offset(image, channel, 0, 0, 0);
    if (staged_images_ > 0) {
      image_ = with_channels_last(whole_, width());
      for (Index i = 0; i < staged_images_; ++i) {
        copy_image(data_ + i * whole_.batch.stride, whole_, staged_ + i * image_.batch.stride,
                   image_, width());
      }
      // A pixel's last vector runs on into the next pixel, or into these zeros.
      store(staged_ + staged_images_ * image_.batch.stride, splat(0));
      data_ = staged_;
    }
  }

  /// Writes `count` pixels of width() channels, and perhaps up to a vector after them.
  /// `for_each_tap(pixel, add)` calls `add(offset, weight)` for each of a pixel's terms.
  template <class ForEachTap>
  WEFT_INLINE void sum_pixels(Index count, const ForEachTap& for_each_tap, float* tile) const {
    const Index stride = image_.channel.stride;
    const auto whole_vector = [](const float* from, Index /*channel*/)
                                  WEFT_INLINE_LAMBDA { return load(from); };
    if (stride == 1 && width() == block_channels) {
      sum_with<block_channels / lanes>(whole_vector, count, for_each_tap, tile);
    } else if (stride == 1 && (staged_images_ > 0 || width() % lanes == 0)) {
      sum_with<1>(whole_vector, count, for_each_tap, tile);
    } else {
      const auto any_vector = [&](const float* from, Index channel) WEFT_INLINE_LAMBDA {
        return gather(from, stride, static_cast<int>(smaller(width() - channel, lanes)));
      };
      sum_with<1>(any_vector, count, for_each_tap, tile);
    }
  }

 private:
  template <int Vectors, class Read, class ForEachTap>
  WEFT_INLINE void sum_with(const Read& read_vector, Index count, const ForEachTap& for_each_tap,
                            float* tile) const {
    const float* data = data_;
    const Index channels = Vectors > 1 ? block_channels : width();
    const Index stride = image_.channel.stride;
    for (Index pixel = 0; pixel < count; ++pixel, tile += channels) {
      for (Index channel = 0; channel < channels; channel += Index{Vectors} * lanes) {
        const float* from = data + channel * stride;
        Vec sums[Vectors];
        WEFT_UNROLL
        for (Vec& sum : sums) {
          sum = splat(0);
        }
        for_each_tap(pixel, [&](Index offset, float weight) WEFT_INLINE_LAMBDA {
          WEFT_UNROLL
          for (Index i = 0; i < Vectors; ++i) {
            sums[i] = multiply_add(read_vector(from + offset + i * lanes, channel), splat(weight),
                                   sums[i]);
          }
        });
        WEFT_UNROLL
        for (Index i = 0; i < Vectors; ++i) {
          store(tile + channel + i * lanes, sums[i]);
        }
      }
    }
  }

  const float* x_;
  Image whole_;
  Index staged_images_;
  float* staged_;
  Image image_;
  const float* data_ = nullptr;
  Index first_image_ = -1;
  Index first_channel_ = -1;
};

}  // namespace weft::detail::WEFT_TARGET
