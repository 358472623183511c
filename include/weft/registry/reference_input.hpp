// How a reference that serves several element types reads its inputs, and what it computes in.
#pragma once

#include <weft/core/values.hpp>
#include <weft/maths/lane.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

using maths::Lane;
using portable::Real;

/// A reference computes in double, to define what is right. For Precision::reproducible, one whose
/// operator has an order of FP32 arithmetic follows that instead, to define the bits.
inline bool is_ordered(const Problem& problem, DType type) {
  return problem.is_reproducible() && (type == DType::f32 || is_half_type(type));
}

class Input {
 public:
  Input(const Call& call, std::size_t input, double if_absent = 0)
      : dtype_{call.input(input).dtype()},
        data_{call.input_data<void>(input)},
        if_absent_{if_absent} {}

  WEFT_INLINE double operator[](Index offset) const {
    return dtype_ == DType::none ? if_absent_ : value_at(dtype_, data_, offset);
  }

 private:
  DType dtype_;
  const void* data_;
  double if_absent_;
};

}  // namespace weft::detail::reference
