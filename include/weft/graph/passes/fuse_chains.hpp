// Joins element-wise nodes of one floating-point type into an expression, which is one pass over
// memory.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <weft/graph/rewriter.hpp>

namespace weft::detail {

/// An expression that is being built, and what it reads.
class Chain {
 public:
  explicit Chain(const Rewriter& rewriter) : rewriter_{rewriter} {}

  /// Whether a node can be part of one.
  [[nodiscard]] bool takes(const Node& node) const {
    const DType type = rewriter_.desc({node.outputs[0]}).dtype();
    return (node.is(evaluate_contract) || function_of(node)) && is_floating(type) &&
           std::ranges::all_of(node.inputs, [&](const NodeInput& input) {
             return !input.present() || rewriter_.desc(input).dtype() == type;
           });
  }

  /// Adds a node's steps, and gives its result. `known` has the inputs that earlier steps compute.
  /// An Error says that the expression has grown too long.
  Term add(Node& node, std::vector<Term> known = {}) {
    known.resize(node.inputs.size());
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (known[i].kind == Term::Kind::none && node.inputs[i].present()) {
        known[i] = term_for(node.inputs[i]);
      }
    }
    if (const std::optional<Function> function = function_of(node)) {
      Expression::Step step{*function};
      for (std::size_t i = 0; i < known.size(); ++i) {
        const std::optional<double>& number = node.attributes_as<FunctionAttributes>().numbers[i];
        step.operands[i] = known[i].kind == Term::Kind::none && number ? Term{*number} : known[i];
      }
      if (*function == Function::pow && number_in(node.inputs[1]) == 2) {
        step = {Function::mul, {step.operands[0], step.operands[0]}};  // It is many times faster.
      }
      return expression_.append(step);
    }
    const auto first = static_cast<int>(expression_.steps().size());
    Term result;
    for (Expression::Step step : node.attributes_as<Expression>().steps()) {
      for (Term& term : step.operands) {
        term = term.kind == Term::Kind::input    ? known[term.index]
               : term.kind == Term::Kind::result ? Term::result(first + term.index)
                                                 : term;
      }
      result = expression_.append(step);
    }
    return result;
  }

  [[nodiscard]] Node node() const {
    return rewriter_.make(evaluate_contract, expression_, inputs_);
  }

 private:
  Term term_for(const NodeInput& source) {
    if (const std::optional<double> number = number_in(source)) {
      return *number;
    }
    auto found = std::ranges::find_if(inputs_, [&](const NodeInput& input) {
      return input.value == source.value && input.constant == source.constant;
    });
    if (found == inputs_.end()) {
      found = inputs_.insert(found, source);
    }
    return Term::input(static_cast<int>(found - inputs_.begin()));
  }

  const Rewriter& rewriter_;
  Expression expression_;
  std::vector<NodeInput> inputs_;
};

/// A result that is broadcast afterwards stays apart, or it would be computed many times.
WEFT_COLD inline void fuse_chains(Rewriter& rewriter, Node& node) {
  Chain chain{rewriter};
  if (!chain.takes(node)) {
    return;
  }
  std::vector<Term> known(node.inputs.size());
  bool is_longer = false;
  try {
    for (std::size_t i = 0; i < known.size(); ++i) {
      Node* producer = rewriter.sole_producer(node.inputs[i]);
      if (producer != nullptr && chain.takes(*producer) &&
          rewriter.desc(node.inputs[i]).count() == rewriter.desc({node.outputs[0]}).count()) {
        known[i] = chain.add(*producer);
        is_longer = true;
      }
    }
    chain.add(node, known);
  } catch (const Error&) {
    return;
  }
  if (is_longer) {
    rewriter.replace(node, chain.node());
  }
}

}  // namespace weft::detail
