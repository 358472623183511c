// The inner loops of the reductions, for float, double and i64. Each reduces one block, a matrix
// with contiguous rows, into running totals:
//
//   horizontal   a result for each row      a vector holds elements of one result
//   vertical     a result for each column   each lane has a result of its own
//
// A block is short enough to be summed in its own type, and the totals are double or i64. So the
// rounding error of a sum does not grow with its length.
#pragma once

#include <cstdint>
#include <utility>

#include <weft/backends/cpu/copy/far_memory.hpp>
#include <weft/core/matrix.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/simd/typed.hpp>
#include <weft/simd/widening.hpp>

namespace weft::detail::WEFT_TARGET {

/// The most results that are worked on together, and the most rows in a vertical block.
inline constexpr Index most_results = 512;
inline constexpr Index most_block_rows = 64;

/// The running results of one tile.
struct Totals {
  union {
    double reals[most_results];
    Index integers[most_results];
  };
  union {
    Index indices[most_results];    ///< For argmax and argmin.
    double exp_sums[most_results];  ///< For log_sum_exp.hpp.
  };
};

/// What a horizontal loop prefetches.
enum class ReadAhead : std::uint8_t {
  nothing,  ///< The elements are likely to be in the caches.
  page,     ///< They are far.
  window,   ///< They are far, and are read in order for a long way.
};

/// Prefetches for the `bytes` that are read from `place` on.
template <Index bytes>
WEFT_INLINE void read_ahead_of(const void* place, ReadAhead ahead) {
  WEFT_UNROLL
  for (Index i = 0; i < bytes; i += cache_line_bytes) {
    const std::byte* line = advanced(static_cast<const std::byte*>(place), i);
    ahead == ReadAhead::page ? read_ahead(line) : read_pages_ahead(line);
  }
}

/// The same for the two ends of a row, which its loop leaves out. All reductions share this copy.
template <Index bytes>
WEFT_NOINLINE void read_ahead_of_ends(const void* first, const void* end,
                                      ReadAhead ahead) noexcept {
  read_ahead_of<bytes>(first, ahead);
  read_ahead_of<bytes>(advanced(static_cast<const std::byte*>(end), -bytes), ahead);
}

/// A matrix of elements with contiguous rows.
struct ReduceBlock {
  const void* data;
  Index rows;
  Index columns;
  Index row_stride;
  Index first_index;  ///< Among a result's elements. Blocks come in order, from 0.
  bool is_first;      ///< Whether the totals are yet to be set.
  bool last_index;    ///< Whether argmax and argmin give the last of equal elements.
  ReadAhead ahead = ReadAhead::nothing;
};

/// The loops of one reduction and type. As pointers, they let all reductions share one plan.
struct Reducer {
  using Reduce = void (*)(const ReduceBlock& block, Totals& totals) noexcept;
  Reduce horizontal;  ///< A result for each row.
  Reduce vertical;    ///< A result for each column.
  /// Joins the totals of later elements to those of earlier ones.
  void (*join)(Totals& totals, const Totals& later, Index count, bool last_index) noexcept;
};

/// The loops behind a Reducer. `r` is one that needs no last step: not a mean, for example.
/// Blocks are of `Narrow`, which is widened to T as it is read.
template <Reduction r, class T, class Narrow = T>
struct ReduceLoops {
  static constexpr bool is_arithmetic = !seeks_largest(r) && !seeks_smallest(r);
  static constexpr bool is_real = std::is_floating_point_v<T>;
  using Element = std::conditional_t<is_arithmetic, Wrapping<T>, T>;
  using Input = std::conditional_t<std::is_same_v<Narrow, T>, Element, Narrow>;
  using Wide = std::conditional_t<is_real, double, Element>;
  using Vector = typename NativeVector<Element>::Type;
  static constexpr int width = lanes_of<T>;

  WEFT_INLINE static Wide* values_of(const Totals& totals) {
    return static_cast<Wide*>(const_cast<void*>(static_cast<const void*>(totals.reals)));
  }

  /// What an element contributes. Here and below, V is an element or a vector.
  template <class V = Element>
  WEFT_INLINE static V term(const Input* from) {
    const V x = read_widened<V, Element>(from);
    if constexpr (r == Reduction::l1) {
      const V negated = V{} - x;
      return x > negated ? x : negated;
    } else {
      return r == Reduction::sum_square ? x * x : x;
    }
  }

  /// The sum, the product or the extreme of the two. It is NaN if either is.
  template <class V>
  WEFT_INLINE static V combine(V a, V b) {
    if constexpr (is_arithmetic) {
      return r == Reduction::product ? a * b : a + b;
    } else {
      const V extreme = seeks_largest(r) ? (b > a ? b : a) : (b < a ? b : a);
      return b != b ? b : extreme;  // NOLINT(misc-redundant-expression)
    }
  }

