// Products with quantised weights, and gathers of them, as plain loops: the definition of right.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/ops/quantize/block_matmul.hpp>
#include <weft/ops/quantize/block_matmul_in_order.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// A row of a, times the norm's scale if there is one.
class ScaledRow {
 public:
  ScaledRow(const Call& call, const float* a, Index stride)
      : a_{a},
        stride_{stride},
        scale_{call.input(4).present() ? call.input_data<float>(4) : nullptr},
        scale_stride_{call.input(4).stride(0)} {
    const auto& attributes = call.attributes<BlockMatmulAttributes>();
    double squares = 0;
    for (Index k = 0; scale_ != nullptr && k < attributes.depth; ++k) {
      squares += double{a[k * stride]} * a[k * stride];
    }
    if (scale_ == nullptr || attributes.depth == 0) {
      return;
    }
    if (call.is_reproducible()) {
      const maths::ScalarLine line{attributes.depth, [&](Index k) { return a[k * stride]; }};
      factor = rms_factor(attributes, line.sum([](Lane x) { return x * x; }).value, a, stride);
    } else {
      factor = 1 / std::sqrt(squares / static_cast<double>(attributes.depth) + attributes.epsilon);
    }
  }

  float operator[](Index k) const {
    return scale_ == nullptr ? a_[k * stride_] : a_[k * stride_] * scale_[k * scale_stride_];
  }

  /// The rest of the norm. It is the same for the whole row, so it changes no level.
  double factor = 1;

 private:
  const float* a_;
  Index stride_;
  const float* scale_;
  Index scale_stride_;
};

/// What rounding a run of activations to int8 makes of each.
class Levels {
 public:
  Levels(const ScaledRow& row, Range run) {
    for (Index k = run.begin; k < run.end(); ++k) {
      const float size = std::fabs(row[k]);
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

inline double dot_with_weights(const Call& call, const ScaledRow& a, Index row_of_w) {
  const auto& attributes = call.attributes<BlockMatmulAttributes>();
  const WeightRow w{attributes.format,
                    call.input_data<std::uint8_t>(1) + row_of_w * call.input(1).stride(0),
                    call.input(1).stride(1)};
  if (call.is_reproducible()) {
    const auto element = [&](Index k) { return a[k]; };
    const auto factor = static_cast<float>(a.factor);
    const auto weight = [&](Index k) { return weight_in_fp32(w, k); };
    return (attributes.activations == BlockActivations::int8
                ? leveled_dot(attributes, element, factor, w)
                : maths::ordered_dot(attributes.depth, element, weight) * factor)
        .value;
  }
  const Index group = layout_of(attributes.format).group;
  double sum = 0;
  for (Index first = 0; first < attributes.depth; first += group) {
    const Range run{first, smaller(group, attributes.depth - first)};
    const Levels rounded{a, run};
    for (Index k = run.begin; k < run.end(); ++k) {
      sum += (attributes.activations == BlockActivations::int8 ? rounded(a[k]) : a[k]) * w[k];
    }
  }
  return sum * a.factor;
}

WEFT_COLD inline RunStatus run_block_matmul(const Call& call) noexcept {
  const auto& attributes = call.attributes<BlockMatmulAttributes>();
  const BlockMatmulShape shape{call};
  const auto& [a, bias, residual, y] = shape.matrices;
  for (Index item = 0; call.output(0).count() > 0 && item < shape.batch.count(); ++item) {
    const Offsets<4> start = shape.batch.at(item);
    for (Index i = 0; i < y.rows; ++i) {
      const ScaledRow row{call, call.input_data<float>(0) + start[0] + a.offset(i, 0),
                          a.column_stride};
      for (Index j = 0; j < y.columns; ++j) {
        const double first = Input{call, 2, -0.0}[start[1] + bias.offset(i, j)];
        const double second = Input{call, 3, -0.0}[start[2] + residual.offset(i, j)];
        const double up = attributes.is_gated ? dot_with_weights(call, row, y.columns + j) : 1;
        const double sum = dot_with_weights(call, row, j);
        const double activated =
            call.is_reproducible()
                ? attributes.activation.in_fp32((Lane{sum} + first + second).value)
                : attributes.activation(sum + first + second);
        call.output_data<float>(0)[start[3] + y.offset(i, j)] = static_cast<float>(activated * up);
      }
    }
  }
  return {};
}

WEFT_COLD inline RunStatus run_block_gather(const Call& call) noexcept {
  const auto& attributes = call.attributes<BlockGatherAttributes>();
  const GatheredRows rows{call};
  for (Index i = 0; attributes.depth > 0 && i < rows.count(); ++i) {
    const std::uint8_t* bytes = rows.bytes(call, i);
    if (bytes == nullptr && !attributes.zeros_outside) {
      return {row_out_of_range};
    }
    const WeightRow weights{attributes.format, bytes, call.input(1).stride(1)};
    for (Index k = 0; k < attributes.depth; ++k) {
      call.output_data<float>(0)[rows.offset_in_y(i) + k * call.output(0).stride(-1)] =
          bytes == nullptr         ? 0
          : call.is_reproducible() ? weight_in_fp32(weights, k).value
                                   : static_cast<float>(weights[k]);
    }
  }
  return {};
}

inline constexpr Kernel block_matmul{
    .name = "block_matmul.f32.reference", .backend = "reference", .run = run_block_matmul};
inline constexpr Kernel block_gather{
    .name = "block_gather.f32.reference", .backend = "reference", .run = run_block_gather};

}  // namespace weft::detail::reference
