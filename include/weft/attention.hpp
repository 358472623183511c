// Scaled dot-product attention. ops/attention/attention.hpp has the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/attention/attention_reference.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/attention/attention.hpp>
#endif

namespace weft {

/// The fields from `causal` on are those of AttentionAttributes.
struct AttentionOptions {
  InputView mask = {};         ///< bool, or added. It broadcasts to [batch, head, query, key].
  InputView key_lengths = {};  ///< i64[batch]: how many of each batch's keys count.
  Causal causal = Causal::none;
  std::optional<double> scale = {};
  double softcap = 0;
  Index heads = 0;
  Index kv_heads = 0;
  Index window_before = -1;
  Index window_after = -1;
};

inline namespace WEFT_FRONT {

inline Operator attention_operator() {
  return WEFT_BUILTIN_OPERATOR(attention);
}

/// k and v may be slices of a cache that has room for more tokens.
inline void attention(const Context& context, const InputView& q, const InputView& k,
                      const InputView& v, const OutputView& y,
                      const AttentionOptions& options = {}) {
  const AttentionAttributes attributes{options.causal,      options.scale,    options.softcap,
                                       options.heads,       options.kv_heads, options.window_before,
                                       options.window_after};
  detail::Operand inputs[] = {q, k, v, options.mask, {}, {}, options.key_lengths, {}, {}};
  detail::Operand outputs[] = {y, {}, {}, {}};
  detail::call_once(context, attention_operator(), &attributes, inputs, outputs);
}

inline void attention(const InputView& q, const InputView& k, const InputView& v,
                      const OutputView& y, const AttentionOptions& options = {}) {
  attention(Context{}, q, k, v, y, options);
}

}  // namespace WEFT_FRONT
}  // namespace weft