  /// Combines the lower half of the lanes with the upper, until one is left.
  template <class V, int... Lane>
  WEFT_INLINE static Element combine_lanes(V v, std::integer_sequence<int, Lane...> /*half*/) {
    constexpr int half = sizeof...(Lane);
    if constexpr (half == 1) {
      return combine<Element>(v[0], v[1]);
    } else {
      return combine_lanes(combine(__builtin_shufflevector(v, v, Lane...),
                                   __builtin_shufflevector(v, v, (half + Lane)...)),
                           std::make_integer_sequence<int, half / 2>{});
    }
  }

  /// Combines total i with `value`, which is the result of later elements. For argmax and argmin,
  /// returns whether the index to give is now among those elements.
  WEFT_INLINE static bool merge(Totals& totals, Index i, Wide value, bool is_first,
                                bool last_index) {
    Wide& total = values_of(totals)[i];
    const Wide before = is_first ? value : total;
    total = is_first ? value : combine(before, value);
    const auto is_total = [&](Wide x) { return x == total || is_not_a_number(x); };
    return gives_index(r) && is_total(value) && (is_first || last_index || !is_total(before));
  }

  WEFT_INLINE static Element reduce_row(const Input* x, Index length, ReadAhead ahead) {
    if (length < width) {
      Element result = term(x);
      for (Index i = 1; i < length; ++i) {
        result = combine(result, term(x + i));
      }
      return result;
    }
    constexpr Index step_bytes = 4 * width * sizeof(Input);
    if (ahead != ReadAhead::nothing) {
      read_ahead_of_ends<step_bytes>(x, x + length, ahead);
    }
    const auto vector = [&](Index i) { return term<Vector>(x + i); };
    // Instead of a tail, it starts with a vector that ends at the row's end. That may overlap the
    // vectors before `end`. An extreme does not mind, but a sum must leave those lanes out.
    const Index end = (length - 1) & -Index{width};
    Vector result = vector(length - width);
    if constexpr (is_arithmetic) {
      static constexpr Element lane_numbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                 8, 9, 10, 11, 12, 13, 14, 15};
      const Vector identity = Vector{} + Element{r == Reduction::product ? 1 : 0};
      result = read<Vector>(lane_numbers) < static_cast<Element>(end + width - length) ? identity
                                                                                       : result;
    }
    Index i = 0;
    if (end >= 3 * width) {
      // Four accumulators hide the latency of combine().
      Vector accumulators[] = {result, vector(0), vector(width), vector(2 * width)};
      for (i = 3 * width; i + 4 * width <= end; i += 4 * width) {
        WEFT_UNROLL
        for (int a = 0; a < 4; ++a) {
          accumulators[a] = combine(accumulators[a], vector(i + a * width));
        }
        if (ahead != ReadAhead::nothing) {
          read_ahead_of<step_bytes>(x + i + width, ahead);
        }
      }
      result = combine(combine(accumulators[0], accumulators[1]),
                       combine(accumulators[2], accumulators[3]));
    }
    for (; i < end; i += width) {
      result = combine(result, vector(i));
    }
    return combine_lanes(result, std::make_integer_sequence<int, width / 2>{});
  }

  /// The first or last index at which a row has its extreme, which is NaN if any element is. It
  /// skips whole vectors, and then looks at single elements.
  WEFT_INLINE static Index find_in_row(const Input* x, Index length, Element extreme, bool last) {
    const Index step = last ? -1 : 1;
    Index i = last ? length - 1 : 0;
    for (Index left = length; left > width; left -= width, i += step * width) {
      const auto v = read_widened<Vector, Element>(x + (last ? i + 1 - width : i));
      const auto matches = (v == extreme) | (v != v);  // NOLINT(misc-redundant-expression)
      if (any_bit(same_bits<Words>(matches))) {
        break;
      }
    }
    while (x[i] != extreme && !is_not_a_number(x[i])) {
      i += step;
    }
    return i;
  }

  WEFT_FLATTEN static void horizontal(const ReduceBlock& block, Totals& totals) noexcept {
    // A row is taken in segments, each of which gives an accumulator at most most_block_rows terms.
    // argmax and argmin first find the extreme value, and then search the segment that has it. So
    // theirs are a quarter of the row, unless those would be too short to repay joining the lanes.
    constexpr Index longest = most_block_rows * 4 * width;
    const Index quarter = round_up(divide_up(block.columns, 4), 4 * width);
    const Index segment_size =
        gives_index(r) ? smaller(longest, larger(32 * width, quarter)) : longest;
    for (Index row = 0; row < block.rows; ++row) {
      const Input* x = static_cast<const Input*>(block.data) + row * block.row_stride;
      Range best;
      for (Index first = 0; first < block.columns; first += segment_size) {
        const Range segment{first, smaller(segment_size, block.columns - first)};
        const Element value = reduce_row(x + first, segment.size, block.ahead);
        const bool is_first = block.is_first && first == 0;
        best = merge(totals, row, value, is_first, block.last_index) ? segment : best;
      }
      if (gives_index(r) && best.size > 0) {
        const auto extreme = static_cast<Element>(values_of(totals)[row]);
        totals.indices[row] = block.first_index + best.begin +
                              find_in_row(x + best.begin, best.size, extreme, block.last_index);
      }
    }
  }

