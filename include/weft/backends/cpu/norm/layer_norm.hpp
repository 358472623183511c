// Layer norm and RMS norm, over each line:
//
//   layer norm   y = (x - mean(x)) / sqrt(variance(x) + epsilon) * scale + bias
//   RMS norm     y = x / sqrt(mean(x^2) + epsilon) * scale + bias
//
// moments.hpp makes the passes that find the mean and the variance, and one more pass writes y. If
// there is a residual, a first pass writes x + residual to the output for that sum, or else to y,
// and the others read it from there while it is in the cache.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/norm/moments.hpp>
#include <weft/backends/cpu/norm/staged_lines.hpp>
#include <weft/ops/norm/layer_norm.hpp>
#include <weft/ops/norm/ordered_moments.hpp>

namespace weft::detail::WEFT_TARGET {

/// An Algorithm for lines.hpp and staged_lines.hpp. norm_operand names its eight operands.
template <Norm kind>
struct Normalise {
  WEFT_INLINE static float epsilon_of(const LineData<8>& data) {
    return static_cast<const LayerNormAttributes*>(data.attributes)->epsilon;
  }

  template <class Tile>
  WEFT_INLINE static void run(const LineOperands<8>& operands, const TileBatch<Tile>& batch) {
    using namespace norm_operand;
    Lines<float> in = operands.lines(x);
    if (const Lines<float> residuals = operands.lines(residual); residuals.present()) {
      const Lines<float> sums = operands.lines(operands.lines(sum).present() ? sum : y);
      for (const Tile& tile : batch) {
        tile.write_lines(sums, [&](const auto& at)
                                   WEFT_INLINE_LAMBDA { return at.read(in) + at.read(residuals); });
      }
      in = sums;
    }

    const Moments<kind, Tile> moments{in, batch};
    const float epsilon = epsilon_of(operands.data);
    PerTile<Tile> inverses;
    for (const Tile& tile : batch) {
      inverses.set(tile, splat(1) / sqrt(moments.variances[tile] + epsilon));
    }
    if (const Lines<float> to = operands.lines(mean); to.present()) {
      for (const Tile& tile : batch) {
        // For RMS norm, this output is the mean square.
        tile.write_per_line(to, kind == Norm::layer
                                    ? moments.estimates[tile] + moments.corrections[tile]
                                    : moments.variances[tile]);
      }
    }
    if (const Lines<float> to = operands.lines(inverse_deviation); to.present()) {
      for (const Tile& tile : batch) {
        tile.write_per_line(to, inverses[tile]);
      }
    }

    const Lines<float> scales = operands.lines(scale);
    const Lines<float> biases = operands.lines(bias);
    const Lines<float> out = operands.lines(y);
    for (const Tile& tile : batch) {
      using Values = typename Tile::Values;
      const Values estimate = tile.broadcast(moments.estimates[tile]);
      const Values correction = tile.broadcast(moments.corrections[tile]);
      const Values inverse = tile.broadcast(inverses[tile]);
      tile.write_lines(out, [&](const auto& at) WEFT_INLINE_LAMBDA {
        if constexpr (kind == Norm::rms) {  // Layer norm's second pass has prefetched x.
          at.prefetch_input(in);
        }
        at.prefetch_output(out);
        const Values given = at.read(in);
        const Values normalised =
            (kind == Norm::layer ? given - estimate - correction : given) * inverse;
        const Values factor = scales.present() ? at.read_shared(scales) : splat(1);
        const Values offset = biases.present() ? at.read_shared(biases) : splat(0);
        return multiply_add(normalised, factor, offset);
      });
    }
  }

  WEFT_INLINE static void run_in_order(const LineOperands<8>& operands, Index count) {
    for (Index number = 0; number < count; ++number) {
      run_on_row(operands, number);
    }
  }

  WEFT_NOINLINE WEFT_FLATTEN static void run_on_row(const LineOperands<8>& operands,
                                                    Index number) noexcept {
    using namespace norm_operand;
    const Index length = operands.line.size;
    const float* in = operands.line_at(x, number);
    float* out = operands.line_at(y, number);
    if (const float* residuals = operands.line_at(residual, number)) {
      float* sums = operands.lines(sum).present() ? operands.line_at(sum, number) : out;
      for_each_vector(length, [&](Index i, int count) {
        scatter(sums + i, 1, gather(in + i, 1, count) + gather(residuals + i, 1, count), count);
      });
      in = sums;
    }

    const OrderedMoments<Vecs<1>> moments{contiguous_line(in, length), kind == Norm::layer};
    const Vecs<1> inverse = 1 / sqrt(moments.variance + epsilon_of(operands.data));
    if (float* to = operands.line_at(mean, number)) {
      store_first(
          to, (kind == Norm::layer ? moments.estimate + moments.correction : moments.variance)[0],
          1);
    }
    if (float* to = operands.line_at(inverse_deviation, number)) {
      store_first(to, inverse[0], 1);
    }

    const float* scales = operands.line_at(scale, number);
    const float* biases = operands.line_at(bias, number);
    for_each_vector(length, [&](Index i, int count) {
      const auto read_or = [&](const float* from, float if_absent) -> Vecs<1> {
        return from == nullptr ? splat(if_absent) : gather(from + i, 1, count);
      };
      prefetch(in, operands.across[x] + i);
      const Vecs<1> centred =
          Vecs<1>{gather(in + i, 1, count)} - moments.estimate - moments.correction;
      scatter(out + i, 1, (centred * inverse * read_or(scales, 1) + read_or(biases, -0.0F))[0],
              count);
    });
  }

