// GGUF's numbers for the types of its tensors.
#pragma once

#include <cstdint>
#include <string_view>

#include <weft/ops/quantize/weight_format.hpp>

namespace weft::detail::gguf {

/// Numbers that are no longer in use have no name.
inline constexpr std::string_view type_names[] = {
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",      "",       "Q5_0", "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",  "Q6_K",   "Q8_K", "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8",   "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "",      "",       "",     "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4", "Q1_0",   "Q2_0"};

/// Either reals, or blocks, which are bytes in an encoding.
struct TensorType {
  DType dtype;
  WeightEncoding encoding;
};

WEFT_COLD inline TensorType tensor_type(std::uint32_t number) {
  const std::string_view name = number < std::size(type_names) ? type_names[number] : "";
  if (name == "F32" || name == "F16" || name == "BF16") {
    return {name == "F32" ? DType::f32 : name == "F16" ? DType::f16 : DType::bf16, {}};
  }
  const WeightEncoding encoding = gguf_encoding_named(name);
  if (encoding == WeightEncoding::linear) {
    fail({"its type is ", name.empty() ? join({"number ", number}) : join({name}),
          "; weft has F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K and Q6_K"});
  }
  return {DType::u8, encoding};
}

}  // namespace weft::detail::gguf
