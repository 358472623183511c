// What both attention kernels do to a block of scores, on either side of the softmax: the soft cap
// and the bias, and keeping hidden values out of the output.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/attention/head_group.hpp>
#include <weft/maths/elementary.hpp>

namespace weft::detail::WEFT_TARGET {

/// Applies the scores' share of the scale and any soft cap, and then adds the bias, unless it is
/// null. The rows of both `scores` and `bias` are `stride` apart.
WEFT_NOINLINE WEFT_FLATTEN inline void apply_cap_and_bias(float* scores, const float* bias,
                                                          Index rows, Index columns, Index stride,
                                                          const AttentionShape& shape) noexcept {
  if (columns == stride) {  // Short rows with no gaps make one long one.
    columns *= rows;
    rows = 1;
  }
  const auto scale = static_cast<float>(shape.score_scale());
  for (Index row = 0; scale != 1 && row < rows; ++row) {
    for (Index i = row * stride, end = i + columns; i < end; i += lanes) {
      store(scores + i, load(scores + i) * splat(scale));
    }
  }
  const auto cap = static_cast<float>(shape.how.softcap);
  for (Index row = 0; (cap > 0 || bias != nullptr) && row < rows; ++row) {
    for (Index i = row * stride, end = i + columns; i < end; i += lanes) {
      Vecs<1> score = load(scores + i);
      if (cap > 0) {
        score = tanh(score * (1 / cap)) * cap;
      }
      if (bias != nullptr) {
        // A hidden key's score is replaced, because adding -inf would not hide +inf or NaN.
        const Vecs<1> added = load(bias + i);
        score = where(added == -INFINITY, added, score + added);
      }
      store(scores + i, score[0]);
    }
  }
}

/// Whether any of the first `length` elements of some rows is infinite or NaN. `length` is a whole
/// number of vectors.
WEFT_INLINE bool has_non_finite(FloatRows values, Index rows, Index length) {
  constexpr std::uint32_t exponent_field = 0x7F80'0000;
  constexpr std::uint32_t exponent_one = 0x0080'0000;
  constexpr std::uint32_t sign_field = 0x8000'0000;
  if (length == values.stride) {
    length *= rows;
    rows = 1;
  }
  Words found{};
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < length; i += lanes) {
      // Their exponent is all ones, the only one that carries into the sign when 1 is added.
      found |= (read<Words>(values.data + row * values.stride + i) & exponent_field) + exponent_one;
    }
  }
  return any_bit(found & sign_field);
}

// A hidden key must have no effect, but its weight of 0 times an infinite or NaN value is NaN. So
// if a partly hidden block has such values, these two functions take them around the product P V.

/// Copies the values to rows of `size`, a whole number of vectors, with 0 for those that are not
/// finite.
WEFT_NOINLINE inline FloatRows finite_part(FloatRows values, Index keys, Index size,
                                           float* to) noexcept {
  for (Index key = 0; key < keys; ++key) {
    for (Index i = 0; i < size; i += lanes) {
      const Vecs<1> elements = load(values.data + key * values.stride + i);
      store(to + key * size + i, where(abs(elements) < INFINITY, elements, 0)[0]);
    }
  }
  return {to, size};
}

/// Adds each value that is not finite, times its weight, to the output of the rows that see its
/// key. The layouts are of queries by keys, and of queries by head size.
WEFT_NOINLINE inline void add_non_finite_part(FloatRows values, const float* bias,
                                              const float* weights, const Matrix& weights_layout,
                                              float* output, const Matrix& output_layout) noexcept {
  for (Index key = 0; key < weights_layout.columns; ++key) {
    const float* value = values.data + key * values.stride;
    for (Index row = 0; row < output_layout.rows; ++row) {
      if (bias[row * key_block_size + key] == -INFINITY) {
        continue;
      }
      for (Index i = 0; i < output_layout.columns; ++i) {
        if (__builtin_isfinite(value[i]) == 0) {
          output[output_layout.offset(row, i)] +=
              weights[weights_layout.offset(row, key)] * value[i];
        }
      }
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
