// The ONNX operators that a manifest may name, and what each becomes in weft.
#pragma once

#include <string_view>

#include <weft/core/named_attributes.hpp>
#include <weft/model/graph.hpp>
#include <weft/model/onnx_images.hpp>
#include <weft/ops/elementwise.hpp>
#include <weft/ops/layer_norm.hpp>
#include <weft/ops/matmul.hpp>
#include <weft/ops/matmul_integer.hpp>
#include <weft/ops/quantize.hpp>
#include <weft/ops/softmax.hpp>

namespace weft::detail {

inline int read_axis(const NamedAttributes& named, Index fallback = -1) {
  const Index axis = named.integer("axis", fallback);
  if (axis < -max_rank || axis >= max_rank) {
    fail({"axis ", axis, " is out of range"});
  }
  return static_cast<int>(axis);
}

inline Attributes read_gemm(const NamedAttributes& named, const Node& /*node*/) {
  return MatmulAttributes{.transpose_a = named.integer("transA", 0) != 0,
                          .transpose_b = named.integer("transB", 0) != 0,
                          .alpha = named.number("alpha", 1),
                          .bias_scale = named.number("beta", 1)};
}

inline Attributes read_softmax(const NamedAttributes& named, const Node& /*node*/) {
  return SoftmaxAttributes{.axis = read_axis(named)};
}

inline Attributes read_layer_norm(const NamedAttributes& named, const Node& /*node*/) {
  if (named.integer("stash_type", 1) != 1) {
    fail({"stash_type must be 1: statistics are computed in FP32"});
  }
  return LayerNormAttributes{.axis = read_axis(named),
                             .epsilon = static_cast<float>(named.number("epsilon", 1e-5))};
}

/// ONNX numbers its element types; 0 is none. `saturate` matters only to 8-bit floats.
inline Attributes read_quantization(const NamedAttributes& named, const Node& node) {
  constexpr DType types[] = {DType::none, DType::f32, DType::u8, DType::i8};
  const Index type = named.integer("output_dtype", 0);
  const bool to_floats = node.op.contract == &dequantize_contract;
  if (type != 0 && (to_floats ? type != 1 : type != 2 && type != 3)) {
    fail({"output_dtype is ", type, "; it can be ", to_floats ? "1 (f32)" : "2 (u8) or 3 (i8)"});
  }
  if (const Index precision = named.integer("precision", 0); precision != 0 && precision != 1) {
    fail({"precision is ", precision, "; it can be 1 (f32)"});
  }
  return QuantizeAttributes{read_axis(named, 1), named.integer("block_size", 0), types[type]};
}

struct OnnxOperator {
  std::string_view name;
  const Contract* contract;
  std::size_t most_inputs;
  Attributes (*read)(const NamedAttributes& named, const Node& node) = nullptr;
  std::string_view attributes[8] = {};  ///< Any other is refused.
};

inline constexpr OnnxOperator onnx_operators[] = {
    {"Add", &add_contract, 2},
    {"AveragePool",
     &average_pool_contract,
     1,
     read_pool,
     {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads",
      "strides"}},
    {"BatchNormalization",
     &batch_norm_contract,
     5,
     read_batch_norm,
     {"epsilon", "momentum", "training_mode"}},
    {"Conv",
     &conv_contract,
     3,
     read_conv,
     {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}},
    {"ConvTranspose",
     &conv_transpose_contract,
     3,
     read_conv,
     {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "output_shape", "pads",
      "strides"}},
    {"DequantizeLinear",
     &dequantize_contract,
     3,
     read_quantization,
     {"axis", "block_size", "output_dtype"}},
    {"DynamicQuantizeLinear", &dynamic_quantize_contract, 1},
    {"Gemm", &matmul_contract, 3, read_gemm, {"alpha", "beta", "transA", "transB"}},
    {"GlobalAveragePool", &average_pool_contract, 1},
    {"GlobalMaxPool", &max_pool_contract, 1},
    {"LayerNormalization",
     &layer_norm_contract,
     3,
     read_layer_norm,
     {"axis", "epsilon", "stash_type"}},
    {"MatMul", &matmul_contract, 2},
    {"MatMulInteger", &matmul_integer_contract, 4},
    {"MaxPool",
     &max_pool_contract,
     1,
     read_pool,
     {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"}},
    {"QuantizeLinear",
     &quantize_contract,
     3,
     read_quantization,
     {"axis", "block_size", "output_dtype", "precision", "saturate"}},
    {"Relu", &relu_contract, 1},
    {"Softmax", &softmax_contract, 1, read_softmax, {"axis"}},
};

}  // namespace weft::detail
