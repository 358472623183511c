// The reductions: sum, mean, largest, smallest, l2, argmax and argmin. The kernels differ in how
// many work-items share one result.
//
//   sequential    one item
//   work_group    a team (reduce/teams.hpp)
//   multi_stage   many teams, each with a part of the line; a second launch reduces their results
#pragma once

#include <vector>

#include <weft/backends/gpu/reduce/teams.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/reduce/reduce.hpp>

namespace weft::detail::gpu {

/// SEEKS is 1 for the largest element, -1 for the smallest, and 0 for a sum. Between equal elements
/// the index decides, so the order in which partial results are combined does not change an argmax.
inline constexpr std::string_view reduce_code = R"(
typedef struct {
  Value value;
  // The index of the element, or -1 if there is none yet. For l2 it is an exponent instead: the sum
  // of squares is value * 4^index, which can neither overflow nor underflow.
  Index index;
} Partial;
#define IS_EMPTY(partial) (GIVES_INDEX && partial.index < 0)

INLINE Partial combined(OPERANDS, Partial a, Partial b) {
#if IS_L2
  const Index scale = a.value == 0 ? b.index : b.value == 0 ? a.index : max(a.index, b.index);
  a.value = ldexp(a.value, 2 * (int)(a.index - scale));
  b.value = ldexp(b.value, 2 * (int)(b.index - scale));
  a.index = scale;
#endif
  if (!SEEKS) {
    a.value = ADD(a.value, b.value);
    return a;
  }
  const bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
  const bool ties = GIVES_INDEX && (a.value == b.value || (a_is_nan && b_is_nan));
  const bool b_wins = ties ? (b.index > a.index) == LAST_OF_EQUALS
                           : b_is_nan || (SEEKS > 0 ? b.value > a.value : b.value < a.value);
  return IS_EMPTY(a) || (b_wins && !IS_EMPTY(b)) ? b : a;
}
#define COMBINE(a, b) combined(GIVEN, a, b)
ACROSS_TEAM(across_team, Partial, COMBINE)

// A stage reads x or the earlier stage's partial results, and writes y or partial results.
INLINE void reduce(OPERANDS, Team team, __local Partial* shared, bool reads_parts, bool writes_parts) {
  const Index line = team.line % RESULTS, each = DIVIDE_UP(LENGTH, PARTS);
  const Index begin = reads_parts ? 0 : team.line / RESULTS * each;
  const Index end = reads_parts ? PARTS : min(begin + each, LENGTH);
  const Partial nothing = {IDENTITY, -1};
  Partial total = nothing;
  for (Index first = begin + team.member; first < end; first += SUM_BLOCK * team.size) {
    Partial block = nothing;
    const Index stop = min(first + SUM_BLOCK * team.size, end);
    UNROLL_BY_8 for (Index i = first; i < stop; i += team.size) {
      Partial next = {0, i};
      if (reads_parts) {
        next.value = VALUES(i * RESULTS + line);
        next.index = INDICES(i * RESULTS + line);
      } else {
        next.value = X(X_LINE(line) + X_ALONG(i));
#if IS_L2
        int exponent = 0;
        next.value = isfinite(next.value) ? frexp(next.value, &exponent) : next.value;
        next.value *= next.value;
        next.index = exponent;
#endif
      }
      block = COMBINE(block, next);
    }
    total = COMBINE(total, block);
  }
  total = across_team(GIVEN, team, shared, total);
  if (team.is_spare || team.member != 0) {
    return;
  }
  if (writes_parts) {
    SET_VALUES(team.line, total.value);
    SET_INDICES(team.line, total.index);
  } else {
    SET_Y(Y_LINE(line), RESULT(total));
  }
}

KERNEL(first_stage, GROUP_SIZE) {
  __local Partial shared[512];
  reduce(GIVEN, FIRST_TEAM, shared, false, PARTS > 1);
}
)";

inline constexpr std::string_view second_stage_code = R"(
KERNEL(second_stage, GROUP_SIZE) {
  __local Partial shared[512];
  reduce(GIVEN, SECOND_TEAM, shared, true, false);
}
)";

enum class ReduceStrategy { multi_stage, work_group, sequential };

inline Teams teams_for(const ReduceShape& shape, ReduceStrategy how, Index parts = 1,
                       Index group_size = usual_group_size) {
  return {group_size,
          shape.kept.count() * parts,
          divide_up(shape.reduced.count(), parts),
          shape.reduced.inner().strides[0],
          shape.kept.count() > 1 ? shape.kept.inner().strides[0] : largest_size,
          how == ReduceStrategy::sequential};
}

/// Into how many parts to cut each line: enough to fill a large GPU, while each item still has a
/// block of 64 elements. It does not depend on the device, so neither does the order of the sum.
inline Index parts_of(const ReduceShape& shape) {
  constexpr Index items_wanted = Index{1} << 18;
  const Teams whole = teams_for(shape, ReduceStrategy::work_group);
  return larger(1, smaller(shape.reduced.count() / (whole.size * 64),
                           items_wanted / larger(whole.lines * whole.size, 1)));
}

