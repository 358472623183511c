// Lets softmax and each norm be written once, for every way that their data can lie in memory.
//
// A line is the elements that are normalised together, such as one row of logits. A LineTile is as
// many lines as are worked on at once in a few vectors. An algorithm makes passes over them:
//
//   CompensatedSum<Values> sum;
//   const auto add = [&](const auto& at) { sum.block += at.pad_tail(at.read(x), 0); };
//   tile.for_each_position(add, sum);
//   const Values total = tile.broadcast(tile.total(sum));   // Each lane has its own line's sum.
//
// The tile's Walk decides which elements the lanes hold. These are the first two vectors at the
// first position, for vectors of eight lanes. Letters are lines, and numbers count along a line:
//
//                vector 0                   vector 1
//   long_rows    a0 a1 a2 a3 a4 a5 a6 a7    a8 a9 ...
//   short_rows   a0 a1 a2 a3 a4 a5 a6 a7    b0 b1 b2 b3 b4 b5 b6 b7
//   tiny_rows    a0 a1 a2 -- b0 b1 b2 --    c0 c1 c2 -- d0 d1 d2 --
//   columns      a0 b0 c0 d0 e0 f0 g0 h0    i0 j0 k0 l0 m0 n0 o0 p0
//
// A row's tail is what is left after its last whole position. It is moved back to end with the row,
// so that it is read and written in whole vectors, and sums leave out the lanes that it repeats:
//
//   row    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10
//   body   a0 a1 a2 a3 a4 a5 a6 a7
//   tail            a3 a4 a5 a6 a7 a8 a9 a10
//
// A pass reads the tail first and writes it last, so it may work in place. Only a row that is all
// tail needs partial loads and stores.
//
// A line gets the same arithmetic whichever tile, vector or lane it falls in. So its bits do not
// depend on how the lines are divided among threads.
#pragma once

#include <type_traits>

#include <weft/backends/cpu/norm/compensated_sum.hpp>
#include <weft/simd/typed.hpp>
#include <weft/simd/vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// How the elements of lines are put into lanes. Each suits one layout, and is a kernel of its own.
enum class Walk {
  long_rows,   ///< One contiguous line fills all the vectors.
  short_rows,  ///< Each vector has a contiguous line of its own.
  tiny_rows,   ///< Each four lanes have a line of up to four, with no gaps between lines in memory.
  columns,     ///< Each lane has a line of its own, and neighbouring lines are contiguous.
  ordered,     ///< One contiguous line in the order of Precision::reproducible, with no LineTile.
};

/// Enough to hide the latency of a multiply-add, and few enough to leave registers for the work.
inline constexpr int line_tile_vectors = 4;

constexpr int lines_in_tile(Walk walk, int vectors) {
  if (walk == Walk::long_rows) {
    return 1;
  }
  if (walk == Walk::short_rows) {
    return vectors;
  }
  return vectors * (walk == Walk::tiny_rows ? lanes / 4 : lanes);
}

/// Evenly spaced lines of one operand.
template <class T>
struct Lines {
  T* data;       ///< The first line's first element, or null if the operand is absent.
  Index across;  ///< The stride from one line to the next.
  Index along;   ///< The stride within a line.

  [[nodiscard]] WEFT_INLINE bool present() const { return data != nullptr; }
};

/// The same few lines of any operands. `Vectors` is line_tile_vectors, or 1 for the lines that are
/// left over. Unless `AnyLength`, a long row must be at least one position long.
template <Walk walk, int Vectors, bool AnyLength = false>
struct LineTile {
  /// The elements at one position.
  using Values = Vecs<Vectors>;
  /// One value for each line, packed into as few vectors as will hold them.
  using PerLine = std::conditional_t<walk == Walk::columns, Values, Vecs<1>>;
  /// Values, with the vectors that hold the same line added together.
  using Folded = std::conditional_t<walk == Walk::long_rows, Vecs<1>, Values>;
  static constexpr bool has_columns = walk == Walk::columns;
  static constexpr bool has_short_lines = walk == Walk::short_rows || walk == Walk::tiny_rows;
  static constexpr bool is_leftover = Vectors == 1;
  static constexpr int most_lines = lines_in_tile(walk, Vectors);

