// Attention, y = softmax(scale * Q K^T + bias) V, without storing the matrix of scores. This is
// FlashAttention, with the L1 cache in the place of a GPU's on-chip memory:
//
//   for each head of K and V, with the heads of Q that share it      head_group.hpp
//     for each block of queries
//       for each block of keys and values in the KV cache
//         S = scale * Q K^T + bias                                   scores.hpp
//         P = exp(S - running maximum), and rescale O to match       online_softmax.hpp
//         O += P V
//       y = O / running sum
//
// Two kernels run these loops. They differ in what the lanes of a vector hold:
//
//   blocks.hpp   queries, when there are many, as in a prompt or an encoder
//   decode.hpp   keys, when there are few queries, as in generating one token
//
// This file chooses between them. ops/attention/attention.hpp defines the result, and
// written_out.hpp has what they add for a node that was fused from separate operators.
//
// Dao et al., "FlashAttention: Fast and Memory-Efficient Exact Attention with
// IO-Awareness", 2022.
#pragma once

#include <weft/backends/cpu/attention/blocks.hpp>
#include <weft/backends/cpu/attention/decode.hpp>
#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/entry.hpp>

namespace weft::detail::WEFT_TARGET {

inline const char* declines_attention(const Problem& problem) {
  if (problem.output(attention_output::scores).present()) {
    return "it does not keep the scores";
  }
  if (problem.output(attention_output::y).count() == 0 ||
      problem.input(attention_input::q).count() == 0) {
    return "q or y is empty";
  }
  return unless_float_or_half(problem);
}

inline const char* declines_decoding(const Problem& problem) {
  const AttentionShape shape{problem};
  return query_rows_of(shape) < decode_row_limit ? declines_attention(problem)
                                                 : "too many queries share a head of keys";
}

/// Writes one of ONNX's `present` outputs, if it is asked for: for each head, the past keys or
/// values and then the new ones. The kernels themselves never read this copy.
WEFT_NOINLINE inline void copy_to_present(const Call& call, const Cache& cache,
                                          const Operand& to) noexcept {
  const Heads present{to.desc, 0};
  const Index element_bytes = size_of(to.desc.dtype());
  const Index all_heads = to.desc.count() == 0 ? 0 : to.desc.size(0) * present.count;
  const double cycles = static_cast<double>(to.desc.bytes()) / 8;
  const int parts = parts_for(call.plan.threads, all_heads, cycles);
  parallel_for(call.executor, parts, all_heads, [&](Index begin, Index end, int /*part*/) {
    for (Index item = begin; item < end; ++item) {
      const Index batch = item / present.count;
      const Index head = item % present.count;
      // Source 0 is the past, which may be absent, and source 1 is the new tokens.
      for (int source = cache.part_of(0); source < 2; ++source) {
        const Heads& from = cache.parts[source];
        const std::byte* first = advanced_bytes(call.inputs[cache.inputs[source]].data,
                                                from.offset(batch, head, 0) * element_bytes);
        const Index first_token = source * cache.parts[0].tokens();
        std::byte* destination =
            advanced_bytes(to.data, present.offset(batch, head, first_token) * element_bytes);
        copy_block(element_bytes, first, from.matrix, destination, present.matrix.row_stride,
                   present.matrix.column_stride);
      }
    }
  });
}

/// `AttentionPlan` is DecodePlan or BlocksPlan.
template <class AttentionPlan>
void plan_attention(const Problem& problem, KernelPlan& plan) {
  plan.workspace_bytes = plan.emplace<AttentionPlan>(problem, plan.threads).workspace_bytes();
}

template <class AttentionPlan>
RunStatus run_attention(const Call& call) noexcept {
  const auto& plan = call.plan.state<AttentionPlan>();
  const RunStatus status = plan.shape.check_lengths(call);
  if (status.fault == nullptr) {
    copy_to_present(call, plan.shape.k, call.outputs[attention_output::present_k]);
    copy_to_present(call, plan.shape.v, call.outputs[attention_output::present_v]);
    plan.run(call);
  }
  return status;
}

inline constexpr KernelName decode_name = cpu_name("attention.any.decode");
inline constexpr KernelName blocks_name = cpu_name("attention.any.blocks");

inline constexpr Kernel attention_kernels[] = {
    cpu_kernel(decode_name, {.declines = declines_decoding,
                             .plan = plan_attention<DecodePlan>,
                             .run = run_attention<DecodePlan>,
                             .unless_reproducible = unless_fused}),
    cpu_kernel(blocks_name, {.declines = declines_attention,
                             .plan = plan_attention<BlocksPlan>,
                             .run = run_attention<BlocksPlan>,
                             .unless_reproducible = unless_fused})};

}  // namespace weft::detail::WEFT_TARGET
