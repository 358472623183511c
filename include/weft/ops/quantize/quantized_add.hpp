// The sum of two tensors of bytes, which broadcast, as bytes:
//
//   y = round((a - a_zero_point) * (a_scale / y_scale) + (b - b_zero_point) * (b_scale / y_scale))
//       + y_zero_point
//
// It rounds and saturates as in requantization.hpp. Each scale and zero point is one value. Without
// b, this requantises a.
#pragma once

#include <weft/core/loop.hpp>
#include <weft/ops/quantize/requantization.hpp>

namespace weft {

struct QuantizedAddAttributes {
  Activation activation = {};  ///< Only a clamp.
};

namespace detail {

/// The places of the operands. Each tensor is followed by its scale and its zero point.
struct QuantizedAddInput {
  enum : std::size_t { a = 0, y_scale = 3, y_zero = 4, b = 5 };
};

/// Over a, b and y, in the order of y's memory.
WEFT_INLINE Loop<3> quantized_add_loop(const Problem& problem) {
  const TensorDesc& y = problem.output(0);
  Loop<3> loop;
  for_each_axis_by_stride(y, [&](int axis) WEFT_INLINE_LAMBDA {
    loop.add(y.size(axis), {stride_along(problem.input(QuantizedAddInput::a), axis, y.rank() - 1),
                            stride_along(problem.input(QuantizedAddInput::b), axis, y.rank() - 1),
                            y.stride(axis)});
  });
  return loop;
}

/// A tensor of bytes, whose scale and zero point are the next two inputs.
WEFT_COLD inline void check_quantized_input(const Contract& contract, const Problem& problem,
                                            std::size_t input) {
  const TensorDesc& x = problem.input(input);
  if (!is_byte(x.dtype()) || !problem.input(input + 1).present()) {
    fail({contract.name, ": ", contract.inputs[input].name, " is ", x,
          ", but must be u8 or i8, with a scale"});
  }
  check_parameter(contract, problem, input + 1, DType::f32);
  check_parameter(contract, problem, input + 2, x.dtype());
}

inline TensorDesc infer_quantized_add(const Problem& problem, int output);

WEFT_UNIQUE inline constexpr Contract quantized_add_contract{
    .name = "quantized_add",
    .inputs = {{.name = "a", .in_place = true},
               {"a_scale"},
               {.name = "a_zero_point", .optional = true},
               {"y_scale"},
               {"y_zero_point"},
               {.name = "b", .optional = true, .in_place = true},
               {.name = "b_scale", .optional = true},
               {.name = "b_zero_point", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<QuantizedAddAttributes>,
    .infer = infer_quantized_add,
    .types = {.inputs = {byte_types, only(DType::f32), byte_types, only(DType::f32)},
              .result = [](const void* /*attributes*/,
                           const DType* inputs) { return inputs[QuantizedAddInput::y_zero]; }},
};

inline TensorDesc infer_quantized_add(const Problem& problem, int /*output*/) {
  using In = QuantizedAddInput;
  const TensorDesc& a = problem.input(In::a);
  const TensorDesc& b = problem.input(In::b);
  check_quantized_input(quantized_add_contract, problem, In::a);
  Shape shape = a.shape();
  if (b.present()) {
    check_quantized_input(quantized_add_contract, problem, In::b);
    if (!broadcast_together(a.shape(), b.shape(), shape)) {
      fail({"quantized_add: the shapes do not broadcast: a is ", a, ", b is ", b});
    }
  }
  const DType type = checked_byte_result(quantized_add_contract, problem, In::y_scale,
                                         problem.attributes<QuantizedAddAttributes>().activation);
  return {type, shape, shape == a.shape() ? a.layout() : Layout::plain};
}

}  // namespace detail
}  // namespace weft
