// Applies a contract's TypeRule. Among the inputs' types, none stands for an input that is absent
// or whose type is not known.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <weft/registry/composer.hpp>

namespace weft::detail {

WEFT_COLD inline bool is_alike(const TypeRule& rule, std::size_t input) {
  return (rule.alike >> smaller(static_cast<Index>(input), 15) & 1) != 0;
}

WEFT_COLD inline std::string name_of_input(const Contract& contract, std::size_t input) {
  return parameter_count(contract.inputs) == 0 ? contract.shape_operands[input].name
                                               : to_string(OperandName{contract.inputs, input});
}

WEFT_COLD inline void check_type(const Contract& contract, std::size_t input, DType type,
                                 TypeSet allowed) {
  if (type == DType::none || allowed == 0 || (allowed & only(type)) != 0) {
    return;
  }
  std::string names;
  for (const auto& [dtype, name] : dtype_names) {
    if ((allowed & only(dtype)) != 0) {
      append(names, {names.empty() ? "" : ", ", name});
    }
  }
  fail({contract.name, ": ", name_of_input(contract, input), " is ", type,
        ", but weft has kernels only for ", names});
}

WEFT_COLD inline void check_types(const Contract& contract, std::span<const DType> inputs) {
  const TypeRule& rule = contract.types;
  const DType* first_alike = nullptr;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_type(contract, i, inputs[i], i < std::size(rule.inputs) ? rule.inputs[i] : 0);
    if (inputs[i] == DType::none || !is_alike(rule, i)) {
      continue;
    }
    first_alike = first_alike == nullptr ? &inputs[i] : first_alike;
    if (inputs[i] != *first_alike) {
      const auto first = static_cast<std::size_t>(first_alike - inputs.data());
      fail({contract.name, ": element types differ: ", name_of_input(contract, i), " is ",
            inputs[i], ", ", name_of_input(contract, first), " is ", *first_alike,
            ", and weft has no kernel that mixes them"});
    }
  }
}

/// None if the contract does not say. The type of every input that is present must be known.
WEFT_COLD inline DType output_type(const Contract& contract, std::span<const DType> inputs,
                                   const void* attributes, std::size_t output) {
  const TypeRule& rule = contract.types;
  if (rule.inputs[0] == 0) {
    return DType::none;
  }
  if (output < std::size(rule.outputs) && rule.outputs[output] != DType::none) {
    return rule.outputs[output];
  }
  if (rule.result != nullptr) {
    return rule.result(attributes, inputs.data());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != DType::none && is_alike(rule, i)) {
      return inputs[i];
    }
  }
  return rule.alike == 0 ? inputs[0] : DType::none;
}

/// The types of one use's inputs, as far as a composer knows them.
struct InputTypes {
  std::vector<DType> types;
  bool are_known = true;

  WEFT_COLD InputTypes(const Composer& graph, const Composite& use) {
    for (const Value input : use.inputs.empty() ? use.shape_operands : use.inputs) {
      types.push_back(graph.type_of(input));
      are_known = are_known && input.present() == (types.back() != DType::none);
    }
  }

  [[nodiscard]] DType of_output(const Contract& contract, const Composite& use,
                                std::size_t output) const {
    return are_known ? output_type(contract, types, use.given_attributes.data(), output)
                     : DType::none;
  }
};

}  // namespace weft::detail
