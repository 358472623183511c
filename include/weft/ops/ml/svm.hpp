// Support vector machines, in LIBSVM's layout. A decision is rho plus a weighted sum of the kernel
// function of x and each support vector. So it is a cdist or a matmul, an element-wise function,
// and a matmul. The last is in f64, because its terms have both signs and mostly cancel.
//
// A classifier decides between each pair of classes. Each support vector belongs to one class, and
// has a coefficient for each of the others. So the decision between i < j is the sum of two parts:
// class i's vectors with their coefficients j - 1, and class j's with their coefficients i.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/distance/cdist.hpp>
#include <weft/ops/ml/linear.hpp>
#include <weft/ops/ml/pairwise.hpp>

namespace weft::detail {

enum class SvmKernel : std::uint8_t { linear, polynomial, radial, sigmoid };

struct SvmAttributes {
  /// Its intercepts are rho. With support vectors, its coefficients are [other class, vector].
  LinearModel model = {};
  std::vector<double> vectors = {};  ///< [vector, feature]. Without any, it is a linear model.
  std::vector<Index> vectors_per_class = {};
  SvmKernel kernel = SvmKernel::linear;
  double gamma = 0;
  double offset = 0;
  double degree = 0;
  std::vector<double> platt_slopes = {};  ///< For each pair, if the scores are probabilities.
  std::vector<double> platt_offsets = {};
  bool gives_sign = false;
};

/// `count` is the number of support vectors. With none, every score has rho's first value.
WEFT_COLD inline SvmAttributes read_svm(const NodeReader& node, const ScoreAttributes& scores,
                                        Index count, Index decisions) {
  SvmAttributes svm;
  svm.kernel =
      read_choice<SvmKernel>(node, "kernel_type", "LINEAR", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (!node.numbers("kernel_params").empty()) {
    const std::vector<double> parameters = read_list(node, "kernel_params", 3);
    svm.gamma = parameters[0];
    svm.offset = parameters[1];
    svm.degree = parameters[2];
  }
  const Index classes = std::ssize(scores.labels);
  if (count == 0) {
    svm.model = read_linear_model(node, scores, larger(classes, 1));
    const std::vector<double> rho = node.numbers("rho");
    if (rho.empty()) {
      fail({"rho is missing"});
    }
    std::ranges::fill(svm.model.intercepts, rho[0]);
    return svm;
  }
  svm.vectors = node.numbers("support_vectors");
  const Index features = checked_quotient("support_vectors", svm.vectors.size(), count, "vectors");
  svm.model = {scores, read_list(node, "coefficients", count * larger(classes - 1, 1)),
               read_list(node, "rho", decisions), features};
  return svm;
}

WEFT_COLD inline Attributes read_svm_regressor(const NodeReader& node) {
  const Index count = node.integer("n_supports", 0);
  SvmAttributes svm = read_svm(node, read_scores(node), count, 1);
  svm.gives_sign = node.flag("one_class");
  return svm;
}

WEFT_COLD inline Attributes read_svm_classifier(const NodeReader& node) {
  const ScoreAttributes scores = read_class_scores(node);
  const Index classes = std::ssize(scores.labels);
  const Index pairs = classes * (classes - 1) / 2;
  const std::vector<Index> counts = node.integers("vectors_per_class");
  Index total = 0;
  for (const Index count : counts) {
    if (count < 0 || count > largest_size - total || std::ssize(counts) != classes) {
      fail({"vectors_per_class must have a count for each of ", classes, " classes"});
    }
    total += count;
  }
  SvmAttributes svm = read_svm(node, scores, total, pairs);
  svm.vectors_per_class = counts;
  if (total > 0 && !node.numbers("prob_a").empty()) {
    svm.platt_slopes = read_list(node, "prob_a", pairs);
    svm.platt_offsets = read_list(node, "prob_b", pairs);
  }
  return svm;
}

/// The kernel function of each row and each of the vectors, times a matrix of weights in f64.
WEFT_COLD inline Value weigh_vectors(const FeatureComposer& in, const SvmAttributes& svm,
                                     Value rows, Value vectors, Value weights) {
  Composer& graph = in.graph;
  if (svm.kernel ==
      SvmKernel::linear) {  // The sum over the vectors is done when the model is loaded.
    const MatmulAttributes transposed{.transpose_a = true};
    const Value folded =
        graph.add("matmul", {in_type(graph, vectors, DType::f64), weights}, transposed);
    return in_type(graph, graph.add("matmul", {rows, in.input(folded)}), DType::f64);
  }
  Value kernel;
  if (svm.kernel == SvmKernel::radial) {
    const Value squares =
        graph.add("cdist", {rows, vectors}, CdistAttributes{Metric::squared_euclidean});
    kernel = graph.add("exp", {in.apply("mul", squares, -svm.gamma)});
  } else {
    const Value affine = graph.add("matmul", {rows, vectors, in.constant({&svm.offset, 1})},
                                   MatmulAttributes{.transpose_b = true, .alpha = svm.gamma});
    kernel = svm.kernel == SvmKernel::sigmoid ? graph.add("tanh", {affine})
                                              : in.apply("pow", affine, svm.degree);
  }
  return graph.add("matmul", {in_type(graph, kernel, DType::f64), weights});
}

/// The part of the decisions that some of the support vectors give: [row, other class].
WEFT_COLD inline Value partial_decisions(const FeatureComposer& in, const SvmAttributes& svm,
                                         Value rows, Range some) {
  const Index features = svm.model.features;
  const Index count = std::ssize(svm.vectors) / features;
  const Index others = std::ssize(svm.model.coefficients) / count;
  std::vector<double> weights;
  for (Index vector = some.begin; vector < some.end(); ++vector) {
    for (Index other = 0; other < others; ++other) {
      weights.push_back(svm.model.coefficients[other * count + vector]);
    }
  }
  const std::span<const double> vectors{svm.vectors.begin() + some.begin * features,
                                        svm.vectors.begin() + some.end() * features};
  return weigh_vectors(
      in, svm, rows, in.constant(vectors, {some.size, features}),
      in.graph.constant(TensorView<const double>{weights.data(), Shape{some.size, others}}));
}

/// [row, pair]. A regressor, like two classes, has one decision, to which every vector adds.
WEFT_COLD inline Value decisions_of(const FeatureComposer& in, const SvmAttributes& svm, Value x) {
  Composer& graph = in.graph;
  const Value rows = in.rows(x, svm.model.features);
  const std::vector<double>& offsets = svm.model.intercepts;
  const Value rho = graph.constant(TensorView<const double>{offsets.data(), Shape{offsets.size()}});
  const Index classes = std::ssize(svm.vectors_per_class);
  if (classes <= 2) {
    const Range all{0, std::ssize(svm.model.coefficients)};
    return in.input(graph.add("add", {partial_decisions(in, svm, rows, all), rho}));
  }
  std::vector<Value> parts;
  std::vector<Index> of_first;
  std::vector<Index> of_second;
  Range own{0, 0};
  for (Index i = 0; i < classes; ++i) {
    own = {own.end(), svm.vectors_per_class[i]};
    parts.push_back(partial_decisions(in, svm, rows, own));
    for (Index j = i + 1; j < classes; ++j) {
      of_first.push_back(i * (classes - 1) + j - 1);
      of_second.push_back(j * (classes - 1) + i);
    }
  }
  const Value all = graph.add("concat", parts, AxisAttributes{1});
  const auto columns = [&](const std::vector<Index>& which) {
    return graph.add("gather", {all, graph.integers(which)}, AxisAttributes{1});
  };
  const Value sums = graph.add("add", {columns(of_first), columns(of_second)});
  return in.input(graph.add("add", {sums, rho}));
}

WEFT_COLD inline std::vector<Value> compose_svm_regressor(Composer& graph, const Composite& node) {
  const auto& svm = node.attributes<SvmAttributes>();
  const Value x = node.inputs[0];
  const FeatureComposer in{graph, x, svm.model.scores.type};
  Value score = svm.vectors.empty() ? linear_scores(in, x, svm.model) : decisions_of(in, svm, x);
  if (svm.gives_sign) {
    score = graph.add("where",
                      {in.apply("greater", score, 0), graph.like(score, 1), graph.like(score, -1)});
  }
  return {transformed(in, score, svm.model.scores)};
}

/// Platt's sigmoid makes a probability of each decision, which LIBSVM keeps away from 0 and 1.
WEFT_COLD inline Value probabilities_of(const FeatureComposer& in, const SvmAttributes& svm,
                                        Value decisions, const PairwiseAttributes& pairwise) {
  constexpr double least = 1e-7;
  Composer& graph = in.graph;
  const Value scaled = graph.add("mul", {decisions, in.constant(svm.platt_slopes)});
  const Value against = graph.add("add", {scaled, in.constant(svm.platt_offsets)});
  const Value of_first = graph.add("clamp", {graph.add("sigmoid", {graph.add("neg", {against})})},
                                   FunctionAttributes{.numbers = {{}, least, 1 - least}});
  return graph.add("couple_pairs", {of_first}, pairwise);
}

/// The class is the one that wins most pairs, whatever the probabilities say.
WEFT_COLD inline std::vector<Value> compose_svm_classifier(Composer& graph, const Composite& node) {
  const auto& svm = node.attributes<SvmAttributes>();
  const Value x = node.inputs[0];
  const FeatureComposer in{graph, x, svm.model.scores.type};
  if (svm.vectors.empty()) {
    const Value scores = linear_scores(in, x, svm.model);
    return classified(in, scores, scores, svm.model.scores);
  }
  const PairwiseAttributes pairwise{std::ssize(svm.vectors_per_class)};
  const Value decisions = decisions_of(in, svm, x);
  Value scores = decisions;
  if (!svm.platt_slopes.empty()) {
    scores = probabilities_of(in, svm, decisions, pairwise);
  } else if (pairwise.classes == 2) {
    scores = graph.add("concat", {graph.add("neg", {decisions}), decisions}, AxisAttributes{1});
  }
  return classified(in, graph.add("count_wins", {decisions}, pairwise), scores, svm.model.scores);
}

WEFT_UNIQUE inline constexpr Contract svm_regressor_contract{
    .name = "svm_regressor",
    .inputs = {{"x"}},
    .outputs = {{"scores"}},
    .attributes = &attribute_type<SvmAttributes>,
    .node = {.op = "SVMRegressor",
             .attributes = "coefficients kernel_params kernel_type n_supports one_class "
                           "post_transform rho support_vectors",
             .read = read_svm_regressor,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_svm_regressor,
};

WEFT_UNIQUE inline constexpr Contract svm_classifier_contract{
    .name = "svm_classifier",
    .inputs = {{"x"}},
    .outputs = {{"labels"}, {.name = "scores", .optional = true}},
    .attributes = &attribute_type<SvmAttributes>,
    .node = {.op = "SVMClassifier",
             .attributes = "classlabels_ints coefficients kernel_params kernel_type post_transform "
                           "prob_a prob_b rho support_vectors vectors_per_class",
             .read = read_svm_classifier,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_svm_classifier,
};

}  // namespace weft::detail
