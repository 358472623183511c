// Chooses a token from a language model's logits.
//
// The logits are divided by the temperature. Then the `top_k` likeliest tokens are kept; then the
// fewest of those that have `top_p` of their probability; and one of these is drawn.
//
// Holtzman et al., "The Curious Case of Neural Text Degeneration", 2020.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/maths/portable_exp.hpp>

namespace weft {

struct SamplingOptions {
  double temperature = 0;  ///< 0 is greedy: the likeliest token, and the first of equals.
  Index top_k = 0;         ///< 0 keeps all.
  double top_p = 1;
  std::uint64_t seed = 0;
};

class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options = {}) : options_{options}, random_{options.seed} {
    if (!(options.temperature >= 0) || std::isinf(options.temperature) || options.top_k < 0 ||
        !(options.top_p > 0) || options.top_p > 1) {
      fail({"temperature and top_k cannot be negative, and top_p must be above 0 and at most 1"});
    }
  }

  /// A logit of -inf bans its token. It allocates only the first time.
  Index operator()(std::span<const float> logits) {
    const Index best = likeliest(logits);
    if (options_.temperature == 0) {
      return best;
    }
    const float highest = logits[static_cast<std::size_t>(best)];
    candidates_.resize(logits.size());
    for (std::size_t i = 0; i < logits.size(); ++i) {
      candidates_[i] = {logits[i], static_cast<Index>(i)};
    }
    std::span<Candidate> kept = candidates_;
    if (options_.top_k > 0 && options_.top_k < std::ssize(kept)) {
      std::ranges::partial_sort(kept, kept.begin() + options_.top_k, is_likelier);
      kept = kept.first(static_cast<std::size_t>(options_.top_k));
    }
    double total = 0;
    for (Candidate& candidate : kept) {
      total += candidate.score =
          detail::portable::exp((candidate.score - highest) / options_.temperature).value;
    }
    if (options_.top_p < 1) {
      kept = nucleus(kept, total);
    }
    return draw(kept, total);
  }

 private:
  struct Candidate {
    double score;  ///< Its logit, and later its weight.
    Index token;
  };

  static bool is_likelier(const Candidate& a, const Candidate& b) {
    return a.score != b.score ? a.score > b.score : a.token < b.token;
  }

  /// The first of the highest.
  static Index likeliest(std::span<const float> logits) {
    const float* best = nullptr;
    float highest = -INFINITY;
    for (const float& logit : logits) {
      if (!(logit <= highest)) [[unlikely]] {
        if (!std::isfinite(logit)) {
          fail({"no token can be chosen: the logits have NaN or infinity"});
        }
        highest = logit;
        best = &logit;
      }
    }
    if (best == nullptr) {
      fail({"no token can be chosen: none has a finite logit"});
    }
    return best - logits.data();
  }

  /// Takes the likeliest off a heap until they have enough of `total`, and sets that to theirs.
  std::span<Candidate> nucleus(std::span<Candidate> all, double& total) const {
    const auto is_rarer = [](const Candidate& a, const Candidate& b) { return is_likelier(b, a); };
    const double wanted = options_.top_p * total;
    std::ranges::make_heap(all, is_rarer);
    std::size_t left = all.size();
    for (total = 0; total < wanted && left > 0; total += all[--left].score) {
      std::ranges::pop_heap(all.first(left), is_rarer);
    }
    return all.subspan(left);
  }

  /// The standard fixes this engine's numbers, but not those of its distributions.
  Index draw(std::span<const Candidate> kept, double total) {
    double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
    Index token = 0;
    for (std::size_t i = 0; i < kept.size() && rest >= 0; rest -= kept[i++].score) {
      token = kept[i].score > 0 ? kept[i].token : token;
    }
    return token;
  }

  SamplingOptions options_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace weft
