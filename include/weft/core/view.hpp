// A descriptor and an address: a tensor in someone else's memory.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <weft/core/descriptor.hpp>
#include <weft/core/transform.hpp>

namespace weft {

/// Anything with a descriptor and a pointer to element (0, ..., 0). Every call accepts these.
template <class T>
concept TensorLike = requires(T& tensor) {
  { tensor.desc() } -> std::convertible_to<TensorDesc>;
  { tensor.data() } -> std::convertible_to<const void*>;
};

/// The addresses [begin, end) that hold a view's elements.
struct AddressRange {
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
};

namespace detail {

template <class T>
void check_element_type(const TensorDesc& desc) {
  if constexpr (!std::is_void_v<T>) {
    if (desc.dtype() != dtype_of<T>) {
      fail({"expected elements of type ", dtype_of<T>, ", but the tensor is ", desc});
    }
  }
}

WEFT_NOINLINE inline void check_address(const void* data, const TensorDesc& desc) {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (desc.count() > 0 && (address == 0 || (address & (size_of(desc.dtype()) - 1)) != 0)) {
    fail({"the data of ", desc, address == 0 ? " is null" : " is not aligned to its elements"});
  }
}

}  // namespace detail

/// `T` is the element type, const for a read-only view, or `void` when only the descriptor knows
/// it. Like a span, a view neither owns nor copies. A default one stands for an absent operand.
template <class T>
class TensorView {
  static constexpr bool typed = !std::is_void_v<T>;
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  using Void = std::conditional_t<std::is_const_v<T>, const void, void>;

 public:
  TensorView() = default;

  TensorView(T* data, const Shape& shape, Layout layout = Layout::plain)
    requires typed
      : TensorView(data, TensorDesc{dtype_of<T>, shape, layout}) {}

  TensorView(T* data, const Shape& shape, const Strides& strides, Layout layout = Layout::plain)
    requires typed
      : TensorView(data, TensorDesc{dtype_of<T>, shape, strides, layout}) {}

  // A template, so that braces after the pointer always mean a shape.
  template <std::same_as<TensorDesc> Desc>
  TensorView(T* data, const Desc& desc) : desc_{desc}, data_{data} {
    detail::check_element_type<T>(desc);
    detail::check_address(data, desc);
  }

  /// Adds const, forgets the element type, or views a Tensor.
  template <TensorLike U>
    requires std::convertible_to<decltype(std::declval<U&>().data()), T*>
  TensorView(U&& tensor)  // NOLINT(bugprone-forwarding-reference-overload): copies mean the same
      : desc_{tensor.desc()}, data_{tensor.data()} {}

  [[nodiscard]] const TensorDesc& desc() const { return desc_; }
  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] const Shape& shape() const { return desc_.shape(); }
  [[nodiscard]] Index count() const { return desc_.count(); }

  [[nodiscard]] AddressRange address_range() const {
    const auto* origin = static_cast<const std::byte*>(static_cast<const void*>(data_));
    return {origin + desc_.first_byte(), origin + desc_.end_byte()};
  }

  /// The element at these indices, unchecked.
  template <std::integral... I>
    requires typed
  auto& operator()(I... indices) const {
    Index offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += static_cast<Index>(indices) * desc_.strides()[axis++]), ...);
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): an absent view has no indices
    return data_[offset];
  }

  /// The element at these indices, which are checked.
  [[nodiscard]] auto& at(const Dims& indices) const
    requires typed
  {
    detail::check_on_host(desc_);
    bool inside = desc_.present() && indices.rank() == desc_.rank();
    Index offset = 0;
    for (int axis = 0; inside && axis < indices.rank(); ++axis) {
      inside = indices[axis] >= 0 && indices[axis] < desc_.size(axis);
      offset += inside ? indices[axis] * desc_.stride(axis) : 0;
    }
    if (!inside) {
      fail({"index ", indices, " is outside ", desc_});
    }
    return data_[offset];
  }

  /// This view with its element type spelt out, which is checked: `view.as<float>()`.
  template <class U>
  [[nodiscard]] auto as() const {
    using Element = std::conditional_t<std::is_const_v<T>, const U, U>;
    return TensorView<Element>{static_cast<Element*>(static_cast<Void*>(data_)), desc_};
  }

  /// Axis i of the result is axis `axes[i]` of this view. The result has the layout given here.
  [[nodiscard]] TensorView permute(const Dims& axes, Layout layout = Layout::plain) const {
    return part(data_, detail::permuted(desc_, axes, layout));
  }

  /// Takes begin, begin + step, ... before `end`. `slice(axis, size - 1, -1, -1)` reverses an axis.
  [[nodiscard]] TensorView slice(int axis, Index begin, Index end, Index step = 1) const {
    axis = detail::checked_axis("slice", axis, desc_);
    const TensorDesc desc = detail::sliced(desc_, axis, begin, end, step);
    const Index offset = desc.count() == 0 ? 0 : begin * desc_.stride(axis);
    Void* first = static_cast<Byte*>(static_cast<Void*>(data_)) + offset * size_of(desc.dtype());
    return part(static_cast<T*>(first), desc);
  }

  /// The same elements in the same order; one size may be -1. Refused if that would take a copy.
  [[nodiscard]] TensorView reshape(const Shape& shape, Layout layout = Layout::plain) const {
    return part(data_, detail::reshaped(desc_, shape, layout));
  }

  [[nodiscard]] TensorView broadcast(const Shape& shape) const {
    return part(data_, detail::broadcast(desc_, shape));
  }

 private:
  [[nodiscard]] TensorView part(T* first, const TensorDesc& desc) const {
    return {first, desc.with_device(desc_.on_device())};
  }

  TensorDesc desc_;
  T* data_ = nullptr;
};

/// The untyped views that calls take: any tensor turns into one.
using InputView = TensorView<const void>;
using OutputView = TensorView<void>;

namespace detail {

/// An argument of a planned run, where even copying a descriptor would show. It only refers to the
/// tensor, and lasts until the end of the call.
template <class Void>
class TensorRef {
 public:
  template <TensorLike U>
    requires std::convertible_to<decltype(std::declval<U&>().data()), Void*> &&
                 std::is_lvalue_reference_v<decltype(std::declval<U&>().desc())>
  WEFT_INLINE TensorRef(U&& tensor)  // NOLINT(bugprone-forwarding-reference-overload): as above
      : desc_{&tensor.desc()}, data_{tensor.data()} {}

  /// For a tensor that makes its descriptor on demand. The default argument outlives this.
  template <TensorLike U>
    requires std::convertible_to<decltype(std::declval<U&>().data()), Void*> &&
                 std::is_same_v<decltype(std::declval<U&>().desc()), TensorDesc>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): as above
  TensorRef(U&& tensor, TensorDesc&& room = {})
      : desc_{&(room = tensor.desc())}, data_{tensor.data()} {}

  [[nodiscard]] WEFT_INLINE const TensorDesc& desc() const { return *desc_; }
  [[nodiscard]] WEFT_INLINE Void* data() const { return data_; }

 private:
  const TensorDesc* desc_;
  Void* data_;
};

using InputRef = TensorRef<const void>;
using OutputRef = TensorRef<void>;

/// What a list of tensors in braces becomes.
using InputList = std::initializer_list<InputRef>;
using OutputList = std::initializer_list<OutputRef>;

/// Such a list, or a container of tensors or of views.
template <class List, class Ref>
concept ListOf = requires(List& list) {
  list.size();
  { *list.begin() } -> std::convertible_to<Ref>;
};

}  // namespace detail

}  // namespace weft
