// Reads the tables of ONNX's tree ensembles. TreeEnsemble refers to branches and leaves by their
// places; the older regressor and classifier give each node a tree's number and one of its own.
#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/ops/forest/tree_ensemble.hpp>
#include <weft/registry/node_reader.hpp>

namespace weft::detail {

inline constexpr const char* tree_ensemble_attributes =
    "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
    "nodes_falsenodeids nodes_featureids nodes_missing_value_tracks_true nodes_modes nodes_splits "
    "nodes_trueleafs nodes_truenodeids post_transform tree_roots";
inline constexpr const char* tree_regressor_attributes =
    "aggregate_function base_values n_targets nodes_falsenodeids nodes_featureids "
    "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids "
    "nodes_values post_transform target_ids target_nodeids target_treeids target_weights";
inline constexpr const char* tree_classifier_attributes =
    "base_values class_ids class_nodeids class_treeids class_weights classlabels_int64s "
    "nodes_falsenodeids nodes_featureids nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
    "nodes_treeids nodes_truenodeids nodes_values post_transform";

/// The hit rates are only hints. ONNX has no `output_dtype`: loading sets it for scores in f64.
inline constexpr const char* onnx_tree_attributes =
    "base_values_as_tensor class_weights_as_tensor nodes_hitrates nodes_hitrates_as_tensor "
    "nodes_values_as_tensor output_dtype target_weights_as_tensor";

/// ONNX's lists hold FP32, so a list of doubles is a tensor under another name.
inline std::vector<double> read_tree_numbers(const NodeReader& reader, std::string_view name) {
  const std::string as_tensor = join({name, "_as_tensor"});
  return reader.numbers(reader.has(as_tensor) ? as_tensor : name);
}

/// Lists whose names have one prefix, and which are all as long as the first that is read.
class Columns {
 public:
  Columns(const NodeReader& reader, std::string_view prefix) : reader_{reader}, prefix_{prefix} {}

  std::vector<Index> integers(std::string_view name) {
    return checked(name, reader_.integers(full(name)));
  }
  std::vector<double> numbers(std::string_view name) {
    return checked(name, read_tree_numbers(reader_, full(name)));
  }

  /// All 0 if it is missing.
  std::vector<Index> flags(std::string_view name) {
    return reader_.integers(full(name)).empty() ? std::vector<Index>(size_) : integers(name);
  }

  /// As names, or as numbers, which can go in the payload.
  std::vector<Trees::Test> modes(Trees::Test last) {
    const std::string name = full("modes");
    std::vector<Trees::Test> tests;
    if (reader_.has_texts(name)) {
      for (const std::string& text : reader_.texts(name)) {
        tests.push_back(chosen<Trees::Test>(name, text,
                                            {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT",
                                             "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"}));
      }
    } else {
      for (const Index number : reader_.integers(name)) {
        tests.push_back(numbered(name, number, last));
      }
    }
    return checked("modes", std::move(tests));
  }

 private:
  [[nodiscard]] std::string full(std::string_view name) const { return join({prefix_, "_", name}); }

  template <class T>
  std::vector<T> checked(std::string_view name, std::vector<T> list) {
    if (first_.empty()) {
      first_ = full(name);
      size_ = list.size();
    } else if (list.size() != size_) {
      fail({full(name), " has ", list.size(), " values, but ", first_, " has ", size_});
    }
    return list;
  }

  const NodeReader& reader_;
  std::string_view prefix_;
  std::string first_;
  std::size_t size_ = 0;
};

/// What both forms have of each node. Its children are as the table has them.
inline std::vector<Trees::Node> read_tree_nodes(Columns& columns, std::string_view thresholds,
                                                Trees::Test last) {
  const auto tests = columns.modes(last);
  const auto features = columns.integers("featureids");
  const auto values = columns.numbers(thresholds);
  const auto if_true = columns.integers("truenodeids");
  const auto if_false = columns.integers("falsenodeids");
  const auto missing = columns.flags("missing_value_tracks_true");
  std::vector<Trees::Node> nodes;
  nodes.reserve(tests.size());
  for (std::size_t i = 0; i < tests.size(); ++i) {
    nodes.push_back({tests[i], features[i], values[i], if_true[i], if_false[i], missing[i] != 0});
  }
  return nodes;
}

inline Trees read_tree_ensemble(const NodeReader& reader) {
  Columns branches{reader, "nodes"};
  Columns leaves{reader, "leaf"};
  Trees trees{.nodes = read_tree_nodes(branches, "splits", Trees::Test::member),
              .roots = reader.integers("tree_roots"),
              .members = reader.numbers("membership_values"),
              .targets = reader.integer("n_targets", 1),
              .aggregate = numbered("aggregate_function", reader.integer("aggregate_function", 1),
                                    Trees::Aggregate::largest),
              .transform = numbered("post_transform", reader.integer("post_transform", 0),
                                    Trees::Transform::probit)};
  const auto true_is_leaf = branches.integers("trueleafs");
  const auto false_is_leaf = branches.integers("falseleafs");
  const auto targets = leaves.integers("targetids");
  const auto weights = leaves.numbers("weights");

  const Index branch_count = std::ssize(trees.nodes);
  auto set = trees.members.begin();
  for (Index i = 0; i < branch_count; ++i) {
    Trees::Node& node = trees.nodes[i];
    const auto place_of = [&](Index child, bool is_leaf) {
      check_in_range("node", i, is_leaf ? "leaf" : "child", child,
                     is_leaf ? std::ssize(weights) : branch_count);
      return child + (is_leaf ? branch_count : 0);
    };
    node.if_true = place_of(node.if_true, true_is_leaf[i] != 0);
    node.if_false = place_of(node.if_false, false_is_leaf[i] != 0);
    if (node.test == Trees::Test::member) {
      if (set == trees.members.end()) {
        fail({"membership_values has no set for node ", i});
      }
      const auto end =
          std::find_if(set, trees.members.end(), [](double x) { return std::isnan(x); });
      node.first = set - trees.members.begin();
      node.count = end - set;
      set = end + (end == trees.members.end() ? 0 : 1);
    }
  }
  for (Index i = 0; i < std::ssize(trees.roots); ++i) {
    check_in_range("tree", i, "root", trees.roots[i], branch_count);
  }
  for (Index i = 0; i < std::ssize(weights); ++i) {
    trees.nodes.push_back({.first = i, .count = 1});
    trees.votes.push_back({targets[i], weights[i]});
  }
  return trees;
}

/// Finds a node's place by its two numbers.
class NodePlaces {
 public:
  NodePlaces(const std::vector<Index>& trees, const std::vector<Index>& nodes) {
    for (Index i = 0; i < std::ssize(trees); ++i) {
      sorted_.push_back({{trees[i], nodes[i]}, i});
    }
    std::ranges::sort(sorted_);
    if (const auto twice = std::ranges::adjacent_find(sorted_, {}, &Entry::first);
        twice != sorted_.end()) {
      fail({"tree ", twice->first.first, " has two nodes numbered ", twice->first.second});
    }
  }

