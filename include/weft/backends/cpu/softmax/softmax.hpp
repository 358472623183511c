// Softmax and its logarithm, in three passes over each line:
//
//       softmax                        log softmax
//   1   m = max(x)                     m = max(x)
//   2   y = exp(x - m), s = sum(y)     s = sum(exp(x - m))
//   3   y = y * (1 / s)                y = x - m - log(s)
//
// Subtracting the maximum changes nothing in exact arithmetic, and keeps exp from overflowing.
// norm/line_tile.hpp explains how the same code serves every layout.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/norm/staged_lines.hpp>
#include <weft/maths/elementary.hpp>
#include <weft/ops/softmax/softmax.hpp>
#include <weft/ops/softmax/softmax_in_order.hpp>
#include <weft/simd/exp.hpp>
#include <weft/simd/four_lanes.hpp>

namespace weft::detail::WEFT_TARGET {

/// An Algorithm for norm/lines.hpp and norm/staged_lines.hpp.
template <bool is_log>
struct Softmax {
  enum Role { x, y };  // The numbers of the operands.
  static constexpr double cycles_per_vector = 8;

  template <class Tile>
  WEFT_INLINE static void run(const LineOperands<2>& operands, const TileBatch<Tile>& batch) {
    using Values = typename Tile::Values;
    const Lines<float> in = operands.lines(x);
    const Lines<float> out = operands.lines(y);

    // Pass 1. The maximum ignores a NaN, but the sum in pass 2 spreads it to the whole line.
    PerTile<Tile> maxima;
    for (const Tile& tile : batch) {
      Values largest = splat(-INFINITY);
      tile.for_each_position([&](const auto& at) WEFT_INLINE_LAMBDA {
        largest = at_least(largest, at.pad_tail(at.read(in), -INFINITY));
      });
      maxima.set(tile, tile.reduce(largest, [](Vec a, Vec b) { return at_least(a, b); }));
    }

    // Pass 2. Each maximum adds exactly 1 to s, which would round away terms below 2^-24. For the
    // logarithm those terms matter, so the maxima are counted apart and it takes log(1 + the rest).
    PerTile<Tile> normalisers;    // 1 / s, or log(s).
    PerTile<Tile, Values> tails;  // Reading these back from y would stall.
    for (const Tile& tile : batch) {
      const Values largest = tile.broadcast(maxima[tile]);
      CompensatedSum<typename Tile::Folded> sum;
      CompensatedSum<typename Tile::Folded> maxima_count;
      const auto exponentiate = [&](const auto& at) WEFT_INLINE_LAMBDA {
        at.prefetch_input(in);
        at.prefetch_output(out);
        // Lanes outside the tensor may be above 0 here. What becomes of them is never used.
        const Values shifted = at.read(in) - largest;
        const Values exponential = exp_of_nonpositive(shifted);
        if constexpr (is_log) {
          maxima_count.block += Tile::fold(at.pad_tail(where(shifted == 0, 1, 0), 0));
          sum.block += Tile::fold(at.pad_tail(where(shifted == 0, 0, exponential), 0));
        } else {
          if (at.is_tail) {
            tails.set(tile, exponential);
          } else {
            at.write(out, exponential);
          }
          sum.block += Tile::fold(at.pad_tail(exponential, 0));
        }
      };
      if constexpr (is_log) {
        tile.for_each_position(exponentiate, sum, maxima_count);
        normalisers.set(tile, log_of_one_plus(tile.total(maxima_count) - 1 + tile.total(sum)));
      } else {
        tile.for_each_position(exponentiate, sum);
        normalisers.set(tile, splat(1) / tile.total(sum));
      }
    }

    // Pass 3.
    for (const Tile& tile : batch) {
      const Values largest = tile.broadcast(maxima[tile]);
      const Values normaliser = tile.broadcast(normalisers[tile]);
      tile.write_lines(out, [&](const auto& at) WEFT_INLINE_LAMBDA {
        if constexpr (is_log) {
          return at.read(in) - largest - normaliser;
        } else {
          return (at.is_tail ? tails[tile] : at.read(out)) * normaliser;
        }
      });
    }
  }

