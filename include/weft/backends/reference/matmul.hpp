// Matmul as plain loops: the definition of right.
#pragma once

#include <weft/ops/matmul.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::reference {

WEFT_COLD inline RunStatus run_matmul(const Call& call) noexcept {
  const auto& attributes = call.attributes<MatmulAttributes>();
  const MatmulShape shape{call};
  const auto* a = call.input_data<float>(0);
  const auto* b = call.input_data<float>(1);
  const auto* bias = call.input_data<float>(2);
  auto* c = call.output_data<float>(0);

  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<4> start = shape.batch.at(item);
    for (Index i = 0; i < shape.c.rows; ++i) {
      for (Index j = 0; j < shape.c.columns; ++j) {
        double sum = 0;
        for (Index k = 0; k < shape.a.columns; ++k) {
          sum += double{a[start[0] + shape.a.offset(i, k)]} * b[start[1] + shape.b.offset(k, j)];
        }
        sum *= attributes.alpha;
        if (shape.has_bias) {
          sum += double{attributes.bias_scale} * bias[start[2] + shape.bias.offset(i, j)];
        }
        c[start[3] + shape.c.offset(i, j)] = static_cast<float>(attributes.activation(sum));
      }
    }
  }
  return {};
}

inline constexpr Kernel matmul{
    .name = "matmul.f32.reference",
    .backend = "reference",
    .declines = unless_f32,
    .run = run_matmul,
};

}  // namespace weft::detail::reference
