// The passes in their order.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/options.hpp>
#include <weft/graph/passes/attend_to_halves.hpp>
#include <weft/graph/passes/compress_diagonals.hpp>
#include <weft/graph/passes/compute_in_integers.hpp>
#include <weft/graph/passes/drop_copies.hpp>
#include <weft/graph/passes/fold_batch_norms.hpp>
#include <weft/graph/passes/fold_constants.hpp>
#include <weft/graph/passes/fuse_block_products.hpp>
#include <weft/graph/passes/fuse_chains.hpp>
#include <weft/graph/passes/fuse_epilogues.hpp>
#include <weft/graph/passes/keep_channels_last.hpp>
#include <weft/graph/passes/keep_weights_quantized.hpp>
#include <weft/graph/passes/narrow_softmax.hpp>
#include <weft/graph/passes/recognise_activations.hpp>
#include <weft/graph/passes/recognise_attention.hpp>
#include <weft/graph/passes/recognise_norms.hpp>
#include <weft/graph/passes/recognise_softmax.hpp>
#include <weft/graph/passes/scale_integer_sums.hpp>
#include <weft/graph/passes/share_heads.hpp>
#include <weft/graph/passes/share_weights.hpp>
#include <weft/graph/passes/skip_idle_reshapes.hpp>
#include <weft/graph/passes/widen_halves.hpp>
#include <weft/graph/weight_slab.hpp>

namespace weft::detail {

/// A pass that looks for one of a few operators is spared its sweep through a graph that has none.
inline bool has_any(std::span<const Node> nodes, std::initializer_list<const Contract*> sought) {
  return std::ranges::any_of(nodes, [&](const Node& node) { return node.is_among(sought); });
}

/// When a model is loaded. No shapes are known, but most values' types are.
WEFT_COLD inline void run_passes(Graph& graph, std::span<const DType> types,
                                 const LoadOptions& options, LoadBudgets& budgets) {
  const auto rewrite = [&](Rewriter::Pass pass) {
    Program program{std::move(graph.nodes), std::vector<Operand>(graph.value_count), types};
    Rewriter{graph, program, budgets.rewriting}.run(pass);
    graph.nodes = std::move(program.nodes);
    graph.value_count = program.values.size();
  };
  if (has_any(graph.nodes, {&dequantize_contract, &dequantize_packed_contract})) {
    if (options.fold_constants) {
      ConstantFolder{graph, budgets.folding}.run(dequantizes);
    }
    if (options.compute_in_integers) {
      rewrite(compute_in_integers);
    }
    if (options.keep_weights_quantized) {
      rewrite(keep_weights_quantized);
    }
    if (options.compute_in_integers) {
      rewrite(note_fallbacks);
    }
  }
  if (options.block_activations) {
    choose_block_activations(graph, *options.block_activations);
  }
  if (options.fold_constants) {
    share_joined_blocks(graph);
    ConstantFolder{graph, budgets.folding}.run();
  }
  if (options.fuse_block_products && has_any(graph.nodes, {&block_matmul_contract})) {
    rewrite(fuse_gate);
    join_products(graph, budgets.rewriting);
    rewrite(fuse_norm);
  }
  if (options.fold_batch_norms &&
      has_any(graph.nodes, {&conv_contract, &conv_transpose_contract})) {
    rewrite(fold_batch_norms);
  }
  share_weights(graph);
  give_blocks_a_slab(graph);
}

/// Patterns match their constants only as closely as FP32 needs, and attention in f64 is slow.
template <Rewriter::Pass pass>
void unless_f64(Rewriter& rewriter, Node& node) {
  if (rewriter.desc({node.outputs[0]}).dtype() != DType::f64) {
    pass(rewriter, node);
  }
}

/// Whether these passes fuse may depend on the sizes, so for Precision::reproducible they must not
/// change any bits. That holds only in FP32: halves would no longer be rounded between the parts.
template <Rewriter::Pass pass>
void if_f32(Rewriter& rewriter, Node& node) {
  if (rewriter.desc({node.outputs[0]}).dtype() == DType::f32) {
    pass(rewriter, node);
  }
}

/// When a session meets shapes that nothing has been fused for. Of those, a pass may go only by
/// what graph/signature.hpp holds.
WEFT_COLD inline Program run_passes(const Graph& graph, Program program,
                                    const SessionOptions& options, bool are_ports_dense,
                                    bool is_reproducible) {
  using enum Function;
  const auto rewrite = [&](bool is_on, Rewriter::Pass pass,
                           std::initializer_list<const Contract*> sought) {
    if (options.fuse && is_on && (sought.size() == 0 || has_any(program.nodes, sought))) {
      Budget budget{*graph.model};
      Rewriter{graph, program, budget}.run(pass);
    }
  };
  rewrite(options.drop_copies, skip_idle_reshapes, {&reshape_view});
  rewrite(options.recognise_norms, unless_f64<recognise_norms>, {&function_contract<sqrt>});
  rewrite(options.recognise_activations, unless_f64<recognise_activations>,
          {&function_contract<sigmoid>, &function_contract<erf>, &function_contract<tanh>});
  rewrite(options.recognise_softmax, recognise_softmax, {&function_contract<exp>});
  rewrite(true, narrow_softmax, {&joined_softmax_contract<false>, &joined_softmax_contract<true>});
  rewrite(options.recognise_attention, unless_f64<recognise_attention>, {&softmax_contract<false>});
  if (options.fuse && options.compress_diagonals &&
      has_any(program.nodes, {&trilu_contract, &range_contract, &attention_contract})) {
    compress_diagonals(graph, program);
  }
  rewrite(options.fuse_epilogues, scale_integer_sums,
          {&matmul_integer_contract, &quantized_conv_contract});
  rewrite(options.fuse_epilogues,
          is_reproducible ? if_f32<fuse_epilogues_in_order> : fuse_epilogues, {});
  rewrite(options.fuse_chains, is_reproducible ? if_f32<fuse_chains> : fuse_chains, {});
  if (options.fuse && options.keep_channels_last) {
    keep_channels_last(graph, program);
  }
  if (options.fuse && options.drop_copies) {
    CopyDropper{graph, program, are_ports_dense}.run();
    if (has_any(program.nodes, {&attention_contract})) {
      share_heads(graph, program);
    }
  }
  rewrite(options.drop_copies && !graph.model->state.empty(), attend_to_halves, {&cast_contract});
  return program;
}

}  // namespace weft::detail
