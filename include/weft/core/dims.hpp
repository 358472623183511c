// Shapes and strides: a short list of integers, held by value.
#pragma once

#include <concepts>
#include <string>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft {

inline constexpr int max_rank = 8;

/// One integer for each axis. It is made from any mix of integer types: `Dims{rows, v.size()}`.
class Dims {
 public:
  constexpr Dims() = default;

  template <std::integral... I>
    requires(sizeof...(I) >= 1 && sizeof...(I) <= max_rank)
  constexpr Dims(I... values) : values_{static_cast<Index>(values)...}, rank_{sizeof...(I)} {}

  /// From a container or a span of any integers.
  template <class List>
    requires std::integral<typename List::value_type>
  explicit Dims(const List& values) {
    for (const auto value : values) {
      push_back(static_cast<Index>(value));
    }
  }

  [[nodiscard]] WEFT_INLINE constexpr int rank() const { return rank_; }
  WEFT_INLINE constexpr Index operator[](int axis) const { return values_[axis]; }
  WEFT_INLINE constexpr Index& operator[](int axis) { return values_[axis]; }
  [[nodiscard]] constexpr const Index* begin() const { return values_; }
  [[nodiscard]] constexpr const Index* end() const { return values_ + rank_; }

  void push_back(Index value) {
    if (rank_ == max_rank) {
      refuse_another_axis();
    }
    values_[rank_++] = value;
  }

  friend constexpr bool operator==(const Dims& a, const Dims& b) {
    if (a.rank_ != b.rank_) {
      return false;
    }
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a[axis] != b[axis]) {
        return false;
      }
    }
    return true;
  }

 private:
  [[noreturn]] WEFT_COLD static void refuse_another_axis() {
    fail({"a tensor has at most ", max_rank, " axes"});
  }

  Index values_[max_rank] = {};
  int rank_ = 0;
};

using Shape = Dims;
using Strides = Dims;

/// `[4, 16]`
WEFT_COLD inline std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int axis = 0; axis < dims.rank(); ++axis) {
    detail::append(text, {axis == 0 ? "" : ", ", dims[axis]});
  }
  text += ']';
  return text;
}

}  // namespace weft
