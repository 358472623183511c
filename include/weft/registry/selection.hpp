// Chooses the first kernel of a list that accepts a problem, and says why.
#pragma once

#include <span>
#include <string>

#include <weft/registry/kernel.hpp>

namespace weft::detail {

inline const char* reason_against(const Kernel& kernel, const Problem& problem) {
  if (kernel.unavailable != nullptr || kernel.declines == nullptr) {
    return kernel.unavailable;
  }
  return kernel.declines(problem);
}

/// The problem on one line, then a line for each kernel.
WEFT_COLD inline std::string explain_choice(const Contract& contract,
                                            std::span<const Kernel> kernels,
                                            const Problem& problem) {
  std::string text = join({contract.name, "("});
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.input(i).present()) {
      append(text, {i == 0 ? "" : ", ", contract.inputs[i].name, ": ", problem.input(i)});
    }
  }
  append(text, {") -> ", problem.output(0), "\n"});

  text += kernels.empty() ? "  this context's registry has no kernel for the operator\n" : "";
  const Kernel* chosen = nullptr;
  for (const Kernel& kernel : kernels) {
    const char* verdict = reason_against(kernel, problem);
    if (verdict == nullptr) {
      verdict = chosen == nullptr ? "chosen" : "accepts, but comes later";
      chosen = chosen == nullptr ? &kernel : chosen;
    }
    append(text, {"  ", kernel.name, ": ", verdict, "\n"});
  }
  if (chosen != nullptr && chosen->isa != Isa::portable && chosen->isa < processor_isa()) {
    append(text, {"  note: this processor has ", isa_name(processor_isa()), "; ",
                  chosen->isa < default_isa_limit
                      ? "compile with -march=native, or link weft::dispatch without WEFT_MAX_ISA\n"
                      : "those kernels are opt-in: see WEFT_MAX_ISA and WEFT_USE_AVX512\n"});
  }
  return text;
}

WEFT_NOINLINE inline const Kernel& select(const Contract& contract, std::span<const Kernel> kernels,
                                          const Problem& problem) {
  for (const Kernel& kernel : kernels) {
    if (reason_against(kernel, problem) == nullptr) {
      return kernel;
    }
  }
  fail({"no kernel accepts ", explain_choice(contract, kernels, problem)});
}

}  // namespace weft::detail
