// For a model program: operators that choose elements by their values.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/select/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/select/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family select() {
  return WEFT_FAMILY(select);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
