// Runs a composition outside a model: each operator at once, into a tensor of its own.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/registry/expander.hpp>
#include <weft/registry/launch.hpp>

namespace weft::detail {

class EagerComposer final : public Expander {
 public:
  EagerComposer(const Context& context, const Families& builtin)
      : Expander{builtin, context.registry().operators()}, context_{context} {}

  /// The outputs are written last, once all of them are known to fit.
  WEFT_COLD void call(const Contract& contract, std::span<const InputView> inputs,
                      std::span<const OutputView> outputs, const Attributes& attributes) {
    std::vector<Value> given;
    for (const InputView& input : inputs) {
      given.push_back(input.desc().present() ? value_for(input) : Value{});
    }
    const std::vector<Value> results = add_all(contract.name, given, attributes, outputs.size());

    std::vector<Operand> sources;
    std::vector<Operand> targets(outputs.begin(), outputs.end());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const TensorDesc& desc = outputs[i].desc();
      const Operand result = operand_of(results[i]);
      const bool is_omitted = !desc.present() && parameter_of(contract.outputs, i).optional;
      if (!is_omitted && (!can_hold(desc, result.desc) || overlaps_itself(desc))) {
        fail({contract.name, ": output ", OperandName{contract.outputs, i}, " is ", desc,
              ", but the result is ", result.desc});
      }
      sources.push_back(result);
    }
    std::vector<Operand> read(inputs.begin(), inputs.end());
    if (!takes(contract.inputs, read.size())) {  // The others are shape operands.
      read.resize(parameter_count(contract.inputs));
    }
    check_addresses(contract, {read, targets});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (targets[i].desc.present() && targets[i].data != sources[i].data) {
        call_once(context_, *families().find("copy"), nullptr, {&sources[i], 1}, {&targets[i], 1});
      }
    }
  }

  Value constant(const InputView& elements) override {
    return value_for(tensors_.emplace_back(elements).view());
  }

  [[nodiscard]] DType type_of(Value value) const override { return operand_of(value).desc.dtype(); }

 private:
  Value value_for(const Operand& operand) {
    values_.push_back(operand);
    return {this, values_.size() - 1};
  }

  [[nodiscard]] Operand operand_of(Value value) const {
    if (value.present() && value.owner != this) {
      fail({"a composition used a value that it was not given"});
    }
    return value.present() ? values_[value.number] : Operand{};
  }

  WEFT_COLD std::vector<Value> emit(const Operator& op, const Composite& use,
                                    const std::vector<bool>& wanted) override {
    const Contract& contract = *op.contract;
    check_runs_alone(contract);
    Attributes attributes = use.given_attributes;
    for (std::size_t i = 0; i < use.shape_operands.size(); ++i) {
      if (const Operand given = operand_of(use.shape_operands[i]); given.desc.present()) {
        apply_shape_operand(contract.shape_operands[i], {given.data, given.desc}, attributes);
      }
    }
    std::vector<Operand> inputs;
    inputs.reserve(use.inputs.size());
    for (const Value input : use.inputs) {
      inputs.push_back(operand_of(input));
    }
    std::vector<Operand> outputs(wanted.size());
    std::vector<Value> results(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) {
        outputs[i] = infer_output(contract, {inputs, {}, attributes.data()}, i);
        outputs[i].data =
            contract.is_view ? inputs[0].data : tensors_.emplace_back(outputs[i].desc).data();
        results[i] = value_for(outputs[i]);
      }
    }
    if (!contract.is_view) {
      call_once(context_, op, attributes.data(), inputs, outputs);
    }
    return results;
  }

  const Context& context_;
  std::vector<Operand> values_;
  std::vector<AnyTensor> tensors_;
};

}  // namespace weft::detail
