// Gives a product or a gather the quantised weights that a DequantizeLinear or a DequantizePacked
// would have turned into floats for it, so that a run reads a fraction of the bytes.
#pragma once

#include <optional>

#include <weft/graph/quantized_values.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/ops/quantize/block_matmul.hpp>
#include <weft/ops/quantize/dequantize_packed.hpp>
#include <weft/ops/quantize/join_blocks.hpp>

namespace weft::detail {

inline constexpr const char* only_weights_are_quantized = "only its weights are quantised";

/// What block_matmul and block_gather read.
struct BlockWeights {
  NodeInput bytes;
  WeightFormat format;
  Index depth;
};

/// Of a DequantizePacked of a constant matrix, in a format that has fast kernels.
WEFT_COLD inline std::optional<BlockWeights> packed_blocks(Rewriter& rewriter,
                                                           const NodeInput& source) {
  const Node* node = rewriter.producer(source);
  if (node == nullptr || !node->is(dequantize_packed_contract) ||
      node->inputs[0].constant == nullptr || !rewriter.is_valid(*node)) {
    return {};
  }
  const auto& [name, shape, type] = node->attributes_as<DequantizePackedAttributes>();
  const WeightFormat format{gguf_encoding_named(name)};
  if (format.encoding == WeightEncoding::linear || shape.rank() != 2 || type != DType::f32) {
    return {};
  }
  const TensorDesc rows =
      reshaped(rewriter.desc(node->inputs[0]), {shape[0], layout_of(format).row_bytes(shape[1])},
               Layout::plain);
  return BlockWeights{{.constant = node->inputs[0].constant->viewed_as(rows)}, format, shape[1]};
}

/// Of a DequantizeLinear of a constant matrix, whose `depth_axis` becomes that of the rows. Any
/// blocks must lie along it. It prepares the node that joins them.
WEFT_COLD inline std::optional<BlockWeights> linear_blocks(Rewriter& rewriter,
                                                           const NodeInput& source,
                                                           int depth_axis) {
  const auto w = QuantizedValue::of(rewriter, source);
  if (!w || w->integers.constant == nullptr || rewriter.desc(w->integers).rank() != 2 ||
      (only(w->type) & code_types) == 0) {
    return {};
  }
  const TensorDesc codes = rewriter.desc(w->integers);
  const Index depth = codes.size(depth_axis);
  const Index given_size = w->attributes.block_size;
  const Index block_size =
      given_size == 0 || given_size >= depth ? round_up(depth, 32) : given_size;
  const bool lies_right =
      given_size == 0 ? w->is_along(1 - depth_axis, 2) : w->lies_along(depth_axis, 2);
  if (!lies_right || block_size % 16 != 0 || block_size > largest_block_size ||
      codes.count() == 0) {
    return {};
  }

  // Each becomes a matrix with a row for each of the weights' rows.
  const auto by_rows = [&](const NodeInput& input) {
    const TensorDesc desc = rewriter.desc(input);
    const int row_axis = desc.rank() == 2 ? 1 - depth_axis : 0;
    const Shape shape{desc.size(row_axis), desc.size(1 - row_axis)};
    const Strides strides{desc.stride(row_axis), desc.stride(1 - row_axis)};
    return input.present()
               ? NodeInput{.constant = input.constant->viewed_as({desc.dtype(), shape, strides})}
               : input;
  };
  const bool is_symmetric = is_signed_code(w->type) && are_all_zero(w->zero_point);
  const WeightFormat format{.bits = is_nibble(w->type) ? 4 : 8,
                            .block_size = block_size,
                            .zero_point_type = is_symmetric ? DType::none : DType::u8};
  const NodeInput zero_points = is_symmetric ? NodeInput{} : by_rows(w->zero_point);
  Node join = rewriter.make(join_blocks_contract,
                            JoinBlocksAttributes{format, codes.size(1 - depth_axis), depth},
                            {by_rows(w->integers), by_rows(w->scale), zero_points});
  return BlockWeights{rewriter.prepare(std::move(join)), format, depth};
}

WEFT_COLD inline std::optional<BlockWeights> block_weights(Rewriter& rewriter,
                                                           const NodeInput& source,
                                                           int depth_axis) {
  const auto packed = depth_axis == 1 ? packed_blocks(rewriter, source) : std::nullopt;
  return packed ? packed : linear_blocks(rewriter, source, depth_axis);
}

/// The floating-point product itself takes i8 weights about 0, with a scale for each column.
WEFT_COLD inline bool scale_columns(Rewriter& rewriter, Node& product,
                                    const ProductWeights& weights) {
  const auto w = QuantizedValue::of(rewriter, weights.source);
  if (!w || w->integers.constant == nullptr || w->type != DType::i8 ||
      rewriter.desc(w->integers).rank() != 2 ||
      !w->is_along(weights.has_rows_for_columns ? 0 : 1, 2) || !are_all_zero(w->zero_point)) {
    return false;
  }
  Node fused = product;
  fused.inputs[1] = for_another_reader(w->integers);
  fused.inputs[4] = for_another_reader(w->scale);
  fused.attributes_as<MatmulAttributes>().transpose_b = weights.has_rows_for_columns;
  return rewriter.replace(product, std::move(fused));
}

WEFT_COLD inline bool multiply_by_blocks(Rewriter& rewriter, Node& product,
                                         const ProductWeights& weights) {
  const auto& attributes = product.attributes_as<MatmulAttributes>();
  const bool is_plain = !attributes.transpose_a && attributes.alpha == 1 && attributes.beta == 0 &&
                        (attributes.bias_scale == 1 || !product.inputs[2].present());
  const auto w = is_plain
                     ? block_weights(rewriter, weights.source, weights.has_rows_for_columns ? 1 : 0)
                     : std::nullopt;
  if (!w) {
    return false;
  }
  const BlockMatmulAttributes by_blocks{w->format, w->depth, BlockActivations::fp32,
                                        attributes.activation};
  return rewriter.replace(
      product, rewriter.make(block_matmul_contract, by_blocks,
                             {product.inputs[0], w->bytes, product.inputs[2], product.inputs[3]}));
}

WEFT_COLD inline void keep_weights_quantized(Rewriter& rewriter, Node& node) {
  if (node.is(matmul_contract)) {
    const ProductWeights weights{rewriter, node.inputs[1],
                                 node.attributes_as<MatmulAttributes>().transpose_b};
    if (scale_columns(rewriter, node, weights) || multiply_by_blocks(rewriter, node, weights)) {
      node.label.fallback = only_weights_are_quantized;
    }
  } else if (node.is(gather_contract) && node.attributes_as<AxisAttributes>().axis == 0) {
    if (const auto w = block_weights(rewriter, node.inputs[0], 1)) {
      rewriter.replace(
          node, rewriter.make(block_gather_contract, BlockGatherAttributes{w->format, w->depth},
                              {node.inputs[1], w->bytes}));
    }
  }
}

/// For LoadOptions::block_activations.
WEFT_COLD inline void choose_block_activations(Graph& graph, BlockActivations activations) {
  for (Node& node : graph.nodes) {
    if (node.is(block_matmul_contract)) {
      node.attributes_as<BlockMatmulAttributes>().activations = activations;
      node.label.fallback = activations == BlockActivations::int8 ? nullptr : node.label.fallback;
    }
  }
}

}  // namespace weft::detail
