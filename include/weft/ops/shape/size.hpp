// size: how many elements x has, as one i64.
#pragma once

#include <weft/registry/kernel.hpp>

namespace weft::detail {

WEFT_UNIQUE inline constexpr Contract size_contract{
    .name = "size",
    .inputs = {{.name = "x", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer =
        [](const Problem& /*problem*/, int /*output*/) {
          return TensorDesc{DType::i64, Shape{}};
        },
    .node = {"Size"},
    .types = {.inputs = {all_types}, .outputs = {DType::i64}},
};

namespace reference {

inline RunStatus run_size(const Call& call) noexcept {
  *call.output_data<Index>(0) = call.input(0).count();
  return {};
}

inline constexpr Kernel element_count{
    .name = "size.any.reference", .backend = "reference", .run = run_size};

}  // namespace reference
}  // namespace weft::detail
