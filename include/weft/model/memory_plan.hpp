// Places a run's intermediate values in one arena. Values whose lifetimes do not meet share memory.
#pragma once

#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/model/graph.hpp>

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

struct MemoryPlan {
  struct Slot {
    Index offset = 0;
    Index bytes = 0;  ///< 0 for a value that is not in the arena.
  };

  std::vector<Slot> slots;  ///< For each value.
  Index arena_bytes = 0;
};

/// `bytes` has each value's size, or 0 if it lives elsewhere. Refuses an arena larger than `limit`.
inline MemoryPlan plan_memory(std::span<const Node> nodes, std::span<const Index> bytes,
                              Index limit) {
  std::vector<const Node*> last_use(bytes.size());
  for (const Node& node : nodes) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        last_use[value] = &node;
      }
    }
  }

  MemoryPlan plan{std::vector<MemoryPlan::Slot>(bytes.size())};
  ArenaLayout arena;
  for (const Node& node : nodes) {
    for (const ValueId value : node.outputs) {
      if (const Index size = round_up(bytes[value], alignment); size > 0) {
        plan.slots[value] = {arena.take(size), size};
        check_limit("planned bytes", arena.size(), "planned_bytes", smaller(limit, largest_size));
      }
    }
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        if (last_use[value] == &node) {
          last_use[value] = nullptr;
          arena.give_back(plan.slots[value].offset, plan.slots[value].bytes);
        }
      }
    }
  }
  plan.arena_bytes = arena.size();
  return plan;
}

}  // namespace weft::detail
