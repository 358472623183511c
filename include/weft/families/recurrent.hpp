// For a model program: LSTM, GRU and other layers with a state. Most need the gemm and copy
// families too.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/recurrent/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/recurrent/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family recurrent() {
  return WEFT_FAMILY(recurrent);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
