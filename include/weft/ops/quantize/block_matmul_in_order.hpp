// Products with quantised weights in FP32, in the order of Precision::reproducible.
//
// With FP32 activations, each weight is rounded to a float, and the rest is matmul's order. With
// int8, each group's products are added up exactly, and the groups are scaled into one chain of
// fused multiply-adds, as simd/microkernels/block_codes.hpp has it.
#pragma once

#include <cmath>

#include <weft/maths/ordered_sum.hpp>
#include <weft/ops/quantize/block_matmul.hpp>

namespace weft::detail {

/// What a fused RMS norm multiplies a row's scales by. `squares` is the ordered sum of the squares
/// of the row, whose k-th element is `x[k * stride]`.
WEFT_INLINE float rms_factor(const BlockMatmulAttributes& attributes, double squares,
                             const float* x, Index stride) {
  if (squares < 0x1p-80 || squares > 0x1p120) {  // Some may have left the range of a float.
    squares = 0;
    for (Index k = 0; k < attributes.depth; ++k) {
      squares += double{x[k * stride]} * x[k * stride];
    }
  }
  const double mean = squares / static_cast<double>(attributes.depth);
  return static_cast<float>(1 / __builtin_sqrt(mean + attributes.epsilon));
}

/// A float from 2^23 to 2^24 has its integer part in its low bits, and this is the middle one.
inline constexpr float integer_origin = 0x1.8p23F;

namespace reference {

inline maths::Lane weight_in_fp32(const WeightRow& w, Index k) {
  const WeightRow::Group group = w.group_at(k);
  if (group.has_whole_zero_point) {
    return (maths::Lane{w.code(k)} - group.zero_point) * group.scale;
  }
  return multiply_add(maths::Lane{w.centred_code(k)}, group.scale, group.offset);
}

/// `a(k)` gives an activation, and `factor` is the rest of a norm.
template <class A>
maths::Lane leveled_dot(const BlockMatmulAttributes& attributes, const A& a, float factor,
                        const WeightRow& w) {
  using maths::Lane;
  const BlockLayout layout = layout_of(attributes.format);
  Lane sum;
  for (Index first = 0; first < attributes.depth; first += layout.group) {
    const Index end = smaller(first + layout.group, attributes.depth);
    float largest = 0;
    for (Index k = first; k < end; ++k) {
      if (!std::isfinite(a(k))) {
        return NAN;
      }
      largest = std::fmax(largest, std::fabs(a(k)));
    }
    const float inverse = largest < least_leveled_magnitude ? 0 : highest_level / largest;
    int products = 0;
    int levels = 0;
    for (Index k = first; k < end; ++k) {
      const auto level = static_cast<int>(std::nearbyint(a(k) * inverse));
      products += level * w.centred_code(k);
      levels += level;
    }
    const Lane scale = (Lane{largest} * (factor * (1 / highest_level))).with_bits([](auto bits) {
      return bits & ~3U;
    });
    const WeightRow::Group group = w.group_at(first);
    const Lane scaled =
        multiply_add(Lane{products} + integer_origin, scale, scale * -integer_origin);
    sum = multiply_add(scaled, group.scale, sum);
    if (layout.shift != Shift::none) {
      sum = multiply_add(scale * levels, group.offset, sum);
    }
  }
  return sum;
}

}  // namespace reference
}  // namespace weft::detail
