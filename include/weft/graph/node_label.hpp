// Which of the manifest's nodes a node of the graph stands for. The text for messages is made only
// when one needs it, and a node that stands for one other takes no memory of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/io/manifest.hpp>

namespace weft::detail {

class NodeLabel {
 public:
  /// Why a node of a quantised model is computed in FP32, or null.
  const char* fallback = nullptr;

  /// For a copy to an output, which stands for no node.
  NodeLabel() = default;

  /// The manifest outlives this, and may still grow.
  NodeLabel(const Manifest& manifest, std::size_t node) : manifest_{&manifest}, only_{node} {}

  /// Places among the manifest's nodes, in rising order.
  [[nodiscard]] std::span<const std::size_t> origins() const {
    if (manifest_ == nullptr || !several_.empty()) {
      return several_;
    }
    return {&only_, 1};
  }

  /// Stands for the other's nodes as well.
  WEFT_COLD void include(const NodeLabel& other) {
    if (manifest_ == nullptr) {
      *this = other;
      return;
    }
    std::vector<std::size_t> all(origins().size() + other.origins().size());
    all.erase(std::ranges::set_union(origins(), other.origins(), all.begin()).out, all.end());
    several_ = std::move(all);
    fallback = fallback != nullptr ? fallback : other.fallback;
  }

  /// `node 3 (MatMul) + node 4 (Add)`
  WEFT_COLD friend std::string to_string(const NodeLabel& label) {
    std::string text;
    for (const std::size_t origin : label.origins()) {
      append(text,
             {text.empty() ? "" : " + ", describe_node(label.manifest_->nodes[origin], origin)});
    }
    return text.empty() ? "the copy to an output" : text;
  }

 private:
  const Manifest* manifest_ = nullptr;
  std::size_t only_ = 0;
  std::vector<std::size_t> several_;  // In place of that, unless it is empty.
};

}  // namespace weft::detail
