// Runs a check on every listed kernel of an operator.
#pragma once

#include <vector>

#include <weft/operators.hpp>

#include "tensors.hpp"

/// Those that this machine can run, reference last.
inline std::vector<weft::Kernel> runnable_kernels(const weft::Operator& op) {
  std::vector<weft::Kernel> kernels{op.kernels.begin(), op.kernels.end()};
  std::erase_if(kernels, [](const weft::Kernel& kernel) { return kernel.unavailable != nullptr; });
  return kernels;
}

/// Calls `check(context)` with each kernel forced in turn. A kernel may decline, but a vectorised
/// one must accept for each vector width, and so must the reference.
template <class Check>
void for_each_kernel(const weft::Operator& op, const Check& check,
                     weft::Precision precision = weft::Precision::standard) {
  unsigned listed = 0;
  unsigned accepted = 0;
  for (const weft::Kernel& kernel : runnable_kernels(op)) {
    CAPTURE(kernel.name);
    weft::Context context{{.precision = precision}};
    context.registry().force(op, kernel.name);
    listed |= 1U << static_cast<int>(weft::detail::without_extension(kernel.isa));
    try {
      check(context);
      accepted |= 1U << static_cast<int>(weft::detail::without_extension(kernel.isa));
    } catch (const weft::Error& error) {
      check_contains(error.what(), "no kernel accepts");
    }
  }
  CHECK(accepted == listed);
}
