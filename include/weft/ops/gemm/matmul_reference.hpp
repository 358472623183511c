// Matmul as plain loops: the definition of right.
#pragma once

#include <cstdint>

#include <weft/ops/gemm/matmul.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// One element of a product of integers.
WEFT_COLD inline Index wrapping_sum(const Call& call, const MatmulShape& shape,
                                    const Offsets<5>& start, Index i, Index j) {
  const auto at = [&](int input, Index offset) -> std::uint64_t {
    const auto& [desc, data, is_constant] = call.inputs[input];
    return desc.present() ? integer_at(desc.dtype(), data, start[input] + offset) : 0;
  };
  std::uint64_t sum = at(2, shape.extras[0].offset(i, j)) + at(3, shape.extras[1].offset(i, j));
  for (Index k = 0; k < shape.a.columns; ++k) {
    sum += at(0, shape.a.offset(i, k)) * at(1, shape.b.offset(k, j));
  }
  return static_cast<Index>(sum);
}

WEFT_COLD inline RunStatus run_matmul(const Call& call) noexcept {
  const auto& attributes = call.attributes<MatmulAttributes>();
  const MatmulShape shape{call};
  const Input a{call, 0};
  const Input b{call, 1};
  const Input bias{call, 2};
  const Input residual{call, 3};
  const Input b_scale{call, 4, 1};
  const DType type = call.output(0).dtype();
  void* c = call.output_data<void>(0);

  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<5> start = shape.batch.at(item);
    for (Index i = 0; i < shape.c.rows; ++i) {
      for (Index j = 0; j < shape.c.columns; ++j) {
        const Index place = start[4] + shape.c.offset(i, j);
        if (!is_floating(type)) {
          set_integer_at(type, c, place, wrapping_sum(call, shape, start, i, j));
          continue;
        }
        double sum = 0;
        for (Index k = 0; k < shape.a.columns; ++k) {
          sum += a[start[0] + shape.a.offset(i, k)] * b[start[1] + shape.b.offset(k, j)];
        }
        sum *= attributes.alpha * b_scale[j * call.input(4).stride(-1)];
        if (attributes.bias_scale != 0) {
          sum += attributes.bias_scale * bias[start[2] + shape.extras[0].offset(i, j)];
        }
        sum += residual[start[3] + shape.extras[1].offset(i, j)];
        if (attributes.beta != 0) {
          sum += attributes.beta * value_at(type, c, place);
        }
        set_value_at(type, c, place, attributes.activation(sum));
      }
    }
  }
  return {};
}

inline constexpr Kernel matmul{
    .name = "matmul.any.reference",
    .backend = "reference",
    .run = run_matmul,
};

}  // namespace weft::detail::reference
