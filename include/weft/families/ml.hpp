// For a model program: linear models, support vector machines and what prepares their features.
// They are made of the copy, distance, elementwise, gemm, reduce, shape and softmax families.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/ml/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family ml() {
  return {"ml", detail::ml_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
