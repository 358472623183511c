// For a model program: Einstein's notation, grouped products and determinants.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/linalg/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family linalg() {
  return {"linalg", detail::linalg_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
