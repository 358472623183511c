// TfIdfVectorizer on integers. count_ngrams counts, in each row of tokens, the n-grams of a pool.
// An n-gram's tokens are evenly spaced, with up to `skips` others between each two.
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

struct NgramAttributes {
  /// The pool as a trie. The root is node 0.
  std::map<std::pair<Index, Index>, Index> children = {};  ///< By parent and token.
  std::vector<Index> columns = {-1};  ///< For each node: where it is counted, or -1.
  Index width = 0;
  Index longest = 1;
  Index skips = 0;

  /// Gives its node.
  WEFT_COLD Index insert(std::span<const Index> ngram) {
    Index node = 0;
    for (const Index token : ngram) {
      node = children.try_emplace({node, token}, std::ssize(columns)).first->second;
      columns.resize(children.size() + 1, -1);
    }
    return node;
  }
};

inline TensorDesc infer_count_ngrams(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  if ((only(x.dtype()) & index_types) == 0 || x.rank() > 2) {
    fail({"count_ngrams: x must be a row or rows of i32 or i64, but is ", x});
  }
  const Index width = problem.attributes<NgramAttributes>().width;
  return {DType::f32, x.rank() == 2 ? Shape{x.size(0), width} : Shape{width}};
}

/// For each row: from each token, at each spacing, down the trie.
WEFT_COLD inline double ngram_cost(const Problem& problem) {
  const auto& pool = problem.attributes<NgramAttributes>();
  const Index tokens = problem.input(0).size(-1);
  return 1 + static_cast<double>(tokens) * static_cast<double>(smaller(pool.skips, tokens) + 1) *
                 static_cast<double>(smaller(pool.longest, tokens));
}

WEFT_UNIQUE inline constexpr Contract count_ngrams_contract{
    .name = "count_ngrams",
    .inputs = {{"x"}},
    .outputs = {{"counts"}},
    .attributes = &attribute_type<NgramAttributes>,
    .infer = infer_count_ngrams,
    .cost = ngram_cost,
    .types = {.inputs = {index_types}, .outputs = {DType::f32}},
};

enum class Weighting : std::uint8_t { counts, presence, weighted_counts };

struct TfIdfAttributes {
  NgramAttributes pool = {};
  Weighting weighting = Weighting::counts;
  std::vector<double> weights = {};  ///< For each column, or none.
};

/// The pool has the unigrams, then the bigrams, and so on; ngram_counts has where each kind starts.
WEFT_COLD inline NgramAttributes read_ngram_pool(const NodeReader& node) {
  const std::vector<Index> tokens = node.integers("pool_int64s");
  const std::vector<Index> columns = node.integers("ngram_indexes");
  std::vector<Index> bounds = node.integers("ngram_counts");
  bounds.push_back(std::ssize(tokens));
  const Index shortest = node.integer("min_gram_length", 0);
  NgramAttributes pool{.longest = node.integer("max_gram_length", 0),
                       .skips = node.integer("max_skip_count", 0)};
  if (shortest < 1 || pool.longest < shortest || pool.skips < 0) {
    fail({"min_gram_length, max_gram_length and max_skip_count cannot be ", shortest, ", ",
          pool.longest, " and ", pool.skips});
  }
  for (const Index column : columns) {
    if (column < 0 || column >= largest_size) {
      fail({"ngram_indexes has ", column, ", which is no column"});
    }
    pool.width = larger(pool.width, column + 1);
  }
  auto column = columns.begin();
  for (Index n = 1; n < std::ssize(bounds); ++n) {
    const Index begin = bounds[n - 1];
    const Index end = bounds[n];
    if (begin < 0 || end < begin || end > std::ssize(tokens) || (end - begin) % n != 0 ||
        (end - begin) / n > columns.end() - column) {
      fail({"ngram_counts puts the ", n, "-grams from ", begin, " to ", end,
            ", which does not suit ", tokens.size(), " tokens and ", columns.size(), " indexes"});
    }
    for (auto first = tokens.begin() + begin; first != tokens.begin() + end; first += n, ++column) {
      if (shortest <= n && n <= pool.longest) {
        const Index last = pool.insert({first, first + n});
        pool.columns[last] = *column;
      }
    }
  }
  return pool;
}

WEFT_COLD inline Attributes read_tfidf(const NodeReader& node) {
  refuse_strings(node, "pool_strings");
  TfIdfAttributes tfidf{read_ngram_pool(node),
                        read_choice<Weighting>(node, "mode", "", {"TF", "IDF", "TFIDF"})};
  if (tfidf.weighting != Weighting::counts && !node.numbers("weights").empty()) {
    tfidf.weights = read_list(node, "weights", tfidf.pool.width);
  }
  return tfidf;
}

WEFT_COLD inline std::vector<Value> compose_tfidf(Composer& graph, const Composite& node) {
  const auto& [pool, weighting, weights] = node.attributes<TfIdfAttributes>();
  Value y = graph.add("count_ngrams", node.inputs, pool);
  const FeatureComposer in{graph, y, DType::f32};
  if (weighting == Weighting::presence) {
    y = in.apply("minimum", y, 1);
  }
  return {weights.empty() ? y : graph.add("mul", {y, in.constant(weights)})};
}

WEFT_UNIQUE inline constexpr Contract tfidf_contract{
    .name = "tf_idf_vectorizer",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<TfIdfAttributes>,
    .node = {"TfIdfVectorizer",
             "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes "
             "pool_int64s pool_strings weights",
             read_tfidf},
    .compose = compose_tfidf,
};

namespace reference {

inline RunStatus run_count_ngrams(const Call& call) noexcept {
  const auto& pool = call.attributes<NgramAttributes>();
  const Matrix x = last_two_axes(call.input(0));
  const Matrix y = last_two_axes(call.output(0));
  auto* counts = call.output_data<float>(0);
  const auto count_from = [&](Index row, Index first, Index spacing) {
    for (Index node = 0, at = first; at < x.columns; at += spacing) {
      const Index token = integer_at(call.input(0).dtype(), call.inputs[0].data, x.offset(row, at));
      const auto child = pool.children.find({node, token});
      if (child == pool.children.end()) {
        return;
      }
      node = child->second;
      // A unigram has no spacing, and is counted once.
      if (pool.columns[node] >= 0 && (at > first || spacing == 1)) {
        counts[y.offset(row, pool.columns[node])] += 1;
      }
    }
  };
  for (Index row = 0; y.columns > 0 && row < y.rows; ++row) {
    for (Index column = 0; column < y.columns; ++column) {
      counts[y.offset(row, column)] = 0;
    }
    for (Index skips = 0; skips <= smaller(pool.skips, x.columns); ++skips) {
      for (Index first = 0; first < x.columns; ++first) {
        count_from(row, first, skips + 1);
      }
    }
  }
  return {};
}

inline constexpr Kernel count_ngrams{
    .name = "count_ngrams.any.reference", .backend = "reference", .run = run_count_ngrams};

}  // namespace reference
}  // namespace weft::detail
