// Everything about a tensor but its address.
#pragma once

#include <cstdint>
#include <string>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>
#include <weft/core/integer.hpp>

namespace weft {

/// Where an image has its channels: after the batch, or after its one to three spatial axes. It
/// says nothing of memory: the strides do that. An operator on images reads `plain` in ONNX's
/// order, which is NCHW.
enum class Layout : std::uint8_t { plain, nchw, nhwc };

class TensorDesc;

namespace detail {

/// Whether two descriptors are equal, and also small, contiguous and on the host. It takes one
/// comparison, for runs that last only nanoseconds.
WEFT_INLINE bool have_one_key(const TensorDesc& a, const TensorDesc& b);

}  // namespace detail

/// Element type, shape, strides and layout. A descriptor is checked when it is made, so every
/// offset inside it fits in an Index. A default one stands for an absent operand.
class TensorDesc {
 public:
  constexpr TensorDesc() = default;

  /// Contiguous, with the last axis fastest.
  WEFT_NOINLINE TensorDesc(DType dtype, const Shape& shape, Layout layout = Layout::plain)
      : shape_{shape}, strides_{shape}, dtype_{dtype}, layout_{layout} {
    check_shape();
    Index stride = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      strides_[axis] = stride;
      stride *= detail::larger(shape[axis], 1);
    }
    end_byte_ = bytes();
    find_key();
  }

  /// Strides count elements, and may be zero or negative.
  WEFT_NOINLINE TensorDesc(DType dtype, const Shape& shape, const Strides& strides,
                           Layout layout = Layout::plain)
      : shape_{shape}, strides_{strides}, dtype_{dtype}, layout_{layout} {
    check_shape();
    if (strides.rank() != rank()) {
      fail({"shape ", shape, " and strides ", strides, " differ in rank"});
    }
    if (count_ > 0) {
      find_byte_range();
    }
    find_key();
  }

  [[nodiscard]] WEFT_INLINE bool present() const { return dtype_ != DType::none; }
  [[nodiscard]] WEFT_INLINE DType dtype() const { return dtype_; }
  [[nodiscard]] WEFT_INLINE Layout layout() const { return layout_; }
  [[nodiscard]] WEFT_INLINE const Shape& shape() const { return shape_; }
  [[nodiscard]] WEFT_INLINE const Strides& strides() const { return strides_; }
  [[nodiscard]] WEFT_INLINE int rank() const { return shape_.rank(); }

  /// Whether the elements are in a device's memory, where the host cannot read them.
  [[nodiscard]] WEFT_INLINE bool on_device() const { return on_device_; }
  [[nodiscard]] TensorDesc with_device(bool on_device) const {
    TensorDesc desc = *this;
    desc.on_device_ = on_device;
    desc.key_ = on_device ? 0 : key_;
    return desc;
  }

  /// The number of elements, and the bytes that they take when contiguous.
  [[nodiscard]] WEFT_INLINE Index count() const { return count_; }
  [[nodiscard]] WEFT_INLINE Index bytes() const { return count_ * size_of(dtype_); }

  /// Every element lies in [first_byte, end_byte), counted from element (0, ..., 0).
  [[nodiscard]] Index first_byte() const { return first_byte_; }
  [[nodiscard]] Index end_byte() const { return end_byte_; }
  [[nodiscard]] Index span_bytes() const { return end_byte_ - first_byte_; }

  /// The size of an axis; a negative axis counts from the end. Axes beyond the rank have size 1,
  /// as broadcasting reads them.
  [[nodiscard]] WEFT_INLINE Index size(int axis) const {
    const int place = axis < 0 ? axis + rank() : axis;
    return static_cast<unsigned>(place) < static_cast<unsigned>(rank()) ? shape_[place] : 1;
  }

  /// The stride of an axis, counted as in size(). An axis of size 1 has stride 0.
  [[nodiscard]] WEFT_INLINE Index stride(int axis) const {
    return size(axis) == 1 ? 0 : strides_[axis < 0 ? axis + rank() : axis];
  }

  [[nodiscard]] WEFT_NOINLINE bool contiguous() const {
    return count_ == 0 || same_elements(TensorDesc{dtype_, shape_});
  }

  /// Whether both put the same elements at the same offsets, whatever their layouts.
  [[nodiscard]] WEFT_NOINLINE bool same_elements(const TensorDesc& other) const {
    if (dtype_ != other.dtype_ || rank() != other.rank()) {
      return false;
    }
    for (int axis = 0; axis < rank(); ++axis) {
      if (shape_[axis] != other.shape_[axis] ||
          (count_ != 0 && stride(axis) != other.stride(axis))) {
        return false;
      }
    }
    return true;
  }

