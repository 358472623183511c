// Lets the products or convolutions that use one weight in the same way share its packed forms, as
// the layers of a recurrent or weight-tied model do. Otherwise each use packs a copy of its own.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/quantize/matmul_integer.hpp>

namespace weft::detail {

/// Equal for two nodes whose second inputs any kernel would pack alike: the operator, the elements,
/// and every attribute that fusion leaves as it is. It is empty for a node without such a weight.
WEFT_COLD inline std::vector<Index> packing_key(Node& node) {
  const bool has_weights = node.is_among({&matmul_contract, &matmul_integer_contract}) ||
                           convolves(node) || is_requantizing(node);
  if (!has_weights || node.inputs[1].constant == nullptr) {
    return {};
  }
  const Operand weight = node.inputs[1].constant->operand();
  std::vector<Index> key;
  const auto add = [&](const Dims& numbers) {
    key.push_back(numbers.rank());
    key.insert(key.end(), numbers.begin(), numbers.end());
  };
  add({reinterpret_cast<std::intptr_t>(node.op.contract),
       reinterpret_cast<std::intptr_t>(weight.data), static_cast<int>(weight.desc.dtype()),
       static_cast<int>(weight.desc.layout())});
  add(weight.desc.shape());
  add(weight.desc.strides());
  if (const auto* product = node.attributes.get_if<MatmulAttributes>()) {
    add({product->transpose_a, product->transpose_b, std::bit_cast<Index>(product->alpha),
         std::bit_cast<Index>(product->beta)});
  } else if (const auto* conv = node.attributes.get_if<ConvAttributes>()) {
    add({conv->groups, static_cast<int>(conv->padding)});
    for (const Dims& sizes :
         {conv->strides, conv->pads, conv->dilations, conv->output_padding, conv->output_shape}) {
      add(sizes);
    }
  }
  return key;
}

WEFT_COLD inline void share_weights(Graph& graph) {
  std::map<std::vector<Index>, SharedConstant> first_uses;
  for (Node& node : graph.nodes) {
    if (std::vector<Index> key = packing_key(node); !key.empty()) {
      SharedConstant& weight = node.inputs[1].constant;
      weight = first_uses.try_emplace(std::move(key), weight).first->second;
    }
  }
}

}  // namespace weft::detail