  /// Reduces the columns that `for_each_column` visits, a V at a time, into `results`. For argmax
  /// and argmin, `rows_found` gets each extreme's row, counted in the order of visiting.
  template <class V, class Columns>
  WEFT_INLINE static void reduce_columns(const ReduceBlock& block, const Columns& for_each_column,
                                         Element* results, Element* rows_found) {
    // Among equals, the row visited last wins. So to find the first, the rows are taken backwards.
    const bool backwards = gives_index(r) && !block.last_index;
    const Index stride = backwards ? -block.row_stride : block.row_stride;
    const Input* x =
        static_cast<const Input*>(block.data) + (backwards ? block.rows - 1 : 0) * block.row_stride;
    // The hardware prefetcher follows only a few streams, so each sweep takes only a few rows.
    constexpr Index rows_per_sweep = 4;
    for (Index first = 0; first < block.rows; first += rows_per_sweep) {
      const Index rows = smaller(rows_per_sweep, block.rows - first);
      for_each_column([&](Index column, Index result_index) {
        const Input* in = x + first * stride + column;
        V result = first == 0 ? term<V>(in) : read<V>(results + result_index);
        V found = gives_index(r) && first > 0 ? read<V>(rows_found + result_index) : V{};
        WEFT_UNROLL
        for (Index row = 0; row < rows_per_sweep; ++row) {
          prefetch<2>(in, (row + 2 * rows_per_sweep) * stride);
          if (row < rows && first + row > 0) {
            const V v = term<V>(in + row * stride);
            result = combine(result, v);
            if constexpr (gives_index(r)) {
              const V row_number = V{} + static_cast<Element>(first + row);
              found = v == result ? row_number : found;
              found = v != v ? row_number : found;  // NOLINT(misc-redundant-expression)
            }
          }
        }
        write(results + result_index, result);
        if constexpr (gives_index(r)) {
          write(rows_found + result_index, found);
        }
      });
    }
  }

  WEFT_FLATTEN static void vertical(const ReduceBlock& given, Totals& totals) noexcept {
    const ReduceBlock block = given;
    alignas(Vec) Element results[most_results + width];
    alignas(Vec) Element rows_found[gives_index(r) ? most_results + width : 1];
    const Index columns = block.columns;
    if (columns < width) {
      reduce_columns<Element>(
          block,
          [&](const auto& visit) {
            for (Index column = 0; column < columns; ++column) {
              visit(column, column);
            }
          },
          results, rows_found);
    } else {
      // The last vector may overlap the one before it, and so is kept apart until it is complete.
      const Index last = (columns - 1) & -Index{width};
      reduce_columns<Vector>(
          block,
          [&](const auto& visit) {
            for (Index column = 0; column <= last; column += width) {
              visit(smaller(column, columns - width), column);
            }
          },
          results, rows_found);
      write(results + columns - width, read<Vector>(results + last));
      if constexpr (gives_index(r)) {
        write(rows_found + columns - width, read<Vector>(rows_found + last));
      }
    }

    // Widens the block's results, and combines them with the totals.
    Index i = 0;
    if constexpr (!gives_index(r)) {
      constexpr int count = lanes_of<Wide>;
      using Wides = typename NativeVector<Wide>::Type;
      for (Wide* total = values_of(totals); i + count <= columns; i += count) {
        const auto value = __builtin_convertvector(
            read<typename NativeVector<Element, count * sizeof(T)>::Type>(results + i), Wides);
        write(total + i, block.is_first ? value : combine(read<Wides>(total + i), value));
      }
    }
    for (; i < columns; ++i) {
      if (merge(totals, i, results[i], block.is_first, block.last_index)) {
        const auto found = static_cast<Index>(rows_found[i]);
        totals.indices[i] = block.first_index + (block.last_index ? found : block.rows - 1 - found);
      }
    }
  }

  static void join(Totals& totals, const Totals& later, Index count, bool last_index) noexcept {
    for (Index i = 0; i < count; ++i) {
      if (merge(totals, i, values_of(later)[i], false, last_index)) {
        totals.indices[i] = later.indices[i];
      }
    }
  }

  static constexpr Reducer reducer{horizontal, vertical, join};
};

}  // namespace weft::detail::WEFT_TARGET
