// For a model program: resizing, and sampling at points and in regions.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/resample/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/resample/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family resample() {
  return WEFT_FAMILY(resample);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
