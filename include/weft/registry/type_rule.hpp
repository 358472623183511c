// What a contract says of element types alone. Those need no shapes, so a model can be checked
// against it when it is loaded, whatever its sizes will be. It is data, and costs a program that
// calls one kernel nothing; graph/element_types.hpp applies it.
#pragma once

#include <cstdint>

#include <weft/core/dtype.hpp>

namespace weft::detail {

/// A bit for each DType.
using TypeSet = std::uint16_t;

constexpr TypeSet only(DType dtype) {
  return static_cast<TypeSet>(1U << static_cast<unsigned>(dtype));
}

inline constexpr TypeSet real_types =
    only(DType::f32) | only(DType::f64) | only(DType::f16) | only(DType::bf16);
inline constexpr TypeSet byte_types = only(DType::i8) | only(DType::u8);
/// The integers that weights are quantised to. No other set has the two of four bits.
inline constexpr TypeSet code_types = byte_types | only(DType::i4) | only(DType::u4);
inline constexpr TypeSet index_types = only(DType::i32) | only(DType::i64);
inline constexpr TypeSet integer_types = byte_types | index_types | only(DType::i16) |
                                         only(DType::u16) | only(DType::u32) | only(DType::u64);
inline constexpr TypeSet number_types = real_types | integer_types;
inline constexpr TypeSet all_types = number_types | only(DType::boolean);

/// It may let through what `infer` refuses, but not the reverse. An operator without inputs is
/// described by its shape operands.
struct TypeRule {
  /// For the first inputs; 0 allows any. Without the first, nothing is known of the operator.
  TypeSet inputs[4] = {};
  /// A bit for each of the inputs that must have one type. The last bit is for all further ones.
  std::uint16_t alike = 0;
  /// For the first outputs. Where it is none, an output has the type that `result` gives, or else
  /// that of the alike inputs, or else the first input's.
  DType outputs[3] = {};
  DType (*result)(const void* attributes, const DType* inputs) = nullptr;
  /// The first input's types that weft has kernels for, if `infer` takes more.
  TypeSet with_kernels = all_types | code_types;
  /// Whether a model's node in f16 or bf16 is computed in FP32, between casts.
  bool widens_halves = false;
};

/// For an operator that moves elements.
inline constexpr TypeRule keeps_type{{all_types}};

}  // namespace weft::detail