  WEFT_INLINE static void run_in_order(const LineOperands<2>& operands, Index count) {
    const bool are_short = operands.line.size <= smaller(count, longest_gathered_line);
    for (Index first = 0; first < count; first += are_short ? lanes : 1) {
      are_short
          ? run_on_short_rows(operands, first, static_cast<int>(smaller(lanes, count - first)))
          : run_on_row(operands, first);
    }
  }

  /// With a row in each lane.
  WEFT_NOINLINE WEFT_FLATTEN static void run_on_short_rows(const LineOperands<2>& operands,
                                                           Index first, int count) noexcept {
    const Index length = operands.line.size;
    Vec values[longest_gathered_line] = {};
    Vecs<1> largest = -INFINITY;
    for (Index i = 0; i < length; ++i) {
      values[i] = gather(operands.line_at(x, first) + i, operands.across[x], count);
      largest = at_least(largest, Vecs<1>{values[i]});
    }
    for (Index i = 0; !is_log && i < length; ++i) {
      values[i] = exp_of_nonpositive(values[i] - largest[0]);
    }
    const ColumnLines lines{length, [&](Index i) { return values[i]; }};
    Vecs<1> normaliser = 0;
    if constexpr (is_log) {
      normaliser = ordered_log_of_sum(lines, largest);
    } else {
      normaliser = 1 / lines.sum([](const Vecs<1>& weight) { return weight; });
    }
    for (Index i = 0; i < length; ++i) {
      scatter(operands.line_at(y, first) + i, operands.across[y],
              is_log ? values[i] - largest[0] - normaliser[0] : values[i] * normaliser[0], count);
    }
  }

  WEFT_NOINLINE WEFT_FLATTEN static void run_on_row(const LineOperands<2>& operands,
                                                    Index number) noexcept {
    const Index length = operands.line.size;
    const auto in = contiguous_line(operands.line_at(x, number), length);
    float* out = operands.line_at(y, number);
    Vec maxima = splat(-INFINITY);
    for_each_vector(length, [&](Index i, int count) {
      maxima = at_least(maxima, keep_first(in.at(i, count), count, splat(-INFINITY)));
    });
    const Vecs<1> largest = across_lanes(maxima, [](Vec a, Vec b) { return at_least(a, b); });

    if constexpr (is_log) {
      const Vecs<1> normaliser = ordered_log_of_sum(in, largest);
      for_each_vector(length, [&](Index i, int count) {
        scatter(out + i, 1, in.at(i, count) - largest[0] - normaliser[0], count);
      });
    } else {
      const RowLine weights{length, [&](Index i, int count) {
                              const Vec weight = exp_of_nonpositive(in.at(i, count) - largest[0]);
                              scatter(out + i, 1, weight, count);
                              return weight;
                            }};
      const Vecs<1> normaliser = 1 / weights.sum([](const Vecs<1>& weight) { return weight; });
      for_each_vector(length, [&](Index i, int count) {
        scatter(out + i, 1, gather(out + i, 1, count) * normaliser[0], count);
      });
    }
  }

