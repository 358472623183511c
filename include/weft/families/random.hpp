// For a model program: random numbers.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/random/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family random() {
  return {"random", detail::random_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
