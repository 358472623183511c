// roi_align: each region of interest, divided into bins, as ONNX's RoiAlign defines it. A bin's
// result comes from evenly spaced samples, each interpolated from four pixels (He et al., "Mask
// R-CNN", 2017). A sample that is more than a pixel outside x is zero.
//
//   x               [batch, channels, height, width]     or channels last, if it states NHWC
//   rois            [regions, 4]                         left, top, right, bottom
//   batch_indices   [regions]
//   y               [regions, channels, output_height, output_width], in x's layout
//
// A region with a corner that is not finite gives NaN.
#pragma once

#include <cstdint>
#include <string>

#include <weft/core/unfused.hpp>
#include <weft/ops/conv/window.hpp>
#include <weft/ops/resample/interpolation.hpp>
#include <weft/registry/bad_index.hpp>

namespace weft {

enum class RoiPooling : std::uint8_t {
  average,
  max,  ///< As ONNX has it: the largest of the samples' pixels, each times its weight.
};

struct RoiAlignAttributes {
  Index output_height = 1;
  Index output_width = 1;
  float spatial_scale = 1;  ///< From the regions' coordinates to x's.
  /// Samples along each side of a bin. With 0, there are as many as it is pixels long, rounded up.
  Index sampling_ratio = 0;
  /// Whether pixels have their centres at halves. If not, a region is at least one pixel long.
  bool half_pixel = true;
  RoiPooling pooling = RoiPooling::average;
};

namespace detail {

/// So that a few bytes of a model cannot ask for endless work.
inline constexpr Index largest_sampling_ratio = 256;

/// One region along one axis.
class RoiAxis {
 public:
  WEFT_INLINE RoiAxis(const RoiAlignAttributes& attributes, DType type, double from, double to,
                      Index bins, Index size)
      : size_{size} {
    const auto rounded = [&](double value) WEFT_INLINE_LAMBDA {
      return type == DType::f64 ? value : in_fp32(value);
    };
    const double shift = attributes.half_pixel ? 0.5 : 0;
    start_ = rounded(unfused(from * attributes.spatial_scale) - shift);
    const double length = rounded(rounded(unfused(to * attributes.spatial_scale) - shift) - start_);
    is_finite_ = __builtin_isfinite(length) != 0;
    bin_ = rounded((length < 1 && !attributes.half_pixel ? 1 : length) / static_cast<double>(bins));
    samples_ = attributes.sampling_ratio > 0 ? static_cast<double>(attributes.sampling_ratio)
                                             : __builtin_ceil(bin_ > 0 ? bin_ : 0);
  }

  [[nodiscard]] WEFT_INLINE bool is_finite() const { return is_finite_; }

  /// In each bin, with those outside x.
  [[nodiscard]] WEFT_INLINE double samples() const { return samples_; }

  /// Calls `visit(index, weight)` for both pixels of each of a bin's samples that is not outside x,
  /// from the lowest sample up. However long the region, it takes time only for x's length.
  template <class Visit>
  WEFT_INLINE void for_each_tap(Index bin, const Visit& visit) const {
    const double step = __builtin_fabs(bin_) / samples_;
    double lowest =
        start_ + unfused(static_cast<double>(bin_ < 0 ? bin + 1 : bin) * bin_) + step / 2;
    double count = samples_;
    if (count > largest_sampling_ratio && lowest < -2) {
      const double skipped = __builtin_floor((-1 - lowest) / step);
      lowest += unfused(skipped * step);
      count -= skipped;
    }
    // Where their number follows the bin's length, samples are over half a pixel apart.
    const Index most = larger(largest_sampling_ratio, 2 * size_ + 8);
    for (Index i = 0; i < most && static_cast<double>(i) < count; ++i) {
      const double position = lowest + unfused(static_cast<double>(i) * step);
      if (!(position <= static_cast<double>(size_))) {
        return;
      }
      if (position >= -1) {
        const double clamped = position > 0 ? position : 0;
        const Index below = smaller(static_cast<Index>(clamped), size_ - 1);
        const double fraction = below < size_ - 1 ? clamped - static_cast<double>(below) : 0;
        visit(below, 1 - fraction);
        visit(smaller(below + 1, size_ - 1), fraction);
      }
    }
  }

