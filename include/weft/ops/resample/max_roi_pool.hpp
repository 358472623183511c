// max_roi_pool: the largest pixel in each bin of each region, as ONNX's MaxRoiPool (Girshick, "Fast
// R-CNN", 2015). A row of `rois` is a batch index, and then the left, top, right and bottom pixels.
// A bin that has no pixel of x gives zero.
#pragma once

#include <cmath>

#include <weft/ops/resample/interpolation_reference.hpp>
#include <weft/ops/resample/roi_align.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct MaxRoiPoolAttributes {
  Index output_height = 1;
  Index output_width = 1;
  float spatial_scale = 1;
};

namespace detail {

inline TensorDesc infer_max_roi_pool(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<MaxRoiPoolAttributes>();
  return pooled_regions("max_roi_pool", problem, 5, attributes.output_height,
                        attributes.output_width);
}

WEFT_COLD inline Attributes read_max_roi_pool(const NodeReader& node) {
  const Dims shape = node.dims("pooled_shape");
  if (shape.rank() != 2) {
    fail({"pooled_shape is ", shape, ", but needs a height and a width"});
  }
  return MaxRoiPoolAttributes{shape[0], shape[1],
                              static_cast<float>(node.number("spatial_scale", 1))};
}

WEFT_UNIQUE inline constexpr Contract max_roi_pool_contract{
    .name = "max_roi_pool",
    .inputs = {{"x"}, {"rois"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MaxRoiPoolAttributes>,
    .infer = infer_max_roi_pool,
    .node = {"MaxRoiPool", "pooled_shape spatial_scale", read_max_roi_pool},
    .cost = [](const Problem& problem) { return count_without_axis(problem.input(0), 1); },
    .types = {.inputs = {real_types}, .alike = 0b11},
};

namespace reference {

/// The pixels of one bin along one axis. The region's ends are in x's coordinates.
inline Range bin_pixels(double from, double to, Index bin, Index bins, Index size) {
  const double start = std::round(in_fp32(from));
  const double length = std::fmax(std::round(in_fp32(to)) - start + 1, 1);
  const double step = in_fp32(length / static_cast<double>(bins));
  const auto clamped = [&](double edge) {
    return static_cast<Index>(std::fmin(std::fmax(start + edge, 0), static_cast<double>(size)));
  };
  const Index begin = clamped(std::floor(in_fp32(static_cast<double>(bin) * step)));
  return {begin, clamped(std::ceil(in_fp32(static_cast<double>(bin + 1) * step))) - begin};
}

inline RunStatus run_max_roi_pool(const Call& call) noexcept {
  const double scale = call.attributes<MaxRoiPoolAttributes>().spatial_scale;
  const Input pixels{call, 0};
  const Image x{call.input(0)};
  const Image y{call.output(0), call.input(0).layout()};
  for (Index region = 0; region < y.batch.size; ++region) {
    const auto roi = [&](int i) { return element_of(call.inputs[1], {region, i}); };
    if (const bool is_in_batch = roi(0) >= 0 && roi(0) < static_cast<double>(x.batch.size);
        !is_in_batch) {
      return {bad_batch_index};
    }
    const auto image = static_cast<Index>(roi(0));
    const Shape bins{y.channel.size, y.row().size, y.column().size};
    for_each_index({DType::u8, bins}, [&](const Dims& bin) {
      const Range rows = bin_pixels(roi(2) * scale, roi(4) * scale, bin[1], bins[1], x.row().size);
      const Range columns =
          bin_pixels(roi(1) * scale, roi(3) * scale, bin[2], bins[2], x.column().size);
      double largest = rows.size > 0 && columns.size > 0 ? -HUGE_VAL : 0;
      for (Index h = rows.begin; h < rows.end(); ++h) {
        for (Index w = columns.begin; w < columns.end(); ++w) {
          const double value = pixels[x.offset(image, bin[0], 0, h, w)];
          largest = value > largest || std::isnan(value) ? value : largest;
        }
      }
      set_value_at(call.input(0).dtype(), call.outputs[0].data,
                   y.offset(region, bin[0], 0, bin[1], bin[2]), largest);
    });
  }
  return {};
}

inline constexpr Kernel max_roi_pool{
    .name = "max_roi_pool.any.reference", .backend = "reference", .run = run_max_roi_pool};

}  // namespace reference
}  // namespace detail
}  // namespace weft
