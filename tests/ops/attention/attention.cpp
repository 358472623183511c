// What attention promises beyond agreeing with its reference.
#include <cmath>
#include <numeric>

#include "kernels.hpp"

using weft::Context;

TEST_CASE("A hidden key has no effect, whatever it holds", "[ops]") {
  Random random{1};
  const Index queries = GENERATE(2, 40);
  const Floats q = random.tensor({1, 1, queries, 20});
  Floats k = random.tensor({1, 1, 200, 20});
  Floats v = random.tensor({1, 1, 200, 20});
  weft::Tensor<bool> mask{weft::Shape{200}};
  std::fill(mask.begin(), mask.end(), true);
  mask(7) = mask(150) = false;
  const weft::AttentionOptions options{.mask = mask, .causal = weft::Causal::to_last_key};
  Floats want{q.shape()};
  weft::attention(q, k, v, want, options);

  k(0, 0, 7, 3) = v(0, 0, 150, 19) = NAN;
  v(0, 0, 7, 0) = k(0, 0, 150, 1) = INFINITY;
  v(0, 0, 199, 5) = want(0, 0, queries - 1, 5) = INFINITY;  // Only the last query sees it.
  for_each_kernel(weft::attention_operator(), [&](const Context& context) {
    Floats y{q.shape()};
    weft::attention(context, q, k, v, y, options);
    check_close(y, want, {.atol = 1e-6});
  });
}

TEST_CASE("A query that sees no key gives zeros, and a causal mask lies as stated", "[ops]") {
  // With equal scores, a query averages the values that it sees, which are their keys' numbers.
  const Index queries = GENERATE(2, 40);
  constexpr Index keys = 64;
  const Floats q({1, 1, queries, 4});
  const Floats k({1, 1, keys, 4});
  Floats v({1, 1, keys, 1});
  std::iota(v.begin(), v.end(), 1.0F);
  weft::Tensor<bool> mask({queries, keys});
  std::fill(mask.begin() + keys, mask.end(), true);
  for (const auto causal : {weft::Causal::from_first_key, weft::Causal::to_last_key}) {
    Floats want({1, 1, queries, 1});
    for (Index query = 1; query < queries; ++query) {
      const Index seen = query + 1 + (causal == weft::Causal::to_last_key ? keys - queries : 0);
      want(0, 0, query, 0) = static_cast<float>(seen + 1) / 2;
    }
    for_each_kernel(weft::attention_operator(), [&](const Context& context) {
      Floats y = filled(want.shape(), NAN);
      weft::attention(context, q, k, v, y, {.mask = mask, .causal = causal});
      check_close(y, want, {.rtol = 1e-6});
    });
  }
}

TEST_CASE("One element of a mask counts, among zeros or among hidden keys", "[ops]") {
  // With equal scores, a query averages the values that it sees, which are their keys' numbers.
  const Index queries = GENERATE(3, 16);
  const Index key = GENERATE(0, 127, 148);
  const bool is_hidden = GENERATE(false, true);
  CAPTURE(queries, key, is_hidden);
  constexpr Index keys = 149;
  const Floats q({1, 1, queries, 4});
  const Floats k({1, 1, keys, 4});
  Floats v({1, 1, keys, 1});
  std::iota(v.begin(), v.end(), 1.0F);
  Floats mask = filled({queries, keys}, is_hidden ? -0.0F : -INFINITY);
  mask(queries - 1, key) = is_hidden ? -INFINITY : 0;

  const float total = keys * (keys + 1) / 2.0F;
  const float value = v(0, 0, key, 0);
  Floats want = filled({1, 1, queries, 1}, is_hidden ? total / keys : 0);
  want(0, 0, queries - 1, 0) = is_hidden ? (total - value) / (keys - 1) : value;
  for_each_kernel(weft::attention_operator(), [&](const Context& context) {
    Floats y = filled(want.shape(), NAN);
    weft::attention(context, q, k, v, y, {.mask = mask});
    check_close(y, want, {.rtol = 1e-6});
  });
}

TEST_CASE("Decoding from a slice of a cache gives the rows of causal attention", "[ops]") {
  Random random{2};
  const Floats q = random.tensor({1, 6, 150, 24});
  const Floats k = random.tensor({1, 2, 150, 24});
  const Floats v = random.tensor({1, 2, 150, 24});
  Floats want{q.shape()};
  weft::attention(q, k, v, want, {.causal = weft::Causal::from_first_key});

  Floats y{q.shape()};
  for (Index end = 1; end <= 150; ++end) {
    weft::attention(q.view().slice(2, end - 1, end), k.view().slice(2, 0, end),
                    v.view().slice(2, 0, end), y.view().slice(2, end - 1, end));
  }
  check_close(y, want, {.atol = 1e-6});
}

TEST_CASE("Attention and rotary embedding name what is wrong", "[ops]") {
  const Floats q{{1, 6, 2, 8}};
  const Floats kv{{1, 2, 5, 8}};
  const Floats odd{{1, 4, 5, 8}};
  const Floats joined{{1, 2, 48}};
  const Floats table{{3, 4}};
  const weft::Tensor<Index> six{{1}, {6}};
  Floats y{q.shape()};
  CHECK_REFUSED("k's heads does not divide q's", weft::attention(q, odd, odd, y));
  CHECK_REFUSED("k and v differ in heads or tokens", weft::attention(q, kv, odd, y));
  CHECK_REFUSED("heads must divide its last axis", weft::attention(joined, kv, kv, y));
  CHECK_REFUSED("does not broadcast", weft::attention(q, kv, kv, y, {.mask = table}));
  CHECK_REFUSED("a key length", weft::attention(q, kv, kv, y, {.key_lengths = six}));
  CHECK_REFUSED("in pairs", weft::rotary_embedding(q, table, table, y, {.rotated = 3}));
  CHECK_REFUSED("a position is outside the tables",
                weft::rotary_embedding(q, table, table, y, {.positions = six}));
}
