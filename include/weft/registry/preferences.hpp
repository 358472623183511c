// The kernels that tuning found fastest, by problem.
#pragma once

#include <cstdint>

#include <weft/registry/contract.hpp>

namespace weft::detail {

/// Stands for the operator, the precision, the operands' descriptors and any device, in few enough
/// bits for any JSON reader. It is their FNV-1a hash; a collision can only cost speed. The number
/// of threads is left out, so that it cannot change a result.
///
/// Users' tuning files hold these, so what is hashed is frozen: the operators' names, their inputs'
/// order, and the numbers of DType and Precision, to which new values are only appended.
/// `as_if_copied` gives the key that it would have if its inputs were copied to dense tensors.
WEFT_COLD inline Index problem_key(const Contract& contract, const Problem& problem,
                                   const char* device, bool as_if_copied = false) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  const auto add = [&](auto value) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x100'0000'01B3;
  };
  for (const char* letter : {contract.name, device}) {
    for (; *letter != '\0'; ++letter) {
      add(*letter);
    }
  }
  add(problem.precision);
  for (std::size_t i = 0; i <= problem.inputs.size(); ++i) {
    const bool is_input = i < problem.inputs.size();
    TensorDesc desc = is_input ? problem.input(i) : problem.output(0);
    if (as_if_copied && is_input && desc.present() && !problem.is_constant(i)) {
      desc = {desc.dtype(), desc.shape()};
    }
    if (is_input) {
      const Parameter& input = parameter_of(contract.inputs, i);
      if (!input.is_in_tuning_key || (input.added_later && !desc.present())) {
        continue;
      }
    }
    add(desc.dtype());
    for (int axis = 0; axis < desc.rank(); ++axis) {
      add(desc.size(axis));
      add(desc.stride(axis));
    }
  }
  return static_cast<Index>(hash >> 11);
}

struct Preference {
  Index key;
  const char* kernel;
  const Preference* earlier;
};

/// A registry's preferences as they were at one moment: it only ever adds to the front.
struct Preferences {
  const Preference* latest = nullptr;
  const char* device = "";

  /// A kernel's name, or null. A choice outlasts a pass that learns to drop the copy before a step.
  [[nodiscard]] const char* kernel_for(const Contract& contract, const Problem& problem) const {
    for (int as_if_copied = 0; latest != nullptr && as_if_copied < 2; ++as_if_copied) {
      const Index key = problem_key(contract, problem, device, as_if_copied != 0);
      for (const Preference* found = latest; found != nullptr; found = found->earlier) {
        if (found->key == key) {
          return found->kernel;
        }
      }
    }
    return nullptr;
  }
};

}  // namespace weft::detail
