// For a model program: the operators that ONNX Runtime's tools fuse a transformer into. They are
// made of the attention, copy, elementwise, gemm, norm, reduce and shape families.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/transformer/family.hpp>
#include <weft/registry/families.hpp>

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family transformer() {
  return {"transformer", detail::transformer_family, {}, detail::WEFT_FRONT::kernels_of};
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
