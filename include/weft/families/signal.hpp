// For a model program: Fourier transforms, windows and mel filters.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/signal/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family signal() {
  return {"signal", detail::signal_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
