// Matmul as plain loops: the definition of right.
#pragma once

#include <cstdint>

#include <weft/maths/ordered_sum.hpp>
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

/// One element of a product of reals, before its activation. N is Real, or else Lane. The addends
/// come last, so it makes no difference whether a graph's sums were fused into the product.
template <class N>
WEFT_COLD N real_sum(const Call& call, const MatmulShape& shape, const Offsets<5>& start, Index i,
                     Index j) {
  const auto& attributes = call.attributes<MatmulAttributes>();
  const auto a = [&, in = Input{call, 0}](Index k) { return in[start[0] + shape.a.offset(i, k)]; };
  const auto b = [&, in = Input{call, 1}](Index k) { return in[start[1] + shape.b.offset(k, j)]; };
  N sum = maths::ordered_dot<N>(shape.a.columns, a, b);
  sum = sum * Input{call, 4, 1}[j * call.input(4).stride(-1)] * attributes.alpha;
  if (call.input(2).present() && attributes.bias_scale != 0) {
    const N bias = Input{call, 2}[start[2] + shape.extras[0].offset(i, j)];
    sum = multiply_add(bias, attributes.bias_scale, sum);
  }
  sum = sum + Input{call, 3, -0.0}[start[3] + shape.extras[1].offset(i, j)];
  if (attributes.beta != 0) {
    const auto& [desc, c, is_constant] = call.outputs[0];
    const N before = value_at(desc.dtype(), c, start[4] + shape.c.offset(i, j));
    sum = multiply_add(before, attributes.beta, sum);
  }
  return sum;
}

WEFT_COLD inline RunStatus run_matmul(const Call& call) noexcept {
  const Activation& activation = call.attributes<MatmulAttributes>().activation;
  const MatmulShape shape{call};
  const DType type = call.output(0).dtype();
  void* c = call.output_data<void>(0);

  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<5> start = shape.batch.at(item);
    for (Index i = 0; i < shape.c.rows; ++i) {
      for (Index j = 0; j < shape.c.columns; ++j) {
        const Index place = start[4] + shape.c.offset(i, j);
        if (!is_floating(type)) {
          set_integer_at(type, c, place, wrapping_sum(call, shape, start, i, j));
        } else if (is_ordered(call, type)) {
          set_value_at(type, c, place,
                       activation.in_fp32(real_sum<Lane>(call, shape, start, i, j).value));
        } else {
          set_value_at(type, c, place, activation(real_sum<Real>(call, shape, start, i, j).value));
        }
      }
    }
  }
  return {};
}

inline constexpr Kernel matmul{
    .name = "matmul.any.reference",
    .backend = "reference",
    .run = run_matmul,
    .unless_reproducible =
        [](const Problem& problem) {
          const Activation& activation = problem.attributes<MatmulAttributes>().activation;
          return problem.output(0).dtype() == DType::f64 &&
                         activation.builtin().definition != nullptr
                     ? "the C library computes an activation of f64: apply it as an operator"
                     : nullptr;
        },
};

}  // namespace weft::detail::reference
