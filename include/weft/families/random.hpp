// For a model program: random numbers.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/random/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/random/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family random() {
  return WEFT_FAMILY(random);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
