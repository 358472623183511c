// LinearRegressor and LinearClassifier: scores = x coefficients^T + intercepts.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include <weft/ops/gemm/matmul_shape.hpp>
#include <weft/ops/ml/scores.hpp>

namespace weft::detail {

struct LinearModel {
  ScoreAttributes scores = {};
  std::vector<double> coefficients = {};  ///< [target, feature]
  std::vector<double> intercepts = {};
  Index features = 0;
};

/// Without intercepts, they are 0.
WEFT_COLD inline LinearModel read_linear_model(const NodeReader& node,
                                               const ScoreAttributes& scores, Index targets) {
  LinearModel model{scores, node.numbers("coefficients")};
  model.features = checked_quotient("coefficients", model.coefficients.size(), targets, "scores");
  model.intercepts = node.numbers("intercepts").empty() ? std::vector<double>(targets)
                                                        : read_list(node, "intercepts", targets);
  return model;
}

WEFT_COLD inline Attributes read_linear_regressor(const NodeReader& node) {
  return read_linear_model(node, read_scores(node), node.integer("targets", 1));
}

/// One score for two classes is the second's, and the first has its opposite. `multi_class` has no
/// effect.
WEFT_COLD inline Attributes read_linear_classifier(const NodeReader& node) {
  const ScoreAttributes scores = read_class_scores(node);
  const bool has_one = scores.labels.size() == 2 && node.numbers("intercepts").size() == 1;
  LinearModel model = read_linear_model(node, scores, has_one ? 1 : std::ssize(scores.labels));
  if (has_one) {
    for (std::vector<double>* list : {&model.coefficients, &model.intercepts}) {
      const std::vector<double> second = *list;
      std::ranges::transform(second, list->begin(), std::negate{});
      list->insert(list->end(), second.begin(), second.end());
    }
  }
  return model;
}

WEFT_COLD inline Value linear_scores(const FeatureComposer& in, Value x, const LinearModel& model) {
  const Value weights = in.constant(model.coefficients, {model.intercepts.size(), model.features});
  return in.graph.add("matmul",
                      {in.rows(x, model.features), weights, in.constant(model.intercepts)},
                      MatmulAttributes{.transpose_b = true});
}

WEFT_COLD inline std::vector<Value> compose_linear_model(Composer& graph, const Composite& node) {
  const auto& model = node.attributes<LinearModel>();
  const FeatureComposer in{graph, node.inputs[0], model.scores.type};
  const Value scores = linear_scores(in, node.inputs[0], model);
  return model.scores.labels.empty() ? std::vector{transformed(in, scores, model.scores)}
                                     : classified(in, scores, scores, model.scores);
}

WEFT_UNIQUE inline constexpr Contract linear_regressor_contract{
    .name = "linear_regressor",
    .inputs = {{"x"}},
    .outputs = {{"scores"}},
    .attributes = &attribute_type<LinearModel>,
    .node = {.op = "LinearRegressor",
             .attributes = "coefficients intercepts post_transform targets",
             .read = read_linear_regressor,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_linear_model,
};

WEFT_UNIQUE inline constexpr Contract linear_classifier_contract{
    .name = "linear_classifier",
    .inputs = {{"x"}},
    .outputs = {{"labels"}, {.name = "scores", .optional = true}},
    .attributes = &attribute_type<LinearModel>,
    .node = {.op = "LinearClassifier",
             .attributes = "classlabels_ints coefficients intercepts multi_class post_transform",
             .read = read_linear_classifier,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_linear_model,
};

}  // namespace weft::detail
