// Finds GELU, swish and Mish in the forms that exporters write:
//
//   x (1 + erf(x / sqrt 2)) / 2
//   x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
//   x sigmoid(x)
//   x tanh(softplus(x))
//
// At -inf each of these is -inf times 0, which is NaN. The fused function is given that as its
// limit.
#pragma once

#include <cmath>
#include <numbers>
#include <optional>

#include <weft/graph/patterns.hpp>

namespace weft::detail {

WEFT_COLD inline bool is_cubic_of_gelu(const Rewriter& rewriter, const NodeInput& source,
                                       ValueId x) {
  const Product scaled{rewriter, source};
  const Node* sum =
      scaled.factors.size() == 1
          ? rewriter.sole_producer({scaled.factors[0]}, function_contract<Function::add>)
          : nullptr;
  if (sum == nullptr ||
      !is_about(scaled.coefficient, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)) {
    return false;
  }
  const std::size_t which = sum->inputs[0].value == x ? 0 : 1;
  return sum->inputs[which].value == x &&
         Product{rewriter, sum->inputs[1 - which]}.is(0.044715, {x, x, x});
}

/// The function that is `coefficient` times x times `gate`, or null.
WEFT_COLD inline const Contract* gated_function(const Rewriter& rewriter, double coefficient,
                                                ValueId x, ValueId gate) {
  using enum Function;
  if (const Node* last = rewriter.sole_producer({gate}, function_contract<sigmoid>)) {
    return coefficient == 1 && last->inputs[0].value == x ? &function_contract<swish> : nullptr;
  }
  if (const Node* last = rewriter.sole_producer({gate}, function_contract<tanh>)) {
    const Node* first = rewriter.sole_producer(last->inputs[0], function_contract<softplus>);
    const bool is_mish = coefficient == 1 && first != nullptr && first->inputs[0].value == x;
    return is_mish ? &function_contract<mish> : nullptr;
  }
  const Shifted sum{rewriter, {gate}};
  const Node* curve = rewriter.sole_producer(sum.source);
  if (coefficient != 0.5 || sum.number != 1 || curve == nullptr) {
    return nullptr;
  }
  if (curve->is(function_contract<erf>) &&
      Product{rewriter, curve->inputs[0]}.is(1 / std::numbers::sqrt2, {x})) {
    return &function_contract<gelu>;
  }
  return curve->is(function_contract<tanh>) && is_cubic_of_gelu(rewriter, curve->inputs[0], x)
             ? &function_contract<gelu_tanh>
             : nullptr;
}

WEFT_COLD inline void recognise_activations(Rewriter& rewriter, Node& node) {
  if (!Product::multiplies(node)) {
    return;
  }
  const Product product{rewriter, node};
  for (std::size_t i = 0; product.factors.size() == 2 && i < 2; ++i) {
    const ValueId x = product.factors[i];
    if (const Contract* found =
            gated_function(rewriter, product.coefficient, x, product.factors[1 - i])) {
      FunctionAttributes attributes;
      attributes.numbers[parameter_count(found->inputs) - 1] = NAN;  // The limit comes last.
      rewriter.replace(node, rewriter.make(*found, attributes, {{x}}));
      return;
    }
  }
}

}  // namespace weft::detail
