// Rotary position embedding (RoPE). It rotates each pair (a, b) of a head's elements by an angle
// that depends on the token's position:
//
//   a' = a cos - b sin        in halves     a0 a1 a2 a3 b0 b1 b2 b3
//   b' = a sin + b cos        interleaved   a0 b0 a1 b1 a2 b2 a3 b3
//
// The cosines and sines come from tables. A token's are converted to FP32 once, for all its heads.
//
// Su et al., "RoFormer: Enhanced Transformer with Rotary Position Embedding", 2021.
#pragma once

#include <weft/backends/cpu/copy/float_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/ops/attention/rotary_embedding.hpp>

namespace weft::detail::WEFT_TARGET {

/// Threads divide the tokens. Each has a row of cosines and then a row of sines in the workspace.
struct RotaryPlan {
  RotaryShape shape;
  Index tokens;        ///< In all batches.
  Index angle_stride;  ///< The length of those rows: two floats a pair, in whole cache lines.
  int parts;

  WEFT_INLINE RotaryPlan(const Problem& problem, int threads)
      : shape{problem},
        tokens{problem.input(0).count() == 0 ? 0 : problem.input(0).size(0) * shape.x.tokens()},
        angle_stride{round_up(2 * shape.pairs, 16)},
        parts{parts_for(threads, tokens, static_cast<double>(problem.input(0).count()) / 4)} {}
};

WEFT_INLINE bool is_interleaved(const RotaryShape& shape) {
  return shape.pair_step == 2;
}

/// Spreads a token's angles in place, so that interleaved pairs take one multiply-add:
///
///   (a', b') = (a, b) * (cos, cos) + (b, a) * (-sin, sin)
WEFT_INLINE void interleave_angles(float* cos, float* sin, Index pairs) {
  for (Index pair = pairs - 1; pair >= 0; --pair) {
    const float cosine = cos[pair];
    cos[2 * pair + 1] = cosine;
    cos[2 * pair] = cosine;
    const float sine = sin[pair];
    sin[2 * pair + 1] = sine;
    sin[2 * pair] = -sine;
  }
}

/// For interleaved pairs, `cos` and `sin` are as interleave_angles() leaves them.
template <class T>
WEFT_INLINE void rotate_head(const RotaryShape& shape, const T* x, T* y, const float* cos,
                             const float* sin) {
  const auto read_x = [&, stride = shape.x.matrix.column_stride](Index i, int count) {
    return gather_as<float>(x + i * stride, stride, count);
  };
  const auto write_y = [&, stride = shape.y.matrix.column_stride](Index i, int count, Vec value) {
    scatter_as<float>(y + i * stride, stride, value, count);
  };
  if (is_interleaved(shape)) {
    for_each_vector(2 * shape.pairs, [&](Index i, int count) {
      const Vec pairs = read_x(i, count);
      const Vec swapped = pick_lanes<1, 0, 3, 2>(pairs, pairs);
      write_y(i, count, multiply_add(swapped, load(sin + i), pairs * load(cos + i)));
    });
  } else {
    for_each_vector(shape.pairs, [&](Index i, int count) {
      const Vec a = read_x(i, count);
      const Vec b = read_x(i + shape.partner, count);
      write_y(i, count, multiply_add(b, load(sin + i) ^ splat(-0.0F), a * load(cos + i)));
      write_y(i + shape.partner, count, multiply_add(a, load(sin + i), b * load(cos + i)));
    });
  }
  // The rest of the head is copied unchanged.
  for_each_vector(shape.x.size() - 2 * shape.pairs, [&](Index i, int count) {
    write_y(2 * shape.pairs + i, count, read_x(2 * shape.pairs + i, count));
  });
}

/// `table_rows` is where the token's angles start in the tables of cosines and of sines. `angles`
/// is the thread's share of the workspace.
WEFT_NOINLINE WEFT_FLATTEN inline void rotate_token(const Call& call, Index batch, Index token,
                                                    const Index (&table_rows)[2],
                                                    float* angles) noexcept {
  const auto& plan = call.plan.state<RotaryPlan>();
  const RotaryShape shape = plan.shape;
  float* cos = angles;
  float* sin = angles + plan.angle_stride;
  read_rows(call.inputs[1], table_rows[0], {1, shape.pairs, 0, call.input(1).stride(-1)}, cos, 0);
  read_rows(call.inputs[2], table_rows[1], {1, shape.pairs, 0, call.input(2).stride(-1)}, sin, 0);
  if (is_interleaved(shape)) {
    interleave_angles(cos, sin, shape.pairs);
  }
  with_float_or_half(call.input(0).dtype(), [&]<class T>(T /*unused*/) {
    for (Index head = 0; head < shape.x.count; ++head) {
      rotate_head(shape, call.input_data<T>(0) + shape.x.offset(batch, head, token),
                  call.output_data<T>(0) + shape.y.offset(batch, head, token), cos, sin);
    }
  });
}

inline void plan_rotary_embedding(const Problem& problem, KernelPlan& plan) {
  const auto& state = plan.emplace<RotaryPlan>(problem, plan.threads);
  plan.workspace_bytes =
      state.tokens == 0 ? 0 : 2 * state.angle_stride * state.parts * sizeof(float);
}

inline RunStatus run_rotary_embedding(const Call& call) noexcept {
  const auto& plan = call.plan.state<RotaryPlan>();
  const Index length = plan.shape.x.tokens();
  // Every position is checked first, so that a bad one leaves y untouched.
  for (Index i = 0; i < plan.tokens; ++i) {
    Index table_rows[2];
    const RunStatus status = find_angles(call, i / length, i % length, table_rows);
    if (status.fault != nullptr) {
      return status;
    }
  }
  parallel_for(call.executor, plan.parts, plan.tokens, [&](Index begin, Index end, int part) {
    float* angles = reinterpret_cast<float*>(call.workspace) + 2 * plan.angle_stride * part;
    for (Index i = begin; i < end; ++i) {
      Index table_rows[2] = {};
      find_angles(call, i / length, i % length, table_rows);
      rotate_token(call, i / length, i % length, table_rows, angles);
    }
  });
  return {};
}

inline constexpr KernelName rotary_embedding_name = cpu_name("rotary_embedding.any.vector");

inline constexpr Kernel rotary_embedding_kernels[] = {
    cpu_kernel(rotary_embedding_name, {.declines = unless_float_or_half,
                                       .plan = plan_rotary_embedding,
                                       .run = run_rotary_embedding,
                                       .unless_reproducible = unless_fused})};

}  // namespace weft::detail::WEFT_TARGET
