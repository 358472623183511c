// einsum: a sum of products in Einstein's notation, as matmuls of views.
//
// The operands are multiplied in pairs, from left to right. A label that only one of a pair has,
// and that nothing later needs, is summed first. The others become the axes of one matmul:
//
//   inner     the labels that both have and that nothing later needs, merged
//   columns   the last labels that only b has, merged
//   rows      the last label that only a has
//   batch     all the rest, which matmul broadcasts
//
// Which operand is b follows from the order of the result, so that it is rarely transposed
// afterwards. For "oc,bchw->bohw", that is b times [o, c] [c, (hw)].
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <weft/ops/linalg/einsum_view.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>
#include <weft/registry/composer.hpp>

namespace weft {

struct EinsumAttributes {
  std::string equation = {};
  /// For the first operands, whether each is a weight. That changes only how it is laid out.
  std::vector<bool> are_weights = {};
};

namespace detail {

/// A tensor with its term.
struct Labelled {
  Value value;
  std::string term;
  bool is_weight = false;
};

/// `to` is as einsum_view.hpp has it. Axes are merged in a copy, which a pass drops where it can.
WEFT_COLD inline Value relabelled(Composer& graph, Labelled x, const std::string& to,
                                  Value merged_sizes = {}) {
  const std::string order = labels_outside(labels_among(to, x.term), {&unit_label, 1});
  std::string given = x.term;
  std::erase(given, unit_label);
  if (order != given) {
    x.value = graph.add("einsum_view", {x.value}, RelabelAttributes{x.term, order});
    x.term = order;
  }
  // A weight's copy is made at load. A diagonal gets one too, since only dense weights are packed.
  if (has_label(to, '(') || order.size() != given.size() || (x.is_weight && order != given)) {
    x.value = graph.add("copy", {x.value});
  }
  return graph.add("einsum_view", {x.value, merged_sizes}, RelabelAttributes{x.term, to});
}

/// For `to`: these labels as one axis.
WEFT_COLD inline std::string as_one_axis(const std::string& labels) {
  if (labels.empty()) {
    return {unit_label};
  }
  return labels.size() == 1 && labels[0] != ellipsis ? labels : "(" + labels + ")";
}

/// For `to`: an axis for each of these labels, of size 1 if the term lacks it.
WEFT_COLD inline std::string broadcast_labels(std::string labels, const std::string& term) {
  for (char& label : labels) {
    label = label == ellipsis || has_label(term, label) ? label : unit_label;
  }
  return labels;
}

/// The ellipsis goes first, so that broadcasting lines its axes up.
WEFT_COLD inline std::string with_ellipsis_first(const std::string& labels) {
  return distinct_labels(labels_among({&ellipsis, 1}, labels) + labels);
}

WEFT_COLD inline Value sum_of_last_axes(Composer& graph, Value x, std::size_t count) {
  ReduceAttributes attributes{.keep_dims = false};
  for (std::size_t i = 1; i <= count; ++i) {
    attributes.axes.push_back(-static_cast<Index>(i));
  }
  return count == 0 ? x : graph.add("reduce_sum", {x}, attributes);
}

/// Sums over the labels that are not `needed`.
WEFT_COLD inline Labelled summed_alone(Composer& graph, const Labelled& x,
                                       const std::string& needed) {
  const std::string unneeded = labels_outside(x.term, needed + unit_label);
  if (unneeded.empty()) {
    return x;
  }
  const std::string kept = labels_among(x.term, needed);
  const bool merges = has_label(unneeded, ellipsis);
  const Value ready = relabelled(graph, x, kept + (merges ? as_one_axis(unneeded) : unneeded));
  return {sum_of_last_axes(graph, ready, merges ? 1 : unneeded.size()), kept, x.is_weight};
}

/// For products that sum nothing, and for the narrow integers, which matmul does not take.
WEFT_COLD inline Labelled multiplied_elementwise(Composer& graph, const Labelled& a,
                                                 const Labelled& b, const std::string& kept,
                                                 const std::string& inner) {
  const Value left = relabelled(graph, a, broadcast_labels(kept + inner, a.term));
  const Value right = relabelled(graph, b, broadcast_labels(kept + inner, b.term));
  return {sum_of_last_axes(graph, graph.add("mul", {left, right}), inner.size()), kept};
}

/// The sizes of the axes that these letters stand for.
WEFT_COLD inline Value sizes_of_labels(Composer& graph, const Labelled& x,
                                       const std::string& letters) {
  const std::string order = labels_outside(x.term, letters + unit_label) + letters;
  const Value moved = graph.add("einsum_view", {x.value}, RelabelAttributes{x.term, order});
  return graph.add("shape", {moved}, ShapeAttributes{.start = -std::ssize(letters)});
}

WEFT_COLD inline Labelled multiplied_as_matrices(Composer& graph, Labelled a, Labelled b,
                                                 const std::string& kept,
                                                 const std::string& inner) {
  std::string only_a = labels_outside(kept, b.term + ellipsis);
  std::string only_b = labels_outside(kept, a.term + ellipsis);
  if (const std::string free = labels_among(kept, only_a + only_b);
      !free.empty() && has_label(only_a, free.back())) {
    std::swap(a, b);
    std::swap(only_a, only_b);
  }
  // A weight is packed only as a single matrix, which is worth transposing the result for.
  std::string columns = only_b;
  while (!b.is_weight && kept.find(columns) == std::string::npos) {
    columns.erase(0, 1);
  }
  const std::string row = only_a.empty() ? "" : std::string{only_a.back()};
  std::string batch = labels_outside(kept, row + columns);
  if (batch + row + columns != kept) {
    // The result is transposed anyway. With a's own labels last, matmul may join them to the rows.
    batch = labels_outside(batch, only_a) + labels_among(batch, only_a);
  }
  // By a lone matrix, matmul multiplies anything that ends in the inner axis.
  const bool is_b_batched = !labels_among(batch, b.term).empty();
  const std::string rows = is_b_batched ? as_one_axis(row) : row;

  const Value left =
      relabelled(graph, a, broadcast_labels(batch, a.term) + rows + as_one_axis(inner),
                 inner.size() > 1 ? sizes_of_labels(graph, b, inner) : Value{});
  const std::string b_batch = is_b_batched ? broadcast_labels(batch, b.term) : "";
  const Value right = relabelled(graph, b, b_batch + as_one_axis(inner) + as_one_axis(columns));
  Value product = graph.add("matmul", {left, right});
  if (columns.size() > 1) {
    const Value outer_sizes = graph.add("shape", {product}, ShapeAttributes{.end = -1});
    const Value sizes = graph.add("concat", {outer_sizes, sizes_of_labels(graph, b, columns)});
    product = graph.add("reshape_view", {product, sizes}, ReshapeAttributes{.zero_is_size = true});
  }
  return {product, batch + rows + (columns.empty() ? as_one_axis("") : columns)};
}

/// `needed` are the labels that outlast this product, in the order that they are best left in.
WEFT_COLD inline Labelled multiplied(Composer& graph, Labelled a, Labelled b,
                                     const std::string& needed, bool are_narrow_integers) {
  a = summed_alone(graph, a, needed + labels_outside(b.term, {&unit_label, 1}));
  b = summed_alone(graph, b, needed + labels_outside(a.term, {&unit_label, 1}));
  // An ellipsis may broadcast, so it is never an inner axis. It is summed afterwards.
  const std::string kept = with_ellipsis_first(labels_among(needed + ellipsis, a.term + b.term));
  const std::string inner = labels_outside(a.term, kept + unit_label);
  return inner.empty() || are_narrow_integers ? multiplied_elementwise(graph, a, b, kept, inner)
                                              : multiplied_as_matrices(graph, a, b, kept, inner);
}

WEFT_COLD inline std::vector<Value> compose_einsum(Composer& graph, const Composite& node) {
  const auto& [text, are_weights] = node.attributes<EinsumAttributes>();
  Equation equation{text, node.inputs.size()};
  const bool are_narrow_integers = std::ranges::any_of(node.inputs, [&](Value input) {
    const DType type = graph.type_of(input);
    return type != DType::none && !is_floating(type) && size_of(type) < 4;
  });
  Labelled result;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Labelled operand{node.inputs[i], equation.inputs[i],
                           i < are_weights.size() && are_weights[i]};
    for (const char label : operand.term) {
      --equation.uses_of(label);
    }
    std::string needed = equation.output;
    for (const char label : result.term + operand.term) {
      if (equation.uses_of(label) > 0) {
        needed += label;
      }
    }
    result = i == 0 ? operand : multiplied(graph, result, operand, needed, are_narrow_integers);
  }
  result = summed_alone(graph, result, equation.output);
  if (node.inputs.size() > 1 && result.term == equation.output) {
    return {result.value};
  }
  return {graph.add("copy", {relabelled(graph, result, equation.output)})};
}

WEFT_COLD inline Attributes read_einsum(const NodeReader& node) {
  if (!node.has("equation")) {
    fail({"it needs an equation"});
  }
  EinsumAttributes attributes{std::string{node.text("equation", "")}};
  for (std::size_t i = 0; node.has_input(i); ++i) {
    attributes.are_weights.push_back(node.constant_input(i).desc().present());
  }
  return attributes;
}

WEFT_UNIQUE inline constexpr Contract einsum_contract{
    .name = "einsum",
    .inputs = {{.name = "x0", .repeats = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<EinsumAttributes>,
    .node = {"Einsum", "equation", read_einsum},
    .compose = compose_einsum,
};

}  // namespace detail
}  // namespace weft
