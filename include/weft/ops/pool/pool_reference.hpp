// Pooling as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/ops/pool/pool.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

struct Pooled {
  double sum = 0;
  double largest = -HUGE_VAL;
  Index place = -1;  ///< Of the largest, within its channel.

  // The sum in FP32, for Precision::reproducible.
  Lane total;
  Lane partial;
  Index taps = 0;

  void add(double value) {
    sum += value;
    partial += value;
    if (++taps % taps_per_partial_sum == 0) {
      total += partial;
      partial = 0;
    }
  }
};

inline Pooled pool_window(const Call& call, const PoolShape& shape, Index image, Index channel,
                          const Index (&at)[3]) {
  const Input x{call, 0};
  const bool column_major = call.attributes<PoolAttributes>().column_major_indices;
  const Range taps[] = {shape.taps(0, at[0]), shape.taps(1, at[1]), shape.taps(2, at[2])};
  Pooled pooled;
  for (Index i = taps[0].begin; i < taps[0].end(); ++i) {
    for (Index j = taps[1].begin; j < taps[1].end(); ++j) {
      for (Index k = taps[2].begin; k < taps[2].end(); ++k) {
        const Index d = shape.windows[0].source(at[0], i);
        const Index h = shape.windows[1].source(at[1], j);
        const Index w = shape.windows[2].source(at[2], k);
        const double value = x[shape.x.offset(image, channel, d, h, w)];
        pooled.add(value);
        if (pooled.place < 0 || (!std::isnan(pooled.largest) && !(value <= pooled.largest))) {
          pooled.largest = value;
          pooled.place = column_major ? (w * shape.x.row().size + h) * shape.x.slice().size + d
                                      : (d * shape.x.row().size + h) * shape.x.column().size + w;
        }
      }
    }
  }
  return pooled;
}

template <bool is_max>
RunStatus run_pool(const Call& call) noexcept {
  const PoolShape shape{call};
  const Image y{call.output(0), call.input(0).layout()};
  const DType dtype = call.input(0).dtype();
  // With a dilation, a window can straddle x without touching it.
  const double lowest = dtype == DType::u8 ? 0 : dtype == DType::i8 ? -128 : -HUGE_VAL;
  const Index area = shape.x.slice().size * shape.x.row().size * shape.x.column().size;

  for (Index plane = 0; plane < y.batch.size * y.channel.size; ++plane) {
    const Index image = plane / y.channel.size;
    const Index channel = plane % y.channel.size;
    for (Index d = 0; d < y.slice().size; ++d) {
      for (Index h = 0; h < y.row().size; ++h) {
        for (Index w = 0; w < y.column().size; ++w) {
          const Pooled pooled = pool_window(call, shape, image, channel, {d, h, w});
          const double largest = pooled.place < 0 ? lowest : pooled.largest;
          const Index counts[] = {shape.divisor(0, d), shape.divisor(1, h), shape.divisor(2, w)};
          const double average =
              is_ordered(call, dtype)
                  ? ((pooled.total + pooled.partial) / (Lane{counts[0]} * counts[1] * counts[2]))
                        .value
                  : pooled.sum / static_cast<double>(counts[0] * counts[1] * counts[2]);
          set_value_at(dtype, call.outputs[0].data, y.offset(image, channel, d, h, w),
                       is_max ? largest : average);
          if (is_max && call.output(1).present()) {
            const Image indices{call.output(1), call.input(0).layout()};
            call.output_data<Index>(1)[indices.offset(image, channel, d, h, w)] =
                pooled.place < 0 ? -1 : plane * area + pooled.place;
          }
        }
      }
    }
  }
  return {};
}

inline constexpr Kernel max_pool{
    .name = "max_pool.any.reference", .backend = "reference", .run = run_pool<true>};
inline constexpr Kernel average_pool{
    .name = "average_pool.any.reference", .backend = "reference", .run = run_pool<false>};

}  // namespace weft::detail::reference
