// A tensor that owns its memory.
#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

#include <weft/core/loop.hpp>
#include <weft/core/view.hpp>

namespace weft {
namespace detail {

/// The alignment of all memory that weft allocates: a cache line, and the widest vector.
inline constexpr std::size_t alignment = 64;

/// Copies a tensor's elements, in row-major order, to contiguous memory.
WEFT_NOINLINE inline void copy_elements(const InputView& from, void* to) {
  const Loop<1> loop = elements_of(from.desc());
  const Index width = size_of(from.desc().dtype());
  const Index stride = loop.inner().strides[0];
  auto* out = static_cast<std::byte*>(to);
  loop.for_each_run(0, from.count(), [&](Offsets<1> offset, Index length) {
    const std::byte* in = static_cast<const std::byte*>(from.data()) + offset[0] * width;
    const Index piece = stride == 1 ? length : 1;
    for (Index i = 0; i < length; i += piece, out += piece * width) {
      std::memcpy(out, in + i * stride * width, static_cast<std::size_t>(piece * width));
    }
  });
}

}  // namespace detail

/// Contiguous, aligned to 64 bytes and zeroed at first. Copying it copies the elements.
/// `Tensor<void>`, also called AnyTensor, has its element type chosen at run time.
template <class T>
class Tensor {
  static constexpr bool typed = !std::is_void_v<T>;

 public:
  Tensor() = default;

  WEFT_NOINLINE explicit Tensor(const Shape& shape, Layout layout = Layout::plain)
    requires typed
      : Tensor(TensorDesc{dtype_of<T>, shape, layout}) {}

  // Without this, `Tensor({n})` could also mean a copy of `Tensor{n}`.
  template <std::integral I>
    requires typed
  explicit Tensor(const I (&size)[1]) : Tensor(Shape{size[0]}) {}

  /// With the given elements, in row-major order.
  Tensor(const Shape& shape, std::initializer_list<std::conditional_t<typed, T, char>> values)
    requires typed
      : Tensor(shape) {
    if (static_cast<Index>(values.size()) != count()) {
      fail({desc(), " has ", count(), " elements, but ", values.size(), " were given"});
    }
    detail::copy_elements(TensorView<const T>{values.begin(), shape}, data());
  }

  /// With the descriptor's type, shape and layout. Its strides are not used.
  template <std::same_as<TensorDesc> Desc>
  WEFT_NOINLINE explicit Tensor(const Desc& like) {
    detail::check_element_type<T>(like);
    const TensorDesc desc{like.dtype(), like.shape(), like.layout()};
    const std::size_t bytes = detail::addressable(desc.bytes());
    void* memory = ::operator new(bytes, std::align_val_t{detail::alignment});
    view_ = {static_cast<T*>(std::memset(memory, 0, bytes)), desc};
  }

  /// A contiguous copy.
  template <TensorLike U>
  explicit Tensor(const U& source) : Tensor(TensorDesc{source.desc()}) {
    detail::copy_elements(source, data());
  }

  Tensor(const Tensor& other) {
    if (other.desc().present()) {
      *this = Tensor{other.view()};
    }
  }
  Tensor(Tensor&& other) noexcept : view_{std::exchange(other.view_, {})} {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(view_, other.view_);
    return *this;
  }
  ~Tensor() { ::operator delete(view_.data(), std::align_val_t{detail::alignment}); }

  /// For permuting, slicing, reshaping and broadcasting. The view must not outlive the tensor.
  [[nodiscard]] TensorView<T> view() { return view_; }
  [[nodiscard]] TensorView<const T> view() const { return view_; }

  [[nodiscard]] const TensorDesc& desc() const { return view_.desc(); }
  [[nodiscard]] const Shape& shape() const { return view_.shape(); }
  [[nodiscard]] Index count() const { return view_.count(); }
  [[nodiscard]] T* data() { return view_.data(); }
  [[nodiscard]] const T* data() const { return view_.data(); }

  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + count(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + count(); }

  /// The element at these indices, unchecked.
  auto& operator()(std::integral auto... indices) { return view_(indices...); }
  const auto& operator()(std::integral auto... indices) const { return view_(indices...); }

 private:
  TensorView<T> view_;
};

using AnyTensor = Tensor<void>;

}  // namespace weft
