// Moves a bias into the matmul before it, and a ReLU into the matmul, convolution or batch norm
// before it, so that both happen while the result is still in registers.
#pragma once

#include <span>
#include <vector>

#include <weft/model/graph.hpp>
#include <weft/ops/batch_norm.hpp>
#include <weft/ops/conv.hpp>
#include <weft/ops/elementwise.hpp>
#include <weft/ops/matmul.hpp>

namespace weft::detail {

/// The activation that a node applies to its result, or null if it cannot apply one.
inline Activation* activation_of(Node& node) {
  if (node.op.contract == &matmul_contract) {
    return &node.attributes.get_if<MatmulAttributes>()->activation;
  }
  if (node.op.contract == &batch_norm_contract) {
    return &node.attributes.get_if<BatchNormAttributes>()->activation;
  }
  const bool convolves =
      node.op.contract == &conv_contract || node.op.contract == &conv_transpose_contract;
  return convolves ? &node.attributes.get_if<ConvAttributes>()->activation : nullptr;
}

/// The bias must be one constant row of constant width, or it might stretch the result for some
/// sizes.
inline bool absorb_bias(Node& producer, const SharedConstant& bias, const TensorDesc& result) {
  if (producer.op.contract != &matmul_contract || bias == nullptr ||
      producer.constants[1] == nullptr || producer.constants[2] != nullptr ||
      producer.inputs[2] != absent_value) {
    return false;
  }
  const TensorDesc& row = bias->operand().desc;
  if (producer.constants[1]->operand().desc.rank() < 2 || row.count() != row.size(-1) ||
      !broadcasts_to(row.shape(), result.shape())) {
    return false;
  }
  producer.constants[2] = std::make_shared<Constant>(bias->source());
  producer.attributes.get_if<MatmulAttributes>()->bias_scale = 1;
  return true;
}

/// Makes `producer` do the work of `consumer`, which reads its result as input `which`, if it can.
inline bool absorb(Node& producer, const Node& consumer, std::size_t which,
                   const TensorDesc& result) {
  Activation* activation = activation_of(producer);
  if (activation == nullptr || !activation->is_identity()) {
    return false;
  }
  if (consumer.op.contract == &function_contract<Function::relu>) {
    *activation = Relu{};
    return true;
  }
  return consumer.op.contract == &function_contract<Function::add> &&
         absorb_bias(producer, consumer.constants[1 - which], result);
}

/// A value that another node or the user reads is never fused away.
inline std::vector<Node> fuse_epilogues(const Graph& graph, const std::vector<Node>& nodes,
                                        std::span<const TensorDesc> descs) {
  const std::vector<int> readers = count_readers(graph, nodes);
  std::vector<Node> fused;
  fused.reserve(nodes.size());  // So that the pointers below stay valid.
  std::vector<Node*> producers(graph.value_count);
  for (const Node& node : nodes) {
    Node* host = nullptr;
    for (std::size_t i = 0; host == nullptr && i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (producers[input] != nullptr && readers[input] == 1 &&
          absorb(*producers[input], node, i, descs[input])) {
        host = producers[input];
        host->outputs[0] = node.outputs[0];
        append(host->label, {" + ", node.label});
      }
    }
    producers[node.outputs[0]] = host != nullptr ? host : &fused.emplace_back(node);
  }
  return fused;
}

}  // namespace weft::detail
