// The switches of the passes. docs/internals/passes.md says what each does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weft/io/manifest.hpp>
#include <weft/ops/quantize/weight_format.hpp>

namespace weft {

class Context;

/// An output that each run of a session hands to the next as an input.
struct StateBinding {
  std::string input;
  std::string output;
};

/// What is bound stays in each session, and is no longer among the model's inputs and outputs.
struct StateOptions {
  std::vector<StateBinding> bindings = {};
  /// Also binds each input `past_key_values...` or `past...` to the output `present...`.
  bool past_and_present = false;
  /// f16 or bf16 halves the memory of the caches that are f32. None keeps their types.
  DType cache_type = DType::none;
  /// Unless 0, the longest that a cache can be in any session, such as the model's context.
  Index capacity = 0;
};

/// Passes that change weights run when a model is loaded, so that its sessions share the result.
struct LoadOptions {
  Limits limits = {};
  /// Needed only if the manifest names operators that were added to this context's registry.
  const Context* context = nullptr;

  bool keep_weights_quantized = true;
  bool fold_constants = true;
  bool fold_batch_norms = true;

  /// Weights among the manifest's `overridable` that become inputs, after the others, in this
  /// order.
  std::vector<std::string> overridden = {};

  /// Large weights stay in their files, which must then not be changed in place while the model
  /// lasts. Off, they are copied.
  bool map_weights = true;

  /// Off, each session does this for itself, and converts the weights again.
  bool widen_halves = true;

  /// Mixed into the seed of every random node. The draws are the same in every run of one Model.
  std::uint64_t seed = 0;

  /// Off, a graph in the QDQ form is computed in FP32 as it is written.
  bool compute_in_integers = true;

  /// If given, every product with weights in blocks takes these, whatever the model asks for.
  std::optional<BlockActivations> block_activations = {};

  bool fuse_block_products = true;

  StateOptions state = {};

  /// Adds the input `logits_to_keep`, a list of i64. The output `logits` then has a row for only
  /// those of a run's tokens.
  bool choose_logits = false;
};

struct SessionOptions {
  bool fuse = true;  ///< Off, none of the others counts.
  bool recognise_norms = true;
  bool recognise_activations = true;
  bool recognise_softmax = true;
  bool recognise_attention = true;
  bool fuse_epilogues = true;
  bool fuse_chains = true;
  bool keep_channels_last = true;
  bool drop_copies = true;
  bool run_in_place = true;
  bool compress_diagonals = true;

  /// How long each cache can grow. 0 takes StateOptions::capacity.
  Index state_capacity = 0;
};

}  // namespace weft
