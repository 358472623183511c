// Products with quantised weights, and gathers of them. Weights stay in their blocks, and are
// decoded in registers. A product has up to three stages:
//
//   prepare    only for a norm or int8 activations: a team scales a row of a, and rounds it
//   multiply   gemv: a team for each result, whose members share out the runs of weights
//              gemm: the tiled product, which decodes B as it fetches it
//   gate       only for a gated product: activation(gate) * up
//
// Rounded activations are multiplied as floats, so they give the CPU's results but no more speed.
#pragma once

#include <vector>

#include <weft/backends/gpu/element_maps.hpp>
#include <weft/backends/gpu/elementwise/functions.hpp>
#include <weft/backends/gpu/gemm/product.hpp>
#include <weft/backends/gpu/quantize/weights.hpp>
#include <weft/backends/gpu/reduce/teams.hpp>
#include <weft/ops/quantize/block_matmul.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view block_product_code = R"(
ACROSS_TEAM(team_sum, float, PLUS)
ACROSS_TEAM(team_max, float, fmax)

#define GIVEN_AT(row, k) LEFT(LEFT_ROW(row) + (k) * LEFT_STEP)
#define SCALED_AT(row, k) (HAS_NORM ? GIVEN_AT(row, k) * NORM((k) * NORM_STEP) : GIVEN_AT(row, k))
#define A_AT(given, batch, row, k) (IS_PREPARED ? PREPARED((row) * INPUTS + (k)) : GIVEN_AT(row, k))
#define FOR_OWN_RUNS(first) for (Index first = team.member * RUN; first < INPUTS; first += team.size * RUN)
#define FOR_RUN(k, first) for (Index k = first; k < min(first + RUN, INPUTS); ++k)

KERNEL(prepare, GROUP_SIZE) {
  __local float shared[512];
  const Team team = ROW_TEAM;
  const Index row = team.line;

  // The squares are of fractions of the largest element, so that they stay in the range of a float.
  float largest = sqrt(EPSILON), squares = 0;
  FOR_OWN_RUNS(first) FOR_RUN(k, first) {
    largest = fmax(largest, fabs(GIVEN_AT(row, k)));
  }
  largest = team_max(GIVEN, team, shared, largest);
  FOR_OWN_RUNS(first) {
    float part = 0;
    FOR_RUN(k, first) {
      const float fraction = GIVEN_AT(row, k) / largest;
      part = fma(fraction, fraction, part);
    }
    squares += part;
  }
  const float mean = team_sum(GIVEN, team, shared, squares) / INPUTS;
  const float root = HAS_NORM ? largest * sqrt(mean + EPSILON / largest / largest) : 1;

  FOR_OWN_RUNS(first) {
    float top = 0;  // NaN once an element is not finite.
    FOR_RUN(k, first) {
      const float size = fabs(SCALED_AT(row, k));
      top = size > top || !isfinite(size) ? size + 0 * size : top;
    }
    FOR_RUN(k, first) {
      const float x = SCALED_AT(row, k);
      const float rounded = top < LEAST_LEVELED ? 0 : rint(x * (HIGHEST_LEVEL / top)) * (top / HIGHEST_LEVEL);
      if (!team.is_spare) {
        SET_PREPARED(row * INPUTS + k, (ROUNDS ? rounded : x) / root);
      }
    }
  }
}

INLINE void epilogue(OPERANDS, Index batch, Index row, Index column, Real sum) {
#define AT(X) (X##_ROW(row) + column * X##_STEP)
  if (IS_GATED) {
    SET_SUMS(row * 2 * COLUMNS + column, sum);
    return;
  }
  sum = HAS_BIAS ? sum + BIAS(AT(BIAS)) : sum;
  sum = HAS_RESIDUAL ? sum + RESIDUAL(AT(RESIDUAL)) : sum;
  SET_Y(AT(Y), activate(GIVEN, sum));
}

