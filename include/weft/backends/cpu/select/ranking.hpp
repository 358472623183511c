// Finds the best k of n floats, in order, for top_k and for the suppression of boxes. A heap would
// mispredict a branch for each of its steps, so this narrows the field and sorts without branches:
//
//   1. Each float becomes an integer key, lower for better.
//   2. The keys are dealt into about 2k groups, a lane each, which keep their best. At least k keys
//      are as good as the k-th best of those, so that is a threshold.
//   3. One pass collects the keys that meet it, of which there are about 1.4 k.
//   4. Those are sorted: a few by counting the keys before each, and many by an LSD radix sort.
//
// Both sorts are stable, so of equal keys the first stays first.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/select/masks.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

/// Keys in the order of ops/select/order.hpp or, with `descending`, its reverse.
WEFT_INLINE SignedWords ranking_keys(Vec values, bool descending) {
  constexpr int nan = 0x7F80'0001;  // The lowest of their bit patterns.
  const auto bits = same_bits<SignedWords>(values);
  const SignedWords size = bits & 0x7FFF'FFFF;
  const SignedWords is_negative = (bits >> 31) & (size < nan);
  const SignedWords negates = is_negative ^ (descending ? -1 : 0);
  return ((size < nan ? size : nan) ^ negates) - negates;
}

