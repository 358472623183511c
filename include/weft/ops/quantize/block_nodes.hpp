// ONNX Runtime's MatMulNBits and GatherBlockQuantized, as block_matmul and block_gather.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <weft/ops/copy/copy.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/quantize/block_matmul.hpp>
#include <weft/ops/quantize/join_blocks.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// If a node's input is a weight, it has this many elements.
WEFT_COLD inline void check_count(const NodeReader& node, std::size_t input, Index wanted,
                                  const JoinBlocksAttributes& of) {
  const TensorDesc given = node.constant_input(input).desc();
  if (given.present() && given.count() != wanted) {
    fail({node.describe_input(input), " is ", given, ", but needs ", wanted, " elements for ",
          of.rows, " rows of ", of.depth, " weights of ", of.format.bits, " bits in blocks of ",
          of.format.block_size});
  }
}

WEFT_COLD inline void check_finite(const NodeReader& node, std::size_t input) {
  const InputView given = node.constant_input(input);
  const DType type = given.desc().dtype();
  const Loop<1> elements = elements_of(given.desc());
  for (Index i = 0; is_floating(type) && !node.is_dry_run() && i < given.count(); ++i) {
    if (!std::isfinite(value_at(type, given.data(), elements.at(i)[0]))) {
      fail({node.describe_input(input), " is damaged: its element ", i, " is not finite"});
    }
  }
}

/// f16 if that holds a weight's scales exactly, as it does when they come from a model that was in
/// a half type. A product with one row then reads a tenth less.
WEFT_COLD inline DType narrowest_scale_type(const NodeReader& node, std::size_t input) {
  const InputView scales = node.constant_input(input);
  if (scales.desc().dtype() != DType::f32 || !scales.desc().contiguous() || node.is_dry_run()) {
    return DType::f32;
  }
  const auto* first = static_cast<const float*>(scales.data());
  const auto is_exact = [](float scale) { return float{Float16{scale}} == scale; };
  return std::all_of(first, first + scales.count(), is_exact) ? DType::f16 : DType::f32;
}

/// Of packed codes, with their scales and zero points at these places.
WEFT_COLD inline void check_packed_weights(const NodeReader& node, JoinBlocksAttributes joined,
                                           std::size_t codes, std::size_t scales) {
  check_joined_format(joined);
  const bool are_reals = is_floating(node.constant_input(scales + 1).desc().dtype());
  joined.format.zero_point_type = are_reals ? DType::f32 : DType::u8;
  const PackedCounts wanted{joined};
  check_count(node, codes, wanted.codes, joined);
  check_count(node, scales, wanted.scales, joined);
  check_count(node, scales + 1, wanted.zero_points, joined);
}

/// Adds a join_blocks, and fills in the types of its format.
WEFT_COLD inline Value add_join(Composer& graph, JoinBlocksAttributes& joined, Value codes,
                                Value scales, Value zero_points) {
  WeightFormat& format = joined.format;
  format.scale_type = graph.type_of(scales) == DType::f16 ? DType::f16 : format.scale_type;
  if (is_floating(graph.type_of(zero_points))) {
    zero_points = graph.add("cast", {zero_points}, CastAttributes{DType::f32});
    format.zero_point_type = DType::f32;
  } else if (zero_points.present() || graph.type_of(codes) == DType::u4) {
    format.zero_point_type = DType::u8;
  }
  return graph.add("join_blocks", {codes, scales, zero_points}, joined);
}

WEFT_COLD inline WeightFormat read_linear_format(const NodeReader& node, Index block_size) {
  constexpr Index most_bits = 64;  // Any more would not fit in the field.
  return {.bits = static_cast<int>(smaller(larger(node.integer("bits", 4), 0), most_bits)),
          .block_size = node.integer("block_size", block_size),
          .scale_type = narrowest_scale_type(node, 2)};
}

struct MatmulNBitsAttributes {
  JoinBlocksAttributes weights = {.are_packed = true};
  BlockActivations activations = BlockActivations::fp32;
};