KERNEL(gate, GROUP_SIZE) {
  const Index row = ITEM / COLUMNS, column = ITEM % COLUMNS;
  if (row < ROWS) {
    SET_Y(AT(Y), activate(GIVEN, SUMS(2 * row * COLUMNS + column)) * SUMS((2 * row + 1) * COLUMNS + column));
  }
}
)";

inline constexpr std::string_view block_gemv_code = R"(
KERNEL(multiply, GROUP_SIZE) {
  __local float shared[512];
  const Team team = RESULT_TEAM;
  const Index row = team.line % ROWS, column = team.line / ROWS;
  float sum = 0;
  FOR_OWN_RUNS(first) {
    const Run run = run_at(GIVEN, column, first);
    float part = 0;
    // If this stayed a loop, PoCL would run it for the members that have no run left too.
    ALWAYS_UNROLL for (int i = 0; i < RUN; ++i) {
      if (INPUTS % RUN == 0 || first + i < INPUTS) {
        part = fma(A_AT(GIVEN, 0, row, first + i), weight_in(GIVEN, run, i), part);
      }
    }
    sum += part;
  }
  sum = team_sum(GIVEN, team, shared, sum);
  if (team.member == 0 && !team.is_spare) {
    epilogue(GIVEN, 0, row, column, sum);
  }
}
)";

/// Four weights along the depth share their run.
inline constexpr std::string_view block_factor_code = R"(
#define B_AT(given, batch, column, k) weight_in(GIVEN, run_at(GIVEN, column, k), 0)
#define B_FOUR_AT(batch, column, k) four_weights(GIVEN, run_at(GIVEN, column, k))
#define B_ALONG_DEPTH 1
#define B_IN_FOURS 1

INLINE float4 four_weights(OPERANDS, Run run) {
  return (float4)(weight_in(GIVEN, run, 0), weight_in(GIVEN, run, 1), weight_in(GIVEN, run, 2), weight_in(GIVEN, run, 3));
}
)";

/// Gives the code NAME_ROW(row) and NAME_STEP, for an operand that broadcasts to rows of y's.
inline void add_rows(ProgramBuilder& program, const std::string& name, const TensorDesc& operand) {
  const TensorDesc& y = program.problem().output(0);
  const int last = y.rank() - 1;
  Shape rows = y.shape();
  rows[last] = 1;
  add_map(program, name + "_ROW", rows,
          [&](int axis) { return stride_along(operand, axis, last); });
  program.number(name + "_STEP", operand.stride(-1));
}

/// A team's members each take whole runs.
inline Teams teams_over_runs(const ProgramBuilder& program, Index lines) {
  const auto& attributes = program.problem().attributes<BlockMatmulAttributes>();
  const Index runs = divide_up(attributes.depth, layout_of(attributes.format).group);
  return {program.group_size(), lines, runs, 0, 1, false};
}

/// All but the second stage, which `multiply(size)` adds.
template <class Multiply>
void add_block_product(ProgramBuilder& program, const Multiply& multiply) {
  const Problem& problem = program.problem();
  const auto& attributes = problem.attributes<BlockMatmulAttributes>();
  const TensorDesc& y = problem.output(0);
  const Index rows = y.count() / y.size(-1);
  const bool rounds = attributes.activations == BlockActivations::int8;
  const bool is_prepared = rounds || problem.input(4).present();

  add_block_weights(program, attributes.format);
  for (const auto& [name, input] : {std::pair{"LEFT", 0}, {"BIAS", 2}, {"RESIDUAL", 3}}) {
    program.input(name, input);
    add_rows(program, name, problem.input(input));
  }
  program.input("NORM", 4);
  program.number("NORM_STEP", problem.input(4).stride(0));
  program.output("Y", 0);
  add_rows(program, "Y", y);
  program.scratch("PREPARED", DType::f32, {is_prepared ? rows : 0, attributes.depth});
  program.scratch("SUMS", DType::f32, {attributes.is_gated ? 2 * y.count() : 0});
  program.number("ROWS", rows);
  program.number("COLUMNS", y.size(-1));
  program.number("INPUTS", attributes.depth);
  program.number("IS_PREPARED", is_prepared);
  program.number("IS_GATED", attributes.is_gated);
  program.number("ROUNDS", rounds);
  program.real("EPSILON", attributes.epsilon);
  program.real("HIGHEST_LEVEL", highest_level);
  program.real("LEAST_LEVELED", least_leveled_magnitude);
  add_activation(program, attributes.activation);
  program.add(team_code);
  program.add(block_product_code);

  teams_over_runs(program, is_prepared ? rows : 0).add(program, "ROW_TEAM", "prepare");
  multiply(ProductSize{1, rows, problem.input(1).size(0), attributes.depth});
  program.launch("gate", attributes.is_gated ? y.count() : 0, program.group_size());
}

