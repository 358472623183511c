// Lets the products, convolutions or gathers that use one weight alike share its packed forms, as
// the layers of a recurrent or weight-tied model do. Otherwise each use packs a copy of its own.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/quantize/join_blocks.hpp>
#include <weft/ops/quantize/matmul_integer.hpp>

namespace weft::detail {

inline Dims key_of(const WeightFormat& format) {
  return {static_cast<int>(format.encoding), format.bits, format.block_size,
          static_cast<int>(format.scale_type), static_cast<int>(format.zero_point_type)};
}

/// Equal for two nodes whose second inputs any kernel would pack alike: the operator, the elements,
/// and every attribute that fusion leaves as it is. It is empty for a node without such a weight.
WEFT_COLD inline std::vector<Index> packing_key(Node& node) {
  const bool has_blocks = node.is_among({&block_matmul_contract, &block_gather_contract});
  const bool has_weights = node.is_among({&matmul_contract, &matmul_integer_contract}) ||
                           has_blocks || convolves(node) || is_requantizing(node);
  if (!has_weights || node.inputs[1].constant == nullptr) {
    return {};
  }
  const Operand weight = node.inputs[1].constant->operand();
  std::vector<Index> key;
  const auto add = [&](const Dims& numbers) {
    key.push_back(numbers.rank());
    key.insert(key.end(), numbers.begin(), numbers.end());
  };
  add({has_blocks ? 0 : reinterpret_cast<std::intptr_t>(node.op.contract),
       reinterpret_cast<std::intptr_t>(weight.data), static_cast<int>(weight.desc.dtype()),
       static_cast<int>(weight.desc.layout())});
  add(weight.desc.shape());
  add(weight.desc.strides());
  if (has_blocks) {
    add(key_of(node.is(block_matmul_contract)
                   ? node.attributes_as<BlockMatmulAttributes>().format
                   : node.attributes_as<BlockGatherAttributes>().format));
  } else if (const auto* product = node.attributes.get_if<MatmulAttributes>()) {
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

/// Before constants are folded: joins the same codes and scales only once, as when an ONNX model's
/// table of embeddings is also its last product's weights.
WEFT_COLD inline void share_joined_blocks(Graph& graph) {
  std::map<std::vector<Index>, ValueId> first_results;
  for (Node& node : graph.nodes) {
    const auto is_plain = [](const NodeInput& input) {
      return input.constant != nullptr ? input.constant->operand().desc.contiguous()
                                       : !input.present();
    };
    if (!node.is(join_blocks_contract) || !std::ranges::all_of(node.inputs, is_plain) ||
        !node.attributes_as<JoinBlocksAttributes>().are_packed) {
      continue;
    }
    const auto& joined = node.attributes_as<JoinBlocksAttributes>();
    const Dims format = key_of(joined.format);
    std::vector<Index> key{format.begin(), format.end()};
    key.insert(key.end(), {joined.rows, joined.depth});
    for (const NodeInput& input : node.inputs) {
      const Operand held = input.present() ? input.constant->operand() : Operand{};
      key.insert(key.end(), {reinterpret_cast<std::intptr_t>(held.data),
                             static_cast<int>(held.desc.dtype()), held.desc.count()});
    }
    if (const auto [first, is_new] = first_results.try_emplace(std::move(key), node.outputs[0]);
        !is_new) {
      Node same{{&same_view}, {}, {{first->second}}, node.outputs};
      same.label = node.label;
      node = std::move(same);
    }
  }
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
