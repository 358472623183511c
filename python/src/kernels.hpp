// Calls one operator on Python's tensors. python/weft/kernels.py has the functions that users see.
//
// Each function here only makes an operator's attribute struct, and call() does the rest.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <weft/weft.hpp>

#include "arrays.hpp"
#include "gil.hpp"
#include "options.hpp"

namespace bindings {

/// The inputs are in the contract's order, with None for an absent one. It gives the first output:
/// `out`, unless that is None.
inline nb::object call(const weft::Context& context, const std::string& name,
                       const weft::Attributes& attributes, const nb::tuple& given, nb::handle out) {
  using namespace weft::detail;
  const weft::Operator op = weft::find_operator(context, name);
  const weft::Contract& contract = *op.contract;
  const weft::Attributes checked = checked_attributes(contract, attributes);
  check_operand_counts(contract, given.size(), 1);

  std::vector<Borrowed> held(given.size());
  std::vector<Operand> inputs(operand_count(contract.inputs, given.size()));
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (!given[i].is_none()) {
      held[i] = within({name, ": input ", OperandName{contract.inputs, i}},
                       [&] { return Borrowed::for_reading(given[i], inputs[0].desc.dtype()); });
      inputs[i] = weft::InputView{held[i]};
    }
  }
  nb::object result = out.is_none()
                          ? new_array(infer_output(contract, {inputs, {}, checked.data()}, 0))
                          : nb::borrow(out);
  const Borrowed written = within({name, ": out"}, [&] { return Borrowed::for_writing(result); });
  std::vector<Operand> outputs(operand_count(contract.outputs, 1));
  outputs[0] = weft::OutputView{written};
  without_gil([&] { call_once(context, op, checked.data(), inputs, outputs); });
  return result;
}

template <class Function>
weft::Activation activation_of() {
  return Function{};
}

inline weft::Activation activation_named(const std::optional<std::string>& name) {
  static constexpr weft::detail::Choice<weft::Activation (*)()> activations[] = {
      {"relu", activation_of<weft::Relu>},          {"gelu", activation_of<weft::Gelu>},
      {"gelu_tanh", activation_of<weft::GeluTanh>}, {"silu", activation_of<weft::Swish>},
      {"sigmoid", activation_of<weft::Sigmoid>},    {"tanh", activation_of<weft::Tanh>}};
  return name ? choose(activations, "activation", *name)() : weft::Activation{};
}

inline weft::Dims dims_of(const std::vector<weft::Index>& numbers) {
  weft::Dims dims;
  for (const weft::Index number : numbers) {
    dims.push_back(number);
  }
  return dims;
}

inline void bind_kernels(nb::module_& module) {
  using namespace nb::literals;
  using weft::Attributes;
  using Name = const std::optional<std::string>&;
  using Numbers = const std::vector<weft::Index>&;

  const nb::class_<Attributes> opaque{module, "Attributes"};
  module.def("call", &call, "context"_a, "name"_a, "attributes"_a, "inputs"_a, "out"_a.none());
  module.def(
      "matmul_attributes",
      [](Name activation) -> Attributes {
        return weft::MatmulAttributes{.activation = activation_named(activation)};
      },
      "activation"_a.none());
  module.def(
      "conv_attributes",
      [](Numbers strides, Numbers pads, Numbers dilations, weft::Index groups,
         Name activation) -> Attributes {
        return weft::ConvAttributes{.strides = dims_of(strides),
                                    .pads = dims_of(pads),
                                    .dilations = dims_of(dilations),
                                    .groups = groups,
                                    .activation = activation_named(activation)};
      },
      "strides"_a, "pads"_a, "dilations"_a, "groups"_a, "activation"_a.none());
  module.def("softmax_attributes",
             [](int axis) -> Attributes { return weft::SoftmaxAttributes{axis}; });
  module.def("norm_attributes", [](int axis, float epsilon) -> Attributes {
    return weft::LayerNormAttributes{.axis = axis, .epsilon = epsilon};
  });
  module.def(
      "attention_attributes",
      [](bool causal, std::optional<double> scale) -> Attributes {
        return weft::AttentionAttributes{
            .causal = causal ? weft::Causal::to_last_key : weft::Causal::none, .scale = scale};
      },
      "causal"_a, "scale"_a.none());
  module.def("cdist_attributes", [](bool squared) -> Attributes {
    return weft::CdistAttributes{squared ? weft::Metric::squared_euclidean
                                         : weft::Metric::euclidean};
  });
}

}  // namespace bindings
