// The loops around a softmax or a norm: they divide its lines among threads, and each thread's into
// LineTiles. An `Algorithm` supplies the passes over a TileBatch, as a function
//
//   template <class Tile>
//   static void run(const LineOperands<N>& operands, const TileBatch<Tile>& batch);
//
// and for Walk::ordered, those over some lines:
//
//   static void run_in_order(const LineOperands<N>& operands, Index count);
//
// line_tile.hpp says what a line is. staged_lines.hpp serves the layouts that no Walk suits.
#pragma once

#include <weft/backends/cpu/norm/tile_batch.hpp>
#include <weft/core/loop.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/ordered_lines.hpp>

namespace weft::detail::WEFT_TARGET {

constexpr const char* walk_name(Walk walk) {
  constexpr const char* names[] = {"long_rows", "short_rows", "tiny_rows", "columns", "ordered"};
  return names[static_cast<int>(walk)];
}

/// The shortest line for Walk::long_rows. Below it, combining the lanes at the end of a pass costs
/// more than the pass, so Walk::short_rows shares that cost among several lines.
inline constexpr Index long_row_length = Index{32} * lanes;

/// A batch of several tiles has at most this many elements. Its input and output then stay in L1
/// from one pass to the next, beside the batch that is being prefetched.
inline constexpr Index most_elements_in_batch = 2048;

/// A tile of more elements prefetches nothing: the next would push its input and output out of L2.
inline constexpr Index most_elements_prefetched = 32768;

template <int N>
struct LinesPlan {
  Loop<N> lines;                ///< Visits the first element of every line.
  typename Loop<N>::Axis line;  ///< A line's length, and the strides along it.
  int parts;
  bool one_line;

  /// `cycles` is what the algorithm takes for one vector. Vectors of more than 8 lanes count as 8,
  /// because they wait for memory.
  WEFT_INLINE LinesPlan(const Loop<N>& all, const typename Loop<N>::Axis& each, int threads,
                        double cycles)
      : lines{all},
        line{each},
        parts{parts_for(threads, all.count(),
                        cycles * static_cast<double>(all.count()) * static_cast<double>(each.size) /
                            smaller(lanes, 8))},
        one_line{all.count() == 1} {}
};

/// The addresses of an operator's N operands, of which the first half are its inputs and the second
/// half its outputs. An absent operand's is null.
template <int N>
struct LineData {
  void* of[N];
  const void* attributes;

  WEFT_INLINE static LineData from(const Call& call) {
    LineData data{{}, call.attribute_data};
    WEFT_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      data.of[i] = call.inputs[i].data;
      data.of[N / 2 + i] = call.outputs[i].data;
    }
    return data;
  }

  template <class T = float>
  [[nodiscard]] WEFT_INLINE T* get(int operand) const {
    return static_cast<T*>(of[operand]);
  }
};

/// Evenly spaced lines of all the operands.
template <int N>
struct LineOperands {
  const LineData<N>& data;
  const Offsets<N>& start;             ///< Of the first line's first element.
  const Offsets<N>& across;            ///< The strides from one line to the next.
  const typename Loop<N>::Axis& line;  ///< A line's length, and the strides along it.

  template <class T = float>
  [[nodiscard]] WEFT_INLINE Lines<T> lines(int operand) const {
    T* origin = data.template get<T>(operand);
    return {origin == nullptr ? nullptr : origin + start[operand], across[operand],
            line.strides[operand]};
  }

  /// The first element of one line, or null.
  template <class T = float>
  [[nodiscard]] WEFT_INLINE T* line_at(int operand, Index number) const {
    T* origin = data.template get<T>(operand);
    return origin == nullptr ? nullptr : origin + start[operand] + number * across[operand];
  }
};

template <class T>
WEFT_INLINE auto contiguous_line(const T* x, Index length) {
  return RowLine{length, [x](Index i, int count)
                             WEFT_INLINE_LAMBDA { return gather_as<float>(x + i, 1, count); }};
}

