// In Precision::reproducible, a row's bits depend on nothing around it.
#include <cfenv>

#include <weft/weft.hpp>

#include "kernels.hpp"
#include "known_hashes.hpp"

namespace {

constexpr weft::ContextOptions reproducibly{.precision = weft::Precision::reproducible};

/// With more elements along an axis, which are all `padding`.
Floats padded(const Floats& x, int axis, Index more, float padding) {
  weft::Shape shape = x.shape();
  shape[axis] += more;
  Floats longer = filled(shape, padding);
  weft::copy(x, longer.view().slice(axis, 0, x.shape()[axis]));
  return longer;
}

}  // namespace

TEST_CASE("A product's row is the same alone, in a batch, and before padding", "[backends]") {
  const weft::Context context{reproducibly};
  Random random{1};
  for (const Index depth : {40, 500, 700, 1300}) {
    const Floats a = random.tensor({30, depth});
    const Floats b = random.tensor({depth, 70});
    const Floats bias = random.tensor({70});
    Floats whole({30, 70});
    weft::matmul(context, a, b, whole, {.bias = bias});
    for (const Index rows : {1, 2, 5}) {
      CAPTURE(depth, rows);
      Floats some({rows, 70});
      weft::matmul(context, a.view().slice(0, 11, 11 + rows), b, some, {.bias = bias});
      CHECK(same_bits(some, whole.view().slice(0, 11, 11 + rows)));
    }
    Floats in_steps({30, 70});
    weft::matmul(context, padded(a, 1, 333, 0), padded(b, 0, 333, 5), in_steps);
    weft::add(context, in_steps, bias, in_steps);
    CHECK(same_bits(in_steps, whole));
  }
}

TEST_CASE("Masked padding changes no softmax and no sum", "[backends]") {
  const weft::Context context{reproducibly};
  for (const Index length : {3, 21, 1000, 2100}) {
    const Floats x = Random{2}.tensor({5, length});
    Floats weights{x.desc()};
    Floats sums({5});
    weft::softmax(context, x, weights);
    weft::reduce_sum(context, x, sums, {.axes = {1}});
    for (const Index more : {1, 47, 3000}) {
      CAPTURE(length, more);
      Floats longer = padded(x, 1, more, -10'000);
      weft::softmax(context, longer, longer);
      CHECK(same_bits(longer.view().slice(1, 0, length), weights));
      Floats longer_sums({5});
      weft::reduce_sum(context, padded(x, 1, more, 0), longer_sums, {.axes = {1}});
      CHECK(same_bits(longer_sums, sums));
    }
  }
}

TEST_CASE("Attention is the same whole, in chunks, from a past, and before padding", "[backends]") {
  const weft::Context context{{.threads = 2, .precision = weft::Precision::reproducible}};
  constexpr Index tokens = 650;
  Random random{3};
  const Floats q = random.tensor({1, 2, tokens, 16});
  const Floats k = random.tensor({1, 1, tokens, 16});
  const Floats v = random.tensor({1, 1, tokens, 16});
  const Index window = GENERATE(-1, 201);
  Floats whole{q.desc()};
  weft::attention(context, q, k, v, whole,
                  {.causal = weft::Causal::to_last_key, .window_before = window});

  for (const Index first : {0, 126, 300, 600}) {
    for (const Index count : {1, 3, 40}) {
      CAPTURE(window, first, count);
      const Index end = first + count;
      const auto chunk = [&](const Floats& x) { return x.view().slice(2, first, end); };
      const auto before = [](const Floats& x, Index key) { return x.view().slice(2, 0, key); };
      Floats y({1, 2, count, 16});
      weft::attention(context, chunk(q), before(k, end), before(v, end), y,
                      {.causal = weft::Causal::to_last_key, .window_before = window});
      CHECK(same_bits(y, chunk(whole)));

      weft::call(context, "attention",
                 {chunk(q), chunk(k), chunk(v), {}, before(k, first), before(v, first)}, {y},
                 weft::AttentionAttributes{.causal = weft::Causal::from_first_key,
                                           .window_before = window});
      CHECK(same_bits(y, chunk(whole)));

      const weft::Tensor<Index> length({1}, {end});
      weft::attention(
          context, chunk(q), k, v, y,
          {.key_lengths = length, .causal = weft::Causal::to_last_key, .window_before = window});
      CHECK(same_bits(y, chunk(whole)));
    }
  }
}

TEST_CASE("In reproducible, the rounding mode has no effect, and is left as found", "[backends]") {
  const weft::Context context{{.threads = 2, .precision = weft::Precision::reproducible}};
  Floats x = Random{4}.tensor({64, 2000});
  x(0, 0) = -INFINITY;
  Floats nearest{x.desc()};
  Floats upward{x.desc()};
  weft::softmax(context, x, nearest);
  std::fesetround(FE_UPWARD);
  weft::softmax(context, x, upward);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(mode == FE_UPWARD);
  CHECK(same_bits(upward, nearest));
  CHECK(upward(0, 0) == 0);
}

TEST_CASE("A kernel that does not promise its bits declines reproducible, and says so",
          "[registry]") {
  const weft::Operator op = weft::softmax_operator();
  weft::Kernel own = op.kernels.back();
  own.name = "own";
  own.backend = "user";
  Floats x({3});
  const auto run_forced = [&] {
    weft::Context context{reproducibly};
    context.registry().add(op, own);
    context.registry().force(op, "own");
    weft::softmax(context, x, x);
  };
  CHECK_REFUSED("own: its order of arithmetic is not the reproducible one", run_forced());
  own.unless_reproducible = weft::always_reproducible;
  CHECK_NOTHROW(run_forced());

  STATIC_REQUIRE(!allows(weft::Precision::reproducible, weft::Precision::standard));
  STATIC_REQUIRE(allows(weft::Precision::reproducible, weft::Precision::strict));
}
