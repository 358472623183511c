// From one classifier for each pair of classes to a score for each class. x is [row, pair], with
// the pairs in the order (0, 1), (0, 2) ... (1, 2) ..., and y is [row, class].
//   count_wins    a class's number of wins, where a positive x is a win for the pair's first
//   couple_pairs  a class's probability, where x is that of the pair's first against its second
//
// The probabilities are those of the second method in Wu, Lin and Weng, "Probability Estimates for
// Multi-class Classification by Pairwise Coupling", 2004.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <weft/core/unfused.hpp>
#include <weft/ops/ml/scores.hpp>

namespace weft::detail {

struct PairwiseAttributes {
  Index classes = 2;
};

/// LIBSVM's limit and tolerance. It stops well short of the solution, so only the same rule gives
/// the same probabilities as the library that trained the model.
inline constexpr Index most_coupling_sweeps = 100;
inline constexpr double coupling_tolerance = 0.005;

inline TensorDesc infer_pairwise(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Index classes = problem.attributes<PairwiseAttributes>().classes;
  check_score_rows("pairwise", x);
  if (classes < 2 || checked_product(classes, classes - 1) / 2 != x.size(1)) {
    fail({"pairwise: x is ", x, ", which has not a column for each pair of ", classes, " classes"});
  }
  return {x.dtype(), {x.size(0), classes}};
}

template <Index sweeps>
constexpr Contract pairwise_contract(const char* name) {
  return {
      .name = name,
      .inputs = {{"x"}},
      .outputs = {{"y"}},
      .attributes = &attribute_type<PairwiseAttributes>,
      .infer = infer_pairwise,
      .cost =
          [](const Problem& problem) {
            return static_cast<double>(sweeps * problem.attributes<PairwiseAttributes>().classes);
          },
      .types = {{real_types}}};
}

WEFT_UNIQUE inline constexpr Contract count_wins_contract = pairwise_contract<1>("count_wins");
WEFT_UNIQUE inline constexpr Contract couple_pairs_contract =
    pairwise_contract<most_coupling_sweeps>("couple_pairs");

namespace reference {

/// `visit(i, j, x)` gets each pair of a row.
template <class Visit>
void for_each_pair(const Call& call, Index row, const Visit& visit) {
  const Matrix x = last_two_axes(call.input(0));
  const Index classes = call.output(0).size(1);
  for (Index i = 0, pair = 0; i < classes; ++i) {
    for (Index j = i + 1; j < classes; ++j, ++pair) {
      visit(i, j, value_at(call.input(0).dtype(), call.inputs[0].data, x.offset(row, pair)));
    }
  }
}

inline void write_classes(const Call& call, Index row, const double* scores) {
  const Matrix y = last_two_axes(call.output(0));
  for (Index i = 0; i < y.columns; ++i) {
    set_value_at(call.output(0).dtype(), call.outputs[0].data, y.offset(row, i), scores[i]);
  }
}

inline RunStatus run_count_wins(const Call& call) noexcept {
  auto* wins = reinterpret_cast<double*>(call.workspace);
  for (Index row = 0; row < call.output(0).size(0); ++row) {
    std::fill_n(wins, call.output(0).size(1), 0);
    for_each_pair(call, row, [&](Index i, Index j, double x) {
      const auto first_wins = static_cast<double>(x > 0);
      wins[i] += first_wins;
      wins[j] += 1 - first_wins;
    });
    write_classes(call, row, wins);
  }
  return {};
}

/// Minimises p^T Q p among the p that sum to 1, one coordinate at a time. At the minimum, every
/// element of Q p equals p^T Q p. Within a sweep p is not normalised, and `total` is its sum.
inline void couple(Index classes, const double* q, double* p, double* qp) {
  const double share = 1 / static_cast<double>(classes);
  std::fill_n(p, classes, share);
  std::fill_n(qp, classes, 0);
  const auto add_column = [&](Index i, double amount) {
    for (Index j = 0; j < classes; ++j) {
      qp[j] += unfused(amount * q[i * classes + j]);
    }
  };
  for (Index i = 0; i < classes; ++i) {
    add_column(i, share);
  }
  for (Index sweep = 0; sweep < most_coupling_sweeps; ++sweep) {
    double pqp = std::inner_product(p, p + classes, qp, 0.0, std::plus{},
                                    [](double a, double b) { return unfused(a * b); });
    if (std::all_of(qp, qp + classes,
                    [&](double x) { return std::abs(x - pqp) < coupling_tolerance * share; })) {
      return;
    }
    double total = 1;
    for (Index i = 0; i < classes; ++i) {
      const double diagonal = q[i * classes + i];
      const double step = (pqp / total - qp[i]) / diagonal;
      pqp += unfused(step * (unfused(step * diagonal) + 2 * qp[i]));
      p[i] += step;
      total += step;
      add_column(i, step);
    }
    for (Index i = 0; i < classes; ++i) {
      p[i] /= total;
      qp[i] /= total;
    }
  }
}

inline RunStatus run_couple_pairs(const Call& call) noexcept {
  const Index classes = call.output(0).size(1);
  auto* p = reinterpret_cast<double*>(call.workspace);
  double* qp = p + classes;
  double* q = qp + classes;
  for (Index row = 0; row < call.output(0).size(0); ++row) {
    std::fill_n(q, classes * classes, 0);
    for_each_pair(call, row, [&](Index i, Index j, double x) {
      q[i * classes + i] += unfused((1 - x) * (1 - x));
      q[j * classes + j] += unfused(x * x);
      q[i * classes + j] = q[j * classes + i] = -x * (1 - x);
    });
    couple(classes, q, p, qp);
    write_classes(call, row, p);
  }
  return {};
}

/// Room for two vectors and a matrix.
inline void plan_pairwise(const Problem& problem, KernelPlan& plan) {
  const Index classes = problem.output(0).size(1);
  plan.workspace_bytes = checked_product(checked_product(classes, classes + 2), sizeof(double));
}

inline constexpr Kernel count_wins{.name = "count_wins.any.reference",
                                   .backend = "reference",
                                   .plan = plan_pairwise,
                                   .run = run_count_wins};
inline constexpr Kernel couple_pairs{.name = "couple_pairs.any.reference",
                                     .backend = "reference",
                                     .plan = plan_pairwise,
                                     .run = run_couple_pairs};

}  // namespace reference
}  // namespace weft::detail