inline void describe_block_gemv(const Problem& /*problem*/, ProgramBuilder& program) {
  add_block_product(program, [&](const ProductSize& size) {
    program.add(block_gemv_code);
    teams_over_runs(program, size.rows * size.columns).add(program, "RESULT_TEAM", "multiply");
  });
}

inline void describe_block_gemm(const Problem& /*problem*/, ProgramBuilder& program) {
  add_block_product(program, [&](const ProductSize& size) {
    add_computed_factor(program, "A", true);
    program.add(block_factor_code);
    add_best_product(program, size);
  });
}

inline const char* declines_block_matmul(const Problem& problem, const DeviceProfile& /*device*/) {
  return unless_builtin(problem.attributes<BlockMatmulAttributes>().activation);
}

inline const char* unless_few_rows(const Problem& problem, const DeviceProfile& /*device*/) {
  constexpr Index most_rows = 8;  // Each decodes the weights again. The smallest tile has 16.
  const TensorDesc& y = problem.output(0);
  return y.count() <= most_rows * y.size(-1) ? nullptr : "there are rows enough for tiles";
}

inline constexpr std::string_view block_gather_code = R"(
KERNEL(gather, GROUP_SIZE) {
  if (ITEM < COUNT) {
    const long given = HAS_INDICES ? (long)INDICES(INDICES_AT(ITEM)) : ITEM / INPUTS;
    const long row = given < 0 ? given + W_ROWS : given;
    const bool is_inside = row >= 0 && row < W_ROWS;
    if (!is_inside && !ZEROS_OUTSIDE) {
      OUT_OF_RANGE();
    }
    SET_Y(Y_AT(ITEM), is_inside ? weight_in(GIVEN, run_at(GIVEN, row, ITEM % INPUTS), 0) : 0);
  }
}
)";

inline void describe_block_gather(const Problem& problem, ProgramBuilder& program) {
  const auto& attributes = problem.attributes<BlockGatherAttributes>();
  const TensorDesc& y = problem.output(0);
  add_block_weights(program, attributes.format);
  program.input("INDICES", 0);
  program.output("Y", 0);
  program.fault("OUT_OF_RANGE", row_out_of_range);
  add_offsets(program, "INDICES_AT", y.shape(), problem.input(0));
  add_offsets(program, "Y_AT", y.shape(), y);
  program.number("W_ROWS", problem.input(1).size(0));
  program.number("INPUTS", attributes.depth);
  program.number("ZEROS_OUTSIDE", attributes.zeros_outside);
  program.number("COUNT", y.count());
  program.add(block_gather_code);
  program.launch("gather", y.count(), program.group_size());
}

inline std::vector<Recipes> block_recipes() {
  return {
      {&block_matmul_contract,
       {{"block_matmul.f32.gemv.gpu", describe_block_gemv, declines_block_matmul, unless_few_rows},
        {"block_matmul.f32.gemm.gpu", describe_block_gemm, declines_block_matmul}}},
      {&block_gather_contract, {{"block_gather.f32.elements.gpu", describe_block_gather}}}};
}

}  // namespace weft::detail::gpu
