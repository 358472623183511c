// For a model program: Fourier transforms, windows and mel filters.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/signal/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/signal/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family signal() {
  return WEFT_FAMILY(signal);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
