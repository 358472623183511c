// Plans and runs a chosen kernel, and makes a whole unplanned call out of those steps.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>

#include <weft/core/values.hpp>
#include <weft/platform/processor.hpp>
#include <weft/registry/context.hpp>
#include <weft/runtime/floating_point_mode.hpp>

namespace weft::detail {

/// Readies a call that has its problem and its packed weights, up to the addresses. What it gives
/// must be held for as long as the call runs. For a device's kernel, null means: choose another.
[[nodiscard]] inline std::shared_ptr<void> plan_kernel(const Context& context, const Kernel& kernel,
                                                       Call& call, bool is_passing = false) {
  call.executor = context.executor();
  call.kernel_data = kernel.data;
  call.plan.threads = context.options().threads;
  call.plan.cache_bytes = l2_cache_bytes();
  call.plan.packed = call.packed != nullptr;
  call.plan.workspace_bytes = call.plan.device_workspace_bytes = 0;
  if (kernel.plan != nullptr) {
    kernel.plan(call, call.plan);
  }
  return kernel.device == nullptr ? nullptr : kernel.device->plan(kernel, call, is_passing);
}

WEFT_COLD inline RunStatus find_nan(const Call& call) noexcept {
  for (const Operand& output : call.outputs) {
    if (output.desc.on_device()) {
      return {"check_nan cannot read an output on a device"};
    }
    const Loop<1> loop = elements_of(output.desc);
    for (Index i = 0; i < output.desc.count(); ++i) {
      if (std::isnan(value_at(output.desc.dtype(), output.data, loop.at(i)[0]))) {
        return {"its output holds NaN"};
      }
    }
  }
  return {};
}

WEFT_NOINLINE inline RunStatus run_in_default_mode(const Kernel& kernel,
                                                   const Call& call) noexcept {
  const DefaultFloatingPointMode mode;
  return kernel.run(call);
}

WEFT_INLINE RunStatus launch(const Kernel& kernel, const Call& call, bool check_nan) noexcept {
  RunStatus status = call.is_reproducible() ? run_in_default_mode(kernel, call) : kernel.run(call);
  if (check_nan && status.ok()) [[unlikely]] {
    status = find_nan(call);
  }
  if (!status.ok()) [[unlikely]] {
    return {status.fault, kernel.name};
  }
  return {};
}

/// The message for what launch() has just given. The call's inputs must still be as they were.
WEFT_COLD inline std::string describe_fault(const Contract& contract, const Kernel& kernel,
                                            const Call& call, RunStatus status) {
  std::string where;
  // A transfer's fault has another name, and the kernel may not have had its inputs yet.
  if (contract.locate_fault != nullptr && status.kernel == kernel.name) {
    where = kernel.device == nullptr ? contract.locate_fault(call)
                                     : kernel.device->locate_fault(contract, call);
  }
  return join({status.kernel, ": ", status.fault, where.empty() ? "" : ": ", where});
}

/// Checks, chooses, plans and runs. The spans have every operand that the contract lists.
WEFT_NOINLINE inline void call_once(const Context& context, const Operator& op,
                                    const void* attributes, std::span<Operand> inputs,
                                    std::span<Operand> outputs) {
  Call call;
  static_cast<Problem&>(call) = {inputs, outputs, attributes, context.options().precision};
  check_descriptors(*op.contract, call);
  check_addresses(*op.contract, call);

  Kernel kernel;
  std::shared_ptr<void> held;
  do {
    kernel = context.registry().select(op, call);
    held = plan_kernel(context, kernel, call);
  } while (kernel.device != nullptr && held == nullptr);

  Scratch scratch{context};
  call.workspace = scratch.take(call.plan.workspace_bytes);
  if (const RunStatus status = launch(kernel, call, context.options().check_nan); !status.ok()) {
    fail({describe_fault(*op.contract, kernel, call, status)});
  }
}

}  // namespace weft::detail
