// For a model program: attention, rotary embeddings and the KV cache.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/ops/attention/family.hpp>
#include <weft/registry/families.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/attention/kernels.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {
namespace families {

constexpr Family attention() {
  return WEFT_FAMILY(attention);
}

}  // namespace families
}  // namespace WEFT_FRONT
}  // namespace weft
