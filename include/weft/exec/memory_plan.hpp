// Places a run's intermediate values in one arena. Values whose lifetimes do not meet share memory.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/graph.hpp>

namespace weft::detail {

/// Hands out ranges of an arena that grows at its end, best fit first.
class ArenaLayout {
 public:
  [[nodiscard]] Index size() const { return size_; }

  Index take(Index bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      forget(offset);
      give_back(offset + bytes, room - bytes);
      return offset;
    }
    Index offset = size_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == size_) {
      offset = by_offset_.rbegin()->first;
      forget(offset);
    }
    size_ = offset + bytes;
    return offset;
  }

  /// Joins the range to its free neighbours.
  void give_back(Index offset, Index bytes) {
    if (bytes == 0) {
      return;
    }
    if (by_offset_.contains(offset + bytes)) {
      bytes += forget(offset + bytes);
    }
    auto before = by_offset_.lower_bound(offset);
    if (before != by_offset_.begin() && (--before, before->first + before->second == offset)) {
      offset = before->first;
      bytes += forget(offset);
    }
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

 private:
  Index forget(Index offset) {
    const Index bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  // The free ranges, twice over.
  std::map<Index, Index> by_offset_;
  std::set<std::pair<Index, Index>> by_size_;
  Index size_ = 0;
};

/// For each value, the one whose memory it is a view of, or itself.
inline std::vector<ValueId> find_roots(std::span<const Node> nodes, std::size_t count) {
  std::vector<ValueId> roots(count);
  std::iota(roots.begin(), roots.end(), 0);
  for (const Node& node : nodes) {
    if (node.is_view()) {
      roots[node.outputs[0]] = roots[node.inputs[0].value];
    }
  }
  return roots;
}

struct MemoryPlan {
  struct Placement {
    Index offset = 0;
    Index bytes = 0;  ///< 0 for a value that is not in the arena, or is a view.
  };

  std::vector<Placement> placements;  ///< For each value.
  /// Inputs, and the results that overwrite them. The plan holds only while they lie alike.
  std::vector<std::pair<ValueId, ValueId>> in_place;
  Index arena_bytes = 0;
};

class MemoryPlanner {
 public:
  /// `bytes` has each value's size, or 0 if it lives elsewhere. Without `values`, nothing runs in
  /// place.
  MemoryPlanner(std::span<const Node> nodes, std::span<const Index> bytes,
                std::span<const Operand> values = {})
      : nodes_{nodes},
        bytes_{bytes},
        values_{values},
        roots_{find_roots(nodes, bytes.size())},
        last_use_(bytes.size()),
        is_offset_(bytes.size()),
        plan_{std::vector<MemoryPlan::Placement>(bytes.size()), {}} {}

  /// Refuses an arena larger than `limit`.
  WEFT_COLD MemoryPlan plan(Index limit) && {
    for (const Node& node : nodes_) {
      for_each_root(node, [&](ValueId root) { last_use_[root] = &node; });
      if (node.is_view()) {
        is_offset_[node.outputs[0]] =
            is_offset_[node.inputs[0].value] || node.op.contract->view_offset != nullptr;
      }
    }
    ArenaLayout arena;
    for (const Node& node : nodes_) {
      for (const ValueId value : node.outputs) {
        const Index size = round_up(bytes_[value], alignment);
        if (size > 0 && (value != node.outputs[0] || !take_over_input(node, size))) {
          plan_.placements[value] = {arena.take(size), size};
          check_limit("planned bytes", arena.size(), "planned_bytes", smaller(limit, largest_size));
        }
      }
      for_each_root(node, [&](ValueId root) {
        if (last_use_[root] == &node) {
          last_use_[root] = nullptr;
          arena.give_back(plan_.placements[root].offset, plan_.placements[root].bytes);
        }
      });
    }
    plan_.arena_bytes = arena.size();
    return std::move(plan_);
  }

 private:
  template <class Visit>
  void for_each_root(const Node& node, const Visit& visit) const {
    if (node.is_step()) {
      node.for_each_read([&](ValueId value) { visit(roots_[value]); });
      std::ranges::for_each(node.outputs, visit);
    }
  }

  /// Gives the first result the placement of an input that dies here, if the contract allows.
  bool take_over_input(const Node& node, Index size) {
    const ValueId result = node.outputs[0];
    for (std::size_t i = 0; !values_.empty() && i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i].value;
      const ValueId root = roots_[input];
      const auto is_harmless = [&](const NodeInput& other) {
        const auto place = static_cast<std::size_t>(&other - node.inputs.data());
        return roots_[other.value] != root ||
               (other.value == input && parameter_of(node.op.contract->inputs, place).in_place);
      };
      if (is_harmless(node.inputs[i]) && !is_offset_[input] && last_use_[root] == &node &&
          plan_.placements[root].bytes >= size &&
          values_[input].desc.same_elements(values_[result].desc) &&
          std::ranges::all_of(node.inputs, is_harmless)) {
        plan_.placements[result] = plan_.placements[root];
        plan_.in_place.emplace_back(input, result);
        last_use_[root] = nullptr;
        return true;
      }
    }
    return false;
  }

  std::span<const Node> nodes_;
  std::span<const Index> bytes_;
  std::span<const Operand> values_;
  std::vector<ValueId> roots_;
  std::vector<const Node*> last_use_;
  std::vector<bool> is_offset_;  // Whether a value may begin elsewhere than its root.
  MemoryPlan plan_;
};

}  // namespace weft::detail
