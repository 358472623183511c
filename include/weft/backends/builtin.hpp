// How a front door gets its kernel list: from the headers, for the including file's flags, or from
// the tables of weft::dispatch, which defines WEFT_DISPATCH for the files that link it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <weft/registry/kernel.hpp>
#include <weft/simd/target.hpp>

// WEFT_FRONT is the inline namespace of everything that names a list.
#if defined(WEFT_DISPATCH)
#define WEFT_FRONT for_dispatch
#else
#define WEFT_FRONT WEFT_TARGET
#endif

// Whether a front door includes its vectorised kernels, and their address if it does.
#if defined(WEFT_DISPATCH) || WEFT_VECTOR_BITS == 0
#define WEFT_INCLUDE_CPU_KERNELS 0
#define WEFT_CPU_KERNELS(...) nullptr
#else
#define WEFT_INCLUDE_CPU_KERNELS 1
#define WEFT_CPU_KERNELS(...) &::weft::detail::WEFT_TARGET::__VA_ARGS__
#endif

/// The Operator made of detail::NAME_contract, NAME_kernels and reference::NAME. Template arguments
/// for the list may follow the name.
#define WEFT_BUILTIN_OPERATOR(name, ...)                                    \
  detail::WEFT_FRONT::builtin<detail::name##_contract,                      \
                              WEFT_CPU_KERNELS(name##_kernels __VA_ARGS__), \
                              detail::reference::name>()

/// The same for a family whose contract, list and reference all take one template argument.
// NOLINTBEGIN(bugprone-macro-parentheses): they are names
#define WEFT_FAMILY_OPERATOR(family, member)                              \
  detail::WEFT_FRONT::builtin<detail::family##_contract<member>,          \
                              WEFT_CPU_KERNELS(family##_kernels<member>), \
                              detail::reference::family<member>>()
// NOLINTEND(bugprone-macro-parentheses)

namespace weft::detail {

/// One instruction set's kernels: a list for each operator.
using KernelTable = std::span<const std::span<const Kernel>>;

namespace for_avx512 {
extern const KernelTable kernel_table;
}
namespace for_avx2 {
extern const KernelTable kernel_table;
}
namespace for_sse2 {
extern const KernelTable kernel_table;
}
namespace for_neon {
extern const KernelTable kernel_table;
}

namespace WEFT_FRONT {

#if defined(WEFT_DISPATCH)

/// An operator's kernels for every instruction set, best first, and then its reference.
WEFT_COLD inline std::vector<Kernel> collect_kernels(std::string_view op, const Kernel& reference) {
#if defined(__aarch64__)
  const KernelTable tables[] = {for_neon::kernel_table};
#else
  const KernelTable tables[] = {for_avx512::kernel_table, for_avx2::kernel_table,
                                for_sse2::kernel_table};
#endif
  std::vector<Kernel> kernels;
  for (const KernelTable table : tables) {
    for (const std::span<const Kernel> list : table) {
      for (Kernel kernel : list) {
        const std::string_view name = kernel.name;
        if (name.substr(0, name.find('.')) == op) {
          kernel.unavailable = reason_against(kernel.isa);
          kernels.push_back(kernel);
        }
      }
    }
  }
  kernels.push_back(reference);
  return kernels;
}

template <const Contract& contract, auto cpu_kernels, const Kernel& reference>
Operator builtin() {
  // Never destroyed, so that a call from a static destructor still finds it.
  static const auto& kernels = *new std::vector<Kernel>{collect_kernels(contract.name, reference)};
  return {&contract, kernels};
}

#else

template <std::size_t Fast>
struct KernelList {
  Kernel kernels[Fast + 1];

  /// The file's flags vouch for the instruction set. Its extensions are checked here.
  constexpr KernelList(const Kernel* fast, const Kernel& reference) {
    for (std::size_t i = 0; i != Fast; ++i) {
      kernels[i] = fast[i];
      if (fast[i].isa != without_extension(fast[i].isa)) {
        kernels[i].unavailable = reason_against(fast[i].isa);
      }
    }
    kernels[Fast] = reference;
  }
};

template <const Contract& contract, auto cpu_kernels, const Kernel& reference>
Operator builtin() {
  if constexpr (std::is_null_pointer_v<decltype(cpu_kernels)>) {
    return {&contract, {&reference, 1}};
  } else {
    static const KernelList<std::size(*cpu_kernels)> list{std::data(*cpu_kernels), reference};
    return {&contract, list.kernels};
  }
}

#endif

}  // namespace WEFT_FRONT
}  // namespace weft::detail
