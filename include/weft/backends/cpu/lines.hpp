// Walks the lines that softmax and the norms reduce, so that each algorithm is written only once.
//
// An algorithm sees a bundle: a few slots, each a vector that steps along. Slots are independent,
// so their latencies overlap. What a slot holds depends on how the lines lie in memory:
//
//   long_rows    one contiguous line; the slots take its vectors in turn
//   short_rows   one contiguous line in each slot
//   columns      a different line in every lane, for lines that lie side by side
//
// A line gets the same arithmetic whichever bundle, slot or lane it falls in.
#pragma once

#include <weft/core/loop.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

enum class Walk { long_rows, short_rows, columns };

constexpr const char* walk_name(Walk walk) {
  constexpr const char* names[] = {"long_rows", "short_rows", "columns"};
  return names[static_cast<int>(walk)];
}

/// Enough to hide the latency of an addition, and few enough to leave registers for the work.
inline constexpr int most_slots = 4;

/// Below this length, the sums across lanes at the end of each pass outweigh the pass.
inline constexpr Index long_row_length = 16 * lanes;

/// Terms that a Sum takes between carries.
inline constexpr Index sum_block = 64;

/// A sum whose error does not grow with its length: add to `block`, and carry() now and then.
struct Sum {
  Vec block = splat(0.0F);
  Vec total = splat(0.0F);

  /// What rounding drops from the total stays in the block.
  WEFT_INLINE void carry() {
    const Vec next = total + block;
    block = block - (next - total);
    total = next;
  }
};

/// Where one slot is in each of N operands. If `partial`, only `count` lanes are inside the tensor.
template <int N, bool partial, Walk walk>
struct Place {
  int slot;
  Offsets<N> at;
  int count;

  /// The lanes outside the tensor are zero.
  [[nodiscard]] WEFT_INLINE Vec read(const float* data, int operand) const {
    return partial ? load_first(data + at[operand], count) : load(data + at[operand]);
  }

  /// For an operand that varies along a line, but is the same for lines side by side.
  [[nodiscard]] WEFT_INLINE Vec read_shared(const float* data, int operand) const {
    return walk == Walk::columns ? splat(data[at[operand]]) : read(data, operand);
  }

  WEFT_INLINE void write(float* data, int operand, Vec value) const {
    partial ? store_first(data + at[operand], value, count) : store(data + at[operand], value);
  }

  /// Puts `identity` in the lanes that are past the end of the line, before a reduction.
  [[nodiscard]] WEFT_INLINE Vec or_else(Vec value, float identity) const {
    return partial && walk != Walk::columns ? keep_first(value, count, splat(identity)) : value;
  }
};

template <int N, Walk walk, int Slots>
struct Bundle {
  static constexpr int slots = Slots;
  static constexpr int lines_per_slot = walk == Walk::columns ? lanes : 1;
  static constexpr int most_lines = walk == Walk::long_rows ? 1 : Slots * lines_per_slot;

  Offsets<N> start;
  Offsets<N> across;  ///< From one line to the next.
  typename Loop<N>::Axis line;
  int lines;  ///< Fewer than most_lines only for columns in one slot.

  /// Calls `visit(place)` for all of each line, and `carry()` every sum_block steps.
  template <class Visit, class Carry>
  WEFT_INLINE void for_each(const Visit& visit, const Carry& carry) const {
    constexpr bool columns = walk == Walk::columns;
    constexpr bool narrow = columns && Slots == 1;
    constexpr Index step = columns ? 1 : walk == Walk::long_rows ? Slots * lanes : lanes;
    const Index whole_steps_end = line.size / step * step;
    Index i = 0;
    while (true) {
      const Index stop = walk == Walk::short_rows ? whole_steps_end
                                                  : smaller(whole_steps_end, i + sum_block * step);
      for (; i < stop; i += step) {
        WEFT_UNROLL
        for (int slot = 0; slot < Slots; ++slot) {
          visit(place<narrow>(slot, i, lines));
        }
      }
      if (i == whole_steps_end) {
        break;
      }
      carry();
    }
    if constexpr (walk == Walk::long_rows) {
      for (; i + lanes <= line.size; i += lanes) {
        visit(place<false>(0, i, lanes));
      }
    }
    if (!columns && i < line.size) {
      WEFT_UNROLL
      for (int slot = 0; slot < most_lines && slot < Slots; ++slot) {
        visit(place<true>(slot, i, static_cast<int>(line.size - i)));
      }
    }
  }

  template <class Visit>
  WEFT_INLINE void for_each(const Visit& visit) const {
    for_each(visit, [] {});
  }

  /// Turns each slot's partial results into its lines' results, then applies `finish` to those.
  template <class Combine, class Finish>
  WEFT_INLINE void reduce(Vec (&values)[Slots], const Combine& combine,
                          const Finish& finish) const {
    if constexpr (walk == Walk::long_rows) {
      const Vec all = combine(combine(values[0], values[1]), combine(values[2], values[3]));
      values[0] = values[1] = values[2] = values[3] = finish(across_lanes(all, combine));
    } else {
      WEFT_UNROLL
      for (Vec& value : values) {
        value = finish(walk == Walk::columns ? value : across_lanes(value, combine, line.size));
      }
    }
  }

