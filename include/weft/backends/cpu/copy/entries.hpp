// The one walk of every gather and scatter. Each moves entries between a table, where indices say
// which entry, and a list, which has them in order:
//
//                       table   list      an entry is
//   gather, gather_nd   x       y         what x has after the indexed axes
//   scatter_nd          y       updates   the same
//   gather_elements     x       y         one element
//   scatter_elements    y       updates   one element
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/backends/cpu/copy/strided_copy.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::WEFT_TARGET {

/// memcpy, without a call for the few bytes that most entries have.
WEFT_INLINE void copy_few_bytes(void* to, const void* from, Index bytes) {
  const auto from_both_ends = [&]<class T>(T /*unused*/) WEFT_INLINE_LAMBDA {
    const Index last = bytes - Index{sizeof(T)};
    write(to, read<T>(from));
    write(advanced_bytes(to, last), read<T>(static_cast<const std::byte*>(from) + last));
  };
  if (bytes > 32) {
    __builtin_memcpy(to, from, bytes);
  } else if (bytes >= 16) {
    from_both_ends(FourFloats{});
  } else if (bytes >= 8) {
    from_both_ends(std::uint64_t{});
  } else if (bytes >= 4) {
    from_both_ends(std::uint32_t{});
  } else if (bytes >= 2) {
    from_both_ends(std::uint16_t{});
  } else {
    write(to, read<std::uint8_t>(from));
  }
}

/// Entries [begin, end) of one run's tensors.
struct EntryRange {
  void* table;
  void* list;
  const Operand& indices;
  Index begin;
  Index end;
};

/// Describe the axes, outermost first, with strides in elements. Then call plan_copy().
class Entries {
 public:
  WEFT_INLINE explicit Entries(Index element_bytes)
      : element_bytes_{element_bytes}, copy_{element_bytes} {}

  /// An axis along which there is one entry after another.
  WEFT_INLINE void add_outer_axis(Index size, Index in_table, Index in_list, Index in_indices) {
    outer_.add(size, {in_table * element_bytes_, in_list * element_bytes_, in_indices});
  }

  /// An axis of the table that an index is for. Several indices are `in_indices` apart.
  WEFT_INLINE void add_indexed_axis(Index size, Index in_table, Index in_indices) {
    indexed_[indexed_count_] = {size, in_table * element_bytes_, indexed_count_ * in_indices};
    ++indexed_count_;
  }

  /// An axis within an entry.
  WEFT_INLINE void add_inner_axis(Index size, Index in_table, Index in_list) {
    inner_.add(size, {in_table, in_list});
  }

  /// For the operators that have a row of indices for each entry, after `shared` batch axes.
  WEFT_NOINLINE void add_index_rows(const TensorDesc& table, const TensorDesc& list,
                                    const TensorDesc& indices, int shared) {
    int axis = 0;
    for (; axis < indices.rank() - 1; ++axis) {
      add_outer_axis(list.size(axis), axis < shared ? table.stride(axis) : 0, list.stride(axis),
                     indices.stride(axis));
    }
    int table_axis = shared;
    for (; table_axis < shared + indices.size(-1); ++table_axis) {
      add_indexed_axis(table.size(table_axis), table.stride(table_axis), indices.stride(-1));
    }
    for (; axis < list.rank(); ++axis, ++table_axis) {
      add_inner_axis(list.size(axis), table.stride(table_axis), list.stride(axis));
    }
  }

  /// `threads` are for the copy of one entry.
  WEFT_NOINLINE void plan_copy(bool to_table, int threads) {
    for (Loop<2> rest = inner_; rest.rank() > 0;) {
      const auto [size, strides] = rest.take_inner();
      copy_.add_axis(size, strides[to_table ? 1 : 0], strides[to_table ? 0 : 1]);
    }
    copy_.plan(threads);
    const Offsets<2> steps = inner_.inner().strides;
    const bool is_contiguous =
        inner_.rank() == 0 || (inner_.rank() == 1 && steps[0] == 1 && steps[1] == 1);
    short_bytes_ = is_contiguous && entry_bytes() <= long_copy_bytes ? entry_bytes() : 0;
  }

  [[nodiscard]] WEFT_INLINE Index count() const { return outer_.count(); }
  [[nodiscard]] WEFT_INLINE Index entry_bytes() const { return inner_.count() * element_bytes_; }

  /// An entry's elements. The strides are those of the table and of the list.
  [[nodiscard]] WEFT_INLINE const Loop<2>& inner() const { return inner_; }

  /// Whether each entry is four contiguous bytes, which is worth a loop of its own.
  [[nodiscard]] WEFT_INLINE bool are_words() const { return short_bytes_ == 4; }

  /// Roughly, to move them all.
  [[nodiscard]] WEFT_INLINE double cycles() const {
    return static_cast<double>(count()) * (2 + static_cast<double>(entry_bytes()) / 8);
  }

  WEFT_INLINE void copy(Executor* executor, const void* from, void* to) const {
    if (short_bytes_ > 0) {
      copy_few_bytes(to, from, short_bytes_);
    } else {
      copy_.run(executor, from, to);
    }
  }

  /// Calls `visit(in table, in list)` with each entry's addresses, in order. Gives whether every
  /// index was in range. `for_words` compiles one more loop, which only those use.
  template <bool for_words, class Visit>
  WEFT_INLINE bool for_each(const EntryRange& range, const Visit& visit) const {
    return range.indices.desc.dtype() == DType::i32 ? walk<std::int32_t, for_words>(range, visit)
                                                    : walk<Index, for_words>(range, visit);
  }

 private:
  struct IndexedAxis {
    Index size = 0;
    Index stride = 0;  // In bytes.
    Index place = 0;   // Of its index, from an entry's first.

    /// Adds to `offset`, unless the index is out of range. Most need one comparison.
    WEFT_INLINE bool follow(Index index, Index& offset) const {
      if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size)) [[unlikely]] {
        if (index >= 0 || index < -size) {
          return false;
        }
        index += size;
      }
      offset += index * stride;
      return true;
    }
  };

  /// Entries along the innermost of the outer axes, as for_each() visits them.
  template <class Integer, class Follow, class Visit>
  WEFT_INLINE static bool walk_run(std::byte* in_table, std::byte* in_list, const Integer* indices,
                                   Offsets<3> steps, Index length, const Follow& follow,
                                   const Visit& visit) {
    for (Index i = 0; i < length; ++i) {
      Index offset = i * steps[0];
      if (!follow(advanced(indices, i * steps[2]), offset)) [[unlikely]] {
        return false;
      }
      visit(in_table + offset, in_list + i * steps[1]);
    }
    return true;
  }

  template <class Integer, bool for_words, class Visit>
  WEFT_NOINLINE bool walk(const EntryRange range, const Visit visit) const noexcept {
    // The compiler knows that no store changes these copies.
    const auto* indices = static_cast<const Integer*>(range.indices.data);
    const Offsets<3> steps = outer_.inner().strides;
    const IndexedAxis first = indexed_[0];
    const int axes = indexed_count_;

    const auto follow_one = [&](const Integer* row, Index& offset)
                                WEFT_INLINE_LAMBDA { return first.follow(*row, offset); };
    const auto follow_all = [&](const Integer* row, Index& offset) WEFT_INLINE_LAMBDA {
      for (int axis = 0; axis < axes; ++axis) {
        if (!indexed_[axis].follow(row[indexed_[axis].place], offset)) {
          return false;
        }
      }
      return true;
    };
    // Along the last axis of contiguous tensors, all strides are constants.
    const bool is_dense = for_words && axes == 1 && first.stride == 4 && steps[0] == 0 &&
                          steps[1] == 4 && steps[2] == 1;
    const auto follow_dense = [&](const Integer* row, Index& offset) WEFT_INLINE_LAMBDA {
      return IndexedAxis{first.size, 4}.follow(*row, offset);
    };

    bool in_range = true;
    const auto walk_all = [&](const auto& follow, Offsets<3> along) WEFT_INLINE_LAMBDA {
      outer_.for_each_run(
          range.begin, range.end, [&](Offsets<3> at, Index length) WEFT_INLINE_LAMBDA {
            in_range &=
                walk_run(advanced_bytes(range.table, at[0]), advanced_bytes(range.list, at[1]),
                         advanced(indices, at[2]), along, length, follow, visit);
          });
    };
    if (is_dense) {
      walk_all(follow_dense, {0, 4, 1});
    } else if (axes == 1) {
      walk_all(follow_one, steps);
    } else {
      walk_all(follow_all, steps);
    }
    return in_range;
  }

  Index element_bytes_;
  Loop<3> outer_;  // The strides are those of the table and the list in bytes, and of the indices.
  IndexedAxis indexed_[max_rank];
  int indexed_count_ = 0;
  Loop<2> inner_;
  Index short_bytes_ = 0;  // Of an entry, if that is contiguous and not long.
  StridedCopy copy_;
};

}  // namespace weft::detail::WEFT_TARGET
