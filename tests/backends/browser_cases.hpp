// A call of each main kernel in Precision::reproducible, with sizes that span several blocks of its
// sums. Every build of the tests runs these, and so does browser_cases.cpp in WebAssembly.
#pragma once

#include <weft/activation.hpp>
#include <weft/attention.hpp>
#include <weft/block_matmul.hpp>
#include <weft/conv.hpp>
#include <weft/group_norm.hpp>
#include <weft/layer_norm.hpp>
#include <weft/matmul.hpp>
#include <weft/pool.hpp>
#include <weft/reduce.hpp>
#include <weft/softmax.hpp>

#include "hash.hpp"
#include "random.hpp"

/// Calls `report(name, hash)` for each.
template <class Report>
void hash_browser_cases(const Report& report) {
  const weft::Context context{{.precision = weft::Precision::reproducible}};
  Random random{20};
  const auto check = [&](const char* name, Floats y, const auto& compute) {
    compute(y);
    report(name, Hash{y}.value);
  };

  const Floats x = random.tensor({7, 1120});
  const Floats w = random.tensor({1120, 37});
  const Floats bias = random.tensor({37});
  check("call/matmul", Floats({7, 37}), [&](Floats& y) {
    weft::matmul(context, x, w, y, {.bias = bias, .activation = weft::Gelu{}});
  });
  const Floats rows = random.tensor({37, 1120});
  const weft::QuantizedWeights blocks = weft::quantize_weights(rows, {.bits = 4});
  check("call/block_matmul", Floats({7, 37}),
        [&](Floats& y) { weft::block_matmul(context, x, blocks, y, {.bias = bias}); });

  Floats wide{x.desc()};
  weft::mul(context, x, 30, wide);
  check("call/softmax", x, [&](Floats& y) { weft::softmax(context, wide, y); });
  check("call/layer_norm", x, [&](Floats& y) { weft::layer_norm(context, wide, y); });
  check("call/reduce_mean", Floats({7, 1}),
        [&](Floats& y) { weft::reduce_mean(context, wide, y, {.axes = {1}}); });
  check("call/functions", x, [&](Floats& y) {
    weft::exp(context, wide, y);
    weft::sin(context, y, y);
    weft::pow(context, wide, 3, wide);
    weft::add(context, y, wide, y);
  });

  const Floats image = random.tensor({1, 96, 6, 9});
  const Floats filters = random.tensor({37, 96, 3, 3});
  const Floats depthwise = random.tensor({96, 1, 3, 3});
  check("call/conv", Floats({1, 37, 6, 9}), [&](Floats& y) {
    weft::conv(context, image, filters, y, {.bias = bias, .pads = {1, 1, 1, 1}});
  });
  check("call/depthwise", Floats({1, 96, 2, 4}), [&](Floats& y) {
    weft::conv(context, image, depthwise, y, {.strides = {2, 2}, .groups = 96});
  });
  check("call/group_norm", image, [&](Floats& y) { weft::group_norm(context, image, 4, y); });
  check("call/average_pool", Floats({1, 96, 1, 1}),
        [&](Floats& y) { weft::global_average_pool(context, image, y); });

  const Floats q = random.tensor({1, 4, 9, 24});
  const Floats k = random.tensor({1, 2, 300, 24});
  const Floats v = random.tensor({1, 2, 300, 24});
  check("call/attention", q, [&](Floats& y) {
    weft::attention(context, q, k, v, y, {.causal = weft::Causal::to_last_key});
  });
}
