// For a model program: LSTM, GRU and other layers with a state. Most need the gemm and copy
// families.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/recurrent/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family recurrent() {
  return {"recurrent", detail::recurrent_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
