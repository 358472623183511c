// Reads a graph's quantised tensors back from the DequantizeLinear nodes that give them as reals.
// No shapes are known yet, so the scales and the zero points must be constants.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include <weft/graph/rewriter.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/quantize/quantize.hpp>

namespace weft::detail {

/// The same input for another node. A constant is packed for its one reader, so each gets its own.
/// With `as_bytes`, one of four-bit integers is read as the bytes that hold them.
WEFT_COLD inline NodeInput for_another_reader(const NodeInput& input, bool as_bytes = false) {
  if (input.constant == nullptr) {
    return input;
  }
  const TensorDesc desc = input.constant->source().desc();
  const DType type = !as_bytes || !is_nibble(desc.dtype()) ? desc.dtype()
                     : desc.dtype() == DType::i4           ? DType::i8
                                                           : DType::u8;
  return {.constant =
              input.constant->viewed_as({type, desc.shape(), desc.strides(), desc.layout()})};
}

WEFT_COLD inline std::vector<double> numbers_in(const NodeInput& input) {
  return input.constant == nullptr ? std::vector<double>{} : values_of(input.constant->source());
}

WEFT_COLD inline bool are_all_zero(const NodeInput& input) {
  return std::ranges::all_of(numbers_in(input), [](double number) { return number == 0; });
}

/// The scale and the zero point of a quantize or a dequantize node.
struct LinearParameters {
  NodeInput scale;
  NodeInput zero_point;
  QuantizeAttributes attributes;

  /// None unless they are constants, and the scales finite. An infinite scale makes NaN of an
  /// integer of 0, but not of a sum.
  WEFT_COLD static std::optional<LinearParameters> of(Rewriter& rewriter, const Node& node) {
    const LinearParameters found{node.inputs[1], node.inputs[2],
                                 node.attributes_as<QuantizeAttributes>()};
    const bool are_known =
        found.scale.constant != nullptr && found.zero_point.value == absent_value &&
        rewriter.can_afford(found.scale) && rewriter.can_afford(found.zero_point) &&
        rewriter.desc(found.scale).dtype() == DType::f32;
    const auto is_finite = [](double number) { return std::isfinite(number); };
    return are_known && std::ranges::all_of(numbers_in(found.scale), is_finite)
               ? std::optional{found}
               : std::nullopt;
  }

  /// Whether one scale serves the whole tensor.
  [[nodiscard]] bool is_single() const {
    const TensorDesc desc = scale.constant->source().desc();
    return attributes.block_size == 0 && desc.count() == 1 && desc.rank() <= 1;
  }

  /// Whether there is one scale, or else one for each index of this axis.
  [[nodiscard]] bool is_along(int axis, int rank) const {
    return is_single() || (attributes.block_size == 0 && lies_along(axis, rank));
  }

  [[nodiscard]] bool lies_along(int axis, int rank) const {
    return attributes.axis == axis || attributes.axis == axis - rank;
  }
};

/// The integers that a dequantize node reads.
struct QuantizedValue : LinearParameters {
  NodeInput integers;
  DType type;

  /// None unless `source` comes straight from such a node, which is valid as far as can be told.
  WEFT_COLD static std::optional<QuantizedValue> of(Rewriter& rewriter, const NodeInput& source) {
    const Node* node = rewriter.producer(source);
    const auto parameters = node != nullptr && node->is(dequantize_contract)
                                ? LinearParameters::of(rewriter, *node)
                                : std::nullopt;
    if (!parameters) {
      return {};
    }
    const NodeInput& integers = node->inputs[0];
    const DType type =
        rewriter.type_of(parameters->zero_point.present() ? parameters->zero_point : integers);
    if (integers.constant != nullptr && !rewriter.is_valid(*node)) {
      return {};
    }
    return QuantizedValue{*parameters, integers, type};
  }
};

/// Whether a node swaps a matrix's two axes. With no axes given, it reverses them.
WEFT_COLD inline bool transposes_matrix(const Node* node) {
  if (node == nullptr || !node->is(permute_contract)) {
    return false;
  }
  const Dims& axes = node->attributes_as<PermuteAttributes>().axes;
  return axes.rank() == 0 || axes == Dims{1, 0};
}

/// A product's second factor, from before an exporter transposed it.
struct ProductWeights {
  NodeInput source;
  bool has_rows_for_columns;  ///< Whether it has a row for each of the product's columns.

  ProductWeights(const Rewriter& rewriter, const NodeInput& factor, bool is_transposed)
      : source{factor}, has_rows_for_columns{is_transposed} {
    const Node* transpose = rewriter.producer(factor);
    const Node* before =
        transposes_matrix(transpose) ? rewriter.producer(transpose->inputs[0]) : nullptr;
    if (before != nullptr && !before->inputs.empty() && before->inputs[0].constant != nullptr &&
        (!before->is(dequantize_contract) || rewriter.desc(before->inputs[0]).rank() == 2)) {
      source = transpose->inputs[0];
      has_rows_for_columns = !is_transposed;
    }
  }
};

}  // namespace weft::detail
