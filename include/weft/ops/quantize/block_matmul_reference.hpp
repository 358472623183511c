// Products with quantised weights, and gathers of them, as plain loops: the definition of right.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/ops/quantize/block_matmul.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// What rounding a run of activations to int8 makes of each.
class Levels {
 public:
  Levels(const float* run, Index stride, Index count) {
    for (Index i = 0; i < count; ++i) {
      const float size = std::fabs(run[i * stride]);
      largest_ = size > largest_ || !std::isfinite(size) ? size + 0 * size : largest_;
    }
  }

  double operator()(float x) const {
    if (largest_ < least_leveled_magnitude) {
      return 0;
    }
    return std::nearbyint(x * (highest_level / largest_)) * double{largest_} / highest_level;
  }

 private:
  float largest_ = 0;  // NaN once an element is not finite.
};

inline double dot_with_weights(const BlockMatmulAttributes& attributes, const float* a,
                               Index stride, const WeightRow& w) {
  const Index group = layout_of(attributes.format).group;
  double sum = 0;
  for (Index first = 0; first < attributes.depth; first += group) {
    const Index count = smaller(group, attributes.depth - first);
    const Levels rounded{a + first * stride, stride, count};
    for (Index k = first; k < first + count; ++k) {
      const float x = a[k * stride];
      sum += (attributes.activations == BlockActivations::int8 ? rounded(x) : x) * w[k];
    }
  }
  return sum;
}

WEFT_COLD inline RunStatus run_block_matmul(const Call& call) noexcept {
  const auto& attributes = call.attributes<BlockMatmulAttributes>();
  const BlockMatmulShape shape{call};
  const auto& [a, bias, residual, y] = shape.matrices;
  const TensorDesc& w = call.input(1);
  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<4> start = shape.batch.at(item);
    for (Index j = 0; j < y.columns; ++j) {
      const WeightRow weights{attributes.format, call.input_data<std::uint8_t>(1) + j * w.stride(0),
                              w.stride(1)};
      for (Index i = 0; i < y.rows; ++i) {
        const double sum =
            dot_with_weights(attributes, call.input_data<float>(0) + start[0] + a.offset(i, 0),
                             a.column_stride, weights);
        const double addends = Input{call, 2}[start[1] + bias.offset(i, j)] +
                               Input{call, 3}[start[2] + residual.offset(i, j)];
        call.output_data<float>(0)[start[3] + y.offset(i, j)] =
            static_cast<float>(attributes.activation(sum + addends));
      }
    }
  }
  return {};
}

WEFT_COLD inline RunStatus run_block_gather(const Call& call) noexcept {
  const auto& attributes = call.attributes<BlockGatherAttributes>();
  const GatheredRows rows{call};
  for (Index i = 0; attributes.depth > 0 && i < rows.count(); ++i) {
    const std::uint8_t* bytes = rows.row(call, i);
    if (bytes == nullptr && !attributes.zeros_outside) {
      return {row_out_of_range};
    }
    const WeightRow weights{attributes.format, bytes, call.input(0).stride(1)};
    for (Index k = 0; k < attributes.depth; ++k) {
      call.output_data<float>(0)[rows.offset_in_y(i) + k * call.output(0).stride(-1)] =
          bytes == nullptr ? 0 : static_cast<float>(weights[k]);
    }
  }
  return {};
}

inline constexpr Kernel block_matmul{
    .name = "block_matmul.f32.reference", .backend = "reference", .run = run_block_matmul};
inline constexpr Kernel block_gather{
    .name = "block_gather.f32.reference", .backend = "reference", .run = run_block_gather};

}  // namespace weft::detail::reference
