// What the entries of all vectorised kernels have in common.
#pragma once

#include <array>

#include <weft/registry/kernel.hpp>
#include <weft/simd/vec.hpp>

namespace weft::detail::WEFT_TARGET {

/// `"softmax.f32.columns"` and the like, with the instruction set after it.
template <class... Parts>
consteval KernelName cpu_name(Parts... parts) {
  return KernelName{parts..., ".", isa_name(isa)};
}

/// Taking the address of unless_f32 itself would compile a shared function for this instruction
/// set.
inline const char* declines_other_types(const Problem& problem) {
  return unless_f32(problem);
}

/// As always_reproducible, but in this namespace, for the same reason.
inline const char* always_exact(const Problem& /*problem*/) {
  return nullptr;
}

/// A Kernel::unless_reproducible for one that keeps the order, and is made of multiply_add().
inline const char* unless_fused(const Problem& /*problem*/) {
  return has_fma ? nullptr : "this instruction set has no fused multiply-add";
}

template <std::size_t M, std::size_t N>
constexpr std::array<Kernel, M + N> operator+(const std::array<Kernel, M>& first,
                                              const std::array<Kernel, N>& second) {
  std::array<Kernel, M + N> both;
  for (std::size_t i = 0; i < M + N; ++i) {
    both[i] = i < M ? first[i] : second[i - M];
  }
  return both;
}

/// Fills in the name, the back end and, unless the kernel needs an extension, the instruction set.
/// The kernel points into `name`, which must be a constant of its own.
constexpr Kernel cpu_kernel(const KernelName& name, Kernel kernel) {
  kernel.name = name.text;
  kernel.backend = "cpu";
  kernel.isa = kernel.isa > isa ? kernel.isa : isa;
  return kernel;
}

/// The same for a kernel that only moves or compares elements, or whose arithmetic is the
/// reference's. It serves every precision.
constexpr Kernel exact_kernel(const KernelName& name, Kernel kernel) {
  kernel.unless_reproducible = always_exact;
  return cpu_kernel(name, kernel);
}

}  // namespace weft::detail::WEFT_TARGET
