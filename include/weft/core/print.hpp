// Prints shapes, descriptors and tensors. The operators are templates on the stream, so that only a
// program that prints includes <ostream>.
#pragma once

#include <cstdint>
#include <iosfwd>

#include <weft/core/values.hpp>
#include <weft/core/view.hpp>

namespace weft {
namespace detail {

inline constexpr Index print_whole_up_to = 1000;  ///< Elements; a larger tensor is abridged
inline constexpr Index print_at_each_end = 3;     ///< to this many at both ends of each axis.

template <class Stream>
// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
void print_from(Stream& out, const InputView& view, int axis, Index offset) {
  const TensorDesc& desc = view.desc();
  if (axis == desc.rank()) {
    if (desc.dtype() == DType::u64) {
      out << static_cast<const std::uint64_t*>(view.data())[offset];
    } else if (is_floating(desc.dtype())) {
      out << value_at(desc.dtype(), view.data(), offset);
    } else {
      out << integer_at(desc.dtype(), view.data(), offset);
    }
    return;
  }
  const Index size = desc.size(axis);
  const bool abridged = desc.count() > print_whole_up_to && size > 2 * print_at_each_end;
  const std::string separator =
      axis + 1 == desc.rank() ? ", " : ",\n" + std::string(static_cast<std::size_t>(axis) + 1, ' ');
  out << '[';
  for (Index i = 0; i < size; ++i) {
    out << (i == 0 ? "" : separator);
    if (abridged && i == print_at_each_end) {
      out << "..." << separator;
      i = size - print_at_each_end;
    }
    print_from(out, view, axis + 1, offset + i * desc.stride(axis));
  }
  out << ']';
}

}  // namespace detail

template <class Traits, class T>
  requires std::same_as<T, Dims> || std::same_as<T, TensorDesc> || std::same_as<T, DType>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const T& value) {
  return out << to_string(value);
}

/// The descriptor, then the elements as nested lists, in the stream's number format.
template <class Traits, TensorLike T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const T& tensor) {
  const InputView view{tensor};
  out << view.desc();
  if (view.count() > 0 && !view.desc().on_device()) {
    out << (view.desc().rank() > 1 ? '\n' : ' ');
    detail::print_from(out, view, 0, 0);
  }
  return out;
}

}  // namespace weft
