// Gives a matmul the i8 weights that a DequantizeLinear would have turned into floats for it, so
// that a run reads a quarter of the bytes and writes none.
#pragma once

#include <algorithm>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/model/graph.hpp>
#include <weft/ops/matmul.hpp>
#include <weft/ops/quantize.hpp>

namespace weft::detail {

/// Whether `source` dequantises a constant i8 matrix about 0, by one scale or by one for each
/// column of the product.
inline bool scales_columns(Node& source, Node& product) {
  if (source.op.contract != &dequantize_contract || source.constants[0] == nullptr ||
      source.constants[1] == nullptr || source.inputs[2] != absent_value) {
    return false;
  }
  const TensorDesc& weights = source.constants[0]->operand().desc;
  const QuantizeAttributes& how = *source.attributes.get_if<QuantizeAttributes>();
  const int column_axis = product.attributes.get_if<MatmulAttributes>()->transpose_b ? 0 : 1;
  const bool by_column = source.constants[1]->operand().desc.count() == 1 ||
                         how.axis == column_axis || how.axis == column_axis - 2;
  const auto zero_points =
      values_of(source.constants[2] == nullptr ? InputView{} : source.constants[2]->source());
  return weights.dtype() == DType::i8 && weights.rank() == 2 && how.block_size == 0 && by_column &&
         std::ranges::all_of(zero_points, [](double zero) { return zero == 0; });
}

/// Weights that something else reads too are left as they are.
inline std::vector<Node> keep_weights_quantized(const Graph& graph, std::vector<Node> nodes) {
  const std::vector<int> readers = count_readers(graph, nodes);
  std::vector<Node*> producers(graph.value_count);
  std::vector<bool> replaced(graph.value_count);
  for (Node& node : nodes) {
    producers[node.outputs[0]] = &node;
    Node* source = node.op.contract == &matmul_contract ? producers[node.inputs[1]] : nullptr;
    if (source != nullptr && readers[node.inputs[1]] == 1 && scales_columns(*source, node)) {
      replaced[node.inputs[1]] = true;
      node.inputs[1] = absent_value;
      node.constants[1] = source->constants[0];
      node.constants[4] = source->constants[1];
      node.label = join({source->label, " + ", node.label});
    }
  }
  std::erase_if(nodes, [&](const Node& node) { return replaced[node.outputs[0]]; });
  return nodes;
}

}  // namespace weft::detail
