// Places each value where the steps that use it run, and lists the transfers between the two sides.
//
// A value has a home, which is the host's arena or the caller's tensor, and may have a mirror on
// the other side. The device's arena is laid out like the host's, so one memory plan serves both.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include <weft/exec/memory_plan.hpp>
#include <weft/registry/planned_call.hpp>

namespace weft::detail {

inline bool prefers_device(const Context& context) {
  const Registry& registry = context.registry();
  return registry.device() != nullptr && registry.priority("gpu") >= registry.priority("cpu");
}

/// Where a session keeps its caches: on the device if its steps keep their results there, or else
/// null. Values between segments are the host's.
inline Accelerator* device_for_caches(const Context& context, const ModelInfo& model) {
  const bool stays = prefers_device(context) && !model.is_shaped_by_data &&
                     !context.options().check_nan && !is_reproducible(context);
  return stays ? context.registry().device() : nullptr;
}

struct Transfer {
  std::size_t before_step;  ///< After the last, it is the number of steps.
  bool to_device;
  const Operand* home;
  void* mirror;

  [[nodiscard]] const char* name() const { return to_device ? "upload" : "download"; }

  [[nodiscard]] RunStatus run(Accelerator& device) const noexcept {
    const bool leaves_home = to_device != home->desc.on_device();
    const void* from = leaves_home ? home->data : mirror;
    void* to = leaves_home ? mirror : home->data;
    return {
        (to_device ? device.upload(home->desc, from, to) : device.download(home->desc, from, to))
            .fault,
        name()};
  }
};

class Partition {
 public:
  /// One operand of a step. `root` is the value whose memory it is, and `home` is that value's.
  struct Use {
    std::size_t step;
    Operand* operand;
    ValueId root;
    Index offset;  ///< In bytes, from the root.
    const Operand* home;
    bool is_port;
    bool is_written;
    bool is_state;  ///< If so, what lies in its gaps is of no use to anyone.
  };

  explicit Partition(const Context& context)
      : device_{context.registry().device()},
        host_{context.options().allocator},
        keeps_results_{!context.options().check_nan},
        arena_{device_} {}

  /// Null if there is none.
  [[nodiscard]] Accelerator* device() const { return device_; }

  /// The uses are in the steps' order, each step's inputs first.
  WEFT_COLD void plan(std::span<const PlannedCall> steps, std::span<const Use> uses,
                      const MemoryPlan& memory) {
    transfers_.clear();
    mirrored_.clear();
    std::vector<Sides> valid(memory.placements.size());
    for (const Use& use : uses) {
      // To be checked for NaN, a device's kernel is left to copy its operands over and back.
      const bool on_device = keeps_results_ && steps[use.step].kernel().device != nullptr;
      const bool at_home = on_device == use.home->desc.on_device();
      Sides& sides = valid[use.root];
      if (use.home->desc.count() == 0) {
        continue;
      }
      if (!at_home) {
        sides.mirror_address = mirror_of(use, memory);
        mirrored_.emplace_back(use.operand,
                               static_cast<std::byte*>(sides.mirror_address) + use.offset);
      }
      if (use.is_written) {
        (at_home ? sides.mirror : sides.home) = false;
        sides.is_written = true;
      }
      if (!std::exchange(at_home ? sides.home : sides.mirror, true) && !use.is_written) {
        const Transfer transfer{use.step, on_device, use.home, sides.mirror_address};
        if (use.is_port || sides.is_written) {
          transfers_.push_back(transfer);
        } else {  // It follows from the shapes, so it lasts as long as the plan.
          raise_fault(transfer.run(*device_));
        }
      }
    }
    for (const Use& use : uses) {
      if (use.is_port && !std::exchange(valid[use.root].home, true)) {
        const TensorDesc& desc = use.home->desc;
        if (desc.on_device() && !use.is_state && desc.span_bytes() != desc.bytes()) {
          fail(
              {"an output that the CPU computes for a device can have no gaps, but one is ", desc});
        }
        transfers_.push_back(
            {steps.size(), desc.on_device(), use.home, valid[use.root].mirror_address});
      }
    }
  }

  /// Until the next plan().
  WEFT_COLD void release_memory() {
    arena_ = Buffer{device_};
    mirrors_.clear();
  }

  /// After the operands have been given their homes' addresses.
  void bind() const noexcept {
    for (const auto& [operand, address] : mirrored_) {
      operand->data = address;
    }
  }

  [[nodiscard]] RunStatus run_transfers(std::size_t before_step) const noexcept {
    for (const Transfer& transfer : before(before_step)) {
      if (const RunStatus status = transfer.run(*device_); !status.ok()) {
        return status;
      }
    }
    return {};
  }

  [[nodiscard]] std::span<const Transfer> before(std::size_t step) const noexcept {
    return std::ranges::equal_range(transfers_, step, {}, &Transfer::before_step);
  }

 private:
  /// Which have the value's elements.
  struct Sides {
    bool home = true;
    bool mirror = false;
    bool is_written = false;  ///< By any step so far.
    void* mirror_address = nullptr;
  };

  void* mirror_of(const Use& use, const MemoryPlan& memory) {
    if (const MemoryPlan::Placement& placement = memory.placements[use.root]; placement.bytes > 0) {
      arena_.reserve(memory.arena_bytes);
      return arena_.data() + placement.offset;
    }
    const TensorDesc& desc = use.home->desc;
    Buffer& buffer =
        mirrors_.try_emplace({use.root, desc.on_device()}, desc.on_device() ? host_ : device_)
            .first->second;
    buffer.reserve(desc.span_bytes());
    return buffer.data() - desc.first_byte();
  }

  Accelerator* device_;
  Allocator* host_;
  bool keeps_results_;
  Buffer arena_;
  std::map<std::pair<ValueId, bool>, Buffer> mirrors_;  // Of what is not in the arena.
  std::vector<std::pair<Operand*, void*>> mirrored_;
  std::vector<Transfer> transfers_;
};

}  // namespace weft::detail
