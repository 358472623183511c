// How a linear model or a support vector machine ends: its scores are transformed, and a classifier
// gives the label of the highest.
#pragma once

#include <span>
#include <vector>

#include <weft/core/matrix.hpp>
#include <weft/ops/forest/post_transform.hpp>
#include <weft/ops/ml/features.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

struct ScoreAttributes {
  Trees::Transform transform = Trees::Transform::none;
  DType type = DType::f32;
  std::vector<Index> labels = {};  ///< Of a classifier.
};

WEFT_COLD inline ScoreAttributes read_scores(const NodeReader& node) {
  return {read_post_transform(node), read_result_type(node)};
}

/// Loading has turned classes that were strings into numbers.
WEFT_COLD inline ScoreAttributes read_class_scores(const NodeReader& node) {
  ScoreAttributes scores = read_scores(node);
  scores.labels = node.integers("classlabels_ints");
  if (scores.labels.size() < 2) {
    fail({"classlabels_ints must have two classes or more, but has ", scores.labels.size()});
  }
  return scores;
}

inline void check_score_rows(const char* op, const TensorDesc& x) {
  check_floating(op, x);
  if (x.rank() != 2) {
    fail({op, ": it takes a matrix, but got ", x});
  }
}

WEFT_UNIQUE inline constexpr Contract post_transform_contract{
    .name = "post_transform",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ScoreAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          check_score_rows("post_transform", problem.input(0));
          return TensorDesc{problem.input(0).dtype(), problem.input(0).shape()};
        },
    .types = {{real_types}},
};

WEFT_COLD inline Value transformed(const FeatureComposer& in, Value scores,
                                   const ScoreAttributes& how) {
  switch (how.transform) {
    case Trees::Transform::none:
      return in.result(scores);
    case Trees::Transform::softmax:
      return in.result(in.graph.add("softmax", {scores}));
    case Trees::Transform::logistic:
      return in.result(in.graph.add("sigmoid", {scores}));
    default:
      return in.result(in.graph.add("post_transform", {scores}, how));
  }
}

/// Gives the label of each row's highest merit, the first of equals; and the transformed scores.
WEFT_COLD inline std::vector<Value> classified(const FeatureComposer& in, Value merits,
                                               Value scores, const ScoreAttributes& how) {
  Composer& graph = in.graph;
  Value label = graph.add("argmax", {merits}, ReduceAttributes{.axes = {-1}, .keep_dims = false});
  for (Index place = 0; place < std::ssize(how.labels); ++place) {
    if (how.labels[place] != place) {
      label = graph.add("gather", {graph.integers(how.labels), label});
      break;
    }
  }
  return {label, transformed(in, scores, how)};
}

namespace reference {

inline RunStatus run_post_transform(const Call& call) noexcept {
  const Trees::Transform transform = call.attributes<ScoreAttributes>().transform;
  const DType type = call.input(0).dtype();
  const Matrix x = last_two_axes(call.input(0));
  const Matrix y = last_two_axes(call.output(0));
  auto* scores = reinterpret_cast<double*>(call.workspace);
  for (Index row = 0; x.columns > 0 && row < x.rows; ++row) {
    double largest = -HUGE_VAL;
    for (Index i = 0; i < x.columns; ++i) {
      scores[i] = value_at(type, call.inputs[0].data, x.offset(row, i));
      largest = scores[i] > largest ? scores[i] : largest;
    }
    if (transform != Trees::Transform::none) {
      transform_scores(transform, {scores, scores + x.columns}, largest);
    }
    for (Index i = 0; i < x.columns; ++i) {
      set_value_at(type, call.outputs[0].data, y.offset(row, i), scores[i]);
    }
  }
  return {};
}

inline void plan_post_transform(const Problem& problem, KernelPlan& plan) {
  plan.workspace_bytes = checked_product(problem.input(0).size(1), sizeof(double));
}

inline constexpr Kernel post_transform{.name = "post_transform.any.reference",
                                       .backend = "reference",
                                       .plan = plan_post_transform,
                                       .run = run_post_transform};

}  // namespace reference
}  // namespace weft::detail
