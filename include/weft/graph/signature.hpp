// A signature is all that a session's passes may know of the shapes. Shapes with one signature are
// fused alike, so a session may keep what it fused for some of them, and no result depends on which
// came first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/graph/inference.hpp>
#include <weft/ops/shape/part_views.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

using Signature = std::vector<std::uint32_t>;

/// With fewer elements, a line fills too little of a vector.
inline constexpr Index shortest_line = 8;

/// Its rank, which of its sizes are 0 or 1, and whether its channels and its rows make lines.
inline std::uint32_t signature_of(const TensorDesc& desc) {
  std::uint32_t bits = 1;  // This marks the rank.
  bits = bits << 1 | (desc.rank() > 2 && desc.size(1) >= shortest_line ? 1U : 0U);
  bits = bits << 1 | (desc.size(-1) >= shortest_line ? 1U : 0U);
  for (const Index size : desc.shape()) {
    bits = bits << 2 | static_cast<std::uint32_t>(smaller(size, 2));
  }
  return bits;
}

/// For a reshape: a bit for each axis of one shape that ends where some axis of the other does.
inline std::uint32_t shared_ends(const TensorDesc& one, const TensorDesc& other) {
  std::uint32_t bits = 0;
  Index count = 1;
  Index other_count = 1;
  for (int axis = 0, other_axis = 0; one.count() != 0 && axis < one.rank(); ++axis) {
    count *= one.size(axis);
    while (other_count < count) {
      other_count *= other.size(other_axis++);
    }
    bits |= (other_count == count ? 1U : 0U) << axis;
  }
  return bits;
}

/// What a gather selects, if its index is one constant that is in range.
inline std::optional<SelectAttributes> selection_of(const Node& gather, const TensorDesc& x) {
  const SharedConstant& indices = gather.inputs[1].constant;
  if (indices == nullptr || indices->operand().desc.rank() != 0) {
    return {};
  }
  const int axis = gather.attributes_as<AxisAttributes>().axis;
  const Index index = integer_at(indices->operand().desc.dtype(), indices->source().data(), 0);
  const bool is_in_range = index >= -x.size(axis) && index < x.size(axis);
  return is_in_range ? std::optional{SelectAttributes{axis, index}} : std::nullopt;
}

inline bool has_unit_steps(const Node& slice) {
  const Dims& steps = slice.attributes_as<SliceAttributes>().steps;
  return !slice.computes_shape_operand(4) && std::ranges::count(steps, 1) == steps.rank();
}

/// What decides whether the node, and the reshapes after it, can be views.
inline std::uint32_t signature_of(const Node& node, std::span<const Operand> values) {
  const TensorDesc& x = values[node.inputs.empty() ? absent_value : node.inputs[0].value].desc;
  const TensorDesc& y = values[node.outputs[0]].desc;
  if (!x.present()) {
    return 0;
  }
  if (node.is(reshape_view) || node.is(flatten_view)) {
    return shared_ends(x, y) << max_rank | shared_ends(y, x);
  }
  if (node.is(gather_contract)) {
    return selection_of(node, x) ? 1 : 0;
  }
  std::uint32_t whole_axes = 0;
  for (int axis = 0; node.is(slice_contract) && axis < x.rank(); ++axis) {
    whole_axes |= (x.size(axis) == y.size(axis) ? 1U : 0U) << axis;
  }
  return whole_axes;
}

/// `are_ports_dense` says that the graph's inputs and outputs are all contiguous.
inline void write_signature(const Graph& graph, std::span<const Operand> values,
                            bool are_ports_dense, Signature& signature) {
  signature.clear();
  signature.push_back(are_ports_dense ? 1 : 0);
  for (const Operand& value : values) {
    signature.push_back(signature_of(value.desc));
  }
  for (const Node& node : graph.nodes) {
    signature.push_back(signature_of(node, values));
  }
}

}  // namespace weft::detail