  /// Sums `Terms` things over each line. `visit(place, sums)` adds to sums[0], sums[1], ...
  template <int Terms, class Visit, class Finish>
  WEFT_INLINE void sum(Vec (&results)[Terms][Slots], const Visit& visit,
                       const Finish& finish) const {
    Sum sums[Slots][Terms];
    for_each([&](const auto& place) { visit(place, sums[place.slot]); },
             [&] {
               WEFT_UNROLL
               for (int i = 0; i < Slots * Terms; ++i) {
                 sums[i / Terms][i % Terms].carry();
               }
             });
    WEFT_UNROLL
    for (int term = 0; term < Terms; ++term) {
      WEFT_UNROLL
      for (int slot = 0; slot < Slots; ++slot) {
        const Sum& sum = sums[slot][term];
        results[term][slot] = walk == Walk::short_rows ? sum.block : sum.total + sum.block;
      }
      reduce(
          results[term], [](Vec a, Vec b) { return a + b; }, finish);
    }
  }

  /// Writes a slot's results to an operand that has one element for each line.
  WEFT_INLINE void write_per_line(float* data, int operand, int slot, Vec value) const {
    const int first = slot * lines_per_slot;
    if (first < lines) {
      scatter(data + start[operand] + first * across[operand], across[operand], value,
              static_cast<int>(smaller(lines_per_slot, lines - first)));
    }
  }

 private:
  template <bool partial>
  [[nodiscard]] WEFT_INLINE Place<N, partial, walk> place(int slot, Index i, int count) const {
    Offsets<N> at = start;
    WEFT_UNROLL
    for (int operand = 0; operand < N; ++operand) {
      if constexpr (walk == Walk::columns) {
        at.of[operand] += i * line.strides[operand] + slot * lanes * across[operand];
      } else {
        at.of[operand] += i + slot * (walk == Walk::long_rows ? lanes : across[operand]);
      }
    }
    return {slot, at, count};
  }
};

template <int N>
struct LinesPlan {
  Loop<N> lines;
  typename Loop<N>::Axis line;
  int parts;
  bool one_line;

  /// `cycles` is what the algorithm takes for one vector.
  WEFT_INLINE LinesPlan(const Loop<N>& all, const typename Loop<N>::Axis& each, int threads,
                        double cycles)
      : lines{all},
        line{each},
        parts{parts_for(
            threads, all.count(),
            cycles * static_cast<double>(all.count()) * static_cast<double>(each.size) / lanes)},
        one_line{all.count() == 1} {}
};

/// Runs `Algorithm::run(call, bundle)` over one run of lines, in as few bundles as it takes.
template <class Algorithm, Walk walk, int Slots, int N>
WEFT_NOINLINE WEFT_FLATTEN void run_bundles(const Call& call, Offsets<N>& start,
                                            Index& count) noexcept {
  using Some = Bundle<N, walk, Slots>;
  const auto& plan = call.plan.state<LinesPlan<N>>();
  Some bundle{start, plan.lines.inner().strides, plan.line, 0};
  Index left = count;
  for (; left >= (Slots == 1 ? 1 : Some::most_lines); left -= bundle.lines) {
    bundle.lines = static_cast<int>(smaller(Some::most_lines, left));
    Algorithm::run(call, bundle);
    WEFT_UNROLL
    for (int operand = 0; operand < N; ++operand) {
      bundle.start.of[operand] += bundle.lines * bundle.across[operand];
    }
  }
  start = bundle.start;
  count = left;
}

template <class Algorithm, Walk walk, int N>
WEFT_NOINLINE void run_many_lines(const Call& call) noexcept {
  const auto& plan = call.plan.state<LinesPlan<N>>();
  parallel_for(call.executor, plan.parts, plan.lines.count(),
               [&](Index begin, Index end, int /*part*/) {
                 plan.lines.for_each_run(begin, end, [&](Offsets<N> start, Index count) {
                   run_bundles<Algorithm, walk, most_slots>(call, start, count);
                   if constexpr (walk != Walk::long_rows) {
                     run_bundles<Algorithm, walk, 1>(call, start, count);
                   }
                 });
               });
}

/// A kernel's run function, for a plan whose state is a LinesPlan<N>.
template <class Algorithm, Walk walk, int N>
WEFT_FLATTEN Status run_lines(const Call& call) noexcept {
  const auto& plan = call.plan.state<LinesPlan<N>>();
  if constexpr (walk == Walk::short_rows) {
    if (plan.one_line) {  // A classifier's last step, where the loops would cost more than the
                          // work.
      Algorithm::run(call, Bundle<N, walk, 1>{{}, {}, plan.line, 1});
      return {};
    }
  }
  run_many_lines<Algorithm, walk, N>(call);
  return {};
}

/// Why a walk does not suit an operand that is read or written whole, or null.
template <Walk walk, int N>
WEFT_INLINE const char* unless_walkable(const Loop<N>& lines, const typename Loop<N>::Axis& line,
                                        int operand) {
  if (walk == Walk::columns) {
    return lines.inner().strides[operand] == 1 ? nullptr : "its lines do not lie side by side";
  }
  if (line.size != 1 && line.strides[operand] != 1) {
    return "its lines are not contiguous";
  }
  if (walk == Walk::long_rows) {
    return line.size >= long_row_length ? nullptr : "its lines are short";
  }
  return line.size < long_row_length ? nullptr : "its lines are long";
}

}  // namespace weft::detail::WEFT_TARGET
