// A loop over one block of contiguous elements. Element-wise kernels and activations run these.
#pragma once

#include <span>

#include <weft/registry/kernel.hpp>

namespace weft::detail {

struct Elements {
  const void* data;
  bool is_single;  ///< Whether one element stands for them all.
};

/// `out` may be one of the inputs. It returns a fault in the data, or null.
using Routine = const char* (*)(const Elements* in, void* out, Index count) noexcept;

/// One for each DType, or null. The data of a Function's vectorised kernel points to this.
struct Routines {
  Routine of[sizeof dtype_names / sizeof dtype_names[0]] = {};
};

/// Of the first of a Function's kernels that is vectorised and can run, or null. With `needs_fma`,
/// only one that has a fused multiply-add counts.
inline Routine float_routine_in(std::span<const Kernel> kernels, bool needs_fma = false) {
  for (const Kernel& kernel : kernels) {
    if (kernel.unavailable == nullptr && kernel.data != nullptr &&
        (!needs_fma || fuses(kernel.isa))) {
      return static_cast<const Routines*>(kernel.data)->of[static_cast<int>(DType::f32)];
    }
  }
  return nullptr;
}

}  // namespace weft::detail
