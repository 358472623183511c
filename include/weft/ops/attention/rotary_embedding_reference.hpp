// Rotary embedding as plain loops: the definition of right.
#pragma once

#include <weft/ops/attention/rotary_embedding.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline RunStatus run_rotary_embedding(const Call& call) noexcept {
  const RotaryShape shape{call};
  const TensorDesc& x = call.input(0);
  const Index lines = x.count() == 0 ? 0 : x.count() / shape.x.size();
  for (Index line = 0; line < lines; ++line) {
    const Index token = line % shape.x.tokens();
    const Index head = line / shape.x.tokens() % shape.x.count;
    const Index batch = line / shape.x.tokens() / shape.x.count;
    const auto get = [&](Index i) { return Input{call, 0}[shape.x.offset(batch, head, token, i)]; };
    const auto set = [&](Index i, double value) {
      set_value_at(x.dtype(), call.outputs[0].data, shape.y.offset(batch, head, token, i), value);
    };
    Index starts[2];
    if (const RunStatus status = find_angles(call, batch, token, starts); !status.ok()) {
      return status;
    }
    for (Index pair = 0; pair < shape.pairs; ++pair) {
      const double cos = Input{call, 1}[starts[0] + pair * call.input(1).stride(-1)];
      const double sin = Input{call, 2}[starts[1] + pair * call.input(2).stride(-1)];
      const Index i = pair * shape.pair_step;
      const auto rotate = [&]<class N>(N a, N b) {
        set(i, multiply_add(b, -sin, a * cos).value);
        set(i + shape.partner, multiply_add(a, sin, b * cos).value);
      };
      const double a = get(i);
      const double b = get(i + shape.partner);
      is_ordered(call, x.dtype()) ? rotate(Lane{a}, Lane{b}) : rotate(Real{a}, Real{b});
    }
    for (Index i = 2 * shape.pairs; i < shape.x.size(); ++i) {
      set(i, get(i));
    }
  }
  return {};
}

inline constexpr Kernel rotary_embedding{
    .name = "rotary_embedding.any.reference",
    .backend = "reference",
    .run = run_rotary_embedding,
};

}  // namespace weft::detail::reference
