// bit_cast: each element's bytes, read as another type of the same size.
#pragma once

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft::detail {

inline TensorDesc infer_bit_cast(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const DType type = problem.attributes<CastAttributes>().type;
  if (size_of(type) != size_of(x.dtype())) {
    fail({"bit_cast: the types must have one size, but x is ", x, " and the result ", type});
  }
  return {type, x.shape(), x.layout()};
}

WEFT_UNIQUE inline constexpr Contract bit_cast_contract{
    .name = "bit_cast",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CastAttributes>,
    .infer = infer_bit_cast,
    .node = {"BitCast", "to", read_cast},
    .types = cast_contract.types,
};

namespace reference {

inline RunStatus run_bit_cast(const Call& call) noexcept {
  return fill_from(call.outputs[0],
                   [&](const Dims& index) { return element_at(call.inputs[0], index); });
}

inline constexpr Kernel bit_cast{
    .name = "bit_cast.any.reference", .backend = "reference", .run = run_bit_cast};

}  // namespace reference
}  // namespace weft::detail
