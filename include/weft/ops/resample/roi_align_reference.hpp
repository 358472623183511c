// Aligning regions as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/core/unfused.hpp>
#include <weft/ops/resample/interpolation_reference.hpp>
#include <weft/ops/resample/roi_align.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// `plane` is the offset of one channel of one image.
inline double pool_bin(const Call& call, Index region, Index plane, Index row, Index column) {
  const auto& attributes = call.attributes<RoiAlignAttributes>();
  const DType type = call.input(0).dtype();
  const Image image{call.input(0)};
  const auto corner = [&](int i) { return element_of(call.inputs[1], {region, i}); };
  const RoiAxis rows{attributes,      type, corner(1), corner(3), attributes.output_height,
                     image.row().size};
  const RoiAxis columns{attributes,         type, corner(0), corner(2), attributes.output_width,
                        image.column().size};
  if (!rows.is_finite() || !columns.is_finite()) {
    return NAN;
  }
  const Input x{call, 0};
  double sum = 0;
  double largest = -HUGE_VAL;
  double terms = 0;
  rows.for_each_tap(row, [&](Index h, double row_weight) {
    columns.for_each_tap(column, [&](Index w, double column_weight) {
      const double term =
          unfused(row_weight * column_weight * x[plane + image.offset(0, 0, 0, h, w)]);
      sum += term;
      largest = term > largest || std::isnan(term) ? term : largest;
      terms += 1;
    });
  });
  const double samples = rows.samples() * columns.samples();
  if (terms == 0) {
    return 0;
  }
  if (attributes.pooling == RoiPooling::average) {
    return sum / samples;
  }
  const bool has_zeros = terms < 4 * samples;
  return has_zeros && largest < 0 ? 0 : largest;
}

inline RunStatus run_roi_align(const Call& call) noexcept {
  const Image x{call.input(0)};
  const Image y{call.output(0), call.input(0).layout()};
  for (Index region = 0; region < y.batch.size; ++region) {
    const Index image = call.input_data<Index>(2)[region * call.input(2).stride(0)];
    if (image < 0 || image >= x.batch.size) {
      return {bad_batch_index};
    }
    const Shape bins{y.channel.size, y.row().size, y.column().size};
    for_each_index({DType::u8, bins}, [&](const Dims& bin) {
      set_value_at(call.input(0).dtype(), call.outputs[0].data,
                   y.offset(region, bin[0], 0, bin[1], bin[2]),
                   pool_bin(call, region, x.offset(image, bin[0], 0, 0, 0), bin[1], bin[2]));
    });
  }
  return {};
}

inline constexpr Kernel roi_align{
    .name = "roi_align.any.reference", .backend = "reference", .run = run_roi_align};

}  // namespace weft::detail::reference
