// The average pool of bytes, as bytes, for shapes as in ops/pool/pool.hpp:
//
//   y = round(sum (x - x_zero_point) * (x_scale / (y_scale * divisor))) + y_zero_point
//
// The sum is exact. The rest rounds and saturates as in requantization.hpp. A maximum needs no
// scale, so max_pool takes bytes as they are.
#pragma once

#include <weft/ops/pool/pool.hpp>
#include <weft/ops/quantize/quantized_add.hpp>

namespace weft::detail {

/// The places of the operands, which are those of quantized_add's first five.
struct QuantizedPoolInput {
  enum : std::size_t { x, x_scale, x_zero, y_scale, y_zero };
};

inline TensorDesc infer_quantized_average_pool(const Problem& problem, int output);

WEFT_UNIQUE inline constexpr Contract quantized_average_pool_contract{
    .name = "quantized_average_pool",
    .inputs = {{"x"},
               {"x_scale"},
               {.name = "x_zero_point", .optional = true},
               {"y_scale"},
               {"y_zero_point"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PoolAttributes>,
    .infer = infer_quantized_average_pool,
    .cost = pool_cost,
    .types = quantized_add_contract.types,
};

inline TensorDesc infer_quantized_average_pool(const Problem& problem, int /*output*/) {
  const Contract& contract = quantized_average_pool_contract;
  check_quantized_input(contract, problem, QuantizedPoolInput::x);
  const TensorDesc y = pooled_image(contract.name, problem, true);
  return {checked_byte_result(contract, problem, QuantizedPoolInput::y_scale, {}), y.shape(),
          y.layout()};
}

}  // namespace weft::detail
