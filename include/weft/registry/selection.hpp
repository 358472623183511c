// Chooses a kernel from a list, and says why.
#pragma once

#include <span>
#include <string>

#include <weft/registry/accelerator.hpp>

namespace weft::detail {

inline const char* unless_on_host(const Problem& problem) {
  for (const auto operands : {problem.inputs, problem.outputs}) {
    for (const Operand& operand : operands) {
      if (operand.desc.on_device()) {
        return "a tensor is on a device";
      }
    }
  }
  return nullptr;
}

inline const char* unless_precision_is_kept(const Kernel& kernel, const Problem& problem) {
  if (!problem.is_reproducible()) {
    return nullptr;
  }
  if (kernel.unless_reproducible != nullptr) {
    return kernel.unless_reproducible(problem);
  }
  return std::string_view{kernel.backend} == "reference" ? nullptr : for_other_orders;
}

inline const char* reason_against(const Kernel& kernel, const Problem& problem) {
  if (kernel.unavailable != nullptr) {
    return kernel.unavailable;
  }
  if (kernel.device != nullptr) {
    return problem.is_reproducible() ? "a device's results are not reproducible"
                                     : kernel.device->declines(kernel, problem);
  }
  const char* reason = kernel.declines == nullptr ? nullptr : kernel.declines(problem);
  reason = reason != nullptr ? reason : unless_precision_is_kept(kernel, problem);
  return reason != nullptr ? reason : unless_on_host(problem);
}

inline const char* reason_to_defer(const Kernel& kernel, const Problem& problem) {
  if (kernel.device != nullptr) {
    return kernel.device->defers(kernel, problem);
  }
  return kernel.defers == nullptr ? nullptr : kernel.defers(problem);
}

inline bool can_replace(const Kernel& kernel, const Kernel* chosen, const Problem& problem) {
  return reason_against(kernel, problem) == nullptr &&
         std::string_view{kernel.backend} == chosen->backend;
}

/// Among a kernel that has an estimate and its rivals after it, the one whose estimate is least.
WEFT_COLD inline const Kernel* cheapest(const Kernel* first, const Kernel* end,
                                        const Problem& problem) {
  const Kernel* chosen = first;
  const Isa width = without_extension(first->isa);
  double least = first->estimate(problem).cycles;
  for (const Kernel* rival = first + 1;
       rival != end && rival->estimate != nullptr && rival->isa >= width; ++rival) {
    if (can_replace(*rival, first, problem) && reason_to_defer(*rival, problem) == nullptr) {
      if (const double cycles = rival->estimate(problem).cycles; cycles < least) {
        least = cycles;
        chosen = rival;
      }
    }
  }
  return chosen;
}

/// The kernel, or the variant of it, that has this name. Or else null.
inline const Kernel* as_named(const Kernel& kernel, std::string_view name) {
  if (name == kernel.name) {
    return &kernel;
  }
  return kernel.device == nullptr ? nullptr : kernel.device->variant(kernel, name);
}

/// The first kernel that accepts and does not defer, or its cheapest rival, or else the first that
/// accepts, or null. The one named `tuned` comes before them, if it accepts and has the same back
/// end.
WEFT_NOINLINE inline const Kernel* choose(std::span<const Kernel> kernels, const Problem& problem,
                                          const char* tuned) {
  const Kernel* chosen = nullptr;
  for (const Kernel& kernel : kernels) {
    if (reason_against(kernel, problem) == nullptr) {
      const bool defers = reason_to_defer(kernel, problem) != nullptr;
      chosen = chosen == nullptr || !defers ? &kernel : chosen;
      if (!defers) {
        break;
      }
    }
  }
  if (chosen != nullptr && chosen->estimate != nullptr) {
    chosen = cheapest(chosen, kernels.data() + kernels.size(), problem);
  }
  for (std::size_t i = 0; tuned != nullptr && i < kernels.size(); ++i) {
    const Kernel* named = as_named(kernels[i], tuned);
    if (named != nullptr && can_replace(kernels[i], chosen, problem) &&
        reason_against(*named, problem) == nullptr) {
      return named;
    }
  }
  return chosen;
}

/// `matmul(a: f32[4, 16], b: f32[16, 8]) -> f32[4, 8]`
WEFT_COLD inline std::string describe(const Contract& contract, const Problem& problem) {
  std::string text = join({contract.name, "("});
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.input(i).present()) {
      append(text, {i == 0 ? "" : ", ", OperandName{contract.inputs, i}, ": ", problem.input(i)});
    }
  }
  append(text, {") -> ", problem.output(0)});
  return text;
}

/// The problem on one line, then a line for each kernel.
WEFT_COLD inline std::string explain_choice(const Contract& contract,
                                            std::span<const Kernel> kernels, const Problem& problem,
                                            const char* tuned) {
  std::string text = describe(contract, problem);
  text += kernels.empty() ? "\n  this context's registry has no kernel for the operator\n" : "\n";
  const Kernel* chosen = choose(kernels, problem, tuned);
  bool is_past_chosen = false;
  for (const Kernel& kernel : kernels) {
    const bool is_chosen = chosen != nullptr && as_named(kernel, chosen->name) == chosen;
    is_past_chosen = is_past_chosen || is_chosen;
    if (is_chosen && chosen != &kernel) {
      append(text, {"  ", chosen->name, ": chosen by tuning\n"});
      continue;
    }
    const char* verdict = reason_against(kernel, problem);
    const bool is_estimated = verdict == nullptr && kernel.estimate != nullptr;
    if (&kernel == chosen) {
      verdict = tuned != nullptr && std::string_view{tuned} == kernel.name ? "chosen by tuning"
                                                                           : "chosen";
    } else if (verdict == nullptr) {
      verdict = reason_to_defer(kernel, problem);
      verdict = verdict != nullptr ? verdict
                : is_estimated     ? "accepts"
                : !is_past_chosen  ? "accepts, but was timed as slower"
                                   : "accepts, but comes later";
    }
    if (is_estimated) {
      const auto [cycles, bytes] = kernel.estimate(problem);
      append(text,
             {"  ", kernel.name, ": ", verdict, "; about ", static_cast<Index>(cycles / 1000) + 1,
              "k cycles, ", divide_up(static_cast<Index>(bytes), 1024), " KiB of workspace\n"});
    } else if (chosen == nullptr || std::string_view{verdict} != for_other_types) {
      append(text, {"  ", kernel.name, ": ", verdict, "\n"});
    }
  }
  if (chosen != nullptr && chosen->device != nullptr) {
    append(text, {"  on ", chosen->device->name(), "\n"});
  }
  if (chosen != nullptr && chosen->isa != Isa::portable &&
      chosen->isa < without_extension(processor_isa())) {
    append(text, {"  note: this processor has ", isa_name(processor_isa()),
                  "; compile with -march=native, or link weft::dispatch without WEFT_MAX_ISA\n"});
  }
  return text;
}

WEFT_NOINLINE inline const Kernel& select(const Contract& contract, std::span<const Kernel> kernels,
                                          const Problem& problem, const char* tuned) {
  const Kernel* chosen = choose(kernels, problem, tuned);
  if (chosen == nullptr) {
    fail({"no kernel accepts ", explain_choice(contract, kernels, problem, tuned)});
  }
  return *chosen;
}

}  // namespace weft::detail
