// tf_idf_vectorizer: for each row of integer tokens, a weighted count of each n-gram of a pool. An
// n-gram's tokens are evenly spaced, with up to `skips` others between each two.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/matrix.hpp>
#include <weft/ops/ml/categories.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

/// The pool is a trie, whose root is node 0.
struct NgramAttributes {
  struct Node {
    Index column = -1;  ///< Of the n-gram that ends here, if one does.
    double weight = 1;
  };

  std::map<std::pair<Index, Index>, Index> children = {};  ///< By parent and token.
  std::vector<Node> nodes = std::vector<Node>(1);
  Index width = 0;
  Index longest = 1;
  Index skips = 0;
  bool counts_once = false;

  WEFT_COLD void insert(std::span<const Index> ngram, const Node& last) {
    Index node = 0;
    for (const Index token : ngram) {
      node = children.try_emplace({node, token}, std::ssize(children) + 1).first->second;
    }
    nodes.resize(children.size() + 1);
    nodes[node] = last;
  }
};

inline TensorDesc infer_tf_idf(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  if ((only(x.dtype()) & index_types) == 0 || x.rank() > 2) {
    fail({"tf_idf_vectorizer: x must be a row or rows of i32 or i64, but is ", x});
  }
  const Index width = problem.attributes<NgramAttributes>().width;
  return {DType::f32, x.rank() == 2 ? Shape{x.size(0), width} : Shape{width}};
}

/// For each row: from each token, at each spacing, down the trie.
WEFT_COLD inline double tf_idf_cost(const Problem& problem) {
  const auto& pool = problem.attributes<NgramAttributes>();
  const Index tokens = problem.input(0).size(-1);
  return 1 + static_cast<double>(tokens) * static_cast<double>(smaller(pool.skips, tokens) + 1) *
                 static_cast<double>(smaller(pool.longest, tokens));
}

/// What each n-gram of the pool adds to, and how much.
WEFT_COLD inline std::vector<NgramAttributes::Node> read_ngram_ends(const NodeReader& node,
                                                                    bool is_weighted) {
  const std::vector<Index> columns = node.integers("ngram_indexes");
  const std::vector<double> weights = is_weighted && !node.numbers("weights").empty()
                                          ? read_list(node, "weights", std::ssize(columns))
                                          : std::vector<double>(columns.size(), 1);
  std::vector<NgramAttributes::Node> ends;
  for (const Index column : columns) {
    if (column < 0 || column >= largest_size) {
      fail({"ngram_indexes has ", column, ", which is no column"});
    }
    ends.push_back({column, weights[ends.size()]});
  }
  return ends;
}

/// The pool has the unigrams, then the bigrams, and so on; ngram_counts has where each kind starts.
WEFT_COLD inline Attributes read_tf_idf(const NodeReader& node) {
  enum class Mode : std::uint8_t { tf, idf, tf_idf };
  refuse_strings(node, "pool_strings");
  const auto mode = read_choice<Mode>(node, "mode", "", {"TF", "IDF", "TFIDF"});
  const Index shortest = node.integer("min_gram_length", 0);
  NgramAttributes pool{.longest = node.integer("max_gram_length", 0),
                       .skips = node.integer("max_skip_count", 0),
                       .counts_once = mode == Mode::idf};
  if (shortest < 1 || pool.longest < shortest || pool.skips < 0) {
    fail({"min_gram_length, max_gram_length and max_skip_count cannot be ", shortest, ", ",
          pool.longest, " and ", pool.skips});
  }
  const std::vector<NgramAttributes::Node> ends = read_ngram_ends(node, mode != Mode::tf);
  for (const NgramAttributes::Node& end : ends) {
    pool.width = larger(pool.width, end.column + 1);
  }
  const std::vector<Index> tokens = node.integers("pool_int64s");
  std::vector<Index> bounds = node.integers("ngram_counts");
  bounds.push_back(std::ssize(tokens));
  auto next = ends.begin();
  for (Index n = 1; n < std::ssize(bounds); ++n) {
    const Index begin = bounds[n - 1];
    const Index end = bounds[n];
    if (begin < 0 || end < begin || end > std::ssize(tokens) || (end - begin) % n != 0 ||
        (end - begin) / n > ends.end() - next) {
      fail({"ngram_counts puts the ", n, "-grams from ", begin, " to ", end,
            ", which does not suit ", tokens.size(), " tokens and ", ends.size(), " indexes"});
    }
    for (auto first = tokens.begin() + begin; first != tokens.begin() + end; first += n, ++next) {
      if (shortest <= n && n <= pool.longest) {
        pool.insert({first, first + n}, *next);
      }
    }
  }
  return pool;
}

WEFT_UNIQUE inline constexpr Contract tf_idf_contract{
    .name = "tf_idf_vectorizer",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<NgramAttributes>,
    .infer = infer_tf_idf,
    .node = {"TfIdfVectorizer",
             "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "
             "pool_int64s pool_strings weights",
             read_tf_idf},
    .cost = tf_idf_cost,
    .types = {.inputs = {index_types}, .outputs = {DType::f32}},
};

namespace reference {

inline RunStatus run_tf_idf(const Call& call) noexcept {
  const auto& pool = call.attributes<NgramAttributes>();
  const Matrix x = last_two_axes(call.input(0));
  const Matrix y = last_two_axes(call.output(0));
  auto* sums = call.output_data<float>(0);
  const auto count_from = [&](Index row, Index first, Index spacing) {
    for (Index node = 0, at = first; at < x.columns; at += spacing) {
      const Index token = integer_at(call.input(0).dtype(), call.inputs[0].data, x.offset(row, at));
      const auto child = pool.children.find({node, token});
      if (child == pool.children.end()) {
        return;
      }
      node = child->second;
      // A unigram has no spacing, and is counted at only one.
      if (const auto [column, weight] = pool.nodes[node];
          column >= 0 && (at > first || spacing == 1)) {
        float& sum = sums[y.offset(row, column)];
        sum = static_cast<float>((pool.counts_once ? 0 : sum) + weight);
      }
    }
  };
  for (Index row = 0; y.columns > 0 && row < y.rows; ++row) {
    for (Index column = 0; column < y.columns; ++column) {
      sums[y.offset(row, column)] = 0;
    }
    for (Index skips = 0; skips <= smaller(pool.skips, x.columns); ++skips) {
      for (Index first = 0; first < x.columns; ++first) {
        count_from(row, first, skips + 1);
      }
    }
  }
  return {};
}

inline constexpr Kernel tf_idf{
    .name = "tf_idf_vectorizer.any.reference", .backend = "reference", .run = run_tf_idf};

}  // namespace reference
}  // namespace weft::detail
