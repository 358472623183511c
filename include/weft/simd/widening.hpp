// Reads elements as a wider type, for loops that are written over the compiler's own vectors.
#pragma once

#include <type_traits>
#include <utility>

#include <weft/simd/native.hpp>

namespace weft::detail::WEFT_TARGET {

/// One `Wide`, or a vector V of them, from as many elements of T.
template <class V, class Wide, class T>
WEFT_INLINE V read_widened(const T* from) {
  if constexpr (std::is_same_v<Wide, T>) {
    return read<V>(from);
  } else if constexpr (std::is_same_v<V, Wide>) {
    return *from;
  } else {
    // GCC 12 makes one instruction of this, and five of __builtin_convertvector().
    constexpr int count = sizeof(V) / sizeof(Wide);
    const auto narrow = read<typename NativeVector<T, count * sizeof(T)>::Type>(from);
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) WEFT_INLINE_LAMBDA {
      return V{narrow[Lane]...};
    }(std::make_integer_sequence<int, count>{});
  }
}

}  // namespace weft::detail::WEFT_TARGET
