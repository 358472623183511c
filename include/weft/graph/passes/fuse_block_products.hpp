// Makes fewer and larger products of a decoder's, whose weights are in blocks. Each product rounds
// its activations, and with several threads waits for them all.
//
//   act(x gate) * (x up)     one gated product                            fuse_gate()
//   x q,  x k,  x v          one product, and a split                     join_products()
//   rms_norm(x) w            the product normalises x while it rounds it  fuse_norm()
//
// The first two stack weights, so they run when a model is loaded.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>

namespace weft::detail {

/// With constant weights, and nothing fused into it but perhaps a bias.
WEFT_COLD inline bool is_plain_block_product(const Node& node) {
  if (!node.is(block_matmul_contract)) {
    return false;
  }
  const auto& attributes = node.attributes_as<BlockMatmulAttributes>();
  return node.inputs[0].value != absent_value && node.inputs[1].constant != nullptr &&
         node.inputs[1].constant->operand().desc.rank() == 2 && !node.inputs[3].present() &&
         !node.inputs[4].present() && attributes.activation.is_identity() && !attributes.is_gated;
}

/// Of two plain products: whether one could do the work of both.
WEFT_COLD inline bool can_stack(const Node& one, const Node& other) {
  const auto& a = one.attributes_as<BlockMatmulAttributes>();
  const auto& b = other.attributes_as<BlockMatmulAttributes>();
  const TensorDesc w = one.inputs[1].constant->operand().desc;
  const TensorDesc other_w = other.inputs[1].constant->operand().desc;
  return one.inputs[0].value == other.inputs[0].value && a.format == b.format &&
         a.depth == b.depth && a.activations == b.activations && w.dtype() == other_w.dtype() &&
         w.size(1) == other_w.size(1) && one.inputs[2].present() == other.inputs[2].present();
}

/// One of the nodes' constant inputs, one after another along the first axis.
WEFT_COLD inline NodeInput stacked(std::span<Node* const> nodes, std::size_t input) {
  const TensorDesc first = nodes[0]->inputs[input].constant->operand().desc;
  Shape shape = first.shape();
  shape[0] = 0;
  for (const Node* node : nodes) {
    shape[0] += node->inputs[input].constant->operand().desc.size(0);
  }
  const SharedConstant all = blank_constant({first.dtype(), shape});
  auto* next = static_cast<std::byte*>(all->operand().data);
  for (const Node* node : nodes) {
    const InputView part = node->inputs[input].constant->source();
    copy_elements(part, next);
    next += part.desc().bytes();
  }
  return {.constant = all};
}

struct Gate {
  Node* product;
  Activation activation;
};

/// If `source` is a function of a product's result, which nothing else reads.
WEFT_COLD inline std::optional<Gate> gate_of(const Rewriter& rewriter, const NodeInput& source) {
  Node* last = rewriter.sole_producer(source);
  if (last == nullptr || !function_of(*last)) {
    return {};
  }
  Node function = *last;
  int reads = 1;
  for (std::size_t i = 0; last->is(function_contract<Function::mul>) && i < 2; ++i) {
    const Node* sigmoid =
        rewriter.sole_producer(last->inputs[i], function_contract<Function::sigmoid>);
    if (sigmoid != nullptr && sigmoid->inputs[0].value == last->inputs[1 - i].value) {
      // As recognise_activations() has it, with NaN for its limit.
      function = rewriter.make(function_contract<Function::swish>,
                               FunctionAttributes{{{}, {}, NAN}}, {sigmoid->inputs[0]});
      reads = 2;
    }
  }
  Node* product = rewriter.producer(function.inputs[0]);
  if (product == nullptr || rewriter.readers_of(function.inputs[0]) != reads ||
      std::ranges::count_if(function.inputs, &NodeInput::present) != 1) {
    return {};
  }
  const std::optional<Function> which = function_of(function);
  const auto activation = which ? as_activation(function, *which) : std::nullopt;
  return activation && activation->has_function() ? std::optional{Gate{product, *activation}}
                                                  : std::nullopt;
}

WEFT_COLD inline void fuse_gate(Rewriter& rewriter, Node& node) {
  for (std::size_t i = 0; node.is(function_contract<Function::mul>) && i < 2; ++i) {
    Node* up = rewriter.sole_producer(node.inputs[i]);
    const std::optional<Gate> gate = gate_of(rewriter, node.inputs[1 - i]);
    if (up == nullptr || !gate || !is_plain_block_product(*up) ||
        !is_plain_block_product(*gate->product) || !can_stack(*gate->product, *up)) {
      continue;
    }
    const Index columns = rewriter.desc(up->inputs[1]).size(0);
    Node fused = *up;
    auto& attributes = fused.attributes_as<BlockMatmulAttributes>();
    if (attributes.activations == BlockActivations::int8 && !up->inputs[2].present() &&
        columns == rewriter.desc(gate->product->inputs[1]).size(0) &&
        columns % gated_columns_step == 0 && rewriter.can_afford(up->inputs[1])) {
      Node* const both[] = {gate->product, up};
      fused.inputs[1] = stacked(both, 1);
      attributes.activation = gate->activation;
      attributes.is_gated = true;
      rewriter.replace(node, std::move(fused));
    }
    return;
  }
}

/// Gives the products that read one value, in groups that can be stacked. One whose result an
/// element-wise function reads is left out, since that may become its epilogue.
WEFT_COLD inline std::vector<std::vector<Node*>> products_to_join(Graph& graph) {
  std::vector<bool> stays_apart = graph.are_outputs(graph.value_count);
  for (const Node& node : graph.nodes) {
    if (function_of(node)) {
      node.for_each_read([&](ValueId value) { stays_apart[value] = true; });
    }
  }
  std::vector<std::vector<Node*>> groups;
  std::map<ValueId, std::size_t> latest_group;
  for (Node& node : graph.nodes) {
    if (!is_plain_block_product(node) || stays_apart[node.outputs[0]]) {
      continue;
    }
    const NodeInput& bias = node.inputs[2];
    const TensorDesc one_bias_each{DType::f32, {node.inputs[1].constant->operand().desc.size(0)}};
    if (bias.present() &&
        (bias.constant == nullptr || !can_hold(bias.constant->operand().desc, one_bias_each))) {
      continue;
    }
    const auto [group, is_new] = latest_group.try_emplace(node.inputs[0].value, groups.size());
    if (is_new || !can_stack(*groups[group->second][0], node)) {
      group->second = groups.size();
      groups.emplace_back();
    }
    groups[group->second].push_back(&node);
  }
  return groups;
}

WEFT_COLD inline void join_products(Graph& graph, Budget& budget) {
  const Operator* split = graph.model->families.find(split_contract);
  std::map<const Node*, Node> splits;  // Each goes after that node.
  for (const std::vector<Node*>& group : products_to_join(graph)) {
    SplitAttributes parts{.axis = -1};
    std::vector<ValueId> results;
    double work = 0;
    for (const Node* node : group) {
      const TensorDesc w = node->inputs[1].constant->operand().desc;
      parts.sizes.push_back(w.size(0));
      results.push_back(node->outputs[0]);
      work += 2 * static_cast<double>(w.count());
    }
    if (split == nullptr || group.size() < 2 || !budget.try_spend(work)) {
      continue;
    }
    Node joined = *group[0];
    joined.inputs[1] = stacked(group, 1);
    joined.inputs[2] = joined.inputs[2].present() ? stacked(group, 2) : NodeInput{};
    joined.outputs[0] = graph.value_count++;
    for (Node* node : group) {
      joined.label.include(std::exchange(*node, {}).label);
    }
    Node& after = splits[group[0]] = {*split, parts, {{joined.outputs[0]}}, results};
    after.label = joined.label;
    *group[0] = std::move(joined);
  }
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    nodes.push_back(std::move(node));
    if (const auto after = splits.find(&node); after != splits.end()) {
      nodes.push_back(std::move(after->second));
    }
  }
  erase_dropped(nodes);
  graph.nodes = std::move(nodes);
}

WEFT_COLD inline void fuse_norm(Rewriter& rewriter, Node& node) {
  const Node* norm = node.is(block_matmul_contract) ? rewriter.producer(node.inputs[0]) : nullptr;
  if (norm == nullptr || !norm->is(norm_contract<Norm::rms>) || node.inputs[4].present() ||
      norm->inputs[1].constant == nullptr || norm->inputs[2].present() ||
      norm->inputs[3].present()) {
    return;
  }
  Node fused = node;
  auto& attributes = fused.attributes_as<BlockMatmulAttributes>();
  const auto& [axis, last_axis, epsilon] = norm->attributes_as<LayerNormAttributes>();
  const TensorDesc scale = rewriter.desc(norm->inputs[1]);
  if (attributes.activations == BlockActivations::int8 && axis == -1 && last_axis == -1 &&
      scale.dtype() == DType::f32 && scale.shape() == Shape{attributes.depth}) {
    fused.inputs[0] = norm->inputs[0];
    fused.inputs[4] = {.constant = norm->inputs[1].constant->viewed_as(scale)};
    attributes.epsilon = epsilon;
    rewriter.replace(node, std::move(fused));
  }
}

}  // namespace weft::detail
