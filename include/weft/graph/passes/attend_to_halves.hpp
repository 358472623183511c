// Where attention was written out, it reads a cache of halves through a cast, which converts all of
// the cache for every token. Once it is one node, it can take the same views of the halves instead.
#pragma once

#include <optional>

#include <weft/graph/passes/share_heads.hpp>
#include <weft/graph/rewriter.hpp>
#include <weft/ops/shape/part_views.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

/// If `source` is a cast of halves, under views that suit any strides: the halves, under the same.
WEFT_COLD inline std::optional<NodeInput> halves_under(Rewriter& rewriter, const NodeInput& source,
                                                       int most_views = 8) {
  const Node* node = rewriter.producer(source);
  if (node == nullptr || most_views == 0 || node->memory_order.rank() != 0) {
    return {};
  }
  if (node->is(cast_contract)) {
    return is_half(rewriter.desc(node->inputs[0]).dtype()) ? std::optional{node->inputs[0]}
                                                           : std::nullopt;
  }
  const auto halves = node->is_among({&same_view, &permuted_view, &unsqueeze_view, &expand_view,
                                      &slice_view, &shared_heads_view})
                          ? halves_under(rewriter, node->inputs[0], most_views - 1)
                          : std::nullopt;
  if (!halves) {
    return {};
  }
  Node view = *node;
  view.inputs[0] = *halves;
  return rewriter.prepare(std::move(view));
}

WEFT_COLD inline void attend_to_halves(Rewriter& rewriter, Node& node) {
  using namespace attention_input;
  if (!node.is(attention_contract)) {
    return;
  }
  const auto keys = halves_under(rewriter, node.inputs[k]);
  const auto values = halves_under(rewriter, node.inputs[v]);
  if (keys && values) {
    Node fused = node;
    fused.inputs[k] = *keys;
    fused.inputs[v] = *values;
    rewriter.replace(node, std::move(fused));
  }
}

}  // namespace weft::detail
