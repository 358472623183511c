// The input of a convolution of bytes, in the form that the kernels read: channels last, with no
// gap between the pixels of a row, and with its padding if they want that. It is x itself if x has
// that form, and otherwise a copy in the workspace.
#pragma once

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/backends/cpu/quantize/byte_rounding.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE bool has_dense_rows(const Image& x) {
  return (x.channel.stride == 1 || x.channel.size == 1) &&
         (x.column().stride == x.channel.size || x.column().size == 1);
}

WEFT_INLINE bool has_padding(const ConvShape& shape) {
  bool found = false;
  for (const SpatialAxis axis : spatial_axes) {
    found = found || shape.windows[axis].padded_size != shape.x.along[axis].size;
  }
  return found;
}

/// Its copies would be too large, or have nothing to hold.
WEFT_NOINLINE inline const char* declines_byte_image(const Problem& problem) {
  if (problem.input(QuantizedInput::x).count() == 0) {
    return "x is empty";
  }
  const ConvShape shape{problem, false};
  double pixels = 1;
  double padded_pixels = 1;
  for (const SpatialAxis axis : spatial_axes) {
    pixels *= static_cast<double>(shape.x.along[axis].size);
    padded_pixels *= static_cast<double>(shape.windows[axis].padded_size);
  }
  constexpr double small_image = 1 << 16;
  return padded_pixels > 16 * pixels + small_image ? "x would be mostly padding" : nullptr;
}

class ByteImage {
 public:
  /// The strides of what data() gives. With padding, that starts at the padding's first corner.
  Image layout;

  /// A copy may be read a vector past its end.
  WEFT_NOINLINE ByteImage(const ConvShape& shape, bool is_copied, bool with_padding, int threads)
      : layout{shape.x}, is_padded_{with_padding && has_padding(shape)} {
    if (!is_copied) {
      return;
    }
    copy_.add_axis(layout.channel.size, layout.channel.stride, 1);
    layout.channel.stride = 1;
    bytes_ = layout.channel.size;
    for (int axis = 2; axis >= 0; --axis) {
      Extent& along = layout.along[axis];
      copy_.add_axis(along.size, along.stride, bytes_);
      along = {is_padded_ ? shape.windows[axis].padded_size : along.size, bytes_};
      first_pixel_ += is_padded_ ? shape.windows[axis].pad_before * bytes_ : 0;
      bytes_ *= along.size;
    }
    copy_.add_axis(layout.batch.size, layout.batch.stride, bytes_);
    layout.batch.stride = bytes_;
    bytes_ *= layout.batch.size;
    copy_.plan(threads);
  }

  /// It takes the start of the workspace.
  [[nodiscard]] WEFT_INLINE Index workspace_bytes() const {
    return bytes_ == 0 ? 0 : round_up(bytes_ + byte_lanes, 64);
  }

  /// Makes the copy, if there is one.
  [[nodiscard]] WEFT_INLINE const std::uint8_t* data(const Call& call) const {
    const auto* x = call.input_data<std::uint8_t>(QuantizedInput::x);
    if (bytes_ == 0) {
      return x;
    }
    if (is_padded_) {
      __builtin_memset(call.workspace, zero_point_of(call, QuantizedInput::x_zero), bytes_);
    }
    copy_.run(call.executor, x, call.workspace + first_pixel_);
    return reinterpret_cast<const std::uint8_t*>(call.workspace);
  }

 private:
  bool is_padded_;
  Index bytes_ = 0;
  Index first_pixel_ = 0;
  StridedCopy copy_{1};
};

}  // namespace weft::detail::WEFT_TARGET
