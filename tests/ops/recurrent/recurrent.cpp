// Recurrent layers: results known by hand, NaN, and refusals.
#include <cmath>
#include <cstdint>

#include <weft/ops/recurrent/family.hpp>
#include <weft/recurrent.hpp>

#include "kernels.hpp"

using weft::Context;

TEST_CASE("An RNN in both directions, with a sequence that ends early", "[ops]") {
  // h = x + 2 h, for the sequences 1 2 3 and 10 20.
  const weft::GateActivation identity{weft::GateFunction::affine};
  const weft::RecurrentAttributes both{.direction = weft::Direction::bidirectional,
                                       .batch_first = true,
                                       .activations = {{identity}, {identity}}};
  const Floats x({2, 3, 1}, {1, 2, 3, 10, 20, NAN});
  const weft::Tensor<std::int32_t> steps({2}, {3, 2});
  for_each_kernel(weft::recurrence_operator(), [&](const Context& context) {
    Floats y = filled({2, 3, 2, 1}, NAN);
    Floats last = filled({2, 2, 1}, NAN);
    const Floats w = filled({2, 1, 1}, 1);
    const Floats r = filled({2, 1, 1}, 2);
    weft::rnn(context, x, w, r, y, {.lengths = steps}, both);
    weft::rnn(context, x, w, r, {}, {.lengths = steps, .final_h = last}, both);
    CHECK(values(y) == Values{1, 17, 4, 8, 11, 3, 10, 50, 40, 20, 0, 0});
    CHECK(values(last) == Values{11, 17, 40, 50});
  });
}

TEST_CASE("Gates without weights are half open, and NaN stays in its sequence", "[ops]") {
  const Floats x({1, 2, 1}, {0, NAN});
  const Floats state = filled({1, 2, 1}, 4);
  for_each_kernel(weft::recurrence_operator(), [&](const Context& context) {
    Floats y({1, 1, 2, 1});
    Floats c({1, 2, 1});
    const Floats four_gates({1, 4, 1});
    weft::lstm(context, x, four_gates, four_gates, y, {.initial_c = state, .final_c = c});
    check_close(c, Floats({1, 2, 1}, {2, NAN}));
    check_close(y, Floats(y.shape(), {std::tanh(2.0F) / 2, NAN}), {.rtol = 1e-6});
    const Floats three_gates({1, 3, 1});
    weft::gru(context, x, three_gates, three_gates, y, {.initial_h = state}, {.clip = 1});
    check_close(y, Floats(y.shape(), {2, NAN}));
  });
}

TEST_CASE("Recurrent layers refuse weights and lengths that do not fit", "[ops]") {
  const Floats x({3, 1, 2});
  const Floats w({1, 8, 2});
  const weft::Tensor<std::int32_t> too_long({1}, {4});
  Floats y({3, 1, 1, 2});
  CHECK_REFUSED("gru: r is f32[1, 8, 2], but must be f32[1, 6, 2]", weft::gru(x, w, w, y));
  CHECK_REFUSED("lstm: w is f32[1, 8, 2], but needs three axes, the first of 2",
                weft::lstm(x, w, w, y, {}, {.direction = weft::Direction::bidirectional}));
  CHECK_REFUSED("lstm: bias is f32[1, 8]", weft::lstm(x, w, w, y, {.bias = Floats({1, 8})}));
  CHECK_REFUSED("lstm: clip is negative", weft::lstm(x, w, w, y, {}, {.clip = -1}));
  CHECK_REFUSED("rnn: only an LSTM has", weft::rnn(x, w, w, y, {.peepholes = Floats({1, 6})}));
  CHECK_REFUSED("lengths[0] is 4, but there are 3 steps",
                weft::lstm(x, w, w, y, {.lengths = too_long}));
}

TEST_CASE("Linear attention and a causal convolution carry their states on", "[ops]") {
  const Context context;
  const Floats x({1, 1, 3}, {1, 2, 3});
  Floats y({1, 1, 3});
  Floats state({1, 1, 2});
  weft::call(context, "causal_conv", {x, Floats({1, 1, 2}, {10, 1}), {}, Floats({1, 1, 2}, {8, 9})},
             {y, state}, weft::CausalConvAttributes{.dilation = 2});
  CHECK(values(y) == Values{81, 92, 13});
  CHECK(values(state) == Values{2, 3});

  // With q = k = v, the state sums their squares.
  const auto tokens = x.view().reshape({1, 3, 1});
  Floats last({1, 1, 1, 1});
  weft::call(context, "linear_attention", {tokens, tokens, tokens},
             {y.view().reshape({1, 3, 1}), last});
  CHECK(values(y) == Values{1, 10, 42});
  CHECK(values(last) == Values{14});
  CHECK_REFUSED("linear_attention: either the query heads or the value heads",
                weft::call(context, "linear_attention", {tokens, tokens, tokens}, {y},
                           weft::LinearAttentionAttributes{3, 2}));
}
