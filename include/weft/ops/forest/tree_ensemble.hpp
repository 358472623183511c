// Scores rows of features with decision trees, as ONNX's three TreeEnsemble operators do. x is
// [row, feature], or one row. Features are compared exactly, and votes are added up in double, in
// the order of the trees.
#pragma once

#include <cmath>
#include <memory>
#include <utility>

#include <weft/core/matrix.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/forest/post_transform.hpp>
#include <weft/ops/forest/trees.hpp>
#include <weft/registry/contract.hpp>

namespace weft {
namespace detail {

/// Trees that have passed their checks.
struct CheckedTrees : Trees {
  Index features = 0;  ///< How many a row needs.
  Index scores;        ///< For each row.
  bool gives_probability;

  explicit CheckedTrees(Trees given)
      : Trees{std::move(given)},
        scores{labels.empty() ? targets : std::ssize(labels)},
        gives_probability{transform == Transform::none || transform == Transform::probit} {
    check_trees(*this);
    for (const Node& node : nodes) {
      features = larger(features, node.test == Test::leaf ? 0 : node.feature + 1);
    }
    for (const Vote& vote : votes) {
      gives_probability = gives_probability && vote.weight >= 0;
    }
  }

  [[nodiscard]] bool adds() const {
    return aggregate == Aggregate::sum || aggregate == Aggregate::average;
  }

  /// What a target has before its first vote.
  [[nodiscard]] double no_votes() const { return adds() ? 0 : NAN; }
};

struct ForestLayout;

}  // namespace detail

/// make_forest() gives one. Copies share the trees, which never change.
struct Forest {
  std::shared_ptr<const detail::CheckedTrees> trees;
  std::shared_ptr<const detail::ForestLayout> layout;
};

struct TreeAttributes {
  Forest forest;
  DType type = DType::none;  ///< Of the scores. By default it is x's, or f32 if x has integers.
};

namespace detail {

WEFT_INLINE double with_vote(Trees::Aggregate aggregate, double so_far, double weight) {
  if (aggregate == Trees::Aggregate::smallest) {
    return so_far <= weight ? so_far : weight;
  }
  if (aggregate == Trees::Aggregate::largest) {
    return so_far >= weight ? so_far : weight;
  }
  return so_far + weight;
}

/// Turns a row's aggregated votes into its results. `sums` has room for all its scores.
inline void write_row(const Problem& call, Index row, double* sums) {
  const CheckedTrees& trees = *call.attributes<TreeAttributes>().forest.trees;
  const Operand& y = call.outputs.back();
  const DType type = y.desc.dtype();
  // Scores that are equal in the result are a tie, which the first class wins.
  const auto rounded = [&](double score) {
    return type == DType::f64 ? score : static_cast<float>(score);
  };
  for (Index i = 0; i < trees.targets; ++i) {
    if (trees.aggregate == Trees::Aggregate::average) {
      sums[i] /= static_cast<double>(larger(1, std::ssize(trees.roots)));
    } else if (trees.aggregate != Trees::Aggregate::sum && std::isnan(sums[i])) {
      sums[i] = 0;
    }
    sums[i] += trees.base.empty() ? 0 : trees.base[i];
  }
  if (trees.scores > trees.targets) {
    sums[1] = rounded(sums[0]);
    sums[0] = (trees.gives_probability ? 1 : 0) - sums[1];
  }
  Index best = 0;
  for (Index i = 1; i < trees.scores; ++i) {
    best = rounded(sums[i]) > rounded(sums[best]) ? i : best;
  }
  if (call.outputs.size() == 2) {
    static_cast<Index*>(call.outputs[0].data)[row * call.output(0).stride(0)] = trees.labels[best];
  }
  if (trees.transform != Trees::Transform::none) {
    transform_scores(trees.transform, {sums, sums + trees.scores}, sums[best]);
  }
  for (Index i = 0; y.desc.present() && i < trees.scores; ++i) {
    set_value_at(type, y.data, last_two_axes(y.desc).offset(row, i), sums[i]);
  }
}

inline DType score_type(const void* attributes, const DType* x) {
  const DType stated = static_cast<const TreeAttributes*>(attributes)->type;
  return stated != DType::none ? stated : is_floating(*x) ? *x : DType::f32;
}

inline TensorDesc infer_scores(const char* op, const Problem& problem) {
  const auto& [forest, type] = problem.attributes<TreeAttributes>();
  const TensorDesc& x = problem.input(0);
  if (forest.trees == nullptr) {
    fail({op, ": the forest does not come from make_forest"});
  }
  if (x.rank() < 1 || x.rank() > 2 || x.size(-1) < forest.trees->features) {
    fail({op, ": x is ", x, ", but the trees need rows of ", forest.trees->features, " features"});
  }
  if (type != DType::none && !is_floating(type)) {
    fail({op, ": scores cannot be ", type});
  }
  const DType features = x.dtype();
  return {score_type(problem.attribute_data, &features), {x.size(-2), forest.trees->scores}};
}

inline TensorDesc infer_tree_classifier(const Problem& problem, int output) {
  const TensorDesc scores = infer_scores("tree_classifier", problem);
  if (problem.attributes<TreeAttributes>().forest.trees->labels.empty()) {
    fail({"tree_classifier: the trees have no labels"});
  }
  return output == 0 ? TensorDesc{DType::i64, {scores.size(0)}} : scores;
}

/// No row visits more than every node, vote and set member, once for each tree.
WEFT_COLD inline double forest_cost(const Problem& problem) {
  const CheckedTrees& trees = *problem.attributes<TreeAttributes>().forest.trees;
  const std::size_t entries = trees.nodes.size() + trees.votes.size() + trees.members.size();
  return static_cast<double>(trees.roots.size()) * static_cast<double>(entries) +
         static_cast<double>(trees.scores);
}

WEFT_UNIQUE inline constexpr Contract tree_ensemble_contract{
    .name = "tree_ensemble",
    .inputs = {{"x"}},
    .outputs = {{"scores"}},
    .attributes = &attribute_type<TreeAttributes>,
    .infer = [](const Problem& problem,
                int /*output*/) { return infer_scores("tree_ensemble", problem); },
    .cost = forest_cost,
    .types = {.inputs = {all_types}, .result = score_type},
};

WEFT_UNIQUE inline constexpr Contract tree_classifier_contract{
    .name = "tree_classifier",
    .inputs = {{"x"}},
    .outputs = {{"labels"}, {.name = "scores", .optional = true}},
    .attributes = &attribute_type<TreeAttributes>,
    .infer = infer_tree_classifier,
    .cost = forest_cost,
    .types = {.inputs = {all_types}, .outputs = {DType::i64}, .result = score_type},
};

}  // namespace detail
}  // namespace weft