/// Runs the algorithm on the lines from `begin` to `end`, in tiles of `Vectors` vectors. Tiles of
/// several vectors must be full, so it returns the first line that it has left over.
template <class Algorithm, Walk walk, int Vectors, bool AnyLength, int N>
WEFT_NOINLINE WEFT_FLATTEN Index run_line_tiles(const LineOperands<N>& operands, Index begin,
                                                Index end) noexcept {
  using Tile = LineTile<walk, Vectors, AnyLength>;
  constexpr int fewest_lines = Tile::is_leftover ? 1 : Tile::most_lines;
  const Index length = operands.line.size;
  const Index tile_elements = Tile::most_lines * length;
  Index most_tiles = TileBatch<Tile>::most_tiles;
  while (most_tiles > 1 && most_tiles * tile_elements > most_elements_in_batch) {
    most_tiles /= 2;
  }
  while (end - begin >= fewest_lines) {
    const Index left = end - begin;
    const Index tiles = smaller(most_tiles, left / fewest_lines);
    const Index lines = Tile::is_leftover ? smaller(Tile::most_lines, left) : Tile::most_lines;
    const bool prefetches = tiles * lines < left && tile_elements <= most_elements_prefetched;
    const Tile first{begin, length, static_cast<int>(lines), prefetches ? tiles * lines : 0};
    Algorithm::run(operands, TileBatch<Tile>{first, static_cast<int>(tiles)});
    begin += tiles * lines;
  }
  return begin;
}

/// Runs the algorithm on `count` evenly spaced lines: in full tiles, and then one vector at a time.
/// `across` has the strides from one line to the next. For `AnyLength`, see LineTile.
template <class Algorithm, Walk walk, bool AnyLength = false, int N>
WEFT_INLINE void run_some_lines(const LineData<N>& data, const Offsets<N>& across,
                                const typename Loop<N>::Axis& line, const Offsets<N>& start,
                                Index count) {
  const LineOperands<N> operands{data, start, across, line};
  if constexpr (walk == Walk::ordered) {
    Algorithm::run_in_order(operands, count);
  } else {
    const Index done =
        run_line_tiles<Algorithm, walk, line_tile_vectors, AnyLength>(operands, 0, count);
    if constexpr (walk != Walk::long_rows) {
      run_line_tiles<Algorithm, walk, 1, AnyLength>(operands, done, count);
    }
  }
}

template <class Algorithm, Walk walk, int N>
WEFT_NOINLINE void run_lines_in_parallel(const Call& call) noexcept {
  const auto& plan = call.plan.state<LinesPlan<N>>();
  parallel_for(
      call.executor, plan.parts, plan.lines.count(), [&](Index begin, Index end, int /*part*/) {
        plan.lines.for_each_run(begin, end, [&](Offsets<N> start, Index count) {
          run_some_lines<Algorithm, walk>(LineData<N>::from(call), plan.lines.inner().strides,
                                          plan.line, start, count);
        });
      });
}

/// A kernel's run function, for a plan whose state is a LinesPlan<N>.
template <class Algorithm, Walk walk, int N>
WEFT_FLATTEN RunStatus run_lines(const Call& call) noexcept {
  const auto& plan = call.plan.state<LinesPlan<N>>();
  if constexpr (walk == Walk::short_rows) {
    // For a classifier's last layer, the loops would cost more than the work.
    if (plan.one_line && plan.line.size < lanes) {
      const TileBatch<LineTile<walk, 1>> batch{{0, plan.line.size, 1, 0}, 1};
      Algorithm::run(LineOperands<N>{LineData<N>::from(call), {}, {}, plan.line}, batch);
      return {};
    }
  }
  run_lines_in_parallel<Algorithm, walk, N>(call);
  return {};
}

/// Why a walk does not suit the layout of an operand that has every element of every line, or null
/// if it does.
template <Walk walk, int N>
WEFT_INLINE const char* unless_walkable(const Loop<N>& lines, const typename Loop<N>::Axis& line,
                                        int operand) {
  if (walk == Walk::columns) {
    return lines.inner().strides[operand] == 1 ? nullptr : "its lines do not lie side by side";
  }
  if (line.size != 1 && line.strides[operand] != 1) {
    return "its lines are not contiguous";
  }
  if (walk == Walk::tiny_rows) {
    const bool has_no_gaps = lines.inner().size > 1 && lines.inner().strides[operand] == line.size;
    return has_no_gaps && line.size >= 1 && line.size <= 4
               ? nullptr
               : "it takes several lines of up to four, with no gaps between them";
  }
  if (walk == Walk::ordered) {
    return nullptr;
  }
  if (walk == Walk::long_rows) {
    return line.size >= long_row_length ? nullptr : "its lines are short";
  }
  return line.size < long_row_length ? nullptr : "its lines are long";
}

}  // namespace weft::detail::WEFT_TARGET
