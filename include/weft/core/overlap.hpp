// Whether tensors share memory.
#pragma once

#include <cstdint>

#include <weft/core/descriptor.hpp>

namespace weft::detail {

/// The sums stride[0] * i0 + stride[1] * i1 + ..., with each i in [0, steps]: a set of addresses.
class Lattice {
 public:
  WEFT_COLD void add_axes(const TensorDesc& desc) {
    for (int axis = 0; axis < desc.rank(); ++axis) {
      add(magnitude(desc.stride(axis)) * size_of(desc.dtype()), desc.size(axis) - 1);
    }
  }

  /// Keeps the terms sorted by falling stride.
  WEFT_COLD void add(Index stride, Index steps) {
    if (steps == 0) {
      return;
    }
    int place = count_++;
    for (; place > 0 && terms_[place - 1].stride < stride; --place) {
      terms_[place] = terms_[place - 1];
    }
    terms_[place] = {stride, steps};
  }

  /// Whether each stride steps over all the smaller ones, so that no address occurs twice.
  [[nodiscard]] bool nested() const {
    for (int term = 0; term < count_; ++term) {
      if (terms_[term].stride <= reach_from(term + 1)) {
        return false;
      }
    }
    return true;
  }

  /// Whether some sum equals `target`. Says yes if `budget` runs out before the search ends.
  // NOLINTNEXTLINE(misc-no-recursion): one level for each term
  WEFT_COLD bool may_reach(Index target, int& budget, int term = 0) const {
    if (term == count_ || terms_[term].stride == 0) {
      return target == 0;
    }
    const Index stride = terms_[term].stride;
    Index steps = 0;
    for (; term < count_ && terms_[term].stride == stride; ++term) {
      steps += terms_[term].steps;
    }
    const Index rest = reach_from(term);
    for (Index i = smaller(steps, target / stride); i >= 0 && target - i * stride <= rest; --i) {
      if (--budget < 0 || may_reach(target - i * stride, budget, term)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct Term {
    Index stride;
    Index steps;
  };

  [[nodiscard]] WEFT_COLD Index reach_from(int term) const {
    Index reach = 0;
    for (; term < count_; ++term) {
      reach += terms_[term].stride * terms_[term].steps;
    }
    return reach;
  }

  Term terms_[2 * max_rank + 1] = {};
  int count_ = 0;
};

/// Whether two indices of a tensor may name one element. Views made by slicing and permuting never
/// do.
WEFT_NOINLINE inline bool overlaps_itself(const TensorDesc& desc) {
  if (desc.contiguous()) {
    return false;
  }
  Lattice addresses;
  addresses.add_axes(desc);
  return !addresses.nested();
}

/// For tensors whose address ranges meet, `distance` bytes from a's lowest byte to b's highest.
/// Counting a's bytes upwards and b's downwards, they share one if two counts add up to that.
WEFT_COLD inline bool elements_meet(const TensorDesc& a, const TensorDesc& b, Index distance) {
  Lattice sums;
  sums.add_axes(a);
  sums.add_axes(b);
  sums.add(1, size_of(a.dtype()) + size_of(b.dtype()) - 2);
  int budget = 1 << 16;  // Under a millisecond. Blocks of one array take a handful of steps.
  return a.count() > 0 && b.count() > 0 && sums.may_reach(distance, budget);
}

/// For contiguous tensors: whether neither starts inside the other. If so they do not overlap().
WEFT_INLINE bool lie_apart(const TensorDesc& a, const void* a_data, const TensorDesc& b,
                           const void* b_data) {
  // The differences are unsigned, so a start before the other's counts as far beyond its end.
  const auto a_start = reinterpret_cast<std::uintptr_t>(a_data);
  const auto b_start = reinterpret_cast<std::uintptr_t>(b_data);
  return b_start - a_start >= static_cast<std::uint64_t>(a.end_byte()) &&
         a_start - b_start >= static_cast<std::uint64_t>(b.end_byte());
}

/// Whether two tensors may share a byte. Interleaved ones, such as two blocks of columns, do not.
WEFT_INLINE bool overlap(const TensorDesc& a, const void* a_data, const TensorDesc& b,
                         const void* b_data) {
  const auto gap = static_cast<Index>(reinterpret_cast<std::uintptr_t>(b_data) -
                                      reinterpret_cast<std::uintptr_t>(a_data));
  const Index distance = gap + b.end_byte() - 1 - a.first_byte();
  if (distance < 0 || gap + b.first_byte() >= a.end_byte()) [[likely]] {
    return false;
  }
  return elements_meet(a, b, distance);
}

}  // namespace weft::detail
