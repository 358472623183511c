// Stores the images inside a convolutional network with their channels last, which is how the
// kernels are fastest. Shapes stay as ONNX has them; only strides change. A kernel at the network's
// edge reads one order and writes the other.
#pragma once

#include <algorithm>
#include <vector>

#include <weft/graph/passes/fold_batch_norms.hpp>
#include <weft/graph/rewriter.hpp>
#include <weft/graph/signature.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/norm/group_norm.hpp>
#include <weft/ops/pool/pool.hpp>
#include <weft/ops/quantize/quantize.hpp>
#include <weft/ops/quantize/quantized_conv.hpp>
#include <weft/ops/quantize/quantized_pool.hpp>
#include <weft/ops/resample/grid_sample.hpp>
#include <weft/ops/resample/resize.hpp>
#include <weft/ops/resample/roi_align.hpp>

namespace weft::detail {

/// Of reals or of bytes.
WEFT_COLD inline bool is_convolution(const Node& node) {
  return convolves(node) || node.is(quantized_conv_contract);
}

WEFT_COLD inline bool prefers_channels_last(const Node& node) {
  return is_convolution(node) || node.is_among({&max_pool_contract, &average_pool_contract,
                                                &quantized_average_pool_contract,
                                                &grid_sample_contract, &roi_align_contract});
}

WEFT_COLD inline bool works_on_any_order(const Node& node) {
  return prefers_channels_last(node) || function_of(node) ||
         node.is_among({&evaluate_contract, &batch_norm_contract, &group_norm_contract,
                        &resize_contract, &concat_contract, &pad_contract, &slice_contract,
                        &copy_contract, &quantize_contract, &dequantize_contract,
                        &dynamic_quantize_contract, &quantized_add_contract});
}

/// (0, 2, ..., 1)
inline Dims channels_last_order(int rank) {
  Dims order;
  for (int place = 0; place < rank; ++place) {
    order.push_back(place == 0 ? 0 : place + 1 < rank ? place + 1 : 1);
  }
  return order;
}

/// Whether a node is a transpose that takes the channels to the last axis or, if `back`, from it.
/// With channels last, it moves nothing.
WEFT_COLD inline bool moves_channels(const Node& node, bool back) {
  if (!node.is(permute_contract)) {
    return false;
  }
  const Dims& axes = node.attributes_as<PermuteAttributes>().axes;
  const Dims order = channels_last_order(axes.rank());
  bool fits = axes.rank() > 2;
  for (int axis = 0; fits && axis < axes.rank(); ++axis) {
    fits = back ? axes[static_cast<int>(order[axis])] == axis : axes[axis] == order[axis];
  }
  return fits;
}

WEFT_COLD inline void keep_channels_last(const Graph& graph, Program& program) {
  if (std::ranges::none_of(program.nodes, is_convolution)) {
    return;
  }
  const std::vector<bool> are_outputs = graph.are_outputs(program.values.size());
  // Whether a value leads, through such nodes alone, to one that prefers its channels last.
  std::vector<bool> is_wanted(program.values.size());
  std::for_each(program.nodes.rbegin(), program.nodes.rend(), [&](const Node& node) {
    const bool passes_on = works_on_any_order(node) && is_wanted[node.outputs[0]];
    if (node.is_step() &&
        (prefers_channels_last(node) || passes_on || moves_channels(node, false))) {
      node.for_each_read([&](ValueId value) { is_wanted[value] = !are_outputs[value]; });
    }
  });

  std::vector<bool> is_last(program.values.size());
  for (Node& node : program.nodes) {
    const ValueId result = node.outputs[0];
    const TensorDesc& desc = program.values[result].desc;
    bool follows = false;
    node.for_each_read([&](ValueId value) { follows |= is_last[value]; });
    const bool starts = is_convolution(node) || moves_channels(node, true);
    is_last[result] = (starts || (follows && works_on_any_order(node))) && is_wanted[result] &&
                      node.is_step() && desc.rank() > 2 && desc.size(1) >= shortest_line;
    if (is_last[result]) {
      node.memory_order = channels_last_order(desc.rank());
    }
  }
}

}  // namespace weft::detail
