// What the exported calls share: the tensors that JavaScript holds.
#pragma once

#include <weft/core/view.hpp>

/// Exports the function that follows under this name.
#define WORKBENCH_EXPORT(name) [[clang::export_name(name)]]

namespace workbench {

/// The tensor that create_tensor() gave this address. Any other address is refused, in a message
/// that starts with `operand`, so a call can reach no memory but the caller's own tensors.
const weft::TensorView<float>& tensor_at(const char* operand, const float* address);

/// The same, but null gives an absent operand.
weft::TensorView<float> optional_tensor_at(const char* operand, const float* address);

}  // namespace workbench