/// A bit for each lane of a comparison's result.
WEFT_INLINE unsigned lanes_where(SignedWords truths) {
  return true_lanes(same_bits<Vec>(truths & 0x3F80'0000) > splat(0));
}

class Ranker {
 public:
  /// For up to `most` keys, which is below 2^31.
  WEFT_INLINE Ranker(Carver& carver, Index most)
      : keys_{carver.take<std::int32_t>(most + lanes)},
        chosen_keys_{carver.take<std::int32_t>(most + lanes)},
        chosen_{carver.take<std::uint32_t>(most)},
        order_{carver.take<std::uint32_t>(most + lanes)},
        pairs_{carver.take<std::uint64_t>(most), carver.take<std::uint64_t>(most)} {}

  /// Takes in contiguous numbers. With `descending`, the largest is the best.
  WEFT_INLINE void set_numbers(const float* numbers, Index count, bool descending) const {
    std::int32_t* keys = keys_;
    for_each_vector(count, [&](Index i, int in_vector) WEFT_INLINE_LAMBDA {
      write(keys + i, ranking_keys(gather(numbers + i, 1, in_vector), descending));
    });
  }

  /// The positions of the best k of those `count` numbers, in order, where 0 < k <= count. They
  /// last until the next call.
  [[nodiscard]] WEFT_INLINE const std::uint32_t* best(Index count, Index k) const {
    const Index groups = round_up(groups_per_result * k, lanes);
    if (count <= least_group * groups) {
      sort(keys_, count);
    } else {
      narrow_and_sort(count, k, groups);
    }
    return order_;
  }

 private:
  /// More groups give a tighter threshold, but take longer to sort.
  static constexpr Index groups_per_result = 2;
  /// With groups of no more keys than this, sorting them all is as fast.
  static constexpr Index least_group = 2;
  /// Counting takes n^2 / lanes steps, and the radix sort about 12 n + 2000 cycles.
  static constexpr Index most_counted = 16 * lanes + 64;
  /// Worse than any number's, and with room to add one.
  static constexpr std::int32_t padding = INT32_MAX - 1;

  WEFT_NOINLINE void narrow_and_sort(Index count, Index k, Index groups) const noexcept {
    write(keys_ + count, SignedWords{} + padding);
    keep_best_of_groups(count, groups);
    sort(chosen_keys_, groups);
    sort(chosen_keys_, collect(count, k, chosen_keys_[order_[k - 1]]));
    for (Index i = 0; i < k; ++i) {
      order_[i] = chosen_[order_[i]];
    }
  }

  /// Key i is in group i % groups, so that sorted input is spread evenly too.
  WEFT_INLINE void keep_best_of_groups(Index count, Index groups) const {
    const std::int32_t* keys = keys_;
    for (Index group = 0; group < groups; group += lanes) {
      auto lowest = read<SignedWords>(keys + group);
      for (Index i = group + groups; i < count; i += groups) {
        const auto next = read<SignedWords>(keys + i);
        lowest = next < lowest ? next : lowest;
      }
      write(chosen_keys_ + group, lowest);
    }
  }

  /// Once k are found, a later key that only equals the threshold cannot be among the best. So a
  /// line of equal numbers is not sorted.
  [[nodiscard]] WEFT_INLINE Index collect(Index count, Index k, std::int32_t threshold) const {
    const std::int32_t* keys = keys_;
    Index found = 0;
    for (Index first = 0; first < count; first += elements_in_mask) {
      const SignedWords bound = SignedWords{} + (found < k ? threshold + 1 : threshold);
      const std::uint64_t hits =
          mask_of(count - first, [&](Index i, int /*count*/) WEFT_INLINE_LAMBDA {
            return lanes_where(read<SignedWords>(keys + first + i) < bound);
          });
      for_each_set_bit(hits, [&](Index i) WEFT_INLINE_LAMBDA {
        chosen_keys_[found] = keys[first + i];
        chosen_[found++] = static_cast<std::uint32_t>(first + i);
      });
    }
    return found;
  }

  /// Puts the keys' positions in order_.
  WEFT_INLINE void sort(const std::int32_t* keys, Index count) const {
    if (count <= most_counted) {
      sort_by_counting(keys, static_cast<int>(count));
    } else {
      sort_by_radix(keys, count);
    }
  }

  /// A key's rank is the number of earlier keys that are no higher, and of later ones that are
  /// lower. A true comparison is -1.
  WEFT_NOINLINE void sort_by_counting(const std::int32_t* keys, int count) const noexcept {
    static constexpr std::int32_t numbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                               8, 9, 10, 11, 12, 13, 14, 15};
    const auto lane_numbers = read<SignedWords>(numbers);
    std::uint32_t* order = order_;
    for (int first = 0; first < count; first += lanes) {
      const int last = static_cast<int>(smaller(first + lanes, count));
      const auto own = lane_numbers < last - first ? read<SignedWords>(keys + first) : padding;
      SignedWords ranks = SignedWords{} + first;
      for (int i = 0; i < first; ++i) {
        ranks += keys[i] > own;
      }
      for (int i = first; i < last; ++i) {
        ranks -= keys[i] < own - (lane_numbers > i - first);
      }
      for (int i = last; i < count; ++i) {
        ranks -= keys[i] < own;
      }
      for (int i = first; i < last; ++i) {
        order[ranks[i - first]] = i;
      }
    }
  }

  /// A pair has a key, made unsigned, above its position. Each pass sorts by one byte of the key.
  WEFT_NOINLINE void sort_by_radix(const std::int32_t* keys, Index count) const noexcept {
    std::uint32_t starts[4][256] = {};
    std::uint64_t* from = pairs_[0];
    std::uint64_t* to = pairs_[1];
    for (Index i = 0; i < count; ++i) {
      const std::uint32_t key = static_cast<std::uint32_t>(keys[i]) ^ 0x8000'0000;
      from[i] = std::uint64_t{key} << 32 | static_cast<std::uint64_t>(i);
      WEFT_UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        ++starts[byte][key >> 8 * byte & 255];
      }
    }
    for (int byte = 0; byte < 4; ++byte) {
      std::uint32_t total = 0;
      for (std::uint32_t& start : starts[byte]) {
        total += start;
        start = total - start;
      }
      const int shift = 32 + 8 * byte;
      for (Index i = 0; i < count; ++i) {
        const std::uint64_t pair = from[i];
        to[starts[byte][pair >> shift & 255]++] = pair;
      }
      std::uint64_t* spent = from;
      from = to;
      to = spent;
    }
    for (Index i = 0; i < count; ++i) {
      order_[i] = static_cast<std::uint32_t>(from[i]);
    }
  }

  std::int32_t* keys_;
  std::int32_t* chosen_keys_;  // The best of each group, and then those that meet the threshold.
  std::uint32_t* chosen_;      // The positions of the latter.
  std::uint32_t* order_;
  std::uint64_t* pairs_[2];
};

}  // namespace weft::detail::WEFT_TARGET