  WEFT_INLINE friend bool operator==(const TensorDesc& a, const TensorDesc& b) {
    if (detail::have_one_key(a, b)) [[likely]] {
      return true;
    }
    return a.layout_ == b.layout_ && a.on_device_ == b.on_device_ && a.same_elements(b);
  }

 private:
  friend bool detail::have_one_key(const TensorDesc& a, const TensorDesc& b);

  void check_shape() {
    if (layout_ != Layout::plain && (rank() < 3 || rank() > 5)) {
      fail({"NCHW and NHWC need three to five axes, but the shape is ", shape_});
    }
    Index span = size_of(dtype_);
    for (const Index size : shape_) {
      if (size < 0) {
        fail({"shape ", shape_, " has a negative size"});
      }
      if (!detail::product_fits(span, size)) {
        fail({"shape ", shape_, " overflows: a tensor holds at most 2^60 bytes"});
      }
      span *= detail::larger(size, 1);
    }
    count_ = present() ? 1 : 0;
    for (const Index size : shape_) {
      count_ *= size;
    }
  }

  void find_byte_range() {
    end_byte_ = size_of(dtype_);
    for (int axis = 0; axis < rank(); ++axis) {
      const Index steps = (shape_[axis] - 1) * size_of(dtype_);
      const bool fits = detail::product_fits(steps, stride(axis));
      const Index reach = fits ? steps * stride(axis) : 0;
      (reach < 0 ? first_byte_ : end_byte_) += reach;
      if (!fits || end_byte_ - first_byte_ > detail::largest_size) {
        fail({"strides ", strides_, " overflow with shape ", shape_});
      }
    }
  }

  /// A small contiguous tensor's whole descriptor fits in one word, which a planned run can compare
  /// at once: 14 bits for each size, 3 for the rank and 4 for the type.
  WEFT_NOINLINE void find_key() {
    constexpr int size_bits = 14;
    if (rank() > 4 || layout_ != Layout::plain) {
      return;
    }
    std::uint64_t key = 0;
    Index expected_stride = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (shape_[axis] >= 1 << size_bits ||
          (shape_[axis] != 1 && strides_[axis] != expected_stride)) {
        return;
      }
      expected_stride *= shape_[axis];
      key = key << size_bits | static_cast<std::uint64_t>(shape_[axis]);
    }
    key_ = key << 7 | static_cast<unsigned>(rank()) << 4 | static_cast<unsigned>(dtype_);
  }

  std::uint64_t key_ = 0;  // 0 if it does not fit.
  Shape shape_;
  Strides strides_;
  Index count_ = 0;
  Index first_byte_ = 0;
  Index end_byte_ = 0;
  DType dtype_ = DType::none;
  Layout layout_ = Layout::plain;
  bool on_device_ = false;
};

/// `f32[4, 16]`, followed by the layout if one is stated and the strides if they are unusual.
WEFT_COLD inline std::string to_string(const TensorDesc& desc) {
  if (!desc.present()) {
    return "absent";
  }
  std::string text = detail::join({desc.dtype(), desc.shape()});
  if (desc.layout() != Layout::plain) {
    text += desc.layout() == Layout::nchw ? " nchw" : " nhwc";
  }
  if (!desc.contiguous()) {
    detail::append(text, {" strides ", desc.strides()});
  }
  return desc.on_device() ? text + " on a device" : text;
}

namespace detail {

WEFT_INLINE bool have_one_key(const TensorDesc& a, const TensorDesc& b) {
  return a.key_ == b.key_ && a.key_ != 0;
}

inline void check_on_host(const TensorDesc& desc) {
  if (desc.on_device()) {
    fail({"the host cannot read ", desc, ": download it first"});
  }
}

/// Turns an axis that may count from the end into one in [0, rank).
inline int checked_axis(const char* who, Index axis, const TensorDesc& desc) {
  if (axis < -desc.rank() || axis >= desc.rank()) {
    fail({who, ": axis ", axis, " is out of range for ", desc});
  }
  return static_cast<int>(axis < 0 ? axis + desc.rank() : axis);
}

inline void check_distinct_axes(const char* who, const Dims& axes, const TensorDesc& desc) {
  unsigned seen = 0;
  for (const Index entry : axes) {
    const unsigned bit = 1U << checked_axis(who, entry, desc);
    if ((seen & bit) != 0) {
      fail({who, ": ", axes, " names an axis of ", desc, " twice"});
    }
    seen |= bit;
  }
}

}  // namespace detail
}  // namespace weft
