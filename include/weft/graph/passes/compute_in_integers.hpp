// Keeps a graph in the QDQ form in integers.
//
// That form says what is quantised by putting each operator on reals between DequantizeLinear and
// QuantizeLinear. Two rules remove those, each looking back from one node:
//
//   a convolution or a product   of two dequantised tensors of bytes reads the bytes
//   a quantize node              asks the nodes before it to give their results as bytes at once
//
//   DQ(x), DQ(w) -> Conv -> Relu -> Q      becomes      x, w -> quantized_conv
//
// A node that still reads a dequantised tensor afterwards is given a note of why, for the profile.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/graph/patterns.hpp>
#include <weft/graph/quantized_values.hpp>
#include <weft/ops/quantize/dequantize_packed.hpp>
#include <weft/ops/quantize/quantized_pool.hpp>

namespace weft::detail {

/// Whether its result has each element of its first input exactly once.
WEFT_COLD inline bool rearranges(const Node& node) {
  return node.is_among({&copy_contract, &permute_contract, &same_view, &reshape_view, &flatten_view,
                        &squeeze_view, &unsqueeze_view});
}

/// Whether each element of its result is one of its first input's, chosen by place or by order.
WEFT_COLD inline bool selects(const Node& node) {
  return rearranges(node) || node.is_among({&slice_contract, &gather_contract, &max_pool_contract});
}

/// Of bytes with one scale.
WEFT_COLD inline std::optional<QuantizedValue> dequantized_bytes(Rewriter& rewriter,
                                                                 const NodeInput& source) {
  const auto value = QuantizedValue::of(rewriter, source);
  return value && is_byte(value->type) && value->is_single() ? value : std::nullopt;
}

/// Rebuilds the nodes that give some reals, so that they give those as bytes of one scale.
class ByteBuilder {
 public:
  /// The scale is positive, so quantising keeps the order of any two reals.
  ByteBuilder(Rewriter& rewriter, const LinearParameters& wanted, DType type)
      : rewriter_{rewriter}, scale_{wanted.scale}, zero_point_{wanted.zero_point}, type_{type} {
    if (!zero_point_.present()) {
      AnyTensor zero{TensorDesc{type, Shape{}}};
      *static_cast<std::uint8_t*>(zero.data()) = 0;
      zero_point_ = constant_of(std::move(zero));
    }
  }

  /// The last of those nodes. The others have been prepared, even if it gives none.
  WEFT_COLD std::optional<Node> build(const NodeInput& reals, const Activation& clamp = {}) {
    if (const auto x = dequantized_bytes(rewriter_, reals)) {
      return is_as_wanted(*x) && clamp.is_identity()
                 ? rewriter_.make(copy_contract, {}, {for_another_reader(x->integers)})
                 : add(*x, nullptr, clamp);
    }
    Node* node = rewriter_.sole_producer(reals);
    if (node == nullptr || ++nodes_ > most_nodes) {
      return {};
    }
    if (selects(*node) || node->is(concat_contract)) {
      return move(*node, clamp);
    }
    if (is_requantizing(*node)) {
      return requantize_sums(*node, clamp);
    }
    if (node->is(average_pool_contract) && clamp.is_identity()) {
      const auto x = dequantized_bytes(rewriter_, node->inputs[0]);
      return x ? std::optional{rewriter_.make(quantized_average_pool_contract, node->attributes,
                                              with_result(*x))}
               : std::nullopt;
    }
    const std::optional<Function> function = function_of(*node);
    if (function == Function::add) {
      const auto a = dequantized_bytes(rewriter_, node->inputs[0]);
      const auto b = dequantized_bytes(rewriter_, node->inputs[1]);
      return a && b ? std::optional{add(*a, &*b, clamp)} : std::nullopt;
    }
    const auto activation =
        function && clamp.is_identity() ? as_activation(*node, *function) : std::nullopt;
    return activation && !activation->has_function() ? build(node->inputs[0], *activation)
                                                     : std::nullopt;
  }

  /// Prepares the last node too, unless it only copies its input.
  WEFT_COLD NodeInput result_of(Node last, const NodeInput& reals) {
    const Node* original = rewriter_.producer(reals);
    return last.is(copy_contract) && original != nullptr && original->is(dequantize_contract)
               ? last.inputs[0]
               : rewriter_.prepare(std::move(last));
  }

 private:
  /// So that the pass takes linear time.
  static constexpr int most_nodes = 64;

  /// Bytes are quicker to move, so reals that are only rearranged are quantised first.
  WEFT_COLD std::optional<Node> move(const Node& node, const Activation& clamp) {
    Node moved = node;
    for (std::size_t i = 0; i < (node.is(concat_contract) ? node.inputs.size() : 1); ++i) {
      const NodeInput& reals = node.inputs[i];
      if (!reals.present()) {
        continue;
      }
      const std::size_t prepared = rewriter_.prepared_count();
      std::optional<Node> source = build(reals, clamp);
      if (!source && clamp.is_identity() && (rearranges(node) || node.is(concat_contract))) {
        rewriter_.forget_prepared(prepared);
        source = rewriter_.make(quantize_contract, {}, {reals, scale(), zero_point()});
      }
      if (!source) {
        return {};
      }
      moved.inputs[i] = result_of(std::move(*source), reals);
    }
    return moved;
  }