  /// The same three passes for f64, in place on one contiguous line.
  WEFT_FLATTEN static void run_on_doubles(const LineData<2>& data, Offsets<2> start,
                                          Index length) noexcept {
    double* row = data.get<double>(x) + start[x];
    double largest = -HUGE_VAL;
    Index argmax = 0;
    for (Index i = 0; i < length; ++i) {
      argmax = row[i] > largest ? i : argmax;
      largest = row[i] > largest ? row[i] : largest;
    }
    if constexpr (is_log) {
      // This takes the maximum's term of 1 out of the sum. Subtracting, unlike storing -inf, turns
      // a maximum of +inf into NaN and keeps a NaN.
      row[argmax] -= HUGE_VAL;
    }
    const double sum = sum_over_doubles(length, [&](Index i, int count) {
      const Doubles shifted = gather_as<double>(row + i, 1, count) - largest;
      const Doubles exponential = exp_of_nonpositive_doubles(shifted);
      scatter_as<double>(row + i, 1, is_log ? shifted : exponential, count);
      return exponential;
    });
    if constexpr (is_log) {
      row[argmax] = 0;  // x - m
    }
    const double normaliser = is_log ? std::log1p(sum) : 1 / sum;
    for (Index i = 0; i < length; i += lanes_of<double>) {
      const int count = static_cast<int>(smaller(lanes_of<double>, length - i));
      const Doubles value = gather_as<double>(row + i, 1, count);
      scatter_as<double>(row + i, 1, is_log ? value - normaliser : value * normaliser, count);
    }
  }
};

template <Walk walk>
const char* declines_softmax(const Problem& problem) {
  const SoftmaxShape shape{problem};
  const char* reason = unless_f32(problem);
  for (int operand = 0; reason == nullptr && operand < 2; ++operand) {
    reason = unless_walkable<walk>(shape.lines, shape.line, operand);
  }
  return reason;
}

WEFT_INLINE LinesPlan<2> softmax_lines(const Problem& problem, int threads) {
  const SoftmaxShape shape{problem};
  return {shape.lines, shape.line, threads, Softmax<false>::cycles_per_vector};
}

inline void plan_softmax(const Problem& problem, KernelPlan& plan) {
  plan.emplace<LinesPlan<2>>(softmax_lines(problem, plan.threads));
}

inline void plan_staged_softmax(const Problem& problem, KernelPlan& plan) {
  plan_staged_lines(problem, plan, softmax_lines(problem, plan.threads));
}

/// One line of up to four is often the last step of a small classifier, whose whole run lasts
/// nanoseconds. It is loaded once, and in a way that need not wait for the step that stored it.
WEFT_INLINE void softmax_of_four(const float* in, float* out, int count) {
  Vec x = load_first_of_four(in, count);
  if (count < 4) {
    x = keep_first_in_groups(x, count, splat(-INFINITY));
  }
  const Vec largest = across_four(x, [](Vec a, Vec b) { return at_least(a, b); });
  const Vec exponential = exp_of_nonpositive(x - largest);
  const Vec sum = across_four(exponential, [](Vec a, Vec b) { return a + b; });
  store_first_of_four(out, divide(exponential, sum), count);
}

template <bool is_log, Walk walk>
RunStatus run_softmax(const Call& call) noexcept {
  if constexpr (!is_log && walk == Walk::short_rows) {
    const auto& plan = call.plan.state<LinesPlan<2>>();
    if (plan.one_line && plan.line.size >= 1 && plan.line.size <= 4) [[likely]] {
      softmax_of_four(call.input_data<float>(0), call.output_data<float>(0),
                      static_cast<int>(plan.line.size));
      return {};
    }
  }
  return run_lines<Softmax<is_log>, walk, 2>(call);
}

inline const char* unless_staged_softmax_is_reproducible(const Problem& problem) {
  return problem.input(0).dtype() == DType::f64 ? for_other_orders : unless_fused(problem);
}

template <bool is_log, Walk walk>
inline constexpr KernelName softmax_name =
    cpu_name(softmax_operator_name(is_log), ".f32.", walk_name(walk));

template <bool is_log>
inline constexpr KernelName staged_softmax_name =
    cpu_name(softmax_operator_name(is_log), ".any.staged");

template <bool is_log, Walk walk>
inline constexpr Kernel softmax_kernel =
    cpu_kernel(softmax_name<is_log, walk>,
               {.declines = declines_softmax<walk>,
                .plan = plan_softmax,
                .run = run_softmax<is_log, walk>,
                .unless_reproducible = walk == Walk::ordered ? unless_fused : nullptr});

template <bool is_log>
inline constexpr Kernel softmax_kernels[6] = {
    softmax_kernel<is_log, Walk::tiny_rows>,
    softmax_kernel<is_log, Walk::short_rows>,
    softmax_kernel<is_log, Walk::long_rows>,
    softmax_kernel<is_log, Walk::columns>,
    softmax_kernel<is_log, Walk::ordered>,
    cpu_kernel(staged_softmax_name<is_log>,
               {.plan = plan_staged_softmax,
                .run = run_staged_lines<Softmax<is_log>, 2>,
                .unless_reproducible = unless_staged_softmax_is_reproducible})};

}  // namespace weft::detail::WEFT_TARGET
