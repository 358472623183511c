// One use of an operator: its operands, its attributes and the precision asked for.
#pragma once

#include <cstddef>
#include <span>

#include <weft/core/view.hpp>
#include <weft/runtime/precision.hpp>

namespace weft {
namespace detail {

struct Operand {
  TensorDesc desc;
  void* data = nullptr;  ///< Null until the run, except for a constant. Inputs are only read.
  bool is_constant = false;

  Operand() = default;
  Operand(const TensorDesc& described) : desc{described} {}
  template <class T>
  Operand(const TensorView<T>& view)
      : desc{view.desc()}, data{const_cast<void*>(static_cast<const void*>(view.data()))} {}
};

}  // namespace detail

/// One use of an operator, as contracts and kernels see it. It has every operand that the contract
/// lists; an omitted one has a descriptor that is not present().
struct Problem {
  std::span<detail::Operand> inputs;
  std::span<detail::Operand> outputs;
  const void* attribute_data = nullptr;
  Precision precision = Precision::standard;

  [[nodiscard]] WEFT_INLINE const TensorDesc& input(std::size_t i) const { return inputs[i].desc; }
  [[nodiscard]] WEFT_INLINE const TensorDesc& output(std::size_t i) const {
    return outputs[i].desc;
  }

  [[nodiscard]] WEFT_INLINE bool is_reproducible() const {
    return precision == Precision::reproducible;
  }

  /// Whether an input is the same in every run, so that packing it is paid for once.
  [[nodiscard]] WEFT_INLINE bool is_constant(std::size_t i) const { return inputs[i].is_constant; }

  /// An input's element (0, ..., 0). Before the run this is null, except for a constant.
  template <class T>
  [[nodiscard]] WEFT_INLINE const T* input_data(std::size_t i) const {
    return static_cast<const T*>(inputs[i].data);
  }

  /// `T` must be the type that the contract names.
  template <class T>
  [[nodiscard]] WEFT_INLINE const T& attributes() const {
    return *static_cast<const T*>(attribute_data);
  }
};

}  // namespace weft
