// Softmax and the norms, each in one launch. All of them pass over a line several times: for its
// largest element or its mean, for a sum, and to write the result. A team (reduce/teams.hpp) keeps
// the line in its members' registers meanwhile, so up to 4,096 elements are read from memory only
// once.
#pragma once

#include <vector>

#include <weft/backends/gpu/reduce/teams.hpp>
#include <weft/ops/norm/group_norm.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/softmax/softmax.hpp>

namespace weft::detail::gpu {

/// The program must define READ(i), which is element i of the team's line.
inline constexpr std::string_view line_code = R"(
ACROSS_TEAM(team_sum, Real, PLUS)

// Finds this item's team, and keeps its first elements in registers.
#define READ_LINE \
  __local Real shared[512]; \
  const Team team = TEAM; \
  Real kept[KEPT]; \
  UNROLL for (int nth = 0; nth < KEPT; ++nth) { \
    const Index i = team.member + nth * team.size; \
    kept[nth] = i < LENGTH ? READ(i) : 0; \
  }

// Runs a statement for each of this member's elements, with x as its value and i as its index.
#define FOR_EACH(statement) \
  UNROLL for (int nth = 0; nth < KEPT; ++nth) { \
    const Index i = team.member + nth * team.size; \
    if (i < LENGTH) { \
      const Real x = kept[nth]; \
      statement; \
    } \
  } \
  for (Index nth = KEPT, i = team.member + KEPT * team.size; i < LENGTH; ++nth, i += team.size) { \
    const Real x = READ(i); \
    statement; \
  }

// Declares `name` as the sum of `term` over the whole line.
#define SUM(name, term) \
  Sum name##_own = {0}; \
  FOR_EACH(ADD_PRODUCT(name##_own, nth, term, 1)) \
  const Real name = team_sum(GIVEN, team, shared, TOTAL_OF(name##_own));
)";

/// fmax may drop a NaN, but the sum will have it. Log-softmax counts the terms that are exactly 1
/// apart from the others and uses log1p, so that small terms are not lost in adding them to 1.
inline constexpr std::string_view softmax_code = R"(
ACROSS_TEAM(team_max, Real, fmax)

KERNEL(along_lines, GROUP_SIZE) {
  READ_LINE
  Real largest = -INFINITY;
  FOR_EACH(largest = fmax(largest, x))
  largest = team_max(GIVEN, team, shared, largest);
#if IS_LOG
  SUM(ones, x - largest == 0)
  SUM(others, x - largest == 0 ? 0 : exp(x - largest))
  const Real shift = log1p(ones - 1 + others);
#define RESULT x - largest - shift
#else
  SUM(total, exp(x - largest))
  const Real inverse = 1 / total;
#define RESULT exp(x - largest) * inverse
#endif
  if (!team.is_spare) {
    FOR_EACH(SET_Y(AT(Y, i), RESULT))
  }
}
)";

/// The mean is taken in two passes. The deviations from the first one average to its rounding
/// error, which is kept apart as a correction.
inline constexpr std::string_view norm_code = R"(
KERNEL(along_lines, GROUP_SIZE) {
  READ_LINE
#if IS_CENTRED
  SUM(total, x)
  const Real mean = total / LENGTH;
  SUM(excess, x - mean)
  const Real correction = excess / LENGTH;
#else
  const Real mean = 0, correction = 0;
#endif
  SUM(squares, (x - mean - correction) * (x - mean - correction))
  const Real inverse = 1 / sqrt(squares / LENGTH + EPSILON);
  if (team.is_spare) {
    return;
  }
  FOR_EACH(
      const Real scale = HAS_SCALE ? SCALE(AT(SCALE, i)) : 1;
      SET_Y(AT(Y, i), fma((x - mean - correction) * inverse, scale, (Real)BIAS(AT(BIAS, i))));
      KEEP_SUM(i, x))
  if (team.member == 0) {
    KEEP_STATISTICS(IS_CENTRED ? mean + correction : squares / LENGTH, inverse);
  }
}
)";

/// `lines` runs from one line to the next, and `line` along one. `names` has the program's name for
/// each of their operands.
template <int N>
void add_lines(ProgramBuilder& program, const Loop<N>& lines, const Loop<N>& line,
               const char* const (&names)[N]) {
  for (int i = 0; i < N; ++i) {
    program.loop(join({names[i], "_LINE"}), lines, i);
    program.loop(join({names[i], "_ALONG"}), line, i);
  }
  program.define("AT(X, i)", {"(X##_LINE(team.line) + X##_ALONG(i))"});
  program.number("LENGTH", line.count());
  program.define("KEPT", {kept_elements});
  const Teams teams{program.group_size(),     lines.count(), line.count(), line.inner().strides[0],
                    lines.inner().strides[0], false};
  teams.add(program, "TEAM", "along_lines");
  program.add(team_code);
  program.add(line_code);
}

template <bool is_log>
void describe_softmax(const Problem& problem, ProgramBuilder& program) {
  const SoftmaxShape shape{problem};
  Loop<2> line;
  line.add(shape.line.size, shape.line.strides);
  program.input("X", 0);
  program.output("Y", 0);
  program.define("IS_LOG", {is_log});
  program.define("READ(i)", {"X(AT(X, i))"});
  add_lines(program, shape.lines, line, {"X", "Y"});
  program.add(softmax_code);
}

inline void add_norm_operands(ProgramBuilder& program, bool is_centred, float epsilon) {
  program.input("X", 0);
  program.input("SCALE", 1);
  program.input("BIAS", 2);
  program.output("Y", 0);
  program.define("IS_CENTRED", {is_centred});
  program.real("EPSILON", epsilon);
}

template <Norm kind>
void describe_norm(const Problem& problem, ProgramBuilder& program) {
  const LayerNormShape shape{problem};
  add_norm_operands(program, kind == Norm::layer,
                    problem.attributes<LayerNormAttributes>().epsilon);
  program.input("RESIDUAL", 3);
  program.output("MEAN", 1);
  program.output("INVERSE", 2);
  program.output("TOTAL", 3);
  program.define("READ(i)", {"(X(AT(X, i)) + RESIDUAL(AT(RESIDUAL, i)))"});
  program.define("KEEP_SUM(i, x)", {"if (HAS_TOTAL) SET_TOTAL(AT(TOTAL, i), x)"});
  program.define(
      "KEEP_STATISTICS(a, b)",
      {"if (HAS_MEAN) SET_MEAN(AT(MEAN, 0), a); if (HAS_INVERSE) SET_INVERSE(AT(INVERSE, 0), b)"});
  add_lines(program, shape.lines, shape.line,
            {"X", "SCALE", "BIAS", "RESIDUAL", "Y", "MEAN", "INVERSE", "TOTAL"});
  program.add(norm_code);
}

inline void describe_group_norm(const Problem& problem, ProgramBuilder& program) {
  const GroupNormShape shape{problem};
  const TensorDesc& x = problem.input(0);
  const auto channels = [&](Index count) {
    return Offsets<4>{{count * shape.channel.strides[0], count * problem.input(1).stride(0),
                       count * problem.input(2).stride(0), count * shape.channel.strides[1]}};
  };
  Loop<4> lines;
  lines.add(shape.batch.size, {shape.batch.strides[0], 0, 0, shape.batch.strides[1]});
  lines.add(shape.channel.size / shape.group, channels(shape.group));
  Loop<4> line;
  for_each_axis_by_stride(x, [&](int axis) {
    if (axis == channel_axis(x)) {
      line.add(shape.group, channels(1));
    } else if (axis != 0) {
      line.add(x.size(axis), {x.stride(axis), 0, 0, problem.output(0).stride(axis)});
    }
  });
  add_norm_operands(program, true, problem.attributes<GroupNormAttributes>().epsilon);
  program.define("READ(i)", {"X(AT(X, i))"});
  program.define("KEEP_SUM(i, x)", {});
  program.define("KEEP_STATISTICS(a, b)", {});
  add_lines(program, lines, line, {"X", "SCALE", "BIAS", "Y"});
  program.add(norm_code);
}

inline std::vector<Recipes> line_recipes() {
  return {{&softmax_contract<false>, {{"softmax.any.teams.gpu", describe_softmax<false>}}},
          {&softmax_contract<true>, {{"log_softmax.any.teams.gpu", describe_softmax<true>}}},
          {&norm_contract<Norm::layer>, {{"layer_norm.any.teams.gpu", describe_norm<Norm::layer>}}},
          {&norm_contract<Norm::rms>, {{"rms_norm.any.teams.gpu", describe_norm<Norm::rms>}}},
          {&group_norm_contract, {{"group_norm.any.teams.gpu", describe_group_norm}}}};
}

}  // namespace weft::detail::gpu
