// One use of an operator, kept ready to run. Plans and sessions are made of these.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <weft/registry/constant.hpp>
#include <weft/registry/launch.hpp>

namespace weft::detail {

/// Fill in the operands' descriptors, plan(), fill in their addresses and the workspace, run().
/// Planning again for other shapes allocates nothing, unless it needs weights packed another way.
class PlannedCall {
 public:
  /// Takes the operator's kernels as the context's registry has them now. The counts matter only
  /// for operands that repeat.
  WEFT_ON_DEMAND
  PlannedCall(const Context& context, const Operator& op, const Attributes& attributes,
              std::size_t inputs = 0, std::size_t outputs = 0)
      : context_{&context},
        contract_{op.contract},
        changed_kernels_{context.registry().has_changed(op) ? context.registry().kernels(op)
                                                            : std::vector<Kernel>{}},
        kernels_{context.registry().has_changed(op) ? changed_kernels_ : op.kernels},
        preferences_{context.registry().preferences()},
        attributes_{checked_attributes(*op.contract, attributes)},
        constants_(operand_count(op.contract->inputs, inputs)),
        operands_(constants_.size() + operand_count(op.contract->outputs, outputs)),
        check_nan_{context.options().check_nan},
        call_{} {
    const std::span<Operand> all{operands_};
    static_cast<Problem&>(call_) = {all.first(constants_.size()), all.subspan(constants_.size()),
                                    attributes_.data(), context.options().precision};
  }

  // call_ points into the vectors, which keep their memory when moved but not when copied.
  PlannedCall(PlannedCall&&) noexcept = default;
  PlannedCall& operator=(PlannedCall&&) noexcept = default;

  [[nodiscard]] const Contract& contract() const { return *contract_; }
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] Call& call() { return call_; }
  [[nodiscard]] const Call& call() const { return call_; }

  /// A null constant changes nothing.
  void set_constant(std::size_t input, SharedConstant constant) {
    if (constant != nullptr) {
      call_.inputs[input] = constant->operand();
      constants_[input] = std::move(constant);
    }
  }

  void plan() { plan(select(*contract_, kernels_, call_, tuned())); }

  /// Only sets kernel(), and gives the size of the packed weights that planning with it needs.
  Index choose() {
    kernel_ = &select(*contract_, kernels_, call_, tuned());
    const Packing* packing = kernel_->packing;
    return packing != nullptr && call_.is_constant(packing->input)
               ? static_cast<Index>(packing->bytes(call_))
               : 0;
  }

  /// With a kernel that accepts the problem, or the next choice if a driver will not run that one.
  void plan(const Kernel& kernel) {
    kernel_ = &kernel;
    call_.packed = nullptr;
    for (std::size_t i = 0; i < constants_.size(); ++i) {
      const bool packs = kernel.packing != nullptr && i == kernel.packing->input;
      if (!call_.is_constant(i)) {
        continue;
      }
      if (packs) {
        call_.packed = constants_[i]->packed(*kernel.packing, call_);
      }
      call_.inputs[i].data =
          packs && call_.packed != nullptr ? nullptr : constants_[i]->plain(call_);
      if (kernel.device != nullptr) {
        on_device_.resize(constants_.size());
        on_device_[i] =
            kernel.device->resident(constants_[i].get(), {call_.inputs[i].data, call_.input(i)});
        call_.inputs[i].data = on_device_[i].get();
      }
    }
    device_plan_ = plan_kernel(*context_, kernel, call_, kernel.device != nullptr && is_passing());
    if (kernel.device != nullptr && device_plan_ == nullptr) {
      plan();
    }
  }

  /// The kernel that is chosen without tuning, and then those that tuning could put in its place.
  WEFT_ON_DEMAND
  [[nodiscard]] std::vector<const Kernel*> candidates() const {
    std::vector<const Kernel*> found{&select(*contract_, kernels_, call_, nullptr)};
    for (const Kernel& kernel : kernels_) {
      if (&kernel != found[0] && can_replace(kernel, found[0], call_)) {
        found.push_back(&kernel);
      }
    }
    return found;
  }

  [[nodiscard]] WEFT_INLINE RunStatus run() const noexcept {
    return launch(*kernel_, call_, check_nan_);
  }

  /// The message for a fault that run() has just given, while the inputs are as they were.
  [[nodiscard]] WEFT_COLD std::string describe_fault(RunStatus status) const {
    return detail::describe_fault(*contract_, *kernel_, call_, status);
  }

  void raise_fault(RunStatus status) const {
    if (!status.ok()) [[unlikely]] {
      fail({describe_fault(status)});
    }
  }

  /// Stands for the problem in tuning.
  [[nodiscard]] Index key() const { return problem_key(*contract_, call_, preferences_.device); }

  [[nodiscard]] std::string explain() const {
    return explain_choice(*contract_, kernels_, call_, tuned());
  }

 private:
  [[nodiscard]] const char* tuned() const { return preferences_.kernel_for(*contract_, call_); }

  /// Whether the problem is none of the first few that this has planned on a device.
  WEFT_COLD bool is_passing() {
    const Index problem = key();
    for (Index& first : first_problems_) {
      if (first == 0 || first == problem) {
        first = problem;
        return false;
      }
    }
    return true;
  }

  const Context* context_;
  const Contract* contract_;
  std::vector<Kernel> changed_kernels_;  // A copy, since the registry may change again.
  std::span<const Kernel> kernels_;
  Preferences preferences_;
  Attributes attributes_;
  std::vector<SharedConstant> constants_;
  std::vector<std::shared_ptr<void>> on_device_;  // Their copies, once there are any.
  std::shared_ptr<void> device_plan_;
  Index first_problems_[3] = {};  // A prompt's chunk, one token, and one more.
  std::vector<Operand> operands_;
  const Kernel* kernel_ = nullptr;
  bool check_nan_;
  Call call_;
};

}  // namespace weft::detail