  Index first_line;
  Index length;       ///< Of a line.
  int lines;          ///< Only a tile of one vector may have fewer than most_lines.
  Index lines_ahead;  ///< How far away the lines are that it prefetches.
  int place = 0;      ///< In its TileBatch.

  /// One position along the lines. If `partial`, it is a tail or a tile that is short of lines.
  template <bool partial>
  struct Cursor {
    static constexpr bool is_tail = (partial && !has_columns) || walk == Walk::tiny_rows;

    const LineTile& tile;
    Index position;

    /// The lanes outside the tensor are zero.
    template <class T>
    [[nodiscard]] WEFT_INLINE Values read(const Lines<T>& from) const {
      const T* first = address(from);
      if constexpr (may_lack_lanes) {
        if (!has_whole_vectors()) {
          return read_partial(from, first);
        }
      }
      return Values::from(
          [&](int v) WEFT_INLINE_LAMBDA { return load_as<float>(first + offset(from, v)); });
    }

    /// Reads an operand that varies along a line but is the same for all lines, such as a layer
    /// norm's scale.
    [[nodiscard]] WEFT_INLINE Values read_shared(const Lines<float>& from) const {
      if constexpr (has_columns) {
        return splat(from.data[position * from.along]);
      } else if constexpr (walk == Walk::short_rows) {
        const float* first = from.data + position;
        return has_whole_vectors() ? load(first) : load_first(first, used_lanes(0));
      } else {
        return read(Lines<float>{from.data, 0, 1});
      }
    }