WEFT_COLD inline Attributes read_matmul_nbits(const NodeReader& node) {
  if (node.has_input(4)) {
    fail({"it has a g_idx, which ONNX Runtime has deprecated and weft does not take"});
  }
  if (node.flag("weight_prepacked")) {
    fail({node.describe_input(1), " is packed for CUDA, as weight_prepacked says"});
  }
  const JoinBlocksAttributes weights{read_linear_format(node, 0), node.integer("N", -1),
                                     node.integer("K", -1), true};
  within({node.describe_input(1)}, [&] { check_joined_format(weights); });
  check_packed_weights(node, weights, 1, 2);
  check_finite(node, 2);
  check_finite(node, 3);
  // The level is the least accuracy that is wanted. FP32 serves for all but the last.
  const auto level = numbered("accuracy_level", node.integer("accuracy_level", 0), 4);
  return MatmulNBitsAttributes{weights,
                               level == 4 ? BlockActivations::int8 : BlockActivations::fp32};
}

WEFT_COLD inline std::vector<Value> compose_matmul_nbits(Composer& graph, const Composite& node) {
  auto [weights, activations] = node.attributes<MatmulNBitsAttributes>();
  const std::vector<Value>& inputs = node.inputs;
  const auto in_fp32 = [&](Value value) {
    return value.present() ? graph.add("cast", {value}, CastAttributes{DType::f32}) : value;
  };
  const Value w = add_join(graph, weights, inputs[1], inputs[2], inputs[3]);
  const Value y = graph.add("block_matmul", {in_fp32(inputs[0]), w, in_fp32(inputs[5])},
                            BlockMatmulAttributes{weights.format, weights.depth, activations});
  return {graph.add("cast_like", {y, inputs[2]})};
}

WEFT_UNIQUE inline constexpr Contract matmul_nbits_contract{
    .name = "matmul_nbits",
    .inputs = {{"a"},
               {"b"},
               {"scales"},
               {.name = "zero_points", .optional = true},
               {.name = "g_idx", .optional = true},
               {.name = "bias", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MatmulNBitsAttributes>,
    .node = {.op = "MatMulNBits",
             .attributes = "K N accuracy_level bits block_size weight_prepacked",
             .read = read_matmul_nbits,
             .domain = "com.microsoft"},
    .compose = compose_matmul_nbits,
};

struct GatherBlocksAttributes {
  JoinBlocksAttributes weights = {};
};

WEFT_COLD inline Attributes read_gather_blocks(const NodeReader& node) {
  const TensorDesc data = node.constant_input(0).desc();
  const Index gather_axis = node.integer("gather_axis", 0);
  const Index quantize_axis = node.integer("quantize_axis", 1);
  if (!data.present() || data.rank() != 2 || (gather_axis != 0 && gather_axis != -2) ||
      (quantize_axis != 1 && quantize_axis != -1)) {
    fail({node.describe_input(0),
          " must be a constant matrix whose rows are gathered, with its blocks along them"});
  }
  JoinBlocksAttributes weights{read_linear_format(node, 128), data.size(0), data.size(1),
                               data.dtype() == DType::u8};
  within({node.describe_input(0)}, [&] {
    if (!weights.are_packed && data.dtype() != DType::i4 && data.dtype() != DType::u4) {
      fail({"it is ", data, ", but must be i4, u4 or u8"});
    }
    weights.format.bits = weights.are_packed ? weights.format.bits : 4;
    check_joined_format(weights);
  });
  if (weights.are_packed) {
    weights.depth *= 8 / weights.format.bits;
    check_packed_weights(node, weights, 0, 2);
  } else {
    check_count(node, 2, PackedCounts{weights}.scales, weights);
    check_count(node, 3, PackedCounts{weights}.scales, weights);
  }
  check_finite(node, 2);
  return GatherBlocksAttributes{weights};
}

WEFT_COLD inline std::vector<Value> compose_gather_blocks(Composer& graph, const Composite& node) {
  JoinBlocksAttributes weights = node.attributes<GatherBlocksAttributes>().weights;
  const Value w = add_join(graph, weights, node.inputs[0], node.inputs[2], node.inputs[3]);
  const Value y = graph.add("block_gather", {node.inputs[1], w},
                            BlockGatherAttributes{weights.format, weights.depth, true});
  return {graph.add("cast_like", {y, node.inputs[2]})};
}

WEFT_UNIQUE inline constexpr Contract gather_blocks_contract{
    .name = "gather_block_quantized",
    .inputs = {{"data"}, {"indices"}, {"scales"}, {.name = "zero_points", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<GatherBlocksAttributes>,
    .node = {.op = "GatherBlockQuantized",
             .attributes = "bits block_size gather_axis quantize_axis",
             .read = read_gather_blocks,
             .domain = "com.microsoft"},
    .compose = compose_gather_blocks,
};

}  // namespace weft::detail
