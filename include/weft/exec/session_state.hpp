// The tensors that stay in a session from one run to the next.
//
// A cache has one block of memory, with room for the capacity along its axis. A run reads its front
// as the input, and writes a longer front as the output:
//
//     | past               | added |                   |
//     | present                    |          capacity |
//
// Any other state has two blocks, which change places after a run. So one that fails changes
// nothing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/exec/partition.hpp>
#include <weft/graph/graph.hpp>

namespace weft::detail {

/// For each run: describe_inputs(), plan the graph, place_outputs(), run it, and commit().
class SessionState {
 public:
  /// A `capacity` of 0 is the model's.
  WEFT_COLD SessionState(const ModelInfo& model, Index capacity, const Context& context)
      : model_{model},
        device_{device_for_caches(context, model)},
        capacity_{model.capacity_for(capacity)},
        inputs_(model.state.size()),
        outputs_(model.state.size()) {
    if (capacity_ <= 0 && std::ranges::any_of(model.state, &StateVariable::is_cache)) {
      fail(
          {"the model has a cache, so SessionOptions::state_capacity must say how long it can be"});
    }
    if (model.state_capacity > 0 && capacity_ > model.state_capacity) {
      fail({"a context of ", capacity_, " is longer than the model's, of ", model.state_capacity});
    }
    Allocator* const host = context.options().allocator;
    for (const StateVariable& variable : model.state) {
      const bool on_device = variable.is_cache && device_ != nullptr;
      slots_.push_back(
          {&variable, on_device, {}, Buffer{on_device ? device_ : host}, Buffer{host}});
    }
  }

  [[nodiscard]] bool empty() const { return slots_.empty(); }

  /// The graph's last inputs, and its last outputs.
  [[nodiscard]] std::span<Operand> inputs() { return inputs_; }
  [[nodiscard]] std::span<Operand> outputs() { return outputs_; }

  /// `sizes` are those of the run's own inputs.
  void describe_inputs(const Sizes& sizes) {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      inputs_[i].desc =
          (slot.kept.present() ? slot.kept : start(slot, sizes)).with_device(slot.on_device);
      inputs_[i].data = slot.memory.data();
    }
  }

  void place_outputs() {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      const StateVariable& variable = *slot.variable;
      const TensorDesc& result = outputs_[i].desc;
      if (result.dtype() != variable.past.dtype || result.rank() != inputs_[i].desc.rank()) {
        fail({"output \"", variable.present.name, "\" is ", result, ", but input \"",
              variable.past.name, "\", which it is bound to, is ", variable.past});
      }
      // A cache's other sizes change only while it is empty, so it never moves with anything in it.
      Buffer& memory = variable.is_cache ? slot.memory : slot.next;
      if (!variable.is_cache || !slot.kept.present()) {
        reserve(memory, variable.is_cache ? variable.cut(result, capacity_, capacity_) : result);
      }
      inputs_[i].data = slot.memory.data();
      outputs_[i].data = memory.data();
    }
  }

  void commit() {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[i];
      const bool is_empty_cache = slot.variable->is_cache && outputs_[i].desc.count() == 0;
      slot.kept = is_empty_cache ? TensorDesc{} : outputs_[i].desc.with_device(false);
      if (!slot.variable->is_cache) {
        std::swap(slot.memory, slot.next);
      }
    }
  }

  /// After a plan for empty caches: describes them as so long that the same run would fill them,
  /// and gives that length.
  WEFT_COLD Index describe_as_nearly_full() {
    Index room = capacity_;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (const StateVariable& variable = *slots_[i].variable; variable.is_cache) {
        room = smaller(room, capacity_ - outputs_[i].desc.size(variable.axis));
      }
    }
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (const StateVariable& variable = *slots_[i].variable; variable.is_cache) {
        inputs_[i].desc =
            variable.cut(outputs_[i].desc, room, capacity_).with_device(slots_[i].on_device);
      }
    }
    return room;
  }

  /// Of the longest cache.
  [[nodiscard]] Index length() const {
    Index longest = 0;
    for (const Slot& slot : slots_) {
      longest = larger(longest, slot.length());
    }
    return longest;
  }

  void reset() {
    for (Slot& slot : slots_) {
      slot.kept = {};
    }
  }

  void truncate(Index kept) {
    if (const auto other = std::ranges::find(model_.state, false, &StateVariable::is_cache);
        other != model_.state.end()) {
      fail({"\"", other->past.name, "\" cannot be cut back: the model does not only append to it"});
    }
    if (kept < 0 || kept > length()) {
      fail({"the state cannot be cut back to ", kept, ": its length is ", length()});
    }
    for (Slot& slot : slots_) {
      if (slot.length() > kept) {
        slot.kept = kept == 0 ? TensorDesc{} : slot.variable->cut(slot.kept, kept, capacity_);
      }
    }
  }

  /// On the host.
  [[nodiscard]] WEFT_COLD InputView find(std::string_view name) {
    for (Slot& slot : slots_) {
      if (slot.variable->past.name == name || slot.variable->present.name == name) {
        return slot.kept.present() ? on_host(slot) : InputView{};
      }
    }
    fail({"the session has no state named \"", name, "\""});
  }

 private:
  struct Slot {
    const StateVariable* variable;
    bool on_device;
    TensorDesc kept;  ///< Absent until a run has given it something.
    Buffer memory;
    Buffer next;  ///< For a cache, which needs none: the host's copy of one on a device.

    [[nodiscard]] Index length() const {
      return variable->is_cache && kept.present() ? kept.size(variable->axis) : 0;
    }
  };

  InputView on_host(Slot& slot) {
    if (!slot.on_device) {
      return {slot.memory.data(), slot.kept};
    }
    slot.next.reserve(slot.memory.size());
    raise_fault(
        {device_->download(slot.kept, slot.memory.data(), slot.next.data()).fault, "state"});
    return {slot.next.data(), slot.kept};
  }

  /// A cache starts empty, and anything else as zeros. A size that no input gives is 0.
  WEFT_COLD TensorDesc start(Slot& slot, const Sizes& sizes) {
    const StateVariable& variable = *slot.variable;
    Shape shape;
    for (const auto& [size, symbol] : *variable.past.shape) {
      const auto known = sizes.find(symbol);
      shape.push_back(symbol.empty() ? size : known == sizes.end() ? 0 : larger(known->second, 0));
    }
    const TensorDesc desc{variable.past.dtype, shape};
    if (variable.is_cache) {
      return variable.cut(desc, 0, capacity_);
    }
    reserve(slot.memory, desc);
    std::memset(slot.memory.data(), 0, slot.memory.size());
    return desc;
  }

  void reserve(Buffer& memory, const TensorDesc& desc) {
    const Index bytes = larger(desc.bytes(), 1);
    const Index growth = larger(0, bytes - static_cast<Index>(memory.size()));
    check_limit("bytes of state", bytes_ + growth, "planned_bytes",
                smaller(model_.limits.planned_bytes, largest_size));
    memory.reserve(bytes);
    bytes_ += growth;
  }

  const ModelInfo& model_;
  Accelerator* device_;
  Index capacity_;
  Index bytes_ = 0;
  std::vector<Slot> slots_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

}  // namespace weft::detail