  WEFT_COLD std::optional<Node> requantize_sums(const Node& node, const Activation& clamp) {
    using In = QuantizedInput;
    Node fused = node;
    Activation* activation = free_activation(fused);
    if (activation == nullptr || node.inputs[In::residual].present()) {
      return {};
    }
    *activation = clamp;
    fused.inputs[In::y_scale] = scale();
    fused.inputs[In::y_zero] = zero_point();
    return fused;
  }

  /// The first five inputs of quantized_add, and all those of quantized_average_pool.
  [[nodiscard]] WEFT_COLD std::vector<NodeInput> with_result(const QuantizedValue& x) const {
    return {for_another_reader(x.integers), for_another_reader(x.scale),
            for_another_reader(x.zero_point), scale(), zero_point()};
  }

  [[nodiscard]] WEFT_COLD Node add(const QuantizedValue& a, const QuantizedValue* b,
                                   const Activation& clamp) const {
    std::vector<NodeInput> inputs = with_result(a);
    if (b != nullptr) {
      const std::vector<NodeInput> of_b = with_result(*b);
      inputs.insert(inputs.end(), of_b.begin(), of_b.begin() + 3);
    }
    return rewriter_.make(quantized_add_contract, QuantizedAddAttributes{clamp}, std::move(inputs));
  }

  [[nodiscard]] WEFT_COLD bool is_as_wanted(const QuantizedValue& x) const {
    const bool has_same_zero = x.zero_point.present()
                                   ? numbers_in(x.zero_point) == numbers_in(zero_point_)
                                   : are_all_zero(zero_point_);
    return x.type == type_ && has_same_zero && numbers_in(x.scale) == numbers_in(scale_);
  }

  [[nodiscard]] NodeInput scale() const { return for_another_reader(scale_); }
  [[nodiscard]] NodeInput zero_point() const { return for_another_reader(zero_point_); }

