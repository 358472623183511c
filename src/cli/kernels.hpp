// weft kernels, and weft operators
#pragma once

#include <iomanip>
#include <iostream>
#include <iterator>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/formats/opsets.hpp>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

inline std::string names_of(std::span<const weft::Parameter> parameters) {
  std::string names;
  for (const weft::Parameter& parameter : parameters) {
    if (parameter.name != nullptr) {
      names.append(names.empty() ? "" : ", ")
          .append(parameter.name)
          .append(parameter.optional ? "?" : "")
          .append(parameter.repeats ? ", ..." : "");
    }
  }
  return names;
}

inline int kernels(const Arguments& arguments) {
  weft::Context context;
  const std::string device = prefer_backend(context, "gpu");
  const std::vector<weft::Operator> operators =
      arguments.subject.empty() ? weft::operators(context)
                                : std::vector{weft::find_operator(context, arguments.subject)};
  std::cout << "this processor: " << isa_name(weft::processor_isa()) << ", "
            << weft::available_cores() << " cores available\n"
            << "for the gpu back end, " << printable(device) << '\n';
  for (const weft::Operator& op : operators) {
    std::cout << '\n'
              << op.contract->name << '(' << names_of(op.contract->inputs) << ") -> "
              << names_of(op.contract->outputs) << '\n'
              << std::left;
    for (const weft::Kernel& kernel : context.registry().kernels(op)) {
      std::cout << "  " << std::setw(42) << kernel.name << std::setw(11) << kernel.backend
                << (kernel.unavailable == nullptr ? "can run" : kernel.unavailable) << '\n';
    }
  }
  return 0;
}

/// Every built-in operator as JSON. The importer's table and the docs' table are made from this.
inline int operators(const Arguments& arguments) {
  if (!arguments.subject.empty()) {
    throw UsageError{"unexpected argument \"" + arguments.subject + "\""};
  }
  const weft::Families& families = weft::all_families();
  auto all = nlohmann::ordered_json::array();
  for (const weft::Operator& op : families.operators()) {
    const weft::Contract& contract = *op.contract;
    const bool is_for_older_opsets = contract.node.before_opset != 0;
    if (is_for_older_opsets && contract.compose != nullptr) {
      continue;
    }
    const char* kind = contract.is_view ? "view" : "kernels";
    kind = contract.interpret != nullptr ? "interpreted" : kind;
    nlohmann::ordered_json entry{{"name", contract.name},
                                 {"family", families.family_of(op)},
                                 {"kind", contract.compose != nullptr ? "composition" : kind},
                                 {"inputs", names_of(contract.inputs)},
                                 {"outputs", names_of(contract.outputs)},
                                 {"shape_operands", nlohmann::ordered_json::array()}};
    for (const weft::ShapeOperand& operand : contract.shape_operands) {
      if (operand.name != nullptr) {
        entry["shape_operands"].push_back(operand.name);
      }
    }
    if (contract.node.op != nullptr && !is_for_older_opsets) {
      std::istringstream words{contract.node.attributes};
      const std::vector<std::string> attributes{std::istream_iterator<std::string>{words}, {}};
      entry["node"] = {{"op", contract.node.op},
                       {"domain", contract.node.domain},
                       {"attributes", attributes},
                       {"newest_opset", weft::detail::newest_opset(contract.node.domain)}};
    }
    all.push_back(entry);
  }
  std::cout << all.dump(2) << '\n';
  return 0;
}

}  // namespace cli
