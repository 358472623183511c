// A call that has been checked, chosen and planned once, to run many times.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/registry/step.hpp>

namespace weft {

/// Runs allocate nothing and take no lock. A plan has its own workspace, so it serves one thread at
/// a time; make one for each thread, from the same weights.
class Plan {
 public:
  /// Front doors such as plan_matmul() make plans. An absent `output` means a contiguous one.
  Plan(const Context& context, detail::Step step, const TensorDesc& output)
      : step_{std::move(step)}, workspace_{context.options().allocator} {
    Call& call = step_.call();
    call.outputs[0] = output.present() ? output : detail::infer_output(step_.contract(), call, 0);
    detail::check_descriptors(step_.contract(), call);
    step_.plan();
    workspace_.reserve(call.plan.workspace_bytes);
    call.workspace = workspace_.data();
  }

  /// The inputs are those that the plan does not hold, in order. Each tensor must have the type,
  /// shape and strides that were planned.
  void run(std::span<const InputView> inputs, const OutputView& output) {
    detail::raise_fault(try_run(inputs, output));
  }
  void run(std::initializer_list<InputView> inputs, const OutputView& output) {
    run(std::span{inputs}, output);
  }
  void run(const InputView& input, const OutputView& output) { run(std::span{&input, 1}, output); }

  /// Returns a fault in the data instead of throwing it. Wrong operands are still an Error.
  [[nodiscard]] Status try_run(std::span<const InputView> inputs, const OutputView& output) {
    const Contract& contract = step_.contract();
    Call& call = step_.call();
    std::size_t wanted = 0;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.input(i).present() && !step_.is_constant(i) && wanted++ < inputs.size()) {
        bind(call.inputs[i], contract.inputs[i], inputs[wanted - 1]);
      }
    }
    if (wanted != inputs.size()) {
      fail({contract.name, ": the plan takes ", wanted, " inputs, but got ", inputs.size()});
    }
    bind(call.outputs[0], contract.outputs[0], output);
    detail::check_addresses(contract, call);
    return step_.run();
  }
  [[nodiscard]] Status try_run(std::initializer_list<InputView> inputs, const OutputView& output) {
    return try_run(std::span{inputs}, output);
  }
  [[nodiscard]] Status try_run(const InputView& input, const OutputView& output) {
    return try_run(std::span{&input, 1}, output);
  }

  [[nodiscard]] const TensorDesc& output() const { return step_.call().output(0); }
  [[nodiscard]] std::string_view kernel() const { return step_.kernel().name; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.size(); }

  /// The kernel chosen, and why not the others.
  [[nodiscard]] std::string explain() const { return step_.explain(); }

 private:
  template <class T>
  void bind(detail::Operand& operand, const Parameter& parameter, const TensorView<T>& given) {
    if (!given.desc().same_elements(operand.desc) ||
        !detail::layout_fits(given.desc(), operand.desc)) {
      fail({step_.contract().name, ": ", parameter.name, " is ", given.desc(),
            ", but the plan is for ", operand.desc});
    }
    operand.data = const_cast<void*>(given.data());
  }

  detail::Step step_;
  detail::Buffer workspace_;
};

}  // namespace weft