  Rewriter& rewriter_;
  NodeInput scale_;
  NodeInput zero_point_;
  DType type_;
  int nodes_ = 0;
};

/// Far enough from the ends of FP32's range that dequantising and quantising again changes nothing.
WEFT_COLD inline bool has_ordinary_scale(const LinearParameters& parameters) {
  return parameters.is_single() && numbers_in(parameters.scale)[0] > 0x1p-100 &&
         numbers_in(parameters.scale)[0] < 0x1p100;
}

/// The bytes behind an operand, which may have been rearranged since they were dequantised.
WEFT_COLD inline std::optional<QuantizedValue> bytes_behind(Rewriter& rewriter,
                                                            const NodeInput& operand) {
  constexpr int most_moves = 8;
  NodeInput first = operand;
  for (int i = 0; i < most_moves && rewriter.sole_producer(first) != nullptr &&
                  rearranges(*rewriter.sole_producer(first));
       ++i) {
    first = rewriter.sole_producer(first)->inputs[0];
  }
  auto x = dequantized_bytes(rewriter, first);
  if (!x || first.value == operand.value) {
    return x;
  }
  if (!has_ordinary_scale(*x)) {
    return {};
  }
  ByteBuilder builder{rewriter, *x, x->type};
  std::optional<Node> moved = builder.build(operand);
  if (!moved) {
    return {};
  }
  x->integers = rewriter.prepare(std::move(*moved));
  return x;
}

/// A dequantised i32 bias whose scales are those of the sums can be added to them as it is.
WEFT_COLD inline NodeInput bias_for_sums(Rewriter& rewriter, const NodeInput& bias,
                                         const QuantizedValue& x, const QuantizedValue& w) {
  const auto whole = QuantizedValue::of(rewriter, bias);
  if (!whole || whole->type != DType::i32 || whole->attributes.block_size != 0 ||
      !are_all_zero(whole->zero_point)) {
    return bias;
  }
  const std::vector<double> scales = numbers_in(whole->scale);
  const std::vector<double> w_scales = numbers_in(w.scale);
  const double x_scale = numbers_in(x.scale)[0];
  bool fits = scales.size() == w_scales.size();
  for (std::size_t i = 0; fits && i < scales.size(); ++i) {
    fits = is_about(scales[i], x_scale * w_scales[i]);
  }
  return fits ? for_another_reader(whole->integers) : bias;
}

/// Whether a product's bias is known to be one value, or one for each column.
WEFT_COLD inline bool is_bias_of_columns(const Rewriter& rewriter, NodeInput bias) {
  if (const Node* source = rewriter.producer(bias);
      source != nullptr && source->is(dequantize_contract)) {
    bias = source->inputs[0];
  }
  const TensorDesc desc = rewriter.desc(bias);
  return bias.constant != nullptr && desc.count() == desc.size(-1);
}

/// Replaces a convolution or a product by its form for bytes, or gives why not.
WEFT_COLD inline const char* multiply_bytes(Rewriter& rewriter, Node& node) {
  // Any more products of bytes could overflow 32 bits.
  constexpr Index most_depth = INT32_MAX / (255 * 255);
  Attributes attributes = node.attributes;
  auto* product = attributes.get_if<MatmulAttributes>();
  const NodeInput& bias = node.inputs[2];
  if (product != nullptr &&
      (product->alpha != 1 || product->beta != 0 ||
       (bias.present() && (product->bias_scale != 1 || !is_bias_of_columns(rewriter, bias))))) {
    return "it has an alpha, a beta, or a bias that is no constant row";
  }
  if (node.inputs[4].present()) {
    return "it has a scale of its own";
  }
  const auto x = bytes_behind(rewriter, node.inputs[0]);
  if (!x) {
    return "its first input is not dequantised from bytes by one constant scale";
  }
  NodeInput weights = node.inputs[1];
  if (product != nullptr) {
    const ProductWeights before{rewriter, weights, product->transpose_b};
    weights = before.source;
    product->transpose_b = before.has_rows_for_columns;
    product->bias_scale = 1;
  }
  auto w = QuantizedValue::of(rewriter, weights);
  w = w ? w : bytes_behind(rewriter, weights);
  const TensorDesc desc = w ? rewriter.desc(w->integers) : TensorDesc{};
  if (!w || !(is_byte(w->type) || is_nibble(desc.dtype()))) {
    return "its second input is not dequantised from bytes by constant scales";
  }
  const int rank = product != nullptr || desc.present() ? desc.rank() : max_rank;
  const int channel_axis = product == nullptr ? 0 : rank - (product->transpose_b ? 2 : 1);
  if (!w->is_single() && (rank < 2 || !w->is_along(channel_axis, rank))) {
    return "its weights' scales are not one for each output channel";
  }
  if (desc.present() && rank >= 2 && count_without_axis(desc, channel_axis) > most_depth &&
      (product == nullptr || desc.size(product->transpose_b ? -1 : -2) > most_depth)) {
    return "its sums are too long for 32 bits";
  }
  const Contract& contract =
      product != nullptr ? quantized_matmul_contract : quantized_conv_contract;
  Node fused =
      rewriter.make(contract, attributes,
                    {for_another_reader(x->integers), for_another_reader(w->integers, true),
                     bias_for_sums(rewriter, bias, *x, *w), node.inputs[3],
                     for_another_reader(x->scale), for_another_reader(x->zero_point),
                     for_another_reader(w->scale), for_another_reader(w->zero_point, true)});
  return rewriter.replace(node, std::move(fused)) ? nullptr : "the program lacks a family";
}

WEFT_COLD inline void absorb_quantize(Rewriter& rewriter, Node& node) {
  const auto wanted = LinearParameters::of(rewriter, node);
  const DType type = rewriter.type_of({node.outputs[0]});
  if (wanted && is_byte(type) && has_ordinary_scale(*wanted) &&
      (!wanted->zero_point.present() || (rewriter.desc(wanted->zero_point).count() == 1 &&
                                         rewriter.type_of(wanted->zero_point) == type))) {
    if (std::optional<Node> last = ByteBuilder{rewriter, *wanted, type}.build(node.inputs[0])) {
      rewriter.replace(node, std::move(*last));
    }
  }
}

WEFT_COLD inline bool dequantizes(const Node& node) {
  return node.is_among({&dequantize_contract, &dequantize_packed_contract});
}

WEFT_COLD inline bool reads_dequantized(const Rewriter& rewriter, const Node& node) {
  bool found = false;
  node.for_each_read_of_elements([&](ValueId value) {
    const Node* source = rewriter.producer({value});
    found = found || (source != nullptr && dequantizes(*source));
  });
  return found;
}

WEFT_COLD inline void compute_in_integers(Rewriter& rewriter, Node& node) {
  if (node.is(quantize_contract)) {
    absorb_quantize(rewriter, node);
  } else if (node.is_among({&conv_contract, &matmul_contract})) {
    const char* reason = multiply_bytes(rewriter, node);
    node.label.fallback = reads_dequantized(rewriter, node) ? reason : nullptr;
  }
}

/// After the passes that replace nodes. The products have their notes already.
WEFT_COLD inline void note_fallbacks(Rewriter& rewriter, Node& node) {
  if (node.label.fallback != nullptr || !reads_dequantized(rewriter, node) ||
      is_requantizing(node) || node.is(quantize_contract)) {
    return;
  }
  const std::optional<Function> function = function_of(node);
  const bool has_integer_form = selects(node) || function == Function::add ||
                                function == Function::relu || function == Function::clamp ||
                                node.is_among({&concat_contract, &average_pool_contract});
  node.label.fallback =
      has_integer_form ? "not all of its inputs and its result are bytes with one constant scale"
                       : "weft has no integer form of it";
}

}  // namespace weft::detail
