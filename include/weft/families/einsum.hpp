// For a model program: Einstein's notation. It needs the families that it is made of too.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/einsum/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family einsum() {
  return {"einsum", detail::einsum_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