/// The result, from the Partial of a whole line.
inline const char* result_text(Reduction reduction) {
  if (gives_index(reduction)) {
    return "total.index";
  }
  return reduction == Reduction::l2 ? "ldexp(sqrt(total.value), (int)total.index)"
                                    : "(total.value / DIVISOR)";
}

inline void add_reduction(ProgramBuilder& program, Reduction reduction, ReduceStrategy how) {
  const Problem& problem = program.problem();
  const ReduceShape shape{problem, gives_index(reduction)};
  const DType type = problem.input(0).dtype();
  const bool is_real = is_floating(type);
  const Index parts = how == ReduceStrategy::multi_stage ? larger(2, parts_of(shape)) : 1;
  Index seeks = 0;
  double identity = 0;
  if (seeks_largest(reduction)) {
    seeks = 1;
    identity = -HUGE_VAL;
  } else if (seeks_smallest(reduction)) {
    seeks = -1;
    identity = HUGE_VAL;
  }
  const DType real_type = type == DType::f64 ? DType::f64 : DType::f32;
  const Shape partials{parts > 1 ? parts : 0, shape.kept.count()};

  program.input("X", 0);
  program.output("Y", 0);
  program.scratch("VALUES", is_real ? real_type : DType::i64, partials);
  program.scratch("INDICES", DType::i64, partials);
  program.loop("X_LINE", shape.kept, 0);
  program.loop("Y_LINE", shape.kept, 1);
  program.loop("X_ALONG", shape.reduced);
  program.number("RESULTS", shape.kept.count());
  program.number("LENGTH", shape.reduced.count());
  program.number("PARTS", parts);
  program.number("SEEKS", seeks);
  program.number("GIVES_INDEX", gives_index(reduction));
  program.define("IS_L2", {reduction == Reduction::l2});
  // The mean of no reals is NaN, but integers must not be divided by 0.
  const Index mean_divisor = larger(shape.reduced.count(), is_real ? 0 : 1);
  program.number("DIVISOR", reduction == Reduction::mean ? mean_divisor : 1);
  program.number("LAST_OF_EQUALS", problem.attributes<ReduceAttributes>().last_index);
  if (is_real) {
    program.real("IDENTITY", identity);
  } else {
    program.integer("IDENTITY", saturated(identity, type));
  }
  program.define("Value", {is_real ? "Real" : "long"});
  program.define("ADD(a, b)", {is_real ? "((a) + (b))" : "(long)((ulong)(a) + (ulong)(b))"});
  program.define("RESULT(total)", {result_text(reduction)});
  program.add(team_code);
  program.add(reduce_code);
  teams_for(shape, how, parts, program.group_size()).add(program, "FIRST_TEAM", "first_stage");
  if (parts > 1) {
    program.add(second_stage_code);
    const Teams teams{
        program.group_size(), shape.kept.count(), parts, shape.kept.count(), 1, false};
    teams.add(program, "SECOND_TEAM", "second_stage");
  }
}

inline const char* defers_strategy(const Problem& problem, const DeviceProfile& device,
                                   ReduceStrategy how) {
  const ReduceShape shape{problem, false};
  if (how == ReduceStrategy::multi_stage && parts_of(shape) < 2) {
    return "one stage has work for enough items";
  }
  const bool is_short = shape.reduced.count() <= (device.is_gpu ? 4 : 4096);
  return how == ReduceStrategy::work_group && is_short
             ? "each result has too few elements for a team"
             : nullptr;
}

inline const char* unless_real(const Problem& problem, const DeviceProfile& /*device*/) {
  return is_floating(problem.input(0).dtype()) ? nullptr : "it takes no integers";
}

template <Reduction reduction, ReduceStrategy how>
Recipe reduce_recipe(const char* name) {
  return {join({name_of(reduction), ".any.", name, ".gpu"}),
          [](const Problem& /*problem*/, ProgramBuilder& program) {
            add_reduction(program, reduction, how);
          },
          reduction == Reduction::l2 ? unless_real : nullptr,
          [](const Problem& problem, const DeviceProfile& device) {
            return defers_strategy(problem, device, how);
          }};
}

template <Reduction... reductions>
std::vector<Recipes> recipes_for_reductions() {
  return {{&reduce_contract<reductions>,
           {reduce_recipe<reductions, ReduceStrategy::multi_stage>("multi_stage"),
            reduce_recipe<reductions, ReduceStrategy::work_group>("work_group"),
            reduce_recipe<reductions, ReduceStrategy::sequential>("sequential")}}...};
}

inline std::vector<Recipes> reduce_recipes() {
  using enum Reduction;
  return recipes_for_reductions<sum, mean, largest, smallest, l2, argmax, argmin>();
}

}  // namespace weft::detail::gpu