    /// Writes only the lanes that are inside the tensor.
    template <class T>
    WEFT_INLINE void write(const Lines<T>& to, const Values& values) const {
      T* first = address(to);
      if (has_whole_vectors()) {
        WEFT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          store_as(first + offset(to, v), values[v]);
        }
        return;
      }
      WEFT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (walk == Walk::tiny_rows) {
          store_from_groups(first + offset(to, v), values[v], used_lanes(v), lines_per_vector());
        } else if (used_lanes(v) > 0) {
          store_first(first + offset(to, v), values[v], used_lanes(v));
        }
      }
    }

    /// Puts `identity` in the lanes that a reduction must ignore: those past the end of a line, and
    /// those that the body has too.
    [[nodiscard]] WEFT_INLINE Values pad_tail(const Values& values, float identity) const {
      if constexpr (!partial || walk == Walk::columns) {
        return values;
      } else if constexpr (walk == Walk::tiny_rows) {
        return Values::from(
            [&](int v) { return keep_first_in_groups(values[v], used_lanes(v), splat(identity)); });
      } else if (has_whole_vectors()) {
        const auto repeated = static_cast<int>(tile.body_end() - position);
        return Values::from([&](int v) {
          return keep_first(splat(identity), repeated - distance_to(v), values[v]);
        });
      } else {
        return Values::from(
            [&](int v) { return keep_first(values[v], used_lanes(v), splat(identity)); });
      }
    }

    /// Prefetches this position of later lines. Call it from the pass with the most arithmetic,
    /// during which the memory is idle.
    template <class T>
    WEFT_INLINE void prefetch_input(const Lines<T>& from) const {
      if constexpr (walk != Walk::tiny_rows && !is_tail) {
        constexpr int vectors_per_prefetch = walk == Walk::short_rows ? 1 : 16 / lanes;
        const T* first = as_computed(advanced(address(from), tile.lines_ahead * from.across));
        WEFT_UNROLL
        for (int v = 0; v < Vectors; v += vectors_per_prefetch) {
          prefetch(first, offset(from, v));
        }
      }
    }

    /// The same for an output. A long row needs none, since the hardware follows its stores.
    WEFT_INLINE void prefetch_output(const Lines<float>& to) const {
      if constexpr (walk != Walk::long_rows) {
        prefetch_input(to);
      }
    }

   private:
    template <class T>
    [[nodiscard]] WEFT_INLINE Values read_partial(const Lines<T>& from, const T* first) const {
      return Values::from([&](int v) WEFT_INLINE_LAMBDA {
        if constexpr (walk == Walk::tiny_rows) {
          return load_in_groups(first + offset(from, v), used_lanes(v), lines_per_vector());
        } else {
          return used_lanes(v) > 0 ? load_first(first + offset(from, v), used_lanes(v)) : splat(0);
        }
      });
    }

    static constexpr bool may_lack_lanes = partial && (walk != Walk::long_rows || AnyLength);

    [[nodiscard]] WEFT_INLINE bool has_whole_vectors() const {
      return !may_lack_lanes || (can_overlap && tile.length >= step);
    }

    /// How far along a row vector `v` is from the position.
    WEFT_INLINE static int distance_to(int v) { return walk == Walk::long_rows ? v * lanes : 0; }

    /// Where the first vector starts. For short lines, as_computed() saves a register for each
    /// line.
    template <class T>
    [[nodiscard]] WEFT_INLINE T* address(const Lines<T>& operand) const {
      const T* first = operand.data + tile.first_line * operand.across +
                       (has_columns ? position * operand.along : position);
      return const_cast<T*>(has_short_lines ? as_computed(first) : first);
    }

    /// From there to vector `v`.
    template <class T>
    [[nodiscard]] WEFT_INLINE Index offset(const Lines<T>& operand, int v) const {
      return v * (has_short_lines ? lines_per_vector() * operand.across : lanes);
    }

    [[nodiscard]] WEFT_INLINE int lines_per_vector() const {
      return Vectors == 1 ? tile.lines : most_lines / Vectors;
    }

    /// How many lanes of vector `v` are inside the tensor, where not all are. For tiny rows it
    /// counts within each group of four. For long rows it may be 0 or negative.
    [[nodiscard]] WEFT_INLINE int used_lanes(int v) const {
      if constexpr (walk == Walk::long_rows) {
        return static_cast<int>(smaller(lanes, tile.length - distance_to(v)));
      } else {
        return walk == Walk::columns ? tile.lines : static_cast<int>(tile.length);
      }
    }
  };

  /// One pass: calls `visit(cursor)` for the tail, and then along the body. `visit` must not write
  /// the tail. It only has to add to the given CompensatedSums, whose blocks are ended on the way.
  template <class Visit, class... Sums>
  WEFT_INLINE void for_each_position(const Visit& visit, Sums&... sums) const {
    if constexpr (walk == Walk::tiny_rows) {
      // There is only one position. Lines of exactly four fill the vectors of a full tile. A tile
      // of one vector may be short of lines, so it is always partial.
      using FullCursor = Cursor<is_leftover>;
      !is_leftover&& length == 4 ? visit(FullCursor{*this, 0}) : visit(Cursor<true>{*this, 0});
    } else {
      if constexpr (can_overlap) {
        if (body_end() < length) {
          visit(tail());
        }
      }
      // A short row is less than one block of a sum.
      constexpr bool compensates = sizeof...(Sums) > 0 && !has_short_lines;
      // A tile of leftover columns is short of lanes at every position.
      using BodyCursor = Cursor<has_columns && is_leftover>;
      const Index end = body_end();
      for (Index position = 0; position < end;) {
        const Index block_end =
            compensates ? smaller(end, position + terms_per_sum_block * step) : end;
        for (; position < block_end; position += step) {
          visit(BodyCursor{*this, position});
        }
        if (position < end) [[unlikely]] {
          (sums.end_block(), ...);
        }
      }
    }
  }

  /// A pass that writes `compute(cursor)` to every position of an operand.
  template <class T, class Compute>
  WEFT_INLINE void write_lines(const Lines<T>& to, const Compute& compute) const {
    Values held_back = 0;
    for_each_position([&](const auto& at) WEFT_INLINE_LAMBDA {
      const Values values = compute(at);
      if (can_overlap && at.is_tail) {
        held_back = values;
      } else {
        at.write(to, values);
      }
    });
    if constexpr (can_overlap) {
      if (body_end() < length) {
        tail().write(to, held_back);
      }
    }
  }

  /// Ends a pass: combines the partial results in the vectors and lanes into one for each line.
  template <int N, class Combine>
  [[nodiscard]] WEFT_INLINE PerLine reduce(const Vecs<N>& v, const Combine& combine) const {
    if constexpr (walk == Walk::columns) {
      return v;
    } else if constexpr (N == 1) {
      return across_lanes(v[0], combine, walk == Walk::tiny_rows ? 4 : length);
    } else if constexpr (walk == Walk::long_rows) {
      return across_lanes(combine(combine(v[0], v[1]), combine(v[2], v[3])), combine);
    } else {
      return across_lanes(v.of, combine, walk == Walk::tiny_rows ? 4 : lanes);
    }
  }

  /// A pass that is short of registers sums these, in place of Values.
  [[nodiscard]] WEFT_INLINE static Folded fold(const Values& v) {
    if constexpr (walk == Walk::long_rows) {
      return (v[0] + v[1]) + (v[2] + v[3]);
    } else {
      return v;
    }
  }

  /// reduce() for a sum. Short lines never end a block, so their `total` is still zero.
  template <int N>
  [[nodiscard]] WEFT_INLINE PerLine total(const CompensatedSum<Vecs<N>>& sum) const {
    return reduce(has_short_lines ? sum.block : sum.total + sum.block,
                  [](Vec a, Vec b) { return a + b; });
  }

  /// The reverse of reduce(): gives each lane the value of the line that it holds.
  [[nodiscard]] WEFT_INLINE Values broadcast(const PerLine& per_line) const {
    if constexpr (walk == Walk::columns) {
      return per_line;
    } else if constexpr (walk == Walk::long_rows || Vectors == 1) {
      return per_line[0];
    } else {
      // reduce() left the result of vector i in lane i of each group of four.
      const Vec all = per_line[0];
      const Vec each[] = {pick_lanes<0, 0, 0, 0>(all, all), pick_lanes<1, 1, 1, 1>(all, all),
                          pick_lanes<2, 2, 2, 2>(all, all), pick_lanes<3, 3, 3, 3>(all, all)};
      return Values::from([&](int v) { return each[v]; });
    }
  }

  /// Reads an operand that has one element for each line, already broadcast.
  [[nodiscard]] WEFT_INLINE Values read_per_line(const Lines<float>& from) const
    requires(walk != Walk::short_rows)
  {
    const float* first = from.data + first_line * from.across;
    return Values::from([&](int v) {
      return walk == Walk::long_rows ? splat(*first)
                                     : gather(first + v * lanes * from.across, from.across,
                                              static_cast<int>(smaller(lanes, lines - v * lanes)));
    });
  }

  /// Writes to an operand that has one element for each line.
  WEFT_INLINE void write_per_line(const Lines<float>& to, const PerLine& per_line) const {
    WEFT_UNROLL
    for (int first = 0; first < most_lines; first += lanes) {
      scatter(to.data + (first_line + first) * to.across, to.across, per_line[first / lanes],
              static_cast<int>(smaller(lanes, lines - first)));
    }
  }

 private:
  /// How far along a line one position reaches. It is a power of two.
  static constexpr Index step = has_columns ? 1 : Index{lanes} * Vectors / most_lines;

  /// Whether a line has a body and a tail, which may overlap.
  static constexpr bool can_overlap = walk == Walk::long_rows || walk == Walk::short_rows;

  [[nodiscard]] WEFT_INLINE Index body_end() const { return length & -step; }
  [[nodiscard]] WEFT_INLINE Cursor<true> tail() const { return {*this, larger(length - step, 0)}; }
};

}  // namespace weft::detail::WEFT_TARGET
