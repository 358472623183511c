// eye_like: a matrix of x's shape, with ones on one diagonal and zeros elsewhere.
#pragma once

#include <weft/core/values.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct EyeLikeAttributes {
  Index diagonal = 0;        ///< Positive ones are above the main one.
  DType type = DType::none;  ///< By default x's.
};

namespace detail {

inline DType eye_type(const void* attributes, const DType* inputs) {
  const DType type = static_cast<const EyeLikeAttributes*>(attributes)->type;
  return type == DType::none ? inputs[0] : type;
}

inline TensorDesc infer_eye_like(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  if (x.rank() != 2) {
    fail({"eye_like: it takes a matrix, but x is ", x});
  }
  const DType given = x.dtype();
  return {eye_type(problem.attribute_data, &given), x.shape()};
}

WEFT_COLD inline Attributes read_eye_like(const NodeReader& node) {
  const Index number = node.integer("dtype", 0);
  if (number != 0 && onnx_type(number) == DType::none) {
    fail({"dtype is ", number, ", which is not one of weft's element types"});
  }
  return EyeLikeAttributes{node.integer("k", 0), onnx_type(number)};
}

WEFT_UNIQUE inline constexpr Contract eye_like_contract{
    .name = "eye_like",
    .inputs = {{.name = "x", .access = Access::shape}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<EyeLikeAttributes>,
    .infer = infer_eye_like,
    .node = {"EyeLike", "dtype k", read_eye_like},
    .types = {.inputs = {all_types}, .result = eye_type},
};

namespace reference {

inline RunStatus run_eye_like(const Call& call) noexcept {
  const Index diagonal = call.attributes<EyeLikeAttributes>().diagonal;
  const Operand& y = call.outputs[0];
  for_each_index(y.desc, [&](const Dims& index) {
    set_value_at(y.desc.dtype(), element_at(y, index), 0, index[1] - index[0] == diagonal ? 1 : 0);
  });
  return {};
}

inline constexpr Kernel eye_like{
    .name = "eye_like.any.reference", .backend = "reference", .run = run_eye_like};

}  // namespace reference
}  // namespace detail
}  // namespace weft
