// What each contract says of element types, against what its `infer` does.
#include <vector>

#include <weft/graph/element_types.hpp>

#include "sample_registry.hpp"

namespace {

/// Gives whether the rule refused.
bool check_type_rule(const Sample& sample, std::vector<weft::detail::Operand> inputs) {
  const weft::Contract& contract = *sample.contract;
  const weft::Attributes attributes = weft::detail::checked_attributes(contract, sample.attributes);
  std::vector<weft::DType> types;
  types.reserve(inputs.size());
  for (const weft::detail::Operand& input : inputs) {
    types.push_back(input.desc.dtype());
  }
  std::vector<weft::DType> inferred;
  try {
    for (std::size_t i = 0; i < sample.outputs.size(); ++i) {
      const bool is_wanted = sample.outputs[i].desc().present();
      inferred.push_back(
          is_wanted ? contract.infer({inputs, {}, attributes.data()}, static_cast<int>(i)).dtype()
                    : weft::DType::none);
    }
  } catch (const weft::Error&) {
    try {
      weft::detail::check_types(contract, types);
      return false;
    } catch (const weft::Error&) {
      return true;
    }
  }
  REQUIRE_NOTHROW(weft::detail::check_types(contract, types));
  for (std::size_t i = 0; i < inferred.size(); ++i) {
    const weft::DType stated = weft::detail::output_type(contract, types, attributes.data(), i);
    // A function whose first operand is a number leaves its type open.
    const bool is_open = stated == weft::DType::none && types[0] == weft::DType::none;
    REQUIRE((inferred[i] == weft::DType::none || stated == inferred[i] || is_open));
  }
  return false;
}

/// With each type for each input, and then for all that have the first one's.
int check_other_types(const Sample& sample) {
  std::vector<weft::detail::Operand> given{sample.inputs.begin(), sample.inputs.end()};
  given.resize(weft::detail::operand_count(sample.contract->inputs, given.size()));
  int refusals = 0;
  for (const auto& [type, name] : weft::detail::dtype_names) {
    // Only a stored model has the types of four bits, and there the rule alone keeps them out.
    const bool is_tried = type != weft::DType::none && !weft::detail::is_nibble(type);
    for (std::size_t changed = 0; is_tried && changed <= given.size(); ++changed) {
      std::vector<weft::detail::Operand> inputs = given;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const weft::TensorDesc& desc = given[i].desc;
        const bool changes =
            changed == given.size() ? desc.dtype() == given[0].desc.dtype() : i == changed;
        if (changes && desc.present()) {
          inputs[i] = weft::TensorDesc{type, desc.shape(), desc.layout()};
        }
      }
      refusals += check_type_rule(sample, inputs) ? 1 : 0;
    }
  }
  return refusals;
}

}  // namespace

TEST_CASE("A type rule refuses only what infer does, and gives the same types", "[ops]") {
  int refusals = 0;
  for (const weft::Operator& op : weft::operators(weft::Context{})) {
    const weft::Contract& contract = *op.contract;
    CAPTURE(contract.name);
    const bool has_rule = contract.types.inputs[0] != 0;
    CHECK((has_rule || contract.node.op == nullptr));
    // Without inputs, the types are those of shape operands, which samples do not have.
    if (has_rule && contract.inputs[0].name != nullptr) {
      const SampleMaker maker = sample_maker(op);
      for (unsigned seed = 1; seed <= 8; ++seed) {
        Sample sample{seed, false};
        maker.make(sample);
        refusals += check_other_types(sample);
      }
    }
  }
  CHECK(refusals > 1000);
}
