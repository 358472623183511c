// What selection, plans and sessions need of a device with its own memory. backends/gpu has one.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/registry/kernel.hpp>
#include <weft/runtime/allocator.hpp>

namespace weft::detail {

/// Its allocations are addresses that the host cannot read, but that views, arenas and the checks
/// on overlap treat like any others. Its kernels take those, and copy any other operand over and
/// back. Work is queued, and done in order.
class Accelerator : public Allocator {
 public:
  [[nodiscard]] virtual const char* name() const = 0;

  /// Whether an address is in one of its allocations.
  [[nodiscard]] virtual bool holds(const void* address) const = 0;

  /// For its kernels, these stand in for the Kernel's own functions.
  [[nodiscard]] virtual const char* declines(const Kernel& kernel,
                                             const Problem& problem) const = 0;
  [[nodiscard]] virtual const char* defers(const Kernel& kernel, const Problem& problem) const = 0;

  /// A plan lasts as long as what this gives. That is null if the driver turns out not to run the
  /// kernel, which from then on declines. `is_passing` means that the shapes will soon be others.
  virtual std::shared_ptr<void> plan(const Kernel& kernel, Call& call, bool is_passing) = 0;

  /// A variant is one of its kernels with other parameters, and is named `KERNEL:PARAMETERS`. These
  /// give the one of that name or null, and those that are one step away, for tuning to try.
  virtual const Kernel* variant(const Kernel& kernel, std::string_view name) = 0;
  virtual std::vector<const Kernel*> neighbours(const Kernel& kernel, const Problem& problem) = 0;

  /// Calls the contract's locate_fault, with the inputs of integers brought to the host.
  virtual std::string locate_fault(const Contract& contract, const Problem& problem) = 0;

  /// Element (0, ..., 0) of a copy of `elements`. All who hold one for a `key` share it.
  virtual std::shared_ptr<void> resident(const void* key, const InputView& elements) = 0;

  /// Copy a tensor that lies alike on both sides. When they return, the host's is done with.
  virtual RunStatus upload(const TensorDesc& desc, const void* from, void* to) noexcept = 0;
  virtual RunStatus download(const TensorDesc& desc, const void* from, void* to) noexcept = 0;

  /// Nanoseconds by the device's clock, for what was queued between the two. It waits for that.
  virtual void start_timing() = 0;
  virtual double stop_timing() = 0;

 protected:
  ~Accelerator() = default;
};

}  // namespace weft::detail