  [[nodiscard]] Index find(Index tree, Index node) const {
    const std::pair numbers{tree, node};
    const auto found = std::ranges::lower_bound(sorted_, numbers, {}, &Entry::first);
    if (found == sorted_.end() || found->first != numbers) {
      fail({"tree ", tree, " has no node ", node});
    }
    return found->second;
  }

 private:
  using Entry = std::pair<std::pair<Index, Index>, Index>;
  std::vector<Entry> sorted_;
};

/// Gives each leaf its run of votes. Those for a branch never count.
inline void read_votes(Columns columns, const NodePlaces& places, Trees& trees) {
  const auto tree_numbers = columns.integers("treeids");
  std::vector<Index> owners = columns.integers("nodeids");
  const auto targets = columns.integers("ids");
  const auto weights = columns.numbers("weights");
  for (std::size_t i = 0; i < owners.size(); ++i) {
    owners[i] = places.find(tree_numbers[i], owners[i]);
    ++trees.nodes[owners[i]].count;
  }
  Index total = 0;
  for (Trees::Node& node : trees.nodes) {
    node.first = total;
    total += std::exchange(node.count, 0);
  }
  trees.votes.resize(owners.size());
  for (std::size_t i = 0; i < owners.size(); ++i) {
    Trees::Node& owner = trees.nodes[owners[i]];
    trees.votes[owner.first + owner.count++] = {targets[i], weights[i]};
  }
}

/// A tree's root is its first node that has no parent.
inline Trees read_numbered_trees(const NodeReader& reader, std::string_view votes) {
  Columns columns{reader, "nodes"};
  Trees trees{.nodes = read_tree_nodes(columns, "values", Trees::Test::leaf),
              .base = read_tree_numbers(reader, "base_values"),
              .transform = read_post_transform(reader)};
  const auto tree_numbers = columns.integers("treeids");
  const NodePlaces places{tree_numbers, columns.integers("nodeids")};
  std::vector<bool> has_parent(trees.nodes.size());
  for (std::size_t i = 0; i < trees.nodes.size(); ++i) {
    Trees::Node& node = trees.nodes[i];
    if (node.test == Trees::Test::member) {
      fail({"only TreeEnsemble has BRANCH_MEMBER"});
    }
    if (node.test != Trees::Test::leaf) {
      node.if_true = places.find(tree_numbers[i], node.if_true);
      node.if_false = places.find(tree_numbers[i], node.if_false);
      has_parent[node.if_true] = has_parent[node.if_false] = true;
    }
  }
  std::set<Index> rooted;
  for (Index i = 0; i < std::ssize(trees.nodes); ++i) {
    if (!has_parent[i] && rooted.insert(tree_numbers[i]).second) {
      trees.roots.push_back(i);
    }
  }
  read_votes({reader, votes}, places, trees);
  return trees;
}

inline Trees read_tree_regressor(const NodeReader& reader) {
  Trees trees = read_numbered_trees(reader, "target");
  trees.targets = reader.integer("n_targets", 1);
  trees.aggregate = read_choice<Trees::Aggregate>(reader, "aggregate_function", "SUM",
                                                  {"AVERAGE", "SUM", "MIN", "MAX"});
  return trees;
}

/// With two classes, converters give all votes to one of them, and mean the second class's score.
inline Trees read_tree_classifier(const NodeReader& reader) {
  Trees trees = read_numbered_trees(reader, "class");
  trees.labels = reader.integers("classlabels_int64s");
  trees.targets = std::ssize(trees.labels);
  if (trees.labels.empty()) {
    fail({"classlabels_int64s is missing"});
  }
  for (const Index voted : {0, 1}) {
    if (trees.targets == 2 &&
        std::ranges::count(trees.votes, voted, &Trees::Vote::target) == std::ssize(trees.votes)) {
      trees.targets = 1;
      trees.base = trees.base.size() == 2 ? std::vector{trees.base[voted]} : trees.base;
      std::ranges::for_each(trees.votes, [](Trees::Vote& vote) { vote.target = 0; });
    }
  }
  return trees;
}

}  // namespace weft::detail