 private:
  Index size_;
  double start_;
  double bin_;
  double samples_;
  bool is_finite_;
};

inline constexpr const char* bad_batch_index = "a batch index is out of range";

/// For roi_align and max_roi_pool: checks x and the regions, and gives the result.
inline TensorDesc pooled_regions(const char* op, const Problem& problem, Index numbers,
                                 Index height, Index width) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& rois = problem.input(1);
  check_floating(op, x);
  check_same_dtype(op, "rois", rois, x);
  if (x.rank() != 4 || Image{x}.row().size == 0 || Image{x}.column().size == 0) {
    fail({op, ": x needs a batch, channels, and two spatial axes that are not empty, but is ", x});
  }
  if (rois.rank() != 2 || rois.size(1) != numbers) {
    fail({op, ": rois is ", rois, ", but needs a row of ", numbers, " numbers for each region"});
  }
  check_list(op, "the output's height and width", {height, width}, 2, 1);
  Shape shape = image_like(x, Image{x}.channel.size, {1, height, width}).shape();
  shape[0] = rois.size(0);
  return {x.dtype(), shape, x.layout()};
}

inline TensorDesc infer_roi_align(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<RoiAlignAttributes>();
  const TensorDesc y =
      pooled_regions("roi_align", problem, 4, attributes.output_height, attributes.output_width);
  const TensorDesc& indices = problem.input(2);
  if (indices.dtype() != DType::i64 || indices.shape() != Shape{y.size(0)}) {
    fail({"roi_align: batch_indices is ", indices, ", but must be i64[", y.size(0), "]"});
  }
  if (attributes.sampling_ratio < 0 || attributes.sampling_ratio > largest_sampling_ratio) {
    fail({"roi_align: sampling_ratio is ", attributes.sampling_ratio, "; it can be 0 to ",
          largest_sampling_ratio});
  }
  return y;
}

/// Four pixels for each sample, and at most four samples for each pixel.
inline double roi_align_cost(const Problem& problem) {
  const auto ratio = static_cast<double>(problem.attributes<RoiAlignAttributes>().sampling_ratio);
  return 4 * (ratio > 0 ? ratio * ratio : 4 * count_without_axis(problem.input(0), 1));
}

WEFT_COLD inline std::string locate_bad_batch_index(const Problem& problem) {
  const IndexRange images[] = {{0, problem.input(0).size(0) - 1}};
  const BadIndex bad{"batch_indices", problem.inputs[2], images};
  return bad.is_found ? join({bad, ", but x has a batch of ", problem.input(0).size(0)}) : "";
}

/// Before opset 16 there were no half pixels. PyTorch writes a ratio of -1 for 0.
WEFT_COLD inline Attributes read_roi_align(const NodeReader& node) {
  return RoiAlignAttributes{
      node.integer("output_height", 1),
      node.integer("output_width", 1),
      static_cast<float>(node.number("spatial_scale", 1)),
      larger(node.integer("sampling_ratio", 0), 0),
      read_choice<bool>(node, "coordinate_transformation_mode",
                        node.opset() < 16 ? "output_half_pixel" : "half_pixel",
                        {"output_half_pixel", "half_pixel"}),
      read_choice<RoiPooling>(node, "mode", "avg", {"avg", "max"})};
}

WEFT_UNIQUE inline constexpr Contract roi_align_contract{
    .name = "roi_align",
    .inputs = {{"x"}, {"rois"}, {"batch_indices"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RoiAlignAttributes>,
    .infer = infer_roi_align,
    .node = {"RoiAlign",
             "coordinate_transformation_mode mode output_height output_width sampling_ratio "
             "spatial_scale",
             read_roi_align},
    .cost = roi_align_cost,
    .types = {.inputs = {real_types, real_types, only(DType::i64)},
              .alike = 0b11,
              .widens_halves = true},
    .locate_fault = locate_bad_batch_index,
};

}  // namespace detail
}  // namespace weft
