// A call that has been checked, chosen and planned once, to run many times.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weft/registry/planned_call.hpp>

namespace weft {

/// Runs allocate nothing and take no lock. A plan has its own workspace, so it serves one thread at
/// a time; make one for each thread, from the same weights.
///
/// A run's inputs are those that the plan does not hold, in order: one tensor, several in braces,
/// or a container. Each tensor must have the type, shape and strides that were planned.
class Plan {
 public:
  /// Front doors such as plan_matmul() make plans. An absent `output` means a contiguous one.
  Plan(const Context& context, detail::PlannedCall step, const TensorDesc& output)
      : step_{std::move(step)},
        workspace_{context.options().allocator},
        inputs_{new detail::Operand*[step_.call().inputs.size()]} {
    Call& call = step_.call();
    call.outputs[0] = output.present() ? output : detail::infer_output(step_.contract(), call, 0);
    detail::check_descriptors(step_.contract(), call);
    step_.plan();
    workspace_.reserve(call.plan.workspace_bytes);
    call.workspace = workspace_.data();
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.input(i).present() && !call.is_constant(i)) {
        inputs_[input_count_++] = &call.inputs[i];
      }
    }
  }

  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
  WEFT_INLINE void run(const Inputs& inputs, detail::OutputRef output) {
    step_.raise_fault(try_run(inputs, output));
  }
  WEFT_INLINE void run(detail::InputRef input, detail::OutputRef output) {
    run<detail::InputList>({input}, output);
  }

  /// These return a fault in the data instead of throwing it. Wrong tensors are still an Error.
  template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
  [[nodiscard]] WEFT_INLINE RunStatus try_run(const Inputs& inputs, detail::OutputRef output) {
    if (!bind_small(inputs, output)) [[unlikely]] {
      bind_any(inputs, output);
    }
    return step_.run();
  }
  [[nodiscard]] WEFT_INLINE RunStatus try_run(detail::InputRef input, detail::OutputRef output) {
    return try_run<detail::InputList>({input}, output);
  }

  [[nodiscard]] const TensorDesc& output() const { return step_.call().output(0); }
  [[nodiscard]] std::string_view kernel() const { return step_.kernel().name; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.size(); }

  /// The kernel chosen, and why not the others.
  [[nodiscard]] std::string explain() const { return step_.explain(); }

 private:
  /// Takes the addresses of small, contiguous tensors that are as planned and lie apart from the
  /// output. For any others it gives false, and leaves the verdict to bind_any().
  template <class Inputs>
  WEFT_INLINE bool bind_small(const Inputs& inputs, detail::OutputRef output) {
    detail::Operand& result = step_.call().outputs[0];
    if (inputs.size() != input_count_ || !detail::have_one_key(output.desc(), result.desc))
        [[unlikely]] {
      return false;
    }
    result.data = output.data();
    detail::Operand* const* operand = inputs_.get();
    WEFT_UNROLL_IF_SHORT
    for (const auto& input : inputs) {
      detail::Operand& held = **operand++;
      if (!detail::have_one_key(input.desc(), held.desc) ||
          !detail::lie_apart(result.desc, output.data(), held.desc, input.data())) [[unlikely]] {
        return false;
      }
      held.data = const_cast<void*>(static_cast<const void*>(input.data()));
    }
    return true;
  }

  template <class Inputs>
  WEFT_NOINLINE void bind_any(const Inputs& inputs, detail::OutputRef output) {
    if (inputs.size() != input_count_) [[unlikely]] {
      fail({step_.contract().name, ": the plan takes ", input_count_, " inputs, but got ",
            inputs.size()});
    }
    detail::Operand& result = step_.call().outputs[0];
    bind(result, output.desc(), output.data());
    bool shares_memory = false;
    detail::Operand* const* operand = inputs_.get();
    for (const auto& input : inputs) {
      bind(**operand++, input.desc(), input.data());
      shares_memory |= detail::overlap(output.desc(), output.data(), input.desc(), input.data());
    }
    if (shares_memory) {  // Which may be in place.
      detail::check_addresses(step_.contract(), step_.call());
    }
  }

  WEFT_INLINE void bind(detail::Operand& operand, const TensorDesc& desc, const void* data) {
    if (desc != operand.desc) [[unlikely]] {
      adopt(operand, desc);
    }
    operand.data = const_cast<void*>(data);
  }

  /// A device's kernel takes a tensor from either side.
  void adopt(detail::Operand& operand, const TensorDesc& desc) {
    if (!desc.same_elements(operand.desc) || !detail::layout_fits(desc, operand.desc) ||
        (desc.on_device() && step_.kernel().device == nullptr)) {
      refuse(operand, desc);
    }
    operand.desc = operand.desc.with_device(desc.on_device());
  }

  [[noreturn]] WEFT_COLD void refuse(const detail::Operand& operand,
                                     const TensorDesc& given) const {
    const Contract& contract = step_.contract();
    const Call& call = step_.call();
    const bool is_output = &operand == call.outputs.data();
    const detail::OperandName name{
        is_output ? contract.outputs : contract.inputs,
        is_output ? 0 : static_cast<std::size_t>(&operand - call.inputs.data())};
    fail({contract.name, ": ", name, " is ", given, ", but the plan is for ", operand.desc});
  }

  detail::PlannedCall step_;
  detail::Buffer workspace_;
  std::unique_ptr<detail::Operand*[]> inputs_;  // Those that a run is given.
  std::size_t input_count_ = 0;
};

}  // namespace weft
