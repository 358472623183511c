// A loaded model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/backends/builtin.hpp>
#include <weft/exec/session.hpp>
#include <weft/graph/options.hpp>
#include <weft/io/stored_model.hpp>
#include <weft/registry/context.hpp>
#include <weft/registry/families.hpp>

namespace weft {

namespace detail {
struct SegmentedGraph;
}

/// A validated graph and its weights. It never changes; copies and threads all share it.
class Model {
 public:
  // These three have all of weft's operators, and <weft/model.hpp> defines them.

  /// From a folder with a manifest.json.
  WEFT_FRONT_MEMBER inline static Model load(const std::filesystem::path& folder,
                                             const LoadOptions& options = {});

  /// From the contents of the two files, which are copied.
  WEFT_FRONT_MEMBER inline static Model from_memory(std::string_view manifest,
                                                    std::span<const std::byte> payload,
                                                    const LoadOptions& options = {});
  WEFT_FRONT_MEMBER inline static Model from_memory(std::string_view manifest,
                                                    std::string_view payload,
                                                    const LoadOptions& options = {});

  [[nodiscard]] WEFT_API const Manifest& manifest() const;

  /// StateOptions::capacity, which for a GGUF file is its context length.
  [[nodiscard]] WEFT_API Index state_capacity() const;

  /// The sizes that these inputs give the model's symbols. The inputs are checked.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
  [[nodiscard]] Sizes sizes_of(const Inputs& inputs) const {
    std::vector<TensorDesc> descs;
    descs.reserve(inputs.size());
    for (const auto& input : inputs) {
      descs.push_back(input.desc());
    }
    return sizes_for(descs);
  }

  /// Fuses, chooses kernels, packs weights and reserves memory for batches up to `sizes`.
  /// A symbol that is left out counts as 1. If the model does not take that, all this waits for the
  /// first run.
  [[nodiscard]] WEFT_API Session prepare(ContextRef context, const Sizes& sizes = {},
                                         const SessionOptions& options = {}) const;

 private:
  friend class GraphBuilder;

  explicit Model(std::shared_ptr<const detail::SegmentedGraph> graph) : graph_{std::move(graph)} {}

  [[nodiscard]] WEFT_API Sizes sizes_for(std::span<const TensorDesc> inputs) const;

  std::shared_ptr<const detail::SegmentedGraph> graph_;
};

/// As Model::load() and Model::from_memory(), with only the operators of some families.
WEFT_API Model load_model(const Families& families, const std::filesystem::path& folder,
                          const LoadOptions& options = {});
WEFT_API Model load_model(const Families& families, std::string_view manifest,
                          std::span<const std::byte> payload, const LoadOptions& options = {});

namespace detail {

/// What every loader ends with.
WEFT_API Model build_model(const Families& families, StoredModel stored,
                           const LoadOptions& options);

}  // namespace detail
}  // namespace weft