  /// The same for f64, in place on one contiguous line. Any residual has already been added.
  WEFT_FLATTEN static void run_on_doubles(const LineData<8>& data, Offsets<8> start,
                                          Index length) noexcept {
    using namespace norm_operand;
    double* row = data.get<double>(x) + start[x];
    const auto mean_of = [&](const auto& term) {
      const auto terms_at = [&](Index i, int count) {
        return term(gather_as<double>(row + i, 1, count));
      };
      return sum_over_doubles(length, terms_at) / static_cast<double>(length);
    };
    double estimate = 0;
    double correction = 0;
    if constexpr (kind == Norm::layer) {
      estimate = mean_of([](Doubles value) { return value; });
      correction = mean_of([&](Doubles value) { return value - estimate; });
    }
    const auto deviation = [&](Doubles value) { return value - estimate - correction; };
    const double variance =
        mean_of([&](Doubles value) { return deviation(value) * deviation(value); });
    const double inverse = 1 / std::sqrt(variance + epsilon_of(data));
    if (float* to = data.get(mean)) {
      to[start[mean]] = static_cast<float>(kind == Norm::layer ? estimate + correction : variance);
    }
    if (float* to = data.get(inverse_deviation)) {
      to[start[inverse_deviation]] = static_cast<float>(inverse);
    }
    for (Index i = 0; i < length; i += lanes_of<double>) {
      const int count = static_cast<int>(smaller(lanes_of<double>, length - i));
      const auto read_or = [&](const double* from, double if_absent) {
        return from == nullptr ? splat_as<double>(if_absent)
                               : gather_as<double>(from + i, 1, count);
      };
      const Doubles normalised = deviation(read_or(row, 0)) * inverse;
      scatter_as<double>(row + i, 1,
                         multiply_add(normalised, read_or(data.get<double>(scale), 1),
                                      read_or(data.get<double>(bias), 0)),
                         count);
    }
  }
};

inline const char* declines_staged_norm(const Problem& problem) {
  const LayerNormShape shape{problem};
  if (shape.line.rank() > 1) {
    return "the normalised axes are not evenly spaced in every operand";
  }
  const Offsets<8> across = shape.lines.inner().strides;
  return across[norm_operand::scale] == 0 && across[norm_operand::bias] == 0
             ? nullptr
             : "scale or bias differs between lines";
}

template <Walk walk>
const char* declines_norm(const Problem& problem) {
  using namespace norm_operand;
  const LayerNormShape shape{problem};
  const Loop<8>::Axis line = shape.line.inner();
  const char* reason = declines_staged_norm(problem);
  if (reason == nullptr) {
    reason = unless_f32(problem);
  }
  for (int operand = x; reason == nullptr && operand <= sum; ++operand) {
    const TensorDesc& desc = operand < y ? problem.input(operand) : problem.output(operand - y);
    if (!desc.present() || operand == mean || operand == inverse_deviation) {
      continue;
    }
    if (operand == scale || operand == bias) {
      const bool fits = walk == Walk::columns || line.size == 1 || line.strides[operand] == 1;
      reason = fits ? nullptr : "scale or bias is not contiguous along the normalised axes";
    } else {
      reason = unless_walkable<walk>(shape.lines, line, operand);
    }
  }
  return reason;
}

inline const char* unless_computed_in_fp32(const Problem& problem) {
  return problem.input(0).dtype() == DType::f64 ? for_other_orders : nullptr;
}

WEFT_INLINE LinesPlan<8> norm_lines(const Problem& problem, int threads) {
  constexpr double cycles_per_vector = 5;
  const LayerNormShape shape{problem};
  return {shape.lines, shape.line.inner(), threads, cycles_per_vector};
}

inline void plan_norm(const Problem& problem, KernelPlan& plan) {
  plan.emplace<LinesPlan<8>>(norm_lines(problem, plan.threads));
}

inline void plan_staged_norm(const Problem& problem, KernelPlan& plan) {
  plan_staged_lines(problem, plan, norm_lines(problem, plan.threads));
}

template <Norm kind>
inline constexpr KernelName staged_norm_name = cpu_name(name_of(kind), ".any.staged");

template <Norm kind, Walk walk>
inline constexpr KernelName norm_name = cpu_name(name_of(kind), ".f32.", walk_name(walk));

template <Norm kind, Walk walk>
inline constexpr Kernel norm_kernel =
    cpu_kernel(norm_name<kind, walk>,
               {.declines = declines_norm<walk>,
                .plan = plan_norm,
                .run = run_lines<Normalise<kind>, walk, 8>,
                .unless_reproducible = walk == Walk::ordered ? unless_computed_in_fp32 : nullptr});

template <Norm kind>
inline constexpr Kernel norm_kernels[5] = {
    norm_kernel<kind, Walk::short_rows>, norm_kernel<kind, Walk::long_rows>,
    norm_kernel<kind, Walk::columns>, norm_kernel<kind, Walk::ordered>,
    cpu_kernel(staged_norm_name<kind>, {.declines = declines_staged_norm,
                                        .plan = plan_staged_norm,
                                        .run = run_staged_lines<Normalise<kind>, 8>,
                                        .unless_reproducible = unless_computed_in_fp32})};

}  // namespace weft::detail::WEFT_TARGET
